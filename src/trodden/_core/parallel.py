"""The one parallel map: over local cores, or over a Dask cluster while a client is active."""

import functools
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from threading import Lock
from typing import Literal, TypeAlias, TypeVar

from threadpoolctl import ThreadpoolController

from trodden._core.cluster import Shared, active_client, on_cluster, staying_local
from trodden._core.errors import WorkerDied
from trodden._core.processes import follow_parent, starting_workers

Item = TypeVar("Item")
Result = TypeVar("Result")
# Without a cluster: threads suit work that releases the GIL; "timed" takes processes if the first
# item shows that they are worth starting; and "here" is for work that is too small for either.
Local: TypeAlias = Literal["threads", "processes", "timed", "here"]

_WORTH_PROCESSES = 4.0  # seconds of work that is left
_controller = functools.cache(ThreadpoolController)


class _SerialBlas:
    """Blocks in several threads overlap, so the first sets the limit and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._blocks = Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._blocks:
                self._limit = _controller().limit(limits=1)
            self._blocks += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._blocks -= 1
            if not self._blocks:
                self._limit.restore_original_limits()


_SERIAL = _SerialBlas()


def serial_blas() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, where its own would fight ours or cost more than they gain."""
    return _SERIAL


def parallel_map(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    local: Local,
    shared: Shared | None = None,
) -> Iterator[Result]:
    """The results in order. The function must return all that it finds, and change nothing.

    It travels to each of a cluster's workers once, without whatever is `shared`.
    """
    early: dict[int, Result] = {}
    due = 0
    for place, result in as_finished(function, items, local, shared):
        early[place] = result
        while due in early:
            yield early.pop(due)
            due += 1


def as_finished(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    local: Local,
    shared: Shared | None = None,
) -> Iterator[tuple[int, Result]]:
    """Each item's place and result, as soon as it is there."""
    if len(items) > 1 and (client := active_client()):
        yield from on_cluster(client, functools.partial(_alone, function), items, shared)
        return
    waiting = list(enumerate(items))
    if local == "timed" and waiting:
        began, (place, item) = time.perf_counter(), waiting.pop(0)
        result = function(item)
        slow = (time.perf_counter() - began) * len(waiting) > _WORTH_PROCESSES
        local = "processes" if slow else "here"
        yield place, result
    job = functools.partial(_placed, function)
    if local == "here" or len(waiting) <= 1:
        yield from map(job, waiting)
    elif local == "threads":
        yield from _in_threads(job, waiting)
    else:
        yield from _in_processes(job, waiting)


def _in_processes(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    from joblib import Parallel, delayed
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    pool = Parallel(
        n_jobs=-1,
        return_as="generator_unordered",
        batch_size=1,
        backend="loky",
        max_nbytes=None,  # or large arrays go through files, which a kill would leave behind
        initializer=follow_parent,
        initargs=(os.getpid(),),
    )
    results = None
    try:
        with starting_workers():
            results = pool(map(delayed(function), items))
        for result in results:  # noqa: UP028 (`yield from` would close it, with a warning)
            yield result
    except TerminatedWorkerError as error:
        raise WorkerDied(
            "a worker process died, perhaps for want of memory; to run fewer at once, set "
            "LOKY_MAX_CPU_COUNT"
        ) from error
    finally:
        if results is not None:
            with warnings.catch_warnings(action="ignore"):  # that some results were not used
                results.close()


def _placed(function: Callable[[Item], Result], entry: tuple[int, Item]) -> tuple[int, Result]:
    return entry[0], function(entry[1])


def _alone(function: Callable[[Item], Result], item: Item) -> Result:
    with serial_blas():
        return function(item)


def thread_map(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """For the parts of one linear solve, which share memory and are never worth sending away."""
    return list(map(function, items) if len(items) <= 1 else _in_threads(function, items))


def _in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    with serial_blas(), ThreadPoolExecutor(os.cpu_count()) as pool:
        yield from pool.map(staying_local(function), items)


if sys.version_info >= (3, 12):
    unlocked_property = functools.cached_property
else:

    class unlocked_property(functools.cached_property[Result]):
        """Without the lock by which all instances wait for each other in Python 3.11."""

        def __init__(self, function: Callable[..., Result]) -> None:
            super().__init__(function)
            self.lock = nullcontext()
