"""The linear systems `(I - gamma P_pi) x = b` behind values, their derivatives and occupancies.

Sparse LU serves small MDPs and thin ones. On wide grids it is slow, and without geometry it fills
in completely, so those use BiCGSTAB with Gauss-Seidel sweeps as the preconditioner.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from trodden._core.arrays import Floats, Sparse, offsets_of, totals_by
from trodden._core.parallel import thread_map, unlocked_property
from trodden.data.segments import Segments
from trodden.exact.factors import Factors, SingularError

_TINY = 128  # states; so few that sparse bookkeeping would cost more than dense arithmetic
_ALWAYS_FACTORISE = 400  # states
_USUAL_ITERATIONS = 40
_MOST_ITERATIONS = 2000


class System(Protocol):
    def solve(self, b: Floats, tolerance: float, *, transpose: bool = False) -> Floats:
        """For one right-hand side, or one per column. `tolerance` bounds the relative residual."""


class Systems:
    """Builds the system for any policy on one MDP, and knows which solver suits it."""

    def __init__(self, segments: Segments, transitions: Sparse) -> None:
        size = len(segments)
        sources = np.repeat(segments.owners, np.diff(transitions.indptr))
        keys = np.concatenate([np.arange(size) * (size + 1), sources * size + transitions.indices])
        distinct, places = np.unique(keys, return_inverse=True)
        self._diagonal, self._places = np.split(places, [size])
        self._move_counts = np.diff(transitions.indptr)
        self._dense_places = distinct if size <= _TINY else None
        self._layout = (
            (distinct % size).astype(np.int32),
            offsets_of(np.bincount(distinct // size)).astype(np.int32),
        )
        self._shape = (size, size)
        self.iteration_budget = 0 if size <= _ALWAYS_FACTORISE else self._iterations_worth_trying()

    def _iterations_worth_trying(self) -> int:
        """How many iterations a solve may take before factorising would have been quicker."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        size, entries = self._shape[0], len(self._layout[0])
        graph = sparse.csr_matrix((np.ones(entries, dtype=bool), *self._layout), self._shape)
        graph = graph + graph.T
        rank = np.argsort(reverse_cuthill_mckee(graph, symmetric_mode=True))
        width = np.mean(rank - np.minimum.reduceat(rank[graph.indices], graph.indptr[:-1]))
        # Rough nanoseconds. The band's width stands for the separator that fills in, and a
        # factorisation is shared by several solves.
        factorising, iterating = 40 * width**3 + 1500 * size, 4 * entries + 60_000
        budget = int(min(factorising / iterating / 4, _MOST_ITERATIONS))
        return budget if budget >= _USUAL_ITERATIONS else 0

    def build(self, probabilities: Floats, moves: Sparse) -> System:
        """`moves` is the discounted transitions, or any matrix with the same pattern."""
        flows = np.repeat(-probabilities, self._move_counts)
        flows *= moves.data
        entries = totals_by(self._places, flows, len(self._layout[0]))
        entries[self._diagonal] += 1
        if self._dense_places is not None:
            dense = np.zeros(self._shape)
            dense.flat[self._dense_places] = entries
            return _DenseSystem(dense)
        matrix = sparse.csr_array((entries, *self._layout), self._shape)
        if np.count_nonzero(entries) < 0.8 * len(entries):  # as under a sparse policy
            matrix = matrix.copy()
            matrix.eliminate_zeros()
        return _SparseSystem(matrix, self)


class _DenseSystem:
    def __init__(self, matrix: Floats) -> None:
        *self._factors, singular = lapack.dgetrf(matrix.T, overwrite_a=True)
        if singular:
            raise SingularError

    def solve(self, b: Floats, tolerance: float, *, transpose: bool = False) -> Floats:
        lu, pivots = self._factors
        # SciPy changes the pivots in place during the call, so threads must not share them.
        return lapack.dgetrs(lu, pivots.copy(), b, trans=not transpose)[0]


class _SparseSystem:
    def __init__(self, matrix: Sparse, family: Systems) -> None:
        self._matrix, self._family = matrix, family
        self._iterators: dict[bool, Callable[..., Floats | None]] = {}

    def solve(self, b: Floats, tolerance: float, *, transpose: bool = False) -> Floats:
        if budget := self._family.iteration_budget:
            if transpose not in self._iterators:
                matrix = self._matrix.T.tocsr() if transpose else self._matrix
                self._iterators[transpose] = _iterator(matrix)
            solve = partial(self._iterators[transpose], tolerance=tolerance, budget=budget)
            columns: list[Any] = thread_map(solve, list(b.reshape(len(b), -1).T))
            if all(column is not None for column in columns):
                return np.column_stack(columns).reshape(b.shape)
        factors = self._factors
        self._family.iteration_budget = 0  # it mixes too slowly to iterate on
        return factors.solve(b, "N" if transpose else "T")

    @unlocked_property
    def _factors(self) -> Any:
        return Factors(self._matrix)


def _iterator(matrix: Sparse) -> Callable[..., Floats | None]:
    from trodden.exact._kernels import gauss_seidel

    rows = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    diagonal = np.flatnonzero(matrix.indices == rows)
    if len(diagonal) < matrix.shape[0] or (matrix.data[diagonal] <= 0).any():
        raise SingularError
    # Unsigned indices spare the kernel its checks for negative ones.
    offsets, columns, places = (
        a.astype(np.uint32) for a in (matrix.indptr, matrix.indices, diagonal)
    )
    sweeps = partial(gauss_seidel, offsets, columns, matrix.data, places, 1 / matrix.data[diagonal])
    preconditioner = linalg.LinearOperator(matrix.shape, sweeps, dtype=float)

    def solve(b: Floats, tolerance: float, budget: int) -> Floats | None:
        size = np.abs(b).max()
        if size == 0:
            return np.zeros(len(b))
        b, x = b / size, np.zeros(len(b))
        for _ in range(5):  # a breakdown, which a sparse b invites, is cured by a restart
            with np.errstate(all="ignore"):
                x, failure = linalg.bicgstab(
                    matrix, b, x, rtol=tolerance, maxiter=budget, M=preconditioner
                )
            if failure >= 0:
                break
        return None if failure or not np.isfinite(x).all() else x * size

    return solve
