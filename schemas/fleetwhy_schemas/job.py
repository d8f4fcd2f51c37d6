"""A job of the generator."""

from typing import Literal

from fleetwhy_schemas.base import Event, Time
from fleetwhy_schemas.ranking import Ranking, Request, Wishes

MAX_DATA_BYTES = 256 * 1024 * 1024

State = Literal["waiting", "running", "done", "failed"]
UNFINISHED = ("waiting", "running")


class Order(Event):
    """What was asked for."""

    id: str
    name: str
    """Of the file with the training data. It ends in .csv or .parquet."""
    request: Request
    by: str
    time: Time


class Job(Order):
    state: State
    wishes: Wishes
    problem: str | None = None
    """Why it failed."""
    ranking: Ranking | None = None
    """Interim while it runs. A list of jobs leaves it out."""
