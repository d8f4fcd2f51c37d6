"""Runs Kafka, PostgreSQL and the services on loopback, on fresh data, until SIGTERM or Ctrl-C."""

import argparse
import os
import shlex
import signal
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from fleetwhy.errors import ServerError
from fleetwhy.stack.kafka import Kafka
from fleetwhy.stack.postgres import Postgres, scratch_folder
from fleetwhy.stack.processes import Missing, Process, free_port, is_free
from fleetwhy.stack.services import Service
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.errors import InputError

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_PASSED_ON = ("FLEETWHY_NOTIFY_URLS", "FLEETWHY_ALERTMANAGER_URLS", "FLEETWHY_PUBLIC_URL", "FLEETWHY_WORK_ORDER_URL")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m fleetwhy.stack", description=__doc__)
    parser.add_argument("--project", type=Path, metavar="FILE")
    parser.add_argument("--port", type=int, default=8700, help="the explainer's")
    parser.add_argument("--kafka-port", type=int, default=9092)
    options = parser.parse_args()
    for each in _SIGNALS:
        signal.signal(each, _stop)
    try:
        with ExitStack() as stack:
            _keep_running(_start(stack, options.project, options.port, options.kafka_port))
    except (InputError, Missing, ServerError) as error:
        print(f"fleetwhy: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    return 0


def _stop(*_: object) -> None:
    """Wherever the start has got to. A second signal must not break off the ending."""
    for each in _SIGNALS:
        signal.signal(each, signal.SIG_IGN)
    raise SystemExit(0)


def _start(stack: ExitStack, project: Path | None, port: int, kafka_port: int) -> list[Process]:
    if project:
        load_project(project)
    if taken := [each for each in (port, kafka_port) if not is_free(each)]:
        raise InputError(f"port {taken[0]} is in use")
    folder = stack.enter_context(scratch_folder("fleetwhy-stack-"))
    os.umask(0o077)
    print("Starting PostgreSQL and Kafka. The first time, Maven fetches Kafka.", flush=True)
    postgres, kafka = Postgres(folder), Kafka(folder, {"PLAINTEXT": kafka_port})
    for server in (postgres, kafka):
        stack.callback(server.stop)
        server.start()
    variables = {
        "FLEETWHY_KAFKA_BROKERS": kafka.address,
        "FLEETWHY_DATABASE_URL": postgres.url,
        "FLEETWHY_DATABASE_PASSWORD": postgres.password,
        "FLEETWHY_PROJECT": str(project.resolve()) if project else "",
        "FLEETWHY_SIGNING_KEY_FILE": str(folder / "signing-key.pem"),
    }
    (folder / "env").write_text("".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()))
    variables |= {name: os.environ.get(name, "") for name in _PASSED_ON} | {"FLEETWHY_PORT": str(port)}
    variables["FLEETWHY_PUBLIC_URL"] = variables["FLEETWHY_PUBLIC_URL"] or f"http://127.0.0.1:{port}"
    services = [
        Service(name, variables, free_port(), folder)
        for name in ("monitor", "rootcause", "actions", "generator", "explainer")
    ]
    for each in services:
        stack.callback(each.stop)
    # The explainer comes last, so that its /healthz speaks for all.
    for group in (services[:-1], services[-1:]):
        for each in group:
            each.start()
        for each in group:
            each.wait_until(each.is_healthy)
    for each in services:
        print(f"{each.name}: {each.url}/metrics")
    print(f"Logs are in {folder}. For tokens, dead letters or another replica: . {folder / 'env'}")
    print(f"Ready: kafka://{kafka.address} and http://127.0.0.1:{port}", flush=True)
    return [postgres.process, kafka.process, *services]


def _keep_running(processes: list[Process]) -> None:
    while True:
        time.sleep(2)
        for each in processes:
            if not each.is_running:
                print(f"{each.name} has ended, and is started again; see {each.log}", flush=True)
                each.start()


if __name__ == "__main__":
    sys.exit(main())
