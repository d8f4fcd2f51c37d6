"""Which service runs which workers. Each is loaded only where it runs."""

from collections.abc import Callable
from dataclasses import replace
from pkgutil import resolve_name

from fleetwhy_runtime.store.edits import Following
from fleetwhy_runtime.worker import Surroundings, Worker

_WORKERS: dict[str, dict[str, str]] = {
    "monitor": {"retention": "fleetwhy_runtime.store.retention:Retention"},
    "rootcause": {},
    "actions": {
        "simulations": "fleetwhy_actions.live.simulator:Simulator",
        "rollouts": "fleetwhy_actions.rollout.worker:Rollouts",
        "work_orders": "fleetwhy_actions.rollout.work_orders:WorkOrders",
    },
    "generator": {"jobs": "fleetwhy_generator.live.trainer:Trainer"},
    "explainer": {
        "notifications": "fleetwhy_explainer.notify.notifier:Notifier",
        "rollups": "fleetwhy_explainer.operator.rolling:Roller",
    },
}


def turns(surroundings: Surroundings, service: str | None = None) -> dict[str, Callable[[], bool]]:
    """By name, what gives each worker a turn: those of one service, or of all."""
    chosen = [_WORKERS[service]] if service else _WORKERS.values()
    return {name: _Kept(resolve_name(path), surroundings).turn for each in chosen for name, path in each.items()}


class _Kept:
    def __init__(self, kind: Callable[[Surroundings], Worker], surroundings: Surroundings) -> None:
        self._database = surroundings.database
        self._worker = Following(surroundings.project, lambda project: kind(replace(surroundings, project=project)))
        self._busy: Worker | None = None
        """It follows an edit only once it has done what it began, such as a training."""

    def turn(self) -> bool:
        try:
            if (worker := self._busy) is None:
                with self._database.reading() as connection:
                    worker = self._worker(connection)
            self._busy = worker if worker.turn() else None
            return self._busy is not None
        except Exception:
            self._worker.made = self._busy = None
            raise
