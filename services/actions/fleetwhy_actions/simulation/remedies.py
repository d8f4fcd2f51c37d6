"""The five actions that can be simulated. Each raises ValueError, with the reason, where it cannot."""

from collections import Counter
from collections.abc import Callable, Iterator

from fleetwhy_actions.simulation.bench import Bench
from fleetwhy_actions.simulation.correction import corrections
from fleetwhy_actions.simulation.inquiry import FEWEST_SAMPLES, Findings, Inquiry, ModelFile
from fleetwhy_actions.simulation.judging import Judge
from fleetwhy_actions.simulation.replay import Replay, answers_in
from fleetwhy_actions.simulation.retraining import Interface
from fleetwhy_edge.commands.fit import check_fit
from fleetwhy_edge.reading.rows import Array
from fleetwhy_edge.threshold import apply_threshold
from fleetwhy_runtime.model_file import describe
from fleetwhy_schemas import wording as w
from fleetwhy_schemas.command import SetThreshold, SwitchModel
from fleetwhy_schemas.simulation import Remedy, Simulation
from fleetwhy_schemas.typed_names import quote

_THRESHOLDS = sorted(
    (0.001, 0.003, 0.01, 0.02, *(step / 20 for step in range(1, 20)), 0.98, 0.99, 0.997, 0.999),
    key=lambda threshold: abs(threshold - 0.5),
)
"""Of equally good ones, the mildest wins."""
_MOST_CLASSES = 10
_FEWEST_TO_TRAIN = 50
_RESTORED = 0.8
"""Retraining is dear, so it is left out once something else wins back this share of the loss."""
_GOOD_ENOUGH = 0.9
"""An earlier correction stands while it gains this share of what a new one would, so the store does not fill up."""


def one_by_one(inquiry: Inquiry) -> Iterator[Findings]:
    try:
        remedies = _Remedies(Bench(inquiry))
    except ValueError as error:
        yield Findings.none(str(error))
    else:
        yield from remedies.findings()


class _Remedies:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._inquiry = bench, bench.inquiry
        self._simulations: list[Simulation] = []
        self._news: dict[str, object] = {}
        """What the remedy at hand has to say besides its simulation."""
        self._replay = Replay(self._inquiry.running.content) if self._inquiry.running else None

    def findings(self) -> Iterator[Findings]:
        # Retraining comes last, since it depends on what the others achieve.
        ways: dict[Remedy, Callable[[], Simulation]] = {
            "previous_model": self._previous,
            "threshold": self._threshold,
            "corrected_inputs": self._corrected,
            "stored_model": self._stored,
            "retrained": self._retrained,
        }
        for remedy in filter(self._inquiry.remedies.__contains__, ways):
            self._news = {}
            try:
                self._simulations.append(ways[remedy]())
                found = Findings(simulations=(self._simulations[-1],))
            except ValueError as error:
                found = Findings(obstacles={remedy: str(error)})
            yield found.model_copy(update=self._news)

    def _previous(self) -> Simulation:
        if (previous := self._inquiry.previous) is None:
            raise ValueError("no change of model is on record before it, or the earlier model is not in the store")
        try:
            self._open(previous)
        except ValueError:
            self._news["refuses_previous"] = previous.model.hash not in self._inquiry.barred  # a device has run it
            raise
        return self._switch("previous_model", previous, "It ran before the change.", self._bench.latest())

    def _stored(self) -> Simulation:
        if not self._inquiry.others:
            raise ValueError("the store holds no other model with the same inputs")
        earlier, later = self._bench.halves()
        best, n = self._bench.best(
            self._inquiry.others, lambda each: self._open(each).answers(earlier.samples), earlier
        )
        return self._switch(
            "stored_model", best, _chosen(w.count(n, "stored model"), earlier), later, len(earlier.samples)
        )

    def _threshold(self) -> Simulation:
        _, replay = self._running()
        (earlier, later), classes = self._bench.halves(), self._bench.labelled[0].classes
        if earlier.has_amounts:
            raise ValueError("a model of amounts has no threshold")
        outputs, wrong = replay.outputs(earlier.samples), earlier.labels != earlier.before
        confused = Counter([*earlier.labels[wrong].tolist(), *earlier.before[wrong].tolist()]).most_common(
            _MOST_CLASSES
        )
        choices = (SetThreshold(label=label[:100], threshold=each) for each in _THRESHOLDS for label, _ in confused)
        best, n = self._bench.best(
            choices, lambda each: answers_in(apply_threshold(outputs, each, classes), classes), earlier
        )
        answers = answers_in(apply_threshold(replay.outputs(later.samples), best, classes), classes)
        words = f"a threshold of {best.threshold:g} for {quote(best.label)}", _chosen(w.count(n, "threshold"), earlier)
        latency = replay.latency_ms(later.samples[0])
        return self._bench.report("threshold", best, words, later, answers, latency, len(earlier.samples))

    def _corrected(self) -> Simulation:
        (running, _), (earlier, later) = self._running(), self._bench.halves()
        if len(self._bench.healthy) < FEWEST_SAMPLES:
            raise ValueError(f"it takes {FEWEST_SAMPLES} samples from before the incident, to know the inputs' levels")
        choices = corrections(running.content, earlier.samples, self._bench.healthy)
        (what, content), n = self._bench.best(choices, lambda each: Replay(each[1]).answers(earlier.samples), earlier)
        if (kept := self._inquiry.corrected) and kept.simulation.start <= later.samples[0].time:
            old, new = (
                earlier.gain(Replay(each).answers(earlier.samples), self._inquiry.aims)
                for each in (kept.file.content, content)
            )
            if old >= _GOOD_ENOUGH * new:
                was = kept.simulation
                return self._switch("corrected_inputs", kept.file, was.method, later, was.fitted)
        method = f"It has {what}, to the levels from before the incident. {_chosen(w.count(n, 'correction'), earlier)}"
        file = self._file(content, f"{running.model.name[:80]} with corrected inputs")
        simulation = self._switch("corrected_inputs", file, method, later, len(earlier.samples))
        if not any(min(each.gain(each.low), each.gain(each.high)) > 0 for each in simulation.scores):
            raise ValueError(f"the best correction did not clearly help on {len(later.samples):,} later samples")
        self._news["made"] = (file,)
        return simulation

    def _retrained(self) -> Simulation:
        (running, _), (earlier, later) = self._running(), self._bench.halves()
        interface, retrained = Interface(running.content, earlier.samples), self._inquiry.retrained
        why = self._why_not_train(earlier)
        if not why and self._inquiry.wants_training:
            # The healthy samples keep rare classes in mind, but must not drown the present.
            old = self._bench.known_healthy[-max(len(earlier.samples) // 2, 1) :]
            self._news["training"] = interface.training(self._bench.judge([*old, *earlier.samples]))
        if retrained is None:
            raise ValueError(why or "the generator has not trained a model yet")
        unseen = [each for each in later.samples if each.time > retrained.until]
        if len(unseen) < FEWEST_SAMPLES:
            raise ValueError("too few labelled samples have come since the model was trained")
        file = self._file(interface.adapt(retrained.content), f"{running.model.name[:80]} retrained")
        method = f"The generator trained it ({retrained.title}) on {retrained.rows:,} earlier samples."
        simulation = self._switch("retrained", file, method, self._bench.judge(unseen), retrained.rows)
        self._news["made"] = (file,)
        return simulation

    def _why_not_train(self, earlier: Judge) -> str:
        if len(earlier.samples) < _FEWEST_TO_TRAIN:
            return f"it takes {2 * _FEWEST_TO_TRAIN} labelled samples"
        for each in self._simulations:
            score = each.scores[0]
            if score.healthy is not None and score.gain(score.after) >= _RESTORED * score.gain(score.healthy) > 0:
                return f"{each.target} restores the {score.metric} already"
        if self._bench.known_healthy:
            healthy = self._bench.judge(self._bench.known_healthy)
            score = earlier.scores(earlier.before, healthy.figures(healthy.before))[0]
            if score.gain(score.healthy or 0) <= (score.high - score.low) / 2 and "f1" not in self._inquiry.aims:
                return "the model's answers are no worse than before the incident"
        return ""

    def _running(self) -> tuple[ModelFile, Replay]:
        if self._inquiry.running is None or self._replay is None:
            raise ValueError("the devices do not all run one model that is in the store")
        return self._inquiry.running, self._replay

    def _open(self, file: ModelFile) -> Replay:
        """A device would refuse what does not fit."""
        try:
            replay = Replay(file.content)
            if self._replay:
                with replay.running():
                    check_fit(self._replay.session, replay.session)
            # The samples show what the program reads, also where its model is not in the store.
            if lacking := set(self._bench.labelled[-1].outputs) - {each.name for each in replay.session.get_outputs()}:
                raise ValueError(f"it has no output {quote(min(lacking))}")
        except ValueError as error:
            raise ValueError(f"{quote(file.model.name)} does not fit; {error}") from None
        return replay

    def _file(self, content: bytes, name: str) -> ModelFile:
        return ModelFile(model=describe(content, name, "simulated", "", self._inquiry.time), content=content)

    def _switch(self, remedy: Remedy, file: ModelFile, method: str, judge: Judge, fitted: int = 0) -> Simulation:
        replay, instruction = self._open(file), SwitchModel(model=file.model.hash)
        answers: Array = replay.answers(judge.samples)
        words, latency = (f"model {quote(file.model.name)}", method), replay.latency_ms(judge.samples[0])
        return self._bench.report(remedy, instruction, words, judge, answers, latency, fitted)


def _chosen(among: str, earlier: Judge) -> str:
    return f"It was the best of {among} on {len(earlier.samples):,} earlier samples, and is judged on later ones."
