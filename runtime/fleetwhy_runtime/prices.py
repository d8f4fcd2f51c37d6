"""What an incident costs while it lasts."""

from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.project import Project


def cost_per_hour(incident: Incident, project: Project) -> float | None:
    """On all its devices together. None where the project prices nothing that it touches."""
    if incident.shape == "silence" and project.downtime_cost_per_hour is not None:
        return project.downtime_cost_per_hour * incident.affected
    prices = [symptom.cost_per_hour for symptom in incident.symptoms if symptom.cost_per_hour is not None]
    return sum(prices) if prices else None
