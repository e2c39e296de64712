"""Sums and maxima over each state's own rows."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays, Sparse


@dataclass(frozen=True, eq=False)
class Segments(ReadOnlyArrays):
    """State s owns the rows `offsets[s]:offsets[s + 1]`, of which there is at least one."""

    offsets: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """The state of each row."""
        return self.spread(np.arange(len(self)))

    def rows(self, state: int) -> slice:
        return slice(self.offsets[state], self.offsets[state + 1])

    def spread(self, per_state: NDArray[Any]) -> NDArray[Any]:
        """Each state's entry, repeated for each of its rows."""
        return np.repeat(per_state, self.sizes, axis=0)

    def spread_layers(self, layers: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(layers, self.sizes, axis=1)

    def sum(self, per_row: NDArray[Any]) -> Floats:
        return self._adder @ per_row

    def sum_layers(self, layers: Floats) -> Floats:
        return np.add.reduceat(layers, self.offsets[:-1], axis=1)

    def brier_scores(self, chances: Floats) -> Floats:
        """For each layer and row, `sum over a' of (1[a' = a] - chances(a'))^2 / 2`."""
        return (1 + self.spread_layers(self.sum_layers(chances**2))) / 2 - chances

    def max(self, per_row: Floats) -> Floats:
        """For one layer or a stack of them."""
        return np.maximum.reduceat(per_row, self.offsets[:-1], axis=-1)

    def weighted(self, weights: Floats) -> Sparse:
        """The states x rows matrix that takes each state's weighted sum."""
        matrix = copy(self._adder)  # shares the pattern, and skips SciPy's checks of it
        matrix.data = weights
        return matrix

    @cached_property
    def _adder(self) -> Sparse:
        rows = self.offsets[-1]
        pattern = np.arange(rows, dtype=np.int32), self.offsets.astype(np.int32)
        return sparse.csr_array((np.ones(rows), *pattern), shape=(len(self), rows))
