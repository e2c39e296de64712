"""The command line: arguments in, tables and JSON out. It only calls the Python API."""

import gc
import os
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from trodden._core.errors import InputError
from trodden.cli.commands import app
from trodden.cli.output import warn

BAD_INPUT = 2


def run() -> None:
    """The program: `main`, with settings that suit a short process and would not suit a host."""
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")  # or its idle threads spin as we start
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    status = main()
    gc.freeze()  # nor is there any need to look for garbage on the way out
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, 2 for bad input, or 3 for a fit that did not converge."""
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        status: int = command(*bound.args, **bound.kwargs) or 0
        sys.stdout.flush()
    except (InputError, CycloptsError) as error:
        warn(f"error: {error}")
        return BAD_INPUT
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except KeyboardInterrupt:
        return 130
    return status
