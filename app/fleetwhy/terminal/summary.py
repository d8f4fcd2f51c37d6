"""The report in the terminal: the worst incidents in full, and the rest counted."""

import unicodedata

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fleetwhy_explainer import brief
from fleetwhy_explainer import words as w
from fleetwhy_explainer.overview import Group, Overview
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.batch import Windows
from fleetwhy_schemas.plan import Action
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.report import ExplainedIncident, Report

SHOWN = 4
CAUSES = 6
STYLES = {"open": "bold red", "recurring": "bold magenta", "ended": "dim"}
NOTHING_FOUND = (
    "Each device's normal is learnt from its first days. If you expected an incident, export more history, "
    "or set `reference` or a metric's `objective` in project.yaml."
)


def print_summary(report: Report, project: Project, windows: Windows, console: Console) -> None:
    words, overview = Words(project), Overview(report, project, windows)
    console.print(plain(f"{project.name}: {_headline(overview, words)}", "bold"))
    console.print(plain(overview.watched(), "dim"))
    for incident in report.incidents[:SHOWN]:
        status = w.status(incident)
        console.print()
        console.print(plain(status.upper(), STYLES[status]), plain(incident.title, "bold"))
        console.print(_rows(_facts(incident, words)))
    if len(report.incidents) > SHOWN:
        console.print()
        console.print(plain(f"The report has {len(report.incidents) - SHOWN:,} more. All incidents by cause:", "bold"))
        console.print(_causes(overview.causes(CAUSES), words))
    if not report.incidents:
        console.print(plain(f"Read: {w.listing(windows.columns, 12)}.", "dim"))
        console.print(plain(NOTHING_FOUND))
    if report.notices:
        console.print()
        console.print(plain("Notices about the data", "bold yellow"))
        console.print(_rows([("-", notice) for notice in report.notices]))


def plain(text: str, style: str = "") -> Text:
    """Text that stays text: it is not read as markup, and what could steer a terminal is spelt out."""
    return Text("".join(ascii(char)[1:-1] if _steers(char) else char for char in text), style)


def _steers(char: str) -> bool:
    """Controls, line breaks and changes of direction; but not the joiners that Persian and emoji are spelt with."""
    return unicodedata.category(char) in ("Cc", "Cf", "Cs", "Zl", "Zp") and char not in "\u200c\u200d"


def _headline(overview: Overview, words: Words) -> str:
    total = overview.total
    if not total.incidents:
        return "no incident found"
    parts = [w.count(len(total.incidents), "incident"), f"{len(overview.open)} open"]
    if overview.patterns:
        parts.append(f"{len(overview.patterns)} recurring")
    if total.costs:
        parts.append(f"estimated loss {words.money(total.cost)}")
    return ", ".join(parts)


def _facts(incident: ExplainedIncident, words: Words) -> list[tuple[str, str]]:
    source = incident.verdict.by if incident.verdict else "its ticket"
    facts = [
        (
            "When",
            f"from {words.time(incident.started_at)}, for {w.lasted(incident)}"
            + (" in all" if incident.recurrence else ""),
        ),
        ("Where", w.listing(incident.devices, 6) if len(incident.devices) > 1 else ""),
        *(("" if n else "What", w.moved(symptom)) for n, symptom in enumerate(w.leading(incident)[:2])),
        ("Why", f"{incident.closed_as}, by {source}" if incident.closed_as else brief.causes(incident)),
        *([] if incident.closed_as and incident.ended_at else _advice(incident, words)),
        ("Loss", _loss(incident, words)),
    ]
    return [(label, text) for label, text in facts if text]


def _advice(incident: ExplainedIncident, words: Words) -> list[tuple[str, str]]:
    now = [("Now", "; ".join(action.action for action in incident.immediate_actions))]
    if not incident.actions:
        return [*now, ("Do", incident.actions_method)]
    action = incident.actions[0]
    notes = (brief.terms(action, words), _replay(action))
    return [*now, ("Do", brief.advice(incident)), ("", "; ".join(filter(None, notes)))]


def _replay(action: Action) -> str:
    if action.simulation is None:
        return ""
    score, samples = action.simulation.scores[0], w.count(action.simulation.judged, "sample")
    before, after, low, high = (w.number(each, 2) for each in (score.before, score.after, score.low, score.high))
    return f"simulated on {samples}: {score.metric} {before} → {after} ({low}–{high})"


def _loss(incident: ExplainedIncident, words: Words) -> str:
    so_far, hourly = incident.no_action.cost_so_far, incident.no_action.cost_per_hour
    if so_far is None:
        return ""
    if incident.ended_at or hourly is None:
        return words.money(so_far)
    return f"{words.money(so_far)} so far, at {words.money(hourly)} an hour"


def _rows(rows: list[tuple[str, str]]) -> Padding:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, text in rows:
        table.add_row(plain(label), plain(text))
    return Padding.indent(table, 2)


def _causes(groups: list[Group], words: Words) -> Padding:
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right", no_wrap=True)
    table.add_column(overflow="fold")
    table.add_column(justify="right", no_wrap=True)
    for group in groups:
        size = words.money(group.cost) if group.costs else f"{w.amount(group.device_hours)} device-hours"
        table.add_row(f"{len(group.incidents):,}", plain(group.name), plain(size))
    return Padding.indent(table, 2)
