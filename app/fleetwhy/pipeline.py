"""The four stages, wired for files: monitor → rootcause → actions → explainer."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from operator import attrgetter
from typing import TypeVar

from fleetwhy.export import Export
from fleetwhy_actions import Actions
from fleetwhy_explainer import Explainer, Report
from fleetwhy_monitor.monitor import Monitor
from fleetwhy_rootcause import Rootcause
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident

Progress = Callable[[float], None]
_Event = TypeVar("_Event")
_STEPS = 100


def explain(export: Export, progress: Progress = lambda _: None, batch: int | None = None) -> Report:
    """`batch` is how many windows are fed at a time. It changes how often `progress` is called, and nothing else."""
    rootcause, actions, explainer = Rootcause(export.project), Actions(export.project), Explainer(export.project)
    cases = deque(sorted(export.cases, key=_known_at))
    for incident in watch(export, progress, batch):
        closed = _due(cases, _known_at, incident.as_of)
        explainer.feed(actions.feed([*closed, *rootcause.feed([*closed, incident])]))
    return explainer.report(export.notices)


def watch(export: Export, progress: Progress = lambda _: None, batch: int | None = None) -> Iterator[Incident]:
    windows, changes = export.windows, deque(export.changes)
    monitor = Monitor(export.project, export.metrics, int(windows.times[0]))
    monitor.register(export.devices)
    times: Sequence[int] = windows.times.tolist()
    batch = batch or max(len(times) // _STEPS, 256)
    for first in range(0, len(times), batch):
        last = min(first + batch, len(times))
        end = times[last - 1] + windows.seconds
        yield from monitor.feed(windows.between(times[first], end), _due(changes, attrgetter("time"), utc(end)))
        progress(last / len(times))
    yield from monitor.snapshot()


def _known_at(case: Case) -> datetime:
    """A ticket without an end is taken to have been written up within a day."""
    return case.end or case.start + timedelta(days=1)


def _due(queue: deque[_Event], time_of: Callable[[_Event], datetime], now: datetime) -> list[_Event]:
    due = []
    while queue and time_of(queue[0]) <= now:
        due.append(queue.popleft())
    return due
