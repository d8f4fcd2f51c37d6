"""A request for models, and their ranking: `ranking.json`, which holds all that the report shows."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from fleetwhy_schemas.base import Event
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.summary import InferenceSummary, LabelSummary

MODEL_TYPES = ("linear", "tree", "forest", "boosting", "kernel", "neural")
FEWEST_OF_A_CLASS = 10
"""With fewer held-out rows, a class is too rare to judge."""

Predicts = Literal["classes", "amounts"]
TrialState = Literal["running", "validated", "finalist", "dropped", "pruned", "failed"]
Points = tuple[tuple[float, float], ...]


class Request(Event):
    target: str
    time: str | None = None
    """The column that orders the rows. By default, the first column of dates, if there is one."""
    ignore: tuple[str, ...] = ()
    """Columns that are no inputs."""
    budget: Annotated[float, Field(gt=0, le=31 * 86400)] = 60
    """In seconds."""
    cores: PositiveInt | None = None
    most_combinations: Annotated[int, Field(ge=1, le=1000)] = 400
    """Ends the search before the budget does. With one core and time to spare, the same ones are then tried."""
    to_come: Path | tuple[InferenceSummary, ...] | None = None
    """The data to come: a file, or the summaries of recent windows. A request from a network must not name a file."""


class Wishes(Event):
    """What a person asks of a run."""

    pruned: frozenset[str] = frozenset()
    """The ids of combinations to give up. One that was pruned stays so."""
    stop: bool = False
    """End the search, and finish the best so far."""


class Reference(Event):
    """What the agent would report of a model on held-out rows. Inputs have the names of their columns."""

    inferences: InferenceSummary
    labels: LabelSummary


class Input(Event):
    name: str
    kind: Literal["number", "text"]
    missing: float
    """The share of rows."""
    values: str
    """Their range, or the most common ones."""
    relevance: float
    """From 0 to 1: how much of the target this input explains alone."""
    used: bool


class DataReport(Event):
    """The data before training (E2.3)."""

    file: str
    target: str
    time: str | None
    predicts: Predicts
    positive_label: str | None
    """The class of F1, precision and recall. Without one, they are means over the classes."""
    rows_read: int
    rows: int
    inputs: tuple[Input, ...]
    """In the order in which a model takes them."""
    balance: dict[str, int]
    """The rows of each class, or of each range of amounts."""
    cleaning: tuple[str, ...]
    warnings: tuple[str, ...]
    """Leaks, duplicates and rare classes."""
    validation: str


class Part(Event):
    """One model of a combination. A blend has several."""

    model_type: str
    model: str
    parameters: dict[str, float]
    data_set: str
    preprocessing: str
    rows: int
    """That it is trained on."""


class Condition(Event):
    """One condition of simulated production."""

    name: str
    description: str
    value: float | None
    """Of the ranking's `quality`; null if the case does not apply."""


class LearningPoint(Event):
    rows: int
    training: float
    held_out: float


class ClassReport(Event):
    name: str
    rows: int
    precision: float
    recall: float
    f1: float
    auc: float | None
    roc: Points
    """False and true positive rate."""
    pr: Points
    """Recall and precision."""


class ExampleRow(Event):
    row: int
    """As an editor shows it."""
    inputs: dict[str, str]
    actual: str
    predicted: str
    confidence: float | None
    remark: str


class Evidence(Event):
    """What a finalist showed during and after training (E2.2, E2.1) and in simulated production (E3)."""

    inputs_used: tuple[str, ...]
    learning: tuple[LearningPoint, ...]
    classes: tuple[ClassReport, ...]
    confusion: tuple[tuple[int, ...], ...]
    """By actual and by predicted class, in the order of `classes`."""
    calibration: Points
    """Mean confidence and share of right answers; for amounts, actual and predicted value."""
    examples: tuple[ExampleRow, ...]
    cases: tuple[Condition, ...]
    """The first is that of unchanged inputs."""
    simulated_rows: int
    checked_rows: int
    """On which the ONNX file agreed with scikit-learn."""


class Overlap(Event):
    """Of the training rows to the data to come, from 0 to 1."""

    overall: float
    least: dict[str, float]
    """The inputs that differ most."""


class Objective(Event):
    metric: str
    better: Literal["higher", "lower"]
    priority: int
    objective: float | None = None
    benchmark: float | None = None
    stated: bool = True
    """False for a default."""


class Standing(Objective):
    value: float | None
    """Null while it has not been measured."""
    met: bool | None
    beats_benchmark: bool | None


class Check(Event):
    constraint: str
    limit: float | str
    value: float | str | None
    met: bool | None


class Combination(Event):
    id: str
    onnx: str | None = None
    """The name of its file. Only finalists have one."""
    title: str
    parts: tuple[Part, ...]
    postprocessing: str
    figures: dict[str, float]
    """By metric. Quality is that of validation, and times come from the machine that ran the search."""
    folds: tuple[float, ...]
    """The `quality` in each fold, in order of time if there is one."""
    evidence: Evidence | None = None
    similarity: Overlap | None = None
    constraints: tuple[Check, ...] = ()
    objectives: tuple[Standing, ...] = ()
    why: str = ""
    """What puts it in its place."""
    strengths: tuple[str, ...] = ()
    weaknesses: tuple[str, ...] = ()
    disagreements: tuple[str, ...] = ()
    """Between validation and simulation."""


class Trial(Event):
    id: str
    title: str
    state: TrialState
    progress: float
    """The share of its folds that are done."""
    quality: float | None
    """In those folds."""
    reason: str = ""


class Ranking(Event):
    combinations: tuple[Combination, ...] = ()
    """Those that meet the constraints, best first."""
    excluded: tuple[Combination, ...] = ()
    binding: str | None = None
    """Why there are no `combinations`, if there are none."""
    state: Literal["searching", "finishing", "done"]
    progress: float
    seconds: float
    budget: float
    cores: int
    machine: str
    quality: str
    """The metric of the folds, curves and cases: `f1`, `accuracy`, `rmse` or `mae`."""
    baseline: dict[str, float]
    """The figures of always answering the most common class, or the mean."""
    objectives: tuple[Objective, ...] = ()
    unmeasured: tuple[str, ...] = ()
    """The project's objectives and constraints that the generator cannot judge."""
    method: str = ""
    data: DataReport
    trials: tuple[Trial, ...]
    project: Project
