"""The tables that carry events from the devices to the report."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, UniqueConstraint, false

from fleetwhy_runtime.store.layout import has, key, log, table

# What was sent, as the per-device step stores it.

windows = table(
    "windows",
    key("start", BigInteger),
    key("device"),
    key("id"),
    has("seconds", Integer),
    has("metrics"),
    has("heartbeat", Boolean),
    has("late", Boolean),
    Column("label_delay", Double),
    Column("remarks", Text),
    Column("summaries", Text),
)
columns = table("columns", key("name"), Column("measure", Text))
devices = table(
    "devices",
    key("device"),
    has("attributes"),
    Column("described_at", BigInteger),  # the fleet's time when it last got an attribute
    Column("reached", BigInteger),  # the end of its latest window
    Column("seconds", Integer),
    Column("heard_at", Double),  # by the shell's clock, and empty for recorded data
    Column("gained_at", Double),  # when it last sent faster than time passes
    has("late_windows", BigInteger),
    Column("components", Text),  # hashes of those that its changes have named besides its attributes, with spaces
)
changes = log(
    "changes",
    has("device"),
    has("id"),
    has("time", BigInteger),
    has("due", BigInteger, index=True),  # its time, or the fleet's time when it arrived if that is later
    Column("stopped_until", BigInteger, index=True),
    has("data"),
    UniqueConstraint("device", "id"),
)
cases = log(
    "cases",
    has("id"),
    has("case_id", index=True),
    has("known_at", Double),
    has("waiting", Boolean, index=True),
    has("data"),
    UniqueConstraint("id"),
)
gaps = table(
    "gaps", key("device"), key("id"), has("start", BigInteger), has("until", BigInteger), has("events", BigInteger)
)
samples = table("samples", key("device"), key("time", BigInteger), key("id"), has("data"))
progress = table(
    "progress",
    key("part", Integer),
    has("parts", Integer),
    has("until", BigInteger),
    has("devices", Integer),
    has("done", Boolean),
    has("heard_at", Double),
)

# What the per-fleet step has made of it.

fleet = table(
    "fleet",
    key("id", Integer),
    Column("seconds", Integer),
    Column("origin", BigInteger),
    Column("told_from", BigInteger),
    Column("judged_until", BigInteger),
)
measures = table(
    "measures",
    key("start", BigInteger),
    key("device"),
    has("metrics"),
    Column("label_delay", Double),
    Column("remarks", Text),
)
pauses = table("pauses", key("start", BigInteger), has("until", BigInteger))
incidents = table(
    "incidents",
    key("id"),
    Column("monitor_id", Text, index=True),  # what today's monitor calls it; empty if a rebuilt one has lost it
    has("opened_at", BigInteger),
    Column("ended_at", BigInteger, index=True),
    has("data"),
)
quiet = table("quiet", key("reason"), has("data"))
checkpoints = table("checkpoints", key("name"), has("fingerprint"), has("state", LargeBinary))

# Between the services, and after them.

outbox = log(
    "outbox",
    has("topic", index=True),
    has("event"),
    Column("sent", Boolean, nullable=False, server_default=false()),  # to Kafka; the receiver deletes the row
)
positions = table("positions", key("topic"), key("part", Integer), has("next", BigInteger), has("newest", Double))
journal = log("journal", has("topic"), has("id"), has("event"), UniqueConstraint("topic", "id"))
plans = log("plans", has("incident", index=True), has("data"))
tokens = table(
    "tokens",
    key("digest"),
    has("name"),
    has("role"),
    Column("device", Text),
    has("created_at", Double),
    Column("revoked_at", Double),
)
