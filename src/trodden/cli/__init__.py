"""The command line: arguments in, tables and JSON out. It only calls the Python API."""

import errno
import gc
import os
import sys
from collections.abc import Sequence

from trodden._core.errors import InputError, WorkerDied
from trodden._core.memory import is_out_of_memory
from trodden.cli.output import flush, warn
from trodden.cli.stopping import Stop

BAD_INPUT = 2
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run() -> None:
    """The program: `main`, with settings that suit a short process and would not suit a host."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # or its idle threads spin as we start
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    stop = Stop()
    with stop.listening():
        status = main(stop=stop)
    try:
        sys.stdout.flush()
    except OSError:  # which has been dealt with, and which Python would report again as it ends
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()  # nor is there any need to look for garbage on the way out
    sys.exit(status)


def main(arguments: Sequence[str] | None = None, stop: Stop | None = None) -> int:
    """Returns the exit status.

    That is 0; 2 for bad input or too little room; 3 for a fit that did not converge; or 128 plus
    the signal that stopped it.
    """
    stop = stop or Stop()
    try:
        return _command(arguments)
    except (Exception, KeyboardInterrupt) as error:
        if stop.signal or isinstance(error, KeyboardInterrupt):
            return stop.announce(getattr(error, "__notes__", ()))
        if isinstance(error, BrokenPipeError):  # the reader, such as `head`, has seen enough
            return 0
        if (message := _explained(error)) is None:
            raise
        warn(f"error: {message}")
        return BAD_INPUT


def _command(arguments: Sequence[str] | None) -> int:
    # Imported only now, so that Ctrl-C in the first moments is heard too.
    from cyclopts import CycloptsError

    from trodden.cli.commands import app

    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    except CycloptsError as error:
        raise InputError(str(error)) from error
    status: int = command(*bound.args, **bound.kwargs) or 0
    flush()
    return status


def _explained(error: BaseException) -> str | None:
    """None for a fault in the code, ours or the user's, which needs its traceback."""
    if isinstance(error, InputError | WorkerDied):
        return str(error)
    if is_out_of_memory(error):
        return "out of memory; use less data or smaller settings, or allow the command more memory"
    if isinstance(error, OSError) and error.errno in _NO_ROOM:
        return f"{error.filename or 'a file'} cannot be written: {error.strerror}"
    return None
