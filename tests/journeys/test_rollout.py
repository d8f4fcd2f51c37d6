"""An action that the devices carry out. The services take their turns when the test says."""

from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from fleetwhy_runtime.store import rollouts as store
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.rollout import STATES
from tests.browser import MARKUP, fits_a_phone
from tests.journeys.steps import press, sign_in, submit
from tests.rollout.conftest import database, key_file, shell  # noqa: F401
from tests.rollout.test_deciding import SHIFT, plant  # noqa: F401


@pytest.fixture
def served(plant):  # noqa: F811
    return SimpleNamespace(url=plant.url, plant=plant, token=plant.http.headers["Authorization"].split()[1])


def test_a_trial_is_approved_widened_released_and_cancelled(page, served):
    def turn_to(state):
        assert fleet.turn().state == state
        expect(page.locator(".rollout [aria-current]")).to_have_text(STATES[state])

    fleet, action = served.plant, SHIFT.model_copy(update={"action": MARKUP})
    fleet.propose(action, devices=("a",))
    page.goto(f"/incidents/{fleet.id}")
    sign_in(page, served.token)
    press(page, "Choose an action")
    submit(page, "Approve")
    expect(page.locator(".rollout h2")).to_have_text(MARKUP)
    fleet.propose(action, devices=("a", "b"))
    turn_to("canary")
    expect(page.locator(".rollout")).to_contain_text("Not covered: b")
    submit(page, "Approve for b too")
    expect(page.locator(".rollout .chips span")).to_contain_text(["a · sent, on trial", "b · waiting"])

    plot, before = page.locator(".js-plotly-plot").element_handle(), fleet.turn()
    with fleet.shell.database.writing() as connection:
        tried = before.with_targets("a", state="changed", changed_at=utc(fleet.shell.now))
        store.save(connection, tried.stepped("unclear", MARKUP, utc(fleet.shell.now)), before)
    turn_to("unclear")
    assert plot.evaluate("plot => plot.isConnected"), "a refresh leaves a plot alone whose data is the same"
    fits_a_phone(page)
    submit(page, "Go on to the other devices")
    turn_to("spreading")
    assert fleet.command("b").status_code == 200

    submit(page, "Cancel the rollout")
    turn_to("undoing")
    expect(page.locator(".rollout button")).to_have_count(0)
