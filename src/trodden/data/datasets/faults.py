"""Whatever goes wrong inside a dataset's file, as one error that names it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trodden._core.errors import InputError, counted

# What h5py, Arrow and Pillow raise on a damaged file, and what JSON of the wrong form leads to.
_FAULTS = (OSError, RuntimeError, LookupError, TypeError, ValueError, AttributeError, OverflowError)


@contextmanager
def reading(where: object, what: str) -> Iterator[None]:
    """`what` is the thing expected, such as "an HDF5 file"."""
    try:
        yield
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{where}: its arrays do not fit in memory") from error
    except _FAULTS as error:
        if isinstance(error, FileNotFoundError | PermissionError) and error.errno:
            raise InputError(f"{where}: cannot be read: {os.strerror(error.errno)}") from error
        cause = f"no {error}" if isinstance(error, KeyError) else str(error).strip()
        raise InputError(f"{where}: not {what}, or a damaged one ({cause})") from error


def check_total(
    where: object, source: str, unit: str, promised: int | None, found: int, holder: str
) -> None:
    """Against the count that a dataset's own description gives, if it gives one."""
    if promised is not None and promised != found:
        cause = "some are missing" if found < promised else "some are left over, or it is outdated"
        raise InputError(
            f"{where}: {source} counts {counted(int(promised), unit)}, but {holder} hold "
            f"{found:,}; {cause}"
        )


def read_json(path: Path) -> dict[str, Any]:
    with reading(path, "a JSON object"):
        return {**json.loads(path.read_bytes())}
