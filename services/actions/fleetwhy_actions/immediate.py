"""What to do at once: limit the harm, and where the cause is unknown, look."""

from fleetwhy_actions.catalogue import Catalogue
from fleetwhy_actions.record import Record
from fleetwhy_actions.repairs import figures_of, harmed
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.diagnosis import UNKNOWN, Diagnosis
from fleetwhy_schemas.plan import Action

_MOST_CONTAINMENTS = 2


def immediate_actions(diagnosis: Diagnosis, catalogue: Catalogue, record: Record) -> tuple[Action, ...]:
    incident = diagnosis.incident
    if incident.ended_at:
        return ()
    # By domain, the objectives that are harmed; the worst domain first.
    harms: dict[str, list[str]] = {"silence": []} if incident.shape == "silence" else {}
    for symptom in incident.symptoms:
        if symptom.worse and symptom.domain:
            harms.setdefault(symptom.domain, []).append(symptom.metric)
    found: dict[str, Action] = {}
    for domain, metrics in harms.items():
        for name, entry in catalogue.entries.items():
            if domain in entry.contains and name not in found:
                figures, assumed = figures_of(name, entry, len(incident.devices), record)
                harm = f"{w.listing(metrics)} got worse" if metrics else "Nobody knows what a silent device is doing"
                found[name] = Action(
                    action=name,
                    confidence=None,
                    source="catalogue",
                    description=entry.description,
                    assumed=assumed,
                    symptoms=tuple(metrics),
                    components=entry.components,
                    reversible=entry.reversible,
                    evidence=(f"{harm}. This limits the harm, and repairs nothing.",),
                    **figures,
                )
    return (*list(found.values())[:_MOST_CONTAINMENTS], *_checks(diagnosis))


def _checks(diagnosis: Diagnosis) -> list[Action]:
    best = diagnosis.causal_factors[0]
    if best.cause != UNKNOWN or diagnosis.closed_as:
        return []
    check = Action(
        action="check one device for the cause",
        confidence=None,
        source="catalogue",
        description=diagnosis.check,
        addresses=(UNKNOWN,),
        symptoms=harmed(diagnosis.incident),
        reversible=True,
        evidence=(f"The cause is unknown ({w.percent(best.confidence)}), and one device is the cheapest to look at.",),
    )
    return [check]
