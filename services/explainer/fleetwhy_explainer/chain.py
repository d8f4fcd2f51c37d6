"""The causal chain: context → symptom → causal factors → immediate action → responsive action → projected objectives.

Every sentence restates something that an earlier stage measured. Where there is nothing, the link says so.
"""

from collections.abc import Callable
from datetime import timedelta

from fleetwhy_explainer import words as w
from fleetwhy_explainer.brief import assumptions
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.diagnosis import UNKNOWN, CausalFactor, Diagnosis
from fleetwhy_schemas.incident import Incident, RecentChange, Symptom
from fleetwhy_schemas.plan import Action, Plan, Projected
from fleetwhy_schemas.report import Link, Step
from fleetwhy_schemas.typed_names import fold

STEP_NAMES: dict[Step, str] = {
    "context": "Context",
    "symptom": "Symptom",
    "causal_factors": "Causal factors",
    "immediate_action": "Immediate action",
    "responsive_action": "Responsive action",
    "projected_objectives": "Projected objectives",
}
UNPRICED = "The project prices nothing that it touches"


def title(incident: Incident) -> str:
    if incident.shape == "silence":
        return f"No data from {w.where(incident)}"
    what = next(map(_headline, w.leading(incident)), "Metrics deviated")
    return f"{what} on {w.where(incident)}" + (f" {w.schedule(incident.recurrence)}" if incident.recurrence else "")


def _headline(symptom: Symptom) -> str:
    return f"{symptom.metric} {w.movement(symptom) if symptom.against == 'normal' else f'missed its {symptom.against}'}"


def causal_chain(plan: Plan, words: Words) -> tuple[Link, ...]:
    return (
        _context(plan.diagnosis, words),
        _symptom(plan.diagnosis.incident, words),
        _causal_factors(plan.diagnosis),
        _immediate_action(plan, words),
        _responsive_action(plan, words),
        _projected_objectives(plan, words),
    )


def _link(step: Step, *sentences: str, known: bool = True) -> Link:
    return Link(step=step, text=" ".join(w.sentence(text) for text in sentences if text), known=known)


def _context(diagnosis: Diagnosis, words: Words) -> Link:
    incident = diagnosis.incident
    part = f"{len(incident.devices):,} of {incident.fleet_size:,} devices"
    affected = f"It affects {'the only device' if incident.fleet_size == 1 else part}"
    share = f"What singles them out is {w.shared(incident)}" if incident.shared and len(incident.devices) > 1 else ""
    suspects = [incident.changes[f.change] for f in diagnosis.causal_factors if f.change is not None]
    widest = sorted(incident.changes, key=lambda change: -len(change.devices))
    told = [_change(change, incident, words) for change in list(dict.fromkeys(suspects))[:2] or widest[:1]]
    if untold := len(incident.changes) - len(told):
        told.append(f"The evidence lists {w.count(untold, 'more change')}")
    told = told or ["No change is on record shortly before the start"]
    return _link("context", f"{affected}: {w.listing(incident.devices)}", share, *told)


def _change(change: RecentChange, incident: Incident, words: Words) -> str:
    n = len(incident.devices)
    reached = "it" if n == 1 else "all of them" if len(change.devices) == n else f"{len(change.devices)} of them"
    others = f", and {w.count(change.healthy_devices, 'other device')}" if change.healthy_devices else ""
    return f"On {words.time(change.time)} the change {w.change(change)} reached {reached}{others}"


def _symptom(incident: Incident, words: Words) -> Link:
    start = words.time(incident.started_at)
    lasted = w.lasted(incident)
    course = f"It has lasted {lasted} so far" if incident.ended_at is None else f"It lasted {lasted}"
    if incident.shape == "silence":
        back = len(incident.devices) - incident.affected
        return _link(
            "symptom",
            f"Reports stopped on {start}",
            course,
            f"They have resumed on {back} of the devices" if back else "",
        )
    opening = f"From {start}{', gradually' if incident.shape == 'ramp' else ''}"
    if incident.recurrence:
        opening = f"Since {start}, {w.schedule(incident.recurrence)}"
        upcoming = (
            f", and the next is due on {words.time(incident.next_occurrence)}" if incident.next_occurrence else ""
        )
        course = f"Its occurrences add up to {lasted}{upcoming}"
    worse = [w.moved(s) for s in incident.symptoms if s.worse]
    evidence = [w.moved(s) for s in w.leading(incident) if not s.worse]
    if not worse:
        worse, evidence = evidence or ["the metrics deviated together, though none stands out alone"], []
    alongside = f"Alongside, {w.listing(evidence[:2])}" if evidence else ""
    untold = len(worse[2:]) + len(evidence[2:])
    rest = f"{w.count(untold, 'more metric')} deviated too" if untold else ""
    return _link("symptom", f"{opening}, {w.listing(worse[:2])}", alongside, rest, course)


def _causal_factors(diagnosis: Diagnosis) -> Link:
    best, *rest = diagnosis.causal_factors
    others = [_factor(factor) for factor in w.runners_up(rest)]
    known = best.cause != UNKNOWN
    claim = f"The most likely cause is {_factor(best)}" if known else f"The cause is {_factor(best)}"
    if diagnosis.closed_as:
        how = "Its ticket names" if diagnosis.undated else "Its ticket was closed as"
        how = f"{diagnosis.verdict.by} named the cause:" if diagnosis.verdict else how
        claim = f"{how} “{diagnosis.closed_as}”. Without that, the diagnosis is {_factor(best)}"
    return _link(
        "causal_factors",
        claim,
        *best.evidence[:1],
        f"Less likely: {w.listing(others, 3)}" if others else "",
        known=known or bool(diagnosis.closed_as),
    )


def _factor(factor: CausalFactor) -> str:
    name = UNKNOWN if factor.cause == UNKNOWN else f"“{factor.cause}”"
    kind = f"{factor.kind}, " if factor.source == "change" and factor.kind else ""
    return f"{name} ({kind}{w.percent(factor.confidence)})"


def _immediate_action(plan: Plan, words: Words) -> Link:
    if plan.diagnosis.incident.ended_at:
        return _link("immediate_action", "It is over, so there is nothing to contain")
    if not plan.immediate_actions:
        return _link("immediate_action", "No containment is known for this incident", known=False)
    containments = [action for action in plan.immediate_actions if UNKNOWN not in action.addresses]
    told = [
        text
        for each in containments[:1]
        for text in (f"Until a repair holds: {each.action}", _price(each, words), assumptions(each))
    ]
    told += [each.description for each in plan.immediate_actions if each not in containments]
    return _link("immediate_action", *told)


def _responsive_action(plan: Plan, words: Words) -> Link:
    if not plan.actions:
        return _link("responsive_action", "No repair can be recommended", plan.method, known=False)
    best, *rest = plan.actions
    is_doubtful = all(map(w.is_long_shot, plan.actions))
    advice = f"Try “{best.action}” first"
    if is_doubtful:
        advice = f"No known repair is likely to help. The first to try is “{best.action}”"
    elif plan.diagnosis.incident.ended_at:
        advice = f"The best known repair is “{best.action}”"
    elif plan.no_action.is_cheaper:
        advice = f"Doing nothing is cheaper than any known repair. The best is “{best.action}”"
    return _link(
        "responsive_action",
        _unanswered(plan),
        advice + w.chance(best),
        _price(best, words) or "No case says what it costs",
        assumptions(best),
        *(action.disagreement and f"On “{action.action}”: {action.disagreement}" for action in plan.actions),
        *(f"Next best is “{action.action}”{w.chance(action)}" for action in rest[:1]),
        known=not is_doubtful,
    )


def _unanswered(plan: Plan) -> str:
    named = plan.diagnosis.closed_as if plan.diagnosis.verdict else None
    if not named or fold(named) == UNKNOWN or any(named in action.addresses for action in plan.actions):
        return ""
    return f"No repair is known to fix “{named}”, so these are for other causes"


def _price(action: Action, words: Words) -> str:
    price = words.price(action)
    return price and f"Expect {'a cost of ' if action.cost else ''}{price}"


def _projected_objectives(plan: Plan, words: Words) -> Link:
    incident, loss = plan.diagnosis.incident, plan.no_action
    so_far = "" if loss.cost_so_far is None else words.money(loss.cost_so_far)
    if incident.ended_at is not None:
        cost = f"It cost about {so_far}" if so_far else UNPRICED
        return _link("projected_objectives", f"It ended on {words.time(incident.ended_at)}", cost)
    hopes = _projection(plan.actions[0], incident) if plan.actions else []
    hopes = hopes or _recoveries(incident)
    told = hopes or ["No objective can be projected"]
    if loss.cost_per_hour is None:
        return _link("projected_objectives", *told, UNPRICED, known=bool(hopes))
    cost = f"Doing nothing costs {words.money(loss.cost_per_hour)} for each hour that it is present"
    payback = plan.actions[0].payback_hours if plan.actions and not loss.is_cheaper else None
    return _link(
        "projected_objectives",
        *told,
        cost + (f", {so_far} so far" if so_far else ""),
        "" if payback is None else f"The repair should pay for itself in {w.duration(timedelta(hours=payback))}",
    )


def _projection(action: Action, incident: Incident) -> list[str]:
    if action.projection is None:
        return []
    readings = {symptom.metric: w.reading(symptom) for symptom in incident.symptoms}
    values = [_reaching(each, readings.get(each.metric, w.number)) for each in action.projection.objectives]
    condition = f"With “{action.action}”" if action.simulation else f"If “{action.action}” works"
    return [f"{condition}, {w.listing(values, 3)}", action.projection.text]


def _recoveries(incident: Incident) -> list[str]:
    """For want of a repair with a projection."""
    values = [
        _reaching(Projected.of(each, each.expected), w.reading(each))
        if each.against == "normal"
        else f"{each.metric} is still short of the {each.against} of {w.reading(each)(each.expected)}"
        for each in incident.symptoms
        if each.worse
    ]
    return [f"If a repair restores the normal, {w.listing(values, 3)}"] if values else []


def _reaching(projected: Projected, value: Callable[[float], str]) -> str:
    text = f"{projected.metric} comes to about {value(projected.value)}"
    if projected.objective is None:
        return text
    return (
        f"{text} ({'meeting' if projected.meets else 'still short of'} the objective of {value(projected.objective)})"
    )
