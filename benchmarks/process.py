"""Runs a command of the product as a user would, and measures it."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

FLEETWHY = Path(sys.executable).with_name("fleetwhy")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def run(*arguments: object, variables: Mapping[str, str] = {}) -> Cost:
    began = time.perf_counter()
    child = subprocess.Popen([FLEETWHY, *map(str, arguments)], stdout=subprocess.DEVNULL, env=os.environ | variables)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args)
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
