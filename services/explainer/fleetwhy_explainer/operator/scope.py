"""The devices and hours that a page is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import cached_property, reduce
from zoneinfo import ZoneInfo

import numpy as np
from sqlalchemy import Connection

from fleetwhy_explainer.operator.attributes import DEVICE, Attribute, ChangeLog, Codes
from fleetwhy_explainer.operator.metrics import known_metrics
from fleetwhy_explainer.operator.pooling import Ints, Mask, weights_of
from fleetwhy_explainer.spans import seconds, spans
from fleetwhy_runtime.store.rollups import DAY, HOUR, Means, Rolled, read_hours
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Metric
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import IncidentSummary
from fleetwhy_schemas.typed_names import quote, suggestion

SPANS = {"1d": "24 hours", "7d": "7 days", "28d": "4 weeks", "112d": "16 weeks"}
IN_INCIDENTS = Metric("Time in incidents, %", pages_when="higher")
"""Offered like a metric, so that one map shows every kind of trouble, silence too."""
_STEPS = (1, 2, 3, 4, 6, 12, 24, 48, 168)


@dataclass(frozen=True)
class Periods:
    """Runs of hours that start at round plant times."""

    firsts: Ints
    """The place of each one's first hour."""
    starts: list[datetime]
    hours: int


@dataclass(frozen=True)
class Scope:
    connection: Connection
    zone: ZoneInfo
    rolled: Rolled
    metrics: dict[str, Metric]
    attributes: dict[str, Attribute]
    """Like every array here, for `devices`."""
    incidents: list[IncidentSummary]
    """Without false alarms."""
    hours: Ints
    """The start of each."""
    where: tuple[str, ...]
    """Choices such as `line=L1`. A device-hour counts if it meets one for each attribute that they name."""
    numbers: Ints
    """The devices' places in the roll-ups."""

    @classmethod
    def of(
        cls,
        connection: Connection,
        project: Project,
        changes: ChangeLog,
        incidents: Sequence[IncidentSummary],
        rolled: Rolled,
        span: str,
        until: date | None,
        where: Sequence[str] = (),
    ) -> "Scope":
        zone, end = ZoneInfo(project.timezone), rolled.until
        if until and until < utc(end).astimezone(zone).date():
            end = seconds(datetime.combine(until + timedelta(days=1), time(), zone))
        if end <= rolled.start:
            raise InputError(f"nothing is on record before {utc(rolled.start).astimezone(zone):%Y-%m-%d}")
        end = rolled.floor(end - 1, HOUR) + HOUR
        hours = np.arange(max(end - int(span[:-1]) * DAY, rolled.floor(rolled.start, HOUR)), end, HOUR)
        metrics = known_metrics(connection, project) | {IN_INCIDENTS.name: IN_INCIDENTS}
        real = [each for each in incidents if not each.false_alarm]
        attributes, numbers = changes.attributes(connection, rolled.devices), np.arange(len(rolled.devices))
        where = tuple(dict.fromkeys(filter(None, where)))
        return cls(connection, zone, rolled, metrics, attributes, real, hours, where, numbers)

    @property
    def start(self) -> datetime:
        return utc(max(int(self.hours[0]), self.rolled.start))

    @property
    def end(self) -> datetime:
        return utc(min(int(self.hours[-1]) + HOUR, self.rolled.until))

    @cached_property
    def devices(self) -> dict[str, int]:
        return {self.rolled.devices[number]: at for at, number in enumerate(self.numbers.tolist())}

    @cached_property
    def local(self) -> list[datetime]:
        return [datetime.fromtimestamp(hour, self.zone) for hour in self.hours.tolist()]

    def metric(self, name: str) -> Metric:
        """By default the first objective."""
        if name and name not in self.metrics:
            raise InputError(f"there is no metric {quote(name)}{suggestion(name, self.metrics)}")
        return self.metrics[name or next(iter(self.metrics))]

    def codes(self, attribute: str, hours: Ints | None = None) -> Codes:
        """By device and hour. An hour with a change in it counts for the value that it had at its middle."""
        if attribute not in self.attributes:
            raise InputError(f"there is no attribute {quote(attribute)}{suggestion(attribute, self.attributes)}")
        return self.attributes[attribute].at((self.hours if hours is None else hours) + HOUR // 2)

    def parts(self, choice: str) -> tuple[str, str]:
        """The attribute and the value. Either may hold an equals sign."""
        for name, attribute in self.attributes.items():
            if choice.startswith(f"{name}=") and choice[len(name) + 1 :] in attribute.values:
                return name, choice[len(name) + 1 :]
        raise InputError(f"no device has had {quote(choice)}")

    def label(self, choice: str) -> str:
        name, value = self.parts(choice)
        return value if name == DEVICE else f"{name} {value or 'not set'}"

    def narrowed(self, choice: str) -> list[str]:
        """`where`, with this as the only choice for its attribute."""
        return [*(each for each in self.where if self.parts(each)[0] != self.parts(choice)[0]), choice]

    def having(self, choice: str) -> Mask:
        name, value = self.parts(choice)
        return np.equal(self.codes(name), self.attributes[name].values.index(value))

    @cached_property
    def chosen(self) -> Mask:
        """By device and hour."""
        by_attribute: dict[str, Mask] = {}
        for choice in self.where:
            name, _ = self.parts(choice)
            by_attribute[name] = self.having(choice) | by_attribute.get(name, False)
        return reduce(np.logical_and, by_attribute.values(), np.ones((len(self.numbers), len(self.hours)), bool))

    def choices(self, *, with_devices: bool = False) -> dict[str, tuple[str, ...]]:
        """What a list offers, by attribute. An address may name others."""
        return {
            name: attribute.choices
            for name, attribute in self.attributes.items()
            if len(attribute.values) > 1 and (with_devices or name != DEVICE)
        }

    def read(self, metric: Metric) -> tuple[Means, Means]:
        """By device and hour: the means, and their weights, which are 0 outside the choice."""
        if metric is IN_INCIDENTS:
            return self.troubled * np.float32(100), self.chosen.astype(np.float32)
        values = self._means(metric.name)
        weights = weights_of(values, self._means(metric.samples) if metric.samples else None)
        return values, weights * self.chosen if self.where else weights

    @cached_property
    def troubled(self) -> Mask:
        """By device and hour: whether it was in an incident."""
        troubled = np.zeros((len(self.numbers), len(self.hours)), bool)
        start = self.start
        within = (each for each in self.incidents if each.ended_at is None or each.ended_at > start)
        found = [(each.devices, *span) for each in within for span in spans(each, self.zone, self.rolled.until)]
        bounds = self.hours.searchsorted([(begin - HOUR + 1, end) for _, begin, end in found]).tolist()
        for (names, _, _), (first, last) in zip(found, bounds, strict=True):
            for name in self.devices.keys() & names:
                troubled[self.devices[name], first:last] = True
        return troubled

    def periods(self, most: int) -> Periods:
        """At most about so many, and none shorter than a window."""
        least = max(len(self.hours) / most, self.rolled.window[0] / HOUR)
        step = next((step for step in _STEPS if step >= least), _STEPS[-1])
        clock = np.array([(each.toordinal() - 1) * 24 + each.hour for each in self.local]) // step
        firsts = np.flatnonzero(np.diff(clock, prepend=-1))
        return Periods(firsts, [self.local[first] for first in firsts.tolist()], step)

    def only(self, devices: Sequence[str]) -> "Scope":
        places = np.array([self.devices[name] for name in devices if name in self.devices], np.int64)
        attributes = {name: attribute.only(places) for name, attribute in self.attributes.items()}
        return replace(self, numbers=self.numbers[places], attributes=attributes)

    @cached_property
    def days(self) -> Ints:
        """For each hour, the start of its day in the roll-ups."""
        return self.hours - (self.hours - self.rolled.midnight) % DAY

    def _means(self, column: str) -> Means:
        days, places = np.unique(self.days, return_inverse=True)
        means = read_hours(self.connection, column, days.tolist(), self.numbers)
        wanted = places * 24 + (self.hours - self.days) // HOUR
        return means[:, wanted[0] : wanted[-1] + 1] if np.ptp(wanted) < len(wanted) else means.take(wanted, axis=1)
