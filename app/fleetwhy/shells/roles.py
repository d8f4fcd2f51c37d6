"""What sets the services that consume a topic apart in the shell. Each loads only its own code."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from prometheus_client import Histogram
from sqlalchemy import Connection, select

from fleetwhy.shells.following import FollowingHandler, FollowingStep
from fleetwhy_runtime.incoming import read
from fleetwhy_runtime.learner import Learner
from fleetwhy_runtime.messages import Message, Topic
from fleetwhy_runtime.settings import Settings
from fleetwhy_runtime.shell.broker import EVENTS, Broker, BrokerError, Outgoing, Record
from fleetwhy_runtime.shell.consumer import BATCH
from fleetwhy_runtime.shell.events import send_events
from fleetwhy_runtime.shell.health import Health
from fleetwhy_runtime.shell.inbox import Taker
from fleetwhy_runtime.shell.lead import Lead
from fleetwhy_runtime.shell.relay import Relayed
from fleetwhy_runtime.store.database import Database
from fleetwhy_runtime.store.edits import Following
from fleetwhy_runtime.store.explained import explained
from fleetwhy_runtime.store.positions import has_passed
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas import wire
from fleetwhy_schemas.command import COMMANDS_TOPIC
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project

_BUCKETS = (1, 2, 5, 10, 30, 60, 120, 300, 900, 3600)
_HISTORY = 86400
"""An incident that opened longer ago is from a replay, and says nothing about the time to a page."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Parts:
    settings: Settings
    project: Project
    database: Database
    broker: Broker
    health: Health
    stack: ExitStack
    clock: Callable[[], float] = time.time

    def surroundings(self) -> Surroundings:
        return Surroundings(self.project, self.database, self.clock, self.health.stopped, self._post)

    def _post(self, commands: Sequence[tuple[str, str]]) -> None:
        self.broker.send(COMMANDS_TOPIC, [Outgoing(text.encode(), device.encode()) for device, text in commands])


@dataclass(frozen=True)
class Role:
    topic: str
    taker: Callable[[], Taker]
    answers_on: Topic | None = None
    lead: Lead | None = None
    on_ready: Callable[[], None] = lambda: None


def monitor(parts: Parts) -> Role:
    from fleetwhy_monitor.live.fleet_step import FleetStep
    from fleetwhy_monitor.live.intake import Intake
    from fleetwhy_monitor.live.packing import Packed, packed

    intake = Following(parts.project, Intake)

    class Events:
        at_once = BATCH

        def is_new(self, connection: Connection, records: Sequence[Record]) -> Sequence[bool]:
            return [True] * len(records)  # the intake knows a repeated event by its id

        def decode(self, value: bytes) -> Packed:
            return packed(read(value))

        def handle(self, connection: Connection, messages: Sequence[Packed]) -> dict[int, str]:
            return intake(connection).store(connection, messages, parts.clock())

    lead = Lead(partial(FollowingStep, parts.project, FleetStep), parts.database, parts.broker, parts.clock)
    return Role(EVENTS, Events, "fleetwhy.incidents", lead)


def rootcause(parts: Parts) -> Role:
    from fleetwhy_rootcause.live.handler import RootcauseHandler

    return _learner(RootcauseHandler, parts.project)


def actions(parts: Parts) -> Role:
    from fleetwhy_actions.live.handler import ActionsHandler

    return _learner(ActionsHandler, parts.project)


def _learner(kind: type[Learner], project: Project) -> Role:
    return Role(kind.topic, lambda: Relayed(FollowingHandler(project, kind.topic, kind)), kind.answers_on)


def explainer(parts: Parts) -> Role:
    from fleetwhy.shells.server import Address, answering, listen
    from fleetwhy_explainer.live.handler import ExplainerHandler
    from fleetwhy_explainer.notify.metrics import publish_notification_metrics
    from fleetwhy_explainer.notify.receivers import receivers
    from fleetwhy_explainer.web import Site

    settings, health = parts.settings, parts.health
    receivers(settings)  # a mistyped URL is refused before anything starts
    publish_notification_metrics(health.registry)
    meaning = "From the end of a window until the incident that it opens is readable"
    delay = Histogram("fleetwhy_window_to_page_seconds", meaning, buckets=_BUCKETS, registry=health.registry)

    class Timed(ExplainerHandler):
        def handle(self, connection: Connection, messages: Sequence[Message]) -> None:
            incidents = (each.diagnosis.incident for each in messages if isinstance(each, Plan))
            opened = {each.id: each.opened_at.timestamp() for each in incidents}
            known = set(connection.scalars(select(explained.c.incident).where(explained.c.incident.in_(opened))))
            super().handle(connection, messages)
            for id in opened.keys() - known:
                if 0 <= (seconds := parts.clock() - opened[id]) < _HISTORY:
                    delay.observe(seconds)

    address = Address(settings.host, settings.port, settings.allow_hosts, settings.tls_cert, settings.tls_key)
    listener = parts.stack.enter_context(listen(address))
    accept = partial(_forward, parts)
    site = Site(parts.project, parts.database, parts.clock, accept, health.trouble, address.needs_tokens, address.hosts)
    health.registry.register(site.allowances.refusals)

    def on_ready() -> None:
        _log.info("Serving on %s", parts.stack.enter_context(answering(site, address, listener)))

    return Role(
        ExplainerHandler.topic, lambda: Relayed(FollowingHandler(parts.project, Timed.topic, Timed)), on_ready=on_ready
    )


def _forward(parts: Parts, events: Sequence[wire.AnyEvent]) -> dict[int, str]:
    """Events that come over HTTP join the others on Kafka."""
    from fastapi import HTTPException

    try:
        ends = send_events(parts.broker, [(each.data, each.model_dump_json().encode()) for each in events])
    except BrokerError:
        raise HTTPException(503, "Kafka does not answer", {"Retry-After": "10"}) from None
    # A replay next asks whether it has been judged, and the status knows only what the monitor has stored.
    deadline = time.monotonic() + 120
    while any(isinstance(each.data, wire.Progress) and each.data.done for each in events):
        with parts.database.reading() as connection:
            if has_passed(connection, EVENTS, ends):
                break
        if parts.health.stopped.wait(0.2) or time.monotonic() > deadline:
            raise HTTPException(503, "the events are safe on Kafka, but the monitor has not got to them yet")
    return {}


ROLES: dict[str, Callable[[Parts], Role]] = {each.__name__: each for each in (monitor, rootcause, actions, explainer)}
