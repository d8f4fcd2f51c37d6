"""The same answers from the database that the services on Kafka share."""

from types import SimpleNamespace

from sqlalchemy import func, select

from fleetwhy_explainer.web.access import COOKIE
from tests.api.support import Plant
from tests.explainer.events import PATTERN, SILENCE, plan
from tests.grafana.conftest import new_database, postgres  # noqa: F401

READS = [
    "devices",
    "lines",
    "report",
    "incidents?limit=1&device=cam-1&start=2026-10-20&end=2026-10-21&cursor=9999999999.x",
    "incidents?open=true",
    "incidents?false_alarm=true",
    "incidents/a1",
    "incidents/%00",
    "devices/%00",
]


def answers(plant):
    empty = plant.get("devices"), plant.get("lines")
    plant.described().tell(plan(), plan(id="b", cost=5, **PATTERN), plan(id="c", devices=("cam-3",), **SILENCE))
    own, label = {"Origin": plant.url}, {"device": "cam-1", "time": "2026-10-20T09:00", "prediction": 1, "label": 1}
    plant.http.post("/sign-in", data={"token": plant.token("approver")}, headers=own)
    assert COOKIE in plant.http.cookies
    posts = [
        plant.post("incidents/a1/acknowledge", own),
        plant.post("incidents/c/false-alarm", own),
        plant.post("changes", own, devices=["cam-1"], time="2026-10-20T09:00", component="line", new="L%\\"),
        plant.post("stops", own, devices=["cam-4"], start="2026-10-20", end="2026-10-21"),
        plant.post("labels", own, labels=[label]),
    ]
    found = [*posts, *(plant.http.get(f"/api/v1/{path}") for path in READS)]
    assert [each.status_code for each in found] == [200] * (len(found) - 2) + [404] * 2
    return empty, [each.json() for each in found]


def test_postgresql_gives_the_answers_of_sqlite(open_plant, new_database):  # noqa: F811
    with Plant(new_database()[0]).serving() as shared:
        assert answers(shared) == answers(open_plant())


def test_a_connection_is_renewed_after_a_minute_and_not_while_it_is_in_use(new_database, monkeypatch):  # noqa: F811
    def backend(held_for=0):
        with database.reading() as connection:
            clock.now += held_for
            return connection.scalar(select(func.pg_backend_pid()))

    monkeypatch.setattr("sqlalchemy.pool.base.time", clock := SimpleNamespace(now=1000, time=lambda: clock.now))
    database, _ = new_database()
    first = backend()
    assert backend(held_for=59) == backend(held_for=2) == first
    assert first != backend() == backend()
