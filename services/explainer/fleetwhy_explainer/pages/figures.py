"""An incident's plot as Plotly JSON, in plain dicts because Plotly's classes validate too slowly for a long report.

`plots.js` finishes it: it resolves the `--colour` names against the style sheet, and gives `time` to each trace that
has no `x`, which keeps the file small.
"""

import html
import math
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import numpy as np

from fleetwhy_explainer import words as w
from fleetwhy_explainer.pages.series import Fleet, Line, Lines
from fleetwhy_explainer.spans import Span, seconds, spans
from fleetwhy_schemas.base import utc
from fleetwhy_schemas.incident import Incident, Symptom

Json = dict[str, Any]

PANELS = 3
OCCURRENCES = 5
MARGIN_WINDOWS = 24
PANEL_PIXELS, GAP_PIXELS, TOP_PIXELS, BOTTOM_PIXELS = 116, 34, 48, 40
AFFECTED: Json = {"name": "affected", "line": {"color": "--affected", "width": 2}}
PEERS: Json = {"name": "healthy peers", "line": {"color": "--peers", "width": 1.5, "dash": "dot"}}
EARLIER: Json = {"name": "earlier", "line": {"color": "--affected", "width": 1}, "opacity": 0.4, "hoverinfo": "skip"}


@dataclass
class Figure:
    time: list[str]
    point: str
    """How long each point is."""
    height: int
    data: list[Json] = field(default_factory=list)
    layout: Json = field(default_factory=lambda: {"shapes": [], "annotations": []})
    legend: set[str] = field(default_factory=set)
    """What is in the plot. The page writes the legend, where it can wrap."""
    sampled: int | None = None
    """How many of the incident's devices its line is drawn from, if not all."""

    def json(self) -> Json:
        return {"time": self.time, "data": self.data, "layout": self.layout}


def figure(incident: Incident, fleet: Fleet) -> Figure | None:
    """One panel for each leading metric, or presence for silence. A pattern's occurrences lie over each other."""
    panels = [None] if incident.shape == "silence" else _leading(incident, fleet.windows.columns)
    if not panels:
        return None
    *earlier, latest = spans(incident, fleet.zone, fleet.end)[-OCCURRENCES:]
    grid = _grid(incident, latest, fleet)
    inner = len(panels) * (PANEL_PIXELS + GAP_PIXELS) - GAP_PIXELS if len(panels) > 1 else 2 * PANEL_PIXELS
    times = [_local(time, fleet) for time in grid]
    plot = Figure(times, w.duration(timedelta(seconds=grid.step)), inner + TOP_PIXELS + BOTTOM_PIXELS)
    plot.layout["margin"] = {"l": 48, "r": 12, "t": TOP_PIXELS, "b": BOTTOM_PIXELS}
    plot.layout["xaxis"] = {"anchor": f"y{len(panels)}", "range": [times[0], _local(grid.stop, fleet)]}
    for n, symptom in enumerate(panels):
        metric = symptom.metric if symptom else None
        before = [fleet.lines(incident, metric, _moved(grid, start - latest[0])).affected for start, _ in earlier]
        top = 1 - n * (PANEL_PIXELS + GAP_PIXELS) / inner
        domain = [0 if n == len(panels) - 1 else top - PANEL_PIXELS / inner, top]
        _panel(plot, n, domain, symptom, fleet.lines(incident, metric, grid), before)
    _mark(plot, incident, latest, grid, fleet)
    return plot


def reach(incident: Incident, fleet: Fleet) -> list[Span]:
    """The spans of time whose windows `figure` reads."""
    shown = spans(incident, fleet.zone, fleet.end)[-OCCURRENCES:]
    grid = _grid(incident, shown[-1], fleet)
    return [(moved.start, moved.stop) for moved in (_moved(grid, start - shown[-1][0]) for start, _ in shown)]


def plotted(incident: Incident, columns: Collection[str]) -> list[str]:
    """The metrics that `figure` reads."""
    return [symptom.metric for symptom in _leading(incident, columns) if symptom]


def _leading(incident: Incident, columns: Collection[str]) -> list[Symptom | None]:
    """The objectives that suffer most, leaving room for the strongest evidence."""
    symptoms = [symptom for symptom in w.leading(incident) if symptom.metric in columns]
    evidence = [symptom for symptom in symptoms if not symptom.worse]
    worse = [symptom for symptom in symptoms if symptom.worse][: PANELS - bool(evidence)]
    return [*worse, *evidence[: PANELS - len(worse)]]


def _grid(incident: Incident, span: Span, fleet: Fleet) -> range:
    start, end = span
    window = fleet.windows.seconds
    if incident.recurrence:
        margin = min(max(end - start, 6 * window), 8 * 3600)
        return fleet.grid(start - margin, end + margin)
    margin = max(end - start, MARGIN_WINDOWS * window)
    first = min([start - margin, *(seconds(change.time) - 2 * window for change in incident.changes)])
    return fleet.grid(max(first, fleet.start), max(min(end + margin // 2, fleet.end), seconds(incident.opened_at)))


def _moved(grid: range, offset: int) -> range:
    return range(grid.start + offset, grid.stop + offset, grid.step)


def _panel(
    plot: Figure, n: int, domain: list[float], symptom: Symptom | None, lines: Lines, before: list[Line]
) -> None:
    suffix = str(n + 1) if n else ""
    axis = f"y{suffix}"
    plot.layout[f"yaxis{suffix}"] = {"domain": domain} | ({} if symptom else {"range": [-5, 105]})
    name = plain(symptom.metric) if symptom else "Devices reporting, %"
    place = {"xref": "paper", "yref": "paper", "x": 0, "y": domain[1], "xanchor": "left", "yanchor": "bottom"}
    plot.layout["annotations"].append(
        place | {"text": f"<b>{name}</b>", "font": {"color": "--ink"}, "bgcolor": "--card"}
    )
    for style, line in [*((EARLIER, line) for line in before), (PEERS, lines.peers), (AFFECTED, lines.affected)]:
        if not np.isnan(line).all():
            plot.data.append(style | {"yaxis": axis} | points(line))
            plot.legend.add(style["name"])
    if symptom is None:
        return
    across = {"xref": "paper", "x0": 0, "x1": 1, "yref": axis}
    band = {"type": "rect", "y0": symptom.low, "y1": symptom.high, "fillcolor": "--band", "layer": "below"}
    plot.layout["shapes"].append(across | band | {"line": {"width": 0}})
    plot.legend.add("normal")
    if symptom.objective is not None:
        level = {"type": "line", "y0": symptom.objective, "y1": symptom.objective}
        plot.layout["shapes"].append(across | level | {"line": {"color": "--ink", "width": 1, "dash": "4px,3px"}})
        plot.legend.add("objective")


def points(line: Line) -> Json:
    """Rounded to a thousandth of the line's range. A value between two gaps has no line, so it needs a marker."""
    spread = float(np.nanmax(line) - np.nanmin(line)) or abs(float(np.nanmax(line))) or 1.0
    rounded = line.round(max(0, 3 - math.floor(math.log10(spread))))
    gaps = np.pad(np.isnan(line), 1, constant_values=True)
    lonely = (gaps[:-2] & ~gaps[1:-1] & gaps[2:]).any()
    y = [None if math.isnan(value) else value for value in rounded.tolist()]
    return {"y": y, "mode": "lines+markers" if lonely else "lines"}


def _mark(plot: Figure, incident: Incident, span: Span, grid: range, fleet: Fleet) -> None:
    """Shades the incident, and draws its start, its page and the changes before it."""
    down = {"yref": "paper", "y0": 0, "y1": 1}
    shade = {"type": "rect", "x0": _local(span[0], fleet), "x1": _local(span[1], fleet), "fillcolor": "--during"}
    plot.layout["shapes"].append(down | shade | {"line": {"width": 0}, "layer": "below"})
    marks: list[tuple[int, str, Json]] = [(span[0], "solid", {"text": "start", "xanchor": "right", "yshift": 30})]
    marks.append((seconds(incident.opened_at), "dash", {"text": "page", "xanchor": "left", "yshift": 30}))
    for change in incident.changes:
        label = {"text": "◆", "hovertext": plain(w.change(change)), "font": {"color": "--change"}, "yshift": 15}
        marks.append((seconds(change.time), "dot", label))
    for time, dash, label in marks:
        if grid.start <= time <= grid.stop:
            x, is_change = _local(time, fleet), "hovertext" in label
            line = {"color": "--change" if is_change else "--muted", "width": 1, "dash": dash}
            plot.layout["shapes"].append(down | {"type": "line", "x0": x, "x1": x, "line": line})
            plot.layout["annotations"].append({"x": x, "y": 1, "yref": "paper", "yanchor": "bottom"} | label)
            plot.legend |= {"change"} if is_change else set()


def _local(time: int, fleet: Fleet) -> str:
    """Plotly knows no time zones: it shows the wall-clock time that it is given."""
    return f"{utc(time).astimezone(fleet.zone):%Y-%m-%d %H:%M:%S}".removesuffix(":00")


def plain(text: str) -> str:
    """Plotly reads links and other tags in its labels."""
    return html.escape(text, quote=False)
