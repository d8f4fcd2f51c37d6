"""One service as a process of its own, on Kafka and PostgreSQL."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from threading import Event, Thread

from threadpoolctl import threadpool_limits

from fleetwhy.shells import roles
from fleetwhy.shells.memory import free_arrays_at_once, keep_tidy
from fleetwhy.shells.stopping import until_stopped
from fleetwhy.shells.workers import turns
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.settings import HEALTH_PORTS, Settings, unknown_variables
from fleetwhy_runtime.shell.broker import BrokerError, open_broker
from fleetwhy_runtime.shell.consumer import consume
from fleetwhy_runtime.shell.health import Health, serving
from fleetwhy_runtime.shell.inbox import Inbox
from fleetwhy_runtime.shell.lead import Lead
from fleetwhy_runtime.shell.logs import set_up_logging
from fleetwhy_runtime.shell.relay import relay, send_again
from fleetwhy_runtime.store.postgres import open_postgres, prepare
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project

_REST = 0.5
_log = logging.getLogger(__name__)


def run(service: str) -> None:
    settings = Settings.read()
    project = load_project(settings.project).project if settings.project else Project()
    set_up_logging(service, settings.log_level, settings.secrets())
    for name in unknown_variables():
        _log.warning("%s is no setting, and is ignored", name)
    free_arrays_at_once()
    status = 0
    try:
        with until_stopped() as stopped:
            keep_tidy(stopped)
            _run(service, settings, project, Health(stopped))
        _log.info("Stopped")
    except (InputError, BrokerError) as error:
        _log.critical("%s", error)
        status = 2 if isinstance(error, InputError) else 1
    except Exception:
        _log.critical("The service has failed", exc_info=True)
        status = 1
    # Faust's threads can outlive it. Nothing is in them that the database or Kafka does not have.
    os._exit(status)


def _run(service: str, settings: Settings, project: Project, health: Health) -> None:
    with ExitStack() as stack:
        port = HEALTH_PORTS[service] if settings.health_port is None else settings.health_port
        port = stack.enter_context(serving(health, settings.host, port))
        _log.info("Starting, with health and metrics on port %d", port)
        database, broker = stack.enter_context(open_postgres(settings)), stack.enter_context(open_broker(settings))
        parts = roles.Parts(settings, project, database, broker, health, stack)
        role = roles.ROLES[service](parts) if service in roles.ROLES else None
        # The stages' matrices are small: more threads would only wait for each other.
        stack.enter_context(threadpool_limits(1))
        if not (
            health.persist("start", partial(prepare, database, settings)) and health.persist("start", broker.start)
        ):
            return
        for name, turn in turns(parts.surroundings(), service).items():
            stack.enter_context(_repeating(name, turn, Event(), health))
        if role is None:  # its work comes from the database alone
            health.note("consumer", None)
            _log.info("Ready")
            health.stopped.wait()
            return
        inbox = Inbox(role.topic, role.taker, database, broker, health)
        if role.answers_on:
            health.persist("outbox", partial(send_again, database, role.answers_on))
            send = partial(relay, database, broker, role.answers_on)
            stack.enter_context(_repeating("outbox", send, inbox.committed, health))
        if role.lead:
            stack.enter_context(_repeating("fleet", partial(_judge, role.lead, inbox.committed), Event(), health))

        def on_ready() -> None:
            role.on_ready()
            _log.info("Ready")

        consume(settings, service, inbox, health, on_ready)


def _judge(lead: Lead, committed: Event) -> bool:
    is_busy = lead.turn()
    committed.set()
    return is_busy


@contextmanager
def _repeating(part: str, turn: Callable[[], bool], wake: Event, health: Health) -> Iterator[None]:
    """`turn` says whether more is waiting."""

    def once() -> None:
        wake.clear()
        if not turn():
            wake.wait(_REST)

    def repeat() -> None:
        try:
            while health.persist(part, once):
                pass
        except InputError as error:
            _log.critical("%s", error)
            os._exit(2)

    thread = Thread(target=repeat, name=f"fleetwhy-{part}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        health.stopped.set()
        thread.join(5)  # a transaction that takes longer is rolled back, and done again by the next process
