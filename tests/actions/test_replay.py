import io
from functools import partial
from threading import Event

import numpy as np
import pytest

from fleetwhy_actions.simulation import apart
from fleetwhy_actions.simulation.graphs import Graph
from fleetwhy_actions.simulation.inquiry import TARGET, Corrected, Findings, Inquiry, ModelFile, Retrained
from fleetwhy_actions.simulation.judging import Judge
from fleetwhy_actions.simulation.remedies import one_by_one
from fleetwhy_edge.commands.fit import check_fit
from fleetwhy_edge.runner import open_session
from fleetwhy_generator import generate
from fleetwhy_runtime.model_file import describe
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Request
from tests.actions.parts import CLASSES, RIGHT, WRONG, endless, linear, parts, sampled
from tests.rootcause.events import at

GOOD, BAD = linear(), linear(WRONG)


def simulate(asked):
    return Findings.joined(one_by_one(asked))


def file(content, name="v"):
    return ModelFile(model=describe(content, name, "added", "ada", at(0)), content=content)


def inquiry(folder, running, draw, rows=600, before=None, classes=(), batch=60, **more):
    phases = (before or (running, parts(1), 120)), (running, draw, rows)
    healthy, samples = sampled(folder, *phases, classes=classes, batch=batch)
    return Inquiry(samples=samples, healthy=healthy, running=file(running), time=at(0), **more)


def found(findings, remedy):
    assert remedy not in findings.obstacles
    return next(each for each in findings.simulations if each.remedy == remedy)


def accuracy(content, draw):
    rows, labels = draw(5000)
    return np.mean(open_session(content).run(None, {"readings": rows})[0] == labels)


@pytest.fixture(scope="module")
def rollout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rollout")
    return inquiry(folder, BAD, parts(), before=(GOOD, parts(1), 120), previous=file(GOOD, "v1"), wants_training=True)


def test_the_previous_model_is_replayed_and_then_achieves_its_figure(rollout):
    findings = simulate(rollout)
    back = found(findings, "previous_model")
    score = back.scores[0]
    assert (back.instruction.model, back.judged, back.fitted) == (rollout.previous.model.hash, 300, 0)
    assert (back.start, back.end) == (rollout.samples[300].time, rollout.samples[-1].time)
    assert (score.before, score.after) == pytest.approx((accuracy(BAD, parts(2)), accuracy(GOOD, parts(2))), abs=0.05)
    assert score.low < score.after < score.high
    assert (back.mended - back.spoilt) / back.judged == pytest.approx(score.after - score.before, abs=1e-3)
    assert back.examples[0].after == back.examples[0].label != back.examples[0].before
    assert back.similarity.score > 0.95
    assert findings.training is None
    assert "restores the accuracy already" in findings.obstacles["retrained"]


def test_the_best_stored_model_that_fits_is_taken(rollout):
    others = [file(linear((1, 0, 0, 0)), "half"), file(linear(form="scores"), "other outputs"), file(GOOD, "whole")]
    best = found(simulate(rollout.model_copy(update={"others": others})), "stored_model")
    assert (best.target, best.fitted, best.judged) == ("model 'whole'", 300, 300)
    assert "best of 2 stored models" in best.method


def test_choosing_among_many_useless_models_does_not_inflate_the_figure(tmp_path):
    """Labels that no reading tells: the best of 30 looks good on the samples that chose it, and only there."""
    rng, noise = np.random.default_rng(0), parts(weights=(0, 0, 0, 0))
    others = [file(linear(rng.normal(size=4), rng.normal())) for _ in range(30)]
    whole = inquiry(tmp_path, GOOD, noise, 1200, others=others)
    pieces = (
        whole.model_copy(update={"samples": whole.samples[n : n + 120], "running": None}) for n in range(0, 1200, 120)
    )
    figures = [each.scores[0].after for piece in pieces for each in simulate(piece).simulations]
    assert len(figures) > 5
    assert np.mean(figures) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(("form", "classes"), [("map", ()), ("scores", CLASSES)])
def test_a_threshold_undoes_a_bias(tmp_path, form, classes):
    moved = found(simulate(inquiry(tmp_path, linear(bias=0.7, form=form), parts(), classes=classes)), "threshold")
    assert moved.scores[0].before < 0.87 < 0.92 < moved.scores[0].after
    assert moved.instruction.threshold > 0.85 if moved.instruction.label == "OK" else moved.instruction.threshold < 0.15


@pytest.mark.parametrize(
    ("distort", "least"),
    [
        (lambda rows: rows * [4, 1, 1, 1] + [3, 0, 0, 0], 0.9),
        (lambda rows: 0.3 * rows + 1, 0.9),
        (lambda rows: rows * [np.nan, 1, 1, 1], 0.68),
    ],
    ids=["one sensor", "all", "dead sensor"],
)
def test_corrected_inputs_come_as_a_model_that_a_device_takes(tmp_path, distort, least):
    findings = simulate(inquiry(tmp_path, GOOD, parts(distort=distort)))
    score, (made,) = found(findings, "corrected_inputs").scores[0], findings.made
    check_fit(open_session(GOOD), open_session(made.content))
    assert score.before + 0.15 < score.after > least
    assert score.after == pytest.approx(accuracy(made.content, parts(2, distort=distort)), abs=0.05)


def test_a_model_that_takes_one_row_is_replayed_and_corrected(tmp_path):
    single = linear(rows=1)
    findings = simulate(inquiry(tmp_path, single, parts(distort=lambda rows: rows + 2), 200, batch=1))
    assert found(findings, "corrected_inputs").scores[0].after > 0.85


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """What the generator makes of a table, once for each kind of target."""
    known = {}

    def trained(training):
        import polars as pl

        key = str(pl.read_parquet(io.BytesIO(training.table))[TARGET].min())
        if key not in known:
            (path := tmp_path_factory.mktemp("table") / "rows.parquet").write_bytes(training.table)
            result = generate(path, Request(target=TARGET, cores=1, most_combinations=1), Project())
            known[key] = result.models[result.ranking.combinations[0].id]
        return Retrained(content=known[key], title="it", rows=training.rows, until=training.until)

    return trained


@pytest.mark.parametrize(
    ("form", "answers", "named"),
    [
        ("map", CLASSES, ()),
        ("scores", (0, 1), CLASSES),
        ("logits", CLASSES, CLASSES),
        ("probability", CLASSES, CLASSES),
        ("amount", (), ()),
    ],
)
def test_a_retrained_model_has_the_running_ones_interface_and_is_judged_on_unseen_samples(
    tmp_path, trained, form, answers, named
):
    running, labels = linear(RIGHT, form=form, classes=answers or CLASSES, name="x"), named or answers
    before = running, parts(1, classes=labels), 60
    asked = inquiry(tmp_path, running, parts(weights=WRONG, classes=labels), 840, before, named, wants_training=True)
    training = simulate(asked).training
    findings = simulate(asked.model_copy(update={"retrained": trained(training), "wants_training": False}))
    new = found(findings, "retrained")
    check_fit(open_session(running), open_session(findings.made[-1].content))
    assert new.start > training.until
    assert new.scores[0].gain(new.scores[0].after) > 0.25


def test_samples_that_are_unlike_the_newest_say_so(tmp_path):
    old, new = sampled(tmp_path, (BAD, parts(), 120), (BAD, parts(distort=lambda rows: rows + np.eye(4)[2] * 3), 120))
    waiting = [each.model_copy(update={"label": None}) for each in new]
    (back,) = simulate(Inquiry(samples=[*old, *waiting], previous=file(GOOD), time=at(0))).simulations
    assert back.similarity.score < 0.8
    assert "'readings[2]' differs most" in back.similarity.text


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda sample: {"tensors": {}}, "whole inputs"),
        (lambda sample: {"label": None}, "0 can be replayed"),
        (
            lambda sample: {"tensors": {"readings": sample.tensors["readings"].model_copy(update={"data": "AAAA"})}},
            "damaged",
        ),
        (lambda sample: {"tensors": {"other": sample.tensors["readings"]}}, "cannot take the samples"),
    ],
)
def test_what_cannot_be_replayed_gives_the_reason(rollout, spoil, reason):
    samples = [each.model_copy(update=spoil(each)) for each in rollout.samples]
    findings = simulate(rollout.model_copy(update={"samples": samples}))
    assert findings.simulations == ()
    assert reason in findings.obstacles["previous_model"]


def swelling():
    """It fills 600 MB, and then never answers."""
    graph = Graph(endless())
    step = partial(graph.step, in_front=True)
    size = step("Mul", step("Sign", step("Shape", "readings")), np.array([15_000, 10_000]))
    graph.rename("b", step("Add", "b", step("ReduceMax", step("ConstantOfShape", size), keepdims=0)))
    return graph.content()


@pytest.mark.parametrize(
    ("spoilt", "limit", "reason"),
    [(endless, ("CALL_SECONDS", 2), "no answer in 2 s"), (swelling, ("MOST_MEGABYTES", 400), "more than 400 MB")],
)
def test_a_stored_model_that_hangs_or_swells_is_left_out_and_the_others_are_judged(
    rollout, monkeypatch, spoilt, limit, reason
):
    monkeypatch.setattr(apart, *limit)
    bad, good = file(spoilt()), file(GOOD)
    findings = apart.simulate_apart(rollout.model_copy(update={"others": [bad, good]}), Event())
    assert found(findings, "stored_model").instruction.model == good.model.hash
    assert list(findings.barred) == [bad.model.hash]
    assert reason in findings.barred[bad.model.hash]


def test_a_service_that_stops_ends_the_replay_and_bars_no_model(rollout):
    (stopped := Event()).set()
    findings = apart.simulate_apart(rollout.model_copy(update={"others": [file(endless())]}), stopped)
    assert ("did not end" in findings.obstacles["stored_model"], findings.barred) == (True, {})


def test_a_few_samples_that_are_all_right_leave_doubt(rollout):
    judge = Judge(rollout.samples[:20], "NOK")
    accuracy, f1 = judge.scores(judge.labels, {})
    assert f1.low < accuracy.low < 0.93 < accuracy.after == accuracy.high == 1


@pytest.mark.parametrize("knows_running", [True, False])
def test_a_previous_model_that_a_device_would_refuse_is_noted(rollout, knows_running):
    unfit = {"previous": file(linear(form="scores")), "running": rollout.running if knows_running else None}
    findings = simulate(rollout.model_copy(update=unfit))
    assert "does not fit" in findings.obstacles["previous_model"]
    assert findings.refuses_previous


def test_a_correction_that_still_works_is_not_made_again(tmp_path):
    whole = inquiry(tmp_path, GOOD, parts(distort=lambda rows: rows + 2))
    first = simulate(whole.model_copy(update={"samples": whole.samples[:360]}))
    kept = Corrected(file=first.made[0], simulation=found(first, "corrected_inputs"))
    again = simulate(whole.model_copy(update={"corrected": kept}))
    later = found(again, "corrected_inputs")
    assert (again.made, later.instruction, later.judged) == ((), kept.simulation.instruction, 300)


def test_a_correction_that_helps_only_where_it_was_fitted_is_not_stored(tmp_path):
    phases = (GOOD, parts(1), 120), (GOOD, parts(distort=lambda rows: rows + 2), 120), (GOOD, parts(2), 120)
    healthy, moved, mended = sampled(tmp_path, *phases)
    findings = simulate(Inquiry(samples=moved + mended, healthy=healthy, running=file(GOOD), time=at(0)))
    assert "did not clearly help" in findings.obstacles["corrected_inputs"]
    assert findings.made == ()
