"""One job. It yields the cores to the services that page, and ends with the process that started it."""

import os
import shutil
import sys
from pathlib import Path

import psutil

from fleetwhy_generator.live.bench import Bench
from fleetwhy_runtime import children
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Ranking, Request, Wishes


def main(bench: Bench) -> None:
    children.yield_cores(10)
    children.end_with_parent(lambda: _clean_up(bench))
    from fleetwhy_generator import generate

    def watch(ranking: Ranking) -> Wishes:
        bench.write("interim", ranking.model_dump_json())
        return Wishes.model_validate_json(bench.read("wishes") or "{}")

    request = Request.model_validate_json(bench.file("request").read_bytes())
    project = Project.model_validate_json(bench.file("project").read_bytes())
    try:
        result = generate(next(bench.input.iterdir()), request, project, watch)
    except InputError as error:
        bench.write("problem", str(error).replace(f"{bench.input}{os.sep}", ""))
        return
    for name, model in result.models.items():
        (bench.output / f"{name}.onnx").write_bytes(model)
        (bench.output / f"{name}.json").write_text(result.references[name].model_dump_json(), "utf-8")
    bench.write("ranking", result.ranking.model_dump_json())


def _clean_up(bench: Bench) -> None:
    for child in psutil.Process().children(recursive=True):
        child.kill()
    shutil.rmtree(bench.folder, ignore_errors=True)


if __name__ == "__main__":
    main(Bench(Path(sys.argv[1])))
