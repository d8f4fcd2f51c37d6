"""A ranking in words."""

from itertools import zip_longest
from typing import Any

from fleetwhy_rootcause.candidates import Candidate
from fleetwhy_rootcause.features import Sighting
from fleetwhy_rootcause.history import History
from fleetwhy_rootcause.ranking import Chances
from fleetwhy_rootcause.telling import contrast
from fleetwhy_rootcause.telling.grounds import Grounds, Inquest
from fleetwhy_rootcause.telling.outlook import Outlook, daily_cost
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import CausalFactor
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.typed_names import fold


def told(
    seen: Sighting, chances: Chances, ranked: list[Candidate], history: History, tickets: list[Case], rate: float | None
) -> dict[str, Any]:
    """The fields of a diagnosis that say why. `tickets` are for occurrences of a pattern; `rate` is per hour."""
    incident, found, outlook = seen.incident, Inquest(seen, chances, history).grounds(ranked), Outlook(seen, history)
    factors = []
    for each, following in zip_longest(found, found[1:]):
        course, growth = outlook.course(each)
        factor = CausalFactor(
            cause=each.cause,
            confidence=each.confidence,
            source=each.source,
            kind=each.kind,
            description=history.catalogue.entries[each.kind].description if each.kind else "",
            evidence=(*_occurrences(each, tickets), *each.evidence),
            cases=each.cases,
            change=each.change,
            above_next=contrast.above(each, following, seen, history) if following else "",
            deployments=tuple(map(outlook.deployment, each.cases)),
            components=outlook.components(each),
            course=course,
            no_action_cost=daily_cost(rate, growth),
        )
        factors.append(factor)
    check = contrast.check(found, incident, history)
    return {"causal_factors": tuple(factors), "method": _method(incident, history), "check": check}


def _occurrences(grounds: Grounds, tickets: list[Case]) -> tuple[str, ...]:
    ids = [case.id for case in tickets if fold(case.cause) == fold(grounds.cause)]
    if not ids or grounds.source != "cases":
        return ()
    return (f"It was named for single occurrences of this pattern, in {w.count(len(ids), 'case')}: {w.listing(ids)}.",)


def _method(incident: Incident, history: History) -> str:
    library = history.library(incident)
    cases, compared, taught = history.sizes.total(), len(library), len(library.learning.taught)
    basis = "how well each recent change fits its start and its devices, and on the catalogue of common faults"
    if not cases:
        return f"No closed case names a cause yet, so the ranking rests only on {basis}."
    if not compared:
        return (
            "No closed case has symptoms on record, so the ranking rests on how often each cause is named in "
            f"{w.count(cases, 'case')}, on {basis}."
        )
    return (
        "Ranked by how often each cause occurred, and how well its metrics, order, shape, devices and changes "
        f"match this incident, in {w.count(compared, 'closed case')} with symptoms on record (of {cases:,})."
    ) + (f" A logistic regression on {taught:,} of them sets how much each of these counts." if taught else "")
