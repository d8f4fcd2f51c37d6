"""When two tickets mean the same cause or action."""

from collections import Counter


def fold(name: str) -> str:
    """The same for all spellings that differ only in letter case or spacing."""
    return " ".join(name.split()).casefold()


class Spellings:
    """Counts how users write each name."""

    def __init__(self) -> None:
        self._counts: dict[str, Counter[str]] = {}

    def count(self, name: str, times: int = 1) -> None:
        """A negative `times` takes a count back."""
        self._counts.setdefault(fold(name), Counter())[name.strip()] += times

    def usual(self, folded: str) -> str:
        """The most common spelling; of equals, the one seen first."""
        counts = self._counts[folded]
        return max(counts, key=counts.__getitem__)
