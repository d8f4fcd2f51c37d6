"""Nothing that was spooled is lost or counted twice, and the line never waits."""

import os
import sqlite3
import threading
from contextlib import closing
from itertools import count

import numpy as np
import pytest

from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.events import utc
from fleetwhy_schemas import wire
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.fleet import Change
from tests.agent.models import classifier
from tests.agent.support import START, full, output_of, program, spoil
from tests.waiting import until


def run_windows(agent, clock, windows):
    for _ in range(windows):
        agent.observe("OK")
        clock.now += 60
    return agent.flush()


def minutes(server):
    return [(each.start.timestamp() - START) / 60 for each in server.windows if each.inference]


@pytest.mark.parametrize("status", [301, 400, 401, 403, 404, 429, 500, 503])
def test_events_stay_until_they_are_acknowledged_and_then_come_in_order(start, clock, server, caplog, status):
    server.status = status
    with start(token="secret") as agent:
        assert not run_windows(agent, clock, 5)
    assert f"status {status}" in caplog.text
    assert "secret" not in caplog.text
    server.status = 200
    assert run_windows(start(token="secret"), clock, 2)
    assert (minutes(server), server.tokens) == (list(range(7)), {"Bearer secret"})


@pytest.mark.parametrize("reply", [b"<html>Please log in</html>", b'{"stored": 0}'])
def test_without_a_receipt_the_same_events_are_sent_again(start, clock, server, reply):
    agent, server.reply = start(), reply
    assert not run_windows(agent, clock, 3)
    server.reply = None
    assert agent.flush()
    assert agent.flush()
    assert (server.bodies, server.rows) == ([server.bodies[0]] * 2, 3)


def test_a_refused_event_blocks_nothing_and_is_tried_again_at_the_next_start(start, clock, server, caplog):
    server.refuse = lambda data: "not today" if isinstance(data, wire.Window) and data.start.minute == 1 else None
    with start() as agent:
        assert run_windows(agent, clock, 4)
    assert (minutes(server), agent.problems) == ([0, 2, 3], {"refused": 1})
    assert "not today" in caplog.text
    server.refuse = lambda data: None
    start().flush()
    assert minutes(server) == [0, 2, 3, 1]


def test_a_batch_that_is_too_large_is_split(start, clock, server):
    agent, server.most_bytes = start(), 2000
    agent.change("recipe", "x" * 3000)
    assert run_windows(agent, clock, 30)
    assert (minutes(server), agent.problems) == (list(range(30)), {"refused": 1})


@pytest.mark.parametrize(
    ("limit", "kept"), [({"spool_days": 1 / 24}, range(59, 61)), ({"spool_mb": 0.02}, range(10, 60))]
)
def test_beyond_its_limit_the_spool_drops_the_oldest_windows_and_reports_one_gap(start, clock, server, limit, kept):
    server.status = 503
    for _ in range(2):
        with start(**limit) as agent:
            agent.change("recipe", clock.now)
            run_windows(agent, clock, 100)
    server.status = 200
    start(**limit).flush()
    (gap,) = server.of(wire.Gap)
    assert len(minutes(server)) in kept
    assert (gap.start.timestamp(), gap.end.timestamp()) == (START, START + 60 * minutes(server)[0])
    assert gap.events + len(server.windows) == 202
    assert [each.component for each in server.of(Change)].count("recipe") == 2


def test_a_clock_that_jumps_ahead_does_not_empty_the_spool(start, clock, server):
    server.status = 503
    with start() as agent:
        run_windows(agent, clock, 3)
    clock.now += 400 * 86400
    with start() as agent:
        run_windows(agent, clock, 1)
        server.status = 200
    assert server.rows == 4


def test_new_windows_overtake_a_backlog_that_takes_longer_than_a_window(start, clock, server, monkeypatch):
    agent, server.status = start(background=False), 503
    run_windows(agent, clock, 3500)
    ticks = count(step=40)
    monkeypatch.setattr("fleetwhy_edge.delivery.sender.monotonic", lambda: next(ticks))

    def a_window_ends():
        server.before = lambda: None
        agent.observe("OK")
        clock.now += 60
        agent._keeper.keep()

    server.status, server.before = 200, a_window_ends
    assert agent.flush()
    assert minutes(server).index(3500) < 2500
    assert [minute for minute in minutes(server) if minute != 3500] == list(range(3500))


def test_inference_goes_on_while_the_disk_and_the_network_hang(start, clock, server, monkeypatch):
    release, hanging, write = threading.Event(), [], Spool._write

    def hang(*arguments):
        hanging.append(True)
        release.wait()
        return arguments and write(*arguments)

    server.before = hang
    with start(background=True) as agent:
        until(lambda: hanging)
        monkeypatch.setattr(Spool, "_write", hang)
        model = agent.load(classifier(zip_map=False))
        until(lambda: len(hanging) >= 2)
        for _ in range(100):
            model.run(None, {"x": np.ones((2000, 3), np.float32)})
            agent.record("speed", 1), agent.label("OK", prediction="OK"), agent.change("recipe", clock.now)
            clock.now += 30
        release.set()
    assert server.rows == 200_000


def test_a_spool_serves_one_agent_at_a_time(start, server, tmp_path):
    with start():
        with pytest.raises(InputError, match="in use by another agent"):
            start()
        with program('Agent("ipc-1", url, spool)', server.url, tmp_path / "ipc-1.db") as other:
            assert "in use by another agent" in other.communicate()[1]
    with pytest.raises(InputError, match="belongs to the device 'ipc-1'"):
        start("ipc-2", spool=tmp_path / "ipc-1.db")


@pytest.mark.parametrize(
    ("change", "message"),
    [("PRAGMA user_version = 3", "format 3"), ("PRAGMA application_id = 0", "another program"), (None, "not a spool")],
)
@pytest.mark.parametrize("cut_short", [False, True])
def test_a_file_that_is_no_spool_of_this_format_is_left_alone(start, tmp_path, change, message, cut_short):
    start().close()
    path = tmp_path / "ipc-1.db"
    if change:
        with closing(sqlite3.connect(path)) as database:
            database.execute(change)
    else:
        path.write_text("notes\n" * 100)
    if cut_short:
        os.truncate(path, path.stat().st_size // 2)
    before = path.read_bytes()
    with pytest.raises(InputError, match=message):
        start()
    assert path.read_bytes() == before


@pytest.mark.parametrize("size", [200, 4096, 10_000, 50_000, -100])
def test_a_spool_that_is_cut_short_is_set_aside_and_a_new_one_outlasts_an_outage(start, clock, server, tmp_path, size):
    path, server.status = tmp_path / "ipc-1.db", 503
    for life in (1, 2):
        with start() as agent:
            run_windows(agent, clock, 200)
        os.truncate(path, size % path.stat().st_size)
        damaged = path.read_bytes()
        with start() as agent:
            run_windows(agent, clock, 3)
        assert agent.problems.keys() == {"damaged", "delivery"}
        assert (tmp_path / f"ipc-1.db.damaged-{life}").read_bytes() == damaged
    server.status = 200
    assert start().flush()
    assert minutes(server)[-3:] == [403, 404, 405]


@pytest.mark.parametrize("table", ["awaited", "state"])
def test_damage_elsewhere_costs_no_event_also_if_it_shows_only_later(start, clock, server, tmp_path, table):
    server.status = 503
    with start() as agent:
        run_windows(agent, clock, 5)
    spoil(tmp_path / "ipc-1.db", table)
    with start() as agent:
        agent.observe("OK")
        agent.flush()
        agent.observe("OK", ids="p1")
        agent.flush()
        run_windows(agent, clock, 1)
    assert agent.problems.keys() == {"damaged", "delivery"}
    server.status = 200
    assert start().flush()
    assert (minutes(server), server.rows) == (list(range(6)), 8)
    assert sum(body.count(b'"inference":{') for body in server.bodies) == 6


@pytest.mark.parametrize("change", ["state SET value = '[[1'", "awaited SET ids = x'00'", "awaited SET times = NULL"])
def test_a_value_that_cannot_be_read_is_damage(start, tmp_path, change):
    with start() as agent:
        agent.observe("OK", ids="p1")
    with closing(sqlite3.connect(tmp_path / "ipc-1.db")) as spool, spool:
        spool.execute(f"UPDATE {change}")
    with start() as agent:
        agent.observe(["OK", "OK"], ids=["p2", "p3"])
        agent.label("OK", "p2")
    assert agent.problems == {"damaged": 1}


@pytest.mark.parametrize("first", [0, 10**9])
@pytest.mark.parametrize("lost", [[50], [50, 120], [0, 50], [199]])
def test_a_bad_page_costs_only_its_own_events_and_they_are_reported(start, clock, server, tmp_path, first, lost):
    start().close()
    with closing(sqlite3.connect(path := tmp_path / "ipc-1.db")) as spool, spool:
        spool.execute("UPDATE sqlite_sequence SET seq = seq + ?", [first])
    server.events.clear()
    server.status = 503
    with start() as agent:
        run_windows(agent, clock, 200)
    stored, gone = bytearray(path.read_bytes()), set()
    marks = [f'"start":"{utc(START + 60 * minute):%FT%T}'.encode() for minute in range(200)]
    for page in [stored.rindex(marks[minute]) // 4096 * 4096 for minute in lost]:
        gone |= {minute for minute, mark in enumerate(marks) if mark in stored[page : page + 4096]}
        stored[page : page + 4096] = bytes(4096)
    path.write_bytes(stored)
    server.status = 200
    assert start().flush()
    assert set(minutes(server)) >= set(range(200)) - gone
    (gap,) = server.of(wire.Gap)
    missing = set(range(200)) - set(minutes(server))
    assert gap.end.timestamp() >= START + 60 * (max(missing) + 1)
    if 0 not in lost:
        assert gap.start.timestamp() <= START + 60 * min(missing)
        assert len(missing) <= gap.events <= len(missing) + 2


@pytest.mark.parametrize("byte", [b"\xff", b"x"])
@pytest.mark.parametrize("text", [b"AUTOINCREMENT", b"TABLE state", b"covers INT", b"lasting INT", b"ids BLOB", None])
def test_a_changed_byte_in_the_schema_or_the_state_costs_no_event(start, clock, server, tmp_path, text, byte):
    path, server.status = tmp_path / "ipc-1.db", 503
    with start() as agent:
        run_windows(agent, clock, 5)
    old, new = (text, byte + text[1:]) if text else (b'device"ipc-1"', b'device"ipc-1' + byte)
    path.write_bytes(damaged := path.read_bytes().replace(old, new))
    server.status = 200
    agent = start()
    assert agent.flush()
    assert (agent.problems, minutes(server), server.of(wire.Gap)) == ({"damaged": 1}, list(range(5)), [])
    assert (tmp_path / "ipc-1.db.damaged-1").read_bytes() == damaged


@pytest.mark.parametrize("change", ["awaited SET ids = x'ff'", "awaited SET answers = x'ff'", "events SET body = 0"])
def test_a_bad_value_among_many_rows_is_damage_too(start, server, tmp_path, change):
    server.status = 503
    with start() as agent:
        agent.observe(["OK"] * 600, ids=list(range(600)))
    with closing(sqlite3.connect(tmp_path / "ipc-1.db")) as spool, spool:
        spool.execute(f"UPDATE {change}")
    server.status = 200
    with start() as agent:
        agent.label(["OK"] * 600, list(range(600)))
    assert agent.problems.keys() - {"labels"} == {"damaged"}


@pytest.mark.parametrize("spoilt", [b'"start";"', b'"st\xe1rt":"'])
def test_an_event_that_is_no_longer_json_holds_up_no_other(start, clock, server, tmp_path, spoilt):
    path, server.status = tmp_path / "ipc-1.db", 503
    with start() as agent:
        run_windows(agent, clock, 5)
    time = f"{utc(START + 120):%FT%T}".encode()
    path.write_bytes(path.read_bytes().replace(b'"start":"' + time, spoilt + time))
    server.status = 200
    agent = start()
    assert agent.flush()
    assert (minutes(server), agent.problems) == ([0, 1, 3, 4], {"refused": 1})


def test_a_damaged_spool_stays_in_its_place_until_the_disk_has_room_for_a_new_one(start, server, tmp_path):
    start().close()
    spoil(path := tmp_path / "ipc-1.db", "events")
    damaged = path.read_bytes()
    problems, _ = output_of(FULL.format(size=10_000, after=10_000), server.url, path)
    assert (problems, list(tmp_path.iterdir()), path.read_bytes()) == (["spool"], [path], damaged)
    assert start().problems == {"damaged": 1}


WORKER = """
now[0] += 60 * {first}
agent = Agent("ipc-1", url, spool, **simulated)
model = agent.load(classifier())
for minute in range({first}, {first} + 10_000):
    model.run(None, feed)
    now[0] += 60
    agent.flush()
    print(minute, flush=True)
"""


def spool_until_killed(url, spool, first, windows):
    """The minutes that the agent is known to have spooled."""
    with program(WORKER.format(first=first), url, spool) as process:
        lines = [process.stdout.readline() for _ in range(windows)]
        process.kill()
        return [int(line) for line in [*lines, *process.stdout] if line.endswith("\n")]


def test_kill_9_loses_and_repeats_no_spooled_window(start, server, tmp_path):
    spooled = []
    for life, server.status in enumerate([503, 200, 503, 200]):
        spooled += spool_until_killed(server.url, tmp_path / "ipc-1.db", 10_000 * life, 10 + 7 * life)
    assert start().flush()
    assert set(spooled) <= set(minutes(server))
    assert len(set(minutes(server))) == server.rows <= len(spooled) + 4
    assert [each.old for each in server.of(Change)] == ["crashed"] * 4


OPEN = """
agent = Agent("ipc-1", url, spool, window="1h", clock=lambda: now[0])
model = agent.load(classifier())
for row in range(7):
    model.run(None, feed, ids=row)
agent.label("OK", 0)
now[0] += 15
while not agent._spool.state.get("draft"):
    time.sleep(0.01)
with agent._spool.lock:
    os._exit(0)
"""


def test_a_crash_loses_no_more_than_15_seconds_of_the_open_window_its_ids_and_its_labels(start, server, tmp_path):
    output_of(OPEN, server.url, tmp_path / "ipc-1.db")
    assert server.rows == 0
    for row in (1, 2):
        with start(window="1h") as agent:
            agent.label("OK", row)
        assert (server.summary.numbers.count, agent.problems) == ((7, 7, 7), {})
    assert sum(part.count for each in server.windows for part in each.labels) == 3


def test_a_draft_that_a_full_disk_kept_is_not_counted_beside_its_window(start, clock, server, monkeypatch):
    with monkeypatch.context() as patched, start() as agent:
        agent.observe("OK")
        agent.flush()
        patched.setattr(Spool, "_write", full)
        run_windows(agent, clock, 1)
    assert server.rows == 2
    ids = set(server.events)
    server.events.clear()
    start().flush()
    [draft] = [key for key, each in server.events.items() if isinstance(each, wire.Window)]
    assert draft in ids


FULL = """
import resource
def limit(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
limit({size})
with Agent("ipc-1", url, spool, **simulated) as agent:
    model = agent.load(classifier())
    expected = model.session.run(None, feed)[1]
    for minute in range(200):
        assert model.run(None, feed, ids=minute)[1] == expected
        agent.label("OK", minute - 1) if minute else None
        now[0] += 60
        agent.flush()
    print(*agent.problems)
    limit({after})
"""


@pytest.mark.parametrize("size", [0, 100_000])
def test_on_a_full_disk_inference_goes_on_and_windows_still_arrive(server, tmp_path, size):
    problems, log = output_of(FULL.format(size=size, after=size), server.url, tmp_path / "ipc-1.db")
    assert (problems, minutes(server)) == (["spool"], list(range(200)))
    assert sum(part.count for each in server.windows for part in each.labels) == 199
    assert log.count("events wait in memory") == 1


def test_what_waited_in_memory_is_spooled_once_there_is_room(start, server, tmp_path):
    server.status = 503
    output_of(FULL.format(size=100_000, after="resource.RLIM_INFINITY"), server.url, tmp_path / "ipc-1.db")
    server.status = 200
    assert start().flush()
    assert minutes(server) == list(range(200))


def test_with_a_full_disk_and_no_server_memory_is_bounded_and_the_gap_reported(start, clock, server, monkeypatch):
    monkeypatch.setattr(Spool, "_write", full)
    monkeypatch.setattr("fleetwhy_edge.delivery.spool._MOST_IN_MEMORY", 20_000)
    agent, server.status = start(), 503
    run_windows(agent, clock, 200)
    server.status = 200
    assert agent.flush()
    assert 0 < server.rows == 200 - server.of(wire.Gap)[0].events < 100


def test_a_forked_child_infers_and_leaves_the_spool_to_its_parent(start, server, tmp_path):
    code = """
agent = Agent("ipc-1", url, spool, **simulated)
import onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1  # with a pool of threads, onnxruntime itself hangs when a child ends
model = agent.load(classifier(), options)
for minute in range(4):
    model.run(None, feed)
    now[0] += 60
    agent.flush()
    if not (child := os.fork()):
        with agent:
            for _ in range(3):
                model.run(None, feed)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
os._exit(0)
"""
    server.status = 503
    assert "forked process" in output_of(code, server.url, tmp_path / "ipc-1.db")[1]
    server.status = 200
    assert start().flush()
    assert (minutes(server), server.rows) == ([0, 1, 2, 3], 4)


def test_a_program_that_forgets_to_close_loses_nothing(server, tmp_path):
    output_of('Agent("ipc-1", url, spool).load(classifier()).run(None, feed)', server.url, tmp_path / "ipc-1.db")
    assert server.rows == 1
