"""Where an export cannot open an incident, so that a quiet report is not taken for a healthy fleet."""

from collections.abc import Iterator, Sequence

import numpy as np

from fleetwhy_schemas import wording
from fleetwhy_schemas.batch import Metric, Windows
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.typed_names import quote, quotes

_DAY = 86400
_FEWEST_EMPTY_WINDOWS = 3


def blind_spots(project: Project, metrics: Sequence[Metric], windows: Windows) -> Iterator[str]:
    yield from _misplaced_reference(project, windows)
    yield from _empty_metrics(project, metrics, windows)


def _misplaced_reference(project: Project, windows: Windows) -> Iterator[str]:
    if project.reference is None:
        return
    until = project.reference.until.timestamp()
    if until <= windows.times[0]:
        yield "`reference.until` is not after the first window, so no window counts as known to be healthy"
    elif until >= windows.times[-1] + windows.seconds:
        yield "`reference.until` is not before the end of the data, so every window counts as known to be healthy"


def _empty_metrics(project: Project, metrics: Sequence[Metric], windows: Windows) -> Iterator[str]:
    """A device that still reports is not silent, even when what is watched on it has stopped."""
    enough = max(_DAY // windows.seconds, _FEWEST_EMPTY_WINDOWS)
    stopped, devices = [], np.zeros(len(windows.devices), np.bool_)
    for metric in (metric for metric in metrics if metric.pages_when):
        values = windows.values[:, :, windows.columns.index(metric.name)]
        suspects = np.flatnonzero(np.isnan(values[-enough:]).all(0))
        known = ~np.isnan(values[:, suspects])
        if len(suspects) == len(devices) and not known.any() and metric.name in project.metrics:
            yield f"{quote(metric.name)} has no value in any window, so it cannot open an incident"
        is_after_last = ~np.logical_or.accumulate(known[::-1])[::-1]
        lost = known.any(0) & ((is_after_last & windows.present[:, suspects]).sum(0) >= enough)
        if lost.any():
            stopped.append(metric.name)
            devices[suspects[lost]] = True
    if stopped:
        names = [windows.devices[device] for device in np.flatnonzero(devices)]
        yield (
            f"the values of {quotes(stopped)} stop a day or more before the other data of "
            f"{wording.count(len(names), 'device')}, and open no incident after that: {quotes(names)}"
        )
