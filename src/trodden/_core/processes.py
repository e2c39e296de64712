"""Worker processes that leave Ctrl-C to their parent, and never outlive it."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_LOOK_EVERY = 0.2  # seconds


@contextmanager
def starting_workers() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends, and from its new processes for good.

    A terminal sends it to all of them, and one that is still importing would print a traceback.
    """
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(_postponed(signal.SIGINT))
            stack.enter_context(_postponed(signal.SIGTERM))
        if os.name == "posix":
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # now, since starting it lifts the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # which is inherited
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


@contextmanager
def _postponed(number: signal.Signals) -> Iterator[None]:
    if not callable(handler := signal.getsignal(number)):
        yield
        return
    arrived: list[int] = []
    signal.signal(number, lambda *_: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(number, handler)
        if arrived:
            signal.raise_signal(number)


def follow_parent(parent: int, grace: float = 0.0) -> None:
    """A worker's first act. It ends `grace` seconds after its parent, even a killed one."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(_LOOK_EVERY)
        time.sleep(grace)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent saves its work, and ends ours
    if os.name == "posix":  # where an orphan gets another parent
        threading.Thread(target=follow, daemon=True).start()
