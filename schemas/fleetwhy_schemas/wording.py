"""How figures are written in the sentences that events carry, the same in every stage."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the agent words its messages with this too, and needs none of these
    from fleetwhy_schemas.fleet import Change
    from fleetwhy_schemas.incident import RecentChange, Symptom


@lru_cache(4096)  # the sentences about one incident repeat its figures
def number(value: float, digits: int = 3) -> str:
    """To `digits` significant digits, but never rounded to tens, and with an exponent only at the extremes."""
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def amount(value: float) -> str:
    """Money or minutes, which nobody knows to three digits."""
    return number(value, 2)


def reading(symptom: Symptom) -> Callable[[float], str]:
    """Writes the symptom's values with enough digits to tell observed from normal and from the objective."""
    digits = _digits(symptom.observed, symptom.expected, symptom.objective)
    return lambda value: number(value, digits)


def _digits(observed: float, expected: float, objective: float | None) -> int:
    values = {observed, expected} if objective is None else {observed, expected, objective}
    for digits in range(3, 8):
        if len({number(value, digits) for value in values}) == len(values):
            return digits
    return 3


def percent(share: float) -> str:
    """Rounding never turns an estimate into a certainty."""
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def duration(span: timedelta) -> str:
    hours = span / timedelta(hours=1)
    if hours >= 48:
        return f"{amount(hours / 24)} days"
    if hours >= 1:
        return f"{amount(hours)} h"
    return f"{amount(hours * 60)} min" if hours * 60 >= 1 else f"{amount(hours * 3600)} s"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(items: Sequence[str], limit: int = 4) -> str:
    if len(items) > limit:
        items = [*items[: limit - 1], f"{len(items) - limit + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def change(recent: RecentChange | Change) -> str:
    if recent.old and recent.new:
        return f"{recent.component} {recent.old} → {recent.new}"
    return f"{recent.component} → {recent.new}" if recent.new else recent.component


def movement(symptom: Symptom) -> str:
    return "rose" if symptom.shift > 0 else "fell"
