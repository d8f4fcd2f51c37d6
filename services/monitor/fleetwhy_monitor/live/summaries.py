"""A window's summaries as stored text. They were checked on the way in, and are not checked again on the way out."""

from datetime import datetime
from functools import cache
from types import SimpleNamespace
from typing import Any

from pydantic_core import from_json, to_json

from fleetwhy_monitor.measures.measurer import Summarised
from fleetwhy_schemas import summary
from fleetwhy_schemas.base import Event
from fleetwhy_schemas.wire import Window

_PARTS: dict[str, type[Event]] = {
    "latency": summary.Latency,
    "classes": summary.ClassAnswers,
    "amounts": summary.AmountAnswers,
    "numbers": summary.NumberInputs,
    "outside": summary.RangeCounts,
}


def as_text(window: Window) -> str:
    return to_json({"inference": window.inference, "labels": window.labels}).decode()


def from_text(device: str, start: int, text: str) -> Summarised:
    """The summaries have the fields of their models, with lists for tuples, and none of the models' methods."""
    stored = from_json(text)
    if inference := _like(summary.InferenceSummary, stored["inference"]):
        for name, kind in _PARTS.items():
            setattr(inference, name, _like(kind, getattr(inference, name)))
        inference.categories = {name: _like(summary.CategoryInput, each) for name, each in inference.categories.items()}
    labels = [_like(summary.LabelSummary, each) for each in stored["labels"]]
    for each in labels:
        each.start, each.classes = datetime.fromisoformat(each.start), _like(summary.ClassLabels, each.classes)
    return Summarised(device, start, inference, labels)


def _like(kind: type[Event], fields: dict[str, Any] | None) -> Any:
    return fields and _with_defaults(kind)(**fields)


@cache
def _with_defaults(kind: type[Event]) -> type[SimpleNamespace]:
    """What an earlier release stored lacks the fields that have been added since."""
    defaults = {name: field.default for name, field in kind.model_fields.items() if not field.is_required()}
    return type(kind.__name__, (SimpleNamespace,), defaults)
