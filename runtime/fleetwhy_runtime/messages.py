"""What the services say to each other: CloudEvents, in one ordered stream for each topic."""

from typing import Literal, get_args

from pydantic_core import from_json

from fleetwhy_schemas.base import Event, type_of
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.simulation import Simulated

Topic = Literal["fleetwhy.incidents", "fleetwhy.diagnoses", "fleetwhy.plans"]


class Figures(Event):
    """An open incident as it stands now, while the monitor has no news. It is not diagnosed again."""

    incident: Incident


class Revision(Event):
    """A diagnosis with later figures or a closed ticket, and the same ranking."""

    diagnosis: Diagnosis


Message = Case | Incident | Figures | Diagnosis | Revision | Simulated | Plan
_TYPES: dict[str, type[Message]] = {type_of(kind): kind for kind in get_args(Message)}


def decode(event: str | bytes) -> Message:
    """Raises ValueError for anything but a message."""
    match from_json(event):
        case {"type": str(kind), "data": data} if kind in _TYPES:
            return _TYPES[kind].model_validate(data)
    raise ValueError("not an event of a known type")
