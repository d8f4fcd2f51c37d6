"""How tickets usually write a cause or an action."""

from fleetwhy_schemas.typed_names import fold


class Spellings:
    """Counts how users write each name."""

    def __init__(self) -> None:
        self._counts: dict[str, dict[str, int]] = {}

    def count(self, name: str, times: int = 1) -> None:
        """A negative `times` takes a count back."""
        counts = self._counts.setdefault(fold(name), {})
        counts[name.strip()] = counts.get(name.strip(), 0) + times

    def usual(self, folded: str) -> str:
        """The most common spelling; of equals, the one seen first."""
        counts = self._counts[folded]
        return max(counts, key=counts.__getitem__)
