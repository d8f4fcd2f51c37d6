"""One device: what it is, what happened to it, and each metric over time."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import select

from fleetwhy_edge.summaries.groups import ratio
from fleetwhy_explainer.live.stops import planned_stops
from fleetwhy_explainer.operator.attributes import DEVICE
from fleetwhy_explainer.operator.pooling import Floats, totals_of
from fleetwhy_explainer.operator.scope import IN_INCIDENTS, Periods, Scope
from fleetwhy_explainer.pages.charts import chart, marks
from fleetwhy_explainer.pages.figures import Figure
from fleetwhy_explainer.spans import spans
from fleetwhy_runtime.store import tables
from fleetwhy_schemas import wording
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.fleet import Change
from fleetwhy_schemas.report import IncidentSummary

MOST_METRICS, MOST_CHANGES, MOST_INCIDENTS = 40, 30, 30
_POINTS = 170


@dataclass(frozen=True)
class Course:
    metric: Metric
    mean: float
    line: Floats


class DeviceView:
    def __init__(self, fleet: Scope, name: str) -> None:
        self._scope = scope = fleet.only([name])
        self.name = name
        now = np.array([scope.rolled.until])
        described = ((key, each.values[each.at(now)[0, 0]]) for key, each in scope.attributes.items() if key != DEVICE)
        self.attributes = {key: value for key, value in described if value}
        own = (each for each in scope.incidents if name in each.devices)
        start, end = scope.start, scope.end
        self.incidents: list[IncidentSummary] = [
            each for each in own if each.ended_at is None or (each.ended_at > start and each.started_at < end)
        ]
        stops = planned_stops(scope.connection, start.timestamp(), [name])
        self.stops = {stop.planned: stop for stop in stops}
        c = tables.changes.c
        query = select(c.data).where(c.device == name, c.time >= int(start.timestamp()), c.stopped_until.is_(None))
        done = map(
            Change.model_validate_json, scope.connection.scalars(query.order_by(c.time.desc()).limit(MOST_CHANGES))
        )
        self.changes = sorted([*done, *self.stops], key=lambda each: each.time, reverse=True)[:MOST_CHANGES]
        """The latest first, among them stops that are yet to come."""

    def courses(self, periods: Periods, most: int | None = None) -> list[Course]:
        """Of the metrics that it has reported."""
        found = []
        for metric in [each for each in self._scope.metrics.values() if each is not IN_INCIDENTS]:
            values, weights = self._scope.read(metric)
            if weights.any():
                totals, weight = (np.add.reduceat(x[0], periods.firsts) for x in (totals_of(values, weights), weights))
                found.append(Course(metric, float(totals.sum() / weight.sum()), ratio(totals, weight)))
            if len(found) == most:
                break
        return found

    def plots(self) -> list[tuple[Course, Figure]]:
        scope, zone = self._scope, self._scope.zone
        periods, shown = scope.periods(_POINTS), self.incidents[:MOST_INCIDENTS]
        during = [span for incident in shown for span in spans(incident, zone, scope.rolled.until)]
        withdrawn = {change for change, stop in self.stops.items() if stop.is_withdrawn}
        changes = [each for each in self.changes if each.time < scope.end and each not in withdrawn]
        drawn = marks(
            [(utc(start).astimezone(zone), utc(end).astimezone(zone)) for start, end in during],
            [(each.time.astimezone(zone), wording.change(each)) for each in changes],
        )
        plots = []
        for course in self.courses(periods, MOST_METRICS):
            plot = chart(course.metric, periods.starts, periods.hours, {self.name: course.line}, 160)
            for key, items in drawn.items():
                plot.layout[key] += items
            plots.append((course, plot))
        return plots
