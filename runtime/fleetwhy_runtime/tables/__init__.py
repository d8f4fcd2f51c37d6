"""Tables as people save them, read into clean columns. Whatever is skipped is noted, and errors name their cell."""

from fleetwhy_runtime.tables.numbers import has_digits, holds_numbers, numbers, parse_numbers
from fleetwhy_runtime.tables.raw import array_of
from fleetwhy_runtime.tables.table import Table, open_data, open_table
from fleetwhy_runtime.tables.text import Codes, classes, encode, texts
from fleetwhy_runtime.tables.times import times

__all__ = [
    "Codes",
    "Table",
    "array_of",
    "classes",
    "encode",
    "has_digits",
    "holds_numbers",
    "numbers",
    "open_data",
    "open_table",
    "parse_numbers",
    "texts",
    "times",
]
