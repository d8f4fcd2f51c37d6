"""The command with which a person names an incident's cause."""

import os
from pathlib import Path

from fleetwhy.client import connect
from fleetwhy_schemas.typed_names import quote


def name_cause(incident: str, cause: str | None, to: str, ca: Path | None) -> None:
    with connect(to, os.environ.get("FLEETWHY_TOKEN"), ca) as server:
        case = server.name_cause(incident, cause)
    print(f"Recorded {quote(case.cause)} as case {quote(case.id)}.")
