"""Whole files in, and whole files out."""

import math
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TextIO

from charset_normalizer import from_bytes

from fleetwhy_schemas.errors import InputError
from fleetwhy_schemas.typed_names import quote

_SAMPLE_BYTES = 1 << 20


def read_text(path: Path, most_bytes: int) -> str:
    with open_text(path, most_bytes) as text:
        return text.read()


@contextmanager
def open_text(path: Path, most_bytes: int, code_page: str = "1252") -> Iterator[TextIO]:
    """A file in UTF-8 or UTF-16, or else in that code page of Windows. Any end of a line is read as a line feed."""
    with _blaming(path, "read"):
        if not path.is_file():
            raise InputError(f"{path}: cannot be read: it is not a file")
        if path.stat().st_size > most_bytes:
            limit = f"{most_bytes >> 30} GiB" if most_bytes >> 30 else f"{most_bytes >> 10:,} KiB"
            raise InputError(f"{path}: larger than the limit of {limit} for a file of this kind")
        # The library cannot tell code pages apart by the few letters among a table's numbers.
        found = from_bytes(_sample(path), cp_isolation=["utf_8", "utf_16"], threshold=math.inf).best()
        encoding = found.encoding.replace("utf_8", "utf_8_sig") if found else f"cp{code_page}"
        try:
            with path.open(encoding=encoding) as text:
                yield text
        except UnicodeDecodeError as error:
            if found:
                before = error.object[: error.start].decode(error.encoding, "ignore").rpartition("\n")[2]
                cause = f"its encoding changes, or it is damaged, after {quote(before[-40:])}"
                raise InputError(f"{path}: {cause}; save all of it as UTF-8") from None
            way_out = "save it as UTF-8, or for a table set `code_page` in project.yaml"
            raise InputError(f"{path}: not text in UTF-8, UTF-16 or Windows-{code_page}; {way_out}") from None


def _sample(path: Path) -> bytes:
    """The first lines that are not all ASCII, cut so that no character of UTF-8 or UTF-16 is."""
    with path.open("rb") as file:
        lines = next((part for part in iter(partial(file.read, _SAMPLE_BYTES), b"") if not part.isascii()), b"")
        lines += b"".join(file.read(_SAMPLE_BYTES).splitlines(keepends=True)[:1])
    return lines[:-1] if len(lines) % 2 and lines.endswith((b"\n", b"\r")) else lines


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


def write_all(files: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """Write every file or none: all are complete on disk under other names before the first takes its place."""
    check_writable(files)
    drafts = {path: _beside(path) for path in files if not _is_stream(path)}
    try:
        for path in sorted(files, key=lambda path: path not in drafts):
            with _blaming(path, "written"), drafts.get(path, path).open("xb" if path in drafts else "ab") as file:
                if path in drafts and path.exists():
                    shutil.copymode(path, drafts[path])
                file.writelines([content] if isinstance(content := files[path], bytes) else content)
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
