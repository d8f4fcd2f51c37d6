"""The status of a line, or of any other group of devices that share an attribute."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ConfigDict

from fleetwhy_explainer.live.devices import EXAMPLE, Code, DeviceStatus
from fleetwhy_explainer.operator.attributes import Attribute

_WORST_FIRST = (Code.FAILURE, Code.OUT_OF_SPECIFICATION, Code.FUNCTION_CHECK, Code.MAINTENANCE_REQUIRED, Code.NORMAL)
"""One device's planned stop must not hide that another is making bad parts."""
_COUNTS: dict[str, Any] = {"device": "ipc-004", "devices": 6, "affected_devices": 2, "stale_devices": 0}


class LineStatus(DeviceStatus):
    """That of its worst device. `updated_at` is the oldest among its devices, and it is `stale` if any of them is."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE | _COUNTS]})

    device: str
    """The worst one; empty while all are normal."""
    devices: int
    affected_devices: int
    """How many are in an open incident."""
    stale_devices: int


def line_statuses(devices: Mapping[str, DeviceStatus], attribute: Attribute, now: float) -> dict[str, LineStatus]:
    """By the value that the attribute has now. It is about the same devices, in the same order."""
    lines: dict[str, dict[str, DeviceStatus]] = defaultdict(dict)
    for (name, status), code in zip(devices.items(), attribute.at(np.array([int(now)]))[:, 0].tolist(), strict=True):
        if code:
            lines[attribute.values[code]][name] = status
    return {value: _line(members) for value, members in sorted(lines.items())}


def _line(members: Mapping[str, DeviceStatus]) -> LineStatus:
    name, worst = min(members.items(), key=lambda each: (_WORST_FIRST.index(each[1].status_code), not each[1].incident))
    stale = sum(each.stale for each in members.values())
    return LineStatus(
        **dict(worst) | {"updated_at": min(each.updated_at for each in members.values()), "stale": stale > 0},
        device=name if worst.status_code else "",
        devices=len(members),
        affected_devices=sum(bool(each.incident) for each in members.values()),
        stale_devices=stale,
    )
