"""The explainer stage: remembers what stands for each incident, and assembles the report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fleetwhy_explainer.chain import causal_chain, title
from fleetwhy_explainer.timeline import timeline, verdict
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.diagnosis import Diagnosis
from fleetwhy_schemas.plan import Plan
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.quiet import Quiet
from fleetwhy_schemas.report import CauseRanking, ExplainedIncident, FirstDiagnosis, Moment, Report, worst_first

_MOST_RANKINGS = 100
"""A pattern is ranked at each occurrence, for years. Its first ranking and its latest are kept."""


@dataclass
class _History:
    diagnosis: Diagnosis
    verdicts: list[Moment]
    rankings: list[CauseRanking] = field(default_factory=list)


class Explainer:
    """Takes plans in event-time order. The latest plan of an incident stands; redelivery changes nothing."""

    def __init__(self, project: Project) -> None:
        if project.window is None:
            raise ValueError("The explainer needs a project whose window is filled in")
        self._project = project
        self._window = project.window
        self._words = Words(project)
        self._histories: dict[str, _History] = {}
        self._latest: dict[str, Plan] = {}
        self._first: dict[str, FirstDiagnosis] = {}

    def feed(self, plans: Iterable[Plan]) -> None:
        for plan in plans:
            if self.note(plan.diagnosis):
                incident = plan.diagnosis.incident
                self._latest[incident.id] = plan
                if incident.id not in self._first or incident.is_early(self._window):
                    first = FirstDiagnosis(causal_factors=plan.diagnosis.causal_factors, actions=plan.actions)
                    self._first[incident.id] = first

    def note(self, diagnosis: Diagnosis) -> bool:
        """Add it to the incident's history, for which a bare one will do. False if it is out of date."""
        time, history = diagnosis.incident.as_of, self._histories.get(diagnosis.incident.id)
        if history is None:
            history = self._histories[diagnosis.incident.id] = _History(diagnosis, verdict(diagnosis, None))
        if time < history.diagnosis.incident.as_of:
            return False
        history.verdicts += [each for each in verdict(diagnosis, history.diagnosis) if each not in history.verdicts]
        history.diagnosis = diagnosis
        confidences = tuple((factor.cause, factor.confidence) for factor in diagnosis.causal_factors)
        if not history.rankings or history.rankings[-1].confidences != confidences:
            history.rankings.append(CauseRanking(time=time, confidences=confidences))
        del history.rankings[1 : 1 - _MOST_RANKINGS], history.verdicts[1 : 1 - _MOST_RANKINGS]
        return True

    def report(self, notices: Sequence[str] = (), quiet: Sequence[Quiet] = ()) -> Report:
        incidents = sorted(map(self._explain, self._latest.values()), key=worst_first)
        return Report(
            project=self._project.name,
            timezone=self._project.timezone,
            currency=self._project.currency,
            notices=tuple(notices),
            quiet=tuple(quiet),
            incidents=tuple(incidents),
        )

    def _explain(self, plan: Plan) -> ExplainedIncident:
        incident = plan.diagnosis.incident
        history = self._histories[incident.id]
        return ExplainedIncident(
            **vars(incident),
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
            first_diagnosis=self._first[incident.id],
            chain=causal_chain(plan, self._words),
            timeline=timeline(incident, history.verdicts),
        )
