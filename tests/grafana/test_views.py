"""The read-only role, and what an upgrade does to the views."""

import re

import psycopg
import pytest
from sqlalchemy import text

from fleetwhy.cli import main
from fleetwhy_runtime.store import views
from fleetwhy_runtime.store.layout import all_tables
from tests.grafana.support import FOLDER, PASSWORD, as_reader


@pytest.fixture
def fleet(new_database, monkeypatch):
    database, variables = new_database()
    for name, value in (variables | {"FLEETWHY_VIEWS_PASSWORD": PASSWORD}).items():
        monkeypatch.setenv(name, value)
    database.schema = variables["FLEETWHY_DATABASE_SCHEMA"]
    database.role = f"postgres_{database.schema}_reader"
    return database


def columns(reader):
    query = "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = current_schema()"
    return set(reader.execute(query).fetchall())


def test_the_role_reads_each_view_and_nothing_else(postgres, fleet, new_database, capsys):
    assert main(["views"]) == 0
    assert fleet.role in capsys.readouterr().out
    with new_database()[0].writing() as connection:
        other = views.set_up(connection, "another")
    refused = [f"SELECT * FROM {fleet.schema}.{table}" for table in all_tables().tables]
    refused += [f"SELECT * FROM {other.views}.incidents", "DELETE FROM incident_devices", "CREATE TABLE mine ()"]
    with as_reader(postgres, fleet.role) as reader:
        for view in {view for view, _ in columns(reader)}:
            reader.execute(f"SELECT * FROM {view}")
        reader.execute("SET default_transaction_read_only = off")
        for statement in refused:
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                reader.execute(statement)


def test_the_docs_name_each_view_with_its_columns(postgres, fleet):
    assert main(["views"]) == 0
    section = (FOLDER.parents[1] / "docs/api.md").read_text().partition("## Views")[2]
    rows = re.findall(r"^\| `(\w+)` \|[^|]+\| `([^`]+)` \|$", section, re.MULTILINE)
    with as_reader(postgres, fleet.role) as reader:
        assert columns(reader) == {(view, column) for view, names in rows for column in names.split(", ")}


def test_a_second_run_changes_the_password(postgres, fleet, monkeypatch):
    assert main(["views"]) == 0
    monkeypatch.setenv("FLEETWHY_VIEWS_PASSWORD", "new")
    assert main(["views"]) == 0
    with pytest.raises(psycopg.OperationalError), as_reader(postgres, fleet.role):
        pass
    with as_reader(postgres, fleet.role, "new") as reader:
        assert columns(reader)


def test_without_a_password_or_with_a_table_open_to_all_nothing_is_made(fleet, monkeypatch, capsys):
    with fleet.writing() as connection:
        connection.execute(text("GRANT SELECT ON tokens TO PUBLIC"))
    assert main(["views"]) == 2
    assert "could use the table tokens" in capsys.readouterr().err
    monkeypatch.delenv("FLEETWHY_VIEWS_PASSWORD")
    assert main(["views"]) == 2
    assert "FLEETWHY_VIEWS_PASSWORD: is not set" in capsys.readouterr().err
    with fleet.reading() as connection:
        assert connection.scalar(text(f"SELECT to_regrole('{fleet.role}')")) is None


def test_an_owner_who_may_not_make_roles_is_told_so(postgres, fleet, monkeypatch, capsys):
    with fleet.writing() as connection:
        connection.execute(
            text("CREATE ROLE modest LOGIN PASSWORD 'modest'; GRANT CREATE ON DATABASE postgres TO modest")
        )
    monkeypatch.setenv("FLEETWHY_DATABASE_URL", postgres.url.replace("fleetwhy@", "modest@"))
    monkeypatch.setenv("FLEETWHY_DATABASE_PASSWORD", "modest")
    monkeypatch.setenv("FLEETWHY_DATABASE_SCHEMA", "modest")
    assert main(["views"]) == 2
    assert "permission denied to create role" in capsys.readouterr().err


def test_a_later_migration_can_alter_what_the_views_read_and_the_role_keeps_them(postgres, fleet):
    assert main(["views"]) == 0
    with as_reader(postgres, fleet.role) as reader:
        before = columns(reader)
        with fleet.writing() as connection, views.out_of_the_way(connection, "later"):
            connection.execute(text("ALTER TABLE devices ALTER late_windows TYPE numeric"))
        assert columns(reader) == before
        with fleet.writing() as connection:
            connection.execute(text(f"DROP VIEW {fleet.schema}_views.chain"))
        fleet.migrate()  # to another release than "later"
        assert columns(reader) == before


def test_an_upgrade_keeps_the_views_that_users_have_built_on_ours(fleet):
    assert main(["views"]) == 0
    ours = f"{fleet.schema}_views"
    with fleet.writing() as connection:
        connection.execute(text("INSERT INTO columns (name) VALUES ('f1')"))
        connection.execute(text(f"CREATE VIEW {ours}.mine AS SELECT upper(metric) FROM {ours}.metrics"))
        with views.out_of_the_way(connection, "later"):
            connection.execute(text("ALTER TABLE columns ALTER name TYPE text"))
        assert connection.scalars(text(f"SELECT * FROM {ours}.mine")).all() == ["F1"]


def test_a_service_starts_while_somebody_reads(postgres, fleet):
    assert main(["views"]) == 0
    with as_reader(postgres, fleet.role) as reader, reader.transaction():
        reader.execute("SELECT * FROM incidents")
        fleet.migrate()
        assert reader.execute("SELECT count(*) FROM incidents").fetchone() == (0,)
