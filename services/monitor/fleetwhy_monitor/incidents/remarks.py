"""What was remarked on in the latest windows."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from typing import Any

from fleetwhy_schemas.batch import Remark
from fleetwhy_schemas.incident import MovedInput

_MOST = 3
_MOVED = re.compile(r"""input ['"](?P<name>.*)['"] is about \S+ (?P<side>below|above) its usual \S+""")
"""Windows carry their remarks as text, on the wire and in the store. This is how `measures.inputs` words a move."""


class Remarks:
    def __init__(self) -> None:
        self._remarks: deque[Remark] = deque()
        self._by_device: dict[str, list[Remark]] = defaultdict(list)

    def note(self, remarks: Iterable[Remark], kept_from: int) -> None:
        for remark in remarks:
            self._remarks.append(remark)
            self._by_device[remark.device].append(remark)
        while self._remarks and self._remarks[0].time < kept_from:
            del self._by_device[self._remarks.popleft().device][0]

    def by_metric(self, devices: Iterable[str], start: int, end: int) -> dict[str, dict[str, Any]]:
        """The fields that they give to each metric's symptom."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for remark in sorted(each for name in devices for each in self._by_device.get(name, ())):
            if start <= remark.time < end:
                counts[remark.metric][remark.text] += 1
        return {
            metric: {"remarks": tuple(text for text, _ in texts.most_common(_MOST)), "inputs": _moved_inputs(texts)}
            for metric, texts in counts.items()
        }


def _moved_inputs(texts: Counter[str]) -> tuple[MovedInput, ...]:
    """An input that keeps moving is remarked on in many wordings, which count together."""
    moves: dict[tuple[str, str], MovedInput] = {}
    times: Counter[tuple[str, str]] = Counter()
    for text, count in texts.most_common():
        if found := _MOVED.fullmatch(text):
            key = name, side = found["name"], found["side"]
            moves.setdefault(key, MovedInput(name=name, way="up" if side == "above" else "down", remark=text))
            times[key] += count
    return tuple(moves[key] for key, _ in times.most_common(_MOST))
