"""Matching the names that people type, and naming them in messages."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from functools import lru_cache

from fleetwhy_schemas.wording import listing

NO_WORD = r"(?i)^([\W_]*|#?n/?a|<na>|nan|null|none|\\N)$"
"""What people and programs put into a ticket's field that they have nothing for."""


@lru_cache(4096)
def fold(name: str) -> str:
    """What `Latency ms`, `latency-ms` and `LATENCY_MS` have in common."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def word(text: str) -> str:
    """Empty for a placeholder."""
    return "" if re.match(NO_WORD, text.strip()) else text


def match(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is meant by `name`: itself, or else another spelling of it."""
    alike = sorted(other for other in names if fold(other) == fold(name))
    return name if name in alike else next(iter(alike), None)


def quote(text: object) -> str:
    """A user's text, short and harmless in a terminal."""
    plain = str(text)
    return repr(plain if len(plain) <= 60 else plain[:57] + "...")


def quotes(names: Iterable[object], most: int = 8) -> str:
    return listing([quote(name) for name in names], most)


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The end of a message: the nearest valid name, or the valid names if none is near and they are few."""
    spelling = {fold(other): other for other in sorted(valid)}
    if near := get_close_matches(fold(name)[:100], spelling, n=1):
        return f"; did you mean {quote(spelling[near[0]])}?"
    return f"; choose from {quotes(spelling.values(), 20)}" if 0 < len(spelling) <= 100 else ""
