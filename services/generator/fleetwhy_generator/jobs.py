"""What the search asks of a worker, and what it gets back."""

from dataclasses import dataclass

from fleetwhy_generator.data.dataset import Array
from fleetwhy_generator.recipes import Recipe
from fleetwhy_schemas.ranking import Evidence, Reference


@dataclass(frozen=True)
class Validate:
    """Fit on one fold, and predict its held-out rows."""

    id: str
    recipe: Recipe
    fold: int


@dataclass(frozen=True)
class Validated:
    predictions: Array
    figures: dict[str, float]
    """Size and latency, from the first fold only."""


@dataclass(frozen=True)
class Piece:
    """One model as two serialised graphs, and the names of their results."""

    preprocessing: bytes
    model: bytes
    prepared: str
    scores: str


@dataclass(frozen=True)
class Build:
    """Fit on all rows, and export."""

    id: str
    recipe: Recipe


@dataclass(frozen=True)
class Built:
    piece: Piece
    expected: Array
    """What scikit-learn answers for the rows on which exports are checked."""
    used: Array
    """The places of its inputs."""
    seconds: float


@dataclass(frozen=True)
class Rehearse:
    """Fit on growing shares of the first fold. The last of these twins still has rows that it has never seen."""

    id: str
    recipe: Recipe


@dataclass(frozen=True)
class Rehearsed:
    twin: Piece
    learning: list[tuple[int, Array, Array]]
    """For each share: its rows, and the predictions for some of them and for the held-out ones."""


@dataclass(frozen=True)
class Examine:
    """Make the file of a combination, check it, and run it in simulated production."""

    id: str
    built: tuple[Built, ...]
    rehearsed: tuple[Rehearsed, ...]
    tilt: float
    predictions: Array


@dataclass(frozen=True)
class Examined:
    onnx: bytes
    figures: dict[str, float]
    evidence: Evidence
    reference: Reference


@dataclass(frozen=True)
class Failed:
    reason: str


Job = Validate | Build | Rehearse | Examine
Outcome = Validated | Built | Rehearsed | Examined | Failed
