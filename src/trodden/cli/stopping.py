"""Ctrl-C, `kill` and a closed terminal all stop a command the same way: it cleans up first."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from typing import Any

from trodden.cli.output import warn

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_ECHO = 1.0  # seconds; `timeout` and other launchers send a signal twice
_AFTER_THE_FINALISER, _TO_CLEAN_UP = 0.05, 10.0  # seconds


class Stop:
    """Remembers the signal, since libraries turn `KeyboardInterrupt` into errors of their own."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._raised, self._announced = -inf, False

    def announce(self, notes: Sequence[str] = ()) -> int:
        """Says so, once, and returns the exit status."""
        if not self._announced:
            self._announced = True
            with suppress(OSError):  # the terminal may be gone
                warn("; ".join(["interrupted", *notes]))
        return 128 + (self.signal or signal.SIGINT)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """For a program's whole life. After the block a signal ends it at once, and quietly."""
        heeded = [each for each in _SIGNALS if signal.getsignal(each) != signal.SIG_IGN]  # nohup
        for each in heeded:
            signal.signal(each, self._interrupt)
        sys.unraisablehook = self._swallowed
        try:
            yield
        finally:
            for each in heeded:
                signal.signal(each, signal.SIG_DFL)

    def _interrupt(self, number: int, _: object) -> None:
        if time.monotonic() - self._raised > _ECHO:
            self.signal, self._raised = number, time.monotonic()
            # Cleaning up waits for threads, and one may have minutes of work left.
            _after(_TO_CLEAN_UP, lambda: os._exit(self.announce()))
            raise KeyboardInterrupt

    def _swallowed(self, lost: Any) -> None:
        """Python drops an exception in a finaliser or a callback, so the signal is sent again."""
        if self.signal is None:
            sys.__unraisablehook__(lost)
        elif issubclass(lost.exc_type, KeyboardInterrupt):
            self._raised = -inf
            _after(_AFTER_THE_FINALISER, partial(signal.raise_signal, self.signal))


def _after(seconds: float, action: Callable[[], object]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
