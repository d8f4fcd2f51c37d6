"""The tables. Times are Unix seconds, and `data` is an event as JSON. Changing one takes a new migration."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)


def _table(name: str, *parts: Any) -> Table:
    return Table(name, metadata, *parts)


def _log(name: str, *parts: Any) -> Table:
    """A table whose rows are numbered as they arrive. A number is never used again."""
    seq = Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    return Table(name, metadata, seq, *parts, sqlite_autoincrement=True)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _has(name: str, kind: Any = Text, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


# What was sent, as the per-device step stores it.

windows = _table(
    "windows",
    _key("start", BigInteger),
    _key("device"),
    _key("id"),
    _has("seconds", Integer),
    _has("metrics"),
    _has("heartbeat", Boolean),
    _has("late", Boolean),
    Column("label_delay", Double),
    Column("remarks", Text),
    Column("summaries", Text),
)
columns = _table("columns", _key("name"), Column("measure", Text))
devices = _table(
    "devices",
    _key("device"),
    _has("attributes"),
    Column("described_at", BigInteger),  # the fleet's time when it last got an attribute
    Column("reached", BigInteger),  # the end of its latest window
    Column("seconds", Integer),
    Column("heard_at", Double),  # by the shell's clock, and empty for recorded data
    Column("gained_at", Double),  # when it last sent faster than time passes
    _has("late_windows", BigInteger),
)
changes = _log(
    "changes",
    _has("device"),
    _has("id"),
    _has("time", BigInteger),
    _has("due", BigInteger, index=True),  # its time, or the fleet's time when it arrived if that is later
    Column("stopped_until", BigInteger, index=True),
    _has("data"),
    UniqueConstraint("device", "id"),
)
cases = _log(
    "cases",
    _has("id"),
    _has("case_id", index=True),
    _has("known_at", Double),
    _has("waiting", Boolean, index=True),
    _has("data"),
    UniqueConstraint("id"),
)
gaps = _table(
    "gaps", _key("device"), _key("id"), _has("start", BigInteger), _has("until", BigInteger), _has("events", BigInteger)
)
samples = _table("samples", _key("device"), _key("time", BigInteger), _key("id"), _has("data"))
progress = _table(
    "progress",
    _key("part", Integer),
    _has("parts", Integer),
    _has("until", BigInteger),
    _has("devices", Integer),
    _has("done", Boolean),
    _has("heard_at", Double),
)

# What the per-fleet step has made of it.

fleet = _table(
    "fleet",
    _key("id", Integer),
    Column("seconds", Integer),
    Column("origin", BigInteger),
    Column("told_from", BigInteger),
    Column("judged_until", BigInteger),
)
measures = _table(
    "measures",
    _key("start", BigInteger),
    _key("device"),
    _has("metrics"),
    Column("label_delay", Double),
    Column("remarks", Text),
)
pauses = _table("pauses", _key("start", BigInteger), _has("until", BigInteger))
incidents = _table(
    "incidents",
    _key("id"),
    Column("monitor_id", Text, index=True),  # what today's monitor calls it; empty if a rebuilt one has lost it
    _has("opened_at", BigInteger),
    Column("ended_at", BigInteger, index=True),
    _has("data"),
)
quiet = _table("quiet", _key("reason"), _has("data"))
checkpoints = _table("checkpoints", _key("name"), _has("fingerprint"), _has("state", LargeBinary))

# Between the services, and after them.

outbox = _log(
    "outbox",
    _has("topic", index=True),
    _has("event"),
    Column("sent", Boolean, nullable=False, server_default=false()),  # to Kafka; the receiver deletes the row
)
positions = _table("positions", _key("topic"), _key("part", Integer), _has("next", BigInteger), _has("newest", Double))
journal = _log("journal", _has("topic"), _has("id"), _has("event"), UniqueConstraint("topic", "id"))
plans = _log("plans", _has("incident", index=True), _has("data"))
approvals = _table(
    "approvals", _key("incident"), _key("action"), _has("approver"), _has("time", Double), _has("reason")
)
tokens = _table(
    "tokens",
    _key("digest"),
    _has("name"),
    _has("role"),
    Column("device", Text),
    _has("created_at", Double),
    Column("revoked_at", Double),
)
