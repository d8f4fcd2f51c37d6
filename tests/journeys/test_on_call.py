"""From the list of incidents to work that is done."""

import re

from playwright.sync_api import expect

from tests.browser import MARKUP, follow
from tests.journeys.plant import CAUSE, DEAR, ODD, SLOW
from tests.journeys.steps import press, sign_in, submit


def open_incident(page, title):
    page.goto("/")
    follow(page.locator(".list tr", has=page.locator(".badge.open")).get_by_role("link", name=title))
    expect(page.locator("h1")).to_contain_text(title)


def test_the_story_comes_first_and_each_intent_leads_to_its_evidence(page):
    open_incident(page, f"speed fell on {ODD}")
    expect(page.locator(".facts")).to_contain_text(CAUSE)
    expect(page.locator(".chain li")).to_have_count(6)
    expect(page.locator("path.js-line")).to_have_count(6)
    expect(page.locator(".step[open]")).to_have_count(0)
    for intent, text in {
        "Comparison": "Fixed 2 of 2",
        "Reason": "Doing nothing",
        "Prediction": "meets 95",
        "Trust": f"{MARKUP}3",
        "Accuracy": "from 2 tries",
    }.items():
        found = page.locator(f"[id^={intent.lower()}-]")
        expect(found).to_be_hidden()
        page.locator(".intents a", has_text=intent).press("Enter")
        expect(found).to_be_in_viewport()
        expect(found).to_contain_text(text)

    press(page, "What did the model see")
    during = page.locator(".gallery figure").last
    expect(during).to_contain_text(f"said {MARKUP[:60]}")
    expect(during).to_contain_text("was ok")
    picture, box = during.locator("img").bounding_box(), during.locator(".box").bounding_box()
    assert during.locator("img").evaluate("image => image.naturalWidth") > 0
    assert round((box["x"] - picture["x"]) / picture["width"], 2) == 0.25
    assert round(box["height"] / picture["height"], 2) == 0.5


def test_another_price_of_downtime_moves_the_ranking(page):
    def order():
        return [name for name in page.locator(".action h3").all_text_contents() if name in (SLOW, DEAR)]

    open_incident(page, f"speed fell on {ODD}")
    assert order() == [SLOW, DEAR]
    press(page, "Why in this order")
    page.get_by_label("An hour of downtime").fill("5000")
    follow(page.get_by_label("An hour of downtime"))
    expect(page.locator("tr", has_text=DEAR).locator(".moved")).to_contain_text("up")
    assert order() == [DEAR, SLOW]


def test_a_viewer_is_offered_no_decision(page, served):
    open_incident(page, f"speed fell on {ODD}")
    sign_in(page, served.tokens["viewer"])
    expect(page.get_by_text("Sign in as an approver")).to_be_visible()
    expect(page.locator("[data-post]")).to_have_count(0)


def test_an_approver_takes_an_incident_from_acknowledging_to_work_done(page, served, complaints):
    open_incident(page, f"speed fell on {ODD}")
    sign_in(page, served.tokens["approver"])
    submit(page, "Acknowledge")
    expect(page.locator("article > header")).to_contain_text(f"acknowledged by {MARKUP} approver")
    submit(page, "Confirm the cause")
    expect(page.locator(".facts")).to_contain_text(f"named by {MARKUP} approver")

    press(page, "Choose an action")
    dear, slow = (page.locator(".action", has=page.get_by_role("heading", name=name)) for name in (DEAR, SLOW))
    dear.get_by_label("Why").fill(f"too dear {MARKUP}")
    dear.get_by_label("Why").press("Enter")  # which must not approve it
    follow(dear.get_by_role("button", name="Reject"))
    expect(dear).to_contain_text(f"Rejected. too dear {MARKUP}")
    follow(slow.get_by_role("button", name="Approve"))
    expect(page.locator(".rollout [aria-current]")).to_have_text("Waits for a person to do it")

    page.get_by_label("Cost per device").fill("12.5")
    with page.expect_request(re.compile(r"/done\?covers=\d+$")):  # a stale page marks no device that was added since
        submit(page, "Mark the work done")
    expect(page.locator(".rollout [aria-current]")).to_have_text("Waits for the monitor to see recovery")
    rollouts = page.request.get(f"/api/v1/incidents/{re.search(r'incidents/(.{12})', page.url)[1]}/rollouts").json()
    assert [(each["action"]["action"], each["work"] and each["work"]["cost"]) for each in rollouts] == [
        (DEAR, None),
        (SLOW, 12.5),
    ]

    press(page, "Plan a stop")
    page.get_by_label("From").fill("2027-03-01T06:00")
    page.get_by_label("Until").fill("2027-03-01T05:00")
    press(page, "Plan the stop")
    expect(page.get_by_role("alert")).to_contain_text("must come after")
    assert "422" in complaints.pop()
    page.get_by_label("Until").fill("2027-03-01T08:00")
    press(page, "Plan the stop")
    expect(page.get_by_role("status")).to_contain_text("The stop is planned")

    kinds = [text.split(" · ")[0] for text in page.locator(".timeline .decision b").all_text_contents()]
    assert [kind for kind in kinds if kind != "Rollout"] == ["Acknowledged", "Rejected", "Approved", "Done"]
    press(page, "Where, and what changed")
    page.locator("[id^=context-]").get_by_role("link").press("Enter")
    expect(page.locator("#changes tr", has_text="Planned stop")).to_contain_text("Mon 2027-03-01 06:00 IST")


def test_a_false_alarm_is_undone_by_naming_a_cause(page, served):
    open_incident(page, "No data from c")
    sign_in(page, served.tokens["approver"])
    press(page, "False alarm")
    page.get_by_label("What it was instead").fill(MARKUP)
    submit(page, "Mark as a false alarm")
    expect(page.locator("h1 .badge")).to_have_text("False alarm")
    press(page, "Name the cause")
    page.get_by_label("The cause was").fill(f"cable {MARKUP}")
    follow(page.get_by_label("The cause was"))
    expect(page.locator("h1 .badge")).to_have_text("Open")
    expect(page.locator(".facts")).to_contain_text(f"cable {MARKUP}")
