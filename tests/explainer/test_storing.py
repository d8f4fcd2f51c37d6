"""Plans on their way from actions into the store."""

import pytest

from fleetwhy_actions.live.plans import Plans
from fleetwhy_explainer.live.handler import ExplainerHandler
from fleetwhy_rootcause.live.diagnoses import Diagnoses
from fleetwhy_runtime.store.database import open_folder
from fleetwhy_runtime.store.explained import explained_incident
from fleetwhy_runtime.store.fleet import FleetTime, set_fleet_time
from tests.actions.events import PRICED
from tests.actions.test_combining import BAD_MODEL, HISTORY, simulated
from tests.rootcause.events import DARK, case, incident


@pytest.fixture
def stored(tmp_path):
    with open_folder(tmp_path) as database, database.writing() as connection:
        set_fleet_time(connection, FleetTime(1800, 0, 0, 0))
        handler = ExplainerHandler(PRICED)

        def store(*plans):
            handler.handle(connection, plans)
            return explained_incident(connection, "i900")

        yield store


def planned(*messages):
    stage = Plans(PRICED)
    return [plan for message in messages for plan in stage.feed(message)]


def test_a_plan_that_comes_back_at_the_same_time_stands_and_a_repeat_does_not(stored):
    replays = [simulated(after, serial=serial) for serial, after in enumerate([0.95, 0.6, 0.95])]
    plans = planned(*HISTORY, BAD_MODEL, *replays)
    assert plans[1].actions == plans[3].actions != plans[2].actions
    assert [stored(plan).actions for plan in plans] == [plan.actions for plan in plans]
    assert [stored(plan).actions for plan in plans] == [plans[-1].actions] * len(plans)


def test_a_ticket_that_is_corrected_back_shows_its_first_cause_again(stored):
    stage = Diagnoses(PRICED)
    events = incident(900, DARK), case(900, "lamp"), case(900, "fan"), case(900, "lamp", devices=("d", "c", "b", "a"))
    plans = planned(*(message for event in events for message in stage.feed(event)))
    assert [stored(plan).closed_as for plan in plans] == [None, "lamp", "fan", "lamp"]
