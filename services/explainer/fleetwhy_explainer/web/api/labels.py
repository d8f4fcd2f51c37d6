"""Labels that reach the MES rather than the device, such as those of a later inspection."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException
from pydantic import Field

from fleetwhy_edge.labels import as_number
from fleetwhy_edge.reading.names import spell
from fleetwhy_edge.totals import Labels
from fleetwhy_explainer.web.access import contributor
from fleetwhy_explainer.web.api.facts import Stored, require_known
from fleetwhy_explainer.web.api.inputs import Clock, Id, Name, Posted, example, instant
from fleetwhy_explainer.web.site import Here
from fleetwhy_runtime.store.postings import first_posted
from fleetwhy_schemas import wire
from fleetwhy_schemas.base import content_id, utc
from fleetwhy_schemas.project import Project

router = APIRouter(prefix="/api/v1", tags=["facts"], dependencies=[Depends(contributor)])
_Value = Name | bool | int | float
_STEP = 60
"""Labels for the inferences of so many seconds are summed up together."""
_LARGEST_ERROR = 1e39


class PostedLabel(Posted):
    device: Id
    time: Clock
    prediction: _Value
    """What the model answered at `time`."""
    label: _Value


class PostedLabels(Posted):
    model_config = example(
        labels=[{"device": "ipc-004", "time": "2026-10-20T09:12:07", "prediction": "OK", "label": "NOK"}]
    )

    labels: Annotated[list[PostedLabel], Field(min_length=1, max_length=wire.MAX_BATCH_EVENTS, fail_fast=True)]
    kind: Literal["class", "amount"] = "class"
    """Whether the model is a classifier or a regression."""


@router.post("/labels")
def post_labels(posted: PostedLabels, site: Here) -> Stored:
    """They count in the window in which they arrive. The same request again changes nothing, however much later."""
    require_known(site, {each.device for each in posted.labels})
    _check(posted)
    key = content_id(posted.kind, *sorted(each.model_dump_json() for each in posted.labels))
    with site.database.writing() as connection:
        arrived = first_posted(connection, key, int(site.clock()))
    # Not a heartbeat: a label says nothing about the device's health now.
    site.send(
        [
            wire.Window(
                device=device,
                start=utc(arrived),
                seconds=1,
                labels=(total.summary(start),),
                heartbeat=False,
                serial=int(key, 16),
            )
            for (device, start), total in _totals(posted, site.project, arrived).items()
        ]
    )
    return Stored(stored=len(posted.labels))


def _check(posted: PostedLabels) -> None:
    for place, each in enumerate(posted.labels):
        if posted.kind == "amount" and not abs(_error(each)) < _LARGEST_ERROR:
            raise HTTPException(422, f"'labels.{place}': the prediction and the label of an amount are numbers")
        if posted.kind == "class" and any(isinstance(v, float) and v % 1 for v in (each.prediction, each.label)):
            raise HTTPException(422, f"'labels.{place}': a fraction is no class; for a regression, `kind` is 'amount'")


def _totals(posted: PostedLabels, project: Project, arrived: int) -> dict[tuple[str, int], Labels]:
    """In an order of their own, so that the same labels make the same events."""
    totals: dict[tuple[str, int], Labels] = defaultdict(Labels)
    for each in sorted(posted.labels, key=PostedLabel.model_dump_json):
        time = instant(each.time, project).timestamp()
        total = totals[each.device, int(time // _STEP) * _STEP]
        if posted.kind == "class":
            total.add_class(spell(each.prediction), spell(each.label), arrived - time)
        else:
            total.add_error(_error(each), arrived - time)
    return totals


def _error(label: PostedLabel) -> float:
    return as_number(label.prediction) - as_number(label.label)
