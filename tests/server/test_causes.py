import time

import pytest

from fleetwhy.cli import main
from fleetwhy.client import Client
from fleetwhy_runtime import tokens
from tests.server.support import HOUR


@pytest.fixture
def site(shell, serve):
    """A server with two open incidents that look alike, and a token for each role."""
    shell.learn()
    shell.live(6 * HOUR, drops={"a": 12})
    shell.live(2 * HOUR, drops={"a": 12, "c": 12})
    with shell.database.writing() as connection:
        keys = {
            role: tokens.create(connection, tokens.Holder(role, role), 0) for role in ("approver", "writer", "viewer")
        }
    return shell, keys, serve


def test_a_cause_is_named_corrected_and_confirmed_on_a_running_server(site, monkeypatch, capsys):
    shell, keys, serve = site
    http = serve(clock=lambda: shell.now)
    client = Client(http)
    first, second = (each.id for each in sorted(client.report().incidents, key=lambda each: each.opened_at))

    def name(*words, role="approver"):
        shell.now += 1
        monkeypatch.setenv("FLEETWHY_TOKEN", keys.get(role, ""))
        return main(["cause", *words, "--to", str(http.base_url)])

    def once(key, holds):
        for _ in range(600):
            if holds(found := next(each for each in client.report().incidents if each.id == key)):
                return found
            time.sleep(0.05)
        raise AssertionError(found.causal_factors)

    assert [name(first, "belt", role=role) for role in ("writer", "viewer", "nobody")] == [2, 2, 2]
    assert "an approver's token" in capsys.readouterr().err
    assert [name(*words) for words in (["nothing", "belt"], [first], [first, " "], [first, "a\nb"])] == [2] * 4
    headers = {"Authorization": f"Bearer {keys['approver']}"}
    assert http.post(f"/api/v1/incidents/{first}/cause", json={"caus": "x"}, headers=headers).status_code == 422

    assert name(first, "dirty lens") == 0
    assert once(first, lambda own: own.closed_as == "dirty lens").actions[0].action == "clean the lens"
    for cause in ("worn belt", "<b>jam</b>", "worn belt"):
        assert name(first, cause) == 0
        once(first, lambda own, cause=cause: own.closed_as == cause)
        other = once(second, lambda other, cause=cause: other.causal_factors[0].cause == cause)
    assert [ranking.confidences[0][0] for ranking in other.rankings[-3:]] == ["worn belt", "<b>jam</b>", "worn belt"]
    assert name(second) == 0
    assert once(second, lambda own: own.verdict).closed_as == "worn belt"
    page = http.get(f"/incidents/{second}")
    assert page.status_code == 200
    assert "&lt;b&gt;jam" in page.text
    assert "<b>jam" not in page.text
