"""Whether some work will fit in memory, asked before it starts."""

import errno
import mmap
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trodden._core.errors import InputError

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by cgroup version, 2 and 1


def check_memory(size: float, work: str, advice: str) -> None:
    """`size` is the bytes that the work will add."""
    if not _can_reserve(int(size)) or any(size > limit for limit in _group_limits()):
        raise InputError(
            f"{work} would need about {size / 1e9:,.1f} GB of memory, which is more than this "
            f"process can have; {advice}"
        )


def _can_reserve(size: int) -> bool:
    """The system answers by its memory and by `ulimit`. Untouched pages cost nothing."""
    try:
        mmap.mmap(-1, min(max(size, 1), sys.maxsize), access=mmap.ACCESS_COPY).close()
    except OSError:
        return False
    return True


def _group_limits() -> Iterator[int]:
    """Those of a container or a batch job, which kill a process and never refuse it."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controller, name = line.split(":", 2)
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents) if controller in _LIMIT_FILES else ():
            with suppress(OSError, ValueError):  # it has none
                yield int((_GROUPS / controller / group / _LIMIT_FILES[controller]).read_text())


def is_out_of_memory(error: BaseException) -> bool:
    """As Python, the system, DuckDB or JAX says it."""
    return (
        isinstance(error, MemoryError)
        or getattr(error, "errno", None) == errno.ENOMEM
        or str(error).startswith(("Out of Memory Error", "RESOURCE_EXHAUSTED"))
    )
