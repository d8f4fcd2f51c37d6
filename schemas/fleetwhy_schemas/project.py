"""The project file: task, environment, constraints and objectives."""

from datetime import datetime, timedelta

from pydantic import BaseModel


class Task(BaseModel):
    industry: str | None = None
    intended_use: str | None = None


class Reference(BaseModel):
    until: datetime


class Project(BaseModel):
    name: str = "fleet"
    task: Task = Task()
    timezone: str = "UTC"
    window: timedelta | None = None
    currency: str | None = None
    downtime_cost_per_hour: float | None = None
    reference: Reference | None = None
