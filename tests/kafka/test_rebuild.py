import signal
import sys
from functools import partial
from pathlib import Path

from sqlalchemy import delete, select

from fleetwhy.commands.on_kafka import send
from fleetwhy.stack.processes import free_port
from fleetwhy.stack.services import Service
from fleetwhy_runtime.project_file import load_project
from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.postgres import prepare
from fleetwhy_schemas.base import utc
from tests.kafka.support import PAST
from tests.server.support import DAY, DEVICES, WINDOW, Shell, window


def test_a_fault_pages_once_through_a_slow_rebuild_a_kill_and_the_hand_over(new_fleet, tmp_path, request):
    project, hold = tmp_path / "project.yaml", tmp_path / "hold"
    project.write_text("window: 30m\nmetrics: {speed: {better: higher}}")
    fleet = new_fleet(project=project)
    prepare(fleet.database, fleet.settings)
    before = Shell(fleet.database, load_project(project).project)
    before.now = now = PAST + 8 * DAY
    before.send(*(window(each, start) for start in range(PAST, now, WINDOW) for each in DEVICES))
    before.wait(120)
    with fleet.database.writing() as connection:
        connection.execute(delete(tables.checkpoints))

    def report(count, slow=""):
        nonlocal now
        with fleet.connected() as broker:
            for start in range(now, now := now + count * WINDOW, WINDOW):
                send(broker, [window(each, start, drop=30 * (each in slow)) for each in DEVICES], "test")
                fleet.until(lambda end=start + WINDOW: fleet.status.judged_until == utc(end))

    def pages():
        return fleet.read(lambda connection: connection.execute(select(*tables.incidents.c["id", "ended_at"])).all())

    hold.touch()
    monitor = Service("monitor", fleet.variables, free_port(), tmp_path)
    monitor._command = [sys.executable, Path(__file__).with_name("held_monitor.py"), hold]
    request.addfinalizer(partial(monitor.stop, signal.SIGKILL))
    fleet.services.append(monitor)
    monitor.start()
    report(4, slow="a")
    [(page, _)] = pages()
    assert fleet.status.rebuilt_until < utc(PAST + 2 * DAY)
    fleet.until(monitor.is_healthy)

    assert monitor.stop(signal.SIGKILL) == -signal.SIGKILL
    monitor.start()
    report(1, slow="a")
    assert (pages(), fleet.status.rebuilt_until is None) == ([(page, None)], False)

    hold.unlink()
    fleet.until(lambda: fleet.status.rebuilt_until is None)
    assert pages() == [(page, None)]
    mended = now
    report(12)
    assert (pages(), fleet.status.late_windows) == ([(page, mended)], 0)
