"""What the fleet's models have been fed lately."""

from pydantic_core import from_json
from sqlalchemy import Connection, func, select

from fleetwhy_runtime.store import tables
from fleetwhy_schemas.summary import InferenceSummary

_MOST_WINDOWS = 200
_SPAN = 86400


def recent_inferences(connection: Connection) -> tuple[InferenceSummary, ...]:
    """The latest summaries of inputs, from the last day that has windows."""
    c = tables.windows.c
    since = select(func.max(c.start) - _SPAN).scalar_subquery()
    query = select(c.summaries).where(c.start > since, c.summaries.is_not(None)).order_by(c.start.desc())
    found = (from_json(text)["inference"] for text in connection.scalars(query.limit(_MOST_WINDOWS)))
    return tuple(InferenceSummary.model_validate(each) for each in found if each and each["count"])
