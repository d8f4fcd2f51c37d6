"""What one window of inferences came to. Summaries are bounded, and those of one device add up to a longer window."""

from operator import gt
from typing import Annotated, Self

from pydantic import Field, model_validator

from fleetwhy_schemas.base import Event, Time

MOST_INPUTS = 256
MOST_CATEGORIES = 64
MOST_CLASSES = 128
LONGEST_NAME = 100
LATENCY_BUCKETS = 10048
"""The highest bucket, which holds 2^30 ms."""
OTHER_CLASSES = "(other)"
"""Stands for the rarest classes of a window that has too many."""

Count = Annotated[int, Field(ge=0, le=10**13)]
Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
Value = Annotated[float, Field(ge=-3.5e38, le=3.5e38)]
Total = Annotated[float, Field(ge=0, le=1e100)]


def _check_columns(names: tuple[object, ...], *columns: tuple[float, ...] | None) -> None:
    for column in columns:
        if column is not None and len(column) != len(names):
            raise ValueError(f"each list needs {len(names)} entries, as many as the first")
    if len(set(names)) < len(names):
        raise ValueError("an entry of the first list is repeated")


class NumberInputs(Event):
    """The inputs that are numbers, with one entry for each in every list. Without values, the figures are 0."""

    names: Annotated[tuple[Name, ...], Field(max_length=MOST_INPUTS)]
    count: tuple[Count, ...]
    missing: tuple[Count, ...]
    mean: tuple[Value, ...]
    squares: tuple[Total, ...]
    """The sum of squared distances from the mean."""
    lowest: tuple[Value, ...]
    highest: tuple[Value, ...]

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_columns(self.names, self.count, self.missing, self.mean, self.squares, self.lowest, self.highest)
        return self


class CategoryInput(Event):
    """An input that is text."""

    counts: Annotated[dict[Name, Count], Field(max_length=MOST_CATEGORIES)]
    """Of the most frequent categories."""
    others: Count = 0
    missing: Count = 0


class RangeCounts(Event):
    """How many rows left the operating ranges that the device was given."""

    rows: Count
    """Those in which any input did."""
    inputs: Annotated[dict[Name, Count], Field(max_length=MOST_INPUTS)]


class ClassAnswers(Event):
    """What a classifier answered, with one entry for each class in every list."""

    names: Annotated[tuple[Name, ...], Field(max_length=MOST_CLASSES)]
    predicted: tuple[Count, ...]
    scored: tuple[Count, ...]
    """The predictions that came with a confidence."""
    confidence: tuple[Total, ...]
    """The sum of those confidences."""
    probability: tuple[Total, ...] | None = None
    """The sum of the class's probability over all scored rows, if the model gives that."""

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_columns(self.names, self.predicted, self.scored, self.confidence, self.probability)
        if any(total > rows * 1.001 for total, rows in zip(self.confidence, self.scored, strict=True)):
            raise ValueError("a confidence is at most 1, so their sum is at most `scored`")
        return self


class AmountAnswers(Event):
    """What a regression answered."""

    count: Count
    mean: Value


class Latency(Event):
    """A histogram of the calls' milliseconds. A bucket is (b + 65536) >> 17, where b is the bits of a float32."""

    buckets: tuple[Annotated[int, Field(ge=0, le=LATENCY_BUCKETS)], ...]
    calls: tuple[Count, ...]

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_columns(self.buckets, self.calls)
        return self


class InferenceSummary(Event):
    count: Count
    """All rows, those of failed calls included."""
    errors: Count = 0
    """The rows of failed calls."""
    latency: Latency | None = None
    classes: ClassAnswers | None = None
    amounts: AmountAnswers | None = None
    numbers: NumberInputs | None = None
    categories: Annotated[dict[Name, CategoryInput], Field(max_length=MOST_INPUTS)] = {}
    outside: RangeCounts | None = None

    @model_validator(mode="after")
    def _errors_are_counted(self) -> Self:
        if self.errors > self.count:
            raise ValueError("`count` includes `errors`, so it cannot be smaller")
        return self


class ClassLabels(Event):
    """For each class: how often it was predicted, was true, and was both."""

    names: Annotated[tuple[Name, ...], Field(max_length=MOST_CLASSES)]
    predicted: tuple[Count, ...]
    actual: tuple[Count, ...]
    hits: tuple[Count, ...]

    @model_validator(mode="after")
    def _is_a_table(self) -> Self:
        _check_columns(self.names, self.predicted, self.actual, self.hits)
        if any(map(gt, self.hits, self.predicted)) or any(map(gt, self.hits, self.actual)):
            raise ValueError("`hits` cannot exceed `predicted` or `actual`")
        return self


class LabelSummary(Event):
    """The labels that arrived in one window, for the inferences of one window."""

    start: Time
    """Of the window of the inferences."""
    count: Count
    delay: Total = 0
    """The sum of the seconds from each inference to its label."""
    classes: ClassLabels | None = None
    absolute_error: Total | None = None
    """For a regression, the sum of the distances from prediction to label."""
    squared_error: Total | None = None
    """The sum of their squares."""
    signed_error: Annotated[float, Field(ge=-1e100, le=1e100)] | None = None
    """The sum of prediction minus label."""
