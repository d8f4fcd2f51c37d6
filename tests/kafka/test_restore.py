from fleetwhy.cli import main
from fleetwhy_runtime.store.database import open_folder
from tests.server.support import HOUR, Shell
from tests.storage.support import every_row, live_through_a_fault


def test_a_backup_of_the_embedded_server_goes_on_in_postgresql_and_comes_back(new_fleet, tmp_path, monkeypatch):
    fleet = new_fleet()
    for name, value in fleet.variables.items():
        monkeypatch.setenv(name, value)
    assert main(["backup", str(tmp_path / "none.db")]) == 2, "it would have to be migrated first"
    with open_folder(tmp_path / "data") as database:
        embedded = Shell(database)
        live_through_a_fault(embedded)
        assert main(["backup", str(tmp_path / "embedded.db"), "--data", str(tmp_path / "data")]) == 0
        assert main(["restore", str(tmp_path / "embedded.db")]) == 0
        assert every_row(fleet.database) == every_row(database)

        moved = Shell(fleet.database)
        moved.now = embedded.now
        for each in (embedded, moved):
            each.live(6 * HOUR, drops={"b": 20})
        assert len(moved.incidents) == 2
        assert moved.incidents == embedded.incidents

    assert main(["backup", str(tmp_path / "services.db")]) == 0
    assert main(["restore", str(tmp_path / "services.db"), "--data", str(tmp_path / "back")]) == 0
    assert main(["token", "resume", "--data", str(tmp_path / "back")]) == 0
    with open_folder(tmp_path / "back") as database:
        assert every_row(database) == every_row(fleet.database)
