"""The project file: task, environment, constraints and objectives."""

import re
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from typing import Annotated, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from fleetwhy_schemas.batch import Domain
from fleetwhy_schemas.typed_names import match, quote, suggestion

UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
DateOrder = Literal["dmy", "mdy"]
DecimalMark = Literal["point", "comma"]
CodePage = Literal[
    "437", "850", "852", "866", "874", "932", "936", "949", "950",
    "1250", "1251", "1252", "1253", "1254", "1255", "1256", "1257", "1258",
]  # fmt: skip
Role = Literal[
    "quality", "errors", "confidence", "predictions", "drift", "missing", "out_of_range", "light", "contrast",
    "sharpness", "temperature", "clock", "memory", "load", "network", "signal", "voltage", "latency", "throughput",
    "none",
]  # fmt: skip

_AMOUNT = re.compile(r"(\d{1,9}(?:\.\d+)?) *(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *")


def spell_duration(seconds: int) -> str:
    """The way that the project file spells a length of time, such as `15m`."""
    return next(f"{seconds // size}{unit}" for unit, size in UNITS.items() if seconds % size == 0)


def _duration(value: object) -> object:
    if isinstance(value, timedelta) or str(value).startswith("P"):  # ISO 8601, as pydantic writes it
        return value
    text = str(value).strip().lower()
    if not text or _AMOUNT.sub("", text):
        raise ValueError(f"{value!r} needs a number and a unit, such as 30s, 15m, 8h or 1d")
    return round(sum(float(amount) * UNITS[unit[0]] for amount, unit in _AMOUNT.findall(text)), 3)


def _window(length: timedelta) -> timedelta:
    if length.microseconds or not timedelta(seconds=1) <= length <= timedelta(days=31):
        raise ValueError("a window is a whole number of seconds, from 1s to 31d")
    return length


def _zone(name: str) -> str:
    if name == "UTC":
        return name
    # `available_timezones` would open each of the host's zone files.
    zones = {zone.casefold(): zone for zone in (files("tzdata") / "zones").read_text().split() if zone != "Factory"}
    if name.casefold() in zones:
        return zones[name.casefold()]
    same_city = [zone for key, zone in zones.items() if key.endswith("/" + name.casefold().replace(" ", "_"))]
    hint = f"; did you mean {min(same_city)!r}?" if same_city else suggestion(name, zones.values())
    raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin{hint}")


def _ordered(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("a range is [lowest, highest], in that order")
    return bounds


Ranges = dict[str, Annotated[tuple[float, float], AfterValidator(_ordered)]]


class Section(BaseModel):
    """A part of the project file. An unknown key is a mistake, since ignoring it would hide a typo."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, use_attribute_docstrings=True
    )


class Task(Section):
    industry: str | None = None
    intended_use: str | None = None


class Environment(Section):
    """The conditions in words. Those that can be measured go in `ranges`."""

    conditions: str | None = None
    expected_drift: str | None = None
    network: str | None = None
    data_rate: str | None = None


class Limits(Section):
    max_latency_ms: PositiveFloat | None = None
    max_size_mb: PositiveFloat | None = None
    max_memory_mb: PositiveFloat | None = None
    hardware: str | None = None
    software: str | None = None
    data: str | None = None


class Constraints(Limits):
    """What must hold in operation, and under `development`, while a model is made."""

    model_types: tuple[str, ...] = ()
    development: Limits = Limits()


class ReferencePeriod(Section):
    until: datetime
    """The end of a period that is known to be healthy."""

    @field_validator("until", mode="before")
    @classmethod
    def _is_a_date(cls, value: object) -> object:
        if isinstance(value, str) and not re.match(r"(19|2\d)\d\d-", value):  # pydantic takes 20260303 for seconds
            raise ValueError(f"{value!r} is not a time such as 2026-03-03 06:00")
        return value


class MetricSettings(Section):
    domain: Domain | None = None
    better: Literal["higher", "lower"] | None = None
    """Makes the metric an objective."""
    objective: float | None = None
    """The value beyond which the metric must not stay."""
    benchmark: float | None = None
    """The value that a new model has to beat."""
    phase: Literal["development", "operation"] | None = None
    """The only phase in which the objective holds; by default it holds in both."""
    priority: PositiveInt | None = None
    samples: str | None = None
    """The column that counts the observations behind each value."""
    cost_per_hour: NonNegativeFloat | None = None
    """What one whole unit of worsening costs per device-hour."""
    role: Role | None = None
    """What it measures, in the terms of the catalogue of causes. By default its name suggests that."""

    @field_validator("objective")
    @classmethod
    def _has_a_direction(cls, value: float | None, info: ValidationInfo) -> float | None:
        if value is not None and info.data.get("better", "invalid") is None:
            raise ValueError("an objective needs `better: higher` or `better: lower` beside it")
        return value


class CauseSettings(Section):
    """An entry in the catalogue of causes. Signs and effects are roles, or names of metrics."""

    description: str = ""
    signs: dict[str, Literal["up", "down"]] = {}
    """At least one of these moves that way."""
    effects: tuple[str, ...] = ()
    """These may move with it, and prove nothing."""
    shapes: tuple[Literal["step", "ramp", "silence", "pattern"], ...] = ()
    """How it usually shows. Silence or a pattern is a sign by itself."""
    extent: Literal["device", "group"] | None = None
    changes: tuple[str, ...] = ()
    """Words in the component of a change that sets it off."""
    components: tuple[str, ...] = ()
    check: str = ""
    """How a person can confirm it."""
    weight: Annotated[float, Field(ge=0, le=10)] = 1
    """How common it is, beside the others. 0 turns it off."""


class ActionSettings(Section):
    """An entry in the catalogue of actions. Its figures are assumptions, and give way to those of closed cases."""

    description: str = ""
    causes: tuple[str, ...] = ()
    """What it repairs: causes of the catalogue, or of tickets."""
    contains: tuple[Domain | Literal["silence"], ...] = ()
    """Makes it an immediate action, for incidents that harm an objective of these domains."""
    chance: Annotated[float, Field(ge=0, lt=1)] = 0.6
    """That it fixes one of `causes`. 0 turns it off."""
    cost: Annotated[float, Field(ge=0, le=1e12)] | None = None
    """Per device."""
    cost_once: Annotated[float, Field(ge=0, le=1e12)] | None = None
    """However many devices there are."""
    repair_minutes: Annotated[float, Field(ge=0, le=1e6)] | None = None
    downtime_minutes: Annotated[float, Field(ge=0, le=1e6)] | None = None
    components: tuple[str, ...] = ()
    reversible: bool | None = None
    wordings: tuple[str, ...] = ()
    """A ticket's action is this one if it has just the words of its name or of one of these, in any order."""


MetricsColumn = Literal["time", "device", "metric", "value"]
InferencesColumn = Literal["time", "device", "prediction", "label", "label_time", "latency_ms", "score"]
DevicesColumn = Literal["device"]
ChangesColumn = Literal["time", "device", "domain", "component", "old", "new", "until"]
CasesColumn = Literal[
    "case", "start", "end", "devices", "cause", "action", "outcome", "cost", "repair_minutes", "downtime_minutes"
]
TABLE_COLUMNS: dict[str, tuple[str, ...]] = {
    "metrics": get_args(MetricsColumn),
    "inferences": get_args(InferencesColumn),
    "devices": get_args(DevicesColumn),
    "changes": get_args(ChangesColumn),
    "cases": get_args(CasesColumn),
}


class Columns(Section):
    """The user's own header for each of our columns, per table."""

    metrics: dict[MetricsColumn, str] = {}
    inferences: dict[InferencesColumn, str] = {}
    devices: dict[DevicesColumn, str] = {}
    changes: dict[ChangesColumn, str] = {}
    cases: dict[CasesColumn, str] = {}


class Project(Section):
    name: str = "fleet"
    task: Task = Task()
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    window: Annotated[timedelta, BeforeValidator(_duration), AfterValidator(_window)] | None = None
    currency: str | None = None
    downtime_cost_per_hour: NonNegativeFloat | None = None
    """Per device."""
    reference: ReferencePeriod | None = None
    false_pages_per_1000_device_days: Annotated[float, Field(ge=0.001, le=100)] = 1
    """The one sensitivity setting."""
    predicts: Literal["classes", "amounts"] | None = None
    """Whether the model is a classifier or a regression. Needed only where an inference log leaves that open."""
    positive_label: str | None = None
    """Makes F1 binary; without it, F1 is the mean over the classes present."""
    columns: Columns = Columns()
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    """Needed only where a file leaves open what 1,200 means."""
    code_page: CodePage | None = None
    """Of the CSV files that are not in UTF-8 or UTF-16."""
    environment: Environment = Environment()
    ranges: Ranges = {}
    """Operating conditions, of metrics or inputs."""
    constraints: Constraints = Constraints()
    metrics: dict[str, MetricSettings] = {}
    causes: dict[str, CauseSettings] = {}
    """Additions to the built-in catalogue. Under the name of a built-in cause, the given keys replace its own."""
    actions: dict[str, ActionSettings] = {}
    """The same, for the catalogue of actions."""

    @field_validator("causes")
    @classmethod
    def _names_roles(cls, causes: dict[str, CauseSettings], info: ValidationInfo) -> dict[str, CauseSettings]:
        known = [*get_args(Role), *info.data.get("metrics", ())]
        for cause, entry in causes.items():
            for name in (*entry.signs, *entry.effects):
                if "metrics" in info.data and not match(name, known):
                    problem = f"{quote(cause)} names {quote(name)}, which is neither a role nor listed under `metrics`"
                    raise ValueError(problem + suggestion(name, known))
        return causes

    @field_validator("reference")
    @classmethod
    def _in_plant_time(cls, reference: ReferencePeriod | None, info: ValidationInfo) -> ReferencePeriod | None:
        if reference is None:
            return None
        zone = reference.until.tzinfo or ZoneInfo(info.data.get("timezone", "UTC"))
        return ReferencePeriod(until=reference.until.replace(tzinfo=zone).astimezone(UTC))
