"""A real browser, which decides for itself what cookies and headers it sends."""

from playwright.sync_api import expect

from tests.api.support import NOW, stop
from tests.browser import follow
from tests.explainer.events import plan
from tests.notify.support import inbox
from tests.operator.support import roll
from tests.server.support import DAY, HOUR


def test_a_link_leads_through_signing_in_and_another_sites_form_decides_nothing(guarded, browser):
    page = browser.new_page()
    guarded.tell(plan())
    link, route = f"{guarded.url}/incidents/a1", f"{guarded.url}/api/v1/incidents/a1/acknowledge"
    page.goto(link)
    for token in ("fwt_wrong", guarded.token("approver", "ada")):
        page.get_by_label("Token").fill(token)
        follow(page.get_by_label("Token"))
    expect(page).to_have_url(link)
    assert page.evaluate("document.cookie") == ""

    with inbox() as other:  # another port of the same host, to which SameSite is blind
        page.goto(f"http://{other.address}")
        page.set_content(f'<form method="post" action="{route}"><button>Go</button></form>')
        with page.expect_response(route) as refused:
            page.get_by_role("button").click()
    assert refused.value.status == 403
    assert "fleetwhy_session" in refused.value.request.all_headers()["cookie"]

    page.goto(link)
    assert page.evaluate("url => fetch(url, {method: 'POST'}).then(answer => answer.json())", route)["by"] == "ada"
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    page.goto(link)
    assert "/sign-in" in page.url


def test_on_a_devices_page_one_stop_is_ended_and_another_withdrawn(plant, new_page):
    page = new_page(plant.url)
    roll(plant)
    for start in (NOW - HOUR, NOW + DAY):
        plant.post("stops", **stop(["cam-1"], start, start + 2 * HOUR)).raise_for_status()
    page.goto("/devices?name=cam-1")
    for button, then in (("End it now", "ended early"), ("Withdraw", "withdrawn")):
        follow(page.get_by_role("button", name=button))
        expect(page.locator("#changes")).to_contain_text(then)
    assert (plant.get("stops"), page.locator("#changes tr", has_text="Planned stop").count()) == ([], 2)
