"""What was remarked on in the latest windows."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from fleetwhy_schemas.batch import Remark
from fleetwhy_schemas.incident import MovedInput, Symptom

_MOST = 3
_MOVED = re.compile(r"""input ['"](?P<name>.*)['"] is about \S+ (?P<side>below|above) its usual \S+""")
"""Windows carry their remarks as text, on the wire and in the store. This is how `measures.inputs` words a move."""


class Remarks:
    def __init__(self) -> None:
        self._remarks: deque[Remark] = deque()

    def note(self, remarks: Iterable[Remark], kept_from: int) -> None:
        self._remarks.extend(remarks)
        while self._remarks and self._remarks[0].time < kept_from:
            self._remarks.popleft()

    def added_to(self, symptoms: list[Symptom], devices: Iterable[str], start: int, end: int) -> list[Symptom]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        members = set(devices)
        for remark in self._remarks:
            if start <= remark.time < end and remark.device in members:
                counts[remark.metric][remark.text] += 1
        return [_remarked(each, counts[each.metric]) if each.metric in counts else each for each in symptoms]


def _remarked(symptom: Symptom, texts: Counter[str]) -> Symptom:
    remarks = tuple(text for text, _ in texts.most_common(_MOST))
    return symptom.model_copy(update={"remarks": remarks, "inputs": _moved_inputs(texts)})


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
