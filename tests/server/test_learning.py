"""Rootcause and actions start from a checkpoint, so a restart does not take longer with each diagnosis."""

import pytest
from sqlalchemy import delete, select, update

from fleetwhy.export import read_export
from fleetwhy.export.recording import recording
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wire
from fleetwhy_schemas.project import Project
from tests.server.support import HOUR, PROJECT, Shell

GARBLE_JOURNAL = update(tables.journal).values(event="rubbish")
pytestmark = pytest.mark.usefixtures("always_saving")


def test_services_that_restart_from_their_checkpoints_alone_give_the_report_of_analyze(plant, database, caplog):
    folder, analysed = plant
    export = read_export(folder)
    shell, events = Shell(database, export.project), list(recording(export, has_inferences=False))
    for start in range(0, len(events), 5000):
        shell.send(*events[start : start + 5000], source=wire.RECORDED)
        with database.writing() as connection:
            connection.execute(GARBLE_JOURNAL)
        shell.restart()
    assert shell.incidents == analysed.incidents
    assert not caplog.records


def test_what_came_after_the_checkpoint_is_learnt_from_the_journal(shell):
    shell.learn()
    shell.live(3 * HOUR, drops={"a": 20})
    learnt = ~tables.checkpoints.c.name.startswith("monitor")
    early = shell.read(lambda connection: connection.execute(select(tables.checkpoints).where(learnt)).all())
    assert len(early) == 2
    shell.live(6 * HOUR)
    shell.live(3 * HOUR, drops={"b": 20})
    with shell.database.writing() as connection:
        connection.execute(delete(tables.checkpoints).where(learnt))
        connection.execute(tables.checkpoints.insert(), [row._asdict() for row in early])
    shell.restart()
    shell.live(HOUR, drops={"b": 20})
    assert [each.active_hours for each in shell.incidents if each.devices == ("b",)] == [4]


def test_new_prices_reach_an_open_incident_without_the_journal(shell):
    shell.learn()
    shell.live(3 * HOUR, drops={"a": 20})
    [before] = shell.incidents
    with shell.database.writing() as connection:
        connection.execute(GARBLE_JOURNAL)
    dearer = PROJECT.metrics["speed"].model_copy(update={"cost_per_hour": 1000})
    shell.restart(PROJECT.model_copy(update={"metrics": {"speed": dearer}}))
    shell.live(HOUR, drops={"a": 20})
    [after] = shell.incidents
    assert after.no_action.cost_per_hour == pytest.approx(100 * before.no_action.cost_per_hour, rel=0.1)


def test_another_role_of_a_metric_is_learnt_anew_from_the_journal(shell):
    shell.learn()
    shell.live(3 * HOUR, drops={"a": 20})
    with shell.database.writing() as connection:
        connection.execute(GARBLE_JOURNAL)
    shell.restart(Project(window="30m", metrics={"speed": {"better": "higher", "role": "throughput"}}))
    with pytest.raises(ValueError, match="expected value"):
        shell.work()
