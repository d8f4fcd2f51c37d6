"""A cache of large state. Whatever is in one can be worked out again from the other tables."""

import copyreg
import gc
import hashlib
import io
import logging
import pickle
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from time import perf_counter
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, Connection, delete, insert, select
from sqlalchemy.exc import SQLAlchemyError

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import take_turn

LEAST_WORK = 3.0
WORK_A_SAVE = 20
"""A checkpoint is due after `LEAST_WORK` seconds of work, or this many times what the last one took if that is more.

So saving stays a small part of the work, and a restart has no more than that to do again.
"""
_PART = 4 << 20
"""Bytes. A state is stored in parts, so that it is never in memory twice."""
_PLAIN = {
    "builtins": {"dict", "frozenset", "int", "list", "range", "set", "slice", "tuple"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"datetime", "timedelta", "timezone"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "scipy.sparse._csr": {"csr_array"},
    "zoneinfo": {"ZoneInfo"},
}
_LIBRARIES = ("numpy", "pydantic", "scipy")
"""Their objects are saved as they are. Another release might load one, and then fail on it at every start."""
_parts = tables.checkpoints
_log = logging.getLogger(__name__)


class Checkpoints:
    """Loads only plain data and the classes of `packages`, and only what the very same code has saved."""

    def __init__(self, name: str, packages: Iterable[str]) -> None:
        self._name, self._packages = name, tuple(packages)
        self._code = " ".join([sys.version, *map(_release, _LIBRARIES), *map(_digest, self._packages)])
        self._unsaved_work = self._cost = 0.0

    @property
    def is_due(self) -> bool:
        return self._unsaved_work >= max(LEAST_WORK, WORK_A_SAVE * self._cost)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around work that would be done again after a restart."""
        began = perf_counter()
        yield
        self._unsaved_work += perf_counter() - began

    def save(self, connection: Connection, settings: str, state: object) -> None:
        """`settings` is all else that the state depends on."""
        began = perf_counter()
        self.forget(connection)
        packer = _Packer(connection, self._name, self._fingerprint(settings))
        pickler = pickle.Pickler(packer, protocol=5)
        # Its own way goes through getattr, which would open every door.
        pickler.dispatch_table = copyreg.dispatch_table | {ZoneInfo: lambda zone: (ZoneInfo, (zone.key,))}
        pickler.dump(state)
        packer.flush()
        self._unsaved_work, self._cost = 0, perf_counter() - began

    def forget(self, connection: Connection) -> None:
        take_turn(connection, f"checkpoint {self._name}")
        connection.execute(delete(_parts).where(self._is_own()))

    def load(self, connection: Connection, settings: str) -> Any | None:
        take_turn(connection, f"checkpoint {self._name}")  # or another replica could replace it between two parts
        c, began = _parts.c, perf_counter()
        names = connection.scalars(select(c.name).where(self._is_own(), c.fingerprint == self._fingerprint(settings)))
        if not (in_order := sorted(names)):
            return None
        gc.collect()  # The state that a failure has just cost is held by cycles, and there may be no room for both.
        parts = (connection.execute(select(c.state).filter_by(name=name)).scalar_one() for name in in_order)
        try:
            return _Unpickler(io.BufferedReader(_Unpacker(parts)), self._packages).load()
        except SQLAlchemyError:
            raise
        except Exception as error:  # a damaged pickle can raise anything
            _log.warning("The %s's checkpoint cannot be used, so it is rebuilt: %s", self._name, error)
            return None
        finally:
            self._cost = perf_counter() - began

    def _is_own(self) -> ColumnElement[bool]:
        return (_parts.c.name == self._name) | _parts.c.name.startswith(f"{self._name}/", autoescape=True)

    def _fingerprint(self, settings: str) -> str:
        return hashlib.sha256((self._code + settings).encode()).hexdigest()


@cache
def _release(library: str) -> str:
    return version(library)


@cache  # a process goes on with the code that it started with, whatever is installed meanwhile
def _digest(package: str) -> str:
    paths = sorted(path for path in Path(str(files(package))).rglob("*") if path.suffix in (".py", ".yaml"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class _Packer:
    def __init__(self, connection: Connection, name: str, fingerprint: str) -> None:
        self._connection, self._name, self._fingerprint = connection, name, fingerprint
        self._size, self._part = 0, bytearray()

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        while view:
            room = _PART - len(self._part)
            self._part += view[:room]
            view = view[room:]
            if len(self._part) == _PART:
                self.flush()

    def flush(self) -> None:
        if self._part:
            # Measured values hardly compress, and the fleet waits meanwhile. This gives a checksum at the least cost.
            row = {"fingerprint": self._fingerprint, "state": zlib.compress(self._part, level=0)}
            self._connection.execute(insert(_parts), row | {"name": f"{self._name}/{self._size:015}"})
            self._size += len(self._part)
            self._part.clear()


class _Unpacker(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._part = parts, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._part.readinto(buffer)) and (packed := next(self._parts, None)):
            self._part = io.BytesIO(zlib.decompress(packed))
        return count


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BufferedReader, packages: tuple[str, ...]) -> None:
        super().__init__(file)
        self._prefixes = tuple(f"{package}." for package in packages)

    def find_class(self, module: str, name: str, /) -> Any:
        if name in _PLAIN.get(module, ()):
            return super().find_class(module, name)
        if module.startswith(self._prefixes) and "." not in name:
            found = super().find_class(module, name)
            # A module also holds all that it has imported.
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")
