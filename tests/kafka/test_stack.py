"""The code behind `make stack`."""

import subprocess
import sys

import httpx
import psutil
import pytest

from fleetwhy.stack import kafka, postgres
from fleetwhy.stack.processes import Missing, free_port
from fleetwhy_runtime.settings import HEALTH_PORTS
from tests.waiting import until


def test_the_stack_answers_once_all_is_ready_and_leaves_nothing_behind(plant):
    try:
        kafka.jars(), postgres.binaries()
    except Missing as error:
        pytest.skip(str(error))
    port = free_port()
    options = ["--project", plant.folder / "project.yaml", "--port", str(port), "--kafka-port", str(free_port())]

    def answer():
        assert stack.poll() is None
        try:
            return httpx.get(f"http://127.0.0.1:{port}/healthz", trust_env=False, verify=False)
        except httpx.TransportError:
            return None

    with subprocess.Popen([sys.executable, "-m", "fleetwhy.stack", *options]) as stack:
        try:
            assert until(answer).status_code == 200
            children = psutil.Process(stack.pid).children()
            assert len(children) == 2 + len(HEALTH_PORTS)
        finally:
            stack.terminate()
    assert stack.returncode == 0
    assert not any(each.is_running() for each in children)
