"""The commands that talk to the services' broker or database, and end."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from sqlalchemy.exc import OperationalError

from fleetwhy.client import encoded
from fleetwhy.errors import ServerError
from fleetwhy_runtime.settings import DatabaseSettings, KafkaSettings, ViewSettings
from fleetwhy_runtime.shell import dead_letters
from fleetwhy_runtime.shell.broker import Broker, BrokerError, open_broker
from fleetwhy_runtime.shell.events import send_events
from fleetwhy_runtime.store import views
from fleetwhy_runtime.store.database import Database
from fleetwhy_runtime.store.postgres import open_postgres, prepare
from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError

_AT_ONCE = 2000


@contextmanager
def connected(url: str | None, authority: Path | None = None) -> Iterator[Broker]:
    """What the URL leaves open comes from the `FLEETWHY_KAFKA_*` variables."""
    given: dict[str, object] = {"kafka_ca_file": authority} if authority else {}
    if url:
        brokers, _, prefix = url.removeprefix("kafka://").partition("/")
        if not url.startswith("kafka://") or "@" in url or ":" not in brokers:
            raise InputError("a broker's address looks like kafka://host:9092, without a password")
        given |= {"kafka_brokers": brokers} | ({"kafka_prefix": prefix} if prefix else {})
    logging.getLogger("aiokafka").addHandler(logging.NullHandler())  # its failures come back as errors too
    with open_broker(KafkaSettings.read(**given)) as broker:  # type: ignore[arg-type]
        try:
            broker.start()
            yield broker
        except BrokerError as error:
            raise ServerError(f"{error}. Once it does, run the same again: nothing counts twice.") from None


def send(broker: Broker, events: Iterable[wire.Data], source: str = wire.RECORDED) -> None:
    remaining = iter(events)
    while batch := list(islice(remaining, _AT_ONCE)):
        send_events(broker, zip(batch, encoded(batch, source), strict=True))


def list_dead_letters(broker: str | None) -> None:
    with connected(broker) as kafka:
        for each in dead_letters.waiting(kafka):
            start = (each.record.value or b"")[:200].decode(errors="replace")
            fields = (str(each.number), each.topic, each.place, each.reason, start)
            print(*(field if field.isprintable() else repr(field) for field in fields), sep="\t")


def resend_dead_letters(numbers: list[int], broker: str | None) -> None:
    with connected(broker) as kafka:
        waiting = {each.number: each for each in dead_letters.waiting(kafka)}
        if unknown := [number for number in numbers if number not in waiting]:
            raise InputError(f"no dead letter with the number {unknown[0]} is waiting")
        for number in (chosen := dict.fromkeys(numbers or waiting)):
            dead_letters.resend(kafka, waiting[number])
    print(f"Sent {len(chosen)} again.")


def set_up_views() -> None:
    password = ViewSettings.read().views_password.get_secret_value()
    with shared_database() as database, database.writing() as connection:
        names = views.set_up(connection, password)
    print(f"The role {names.role} can read the views in the schema {names.views} of the database {names.database}.")


@contextmanager
def shared_database(*, upgrades: bool = True) -> Iterator[Database]:
    settings = DatabaseSettings.read()
    with open_postgres(settings) as database:
        try:
            prepare(database, settings, upgrades=upgrades)
            yield database
        except OperationalError as error:
            raise ServerError(f"the database fails: {error.orig}") from None
