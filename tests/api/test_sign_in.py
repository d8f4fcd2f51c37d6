"""Sessions, and requests from other sites."""

import pytest

from fleetwhy_explainer.web.access import COOKIE
from fleetwhy_runtime import tokens
from tests.api.support import BROWSER, detail_of
from tests.explainer.events import plan


def sign_in(plant, token, origin=None, **more):
    return plant.http.post("/sign-in", data={"token": token, **more}, headers={"Origin": origin or plant.url})


def may_read(plant):
    return plant.http.get("/api/v1/devices").status_code == 200


def test_a_browser_is_led_to_sign_in_and_back(guarded):
    path = "/fleet?by=line&value=L%201"
    assert detail_of(guarded.http.get("/metrics"), 401)
    led = guarded.http.get(path, headers=BROWSER, follow_redirects=True)
    assert (led.status_code, led.url.path, led.url.params["next"]) == (200, "/sign-in", path)
    answer = sign_in(guarded, f" {guarded.token('viewer')}\n", next=path)
    assert (answer.status_code, answer.headers["location"]) == (303, path)
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["set-cookie"].split("; "))
    assert may_read(guarded)


def test_the_cookie_is_secure_behind_tls_and_is_neither_the_token_nor_stored(guarded, tmp_path):
    token = guarded.token("viewer")
    cookie = sign_in(guarded, token, guarded.url.replace("http", "https")).headers["set-cookie"]
    secret = cookie.split(";")[0].removeprefix(f"{COOKIE}=")
    assert "Secure" in cookie
    assert token not in cookie
    [log] = (tmp_path / "data").glob("*.db-wal")
    assert secret.encode() not in log.read_bytes()


def test_only_a_persons_token_signs_in(guarded):
    for token in ("", "fwt_wrong", guarded.token("agent"), guarded.token("writer")):
        answer = sign_in(guarded, token)
        assert (answer.status_code, "set-cookie" in answer.headers) == (403, False)
        assert 'role="alert"' in answer.text


def test_signing_in_leads_to_no_other_server(guarded):
    token = guarded.token("viewer")
    for target in ("https://x.example", "//x.example", "/\\x.example", "/\t/x.example", "javascript:1", "/\r\nA: b"):
        assert sign_in(guarded, token, next=target).headers["location"] == "/"


@pytest.mark.parametrize("end", ["revoked", "signed out", "too old"])
def test_a_session_ends(guarded, end):
    sign_in(guarded, guarded.token("viewer"))
    secret = guarded.http.cookies[COOKIE]
    assert may_read(guarded)
    if end == "revoked":
        with guarded.database.writing() as connection:
            tokens.revoke(connection, "viewer", guarded.now)
        guarded.token("viewer")
    elif end == "signed out":
        assert guarded.http.post("/sign-out", headers={"Origin": guarded.url}).headers["location"] == "/sign-in"
        assert not guarded.http.cookies
    else:
        guarded.now += tokens.SESSION_SECONDS
    assert guarded.http.get("/api/v1/devices", headers={"Cookie": f"{COOKIE}={secret}"}).status_code == 401


def test_on_loopback_a_session_that_has_ended_is_as_good_as_none(plant):
    assert plant.http.get("/api/v1/devices", headers={"Cookie": f"{COOKIE}=old"}).status_code == 200


def test_a_session_decides_only_from_the_servers_own_pages(plant):
    plant.tell(plan())
    token = plant.token("approver")
    sign_in(plant, token)
    foreign = [{"Origin": "http://x.example"}, {"Origin": "null"}, {"Sec-Fetch-Site": "same-site"}, {}]
    for headers in foreign:
        assert detail_of(plant.post("incidents/a1/acknowledge", headers), 403)
        assert detail_of(plant.http.post("/sign-in", data={"token": token}, headers=headers), 403)
        assert detail_of(plant.http.post("/sign-out", headers=headers), 403)
    assert plant.get("incidents/a1")["decisions"] == []
    for headers in ({"Origin": plant.url}, {"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}):
        assert plant.post("incidents/a1/acknowledge", headers).json()["by"] == "approver"


def test_a_link_from_another_site_opens_its_page(guarded):
    sign_in(guarded, guarded.token("viewer"))
    assert guarded.http.get("/", headers=BROWSER | {"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_only_a_program_is_offered_basic(guarded):
    assert "Basic" in guarded.http.get("/api/v1/devices").headers["www-authenticate"]
    assert "Basic" not in guarded.post("stops", {"Origin": guarded.url}).headers["www-authenticate"]
    assert guarded.http.get("/api/v1/devices", auth=("anyone", guarded.token("viewer"))).status_code == 200
