"""The plots of the operator's pages: one metric over time."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import numpy as np

from fleetwhy_explainer import words as w
from fleetwhy_explainer.pages.figures import AFFECTED, PEERS, Figure, Json, plain, points
from fleetwhy_explainer.pages.series import Line
from fleetwhy_schemas.batch import Metric

_ALONE: Json = {"line": {"color": "--peers", "width": 1.5}}
_DOWN = {"yref": "paper", "y0": 0, "y1": 1}


def chart(metric: Metric, starts: list[datetime], hours: int, lines: dict[str, Line], height: int) -> Figure:
    """Of two lines, the first is solid and the second dotted. `starts` are in plant time."""
    if len(lines) > 1:  # what is compared may exist in only a part of the span
        known = np.flatnonzero(~np.isnan(np.array(list(lines.values()))).all(axis=0))
        part = slice(known[0], known[-1] + 1)
        starts, lines = starts[part], {name: line[part] for name, line in lines.items()}
    plot = Figure([f"{start:%Y-%m-%d %H:%M}" for start in starts], w.hours(hours), height)
    end = f"{starts[-1] + timedelta(hours=hours):%Y-%m-%d %H:%M}"
    plot.layout |= {
        "margin": {"l": 48, "r": 12, "t": 18, "b": 38},
        "xaxis": {"range": [plot.time[0], end], "nticks": 6},
    }
    for style, (name, line) in zip((AFFECTED, PEERS) if len(lines) > 1 else (_ALONE,), lines.items(), strict=False):
        if not np.isnan(line).all():
            plot.data.append(style | {"name": plain(name)} | points(line))
    if metric.objective is not None:
        level = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": metric.objective, "y1": metric.objective}
        plot.layout["shapes"].append(level | {"line": {"color": "--ink", "width": 1, "dash": "4px,3px"}})
    return plot


def marks(incidents: Iterable[tuple[datetime, datetime]], changes: Iterable[tuple[datetime, str]]) -> Json:
    """Shades for incidents and diamonds for changes, to be added to a chart's layout. Times are in plant time."""
    shade = _DOWN | {"type": "rect", "fillcolor": "--incident", "line": {"width": 0}, "layer": "below"}
    diamond = {"y": 1, "yref": "paper", "yanchor": "bottom", "text": "◆", "font": {"color": "--change"}}
    return {
        "shapes": [shade | {"x0": f"{a:%Y-%m-%d %H:%M}", "x1": f"{b:%Y-%m-%d %H:%M}"} for a, b in incidents],
        "annotations": [diamond | {"x": f"{time:%Y-%m-%d %H:%M}", "hovertext": plain(text)} for time, text in changes],
    }
