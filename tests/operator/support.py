from contextlib import contextmanager

from fleetwhy_explainer.operator.attributes import ChangeLog
from fleetwhy_explainer.operator.scope import Scope
from fleetwhy_runtime.store.explained import summaries
from fleetwhy_runtime.store.rollups import rolled
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import utc
from tests.server.support import START, WINDOW


def roll(shell):
    while shell.services.workers["rollups"]():
        pass


def drain(shell, seconds, devices, metrics, *events):
    """`metrics` gives those of a device at a time since `START`."""
    shell.work()
    shell.now = START + seconds
    windows = [
        wire.Window(device=name, start=utc(START + at), seconds=WINDOW, metrics=metrics(name, at))
        for at in range(0, seconds, WINDOW)
        for name in devices
    ]
    shell.send(*events, *windows)
    shell.wait(180)
    assert shell.judged_until == START + seconds
    roll(shell)


@contextmanager
def scope_of(shell, span="112d", where=(), until=None):
    with shell.database.reading() as connection:
        yield Scope.of(
            connection, shell.project, ChangeLog(), summaries(connection), rolled(connection), span, until, where
        )
