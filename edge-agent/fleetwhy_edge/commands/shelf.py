"""The models that commands have brought, as files beside the spool."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def get(self, model: str) -> bytes | None:
        """None unless it is there, and whole."""
        try:
            content = (self._folder / f"{model}.onnx").read_bytes()
        except OSError:
            return None
        return content if hashlib.sha256(content).hexdigest() == model else None

    def put(self, model: str, content: bytes) -> None:
        """Raises ValueError for another file than the command names, or one that would not survive a restart."""
        if hashlib.sha256(content).hexdigest() != model:
            raise ValueError("the file that was fetched does not have the hash that the command names")
        try:
            self._folder.mkdir(0o700, exist_ok=True)
            with (self._folder / f"{model}.onnx").open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise ValueError(f"cannot keep the model on the disk: {error.strerror}") from None

    def keep_only(self, models: Collection[str]) -> None:
        for path in self._folder.glob("*.onnx"):
            if path.stem not in models:
                path.unlink()
