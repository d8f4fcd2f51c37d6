"""On little data a search soon runs out of things to try, and ends by itself. Tests that steer one hold it still."""

import sys
import time
from pathlib import Path

from fleetwhy_runtime import children
from tests.waiting import until


def hold_jobs(monkeypatch, folder, combinations):
    """A server's job waits once it has shown a model and so many combinations. Gives the function that lets it go."""
    released, root = folder / "released", str(Path(__file__).parents[2])

    def start(module, *arguments, start=children.start, **options):
        if module != "fleetwhy_generator.live":
            return start(module, *arguments, **options)
        return start(__name__, "job", *arguments, str(combinations), str(released), variables={"PYTHONPATH": root})

    monkeypatch.setattr(children, "start", start)
    return released.touch


def is_held(job, combinations):
    """Of a job as the API gives it."""
    found = (job["ranking"] or {}).get("combinations", ())
    return len(found) >= combinations and any(each["onnx"] for each in found)


def _held_job(bench, combinations, released):
    import fleetwhy_generator
    from fleetwhy_generator.live.__main__ import main
    from fleetwhy_generator.live.bench import Bench
    from fleetwhy_generator.search import run

    def generate(data, request, project, watch):
        def held(ranking):
            if is_held({"ranking": ranking.model_dump()}, int(combinations)):
                watch(ranking)
                until(Path(released).exists)
            return watch(ranking)

        return run.generate(data, request, project, held)

    fleetwhy_generator.generate, run._WATCH_SECONDS = generate, 0
    main(Bench(Path(bench)))


def _held_command(*arguments):
    """Runs the command line. From its fourth candidate on, a search only listens, until it is told to stop."""
    from fleetwhy.cli import main
    from fleetwhy_generator.search.search import Search

    def held(search, timeout, step=Search.step):
        if len(search.race.candidates) < 4 or search._stopped:
            return step(search, timeout)
        time.sleep(timeout)
        return True

    Search.step = held
    sys.exit(main(list(arguments)))


if __name__ == "__main__":
    _held_job(*sys.argv[2:]) if sys.argv[1] == "job" else _held_command(*sys.argv[1:])
