"""What the commands show: tables on stdout; progress and warnings on stderr."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import TYPE_CHECKING, Any

import click

from dfs.errors import printable
from dfs.runtime import progress

if TYPE_CHECKING:
    from rich.progress import Progress

_WIDEST_ALIGNED = 48


def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    # `print` finds the stream that a live progress display has put in place; click.echo would write past it.
    print(f"dfs: warning: {printable(str(message))}", file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    show_columns(zip(header, *rows, strict=True))


def show_columns(titled: Iterable[Sequence[str]]) -> None:
    """Aligned. Nothing is wrapped or cut short, so that the output can be searched."""
    columns = [cells if "".join(cells).isprintable() else list(map(printable, cells)) for cells in titled]
    padded = [*map(_padded, columns[:-1]), columns[-1]]
    click.echo("\n".join(map(str.rstrip, map("  ".join, zip(*padded, strict=True)))))


def _padded(cells: Sequence[str]) -> Iterable[str]:
    from rich.cells import cell_len

    if "".join(cells).isascii():
        return map(str.ljust, cells, repeat(min(_WIDEST_ALIGNED, max(map(len, cells)))))
    lengths = list(map(cell_len, cells))
    width = min(_WIDEST_ALIGNED, max(lengths))
    return (cell + " " * (width - length) for cell, length in zip(cells, lengths, strict=True))


class _Bar:
    def __init__(self, display: "Progress") -> None:
        self._display = display
        self._task = display.add_task("Opening", total=None, note="")

    def begin(self, phase: str) -> None:
        self._display.remove_task(self._task)
        self._task = self._display.add_task(phase, total=None, note="")

    def advance(self, done: int, total: int) -> None:
        # A phase may have more to do, so the bar never quite finishes, which would stop its clock.
        self._display.update(self._task, completed=done, total=total + 1e-9)

    def note(self, text: str) -> None:
        self._display.update(self._task, note=text)


@contextmanager
def progress_display() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    note = TextColumn("{task.fields[note]}", markup=False)  # It may hold the names of columns.
    columns = (SpinnerColumn(), "{task.description}", BarColumn(), TimeElapsedColumn(), note)
    display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    with display, progress.listening(_Bar(display)):
        yield
