"""What incidents have cost within a span, by cause."""

from dataclasses import dataclass, field

from fleetwhy_explainer.operator.scope import Scope
from fleetwhy_explainer.spans import seconds
from fleetwhy_runtime.store.rollups import HOUR
from fleetwhy_schemas.report import IncidentSummary
from fleetwhy_schemas.typed_names import fold


@dataclass(frozen=True)
class Share:
    """The part of an incident that falls in the span, and on the chosen devices."""

    incident: IncidentSummary
    devices: int
    device_hours: float
    cost: float | None


@dataclass
class CauseCost:
    cause: str
    shares: list[Share] = field(default_factory=list)
    """The dearest first."""

    @property
    def cost(self) -> float | None:
        costs = [share.cost for share in self.shares if share.cost is not None]
        return sum(costs) if costs else None

    @property
    def device_hours(self) -> float:
        return sum(share.device_hours for share in self.shares)

    @property
    def confirmed(self) -> int:
        """How many have their cause from a person or a ticket."""
        return sum(share.incident.confidence is None for share in self.shares)


def cost_by_cause(scope: Scope) -> list[CauseCost]:
    """The dearest first."""
    causes: dict[str, CauseCost] = {}
    shares = filter(None, (_share(incident, scope) for incident in scope.incidents))
    for share in sorted(shares, key=_worst_first):
        causes.setdefault(fold(share.incident.cause), CauseCost(share.incident.cause)).shares.append(share)
    return sorted(causes.values(), key=_worst_first)


def _worst_first(each: Share | CauseCost) -> tuple[float, float]:
    return -(each.cost or 0), -each.device_hours


def _share(incident: IncidentSummary, scope: Scope) -> Share | None:
    """Its loss is taken to be even over its time and its devices. A pattern's time runs from its first occurrence."""
    first, last = int(scope.hours[0]), min(int(scope.hours[-1]) + HOUR, scope.rolled.until)
    start = seconds(incident.started_at)
    end = seconds(incident.ended_at) if incident.ended_at else scope.rolled.until
    inside, devices = min(end, last) - max(start, first), len(incident.devices)
    if inside <= 0:
        return None
    if scope.where:
        hour = min(int(scope.hours.searchsorted(start)), len(scope.hours) - 1)
        rows = [scope.devices[name] for name in incident.devices if name in scope.devices]
        devices = int(scope.chosen[rows, hour].sum())
    part, cost = inside / (end - start) * devices / len(incident.devices), incident.no_action.cost_so_far
    cost = None if cost is None else cost * part
    return Share(incident, devices, part * incident.device_hours, cost) if devices else None
