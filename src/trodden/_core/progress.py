"""Progress bars on standard error, drawn only inside `show_progress` and on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_BRIEF = 0.2  # seconds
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
    # Each new bar redraws the screen, which would cost a brief inner task more than its work.
    began, done = time.monotonic(), 0
    bar = None if display.task_ids else display.add_task(description, total=total, status="")

    def advance(status: str) -> None:
        nonlocal bar, done
        done += 1
        if bar is None and time.monotonic() - began > _BRIEF:
            bar = display.add_task(description, total=total, status="")
        if bar is not None:
            display.update(bar, completed=done, status=status)

    try:
        yield advance
    finally:
        if bar is not None:
            display.remove_task(bar)
