"""A notification in words: a few short lines of plain text, which fit a phone."""

import re
from dataclasses import dataclass
from datetime import datetime

from fleetwhy_explainer import brief
from fleetwhy_explainer import words as w
from fleetwhy_explainer.notify.news import LASTING, Kind, News
from fleetwhy_explainer.words import Words
from fleetwhy_schemas.report import ExplainedIncident

_HEADS: dict[Kind, str] = {
    "opened": "Open",
    "worse": "Worse",
    "setback": "Needs you",
    "resolved": "Resolved",
    "false_alarm": "False alarm",
}
_LONGEST_NAME, _LONGEST_LINE = 60, 170
# Chats read markup and mentions even in what is sent as text, each in its own way, and no escape suits them all.
_MARKUP = re.compile(r"[@*`~|\[\]]|<(?!1%)|&(?=#?\w+;)|:(?=//)|(?<![^\W_])_|_(?![^\W_])")
_FULL_WIDTH = 0xFEE0
_JOINERS = "\u200c\u200d"


@dataclass(frozen=True)
class Notice:
    incident: str
    news: News
    title: str
    lines: dict[str, str]
    link: str
    opened_at: datetime

    @property
    def lasts(self) -> bool:
        return self.news.kind in LASTING

    @property
    def body(self) -> str:
        return "\n".join([*(f"{label}: {text}" for label, text in self.lines.items()), self.link])


def compose(incident: ExplainedIncident, news: News, words: Words, public_url: str) -> Notice:
    lasts = news.kind in LASTING
    head = "Pattern" if news.kind == "opened" and incident.recurrence else _HEADS[news.kind]
    lines = {
        "News": news.remark,
        "What": next(map(w.moved, w.leading(incident)), ""),
        "Where": w.listing([_name(device) for device in incident.devices]),
        "Since": words.time(incident.started_at),
        "Until": f"{words.time(incident.ended_at)}, after {w.lasted(incident)}" if incident.ended_at else "",
        "Next": words.time(incident.next_occurrence) if lasts and incident.next_occurrence else "",
        "Cause": "" if incident.false_alarm else _cause(incident),
        "Action": _action(incident, words) if lasts else "",
        "Loss": "" if incident.false_alarm else _loss(incident, words),
    }
    return Notice(
        incident=incident.id,
        news=news,
        title=as_text(f"{head} at {_name(news.project)}: {incident.title}"),
        lines={label: as_text(text) for label, text in lines.items() if text},
        link=f"{public_url}/incidents/{incident.id}",
        opened_at=incident.opened_at,
    )


def as_text(text: str) -> str:
    """One short line, in which each character that could be markup is its full-width twin."""
    line = "".join(char if char.isprintable() or char in _JOINERS else " " for char in _clip(text, _LONGEST_LINE))
    return _MARKUP.sub(lambda found: chr(ord(found[0]) + _FULL_WIDTH), line)


def _clip(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _name(name: str) -> str:
    return _clip(name, _LONGEST_NAME)


def _cause(incident: ExplainedIncident) -> str:
    return f"{_name(incident.closed_as)} (confirmed)" if incident.closed_as else brief.causes(incident, _name)


def _action(incident: ExplainedIncident, words: Words) -> str:
    if not incident.actions:
        return "no repair can be recommended"
    return "; ".join(filter(None, [brief.advice(incident, _name), brief.terms(incident.actions[0], words)]))


def _loss(incident: ExplainedIncident, words: Words) -> str:
    loss = incident.no_action
    if incident.ended_at:
        return words.money(loss.cost_so_far) if loss.cost_so_far else ""
    when = " while it occurs" if incident.recurrence else ""
    return f"{words.money(loss.cost_per_hour)} an hour{when}" if loss.cost_per_hour else ""
