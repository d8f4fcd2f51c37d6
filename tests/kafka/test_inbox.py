"""The shell's parts on the real broker and database, with the test in Faust's place and on its own clock."""

import asyncio
import gc
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from threading import Event
from types import SimpleNamespace

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, RecordsToDelete
from sqlalchemy import func, select

from fleetwhy.cli import main
from fleetwhy.shells import roles
from fleetwhy_runtime.messages import decode
from fleetwhy_runtime.outbox import publish
from fleetwhy_runtime.shell import dead_letters
from fleetwhy_runtime.shell.broker import EVENTS, Outgoing, client_options
from fleetwhy_runtime.shell.health import Health
from fleetwhy_runtime.shell.inbox import Inbox
from fleetwhy_runtime.shell.relay import Relayed, relay, send_again
from fleetwhy_runtime.store import positions, tables
from fleetwhy_runtime.store.cases import add_own_case
from fleetwhy_runtime.store.postgres import prepare
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case, Verdict
from tests.kafka.support import PAST
from tests.server.support import DAY, HOUR, PROJECT, WINDOW, window

TOPIC = "fleetwhy.incidents"


@pytest.fixture
def fleet(new_fleet):
    fleet = new_fleet(kafka_partitions=2)
    prepare(fleet.database, fleet.settings)
    with fleet.connected() as fleet.broker:
        yield fleet


def records(fleet, topic=TOPIC, part=0, start=0):
    found, end = [], fleet.broker.ends(topic)[part]
    while start < end:
        more, start = fleet.broker.read(topic, part, start, end)
        found += more
    return found


def tell(fleet, *ids):
    with fleet.database.writing() as connection:
        publish(connection, TOPIC, [Case(id=each, start=utc(PAST), devices=("a",), cause="belt") for each in ids])
    relay(fleet.database, fleet.broker, TOPIC)


def listener(fleet, breaks_on=(), health=None):
    """Its handler writes down each case in the database."""

    def handle(connection, cases):
        for case in cases:
            connection.execute(tables.plans.insert().values(incident=case.id, data=""))
            assert case.id not in breaks_on, "a bug"

    health = health or Health(Event())
    return Inbox(TOPIC, lambda: Relayed(SimpleNamespace(handle=handle)), fleet.database, fleet.broker, health)


def heard(fleet):
    return "".join(fleet.read(lambda c: c.scalars(select(tables.plans.c.incident).order_by(tables.plans.c.seq)).all()))


def test_what_the_consumer_repeats_or_skips_is_handled_once_and_in_order(fleet):
    tell(fleet, *"abcdefg")
    inbox, sent = listener(fleet), records(fleet)
    inbox.take([sent[1], sent[4], sent[0], sent[4]])
    assert heard(fleet) == "abcde"
    for _ in range(3):
        inbox.look([0])
    listener(fleet).take(sent)
    assert (heard(fleet), fleet.status.waiting_messages) == ("abcdefg", 0)


def test_an_outbox_that_is_sent_twice_is_handled_once(fleet):
    tell(fleet, *"ab")
    send_again(fleet.database, TOPIC)
    tell(fleet, "c")
    sent = records(fleet)
    assert len(sent) == 5
    listener(fleet).take(sent)
    assert heard(fleet) == "abc"


def test_a_backlog_is_handled_in_parts_and_leaves_none_of_its_texts_to_the_collector(fleet):
    tell(fleet, *map(str, range(Relayed.at_once + 1)))
    relay(fleet.database, fleet.broker, TOPIC)
    sizes = []
    handler = SimpleNamespace(handle=lambda _, cases: sizes.append(len(cases)))
    inbox, sent = Inbox(TOPIC, lambda: Relayed(handler), fleet.database, fleet.broker, Health(Event())), records(fleet)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        inbox.take(sent)
        gc.collect()
        texts = [each for each in gc.get_referents(*gc.garbage) if isinstance(each, str) and "belt" in each]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert (sizes, texts) == ([Relayed.at_once, 1], [])


def test_connections_are_renewed_so_that_none_keeps_the_buffers_of_its_largest_query(fleet, monkeypatch):
    def backend():
        return fleet.read(lambda connection: connection.scalar(select(func.pg_backend_pid())))

    before = {backend() for _ in range(5)}
    monkeypatch.setattr("sqlalchemy.pool.base.time", SimpleNamespace(time=lambda: time.time() + 600))
    assert backend() not in before


def test_a_topic_that_was_made_anew_is_read_from_its_start(fleet):
    with fleet.database.writing() as connection:
        positions.move(connection, TOPIC, {0: positions.Position(2, PAST)})
    tell(fleet, *"abc")
    listener(fleet).take(records(fleet))
    assert heard(fleet) == "abc"


def test_what_kafka_deleted_unread_is_told_and_sent_again_from_the_outbox(fleet, caplog):
    async def delete():
        admin = AIOKafkaAdminClient(**client_options(fleet.settings))
        await admin.start()
        await admin.delete_records({TopicPartition(fleet.settings.named(TOPIC), 0): RecordsToDelete(2)})
        await admin.close()

    tell(fleet, *"abc")
    asyncio.run(delete())
    inbox = listener(fleet, health=(health := Health(Event())))
    inbox.take(records(fleet))
    assert (heard(fleet), health.registry.get_sample_value("fleetwhy_messages_total", {"outcome": "lost"})) == ("c", 2)
    assert "Kafka deleted 2 messages of fleetwhy.incidents unread, from 0:0 on" in caplog.text
    tell(fleet)
    inbox.take(records(fleet, start=3))
    assert (heard(fleet), fleet.status.waiting_messages) == ("cab", 0)


def test_a_message_that_breaks_the_service_is_set_aside_and_can_be_sent_again(fleet):
    tell(fleet, *"abcde")
    listener(fleet, breaks_on="c").take(records(fleet))
    [dead] = dead_letters.waiting(fleet.broker)
    assert (heard(fleet), dead.topic, dead.place, "a bug" in dead.reason) == ("abde", TOPIC, "0:2", True)
    assert main(["dead-letters", "resend", "99", "--broker", fleet.kafka_url]) == 2
    assert main(["dead-letters", "resend", str(dead.number), "--broker", fleet.kafka_url]) == 0
    listener(fleet).take(records(fleet))
    assert (heard(fleet), dead_letters.waiting(fleet.broker)) == ("abdec", [])


def test_a_service_that_fails_whatever_the_message_sets_none_aside(fleet):
    def handle(connection, cases):
        raise ValueError("its own state cannot be read")

    tell(fleet, *"abc")
    health, sent = Health(Event()), records(fleet)
    inbox = Inbox(TOPIC, lambda: Relayed(SimpleNamespace(handle=handle)), fleet.database, fleet.broker, health)
    assert not health.attempt("inbox", lambda: inbox.take(sent))
    assert "inbox: fails" in health.trouble()
    assert dead_letters.waiting(fleet.broker) == []
    listener(fleet).take(sent)
    assert heard(fleet) == "abc"


@pytest.mark.parametrize("service", [roles.monitor, roles.rootcause, roles.actions, roles.explainer])
def test_a_sound_service_can_handle_no_messages(fleet, service):
    """That is how the inbox tells a bad message from a broken service."""
    with fleet.database.writing() as connection, ExitStack() as stack:
        role = service(roles.Parts(fleet.settings, PROJECT, fleet.database, fleet.broker, Health(Event()), stack))
        assert role.taker().handle(connection, []) == {}


def test_a_service_reads_its_state_once_before_any_message_comes(fleet):
    calls = []
    handler = SimpleNamespace(handle=lambda _, messages: calls.append(messages))
    inbox = Inbox(TOPIC, lambda: Relayed(handler), fleet.database, fleet.broker, Health(Event()))
    for _ in range(2):
        inbox.look([])
    assert calls == [[]]


REFUSED = """
from fleetwhy.shells import service
from fleetwhy_runtime.shell.relay import Relayed
from fleetwhy_schemas.errors import InputError

def refuse(*_):
    raise InputError("not authorised for that topic")

Relayed.is_new = refuse
service.run("rootcause")
"""


def test_a_refusal_in_mid_stream_ends_the_service(fleet):
    tell(fleet, "a")
    variables = os.environ | fleet.variables | {"FLEETWHY_HEALTH_PORT": "0"}
    ended = subprocess.run([sys.executable, "-c", REFUSED], env=variables, capture_output=True, text=True, timeout=400)
    assert (ended.returncode, fleet.status.waiting_messages) == (2, 1)
    assert "not authorised for that topic" in ended.stderr.splitlines()[-1]


class Monitor:
    """Devices a, b and d report on partition 0, and c on partition 1."""

    def __init__(self, fleet):
        self.fleet, self.now, health = fleet, PAST, Health(Event())
        parts = roles.Parts(
            fleet.settings, PROJECT, fleet.database, fleet.broker, health, ExitStack(), lambda: self.now
        )
        role = roles.monitor(parts)
        self.inbox, self.lead = Inbox(EVENTS, role.taker, fleet.database, fleet.broker, health), role.lead
        self.arrived = {0: [], 1: []}

    def report(self, devices, starts):
        windows = [window(device, start) for start in starts for device in devices]
        ends = self.fleet.broker.ends(EVENTS)
        sent = [Outgoing(wire.encode(each), partition=int(each.device == "c")) for each in windows]
        self.fleet.broker.send(EVENTS, sent)
        for part, end in ends.items():
            self.arrived[part].append((self.now, records(self.fleet, EVENTS, part, end)))

    def live(self, seconds, devices="abcd", lag=0):
        for _ in range(seconds // 75):
            self.now += 75
            if self.now % WINDOW == 0:
                self.report(devices, [self.now - WINDOW])
            for part, waiting in self.arrived.items():
                while waiting and waiting[0][0] <= self.now - lag * part:
                    self.inbox.take(waiting.pop(0)[1])
            while self.lead.turn():
                pass


def test_a_verdict_or_outcome_on_the_events_topic_is_a_dead_letter_and_fleetwhys_own_is_passed_on(fleet):
    monitor = Monitor(fleet)
    monitor.now += 8 * DAY
    monitor.report("abcd", range(PAST, monitor.now, WINDOW))
    monitor.live(HOUR)
    with fleet.database.writing() as connection:
        connection.execute(tables.incidents.insert().values(id="i", monitor_id="i", opened_at=0, ended_at=1, data=""))
    ticket = Case(id="rollout-7", start=utc(PAST), devices=("a",), cause="belt")
    own = ticket.model_copy(update={"id": "verdict-i", "verdict": Verdict(incident="i", by="ada", time=utc(PAST))})
    forged = [own, *(ticket.model_copy(update={"id": id}) for id in ("verdict-i", "rollout-i"))]
    end = fleet.broker.ends(EVENTS)[0]
    fleet.broker.send(EVENTS, [Outgoing(wire.encode(each, "fleetwhy"), partition=0) for each in (*forged, ticket)])
    monitor.inbox.take(records(fleet, EVENTS, 0, end))
    assert len(dead_letters.waiting(fleet.broker)) == len(forged)
    with fleet.database.writing() as connection:
        add_own_case(connection, own)
    monitor.live(WINDOW)
    told = fleet.read(lambda connection: connection.scalars(select(tables.outbox.c.event)).all())
    assert [decode(each) for each in told] == [ticket, own]
    monitor.lead.close()


def test_a_lagging_partition_is_no_dead_device_but_a_dead_device_still_pages(fleet):
    monitor = Monitor(fleet)
    monitor.now += 8 * DAY
    monitor.report("abcd", range(PAST, monitor.now, WINDOW))
    monitor.live(HOUR)
    assert fleet.status.judged_until == utc(monitor.now)
    monitor.live(8 * HOUR, lag=2 * HOUR)
    assert utc(monitor.now - 5 * HOUR) <= fleet.status.judged_until <= utc(monitor.now - 2 * HOUR)
    monitor.live(HOUR)
    assert (fleet.status.judged_until, fleet.status.incidents, fleet.status.late_windows) == (utc(monitor.now), 0, 0)
    monitor.live(4 * HOUR, devices="abd")
    assert fleet.status.incidents == 1
    monitor.lead.close()
