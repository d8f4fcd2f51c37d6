import pytest

from fleetwhy.shells.server import Address, running
from fleetwhy_edge.runner import open_session
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.command import SwitchModel
from tests.rollout.loop import HASHES, HIT, MODELS, PROJECT, looping, roll_back_a_bad_model


@pytest.fixture
def loop(database, tmp_path, monkeypatch, capsys):
    (tmp_path / "project.yaml").write_text(PROJECT)
    with (
        running(load_project(tmp_path / "project.yaml").project, tmp_path / "data", Address(), rests=RESTS) as url,
        looping(url, database, tmp_path, monkeypatch, capsys) as loop,
    ):
        yield loop


RESTS = dict.fromkeys(("services", "simulations", "rollouts"), 0.2)


def test_a_bad_model_is_paged_simulated_approved_rolled_back_and_learnt_from(loop):
    action = roll_back_a_bad_model(loop)
    loop.work(48)
    loop.load("v2", ("d", "e"))
    loop.work(4)
    [incident] = loop.desk.open_incidents()
    again = loop.proposal(incident, lambda each: each.action == action.action)
    assert (again.history.fixed, again.history.failed) == (1, 0)


def test_a_harmful_action_is_undone_by_itself_and_reaches_no_other_device(loop):
    # The new model came with a new product. It is poor at it, but the old one is far worse.
    loop.load("v2", HIT)
    loop.truth |= dict.fromkeys(HIT, (open_session(MODELS["v2"]), 0.2))
    loop.work(4)
    [incident] = loop.desk.open_incidents()
    loop.approve(incident, loop.proposal(incident, lambda each: each.instruction == SwitchModel(model=HASHES["v1"])))
    assert loop.running() == ["v1", "v2", "v2"]
    loop.work(2)
    rollout = loop.rollout_when(incident, lambda rollout: not rollout.is_open)
    assert (rollout.state, loop.running()) == ("undone", ["v2", "v2", "v2"])
    assert [target.state for target in rollout.devices.values()] == ["undone", "waiting", "waiting"]
    case = loop.case(rollout)
    assert (case.cause, case.attempts[0].outcome) == ("", "not fixed")
    loop.work(1)
    assert (loop.desk.open_incidents(), loop.desk.incident(incident).closed_as) == ([incident], None)
