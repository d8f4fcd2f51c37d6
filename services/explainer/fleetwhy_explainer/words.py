"""How figures, times and devices are written, the same in sentences, pages and the terminal.

The wording that all stages share is exported from here too, so that templates need only this module.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

from fleetwhy_schemas.diagnosis import CausalFactor
from fleetwhy_schemas.incident import WEEKDAYS, Incident, Recurrence, Symptom
from fleetwhy_schemas.plan import Action, Range
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import CauseRanking, IncidentSummary
from fleetwhy_schemas.wording import amount as amount
from fleetwhy_schemas.wording import change as change
from fleetwhy_schemas.wording import count as count
from fleetwhy_schemas.wording import duration as duration
from fleetwhy_schemas.wording import listing as listing
from fleetwhy_schemas.wording import movement as movement
from fleetwhy_schemas.wording import number as number
from fleetwhy_schemas.wording import percent as percent
from fleetwhy_schemas.wording import reading as reading

WORTH_NAMING = 0.05
WORTH_TRYING = 1 / 3


class Words:
    """The wording that depends on the project: plant time and money."""

    def __init__(self, project: Project) -> None:
        self.zone = ZoneInfo(project.timezone)
        self._currency = f" {project.currency}" if project.currency else ""

    def time(self, time: datetime) -> str:
        """With the zone's abbreviation, which tells the two halves of the repeated autumn hour apart."""
        local = time.astimezone(self.zone)
        return f"{WEEKDAYS[local.weekday()].title()} {local:%Y-%m-%d %H:%M %Z}"

    def money(self, value: float) -> str:
        return amount(value) + self._currency

    def cost(self, cost: Range) -> str:
        return with_range(cost, self._currency)

    def price(self, action: Action) -> str:
        """Empty where no case gives a figure."""
        figures = [f"{self.cost(action.cost)} in all"] if action.cost else []
        if action.downtime_minutes:
            figures.append(f"{minutes(action.downtime_minutes)} of downtime per device")
        return ", and ".join(figures)


def ranking_changes(rankings: Sequence[CauseRanking]) -> list[tuple[datetime, str]]:
    """Since when the first three causal factors have stood so. A change too small to show is none."""

    def leaders(ranking: CauseRanking) -> str:
        return ", ".join(f"{cause} ({percent(confidence)})" for cause, confidence in ranking.confidences[:3])

    return [(next(alike).time, text) for text, alike in groupby(rankings, leaders)]


def with_range(figure: Range, unit: str) -> str:
    low, high = amount(figure.low), amount(figure.high)
    return amount(figure.expected) + unit + (f" ({low}–{high})" if low != high else "")


def minutes(figure: Range) -> str:
    return with_range(figure, " min")


def signed(value: float, digits: int = 3) -> str:
    return ("+" if value > 0 else "−" if value < 0 else "") + number(abs(value), digits)


def hours(value: float) -> str:
    return duration(timedelta(hours=value))


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?")) else f"{text}."


def status(incident: Incident | IncidentSummary) -> str:
    return "ended" if incident.ended_at else "recurring" if incident.recurrence else "open"


def lasted(incident: Incident | IncidentSummary) -> str:
    return duration(timedelta(hours=incident.active_hours))


def shared(incident: Incident) -> str:
    return ", ".join(f"{attribute} {value}" for attribute, value in incident.shared.items())


def where(incident: Incident) -> str:
    n = len(incident.devices)
    if n == 1:
        return incident.devices[0]
    if n == incident.fleet_size:
        return f"all {n:,} devices"
    return count(n, "device") + (f" ({shared(incident)})" if incident.shared else "")


def schedule(recurrence: Recurrence) -> str:
    days = [day.title() for day in recurrence.weekdays]
    return f"every {'day' if len(days) == 7 else listing(days, 7)} {recurrence.start}–{recurrence.end}"


def leading(incident: Incident) -> list[Symptom]:
    """Symptoms that hurt an objective, then evidence that names what it saw, then the rest; each strongest first."""
    return sorted(incident.symptoms, key=lambda symptom: (not symptom.worse, symptom.worse or not symptom.remarks))


def moved(symptom: Symptom) -> str:
    value = reading(symptom)
    remarks = "".join(f"; {remark.rstrip('.')}" for remark in symptom.remarks[:1])
    if symptom.against != "normal":
        limit = f"({symptom.against} {value(symptom.expected)}{remarks})"
        return f"{symptom.metric} averaged {value(symptom.observed)} {limit}"
    normal = f"(normal {value(symptom.expected)}{remarks})"
    return f"{symptom.metric} {movement(symptom)} to {value(symptom.observed)} {normal}"


def runners_up(factors: Sequence[CausalFactor]) -> list[CausalFactor]:
    """Those that are likely enough to be worth the reader's time."""
    return [factor for factor in factors if factor.confidence >= WORTH_NAMING]


def is_long_shot(action: Action) -> bool:
    """Being the best on record does not make an action good advice."""
    return action.confidence is not None and action.confidence < WORTH_TRYING


def chance(action: Action) -> str:
    return "" if action.confidence is None else f" ({percent(action.confidence)} chance of a fix)"
