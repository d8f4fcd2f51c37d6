import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from fleetwhy.cli import main
from fleetwhy_runtime import tokens
from fleetwhy_runtime.store.database import open_folder
from tests.server.support import HOUR, Shell
from tests.storage.support import every_row, live_through_a_fault
from tests.storage.test_released import KEPT, rows, unpack


def run(command, file, data):
    return main([command, str(file), "--data", str(data)])


def test_a_restored_server_has_every_row_and_goes_on_with_the_open_incident(shell, tmp_path):
    live_through_a_fault(shell)
    assert run("backup", tmp_path / "copy.db", tmp_path / "data") == 0
    assert (tmp_path / "copy.db").stat().st_mode & 0o077 == 0
    before = (tmp_path / "copy.db").read_bytes()
    assert run("restore", tmp_path / "copy.db", tmp_path / "new") == 0
    assert (tmp_path / "copy.db").read_bytes() == before
    with open_folder(tmp_path / "new") as database:
        assert every_row(database) == every_row(shell.database)
        restored = Shell(database)
        restored.now = shell.now
        for each in (shell, restored):
            each.live(6 * HOUR)
        assert restored.incidents == shell.incidents
        assert restored.incidents[0].ended_at


@pytest.fixture
def secrets(tmp_path):
    """Of ada, bob and eve. After the backup, eve's token was revoked."""
    with open_folder(tmp_path / "data") as database, database.writing() as connection:
        made = {name: tokens.create(connection, tokens.Holder(name, "approver"), 0) for name in ("ada", "bob", "eve")}
        made["session"] = tokens.start_session(connection, made["ada"], 0)
    assert run("backup", tmp_path / "copy.db", tmp_path / "data") == 0
    assert main(["token", "revoke", "eve", "--data", str(tmp_path / "data")]) == 0
    return made


def admitted(folder, secrets):
    with open_folder(folder) as database, database.reading() as connection:
        return [
            name
            for name, secret in secrets.items()
            if tokens.holder_of(connection, secret) or tokens.holder_of_session(connection, secret, 1)
        ]


def test_a_token_that_was_revoked_after_the_backup_stays_revoked(secrets, tmp_path):
    assert run("restore", tmp_path / "copy.db", tmp_path / "new") == 0
    assert [each.name for each in (tmp_path / "data").iterdir()] == ["fleetwhy.db"]
    assert admitted(tmp_path / "new", secrets) == ["ada", "bob"]
    assert main(["token", "resume", "--data", str(tmp_path / "new")]) == 0
    assert admitted(tmp_path / "new", secrets) == ["ada", "bob"]


def test_without_the_old_folder_no_token_counts_until_a_person_has_gone_through_them(secrets, tmp_path, capsys):
    shutil.rmtree(data := tmp_path / "data")
    assert run("restore", tmp_path / "copy.db", data) == 0
    assert ("Held 3 tokens" in capsys.readouterr().out, admitted(data, secrets)) == (True, [])
    for words in ("revoke eve", "create bob --role viewer", "list", "resume"):
        assert main(["token", *words.split(), "--data", str(data)]) == 0
    assert capsys.readouterr().out.splitlines()[1:] == ["bob\tviewer", "ada\tapprover\t(held)", "Resumed 1 token."]
    assert admitted(data, secrets) == ["ada"]


def test_a_token_that_was_held_in_the_backup_and_revoked_since_is_not_resumed(secrets, tmp_path):
    shutil.rmtree(data := tmp_path / "data")
    assert run("restore", tmp_path / "copy.db", data) == run("backup", tmp_path / "held.db", data) == 0
    assert main(["token", "revoke", "eve", "--data", str(data)]) == 0
    assert run("restore", tmp_path / "held.db", tmp_path / "new") == 0
    assert admitted(tmp_path / "new", secrets) == []
    assert main(["token", "resume", "--data", str(tmp_path / "new")]) == 0
    assert admitted(tmp_path / "new", secrets) == ["ada", "bob"]


def test_a_backup_leaves_an_earlier_releases_database_as_it_is_and_restores(tmp_path):
    (tmp_path / "data").mkdir()
    before = (path := unpack("server-0002", tmp_path / "data" / "fleetwhy.db")).read_bytes()
    assert run("backup", tmp_path / "copy #1?.db", tmp_path / "data") == 0
    assert path.read_bytes() == before
    assert rows(tmp_path / "copy #1?.db", tables=("alembic_version", *KEPT)) == rows(
        path, tables=("alembic_version", *KEPT)
    )
    assert run("restore", tmp_path / "copy #1?.db", tmp_path / "new") == 0
    columns, stored = rows(path)
    assert rows(tmp_path / "new" / "fleetwhy.db", columns)[1] == stored


def test_a_restore_accounts_for_the_rows_that_it_leaves_out(secrets, tmp_path, capsys):
    assert run("backup", tmp_path / "later.db", tmp_path / "data") == 0
    assert run("restore", tmp_path / "later.db", tmp_path / "new") == 0
    written, restored, left_out = map(int, re.findall(r"(\d+) (?:row|session)", capsys.readouterr().out))
    assert (written - restored, left_out) == (1, 1)


def test_neither_command_replaces_anything(shell, tmp_path, capsys):
    shell.learn(days=1)
    before = every_row(shell.database)
    assert run("backup", tmp_path / "copy.db", tmp_path / "data") == 0
    assert run("backup", tmp_path / "copy.db", tmp_path / "data") == 2
    assert run("restore", tmp_path / "copy.db", tmp_path / "data") == 2
    assert run("backup", tmp_path / "other.db", tmp_path / "typo") == 2
    errors = capsys.readouterr().err
    assert all(each in errors for each in ("exists already", "is in use", "not a server's data folder"))
    assert every_row(shell.database) == before
    assert sorted(each.name for each in tmp_path.iterdir()) == ["copy.db", "data"]


def test_a_backup_that_is_not_there_is_named_and_not_created(tmp_path, capsys):
    assert run("restore", tmp_path / "nope.db", tmp_path / "new") == 2
    assert "nope.db: there is no such file" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("damage", ["empty", "text", "cut short", "another program's"])
def test_what_is_no_whole_backup_is_refused(shell, tmp_path, capsys, damage):
    file = tmp_path / "copy.db"
    if damage == "cut short":
        run("backup", file, tmp_path / "data")
        file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    elif damage == "another program's":
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("CREATE TABLE alembic_version (version_num)")
    else:
        file.write_text("time,device\n" * 100 * (damage == "text"))
    assert run("restore", file, tmp_path / "new") == 2
    assert "not a whole backup" in capsys.readouterr().err
    assert not (tmp_path / "new").exists()
