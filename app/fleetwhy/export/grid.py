"""Where windows begin and how long they are. Only the earliest rows decide, so later ones move no earlier window."""

from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from fleetwhy.export.log import DAY, SECOND, Log
from fleetwhy_edge.summaries.blocks import Narrow, blocks, narrowly
from fleetwhy_edge.summaries.groups import Floats, Ints
from fleetwhy_schemas.base import utc

_ROUND = [
    *(1, 2, 5, 10, 15, 20, 30),
    *(60 * minutes for minutes in (1, 2, 3, 5, 6, 10, 12, 15, 20, 30)),
    *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)),
]
_FOR_INFERENCES = (900, 3600, 4 * 3600, 86400)
_INFERENCES_PER_WINDOW = 30
_EARLY_STAMPS = 10
_LONGEST = 31 * 86400


@dataclass(frozen=True)
class Grid:
    seconds: int
    origin: int
    """The start of some window, in Unix seconds."""
    stamped: bool = False
    """Whether each row of metrics is a window of its own, whose stamp may come a little early."""

    def slot(self, time: Ints) -> Narrow:
        """The number of the window that holds each time, given in microseconds."""
        return narrowly(lambda time: (time - self.origin * SECOND) // (self.seconds * SECOND), time)

    def start(self, slot: Narrow) -> Ints:
        return self.origin + np.multiply(slot, self.seconds, dtype=np.int64)

    def place(self, log: Log) -> Narrow:
        """The window of each row of metrics. 09:59:58 stands for 10:00, unless it follows closely on another row."""
        length, slot = self.seconds * SECOND, self.slot(log.time)
        lateness = (log.time[some] - self.start(slot[some]) * SECOND for some in blocks(len(slot)))
        if not self.stamped or all(late.max() < length * 3 // 4 for late in lateness):
            return slot
        rows = pl.DataFrame({"series": log.series, "time": log.time})
        rows = rows.with_columns(late=(pl.col("time") - self.origin * SECOND) % length)
        stamps = rows.unique().sort("series", "time")
        # A series that is always stamped late in its windows must not be pushed back and forth over their ends.
        usual = ((pl.col("late") + length // 8) % length).head(3).quantile(0.5, "lower")
        alone = pl.col("time").diff().fill_null(length) >= length // 2
        early = (pl.col("late") >= length * 3 // 4) & ((usual < length * 5 // 8) & alone).over("series")
        moved = rows.join(stamps.with_columns(early=early), on=["series", "time"], how="left", maintain_order="left")
        return narrowly(np.add, slot, moved["early"].to_numpy())


def grid_of_metrics(log: Log, seconds: int | None, zone: str) -> Grid:
    early = _earliest(log, _EARLY_STAMPS)
    pace = _pace(early)
    seconds = seconds or (_round_length(early, pace) if pace else 3600)
    clock = _by_the_clock(log, seconds, zone)
    if pace and pace < 0.75 * seconds:
        return clock
    stamps = early["time"].unique().sort().head(5).to_numpy()
    return Grid(seconds, clock.origin + _phase((stamps / SECOND - clock.origin) % seconds, seconds), stamped=True)


def _phase(phases: Floats, seconds: int) -> int:
    """How long after the clock's own windows the first stamps say that theirs begin."""
    if phases[0] == phases[:2][-1]:
        return int(phases[0])
    apart = np.abs((phases[:, None] - phases + seconds / 2) % seconds - seconds / 2)
    central = apart.sum(axis=1).argmin()
    phase = float(phases[central])
    if (phases == phase).mean() > 0.5:
        return int(phase)
    if min(phase, seconds - phase) <= seconds / 8 or np.median(apart[central]) > seconds / 8:
        return 0
    unit = max(length for length in _ROUND if length <= max(seconds / 8, 1))
    return round(phase / unit) * unit


def grid_of_inferences(log: Log, seconds: int | None, zone: str) -> Grid:
    """By default, the shortest round window that holds enough inferences to be judged."""
    if seconds is None:
        early = _earliest(log, 2 * _INFERENCES_PER_WINDOW)
        needed = (_pace(early) or 0) * _INFERENCES_PER_WINDOW / float(np.median(early["rows"].to_numpy()))
        seconds = next((length for length in _FOR_INFERENCES if length >= needed), _FOR_INFERENCES[-1])
    return _by_the_clock(log, seconds, zone)


def _by_the_clock(log: Log, seconds: int, zone: str) -> Grid:
    """Windows counted from the plant's midnight."""
    first = utc(int(log.time.min()) // SECOND).astimezone(ZoneInfo(zone))
    return Grid(seconds, int(first.timestamp()) - (first.hour * 3600 + first.minute * 60 + first.second))


def _earliest(log: Log, stamps: int) -> pl.DataFrame:
    """The distinct stamps of each series, up to the moment at which the first has that many of them."""
    rows = pl.DataFrame({"series": log.series, "time": log.time})
    reach = DAY // 24
    while True:
        part = rows.filter(pl.col("time") < int(log.time.min()) + reach)
        early = part.group_by("series", "time").len("rows").sort("time", "series")
        enough = early.filter(pl.int_range(1, pl.len() + 1).over("series") == stamps)["time"]
        if len(enough) or part.height == rows.height:
            early = early.filter(pl.col("time") <= enough[0]) if len(enough) else early
            return early.with_columns(gap=pl.col("time").diff().over("series") / SECOND)
        reach *= 8


def _pace(early: pl.DataFrame) -> float | None:
    """The usual number of seconds between two rows of a series."""
    gaps = early["gap"].drop_nulls().sort()
    return float(gaps[(len(gaps) - 1) // 2]) if len(gaps) else None


def _round_length(early: pl.DataFrame, pace: float) -> int:
    nearest = min(_ROUND, key=lambda length: abs(np.log(length / pace)))
    gaps = early["gap"].drop_nulls()
    steady = len(gaps) > 2 and (gaps == pace).sum() > 0.6 * len(gaps)
    return nearest if not steady and abs(nearest / pace - 1) <= 0.2 else min(max(round(pace), 1), _LONGEST)
