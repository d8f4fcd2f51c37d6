"""Whole files in, and whole files out."""

import math
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from charset_normalizer import from_bytes

from fleetwhy_schemas.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_text(path: Path, most_bytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or the Western Windows code page."""
    with _blaming(path, "read"):
        if not path.is_file():
            raise InputError(f"{path}: cannot be read: it is not a file")
        if path.stat().st_size > most_bytes:
            raise InputError(f"{path}: larger than the limit of {most_bytes >> 10:,} KiB for a file of this kind")
        data = path.read_bytes()
    # The library's own ranking takes one umlaut among numbers for Chinese, and some UTF-8 for Windows-1252.
    readings = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not readings:
        raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


def check_writable(paths: Iterable[Path]) -> None:
    """Raise the InputError that `write_all` would raise, as far as it can be foreseen, and change nothing."""
    seen: set[Path] = set()
    for path in paths:
        with _blaming(path, "written"):
            if path.is_dir():
                raise InputError(f"{path}: cannot be written: it is a folder")
            if path.exists() and not os.access(path, os.W_OK):
                raise InputError(f"{path}: cannot be written: it is read-only")
            if _is_stream(path):
                continue
            if _real(path) in seen:
                raise InputError(f"{path}: named for two outputs, so one would overwrite the other")
            seen.add(_real(path))
            probe = _beside(path)
            probe.touch(exist_ok=False)
            probe.unlink()


def write_all(files: Mapping[Path, bytes]) -> None:
    """Write every file or none: all are complete on disk under other names before the first takes its place."""
    check_writable(files)
    drafts = {path: _beside(path) for path in files if not _is_stream(path)}
    try:
        for path in sorted(files, key=lambda path: path not in drafts):
            with _blaming(path, "written"), drafts.get(path, path).open("xb" if path in drafts else "ab") as file:
                if path in drafts and path.exists():
                    shutil.copymode(path, drafts[path])
                file.write(files[path])
                if path in drafts:
                    file.flush()
                    os.fsync(file.fileno())
        for path, draft in drafts.items():
            with _blaming(path, "written"):
                draft.replace(_real(path))
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """A pipe or terminal, such as /dev/stdout, is written to and never replaced."""
    return path.exists() and not path.is_file()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _beside(path: Path) -> Path:
    return _real(path).with_name(f".fleetwhy-{secrets.token_hex(8)}.tmp")


@contextmanager
def _blaming(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror if path.parent.is_dir() else f"there is no folder {path.parent}"
        raise InputError(f"{path}: cannot be {verb}: {cause}") from error
