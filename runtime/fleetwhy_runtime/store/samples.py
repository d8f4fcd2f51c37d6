"""The raw inputs that devices have sent."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, and_, func, select

from fleetwhy_runtime.store.tables import samples
from fleetwhy_schemas.wire import Sample

_DEVICES_AT_ONCE = 10_000
"""A statement takes only so many values."""


def samples_between(
    connection: Connection, devices: Sequence[str], start: datetime, end: datetime, limit: int
) -> list[Sample]:
    """The latest `limit` from `start` until before `end`, oldest first.

    There is one for each device, time and serial: of a sample that was sent again, the copy with the label.
    """
    found: dict[tuple[datetime, str, int], Sample] = {}
    for within in _spans(devices, start, end):
        # Each sample has two rows at most, and those of one second are in no order, so the last second is read whole.
        # Rows in the second of `end` may come after it, so they do not count.
        sure = select(samples.c.time).where(within, samples.c.time < math.floor(end.timestamp()))
        latest = sure.order_by(samples.c.time.desc()).offset(2 * limit).limit(1)
        query = select(samples.c.data).where(within, samples.c.time >= (connection.scalar(latest) or 0))
        for data in connection.scalars(query):
            sample = Sample.model_validate_json(data)
            key = (sample.time, sample.device, sample.serial or 0)
            if start <= sample.time < end and (key not in found or sample.label is not None):
                found[key] = sample
    return [found[key] for key in sorted(found)[max(len(found) - limit, 0) :]]


def count_between(connection: Connection, devices: Sequence[str], start: datetime, end: datetime) -> int:
    """Of rows, to the second. It grows with each sample and with each label."""
    counts = (connection.scalar(select(func.count()).where(within)) for within in _spans(devices, start, end))
    return sum(count or 0 for count in counts)


def _spans(devices: Sequence[str], start: datetime, end: datetime) -> Iterator[ColumnElement[bool]]:
    during = samples.c.time.between(math.floor(start.timestamp()), math.ceil(end.timestamp()) - 1)
    for first in range(0, len(devices), _DEVICES_AT_ONCE):
        yield and_(samples.c.device.in_(devices[first : first + _DEVICES_AT_ONCE]), during)
