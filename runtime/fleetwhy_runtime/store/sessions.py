"""Browsers that have signed in. `fleetwhy_runtime.tokens` keeps the table."""

from sqlalchemy import Double

from fleetwhy_runtime.store.layout import has, key, table

sessions = table("sessions", key("digest"), has("token"), has("until", Double))
