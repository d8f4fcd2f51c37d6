"""`fleetwhy generate` and `fleetwhy rerank`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from time import monotonic

from pydantic import ValidationError
from rich.console import Console

import fleetwhy_generator
from fleetwhy_runtime import ranks
from fleetwhy_runtime.files import check_writable, read_text, write_all
from fleetwhy_runtime.project_file import load_project
from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.project import Project
from fleetwhy_schemas.ranking import Ranking, Request
from fleetwhy_schemas.typed_names import quote

RANKING, REPORT = "ranking.json", "report.html"
_MODEL_FILE = re.compile(r"(c\d+(?:-c\d+)*)\.(?:onnx|reference\.json)")
_MOST_RANKING_BYTES = 64 << 20


def generate(
    data: Path,
    target: str,
    out: Path,
    budget: str,
    time: str | None,
    project: Path | None,
    ignore: Sequence[str],
    to_come: Path | None,
    cores: int | None,
) -> None:
    began = monotonic()  # the budget is the user's wait, so the slow imports come after this
    from fleetwhy.terminal.search import steered

    if cores is not None and cores < 1:
        raise InputError("--cores: needs 1 or more")
    request = Request(
        target=target, time=time, ignore=tuple(ignore), budget=_seconds(budget), cores=cores, to_come=to_come
    )
    settings = load_project(project).project if project else Project(name=data.stem)
    _check_folder(out)
    with steered() as watch:
        result = fleetwhy_generator.generate(data, request, settings, watch, began)
    if not result.models:
        raise InputError(f"{data}: {result.ranking.binding}")
    files = {f"{name}.onnx": model for name, model in result.models.items()}
    files |= {f"{name}.reference.json": each.model_dump_json().encode() for name, each in result.references.items()}
    earlier = _earlier_models(out)
    _write(out, result.ranking, files)
    for name in earlier - files.keys():
        (out / name).unlink(missing_ok=True)


def rerank(folder: Path, project: Path) -> None:
    _write(folder, ranks.rerank(_read(folder), load_project(project).project), {})


def _read(folder: Path) -> Ranking:
    try:
        return Ranking.model_validate_json(read_text(folder / RANKING, _MOST_RANKING_BYTES))
    except ValidationError:
        raise InputError(f"{folder / RANKING}: not a ranking as `fleetwhy generate` writes it") from None


def _seconds(budget: str) -> float:
    try:
        span = Project.model_validate({"window": f"{budget}s" if budget.isdigit() else budget}).window
    except ValidationError:
        raise InputError(f"--budget: {quote(budget)} is not a time from 1s to 31d, such as 30s, 10m or 1h") from None
    assert span
    return span.total_seconds()


def _check_folder(out: Path) -> None:
    """Refuse before the long work, and create nothing for a run that may yet be refused."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{out}: cannot be a folder, since {nearest} is a file")
    check_writable([out / RANKING, out / REPORT] if nearest == out else [nearest / f".{RANKING}"])
    _earlier_models(out)


def _earlier_models(out: Path) -> set[str]:
    """The model files of the run that `out` holds. Any other file that a run could overwrite is refused."""
    earlier = _read(out) if (out / RANKING).exists() else None
    ids = {each.id for each in (*earlier.combinations, *earlier.excluded)} if earlier else set()
    models = {path.name: found[1] for path in out.glob("c*") if (found := _MODEL_FILE.fullmatch(path.name))}
    others = [name for name in sorted(models) if models[name] not in ids]
    others += [REPORT] if not earlier and (out / REPORT).exists() else []
    if others:
        raise InputError(
            f"{out / others[0]}: could be overwritten, and no {RANKING} there names it; move it, or give another --out"
        )
    return set(models)


def _write(out: Path, ranking: Ranking, files: Mapping[str, bytes]) -> None:
    from fleetwhy.terminal.search import print_ranking
    from fleetwhy_explainer.pages import render_ranking

    pages = {REPORT: render_ranking(ranking).encode(), RANKING: ranking.model_dump_json(indent=1).encode()}
    out.mkdir(parents=True, exist_ok=True)
    write_all({out / name: content for name, content in {**files, **pages}.items()})
    print_ranking(ranking, out, [out / name for name in pages], Console())
