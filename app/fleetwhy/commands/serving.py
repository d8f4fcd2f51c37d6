"""`fleetwhy serve`, `fleetwhy run` and `fleetwhy test-notification`."""

import logging
import shlex
import sys
from pathlib import Path

from fleetwhy.errors import ServerError
from fleetwhy.shells.memory import keep_tidy
from fleetwhy.shells.stopping import until_stopped
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.settings import unknown_variables
from fleetwhy_schemas.project import Project


def serve(
    project: Path | None,
    data: Path,
    host: str,
    port: int,
    allow_host: list[str],
    tls_cert: Path | None,
    tls_key: Path | None,
) -> None:
    settings = load_project(project).project if project else Project()
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for name in unknown_variables():
        logging.warning("%s is no setting, and is ignored", name)
    with until_stopped() as stopped:
        from fleetwhy.shells.server import Address, running

        address = Address(host, port, tuple(allow_host), tls_cert, tls_key)
        with running(settings, data, address) as url:
            print(f"Serving on {url}", flush=True)
            if address.needs_tokens:
                command = f"fleetwhy token create NAME --role viewer --data {shlex.quote(str(data))}"
                print(f"Each request needs a token. Make one with: {command}", flush=True)
            if not address.is_loopback and not tls_cert:
                print("Without --tls-cert, tokens and data cross the network unencrypted.", file=sys.stderr)
            keep_tidy(stopped)
            stopped.wait()


def run_service(service: str) -> None:
    from fleetwhy.shells.service import run

    run(service)


def send_test_notification(resolve: bool) -> None:
    from fleetwhy_explainer.notify.trial import try_receivers

    reasons = try_receivers(resolve)
    for name, reason in reasons.items():
        print(f"{name}: {f'failed: {reason}' if reason else 'delivered'}")
    if any(reasons.values()):
        raise ServerError("not every receiver has taken the notification")
