"""Planning: the values and policy that are optimal for a reward plus an entropy.

    q(s, a) = r(s, a) + gamma E[V(s')]        V(s) = max over pi of pi . q(s, .) + H(pi)

With a horizon that is one backward pass. Otherwise it is policy iteration, which is Newton's
method on the second equation.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Floats, ReadOnlyArrays, Sparse, first, totals_by
from trodden._core.errors import DivergenceError, InputError
from trodden.data.mdp import MDP
from trodden.data.segments import Segments
from trodden.exact.entropy import Entropy
from trodden.exact.factors import SingularError
from trodden.exact.flow import Flow, StationaryFlow, SteppedFlow
from trodden.exact.linear import Systems

_MOST_ITERATIONS = 1000
_ROUNDING = 4e-15


@dataclass(frozen=True, eq=False)
class Plan(ReadOnlyArrays):
    """Arrays have a leading axis of layers, as in `Flow`, and are in units of alpha."""

    rewards: Floats
    values: Floats
    advantages: Floats  # q - V
    probabilities: Floats
    response: Flow  # its `values` is the derivative of the values
    flow: Flow  # its `visits` is the occupancy; the same object, unless planning is optimistic


class Planner:
    def __init__(self, mdp: MDP, entropy: Entropy) -> None:
        self.mdp, self.entropy = mdp, entropy
        self.segments = mdp.dynamics.segments
        self.layers = mdp.layers
        self.moves: Sparse = mdp.dynamics.transitions * mdp.discount
        self.may_diverge = mdp.discount == 1 and mdp.horizon is None
        self._escape = self._way_out() if self.may_diverge else None

    @property
    def constants(self) -> tuple[Any, ...]:
        """The large objects that its plans refer to."""
        return self, self.moves, vars(self).get("_systems", self)

    def under(self, mdp: MDP) -> "Planner":
        """In an MDP with the same moves, but another discount or other probabilities."""
        planner = type(self)(mdp, self.entropy)
        if mdp.horizon is None:
            vars(planner)["_systems"] = self._systems
        return planner

    def plan(self, rewards: Floats, near: Plan | None = None) -> Plan:
        """The optimal plan. One for similar rewards makes the search shorter."""
        check_size(rewards)
        if self.mdp.horizon is not None:
            return self._backward(rewards)
        return self._iterate(rewards, near)

    def plan_from(self, rewards: Floats, guess: Floats) -> Plan:
        """The same, from rough values under which every episode ends. There is no horizon."""
        return self._iterate(rewards, None, guess)

    def restore(self, rewards: Floats, values: Floats) -> Plan:
        """The very plan that had these values."""
        if self.mdp.horizon is not None:
            return self._backward(rewards)
        return self._stationary(rewards, values[0])[0]

    def flow(self, probabilities: Floats) -> Flow:
        """Of any policy, under the true dynamics."""
        moves = self.moves
        return self._flow(probabilities, lambda layer: moves)

    def _continuation(self, values: Floats) -> Floats:
        return self.moves @ values

    def _assemble(
        self, rewards: Floats, values: Floats, advantages: Floats, probabilities: Floats
    ) -> Plan:
        flow = self.flow(probabilities)
        return Plan(rewards, values, advantages, probabilities, flow, flow)

    def _flow(self, probabilities: Floats, moves: Callable[[int], Sparse]) -> Flow:
        if self.mdp.horizon is None:
            return StationaryFlow(self.segments, probabilities, moves, self._systems)
        return SteppedFlow(self.segments, probabilities, moves)

    @cached_property
    def _systems(self) -> Systems:
        return Systems(self.segments, self.moves)

    def _backup(self, rewards: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
        """New values, advantages and probabilities, given the next step's values."""
        q = rewards + self._continuation(values)
        best = self.segments.max(q)
        q -= self.segments.spread(best)  # first, or huge values would swamp their differences
        bonus, probabilities = self.entropy.choose(q, self.segments)
        return best + bonus, q - self.segments.spread(bonus), probabilities

    def _backward(self, rewards: Floats) -> Plan:
        values = np.empty((self.layers, len(self.segments)))
        advantages, probabilities = np.zeros((2, self.layers, len(rewards)))
        probabilities[-1] = self.segments.spread(self.mdp.dynamics.terminal)
        values[-1] = self.segments.sum(probabilities[-1] * rewards)
        for step in reversed(range(self.layers - 1)):
            backed_up = self._backup(rewards, values[step + 1])
            values[step], advantages[step], probabilities[step] = backed_up
        return self._assemble(rewards, values, advantages, probabilities)

    def _stationary(self, rewards: Floats, values: Floats) -> tuple[Plan, Floats]:
        """The plan that is greedy for these values, and their Bellman residual."""
        improved, advantages, probabilities = self._backup(rewards, values)
        plan = self._assemble(rewards, values[None], advantages[None], probabilities[None])
        return plan, improved - values

    def _iterate(self, rewards: Floats, near: Plan | None, guess: Floats | None = None) -> Plan:
        # Each iteration corrects the last one's error, so it need only be well below 1 - gamma.
        tolerance = max(0.02 * (1 - self.mdp.discount), 1e-10)
        if near is not None:
            values = near.values[0] + near.response.values(rewards - near.rewards, tolerance)[0]
        elif guess is not None:
            values = guess
        elif self._escape is not None:
            values = self.flow(self._escape[None]).values(rewards, 1e-10)[0]
        else:
            values = np.zeros(len(self.segments))
        previous = np.inf
        for _ in range(_MOST_ITERATIONS):
            plan, residual = self._stationary(rewards, values)
            assert isinstance(plan.response, StationaryFlow)
            if self.may_diverge:
                self._check_ends(plan.response, residual)
            error, size = np.abs(residual), 1 + np.abs(values)
            stalled = previous / 2 <= error.max() <= 1000 * _ROUNDING * size.max()
            if stalled or (error <= _ROUNDING * size).all():
                return plan
            previous = error.max()
            values = values + plan.response.system.solve(residual, tolerance)
        raise DivergenceError("the values did not settle; use a smaller discount")

    def _check_ends(self, flow: StationaryFlow, residual: Floats) -> None:
        """Policy iteration drifts to endless episodes exactly when the values diverge."""
        try:
            lengths = flow.system.solve(np.ones(len(residual)), 1e-6)
            if ((lengths > 0.5) & (lengths < max(1e6, 100 * len(lengths)))).all():
                return
        except SingularError:
            pass
        state = self.mdp.dynamics.states[residual.argmax()]
        raise DivergenceError(
            f"the values diverge at discount 1: from state {state!r}, going round a cycle for ever "
            "costs too little. Use a discount below 1, a horizon, or a larger cost per step"
        )

    def _way_out(self) -> Floats:
        """A deterministic policy that ends every episode: where planning starts at discount 1."""
        from scipy.sparse.csgraph import dijkstra

        dynamics = self.mdp.dynamics
        hops = np.full(len(self.segments), np.inf)
        if dynamics.terminal.any():
            backwards = sparse.csr_matrix(self.segments.sum(self.moves).T)
            ends = np.flatnonzero(dynamics.terminal)
            hops = dijkstra(backwards, indices=ends, unweighted=True, min_only=True)
        if (state := first(np.isinf(hops))) is not None:
            raise DivergenceError(
                f"the values diverge at discount 1: state {dynamics.states[state]!r} cannot reach "
                "a terminal state. Use a discount below 1 or a horizon, or name the states where "
                "episodes end with --terminal"
            )
        moves = self.moves.tocoo()
        closer = hops[moves.col] < hops[self.segments.owners[moves.row]]
        progress = totals_by(moves.row, moves.data * closer, dynamics.rows)
        best = (progress == self.segments.spread(self.segments.max(progress))).astype(float)
        rows = np.flatnonzero(best)
        best[rows[1:][np.diff(self.segments.owners[rows]) == 0]] = 0  # ties go to the first
        return best


class OptimisticPlanner(Planner):
    """Ziebart's 2008 backward pass, `q = r + gamma log E[exp V(s')]`, which counts on luck."""

    @cached_property
    def _outcomes(self) -> tuple[np.ndarray, Segments]:
        """The rows that have successors, and those successors grouped by row."""
        offsets = self.moves.indptr
        return np.diff(offsets) > 0, Segments(np.unique(offsets))

    def _tilted(self, values: Floats) -> tuple[Floats, Floats]:
        """Per row with successors `log E[exp V]`, and per move its share of that expectation."""
        transitions, (_, outcomes) = self.mdp.dynamics.transitions, self._outcomes
        reached = values[transitions.indices]
        best = outcomes.max(reached)
        odds = transitions.data * np.exp(reached - outcomes.spread(best))
        totals = outcomes.sum(odds)
        return best + np.log(totals), odds / outcomes.spread(totals)

    def _continuation(self, values: Floats) -> Floats:
        continuation = np.zeros(self.mdp.dynamics.rows)
        continuation[self._outcomes[0]] = self.mdp.discount * self._tilted(values)[0]
        return continuation

    def _assemble(
        self, rewards: Floats, values: Floats, advantages: Floats, probabilities: Floats
    ) -> Plan:
        def hoped_for(layer: int) -> Sparse:
            shares = self.mdp.discount * self._tilted(values[flow.following(layer)])[1]
            return sparse.csr_array(
                (shares, self.moves.indices, self.moves.indptr), self.moves.shape
            )

        flow = self.flow(probabilities)
        response = self._flow(probabilities, _Latest(hoped_for))
        return Plan(rewards, values, advantages, probabilities, response, flow)


class _Latest:
    """Remembers its last answer. Unlike `lru_cache`, it can travel to another process."""

    def __init__(self, function: Callable[[int], Sparse]) -> None:
        self._function, self._last = function, (-1, None)

    def __call__(self, layer: int) -> Sparse:
        if (last := self._last)[0] != layer:
            last = self._last = layer, self._function(layer)
        return last[1]


def check_size(rewards: Floats) -> None:
    """Refuse rewards whose squares would overflow."""
    if not np.abs(rewards).max(initial=0) < 1e150:
        raise InputError("the rewards are too large to compute with; rescale the features")
