"""The explainer stage: remembers what stands for each incident, and assembles the report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from fleetwhy_explainer.chain import causal_chain, title
from fleetwhy_explainer.timeline import timeline, verdict
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.incident import SETTLE_WINDOWS
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.quiet import Quiet
from fleetwhy_schemas.report import CauseRanking, ExplainedIncident, FirstDiagnosis, Moment, Report, worst_first


@dataclass
class _History:
    first: Plan
    latest: Plan
    verdicts: list[Moment] = field(default_factory=list)
    rankings: list[CauseRanking] = field(default_factory=list)

    def note_ranking(self) -> None:
        confidences = tuple((factor.cause, factor.confidence) for factor in self.latest.diagnosis.causal_factors)
        if not self.rankings or self.rankings[-1].confidences != confidences:
            self.rankings.append(CauseRanking(time=_as_of(self.latest), confidences=confidences))


class Explainer:
    """Takes plans in event-time order. The latest plan of an incident stands; redelivery changes nothing."""

    def __init__(self, project: Project) -> None:
        if project.window is None:
            raise ValueError("The explainer needs a project whose window is filled in")
        self._project = project
        self._settling = SETTLE_WINDOWS * project.window
        self._words = Words(project)
        self._histories: dict[str, _History] = {}

    def feed(self, plans: Iterable[Plan]) -> None:
        for plan in plans:
            incident = plan.diagnosis.incident
            history = self._histories.get(incident.id)
            if history is None:
                history = self._histories[incident.id] = _History(plan, plan, verdict(plan.diagnosis, None))
            elif incident.as_of >= _as_of(history.latest):
                news = verdict(plan.diagnosis, history.latest.diagnosis)
                history.verdicts += [moment for moment in news if moment not in history.verdicts]
                history.latest = plan
                if incident.as_of <= incident.opened_at + self._settling:
                    history.first = plan
            history.note_ranking()

    def report(self, notices: Sequence[str] = (), quiet: Sequence[Quiet] = ()) -> Report:
        incidents = sorted(map(self._explain, self._histories.values()), key=worst_first)
        return Report(
            project=self._project.name,
            timezone=self._project.timezone,
            currency=self._project.currency,
            notices=tuple(notices),
            quiet=tuple(quiet),
            incidents=tuple(incidents),
        )

    def _explain(self, history: _History) -> ExplainedIncident:
        plan, first = history.latest, history.first
        incident = plan.diagnosis.incident
        return ExplainedIncident(
            **dict(incident),
            title=title(incident),
            metrics=tuple(symptom.metric for symptom in sorted(incident.symptoms, key=lambda s: -abs(s.shift))),
            causal_factors=plan.diagnosis.causal_factors,
            causal_factors_method=plan.diagnosis.method,
            check=plan.diagnosis.check,
            rankings=tuple(history.rankings),
            closed_as=plan.diagnosis.closed_as,
            verdict=plan.diagnosis.verdict if plan.diagnosis.closed_as else None,  # a false alarm names no cause
            actions=plan.actions,
            actions_method=plan.method,
            immediate_actions=plan.immediate_actions,
            no_action=plan.no_action,
            first_diagnosis=FirstDiagnosis(causal_factors=first.diagnosis.causal_factors, actions=first.actions),
            chain=causal_chain(plan, self._words),
            timeline=timeline(incident, history.verdicts),
        )


def _as_of(plan: Plan) -> datetime:
    return plan.diagnosis.incident.as_of
