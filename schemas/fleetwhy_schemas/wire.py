"""What travels to the server: CloudEvents in structured JSON, the same over HTTP and on Kafka.

Over HTTP, `batch` of them is posted to `EVENTS_PATH`, with `Authorization: Bearer TOKEN` where the server asks for one.
Status 200 brings a `Receipt`, and means that no event of the batch needs to be sent again. After any other status,
none may be dropped. On Kafka each is one message on `EVENTS_TOPIC`, keyed by `key`.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Annotated, Generic, Literal, TypeVar

from pydantic import Field, JsonValue, NonNegativeFloat, NonNegativeInt, StringConstraints, TypeAdapter
from pydantic_core import to_json

from fleetwhy_schemas.base import Event, Time, type_of
from fleetwhy_schemas.fleet import Case, Change, Device
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary

EVENTS_PATH = "/api/v1/events"
EVENTS_TOPIC = "fleetwhy.events"
BATCH_CONTENT_TYPE = "application/cloudevents-batch+json"
MAX_EVENT_BYTES = 64 * 1024
MAX_BATCH_BYTES = 4 * 1024 * 1024
MAX_BATCH_EVENTS = 10_000
MAX_NAME_LENGTH = 200
RECORDED = "fleetwhy-replay"
"""The source of recorded data. Its windows say nothing about the time of day: only `Progress` moves them on."""

Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH)]


class Window(Event):
    """What one device saw in one window. An idle device sends it all the same, as its heartbeat.

    Several events for one device that start in one of the project's windows are merged.
    """

    device: Name
    start: Time
    seconds: Annotated[int, Field(ge=1, le=31 * 86400)]
    metrics: dict[Name, float] = {}
    """Plain numbers, such as system and application metrics. One that is undefined is left out."""
    inference: InferenceSummary | None = None
    labels: tuple[LabelSummary, ...] = ()
    """The labels that arrived in this window."""
    label_delay: NonNegativeFloat | None = None
    """For `metrics` that were worked out from labels: the mean age of those inferences, in seconds."""
    remarks: dict[Name, tuple[str, ...]] = {}
    """By metric: what a number cannot say."""
    heartbeat: bool = True
    """False where someone else speaks about the device, so that the window is no sign of life."""
    serial: int | None = None
    """Tells apart two events that are alike in all else, so that each gets an id of its own."""


class Gap(Event):
    """What a device had to drop, because its spool or its disk was full."""

    device: Name
    start: Time
    end: Time
    events: Annotated[int, Field(ge=1, le=10**13)]


class SampledTensor(Event):
    """One row of one of a model's inputs, exactly. `fleetwhy_edge.samples.feed_of` reads it."""

    dtype: str
    """As numpy spells it, such as `<f4`; `|O` for text."""
    shape: tuple[NonNegativeInt, ...]
    data: str
    """Base64 of the zlib stream of its bytes. Text is a JSON list first."""
    columns: tuple[str, ...] = ()
    """What each value is called in `Sample.inputs` and in remarks. Empty for an image or a signal."""
    batched: bool = True
    """False for a model that takes one row in a call, with no axis for the rows."""


class Sample(Event):
    """One raw input, from a device whose user has opted in."""

    device: Name
    time: Time
    inputs: dict[str, JsonValue] = {}
    """By the names under which the inputs are followed. An image has its brightness, contrast and sharpness here."""
    tensors: dict[str, SampledTensor] = {}
    """By the name of the model's input. Empty if they are too large for an event."""
    image: str | None = None
    """A picture of an image input, as a `data:image/png;base64,` URL."""
    outputs: dict[str, JsonValue] = {}
    """By the name of the model's output: the row's part of it, such as scores, or a list of boxes."""
    serial: int | None = None
    """With `device` and `time`, it tells the sample from others. A sample is sent again once it has a label."""
    model: str | None = None
    """The first digits of the hash of the model that answered."""
    prediction: str | float | None = None
    score: float | None = None
    """The probability of `prediction`."""
    classes: tuple[str, ...] = ()
    """The names that the program gave to the columns of the scores, if it did."""
    label: str | float | None = None


class Reply(Event):
    """What a device says to a command. It is not signed, so a rollout goes by the windows that follow."""

    device: Name
    time: Time
    serial: Annotated[int, Field(ge=1, lt=2**62)]
    """The command's."""
    outcome: Literal["done", "refused", "expired"]
    reason: Annotated[str, Field(max_length=500)] = ""


class Column(Event):
    """Recorded data names its metrics ahead, so that the monitor need not start again when one gets its first value."""

    name: Name
    measure: Name | None = None
    """What it is called among the metrics that come from inferences, if it is one of them."""


class Progress(Event):
    """A sender of recorded data says how far it has got, so that no clock has to guess."""

    until: Time
    """All that happened before this time has been sent."""
    devices: Annotated[int, Field(ge=0, le=10**9)]
    """How many devices the recording holds. One of less than half the fleet does not move the fleet's time."""
    done: bool = False
    """Nothing follows."""
    part: Annotated[int, Field(ge=0, lt=100_000)] = 0
    parts: Annotated[int, Field(ge=1, le=100_000)] = 1
    """Where events travel on several partitions, each carries its own progress, and the least counts."""


Data = Window | Device | Change | Case | Gap | Sample | Reply | Column | Progress
_Type = TypeVar("_Type", bound=str)
_Data = TypeVar("_Data", bound=Event)


class CloudEvent(Event, Generic[_Type, _Data]):
    specversion: Literal["1.0"]
    id: Name
    """The same whenever the same event is sent again. A second event of a device with this id changes nothing."""
    source: Annotated[str, StringConstraints(min_length=1)]
    type: _Type
    data: _Data


class WindowEvent(CloudEvent[Literal["fleetwhy.window.v1"], Window]): ...


class DeviceEvent(CloudEvent[Literal["fleetwhy.device.v1"], Device]): ...


class ChangeEvent(CloudEvent[Literal["fleetwhy.change.v1"], Change]): ...


class CaseEvent(CloudEvent[Literal["fleetwhy.case.v1"], Case]): ...


class GapEvent(CloudEvent[Literal["fleetwhy.gap.v1"], Gap]): ...


class SampleEvent(CloudEvent[Literal["fleetwhy.sample.v1"], Sample]): ...


class ReplyEvent(CloudEvent[Literal["fleetwhy.reply.v1"], Reply]): ...


class ColumnEvent(CloudEvent[Literal["fleetwhy.column.v1"], Column]): ...


class ProgressEvent(CloudEvent[Literal["fleetwhy.progress.v1"], Progress]): ...


AnyEvent = (
    WindowEvent
    | DeviceEvent
    | ChangeEvent
    | CaseEvent
    | GapEvent
    | SampleEvent
    | ReplyEvent
    | ColumnEvent
    | ProgressEvent
)
ANY_EVENT: TypeAdapter[AnyEvent] = TypeAdapter(
    Annotated[AnyEvent, Field(discriminator="type")], config={"defer_build": True}
)


class Refusal(Event):
    index: int
    """The event's place in the batch, from 0."""
    reason: str


class Receipt(Event):
    stored: int
    """How many events are now safe, among them those that the server had already."""
    refused: tuple[Refusal, ...] = ()
    """Sending these again cannot help."""


def encode(data: Data, source: str = "fleetwhy-edge", id: str = "") -> bytes:
    """The CloudEvent, by default with an id from its content. Raises ValueError beyond `MAX_EVENT_BYTES`."""
    _, event = wrap(data, source, id)
    if len(event) > MAX_EVENT_BYTES:
        raise ValueError(f"a {type_of(type(data))} of {len(event):,} bytes is beyond the limit of {MAX_EVENT_BYTES:,}")
    return event


def wrap(data: Event, source: str, id: str = "") -> tuple[str, bytes]:
    """An id derived from the content, and the CloudEvent that has it."""
    kind, body = type_of(type(data)), to_json(data)
    digest = id or hashlib.sha256(kind.encode() + body).hexdigest()[:24]
    head = to_json({"specversion": "1.0", "id": digest, "source": source, "type": kind})
    return digest, b'%s,"data":%s}' % (head[:-1], body)


def batch(events: Iterable[bytes]) -> bytes:
    """The body of a request, from encoded events."""
    return b"[" + b",".join(events) + b"]"


def unbatch(body: bytes) -> list[bytes]:
    """Undoes `batch` without parsing. If each part then is JSON, these are the items of the array; else, parse it."""
    return re.split(rb',(?=\{"specversion")', body[1:-1]) if body.startswith(b"[") and body.endswith(b"]") else [b""]


def key(data: Data) -> str:
    """The device that an event speaks for, which keeps its events in order. Empty for those about the fleet."""
    return getattr(data, "device", "")
