"""The whole report in a few figures, for the top of the page and of the terminal summary."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from fleetwhy_explainer import words as w
from fleetwhy_explainer.spans import seconds, spans
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import IncidentSummary, Report
from fleetwhy_schemas.typed_names import fold

MAX_TICKS = 6


@dataclass(frozen=True)
class Group:
    """Incidents that count together."""

    name: str
    incidents: tuple[IncidentSummary, ...]

    @property
    def costs(self) -> list[float]:
        """Of those that the project prices."""
        return [i.no_action.cost_so_far for i in self.incidents if i.no_action.cost_so_far is not None]

    @property
    def cost(self) -> float:
        return sum(self.costs)

    @property
    def device_hours(self) -> float:
        return sum(incident.device_hours for incident in self.incidents)


class Overview:
    def __init__(self, report: Report | Sequence[IncidentSummary], project: Project, windows: Windows) -> None:
        self.incidents = [each.summary() for each in report.incidents] if isinstance(report, Report) else report
        self._words = w.Words(project)
        self._windows = windows
        self.metrics = windows.columns
        self.total = Group("all", tuple(each for each in self.incidents if not each.false_alarm))
        self.open = [i for i in self.total.incidents if w.status(i) == "open"]
        self.patterns = [i for i in self.total.incidents if w.status(i) == "recurring"]
        self.devices = len(windows.devices)
        self.affected = len({device for incident in self.total.incidents for device in incident.devices})
        self.start, self.end = extent(windows)

    def watched(self) -> str:
        """What the export holds, as a sentence."""
        if self.start == self.end:
            return "The export holds no window."
        size = w.duration(timedelta(seconds=self._windows.seconds))
        start, end = self._words.time(utc(self.start)), self._words.time(utc(self.end))
        return f"{w.count(self.devices, 'device')} in windows of {size}, from {start} to {end}."

    def causes(self, limit: int) -> list[Group]:
        """By the cause on the ticket, or else the leading causal factor; worst first, with the tail as one group."""
        by_cause: dict[str, list[IncidentSummary]] = defaultdict(list)
        for incident in self.total.incidents:
            by_cause[fold(incident.cause)].append(incident)
        groups = [Group(incidents[0].cause, tuple(incidents)) for incidents in by_cause.values()]
        groups.sort(key=lambda group: (group.cost, group.device_hours), reverse=True)
        if len(groups) <= limit:
            return groups
        head, tail = groups[: limit - 1], groups[limit - 1 :]
        return [*head, Group(f"{len(tail)} other causes", tuple(i for group in tail for i in group.incidents))]

    def bars(self, incident: IncidentSummary) -> list[tuple[float, float]]:
        """Where the incident starts and ends, in percent of the watched time."""
        return [
            (self._percent(start), self._percent(end)) for start, end in spans(incident, self._words.zone, self.end)
        ]

    def ticks(self) -> list[tuple[float, str]]:
        """Round plant times along the watched time."""
        hours = (self.end - self.start) / 3600 / MAX_TICKS
        step = next((n for n in (1, 3, 6, 12, 24, 48, 96) if n >= hours), 168 * -(-hours // 168))
        midnight = utc(self.start).astimezone(self._words.zone).replace(hour=0, minute=0, second=0)
        times: list[datetime] = [midnight + n * timedelta(hours=step) for n in range(MAX_TICKS + 25)]
        places = [(self._percent(seconds(time)), f"{time:%H:%M}" if time.hour else f"{time:%b %d}") for time in times]
        return [(place, label) for place, label in places if 0 < place < 96]

    def _percent(self, time: int) -> float:
        return round(min(100, max(0, 100 * (time - self.start) / max(1, self.end - self.start))), 2)


def extent(windows: Windows) -> tuple[int, int]:
    """From the start of the first window to the end of the last."""
    return (int(windows.times[0]), int(windows.times[-1]) + windows.seconds) if len(windows.times) else (0, 0)
