"""The causal chain in the order in which it happened and became known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime

from fleetwhy_explainer import words as w
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.incident import Incident
from fleetwhy_schemas.report import Moment


def verdict(diagnosis: Diagnosis, before: Diagnosis | None) -> list[Moment]:
    """What is news in a diagnosis: another leading causal factor, or a closed ticket."""
    time, best = diagnosis.incident.as_of, diagnosis.causal_factors[0]
    news = []
    if before is None or before.causal_factors[0].cause != best.cause:
        text = f"Leading causal factor: {best.cause} ({w.percent(best.confidence)})"
        news.append(Moment(time=time, kind="diagnosed", text=text))
    closed = diagnosis.closed_as, diagnosis.verdict
    if diagnosis.closed_as and (before is None or (before.closed_as, before.verdict) != closed):
        time = diagnosis.verdict.time if diagnosis.verdict else time
        news.append(Moment(time=time, kind="closed", text=_closed(diagnosis)))
    return news


def _closed(diagnosis: Diagnosis) -> str:
    if diagnosis.verdict:
        return f"{diagnosis.verdict.by} named the cause: “{diagnosis.closed_as}”"
    if diagnosis.undated:
        return f"A ticket names “{diagnosis.closed_as}”. It has no closing time, so it counts from here"
    return f"Ticket closed as “{diagnosis.closed_as}”"


def timeline(incident: Incident, verdicts: Iterable[Moment]) -> tuple[Moment, ...]:
    return tuple(sorted([*_course(incident), *verdicts], key=lambda moment: moment.time))


def _course(incident: Incident) -> Iterator[Moment]:
    for change in reversed(incident.changes):
        yield Moment(time=change.time, kind="change", text=f"{w.change(change)} on {w.listing(change.devices)}")
    started = "Reports stop" if incident.shape == "silence" else "Symptoms begin"
    yield Moment(time=incident.started_at, kind="started", text=started)
    yield Moment(time=incident.opened_at, kind="paged", text=incident.reason)
    latecomers: dict[datetime, list[str]] = defaultdict(list)
    for device, time in sorted(incident.joined_at.items()):
        if time > incident.opened_at:
            latecomers[time].append(device)
    for time, devices in latecomers.items():
        yield Moment(time=time, kind="joined", text=f"Also on {w.listing(devices)}")
    if incident.ended_at is not None:
        yield Moment(time=incident.ended_at, kind="ended", text="The incident is over")
