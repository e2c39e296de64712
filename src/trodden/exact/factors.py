"""Sparse LU factors that any thread may make, use and drop.

SciPy frees SuperLU's memory only in the thread that allocated it, and elsewhere leaks it. So each
factorisation is made, held and freed by a keeper: a thread that lives as long as the process.
"""

import atexit
import os
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, TypeAlias

from scipy.sparse.linalg import splu

from trodden._core.arrays import Floats, Sparse

_Keeper: TypeAlias = SimpleQueue[Callable[[], None] | None]
_idle: list[_Keeper] = []
_threads: dict[_Keeper, Thread] = {}


class SingularError(ArithmeticError):
    """Under this policy some episodes never end, and nothing discounts them."""


class Factors:
    """SuperLU's factors of a CSR matrix's transpose, so "T" solves with the matrix itself."""

    def __init__(self, matrix: Sparse) -> None:
        held: list[Any] = []
        self._held, keeper, made = held, _free_keeper(), Future[None]()

        def make() -> None:
            try:
                held.append(_factorised(matrix))
                made.set_result(None)
            except Exception as error:
                made.set_exception(error)

        keeper.put(make)
        weakref.finalize(self, keeper.put, held.clear).atexit = False
        try:
            made.result()
        finally:
            _idle.append(keeper)

    def solve(self, b: Floats, trans: str) -> Floats:
        return self._held[0].solve(b, trans)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._held[0], name)


def _factorised(matrix: Sparse) -> Any:
    # An M-matrix needs no pivoting, which keeps the fill-reducing order intact.
    try:
        return splu(
            matrix.tocsr().T,
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            panel_size=4,
            options={"SymmetricMode": True},
        )
    except RuntimeError as error:
        raise SingularError from error


def _free_keeper() -> _Keeper:
    try:
        return _idle.pop()
    except IndexError:
        keeper = _Keeper()
        _threads[keeper] = Thread(target=_serve, args=(keeper,), daemon=True)
        _threads[keeper].start()
        return keeper


def _serve(keeper: _Keeper) -> None:
    while job := keeper.get():
        job()
        del job  # and the matrix with it


def _forget() -> None:
    _idle.clear()
    _threads.clear()


@atexit.register
def _dismiss() -> None:
    """If Python had to end them, SciPy would raise in the main thread and spoil the exit status."""
    for keeper, thread in list(_threads.items()):
        keeper.put(None)
        thread.join()
    _forget()


if hasattr(os, "register_at_fork"):  # a forked process has none of these threads
    os.register_at_fork(after_in_child=_forget)
