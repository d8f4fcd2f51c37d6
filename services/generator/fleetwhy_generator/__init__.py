"""Data and objectives in, ranked models out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fleetwhy_generator.search.run import Result, generate

__all__ = ["Result", "generate"]


def __getattr__(name: str) -> Any:
    """A server that only waits for jobs does not pay for importing the search."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from fleetwhy_generator.search import run

    return getattr(run, name)
