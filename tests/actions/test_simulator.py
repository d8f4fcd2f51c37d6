"""From real agents through the worker to the report."""

import pytest
from sqlalchemy import func, select

from fleetwhy_actions.live import simulator
from fleetwhy_actions.live.gathering import rollback_between
from fleetwhy_actions.simulation.inquiry import Findings
from fleetwhy_actions.simulation.remedies import one_by_one
from fleetwhy_runtime.model_file import describe
from fleetwhy_runtime.store import jobs, tables
from fleetwhy_runtime.store.samples import samples_between
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.project import ActionSettings
from tests.actions.line import PROJECT, production
from tests.actions.parts import WRONG, linear, parts
from tests.server.support import START

GOOD, BAD = linear(), linear(WRONG)


@pytest.fixture
def line(tmp_path):
    with production(tmp_path) as line:
        line.load(GOOD, "v1")
        line.learn(parts())
        yield line


def roll_out_a_bad_model(line, samples=True):
    good, _ = line.store(GOOD, "v1"), line.store(BAD, "v2")
    line.load(BAD, "v2")
    line.work(parts(1), 3, samples)
    return good


def test_a_bad_rollout_is_simulated_after_the_page_and_again_as_samples_gather(line):
    good = roll_out_a_bad_model(line)
    paged = line.incident.actions[0]
    assert (paged.action, paged.simulation, paged.assumed[0]) == ("roll back the model", None, "confidence")
    line.shell.restart()
    line.settle()
    first = line.incident.actions[0]
    assert (first.instruction.model, first.projection.kind) == (good.hash, "simulation")
    assert first.confidence > max(paged.confidence, 0.85)
    assert first.projection.objectives[0].value == first.simulation.scores[0].after > 0.9
    line.shell.restart()
    assert not line.shell.services.workers["simulations"]()
    line.work(parts(2), 3)
    line.settle()
    assert line.incident.actions[0].simulation.end > first.simulation.end


def test_without_samples_the_rollback_can_be_carried_out_and_says_that_it_was_not_simulated(line):
    good = roll_out_a_bad_model(line, samples=False)
    line.settle()
    back = line.incident.actions[0]
    assert (back.instruction.model, back.simulation) == (good.hash, None)
    assert "no labelled samples" in back.not_simulated


def test_one_replica_simulates_and_another_takes_over_from_one_that_is_lost(line, monkeypatch):
    roll_out_a_bad_model(line)
    shell, slow = line.shell, line.shell.services.workers["simulations"]
    shell.restart()

    def meanwhile(inquiry, stopped):
        monkeypatch.undo()
        shell.work()
        assert line.incident.actions[0].instruction
        assert "under way" in line.incident.actions[0].not_simulated
        assert not shell.services.workers["simulations"]()
        shell.now += 600
        assert shell.services.workers["simulations"]()
        return Findings.none("this came too late")

    monkeypatch.setattr(simulator, "simulate_apart", meanwhile)
    assert slow()
    assert shell.read(lambda connection: connection.scalar(select(func.count()).select_from(tables.outbox))) == 1
    shell.work()
    assert line.incident.actions[0].simulation


def test_the_generator_retrains_where_nothing_else_helps(line, monkeypatch):
    monkeypatch.setattr(simulator, "_REQUEST", simulator._REQUEST.model_copy(update={"most_combinations": 1}))
    line.store(GOOD, "v1")
    line.work(parts(1, weights=WRONG), 10)
    line.settle("jobs")
    best = line.incident.actions[0]
    assert (best.action, best.simulation.remedy) == ("retrain the model", "retrained")
    assert best.simulation.scores[0].after > 0.8
    assert line.content(best.instruction.model)
    assert [job.state for job in line.shell.read(jobs.latest)] == ["done"]


def test_a_sample_that_came_twice_is_read_once_with_its_label(tmp_path):
    with production(tmp_path, devices=1) as line:
        plain = [wire.Sample(device="a", time=utc(START + n // 3), serial=n) for n in range(30)]
        line.shell.send(*(each.model_copy(update={"label": "ok"}) for each in plain[::2]), *plain)
        read = line.shell.read(lambda connection: samples_between(connection, ["a"], utc(START), utc(START + 9), 5))
    assert [(each.serial, each.label) for each in read] == [(22, "ok"), (23, None), (24, "ok"), (25, None), (26, "ok")]


@pytest.mark.parametrize("end", [1, 1.5])
def test_samples_at_the_end_of_a_span_do_not_take_the_place_of_those_within_it(tmp_path, end):
    with production(tmp_path, devices=1) as line:
        line.shell.send(*(wire.Sample(device="a", time=utc(START + end * (n > 0)), serial=n) for n in range(9)))
        read = line.shell.read(lambda connection: samples_between(connection, ["a"], utc(START), utc(START + end), 1))
    assert [each.serial for each in read] == [0]


def test_a_rollback_to_a_model_with_other_outputs_is_manual_work():
    good, bad, other = (describe(each, "v", "added", "", utc(START)) for each in (GOOD, BAD, linear(form="scores")))
    assert rollback_between(good, bad).model == rollback_between(good, None).model == good.hash
    assert rollback_between(other, bad) is None


def test_a_rollback_that_the_replay_finds_unfit_loses_its_instruction(line, monkeypatch):
    roll_out_a_bad_model(line)
    unfit = Findings(obstacles={"previous_model": "it does not fit"}, refuses_previous=True)
    monkeypatch.setattr(simulator, "simulate_apart", lambda *_: unfit)
    line.settle()
    assert (line.incident.actions[0].action, line.incident.actions[0].instruction) == ("roll back the model", None)


@pytest.mark.parametrize(("turned_off", "room"), [(True, 1), (False, 0)])
def test_no_training_is_ordered_if_it_is_turned_off_or_the_queue_is_long(tmp_path, monkeypatch, turned_off, room):
    actions = {"retrain the model": ActionSettings(chance=0)} if turned_off else {}
    monkeypatch.setattr(simulator, "simulate_apart", lambda inquiry, _: Findings.joined(one_by_one(inquiry)))
    monkeypatch.setattr(simulator, "_MOST_WAITING", room)
    with production(tmp_path, project=PROJECT.model_copy(update={"actions": actions})) as line:
        line.load(GOOD, "v1")
        line.learn(parts())
        line.store(GOOD, "v1")
        line.work(parts(1, weights=WRONG), 10)
        line.settle()
        assert line.incident.actions
        assert line.shell.read(jobs.latest) == []
