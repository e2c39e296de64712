"""What stays fixed during a fit: the planner, and the features in standard units."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, Ints
from trodden._core.errors import DivergenceError
from trodden.data.discounts import DiscountSource
from trodden.data.mdp import MDP
from trodden.data.segments import Segments
from trodden.exact.evidence import Evidence
from trodden.exact.planning import Plan, Planner
from trodden.exact.sensitivity import BLOCK, Sensitivity
from trodden.exact.units import centres_and_scales, faint_features, unshaped

FEW_FEATURES = 256  # up to here Hessians are formed; beyond, only their products are
MOST_DENSE_ENTRIES = 200_000_000
_LARGEST_DISCOUNT = 0.9999
_BYTES_PER_PAIR, _BYTES_PER_SLOPE = 120, 24  # at the peak of a fit, for each step of a horizon


class Problem:
    """Weights here multiply standardised features; the user's are `alpha * weights / scales`."""

    def __init__(self, planner: Planner, taken: Ints) -> None:
        """`taken` is the rows of the recorded decisions."""
        self.planner, self.mdp, self.segments = planner, planner.mdp, planner.segments
        features = self.mdp.features
        self.size = len(features.names)
        centres, self.scales = centres_and_scales(features, taken)
        longest = max(self.mdp.dynamics.rows, planner.layers * len(self.segments))
        self.jacobian_fits = longest * self.size <= MOST_DENSE_ENTRIES
        self.is_small = planner.layers * self.mdp.dynamics.rows * self.size <= 1_000_000
        self.is_dense = self.size <= FEW_FEATURES and self.jacobian_fits
        # Where no episode ends, a constant changes no choice, and would only cost digits.
        self._centres = centres * (self.is_dense and not self.mdp.dynamics.terminal.any())
        self._faint: Ints = np.arange(0)
        self._standardise()
        if self.is_dense:
            faint, sizes = faint_features(planner, self.features, taken)
            if len(faint):
                self._faint = faint
                self.scales[faint] *= sizes
                self._standardise()

    def _standardise(self) -> None:
        table, lookup = self.mdp.features.table, self.mdp.features.lookup
        if self.is_dense:
            table = (table.toarray() - self._centres) / self.scales
        else:
            table = table @ sparse.diags_array(1 / self.scales)
        self.features: Any = table[lookup]  # rows x features, dense or CSR
        self.transposed: Any = self.features.T
        if len(faint := self._faint):
            self.features[:, faint], self._potential = unshaped(
                self.planner, self.features[:, faint]
            )

    @property
    def discount(self) -> float:
        return self.mdp.discount

    @property
    def discount_source(self) -> DiscountSource:
        return self.mdp.discount_source

    @property
    def discount_is_unknown(self) -> bool:
        return self.discount_source in ("unknown", "estimate")

    @property
    def largest_discount(self) -> float:
        """To estimate. Without a horizon, the values may diverge at 1."""
        return 1.0 if self.mdp.horizon else _LARGEST_DISCOUNT

    def discounted(self, discount: float) -> "Problem":
        return self.under(replace(self.mdp, discount=discount))

    def under(self, mdp: MDP) -> "Problem":
        """In the same units, for the same moves with another discount or other probabilities."""
        return self._with(self.planner.under(mdp))

    def causal(self) -> "Problem":
        """In the same units, with planning that does not count on luck."""
        return self._with(Planner(self.mdp, self.planner.entropy))

    def _with(self, planner: Planner) -> "Problem":
        other = copy(self)
        other.planner, other.mdp = planner, planner.mdp
        vars(other).pop("start", None)
        if len(self._faint):
            other._standardise()
        return other

    def potential(self, weights: Floats) -> Floats | float:
        """What the values lack because features were unshaped. `weights` may have columns."""
        return self._potential @ weights[self._faint] if len(self._faint) else 0.0

    def check_room(self) -> None:
        slopes = len(self.segments) * self.size * self.is_dense
        self.mdp.check_room(_BYTES_PER_PAIR * self.mdp.dynamics.rows + _BYTES_PER_SLOPE * slopes)

    @cached_property
    def blocks(self) -> list[tuple[slice, slice, Segments]]:
        """Runs of whole states, and their rows, whose dense features are a few megabytes."""
        offsets = self.segments.offsets
        cuts = np.searchsorted(offsets, range(0, offsets[-1], max(1, BLOCK // self.size)))
        return [
            (slice(a, b), slice(offsets[a], offsets[b]), Segments(offsets[a : b + 1] - offsets[a]))
            for a, b in pairwise(np.unique([*cuts, len(self.segments)]))
        ]

    @property
    def suits_threads(self) -> bool:
        """Whether fits spend their time outside Python, and several at once fit in memory."""
        return 20_000 <= self.planner.mdp.dynamics.rows <= 1_000_000

    @property
    def constants(self) -> tuple[Any, ...]:
        """The large objects that its points refer to."""
        return self, self.segments, *self.planner.constants

    def within(self, basis: Floats, start: tuple[Floats, Plan]) -> "Problem":
        """With these mixtures of the features. It serves to plan and to fit, not to report."""
        narrow = copy(self)
        narrow.__dict__.pop("blocks", None)
        narrow.features, narrow.size = self.features @ basis, basis.shape[1]
        narrow.transposed, narrow.start = narrow.features.T, start
        narrow.is_dense = narrow.jacobian_fits = True
        return narrow

    def plan(self, weights: Floats, near: Plan | None = None) -> Plan:
        return self.planner.plan(self.features @ weights, near)

    def at(self, weights: Floats, near: Plan | None, evidence: Evidence | None) -> Sensitivity:
        """`evidence` is what the derivatives will first be asked about."""
        return Sensitivity(self, self.plan(weights, near))

    @property
    def origin(self) -> tuple[Floats, Sensitivity]:
        """Where a fit starts."""
        return self.start[0], Sensitivity(self, self.start[1])

    @property
    def neutral(self) -> Floats | None:
        """Weights to shrink towards, where those nearest to chance will not do."""
        return None

    def true_plan(self, weights: Floats, plan: Plan) -> Plan:
        """The same policy with the rewards and values of the user's own, unshifted features."""
        theta = weights / self.scales
        constant, values = self._centres @ theta, plan.values + self.potential(weights)
        if constant and self.mdp.horizon is None:  # with one, `restore` needs no values
            values = values + constant / (1 - self.mdp.discount)
        return self.planner.restore(self.mdp.features.times(theta), values)

    @cached_property
    def start(self) -> tuple[Floats, Plan]:
        """Weights whose values are finite, and their plan."""
        for guess in self._guesses():
            try:
                return guess, self.plan(guess)
            except DivergenceError:
                continue
        raise DivergenceError(
            "the values diverge at discount 1 whatever the weights, because no feature can make "
            "every cycle costly. Add a constant feature, or use a discount below 1 or a horizon"
        )

    def _guesses(self) -> Iterator[Floats]:
        yield np.zeros(self.size)
        from scipy.optimize import linprog
        from scipy.sparse.linalg import lsqr

        # Values are finite if each step costs more than its entropy can earn.
        cost = 1 + np.log(self.segments.sizes.max())
        acts = ~self.segments.spread(self.mdp.dynamics.terminal)
        features = sparse.csr_array(self.features)[acts]
        even = lsqr(features, np.full(acts.sum(), -cost), iter_lim=200)[0]
        yield from (even, 4 * even, 16 * even)
        # That need only hold after shaping by some potential. If no weights do it, none are finite.
        shaping = (self.planner.moves - self.segments.weighted(np.ones(len(acts))).T).tocsr()[acts]
        found = linprog(
            np.concatenate([np.ones(2 * self.size), np.zeros(len(self.segments))]),
            sparse.hstack([features, -features, shaping]),
            np.full(acts.sum(), -cost),
            bounds=[(0, None)] * (2 * self.size) + [(None, None)] * len(self.segments),
        )
        if found.success:
            yield found.x[: self.size] - found.x[self.size : 2 * self.size]
