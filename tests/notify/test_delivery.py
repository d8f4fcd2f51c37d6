"""Retries, replicas, and receivers that fail."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fleetwhy.shells.server import Address, running
from fleetwhy.stack.processes import free_port
from fleetwhy_explainer.notify import metrics
from fleetwhy_explainer.notify.courier import HOLD
from tests.explainer.events import PROJECT
from tests.grafana.conftest import new_database, postgres  # noqa: F401
from tests.notify.support import HOUR, ask, settle
from tests.waiting import until


def gauge(metric, receiver):
    (family,) = metric.collect()
    return next(each.value for each in family.samples if each.labels == {"receiver": receiver})


def test_a_failure_is_tried_again_ever_less_often_and_shows_in_the_metrics(desk, inbox):
    inbox.status, times, start = 503, [], desk.now
    desk.explain()
    for _ in range(200):
        desk.turn()
        times += [round(desk.now - start)] * (len(inbox.asked) - len(times))
        desk.now += 5
    assert times == [0, 5, 15, 35, 75, 155, 315, 615, 915]
    assert (gauge(metrics.waiting, "json"), gauge(metrics.delay, "json")) == (1, pytest.approx(995))
    inbox.status = 200
    desk.turn(after=300)
    desk.turn(after=300)
    assert inbox.heads == ["Open"]
    assert (gauge(metrics.waiting, "json"), gauge(metrics.delay, "json")) == (0, 0)


def test_a_receiver_that_comes_back_hears_only_how_things_stand(desk, inbox):
    inbox.status = 500
    desk.tell(id="over")
    desk.tell(id="lasting")
    desk.tell(id="over", ended=0)
    desk.tell(id="lasting", cause="dirty lens")
    inbox.status, desk.notifier = 200, desk.replica()
    desk.turn(after=HOUR)
    assert sorted(inbox.heads) == ["Open", "Resolved"]
    assert "dirty lens" in inbox.taken[inbox.heads.index("Open")]["message"]


def test_a_notification_that_is_refused_holds_up_no_other(desk, inbox):
    inbox.status = 400
    desk.tell(id="refused")
    inbox.status = 200
    desk.tell(id="next")
    assert [each["message"].rpartition("/")[2] for each in inbox.taken] == ["next"]


def test_a_dead_and_a_hanging_receiver_hold_up_neither_another_nor_the_database(new_desk, new_inbox):
    hanging, healthy = new_inbox(), new_inbox()
    hanging.awake.clear()
    desk = new_desk(f"json://127.0.0.1:{free_port()}", f"{hanging.url}?rto=600", healthy.url)
    for n, ended in enumerate((None, 0), 1):
        desk.explain(ended=ended)
        until(lambda n=n: desk.notifier.turn() or (len(healthy.taken) == n and hanging.asked))
    assert (healthy.heads, len(hanging.asked), hanging.taken) == (["Open", "Resolved"], 1, [])
    hanging.awake.set()
    settle()
    assert hanging.heads == ["Open", "Resolved"]


def test_another_process_takes_over_from_one_that_stopped_in_mid_delivery(new_desk, inbox):
    desk = new_desk(f"{inbox.url}?rto=600")
    inbox.awake.clear()
    desk.explain()
    until(lambda: desk.notifier.turn() or inbox.asked)
    other = desk.replica()
    other.turn()
    assert len(inbox.asked) == 1
    desk.now += HOLD + 1
    until(lambda: other.turn() or len(inbox.asked) == 2)
    inbox.awake.set()


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_replicas_and_restarts_send_each_notification_once(kind, request, new_desk, inbox):
    shared = {"database": request.getfixturevalue("new_database")()[0]} if kind == "postgres" else {}
    desk, ids = new_desk(inbox.url, **shared), [f"i{n}" for n in range(8)]
    for ended in (None, None, 0, 0):
        for each in ids:
            desk.explain(id=each, ended=ended)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: desk.replica().turn(), range(4)))
        settle()
    assert inbox.heads == ["Open"] * 8 + ["Resolved"] * 8
    assert [each["message"].rpartition("/")[2] for each in inbox.taken] == ids * 2


def test_no_part_of_a_url_reaches_the_log_or_the_database(new_desk, inbox, log, tmp_path):
    inbox.status, closed = 401, f"127.0.0.1:{free_port()}"
    urls = [f"json://me:hush%21hush@{address}/hushhush" for address in (inbox.address, closed)]
    new_desk(*urls, alertmanagers=" ".join(urls).replace("json", "http").replace("/hushhush", "")).tell()
    assert log().count("has not taken a notification") == 4
    assert "error=401" in log()
    assert "hush" not in log()
    assert not any(b"hush" in path.read_bytes() for path in (tmp_path / "data").iterdir())
    assert all(each["Authorization"] == "Basic bWU6aHVzaCFodXNo" for each in inbox.asked)


def test_a_server_with_a_failing_receiver_is_healthy_and_says_so_in_its_metrics(new_desk, inbox, tmp_path):
    inbox.status = 500
    new_desk(inbox.url).explain()
    with running(PROJECT, tmp_path / "data", Address()) as url:
        until(lambda: inbox.asked and 'notifications_waiting{receiver="json"} 1' in ask(f"{url}/metrics").text)
        assert ask(f"{url}/healthz").status_code == 200
