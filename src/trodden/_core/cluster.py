"""The parallel map on a Dask cluster. Nothing here imports Dask unless the user has.

Dask shuts down a worker that cannot unpack a task. So a task names only functions of the standard
library, and a worker without trodden lives to say so.
"""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from operator import call
from pkgutil import resolve_name
from threading import Lock
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakKeyDictionary

from trodden._core import VERSION
from trodden._core.errors import InputError, listing
from trodden._core.extras import optional

Item = TypeVar("Item")
Result = TypeVar("Result")

_TO_CONNECT, _FOR_A_WORKER, _BETWEEN_CHECKS = 3, 10, 2  # seconds
_within_a_task = ContextVar("within_a_task", default=False)
_checked: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()  # each client's workers


@contextmanager
def using_scheduler(address: str | None) -> Iterator[None]:
    """Run this block's parallel work on the Dask cluster at an address, if one is given."""
    if address is None:
        yield
        return
    distributed = optional("distributed", "dask", f"the scheduler {address}")
    try:
        client = distributed.Client(address, timeout=_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_FOR_A_WORKER)
        except TimeoutError as error:
            raise InputError(
                f"the scheduler at {address} has no workers; start some with: dask worker {address}"
            ) from error
        _check_installs(client)
        yield


def _check_installs(client: Any) -> None:
    """That the scheduler, and each worker not yet asked, has this version of trodden."""
    known = _checked.setdefault(client, set())
    if not (new := set(client.nthreads()) - known) and known:
        return
    question = resolve_name, "trodden:__version__"
    try:
        scheduler = client.run_on_scheduler(*question)
    except (ImportError, AttributeError) as error:
        scheduler = error
    answers = {f"the scheduler {client.scheduler.address}": scheduler} | {
        f"the worker {address}": answer
        for address, answer in client.run(*question, workers=list(new), on_error="return").items()
        if not isinstance(answer, OSError)  # it has just died
    }
    if faults := [
        f"{place} has {f'trodden {answer}' if isinstance(answer, str) else 'no trodden'}"
        for place, answer in answers.items()
        if answer != VERSION
    ]:
        raise InputError(
            f"{listing(faults, 3)}; install trodden {VERSION} on the whole Dask cluster, and "
            "restart it"
        )
    known |= new


def active_client() -> Any:
    """Dask's current client, or None. Work that a task starts stays where that task is."""
    if "distributed" not in sys.modules or _within_a_task.get():
        return None
    try:
        client = sys.modules["distributed"].Client.current()
    except ValueError:
        return None
    return client if client.status == "running" and not client.asynchronous else None


def staying_local(function: Callable[[Item], Result]) -> Callable[[Item], Result]:
    def call(item: Item) -> Result:
        token = _within_a_task.set(True)
        try:
            return function(item)
        finally:
            _within_a_task.reset(token)

    return call


class Shared:
    """Large objects that never change, and that several maps use. They reach each worker once.

    Wherever a function, an item or a result refers to one of them, only its place here travels.
    """

    def __init__(self, *objects: Any) -> None:
        self.objects = objects
        self._sent: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, ()

    def on(self, client: Any) -> Any:
        """Their parcel on a cluster, which keeps it for as long as this object lives."""
        if not self._sent or self._sent[0] is not client:
            parcel = _sent(client, _packed(self.objects, ()))
            # Dask drops a worker's copy of what no task is waiting for. These wait for ever.
            holders = client.map(
                _hold,
                range(len(client.nthreads()) * bool(self.objects)),
                parcel=parcel,
                resources={"trodden-never": 1},
                pure=False,
            )
            self._sent = client, parcel, holders
        return self._sent[1]


class _Parcel:
    """Bytes on a worker, which its threads unpack once between them."""

    def __init__(self, packed: bytes, version: str) -> None:
        if version != VERSION:
            raise InputError(f"a worker has trodden {VERSION}, and this is {version}")
        self._packed, self._lock, self._content = packed, Lock(), list[Any]()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._packed, VERSION)

    def __sizeof__(self) -> int:
        return len(self._packed)

    def __call__(self, item: bytes, shared: "_Parcel") -> bytes:
        """One task, if this holds a function."""
        objects = shared.opened(())
        return _packed(staying_local(self.opened(objects))(_unpacked(item, objects)), objects)

    def opened(self, shared: Sequence[Any]) -> Any:
        with self._lock:
            self._content = self._content or [_unpacked(self._packed, shared)]
        return self._content[0]


def _sent(client: Any, packed: bytes) -> Any:
    """As a task and not scattered, so that the scheduler can make it again if its worker dies."""
    import dask

    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        make = client.submit(resolve_name, f"{__name__}:_Parcel", pure=False)
        return client.submit(call, make, packed, VERSION, key=f"trodden-parcel-{uuid4().hex}")


def _hold(number: int, parcel: _Parcel) -> None:
    """Never runs, since no worker has the resource that it asks for."""


def _packed(value: Any, shared: Sequence[Any]) -> bytes:
    import cloudpickle

    places, stream = {id(item): place for place, item in enumerate(shared)}, io.BytesIO()

    class Packer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, item: Any) -> int | None:
            return places.get(id(item))

    Packer(stream).dump(value)
    return stream.getvalue()


def _unpacked(packed: bytes, shared: Sequence[Any]) -> Any:
    """Only what `_packed` made within this run, and never a file's content."""
    import pickle

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return shared[place]

    return Unpacker(io.BytesIO(packed)).load()


def on_cluster(
    client: Any, function: Callable[[Item], Result], items: Sequence[Item], shared: Shared | None
) -> Iterator[tuple[int, Result]]:
    """Each item's place and result, as soon as it is there."""
    from distributed import KilledWorker, as_completed

    _check_installs(client)
    shared = shared or Shared()
    pack, name = partial(_packed, shared=shared.objects), f"trodden-{uuid4().hex}"
    functions, common = [_sent(client, pack(function))] * len(items), shared.on(client)
    keys = [(name, place) for place in range(len(items))]
    waiting = as_completed(
        client.map(call, functions, list(map(pack, items)), key=keys, shared=common)
    )
    try:
        for _ in items:
            future = _next_finished(waiting, client)
            yield future.key[1], _unpacked(future.result(), shared.objects)
    except KilledWorker as error:
        raise InputError(
            "one task has brought down several workers in turn; they may need more memory"
        ) from error
    except CancelledError as error:
        raise InputError(f"the Dask cluster dropped the work: {error}") from error
    finally:
        waiting.clear()  # which releases, and so cancels, what is left


def _next_finished(waiting: Any, client: Any) -> Any:
    """A task may hang or fail because a worker has joined that lacks this version of trodden."""
    while True:
        with waiting.thread_condition:
            if waiting.thread_condition.wait_for(waiting.has_ready, _BETWEEN_CHECKS):
                break
        _check_installs(client)
    if (future := next(waiting)).status == "error":
        _check_installs(client)
    return future
