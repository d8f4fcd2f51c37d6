"""A cache of large state. Whatever is in one can be worked out again from the other tables."""

import copyreg
import hashlib
import io
import logging
import pickle
import sys
import zlib
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pydantic
from sqlalchemy import Connection, select

from fleetwhy_runtime.store import tables
from fleetwhy_runtime.store.database import put

_LARGEST = 900 << 20
"""Neither database takes a value of 1 GB."""
_PLAIN = {
    "builtins": {"dict", "frozenset", "int", "list", "range", "set", "slice", "tuple"},
    "collections": {"Counter", "OrderedDict", "defaultdict", "deque"},
    "datetime": {"datetime", "timedelta", "timezone"},
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "scipy.sparse._csc": {"csc_array"},
    "scipy.sparse._csr": {"csr_array"},
    "zoneinfo": {"ZoneInfo"},
}
_log = logging.getLogger(__name__)


class Checkpoints:
    """Loads only plain data and the classes of `packages`, and only what the very same code has saved."""

    def __init__(self, name: str, packages: Iterable[str]) -> None:
        self._name, self._packages = name, tuple(packages)
        code = hashlib.sha256(f"{sys.version} {np.__version__} {pydantic.VERSION}".encode())
        for package in self._packages:
            for path in sorted(Path(str(files(package))).rglob("*.py")):
                code.update(path.read_bytes())
        self._code = code.hexdigest()

    def save(self, connection: Connection, settings: str, state: object) -> int:
        """`settings` is all else that the state depends on. Returns the size before compression."""
        packer = _Packer()
        pickler = pickle.Pickler(packer, protocol=5)
        # Its own way goes through getattr, which would open every door.
        pickler.dispatch_table = copyreg.dispatch_table | {ZoneInfo: lambda zone: (ZoneInfo, (zone.key,))}
        pickler.dump(state)
        if len(packed := packer.finish()) <= _LARGEST:
            row = {"name": self._name, "fingerprint": self._fingerprint(settings), "state": packed}
            put(connection, tables.checkpoints, [row])
        return packer.size

    def load(self, connection: Connection, settings: str) -> Any | None:
        c = tables.checkpoints.c
        packed = connection.scalar(select(c.state).filter_by(name=self._name, fingerprint=self._fingerprint(settings)))
        try:
            return packed and _Unpickler(io.BytesIO(zlib.decompress(packed)), self._packages).load()
        except Exception as error:  # a damaged pickle can raise anything
            _log.warning("The %s's checkpoint cannot be used, so it is rebuilt: %s", self._name, error)
            return None

    def _fingerprint(self, settings: str) -> str:
        return hashlib.sha256((self._code + settings).encode()).hexdigest()


class _Packer:
    """Compresses as it is written to, so that a large state is not in memory twice."""

    def __init__(self) -> None:
        self.size, self._packed, self._zlib = 0, io.BytesIO(), zlib.compressobj(1)

    def write(self, data: Any) -> None:
        view = pickle.PickleBuffer(data).raw()
        self.size += len(view)
        self._packed.write(self._zlib.compress(view))

    def finish(self) -> bytes:
        self._packed.write(self._zlib.flush())
        return self._packed.getvalue()


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, packages: tuple[str, ...]) -> None:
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
