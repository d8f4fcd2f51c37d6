"""The windows that are still open."""

import secrets
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from fleetwhy_edge.awaited import Awaited
from fleetwhy_edge.problems import Problems
from fleetwhy_edge.reading.names import encode
from fleetwhy_edge.reading.rows import Rows
from fleetwhy_edge.summaries import Groups
from fleetwhy_edge.summaries.groups import distinct
from fleetwhy_edge.summarise import Ranges, summarise
from fleetwhy_edge.totals import Inferences, Labels

MOST_OPEN = 5000
MOST_METRICS = 100
MOST_UNSAVED_IDS = 100_000
_NO_INPUTS = ((), ())


@dataclass
class Open:
    inferences: dict[object, Inferences] = field(default_factory=dict)
    """By the names of the inputs, which change with the model."""
    readings: dict[str, list[float]] = field(default_factory=dict)
    """How many there were of each application metric, and their sum."""
    labels: dict[tuple[int, bool], Labels] = field(default_factory=lambda: defaultdict(Labels))
    """By the start of their inferences' window, and by whether they are classes."""
    token: str = field(default_factory=lambda: secrets.token_hex(10))
    """Begins the ids of its events, so that the server counts either its draft or the whole."""

    @property
    def is_empty(self) -> bool:
        return not (self.inferences or self.readings or self.labels)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: total / count for name, (count, total) in self.readings.items()}


class Windows:
    def __init__(self, seconds: int, ranges: Ranges, problems: Problems, is_timed: bool = True) -> None:
        self.seconds, self._ranges, self._problems, self._is_timed = seconds, ranges, problems, is_timed
        self._open: dict[int, Open] = {}
        self.dropped: list[int] = []
        """Of the windows that were dropped because nobody closed them: the first start, the last, and how many."""
        self.awaited = Awaited()
        """The predictions that wait for a label and are not in the spool yet."""
        self.counts: Counter[str] = Counter()

    def start(self, time: float) -> int:
        return int(time // self.seconds) * self.seconds

    def at(self, start: int) -> Open:
        if start not in self._open:
            if len(self._open) >= MOST_OPEN:
                oldest = next(iter(self._open))
                del self._open[oldest]
                first, last, count = self.dropped or (oldest, oldest, 0)
                self.dropped = [min(first, oldest), max(last, oldest), count + 1]
            self._open[start] = Open()
        return self._open[start]

    def close(self, but: int | None) -> list[tuple[int, Open]]:
        """All others, also later ones, which a clock that was set back has left behind."""
        return [(start, self._open.pop(start)) for start in sorted(self._open) if start != but]

    def add(self, rows: Rows) -> None:
        rows = rows if self._is_timed else replace(rows, latency=rows.latency * np.nan)
        slots, index = distinct(np.floor(rows.times).astype(np.int64) // self.seconds)
        totals = [self._totals(slot * self.seconds, rows) for slot in slots.tolist()]
        self.counts["failed" if rows.failed else "answered"] += len(index)
        summarise(rows, Groups(index, len(slots)), totals, self._ranges)
        if rows.ids is not None:
            self._remember(rows.ids, rows)

    def _totals(self, start: int, rows: Rows) -> Inferences:
        held = self.at(start).inferences
        if rows.inputs == _NO_INPUTS and held:
            return next(iter(held.values()))
        if rows.inputs not in held:
            held[rows.inputs] = held.pop(_NO_INPUTS, Inferences())
            held[rows.inputs].names = rows.names
        return held[rows.inputs]

    def _remember(self, ids: list[str], rows: Rows) -> None:
        if rows.answers.amounts is not None:
            answers = rows.answers.amounts.tolist()
        elif rows.answers.predictions is not None:
            names, codes = encode(rows.answers.predictions)
            answers = np.array([*names, ""], object)[codes].tolist()
        else:
            return
        if len(self.awaited) >= MOST_UNSAVED_IDS:
            self._problems.note(
                "ids", "ids come faster than the spool takes them; some labels cannot count", times=len(ids)
            )
            return
        times = array("d", rows.times.astype(np.float64).tobytes())
        self.awaited.extend(Awaited(ids, times, answers).with_ids())

    def add_readings(self, readings: Iterable[tuple[float, str, float]]) -> None:
        for time, name, value in readings:
            held = self.at(self.start(time)).readings
            if name in held or len(held) < MOST_METRICS:
                count, total = held.get(name, (0, 0))
                held[name] = [count + 1, total + value]
            else:
                self._problems.note("metrics", f"left out {name!r}: a window holds {MOST_METRICS} application metrics")
