"""The summary of one row is that row, and a text that occurs once may be anything. Neither leaves the device."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from fleetwhy_edge.totals import Inferences
from fleetwhy_schemas.summary import OTHER_CLASSES

_MOST_CATEGORIES = 2048


class Discretion:
    def __init__(self, fewest: int, named: Iterable[Iterable[str]] = ()) -> None:
        self._fewest = fewest
        self._waiting: dict[object, Inferences] = {}
        self._seen = Counter(dict.fromkeys(map(tuple, named), fewest))
        """By input and category."""

    @property
    def named(self) -> list[tuple[str, ...]]:
        """Kept over a restart, after which rare categories would otherwise seem to be gone."""
        return sorted(key for key, count in self._seen.items() if count >= self._fewest)

    def shown(self, totals: Inferences) -> Inferences:
        """What may be sent of them as they stand."""
        if totals.input_rows < self._fewest:
            return replace(totals, input_rows=0, numbers=None, categories={})
        return replace(totals, categories={name: self._common(name, held) for name, held in totals.categories.items()})

    def released(self, layout: object, totals: Inferences) -> Inferences:
        """The same for a closed window. The inputs of too few rows wait, and count with the next of their layout."""
        if earlier := self._waiting.pop(layout, None):
            totals.add_inputs(earlier)
        shown = self.shown(totals)
        if not shown.input_rows:
            self._waiting[layout] = totals
            return shown
        self._seen.update({(name, kind): n for name, held in totals.categories.items() for kind, n in held.items()})
        if len(self._seen) > 2 * _MOST_CATEGORIES:
            self._seen = Counter(dict(self._seen.most_common(_MOST_CATEGORIES)))
        return shown

    def _common(self, name: str, counts: Mapping[str, int]) -> Counter[str]:
        """The rest are one category. Left out, they would hide a drift, or make the few that are named seem one."""
        common = Counter[str]()
        for kind, n in counts.items():
            common[kind if n + self._seen[name, kind] >= self._fewest else OTHER_CLASSES] += n
        return common
