"""Showing that long work is under way."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn


@contextmanager
def working(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on the terminal that pulses until it is told a fraction, and leaves no trace."""
    console = Console(stderr=True)
    columns = TextColumn(label), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda fraction: bar.update(task, total=1, completed=fraction)
