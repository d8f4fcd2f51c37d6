"""Every error has one form."""

import json

import pytest
from sqlalchemy.exc import OperationalError

from fleetwhy_schemas import wire
from tests.api.support import BROWSER, detail_of

JSON = {"Content-Type": "application/json"}


def test_a_wrong_path_method_host_or_token_is_a_problem(plant):
    http = plant.http
    assert detail_of(http.get("/api/v2/devices", headers=BROWSER), 404)
    assert detail_of(wrong := http.delete("/api/v1/devices"), 405)
    assert "GET" in wrong.headers["allow"]
    assert "--allow-host" in detail_of(http.get("/", headers={"Host": "other.example"}), 400)
    assert "revoked" in detail_of(http.get("/", headers={"Authorization": "Bearer x"}), 401)


@pytest.mark.parametrize(
    ("body", "headers", "expected"),
    [
        (b"{", JSON, "not JSON"),
        (b"{}", {"Content-Type": "text/plain"}, "Content-Type"),
        (b'{"devices": ["\\ud800"], "\\ud800": NaN}', JSON, "'"),
        (json.dumps(dict.fromkeys(range(51))), JSON, "51 keys"),
        (b"{}", JSON, "'devices': Field required; 'start'"),
    ],
)
def test_a_body_that_does_not_fit_gets_a_sentence(plant, body, headers, expected):
    assert expected in detail_of(plant.http.post("/api/v1/stops", content=body, headers=headers), 422)


def test_each_route_has_its_own_limit(plant):
    http, large = plant.http, b" " * (wire.MAX_BATCH_BYTES + 1)
    for path in ("/api/v1/stops", wire.EVENTS_PATH):
        assert "4,194,304 bytes" in detail_of(http.post(path, content=large), 413)
        assert "4,194,304 bytes" in detail_of(http.post(path, content=iter([large])), 413)
    assert "16,384 bytes" in detail_of(http.post("/sign-in", data={"token": "x" * 20_000}), 413)
    assert detail_of(http.post("/api/v1/models", params={"name": "m"}, content=large), 422)


@pytest.mark.parametrize(("error", "status"), [(KeyError("secret"), 500), (OperationalError("secret", (), None), 503)])
def test_a_failure_gives_nothing_away(plant, error, status):
    def fail(_):
        raise error

    plant.site.send = fail
    answer = plant.post("tickets", id="T", devices=["a"], start="2026-10-20", cause="dust")
    assert "secret" not in detail_of(answer, status)


def test_a_person_gets_a_page(plant):
    page = plant.http.get("/nowhere", headers=BROWSER)
    assert (page.status_code, page.headers["content-type"]) == (404, "text/html; charset=utf-8")
    assert "<h1>Not Found</h1>" in page.text
