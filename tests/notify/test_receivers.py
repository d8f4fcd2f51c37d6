"""Alertmanager itself, pagers and chats on loopback, and the settings."""

import re
from urllib.parse import parse_qs

import pytest
import yaml
from apprise.plugins import pagerduty, pagertree, signl4, slack, splunk
from hypothesis import given
from hypothesis import strategies as st

from fleetwhy.cli import main
from fleetwhy.stack.processes import free_port
from fleetwhy_explainer.notify.notice import as_text
from tests.explainer.events import PATTERN, PROJECT, REPAIR
from tests.notify.support import DEPLOY, MINUTE, PUBLIC_URL, Alertmanager
from tests.waiting import until

HOSTILE = "<!channel> @everyone [a](http://b.example) <img src=x> *b* `c` _d_\r\nBcc: e\u202e"


@pytest.fixture
def alertmanager(tmp_path, inbox):
    """With the routes that we ship, and `inbox` for its people."""
    config = yaml.safe_load((DEPLOY / "alertmanager.yml").read_text())
    config["route"]["group_interval"] = "1s"
    config["receivers"][0]["webhook_configs"] = [{"url": f"http://{inbox.address}"}]
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
    with Alertmanager(tmp_path, tmp_path / "config.yml") as server:
        yield server


def test_alertmanager_gets_one_alert_for_each_incident_and_resolves_it(new_desk, alertmanager, inbox):
    def told():
        return sorted((each["labels"]["incident"], each["status"]) for post in inbox.taken for each in post["alerts"])

    desk = new_desk(alertmanagers=alertmanager.url)
    desk.now -= 10 * MINUTE  # Alertmanager goes by the real clock, which this one must not pass
    desk.tell(id="a")
    desk.tell(id="b", **PATTERN)
    desk.notifier = desk.replica(PROJECT.model_copy(update={"name": "renamed"}))
    desk.tell(id="a", cause="dirty lens", devices=("cam-1", "cam-2", "cam-3"))
    desk.tell(id="b", **PATTERN, cause="night job")
    desk.turn(after=MINUTE)
    alerts = {each["labels"]["severity"]: each for each in alertmanager.alerts}
    assert len(alertmanager.alerts) == 2
    assert alerts["critical"]["annotations"]["cause"].startswith("dirty lens")
    assert alerts["warning"]["annotations"]["cause"].startswith("night job")
    assert alerts["critical"]["generatorURL"] == f"{PUBLIC_URL}/incidents/a"
    until(lambda: len(told()) == 2)
    desk.tell(id="a", ended=0)
    desk.tell(id="b", **PATTERN, false_alarm=True)
    desk.turn(after=MINUTE)
    assert alertmanager.alerts == []
    until(lambda: len(told()) >= 4)
    assert told() == [("a", "firing"), ("a", "resolved"), ("b", "firing"), ("b", "resolved")]


def test_alertmanager_tells_at_once_that_it_is_much_worse_and_resolves_it_at_its_end(new_desk, alertmanager, inbox):
    desk = new_desk(alertmanagers=alertmanager.url)
    desk.now -= 10 * MINUTE
    for posts, devices in enumerate((2, 8, 20), 1):
        desk.tell(devices=tuple(map(str, range(devices))), fleet_size=100)
        until(lambda: len(inbox.taken) == posts)  # noqa: B023
    assert {each["status"] for post in inbox.taken for each in post["alerts"]} == {"firing"}
    assert inbox.taken[-1]["alerts"][0]["annotations"]["news"] == "It has spread from 8 to 20 devices."
    desk.tell(ended=0)
    until(lambda: inbox.taken[-1]["status"] == "resolved")
    assert (alertmanager.alerts, len({post["groupKey"] for post in inbox.taken})) == ([], 1)


def test_an_alertmanager_that_has_restarted_gets_the_lasting_alerts_again(new_desk, alertmanager):
    desk = new_desk(alertmanagers=alertmanager.url)
    desk.tell(age=-MINUTE)  # by a clock that is ahead
    alertmanager.stop(9)
    with alertmanager:
        assert alertmanager.alerts == []
        desk.turn(after=MINUTE)
        assert len(alertmanager.alerts) == 1


@pytest.mark.parametrize(
    ("url", "key", "field", "said"),
    [
        ("pagerduty://key@token", "dedup_key", "event_action", ["trigger", "trigger", "resolve"]),
        ("splunk://route@token", "entity_id", "message_type", ["CRITICAL", "CRITICAL", "RECOVERY"]),
        ("signl4://secret", "X-S4-ExternalID", "X-S4-Status", [None, None, "resolved"]),
        ("pagertree://int_0123456789", "id", "event_type", ["create", "create", "resolve"]),
        ("goalert://{}/01234567-89ab-4def-8123-456789abcdef", "dedup", "action", [None, None, "close"]),
    ],
)
def test_a_pager_resolves_the_alert_that_it_opened(url, key, field, said, new_desk, inbox, monkeypatch):
    monkeypatch.setitem(pagerduty.PAGERDUTY_API_LOOKUP, pagerduty.PagerDutyRegion.US, f"http://{inbox.address}")
    for service in (splunk.NotifySplunk, signl4.NotifySIGNL4, pagertree.NotifyPagerTree):
        monkeypatch.setattr(service, "notify_url", f"http://{inbox.address}")
    desk = new_desk(url.format(inbox.address))
    desk.tell(id="a")
    desk.tell(id="b")
    desk.tell(id="a", ended=0)
    taken = [each if isinstance(each, dict) else {k: v for k, (v,) in parse_qs(each).items()} for each in inbox.taken]
    assert [each[key] for each in taken] == ["fleetwhy-a", "fleetwhy-b", "fleetwhy-a"]
    assert [each.get(field) for each in taken] == said


def test_users_text_is_neither_markup_nor_a_mention_nor_a_line_in_a_chat(new_desk, inbox, monkeypatch):
    monkeypatch.setattr(slack.NotifySlack, "webhook_url", f"http://{inbox.address}")
    desk = new_desk("slack://T1/B2/c3")
    desk.notifier = desk.replica(PROJECT.model_copy(update={"name": HOSTILE}))
    desk.tell(devices=(HOSTILE,), cause=HOSTILE, actions=(REPAIR.model_copy(update={"action": HOSTILE}),))
    (shown,) = inbox.taken[0]["attachments"]
    *lines, link = [*shown["title"].splitlines(), *shown["text"].splitlines()]
    assert link == f"{PUBLIC_URL}/incidents/a1"
    assert [re.match(r"\w+", line)[0] for line in lines] == ["Open", "What", "Where", "Since", "Cause", "Action"]
    assert not re.search(r"[<@\[*`_\u202e]|://", "".join(lines))
    assert "everyone" in lines[2]


@given(st.text() | st.text("<@!1%_*:/ \n\r\u2028a", max_size=400))
def test_any_text_becomes_one_short_line_without_a_mention(text):
    line = as_text(text)
    assert len(line.splitlines()) <= 1
    assert len(line) <= 170
    assert not re.search(r"@|<[^1]|://", line)


def test_ordinary_names_and_figures_stay_as_they_are():
    text = "latency_p95_ms on Prüf-07 & 線 3: os 12.0 → 12.4 (<1%, >99%)"
    assert as_text(text) == text


def test_a_test_notification_reaches_each_receiver_and_names_one_that_fails(
    set_receivers, alertmanager, new_inbox, capsys
):
    chat = new_inbox()
    set_receivers(chat.url, f"json://127.0.0.1:{free_port()}/hush", alertmanagers=alertmanager.url)
    assert main(["test-notification"]) == 1
    assert re.fullmatch(r"alertmanager: delivered\njson: delivered\njson-2: failed: .+\n", capsys.readouterr().out)
    assert (len(chat.taken), len(alertmanager.alerts)) == (1, 1)
    set_receivers(alertmanagers=alertmanager.url)
    assert main(["test-notification", "--resolve"]) == 0
    assert alertmanager.alerts == []


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("NOTIFY_URLS", "json://127.0.0.1 nosuch://hush", "NOTIFY_URLS: URL 2"),
        ("NOTIFY_URLS", "hush", "NOTIFY_URLS: URL 1"),
        ("NOTIFY_URLS", "pagerduty://hush", "NOTIFY_URLS: URL 1"),
        ("ALERTMANAGER_URLS", "hush:9093", "ALERTMANAGER_URLS: URL 1"),
        ("ALERTMANAGER_URLS", "http://me:hush/hush@127.0.0.1", "ALERTMANAGER_URLS: URL 1"),
        ("ALERTMANAGER_URLS", "http://127.0.0.1:99999", "ALERTMANAGER_URLS: URL 1"),
        ("PUBLIC_URL", "", "PUBLIC_URL: is not set"),
        ("PUBLIC_URL", "https://me:hush@fleetwhy.example", "PUBLIC_URL: looks like"),
    ],
)
def test_a_server_refuses_to_start_with_a_setting_that_cannot_work(
    variable, value, message, set_receivers, monkeypatch, tmp_path, capsys, log
):
    set_receivers("json://127.0.0.1")
    monkeypatch.setenv(f"FLEETWHY_{variable}", value)
    assert main(["serve", "--data", str(tmp_path), "--port", "0"]) == 2
    said = capsys.readouterr().err + log()
    assert message in said
    assert "hush" not in said
