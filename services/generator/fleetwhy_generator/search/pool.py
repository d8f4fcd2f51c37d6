"""Worker processes. Unlike a thread, one can be ended in the middle of a fit, which is how the budget is kept."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from types import ModuleType
from typing import Any

import psutil

from fleetwhy_generator.data.problem import Problem
from fleetwhy_generator.jobs import Examine, Failed, Job, Outcome

_FORKS = "forkserver" in multiprocessing.get_all_start_methods()
_CONTEXT: Any = multiprocessing.get_context("forkserver" if _FORKS else "spawn")
_STARTING = threading.Lock()
_OWN_MB, _WORKER_MB, _COPIES = 600, 280, 6


def warm_up() -> None:
    """Start the process that imports scikit-learn once for all workers, while this one reads the data."""
    if _FORKS:
        from multiprocessing import forkserver, resource_tracker

        forkserver.set_forkserver_preload(["fleetwhy_generator.training.work"])
        resource_tracker.ensure_running()  # first, since it would lift the mask
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # an early Ctrl-C must not end the imports
        try:
            forkserver.ensure_running()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


@dataclass(eq=False)
class _Worker:
    process: Any
    pipe: Connection
    job: Job | None = None
    since: float = 0


class Pool:
    def __init__(self, problem: Problem, cores: int, memory_mb: float) -> None:
        need = _WORKER_MB + _COPIES * problem.data.inputs.nbytes / 1e6
        room = max(memory_mb - _OWN_MB, need)
        self.size = min(cores, int(room // need))
        self._problem, self._most_bytes = problem, 1e6 * room
        self._workers: list[_Worker] = []

    def running(self) -> list[tuple[Job, float]]:
        """Each job, and the seconds that it has had."""
        return [(each.job, time.monotonic() - each.since) for each in self._workers if each.job]

    def has_room(self) -> bool:
        return len(self.running()) < self.size

    def submit(self, job: Job) -> None:
        worker = next((each for each in self._workers if not each.job), None)
        if worker and isinstance(job, Examine):  # a model's memory can be measured only where none was freed before
            self._end(worker)
            worker = None
        worker = worker or self._start()
        worker.job, worker.since = job, time.monotonic()
        with suppress(OSError):  # `outcomes` will find that it has ended
            worker.pipe.send(job)

    def cancel(self, job: Job) -> None:
        self._end(next(each for each in self._workers if each.job is job))

    def outcomes(self, timeout: float) -> Iterator[tuple[Job, Outcome, float]]:
        """Of the jobs that end within that time, each with its seconds."""
        ready = wait([each.pipe for each in self._workers if each.job], timeout)
        largest = self._too_large()
        for worker in (each for each in list(self._workers) if each in self._workers):  # the caller may cancel some
            job, outcome = worker.job, self._receive(worker) if worker.job and worker.pipe in ready else None
            if worker is largest and worker in self._workers:
                self._end(worker)
                outcome = outcome or Failed(f"the workers would need more than {self._most_bytes / 1e6:,.0f} MB")
            if job and outcome:
                worker.job = None
                yield job, outcome, time.monotonic() - worker.since

    def close(self) -> None:
        for worker in list(self._workers):
            self._end(worker)

    def _receive(self, worker: _Worker) -> Outcome:
        try:
            outcome: Outcome = worker.pipe.recv()
        except (EOFError, OSError):
            self._end(worker)
            return Failed("its worker was ended")
        return outcome

    def _too_large(self) -> _Worker | None:
        """The largest worker, if all together have more memory than they may."""
        sizes = {}
        for worker in self._workers:
            with suppress(psutil.Error):
                sizes[worker] = psutil.Process(worker.process.pid).memory_info().rss
        return max(sizes, key=sizes.__getitem__) if sum(sizes.values()) > self._most_bytes else None

    def _start(self) -> _Worker:
        ours, theirs = _CONTEXT.Pipe()
        process = _CONTEXT.Process(target=_serve, args=(theirs, self._problem), daemon=True)
        with _main_hidden(), theirs:
            process.start()
        self._workers.append(_Worker(process, ours))
        return self._workers[-1]

    def _end(self, worker: _Worker) -> None:
        self._workers.remove(worker)
        worker.process.kill()
        worker.process.join()
        worker.process.close()
        worker.pipe.close()


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Otherwise multiprocessing runs the caller's script again in each worker, which needs nothing from it."""
    with _STARTING:
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


def _serve(pipe: Connection, problem: Problem) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches all processes, and means "finish" to the first
    threading.Thread(target=_end_with_parent, daemon=True).start()
    from fleetwhy_generator.training import work

    work.settle()
    with suppress(EOFError, OSError):
        while True:
            pipe.send(work.perform(problem, pipe.recv()))


def _end_with_parent() -> None:
    """A search that is killed cannot end its workers, and a fit may have hours to go."""
    _CONTEXT.parent_process().join()
    os._exit(1)
