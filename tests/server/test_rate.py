"""A sender beyond its rate waits, and loses nothing."""

import pytest

from fleetwhy import client
from fleetwhy_edge import Agent
from fleetwhy_explainer.web import rate
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wire
from tests.server.support import START, WINDOW, send, window


@pytest.fixture
def now(monkeypatch):
    """The limiter's clock. The burst is two short requests, and each further one takes 10 seconds."""
    now = [0.0]
    monkeypatch.setattr(rate, "monotonic", lambda: now[0])
    monkeypatch.setattr(rate, "BURST", 15)
    for name in ("AGENT_RATE", "WRITER_RATE"):
        monkeypatch.setattr(rate, name, rate._LEAST_BYTES / 10)
    return now


def stored(database):
    with database.reading() as connection:
        return len(connection.execute(tables.windows.select()).all())


def test_a_sender_beyond_its_rate_is_told_how_long_to_wait_and_the_others_go_on(serve, token, now, database):
    http, wild, other = serve(), token("agent", "a"), token("agent", "b")
    answers = [send(http, wild, window("a", START + at * WINDOW)) for at in range(3)]
    assert [each.status_code for each in answers] == [200, 200, 429]
    assert (answers[-1].headers["Retry-After"], stored(database)) == ("5", 2)
    assert "fleetwhy_throttled_requests_total 1.0" in http.get("/metrics").text
    assert send(http, other, window("b", START)).status_code == 200
    now[0] += 5
    assert send(http, wild, window("a", START + 2 * WINDOW)).status_code == 200


def test_a_replay_waits_as_it_is_told(serve, now, database, monkeypatch):
    def sleep(seconds):
        now[0] += seconds

    monkeypatch.setattr(client, "sleep", sleep)
    monkeypatch.setattr(wire, "MAX_BATCH_EVENTS", 1)
    with client.connect(str(serve().base_url)) as server:
        server.send(window("a", START + at * WINDOW) for at in range(5))
    assert (stored(database), now[0]) == (5, 25)


def test_an_agent_keeps_what_was_turned_away_and_sends_it_later(serve, now, database, tmp_path):
    url, clock = str(serve().base_url), [START]
    with Agent("a", url, tmp_path / "spool.db", clock=lambda: clock[0], background=False) as agent:
        for _ in range(6):
            clock[0] += 60
            agent.flush()
        assert stored(database) <= 2
        now[0] += 60
        agent.flush()
        assert stored(database) == 6
