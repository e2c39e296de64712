"""Progress bars on standard error, drawn only inside `show_progress` and on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)


@contextmanager
def show_progress() -> Iterator[None]:
    """Draw progress bars for the calls made inside this block."""
    if not sys.stderr.isatty():
        yield
        return
    from rich import progress
    from rich.console import Console

    display = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)


@contextmanager
def task(description: str, total: int | None = None) -> Iterator[Callable[[str], None]]:
    """One bar. Call what it yields, with a short status, after each unit of work."""
    display = _display.get()
    if display is None:
        yield lambda status: None
        return
    bar = display.add_task(description, total=total, status="")
    try:
        yield lambda status: display.update(bar, advance=1, status=status)
    finally:
        display.remove_task(bar)
