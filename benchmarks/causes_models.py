"""For `benchmarks.causes`: scikit-learn's models beside the ranking, and how well confidences hold."""

import math

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline

from fleetwhy_rootcause.history import History
from fleetwhy_runtime.ordering import in_order
from fleetwhy_schemas.fleet import Case
from fleetwhy_schemas.names import fold

_EDGES = (0.01, 0.1, 0.3, 0.5, 0.7, 0.85, 0.95, 1.0)
_FEWEST = 10


def claims(pairs) -> list[tuple[float, bool]]:
    """Each listed cause from tickets: its confidence, and whether it was the true one."""
    factors = ((fault, factor) for fault, each in pairs if each for factor in each.causal_factors)
    return [(f.confidence, fold(f.cause) == fault["cause"]) for fault, f in factors if f.source == "cases"]


def compare(scored, row, share) -> None:
    """On the incidents that paged, with all tickets. Every model gets the evidence that the ranking gets."""
    leads = {}
    for number, (plant, _, pairs) in enumerate(scored):
        pairs = [(fault, each) for fault, each in pairs if each]
        for model, chances in _chances(plant, [each for _, each in pairs]).items():
            for (fault, _), own in zip(pairs, chances, strict=True):
                best = max(own, key=own.get)
                leads.setdefault(model, []).append((number, own[best], best == fault["cause"], fault["in_history"]))
    plants, confidence, right, known = map(np.array, zip(*leads["fleetwhy"], strict=True))
    if len(scored) > 1:
        isotonic = IsotonicRegression(out_of_bounds="clip")
        refitted = cross_val_predict(isotonic, confidence, right.astype(float), groups=plants, cv=LeaveOneGroupOut())
        leads["fleetwhy, recalibrated on the other plants"] = list(zip(plants, refitted, right, known, strict=True))
    print()
    row("Model", "Likeliest known cause is right", "New cause gets under 0.5", "Brier score")
    row(*["---"] * 4)
    for model, own in leads.items():
        _, confidence, right, known = map(np.array, zip(*own, strict=True))
        row(model, share(right[known]), share(confidence[~known] < 0.5), f"{np.mean((confidence - right) ** 2):.3f}")


def _chances(plant, diagnoses) -> dict[str, list[dict[str, float]]]:
    history = History(plant.project)
    for event in in_order(plant.events, plant.cases):
        (history.close if isinstance(event, Case) else history.observe)(event)
    cases = [(seen.early, fold(case.cause)) for case in plant.cases if (seen := history.snapshots_of(case.id))]
    asked = [_inputs(history.vocabulary.describe(each.incident)) for each in diagnoses]
    ours = [{fold(f.cause): f.confidence for f in each.causal_factors if f.source == "cases"} for each in diagnoses]
    chances = {"fleetwhy": ours}
    models = {
        "logistic regression": LogisticRegression(C=3, max_iter=1000),
        "random forest": RandomForestClassifier(random_state=0),
    }
    for name, model in models.items():
        pipeline = make_pipeline(DictVectorizer(sparse=False), model)
        pipeline.fit([_inputs(features) for features, _ in cases], [cause for _, cause in cases])
        chances[name] = [dict(zip(pipeline.classes_, each, strict=True)) for each in pipeline.predict_proba(asked)]
    chances["fleetwhy and the forest, 3 to 1"] = [
        {cause: 0.75 * own.get(cause, 0) + 0.25 * chance for cause, chance in forest.items()}
        for own, forest in zip(ours, chances["random forest"], strict=True)
    ]
    return chances


def _inputs(features) -> dict[str, float]:
    """Proportions, since severity says little about the cause."""
    shifts = features.incident.signature
    length = math.hypot(*shifts.values()) or 1
    return {m: 3 * shift / length for m, shift in shifts.items()} | {" ".join(t): x for t, x in features.traits.items()}


def calibration_plot(by_tickets) -> str:
    """An SVG of how often a cause was right, against its confidence."""

    def at(confidence, right):
        return f"{50 + 300 * confidence:.0f},{320 - 300 * right:.0f}"

    def text(x, y, words, more='text-anchor="middle"'):
        return f'<text x="{x:.0f}" y="{y:.0f}" {more}>{words}</text>'

    parts = [
        '<rect width="380" height="370" fill="white"/>',
        f'<path d="M{at(0, 1)} L{at(0, 0)} L{at(1, 0)} M{at(0, 0)} L{at(1, 1)}" fill="none" stroke="#aaa"/>',
        text(200, 358, "Confidence (synthetic plants)"),
        text(-170, 14, "Share that was right", 'text-anchor="middle" transform="rotate(-90)"'),
    ]
    for tick in (0, 0.25, 0.5, 0.75, 1):
        parts += [text(50 + 300 * tick, 336, tick), text(45, 324 - 300 * tick, tick, 'text-anchor="end"')]
    for place, (tickets, colour) in enumerate(zip(by_tickets, ("#d55e00", "#009e73", "#0072b2"), strict=True)):
        confidence, right = np.array(by_tickets[tickets]).T
        bins = np.digitize(confidence, _EDGES)
        full = [bins == index for index in range(1, len(_EDGES)) if (bins == index).sum() >= _FEWEST]
        points = [at(confidence[each].mean(), right[each].mean()) for each in full]
        parts.append(f'<polyline points="{" ".join(points)}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle r="3" transform="translate({point})" fill="{colour}"/>' for point in points]
        parts.append(text(215, 270 + 17 * place, f"Tickets per cause: {tickets or 'all'}", f'fill="{colour}"'))
    head = '<svg xmlns="http://www.w3.org/2000/svg" width="380" height="370" font-family="sans-serif" font-size="12">'
    return "\n".join([head, *parts, "</svg>\n"])
