"""What went wrong with monitoring. It is counted at once and logged later, since a log handler may block."""

import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

log = logging.getLogger("fleetwhy_edge")
_QUIET_SECONDS = 300


class Problems:
    def __init__(self, device: str) -> None:
        self._device = device
        self.counts: Counter[str] = Counter()
        self._unlogged: dict[str, str] = {}
        self._quiet_until: dict[str, float] = {}

    def note(self, kind: str, what: str, error: BaseException | None = None, times: int = 1) -> None:
        self.counts[kind] += times
        self._unlogged[kind] = f"{what}: {type(error).__name__}: {str(error)[:300]}" if error else what

    @contextmanager
    def guard(self, kind: str) -> Iterator[None]:
        """Keeps a failure from the caller."""
        try:
            yield
        except Exception as error:
            self.note(kind, "ignored a call", error)

    def tell(self) -> None:
        """Log the latest of each kind, unless that kind was logged a short while ago."""
        for kind in list(self._unlogged):
            if monotonic() >= self._quiet_until.get(kind, 0) and (message := self._unlogged.pop(kind, None)):
                self._quiet_until[kind] = monotonic() + _QUIET_SECONDS
                printable = "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
                log.warning("fleetwhy agent %r: %s (%d so far)", self._device, printable, self.counts[kind])
