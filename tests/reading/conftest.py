import itertools

import polars as pl
import pytest

from fleetwhy.export import read_export
from fleetwhy_schemas.errors import InputError


@pytest.fixture
def folder(tmp_path):
    """Writes a new export: text and bytes as CSV, a frame as Parquet, and `project` as project.yaml."""
    numbers = itertools.count()

    def write(project=None, **tables):
        path = tmp_path / str(next(numbers)) / "plant"
        path.mkdir(parents=True)
        if project is not None:
            (path / "project.yaml").write_bytes(project.encode())
        for name, table in tables.items():
            if isinstance(table, pl.DataFrame):
                table.write_parquet(path / f"{name}.parquet")
            else:
                (path / f"{name}.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
        return path

    return write


@pytest.fixture
def read(folder):
    return lambda *project, **tables: read_export(folder(*project, **tables))


@pytest.fixture
def refusal(read):
    """The message with which an export is refused."""

    def message(*project, **tables):
        with pytest.raises(InputError) as caught:
            read(*project, **tables)
        return str(caught.value)

    return message
