"""What a program tells the agent by itself: inferences of another runtime, labels, metrics and changes."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime, timedelta
from typing import Any

from fleetwhy_edge.intake import Intake
from fleetwhy_edge.keeper import Keeper
from fleetwhy_edge.labels import MOST_WAITING, given
from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.reading.reported import Reported
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.batch import Domain


class Reporter:
    """None of its calls waits for the disk or the network."""

    def __init__(self, device: str, intake: Intake, keeper: Keeper, strict: bool) -> None:
        self.device, self._intake, self._keeper, self._strict = device, intake, keeper, strict
        self._clock, self._reported = intake.clock, Reported(intake.problems)

    def observe(
        self,
        prediction: Any = None,
        inputs: Mapping[str, Any] | None = None,
        *,
        score: Any = None,
        probabilities: Mapping[Any, Any] | None = None,
        latency_ms: Any = None,
        ids: Any = None,
        failed: bool = False,
    ) -> None:
        """Report inferences of another runtime. Each value is that of one row, or a list for several.

        A prediction that is a float, and has no score or probabilities, is the amount of a regression.
        """
        with self._guard("observe"):
            if failed:
                self._intake.count(1, failed=True)
            else:
                now = self._clock()
                self._intake.add(
                    self._reported.rows(now, prediction, inputs or {}, score, probabilities, latency_ms, ids)
                )

    def label(
        self, label: Any, ids: Any = None, *, prediction: Any = None, time: datetime | float | None = None
    ) -> None:
        """Give the truth for one inference or several: by their `ids`, or by their `prediction` and its `time`."""
        with self._guard("labels"):
            now = self._clock()
            self._keeper.labels.add(
                given(now, label, ids, prediction, now if time is None else _moment(time).timestamp())
            )
            if self._keeper.labels.size > MOST_WAITING // 20:
                self._intake.wake.set()

    def record(self, metric: str, value: float) -> None:
        """One reading of an application metric. A window reports the mean."""
        with self._guard("metrics"):
            if not (name := spell(metric).replace("\0", "")) or not abs(number := float(value)) < 3e38:
                raise ValueError(f"{metric!r} needs a name and a finite value")
            self._intake.record(name, number)

    def change(self, component: str, new: object, old: object = None, *, domain: Domain | None = None) -> None:
        """Report a change. By default `old` is the last value that the agent knows."""
        with self._guard("changes"):
            self._keeper.notes.change(
                domain=domain, component=component, old="" if old is None else str(old), new=str(new)
            )

    def planned_stop(self, until: datetime | timedelta | float, reason: str = "") -> None:
        """From now until then, silence and bad figures page nobody."""
        with self._guard("changes"):
            end = utc(self._clock()) + until if isinstance(until, timedelta) else _moment(until)
            if end.timestamp() <= self._clock():
                raise ValueError("a planned stop has to end in the future")
            self._keeper.notes.change(component="maintenance", new=reason, until=end)

    def _guard(self, kind: str) -> AbstractContextManager[None]:
        return nullcontext() if self._strict else self._intake.problems.guard(kind)


def _moment(time: datetime | float) -> datetime:
    """A datetime without a zone is in the device's local time, as everywhere in Python."""
    return utc(time.timestamp() if isinstance(time, datetime) else time)
