"""Samples that wait for their labels, to be sent again with them."""

from collections import deque
from collections.abc import Sequence

from fleetwhy_edge.delivery.spool import Spool
from fleetwhy_edge.labels import Given, as_number
from fleetwhy_edge.problems import Problems
from fleetwhy_edge.reading.names import spell
from fleetwhy_schemas.wire import Sample

_MOST_FRESH = 2000


class Unlabelled:
    def __init__(self, spool: Spool, problems: Problems) -> None:
        self._spool, self._problems = spool, problems
        self._fresh: deque[tuple[Sample, str]] = deque()

    def add(self, sample: Sample, key: str) -> None:
        """`key` is the id of its inference, or empty. This does not touch the disk."""
        if len(self._fresh) >= _MOST_FRESH:
            self._problems.note("samples", "samples come faster than the spool takes them")
        else:
            self._fresh.append((sample, key))

    def due(self, labels: Sequence[Given]) -> list[Sample]:
        """The new samples, and the earlier ones that these labels are for."""
        fresh = [self._fresh.popleft() for _ in range(len(self._fresh))]
        if not fresh and not (labels and self._spool.has_samples):
            return []
        truths = {key: label for each in labels if each.ids for key, label in zip(each.ids, each.labels, strict=True)}
        truths.pop("", None)
        waiting = {key: sample.model_dump_json() for sample, key in fresh if key and key not in truths}
        earlier = self._spool.exchange_samples(waiting, truths.keys() - {key for _, key in fresh})
        every = [*((Sample.model_validate_json(body), key) for key, body in earlier.items()), *fresh]
        return [_labelled(sample, truths[key]) if key in truths else sample for sample, key in every]


def _labelled(sample: Sample, label: object) -> Sample:
    if isinstance(sample.prediction, float):
        return sample.model_copy(update={"label": amount if abs(amount := as_number(label)) < 1e39 else None})
    return sample.model_copy(update={"label": spell(label) or None})
