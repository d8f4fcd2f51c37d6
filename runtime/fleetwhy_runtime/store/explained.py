"""Each incident as it was last explained, so that nobody who reads one has to work it out from the plans."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Double,
    Index,
    Select,
    delete,
    func,
    or_,
    select,
)

from fleetwhy_runtime.store.database import add_new, put, take_turn
from fleetwhy_runtime.store.layout import has, key, table
from fleetwhy_schemas.report import ExplainedIncident, IncidentSummary

explained = table(
    "explained",
    key("incident"),
    has("opened_at", BigInteger, index=True),
    has("started_at", BigInteger),
    Column("ended_at", BigInteger, index=True),
    has("revision", BigInteger, index=True),  # higher with each change of any row, in the order of their commits
    has("false_alarm", Boolean),
    has("cost", Double),  # this and `extent` give the report's order
    has("extent", Double),
    has("summary"),
    has("data"),
)
incident_devices = table("incident_devices", key("incident"), key("device"), Index(None, "device"))
explained_by = table("explained_by", key("fingerprint"))  # of the code and the settings that wrote the rows

_c = explained.c
_OVER = or_(_c.ended_at.is_not(None), _c.false_alarm)
_ORDERS: dict[str, tuple[ColumnElement[Any], ...]] = {
    "worst": (_OVER, _c.cost.desc(), _c.extent.desc(), _c.opened_at, _c.incident),
    "newest": (_c.opened_at.desc(), _c.incident.desc()),
}
Order = Literal["worst", "newest"]


@dataclass(frozen=True)
class Selection:
    """Incidents that meet all that is given."""

    ids: Collection[str] | None = None
    devices: Collection[str] | None = None
    """It has at least one of them."""
    start: float | None = None
    end: float | None = None
    """It lasted into the span between the two. A pattern lasts from its first occurrence until it ends."""
    is_open: bool | None = None
    """It has not ended, and is no false alarm."""
    false_alarm: bool | None = None
    after_revision: int | None = None
    older_than: tuple[int, str] | None = None
    """It comes after this `opened_at` and id in the order "newest"."""

    def conditions(self) -> list[ColumnElement[bool]]:
        found: list[ColumnElement[bool]] = []
        if self.ids is not None:
            found.append(_c.incident.in_(self.ids))
        if self.devices is not None:
            links = incident_devices.c
            found.append(_c.incident.in_(select(links.incident).where(links.device.in_(self.devices))))
        if self.start is not None:
            found.append(or_(_c.ended_at.is_(None), _c.ended_at > int(self.start)))
        if self.end is not None:
            found.append(_c.started_at < -int(-self.end // 1))
        if self.is_open is not None:
            found.append(_c.ended_at.is_(None) & ~_c.false_alarm if self.is_open else _OVER)
        if self.false_alarm is not None:
            found.append(_c.false_alarm == self.false_alarm)
        if self.after_revision is not None:
            found.append(_c.revision > self.after_revision)
        if self.older_than is not None:
            time, incident = self.older_than
            found.append((_c.opened_at < time) | ((_c.opened_at == time) & (_c.incident < incident)))
        return found


ALL = Selection()


def explained_incident(connection: Connection, incident: str) -> ExplainedIncident | None:
    data = None if "\0" in incident else connection.scalar(select(_c.data).filter_by(incident=incident))
    return ExplainedIncident.model_validate_json(data) if data else None


def explained_incidents(
    connection: Connection, which: Selection = ALL, order: Order = "worst", limit: int | None = None, offset: int = 0
) -> list[ExplainedIncident]:
    query = _query(_c.data, which, order).limit(limit).offset(offset)
    return [ExplainedIncident.model_validate_json(data) for data in connection.scalars(query)]


def summaries(
    connection: Connection, which: Selection = ALL, order: Order = "worst", limit: int | None = None, offset: int = 0
) -> list[IncidentSummary]:
    """Far lighter than whole incidents."""
    query = _query(_c.summary, which, order).limit(limit).offset(offset)
    return [IncidentSummary.model_validate_json(data) for data in connection.scalars(query)]


def incident_ids(connection: Connection) -> list[str]:
    """Worst first."""
    return list(connection.scalars(_query(_c.incident, ALL, "worst")))


def incident_texts(connection: Connection, ids: Sequence[str]) -> list[str]:
    """Whole incidents as JSON, in the order of their ids."""
    texts = dict(connection.execute(select(_c.incident, _c.data).where(_c.incident.in_(ids))).all())
    return [texts[each] for each in ids]


def latest_revision(connection: Connection) -> int:
    """While this stays the same, so does every row."""
    return connection.scalar(select(func.max(_c.revision))) or 0


def hold_explained(connection: Connection) -> None:
    """Writers take turns, or a follower could pass a revision that is committed after a higher one."""
    take_turn(connection, "explained")


def put_explained(connection: Connection, incident: ExplainedIncident) -> None:
    """After `hold_explained`. An incident that is as it was keeps its revision."""
    texts = {"summary": incident.summary().model_dump_json(), "data": incident.model_dump_json()}
    if connection.scalar(select(_c.revision).filter_by(incident=incident.id, **texts)):
        return
    row = {
        "incident": incident.id,
        "opened_at": int(incident.opened_at.timestamp()),
        "started_at": int(incident.started_at.timestamp()),
        "ended_at": int(incident.ended_at.timestamp()) if incident.ended_at else None,
        "revision": latest_revision(connection) + 1,
        "false_alarm": incident.false_alarm,
        "cost": incident.no_action.cost_so_far or 0,
        "extent": incident.extent,
    }
    put(connection, explained, [row | texts])
    links = select(incident_devices.c.device).filter_by(incident=incident.id)
    if set(connection.scalars(links)) != set(incident.devices):
        connection.execute(delete(incident_devices).filter_by(incident=incident.id))
        add_new(connection, incident_devices, [{"incident": incident.id, "device": d} for d in incident.devices])


def _query(column: ColumnElement[str], which: Selection, order: Order) -> Select[str]:
    return select(column).where(*which.conditions()).order_by(*_ORDERS[order])
