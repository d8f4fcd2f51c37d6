"""Which service runs which workers. Each is loaded only where it runs."""

from collections.abc import Callable
from pkgutil import resolve_name

from fleetwhy_runtime.worker import Surroundings, Worker

_WORKERS: dict[str, dict[str, str]] = {
    "monitor": {},
    "rootcause": {},
    "actions": {},
    "generator": {},
    "explainer": {},
}


def turns(surroundings: Surroundings, service: str | None = None) -> dict[str, Callable[[], bool]]:
    """By name, what gives each worker a turn: those of one service, or of all."""
    chosen = [_WORKERS[service]] if service else _WORKERS.values()
    return {name: _Kept(resolve_name(path), surroundings).turn for each in chosen for name, path in each.items()}


class _Kept:
    def __init__(self, kind: Callable[[Surroundings], Worker], surroundings: Surroundings) -> None:
        self._kind, self._surroundings = kind, surroundings
        self._worker: Worker | None = None

    def turn(self) -> bool:
        worker, self._worker = self._worker or self._kind(self._surroundings), None
        is_busy = worker.turn()
        self._worker = worker  # one that fails is dropped
        return is_busy
