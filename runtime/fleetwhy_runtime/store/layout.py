"""How a table is declared. Times are Unix seconds, and `data` is an event as JSON. A change takes a new migration."""

from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Integer,
    MetaData,
    Table,
    Text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)


def table(name: str, *parts: Any) -> Table:
    return Table(name, metadata, *parts)


def log(name: str, *parts: Any) -> Table:
    """A table whose rows are numbered as they arrive. A number is never used again."""
    seq = Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    return Table(name, metadata, seq, *parts, sqlite_autoincrement=True)


def key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def has(name: str, kind: Any = Text, index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


def all_tables() -> MetaData:
    """Each module of the store declares its own."""
    for module in iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return metadata
