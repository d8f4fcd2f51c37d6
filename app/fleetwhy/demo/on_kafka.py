"""The simulated fleet for services on Kafka: `python -m fleetwhy.demo.on_kafka`, with their `FLEETWHY_*` variables."""

import sys
from collections.abc import Iterable

from fleetwhy.commands.on_kafka import connected, send
from fleetwhy.demo import PROJECT_FILE, run_fleet
from fleetwhy.errors import ServerError
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.settings import Settings
from fleetwhy_runtime.shell.broker import EVENTS, Broker
from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError


class _Topic:
    def __init__(self, broker: Broker, prefix: str) -> None:
        self._broker, self.address = broker, f"kafka://{broker.address}/{prefix}"

    def send(self, events: Iterable[wire.Data]) -> None:
        send(self._broker, events)

    def settle(self) -> None:
        """A broker cannot tell how far the services have got."""


def play() -> str:
    """Simulated devices and tickets must not mix with a real fleet's, nor be played twice."""
    settings = Settings.read()
    if not settings.project or load_project(settings.project).project != load_project(PROJECT_FILE).project:
        return "FLEETWHY_PROJECT is not the demo's project file, so the simulated fleet sends nothing."
    with connected(None) as broker:
        if any(broker.ends(EVENTS).values()):
            return "The broker has had events already, so the simulated fleet sends nothing."
        run_fleet(_Topic(broker, settings.kafka_prefix), lambda _: None)
    return "The simulated fleet has sent three weeks of windows."


if __name__ == "__main__":
    try:
        print(play())
    except (InputError, ServerError) as error:
        print(f"fleetwhy: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
