"""The plots of a combination, in the form that `plots.js` draws. A colour is a variable of the style sheet."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any, NamedTuple

from fleetwhy_schemas.ranking import Evidence, Points, Ranking

DASHES = ("99,0", "7,3", "2,2", "8,2,2,2", "12,4", "2,5", "4,4", "8,2,2,2,2,2")
"""One for each colour of `choosing.css`, so that nobody needs those. Of more classes, the weakest are drawn."""


class Plot(NamedTuple):
    title: str
    legend: Sequence[str]
    """The name of each line, in the order of the colours."""
    json: dict[str, Any]


def learning_curve(ranking: Ranking, evidence: Evidence) -> Plot:
    lines = {
        "held-out rows": tuple((float(each.rows), each.held_out) for each in evidence.learning),
        "rows that it learnt from": tuple((float(each.rows), each.training) for each in evidence.learning),
    }
    return _plot("Learning curve", "training rows", ranking.quality, lines, "lines+markers")


def after_training(evidence: Evidence) -> Iterator[Plot]:
    if not evidence.classes:
        ends = [extreme(actual for actual, _ in evidence.calibration) for extreme in (min, max)]
        yield _plot("Predicted against actual", "actual", "predicted", {"a row": evidence.calibration}, "markers", ends)
        return
    weakest = sorted((each for each in evidence.classes if each.roc), key=lambda each: each.f1)[: len(DASHES)]
    drawn = [each for each in evidence.classes if each in weakest]
    roc, pr = {each.name: each.roc for each in drawn}, {each.name: each.pr for each in drawn}
    yield _plot("ROC curve", "false positive rate", "true positive rate", roc, "lines", [0, 1])
    yield _plot("PR curve", "recall", "precision", pr, "lines")
    ends = [min(confidence for confidence, _ in evidence.calibration), 1]
    groups = {"rows of like confidence": evidence.calibration}
    yield _plot("Confidence", "confidence", "share right", groups, "lines+markers", ends)


def _plot(title: str, x: str, y: str, lines: dict[str, Points], mode: str, diagonal: Sequence[float] = ()) -> Plot:
    guide = {"x": diagonal, "y": diagonal, "mode": "lines", "hoverinfo": "skip"}
    data = [guide | {"line": {"color": "--past", "width": 1, "dash": "dot"}}]
    for place, (name, points) in enumerate(lines.items()):
        xs, ys = zip(*points, strict=True)
        colour, dash = f"--line{place}", DASHES[place].replace(",", "px,") + "px"
        style = {"line": {"color": colour, "width": 2, "dash": dash}, "marker": {"color": colour, "size": 5}}
        # plotly reads tags in a name, and %{...} in a template
        label = {"name": escape(name, quote=False), "hovertemplate": f"{x} %{{x:.4~g}}, {y} %{{y:.4~g}}"}
        data.append({"x": xs, "y": ys, "mode": mode} | style | label)
    layout = {
        "margin": {"l": 48, "r": 10, "t": 6, "b": 40},
        "hovermode": "closest",
        "dragmode": False,
        "xaxis": {"type": "linear", "title": {"text": x, "standoff": 6}, "showgrid": True, "nticks": 6},
        "yaxis": {"title": {"text": y, "standoff": 6}},
    }
    return Plot(title, list(lines), {"data": data, "layout": layout})
