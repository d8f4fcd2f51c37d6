from tests.grafana.conftest import new_database, postgres  # noqa: F401
from tests.operator.test_rollups import assert_in_step
from tests.server.support import HOUR, WINDOW, Shell, window


def test_the_roll_ups_work_on_postgresql(new_database):  # noqa: F811
    shell = Shell(new_database()[0])
    shell.learn(days=2, devices="ab")
    assert_in_step(shell)
    shell.send(window("late", shell.now - 5 * HOUR), window("late", shell.now - 5 * HOUR + WINDOW))
    assert_in_step(shell)
