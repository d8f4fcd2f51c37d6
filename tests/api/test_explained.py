"""The stored explanations follow the plans, the project and the release."""

from alembic import command
from alembic.config import Config
from sqlalchemy import create_engine, insert, select, update

from fleetwhy_explainer.live import explanations
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import FILE_NAME, open_folder
from fleetwhy_runtime.store.explained import Selection, explained, summaries
from fleetwhy_schemas.report import Report
from tests.api.support import NOW, Plant
from tests.explainer.events import HOUR, PAGE, PROJECT, plan, report


def revisions(plant):
    return plant.read(
        lambda connection: dict(connection.execute(select(explained.c.incident, explained.c.revision)).all())
    )


def test_only_the_incident_that_changed_gets_a_new_revision(plant):
    plant.tell(plan(), plan(id="b"))
    before = revisions(plant)
    plant.tell(plan(), plan(id="b", as_of=PAGE + HOUR, devices=("cam-3",)))
    news = plant.read(lambda connection: summaries(connection, Selection(after_revision=max(before.values()))))
    assert ([each.id for each in news], revisions(plant)["a1"]) == (["b"], before["a1"])
    assert [each["id"] for each in plant.get("incidents", device="cam-1")["incidents"]] == ["a1"]


def test_another_project_or_release_explains_all_again(plant, monkeypatch):
    plant.tell(plan())
    tokyo = PROJECT.model_copy(update={"timezone": "Asia/Tokyo"})
    plant.site.use(tokyo)
    assert Report(**plant.get("report")) == report(plan(), project=tokyo) != report(plan())
    with plant.database.writing() as connection:
        connection.execute(update(explained).values(data="{}", summary="{}"))
    monkeypatch.setattr(explanations, "_code", lambda: "the next release")
    plant.site.use(tokyo)
    assert Report(**plant.get("report")) == report(plan(), project=tokyo)


def test_a_database_that_has_only_plans_is_whole_at_the_first_request(tmp_path):
    plans = [plan(), plan("loose cable", as_of=PAGE + 9 * HOUR), plan(id="b", ended_at=PAGE)]
    engine, config = create_engine(f"sqlite:///{tmp_path / FILE_NAME}"), Config()
    config.set_main_option("script_location", "fleetwhy_runtime.store:migrations")
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0002")
        connection.execute(update(tables.fleet).values(seconds=3600, origin=0, told_from=0, judged_until=NOW))
        rows = [{"incident": each.diagnosis.incident.id, "data": each.model_dump_json()} for each in plans]
        connection.execute(insert(tables.plans), rows)
    engine.dispose()
    with open_folder(tmp_path) as database, Plant(database).serving() as plant:
        assert Report(**plant.get("report")) == report(*plans)
