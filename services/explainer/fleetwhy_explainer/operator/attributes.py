"""Each device's attributes as they were at any time. A component that was changed counts as an attribute too."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json
from sqlalchemy import Connection, func, select

from fleetwhy_explainer.live.devices import at_once
from fleetwhy_explainer.operator.pooling import Ints
from fleetwhy_runtime.store import tables

DEVICE = "device"
"""Stands where an attribute can, for the device's own name."""
Codes = NDArray[np.int32]
_MOST_CHOICES = 1000
_KEPT = 3
"""The pages and the status of lines each ask for the devices in an order of their own."""


@dataclass
class _Log:
    """The changes of one component, in columns."""

    values: dict[str, int] = field(default_factory=lambda: {"": 0})
    rows: "array[int]" = field(default_factory=lambda: array("q"))
    """Four numbers for each: time, device, old value and new value."""


class ChangeLog:
    """Follows the stored changes, since a large fleet has too many to parse for each page."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._clear()

    def _clear(self) -> None:
        self._logs: dict[str, _Log] = {}
        self._devices: dict[str, int] = {}
        self._seen = self._count = 0
        self._kept: dict[tuple[str, ...], tuple[object, dict[str, Attribute]]] = {}

    def attributes(self, connection: Connection, devices: Sequence[str]) -> dict[str, "Attribute"]:
        """The described ones by name, then the other components, then `DEVICE`."""
        c = tables.devices.c
        texts = dict(at_once(connection, c.device, c.attributes))
        with self._lock:
            self._follow(connection)
            key = tuple(devices), [texts[name] for name in devices], self._count
            if (found := self._kept.get(key[0])) is None or found[0] != key:
                found = key, _attributes(devices, key[1], self._columns(devices))
                self._kept = dict([*self._kept.items(), (key[0], found)][-_KEPT:])
            return found[1]

    def _follow(self, connection: Connection) -> None:
        c = tables.changes.c
        # On PostgreSQL a lower number can be committed later. SQLite counts a whole table far quicker than a part.
        count = select(func.count()).select_from(tables.changes)
        older = count.scalar_subquery() - count.where(c.seq > self._seen).scalar_subquery()
        if connection.scalar(select(older)) != self._count:
            self._clear()
        query = select(c.seq, c.time, c.stopped_until, c.data).where(c.seq > self._seen).order_by(c.seq)
        rows = connection.execute(query).all()
        changes = from_json(f"[{','.join([row[3] for row in rows])}]")
        for (seq, time, stopped_until, _), change in zip(rows, changes, strict=True):
            self._seen, self._count = seq, self._count + 1
            if stopped_until is None and change["component"] != DEVICE and (change["new"] or change["old"]):
                log = self._logs.get(change["component"]) or self._logs.setdefault(change["component"], _Log())
                device = self._devices.setdefault(change["device"], len(self._devices))
                old, new = (log.values.setdefault(change[key], len(log.values)) for key in ("old", "new"))
                log.rows.extend((time, device, old, new))

    def _columns(self, devices: Sequence[str]) -> dict[str, tuple[list[str], Ints]]:
        """By component: its values, and a copy of its rows with the devices numbered as given."""
        number = {name: at for at, name in enumerate(devices)}
        places = np.array([number.get(name, -1) for name in self._devices], np.int64)
        found = {}
        for component, log in self._logs.items():
            rows = np.array(log.rows, np.int64).reshape(-1, 4)
            rows[:, 1] = places[rows[:, 1]]
            found[component] = list(log.values), rows[rows[:, 1] >= 0]
        return found


@dataclass(frozen=True)
class Attribute:
    values: list[str]
    """A code is a place in this list. 0 is the empty text: not set."""
    first: Codes
    """By device, before any change."""
    changes: Ints
    """In order of time: time, device, old code and new code."""

    def at(self, times: Ints) -> Codes:
        """By device and time. `times` rise."""
        columns = np.searchsorted(times, self.changes[:, 0])
        if not (past := np.flatnonzero(columns < len(times))).size:
            return np.broadcast_to(self.first[:, None], (len(self.first), len(times)))
        shape = len(self.first), len(times)
        starts = np.append(np.arange(shape[0]) * shape[1], self.changes[past, 1] * shape[1] + columns[past])
        codes, order = np.append(self.first, self.changes[past, 3]).astype(np.int32), np.argsort(starts, kind="stable")
        return np.repeat(codes[order], np.diff(starts[order], append=shape[0] * shape[1])).reshape(shape)

    @cached_property
    def choices(self) -> tuple[str, ...]:
        """As a list offers them: v9 before v10."""
        return tuple(sorted(self.values[1:], key=_natural)[:_MOST_CHOICES])

    def of(self, devices: Ints, times: Ints) -> Codes:
        """For pairs of a device and a time."""
        changes = self.changes[np.argsort(self.changes[:, 1], kind="stable")]
        if not len(changes):
            return self.first[devices]
        latest = np.searchsorted((changes[:, 1] << 40) + changes[:, 0], (devices << 40) + times, "right") - 1
        is_changed = (latest >= 0) & (changes[latest, 1] == devices)
        return np.where(is_changed, changes[latest, 3], self.first[devices]).astype(np.int32)

    def only(self, devices: Ints) -> "Attribute":
        places = np.full(len(self.first), -1)
        places[devices] = np.arange(len(devices))
        changes = self.changes[places[self.changes[:, 1]] >= 0]
        changes[:, 1] = places[changes[:, 1]]
        return Attribute(self.values, self.first[devices], changes)


def _attributes(
    devices: Sequence[str], texts: Sequence[str], changes: dict[str, tuple[list[str], Ints]]
) -> dict[str, Attribute]:
    described = from_json(f"[{','.join(texts)}]")
    names = sorted(set().union(*described) - {DEVICE})
    nothing = [""], np.zeros((0, 4), np.int64)
    found = {}
    for name in dict.fromkeys([*names, *sorted(changes)]):
        values, rows = changes.get(name, nothing)
        rows, code = rows[np.argsort(rows[:, 0], kind="stable")], {value: at for at, value in enumerate(values)}
        first = np.array([code.setdefault(each.get(name, ""), len(code)) for each in described], np.int32)
        changed, earliest = np.unique(rows[:, 1], return_index=True)
        first[changed] = np.where(first[changed] > 0, first[changed], rows[earliest, 2])
        found[name] = Attribute(list(code), first, rows)
    return found | {DEVICE: Attribute(["", *devices], np.arange(1, len(devices) + 1, dtype=np.int32), nothing[1])}


def _natural(name: str) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part.casefold() for part in re.split(r"(\d+)", name)]
