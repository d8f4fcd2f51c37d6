"""The four stages, wired for files: monitor → rootcause → actions → explainer."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from fleetwhy.export import Export
from fleetwhy.shells.answering import answer
from fleetwhy_explainer import Report
from fleetwhy_monitor.monitor import Monitor
from fleetwhy_runtime.ordering import known_at
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import Incident

Progress = Callable[[float], None]
_STEPS = 100


def explain(export: Export, progress: Progress = lambda _: None, batch: int | None = None) -> Report:
    """`batch` is how many windows are fed at a time. It changes how often `progress` is called, and nothing else."""
    end = utc(int(export.windows.times[-1]) + export.windows.seconds)
    monitor = Monitor(export.project, export.metrics, int(export.windows.times[0]))
    incidents = _watch(monitor, export, progress, batch)
    explainer = answer(export.project, incidents, [case for case in export.cases if known_at(case) <= end])
    return explainer.report(export.notices, monitor.quiet())


def _watch(monitor: Monitor, export: Export, progress: Progress, batch: int | None) -> Iterator[Incident]:
    windows, changes = export.windows, deque(export.changes)
    monitor.register(export.devices)
    times: Sequence[int] = windows.times.tolist()
    batch = batch or max(len(times) // _STEPS, 256)
    for first in range(0, len(times), batch):
        last = min(first + batch, len(times))
        end, due = times[last - 1] + windows.seconds, []
        while changes and changes[0].time <= utc(end):
            due.append(changes.popleft())
        yield from monitor.feed(windows.between(times[first], end), due)
        progress(last / len(times))
    yield from monitor.snapshot()
