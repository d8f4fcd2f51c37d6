"""A search on a terminal: interim ranks while it runs, a person's wishes, and the ranking at the end."""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table

from fleetwhy.terminal.summary import plain
from fleetwhy_explainer.choosing import sentences
from fleetwhy_schemas.ranking import Ranking, Wishes

_HELP = "Type an id and Enter to prune it. Ctrl-C stops, and keeps the best so far."
_LOG_SECONDS = 10


@contextmanager
def steered() -> Iterator[Callable[[Ranking], Wishes]]:
    """The `watch` of a search. The first Ctrl-C asks it to stop, and the second interrupts."""
    console, pruned, stop, logged = Console(stderr=True), set[str](), threading.Event(), [0.0]

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stop.set()

    def watch(ranking: Ranking) -> Wishes:
        pruned.update(_typed())
        if console.is_terminal:
            live.update(_interim(ranking, stop.is_set()), refresh=True)
        elif ranking.seconds >= logged[0] + _LOG_SECONDS:
            logged[0] = ranking.seconds
            best = "".join(f"; leading: {each.id}, {each.title}" for each in ranking.combinations[:1])
            console.print(plain(sentences.effort(ranking) + best), soft_wrap=True)
        return Wishes(pruned=frozenset(pruned), stop=stop.is_set())

    live = Live(plain("Reading"), console=console, auto_refresh=False, transient=True)
    before = signal.signal(signal.SIGINT, interrupt)
    try:
        if console.is_terminal:
            live.start(refresh=True)
        yield watch
    finally:
        live.stop()
        signal.signal(signal.SIGINT, before)


def print_ranking(ranking: Ranking, out: Path, written: Sequence[Path], console: Console) -> None:
    console.print(plain(f"Models for {ranking.data.target}: {sentences.effort(ranking)}", "bold"))
    console.print(plain(ranking.data.validation, "dim"))
    if ranking.combinations or ranking.excluded:
        console.print(_ranks(ranking))
    lines = [(ranking.binding, "bold red")] if ranking.binding else []
    for best in ranking.combinations[:1]:
        lines.append((f"Best: {out / str(best.onnx)}", "bold"))
        lines += [(f"+ {text}", "") for text in best.strengths] + [(f"- {text}", "") for text in best.weaknesses]
    lines += [(f"Warning: {text}", "yellow") for text in ranking.data.warnings]
    lines += [(f"Note: {text}", "dim") for text in ranking.data.cleaning]
    lines += [(f"Not judged here: {text}", "dim") for text in ranking.unmeasured]
    lines += [("Times come from this machine.", "dim"), *((f"Wrote {path}", "") for path in written)]
    for text, style in lines:
        console.print(plain(text, style), soft_wrap=True)


def _typed() -> list[str]:
    """The words of the lines that were entered. A job in the background must not read, or it would be suspended."""
    if sys.platform == "win32" or not sys.stdin or not sys.stdin.isatty():
        return []
    try:
        if os.tcgetpgrp(sys.stdin.fileno()) != os.getpgrp():
            return []
    except OSError:  # not the terminal that controls this process, so reading is safe
        pass
    ready = select.select([sys.stdin], [], [], 0)[0]
    return os.read(sys.stdin.fileno(), 4096).decode(errors="replace").lower().replace(",", " ").split() if ready else []


def _interim(ranking: Ranking, stopping: bool) -> Group:
    running = ", ".join(f"{each.id} ({each.progress:.0%})" for each in ranking.trials if each.state == "running")
    pruned = ", ".join(each.id for each in ranking.trials if each.state == "pruned")
    return Group(
        plain(f"{ranking.state.capitalize()}: {sentences.effort(ranking)}", "bold"),
        ProgressBar(1, ranking.progress, width=60),
        _ranks(ranking),
        plain(f"Running: {running or 'the finalists'}" + (f". Pruned: {pruned}" if pruned else ""), "dim"),
        plain("Finishing the best so far. Ctrl-C again gives them up." if stopping else _HELP),
    )


def _ranks(ranking: Ranking) -> Table:
    metrics = sentences.columns(ranking)
    figures = (Column(metric.replace("latency_", ""), justify="right", no_wrap=True) for metric in metrics)
    table = Table("", Column("id", no_wrap=True), "combination", *figures, box=None, pad_edge=False)
    for rank, each in enumerate((*ranking.combinations, *ranking.excluded), 1):
        offered = rank <= len(ranking.combinations)
        cells = [str(rank) if offered else "out", each.id, each.title]
        cells += [sentences.figure(each.figures.get(metric)) for metric in metrics]
        table.add_row(*map(plain, cells), style="" if offered else "dim")
    return table
