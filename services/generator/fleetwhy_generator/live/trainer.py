"""Takes jobs from the queue, one at a time."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from fleetwhy_generator.live.bench import Bench
from fleetwhy_runtime import children
from fleetwhy_runtime.store import jobs
from fleetwhy_runtime.worker import Surroundings
from fleetwhy_schemas.ranking import Ranking

_LOOKS_IN_A_TURN, _BETWEEN_LOOKS = 60, 0.5


class Trainer:
    def __init__(self, surroundings: Surroundings) -> None:
        self._around = surroundings
        self._run: _Run | None = None

    def turn(self) -> bool:
        around = self._around
        if self._run is None:
            with around.database.reading() as connection:
                if not jobs.is_any_due(connection, around.clock()):
                    return False
            with around.database.writing() as connection:
                hold = jobs.Hold.take(connection, around.clock())
            if hold is None:
                return False
            self._run = _Run(hold, around)
        for _ in range(_LOOKS_IN_A_TURN):
            if not self._run.look():
                self._run = None
                return False  # the next job gets the objectives as they are then
        return True


class _Run:
    """Dropping it ends its process, and the job is then taken up again once the hold has run out."""

    def __init__(self, hold: jobs.Hold, around: Surroundings) -> None:
        self._hold, self._around, self._stack = hold, around, ExitStack()
        self._bench = Bench(Path(self._stack.enter_context(TemporaryDirectory(prefix="fleetwhy-job-"))))
        self._bench.write("project", around.project.model_dump_json(exclude_unset=True))
        with around.database.reading() as connection:
            self._bench.write("request", hold.request(connection))
            (self._bench.input / hold.order.name).write_bytes(hold.data(connection))
        self._process = self._stack.enter_context(children.start(__package__, str(self._bench.folder)))
        self._stored: str | None = None

    def __del__(self) -> None:
        self._stack.close()

    def look(self) -> bool:
        """Say whether it goes on."""
        is_stopped, status = self._around.stopped.wait(_BETWEEN_LOOKS), self._process.poll()
        if status is None and not is_stopped and self._keep():
            return True
        with self._stack, self._around.database.writing() as connection:
            if ranking := self._bench.read("ranking"):
                files = {path.name: path.read_bytes() for path in self._bench.output.iterdir()}
                self._hold.finish(connection, Ranking.model_validate_json(ranking), files)
            elif status is None or is_stopped:
                self._hold.give_back(connection)
            else:
                lost = f"its process ended with status {status}; the service's log may say why"
                self._hold.fail(connection, self._bench.read("problem") or lost)
        return False

    def _keep(self) -> bool:
        interim = self._bench.read("interim")
        with self._around.database.writing() as connection:
            wishes = self._hold.keep(connection, self._around.clock(), None if interim == self._stored else interim)
        self._stored = interim
        if wishes:
            self._bench.write("wishes", wishes.model_dump_json())
        return wishes is not None
