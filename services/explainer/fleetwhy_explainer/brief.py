"""An incident's cause and repair in a line each, for the terminal and for notifications. `name` may shorten a name."""

from collections.abc import Callable

from fleetwhy_explainer import words as w
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.plan import Action, Figure
from fleetwhy_schemas.report import ExplainedIncident

_FIGURES: dict[Figure, str] = {"confidence": "chance", "cost": "cost", "downtime_minutes": "downtime"}


def causes(incident: ExplainedIncident, name: Callable[[str], str] = str) -> str:
    best, *others = incident.causal_factors
    return ", or ".join(f"{name(f.cause)} ({w.percent(f.confidence)})" for f in [best, *w.runners_up(others)[:1]])


def advice(incident: ExplainedIncident, name: Callable[[str], str] = str) -> str:
    """Of an incident that has actions."""
    best = name(incident.actions[0].action) + w.chance(incident.actions[0])
    if all(map(w.is_long_shot, incident.actions)):
        return f"no known repair is likely to help; the first to try is {best}"
    return f"nothing, which is cheaper; or else {best}" if incident.no_action.is_cheaper else best


def terms(action: Action, words: Words) -> str:
    """What it takes, and which of its figures are assumed."""
    return "; ".join(filter(None, (words.price(action), assumptions(action).lower())))


def assumptions(action: Action) -> str:
    """Which of the figures that a sentence gives are assumed."""
    names = [_FIGURES[figure] for figure in action.assumed if figure in _FIGURES]
    return f"Its {w.listing(names)} {'is' if len(names) == 1 else 'are'} assumed" if names else ""
