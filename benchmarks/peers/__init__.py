"""Other tools, each in an environment of its own. The scripts beside this file run there, and print JSON."""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.process import ONE_THREAD

_UV = Path(sys.executable).with_name("uv")
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleetwhy" / "peers"


def python_with(name: str, *requirements: str) -> Path:
    """Installed once, into the user's cache."""
    python = _CACHE / name / "bin" / "python"
    subprocess.run([_UV, "venv", "--quiet", "--allow-existing", "--python", sys.executable, _CACHE / name], check=True)
    subprocess.run([_UV, "pip", "install", "--quiet", "--python", python, *requirements], check=True)
    return python


def ask(name: str, requirements: tuple[str, ...], *arguments: object, one_thread: bool = True):
    """Runs `run_NAME.py`, and gives what it printed last."""
    command = [python_with(name, *requirements), Path(__file__).with_name(f"run_{name}.py"), *map(str, arguments)]
    variables = os.environ | (ONE_THREAD if one_thread else {}) | {"NML_DISABLE_USAGE_LOGGING": "1"}
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=variables)
    return json.loads(done.stdout.splitlines()[-1])
