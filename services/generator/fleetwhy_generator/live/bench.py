"""The folder through which the service and a job's process talk. Only JSON and ONNX pass between them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    folder: Path

    def __post_init__(self) -> None:
        for each in (self.input, self.output):
            each.mkdir(exist_ok=True)

    @property
    def input(self) -> Path:
        """Holds the training data, and nothing else."""
        return self.folder / "input"

    @property
    def output(self) -> Path:
        """Holds the models and their references."""
        return self.folder / "output"

    def file(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def read(self, name: str) -> str | None:
        return self.file(name).read_text("utf-8") if self.file(name).exists() else None

    def write(self, name: str, text: str) -> None:
        """Whole or not at all."""
        draft = self.file(name).with_suffix(".draft")
        draft.write_text(text, "utf-8")
        draft.replace(self.file(name))
