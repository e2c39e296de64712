"""The shared objective on a graph: its plan and derivatives at the crossings."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from trodden._core.arrays import Floats, Ints, totals_by
from trodden._core.cluster import Shared
from trodden._core.errors import DivergenceError
from trodden.data.discounts import DiscountSource
from trodden.data.segments import Segments
from trodden.exact.entropy import Entropy
from trodden.exact.evidence import Evidence
from trodden.exact.objective import Point
from trodden.exact.planning import Plan, Planner
from trodden.exact.problem import Problem
from trodden.exact.routes.crossings import Crossings
from trodden.exact.routes.cycles import diverging, on_cycles
from trodden.exact.routes.fields import Field, spread_of
from trodden.exact.routes.solving import Solver
from trodden.exact.routes.units import faint_on_graph
from trodden.exact.sensitivity import BLOCK, Sensitivity, centre
from trodden.exact.units import centres_and_scales

Result = TypeVar("Result")


def _chosen(entropy: Entropy, q: Floats, segments: Segments) -> tuple[Floats, Floats]:
    best = segments.max(q)
    bonus, probabilities = entropy.choose(q - segments.spread(best), segments)
    return best + bonus, probabilities


def plan_at(crossings: Crossings, entropy: Entropy, rewards: Floats, values: Floats) -> Plan:
    """From the pairs' values. Parallel edges count as the value of a choice among themselves."""
    q = rewards[crossings.edges] + crossings.graph.discount * values[crossings.ahead]
    own, probabilities = _chosen(entropy, q, crossings.ways)
    if bundles := crossings.bundles:
        q, probabilities = _chosen(entropy, q, bundles)[0], bundles.sum(probabilities)
    q -= crossings.options.spread(own)
    return Plan(rewards, own[None], q[None], probabilities[None], None, None)  # type: ignore[arg-type]


class RouteProblem(Problem):
    """Its `features` are per edge of the graph, and its rows are the crossings' options."""

    def __init__(
        self, crossings: Crossings, entropy: Entropy, taken: Ints, pilot: Point | None = None
    ) -> None:
        """`pilot` is a fit to some of the trips, to start from."""
        self._pilot = None if pilot is None else pilot.weights / pilot.problem.scales
        self.crossings, graph = crossings, crossings.graph
        self.planner, self.mdp = Planner(crossings.mdp, entropy), crossings.mdp
        self.segments, self.size = crossings.options, len(graph.feature_names)
        edges = crossings.per_option(crossings.edges)[taken]
        self.scales = centres_and_scales(graph.features(np.arange(len(graph))), edges)[1]
        self.features = graph.values / self.scales
        if graph.discount == 1 and not self.discount_is_unknown:
            for place, column, effect in faint_on_graph(graph, self.features):
                self.features[:, place] = column / effect
                self.scales[place] *= effect
        self._shared = Shared(crossings.pairs, graph, self.features)
        self.is_dense = self.jacobian_fits = True
        self.is_small = len(crossings.pairs.goals[0]) * len(graph) * self.size <= 1_000_000

    @property
    def suits_threads(self) -> bool:
        return False  # its destinations take all the cores already

    @property
    def constants(self) -> tuple[Any, ...]:
        return *super().constants, self.crossings, self.crossings.pairs

    @property
    def discount(self) -> float:
        return self.crossings.graph.discount

    @property
    def discount_source(self) -> DiscountSource:
        return self.crossings.graph.discount_source

    @property
    def largest_discount(self) -> float:
        return 1.0

    def discounted(self, discount: float) -> "RouteProblem":
        other = copy(self)
        other.crossings = crossings = self.crossings.discounted(discount)
        other._shared = Shared(crossings.pairs, crossings.graph, self.features)
        vars(other).pop("origin", None)
        return other

    def solver(self, weights: Floats) -> Solver:
        rewards = self.features @ weights
        return Solver(self.crossings.pairs, self.planner.entropy, rewards, self._shared)

    def at(self, weights: Floats, near: Plan | None, evidence: Evidence | None) -> Sensitivity:
        """One pass over the destinations gives the values and both derivatives."""
        solver = self.solver(weights)
        values, slopes, hessian = self.solved(solver, evidence)
        plan = plan_at(self.crossings, self.planner.entropy, solver.rewards, values)
        return RouteSensitivity(self, plan, slopes, solver, (evidence, hessian))

    def solved(self, solver: Solver, evidence: Evidence | None) -> tuple[Floats, Floats, Floats]:
        """Each pair's value and slope, and the Hessian of the part of the loss that they make."""
        crossings, sources = self.crossings, None
        count = len(crossings.pairs.nodes)
        if evidence is not None:
            sources = totals_by(crossings.per_option(crossings.ahead), evidence.counts[0], count)
            sources *= -crossings.graph.discount
            sources[crossings.own] += evidence.visits[0]
        values, slopes = np.empty(count), np.empty((count, self.size))
        features, hessian = self.features, np.zeros((self.size, self.size))

        def job(field: Field) -> tuple[Ints, Floats, Floats, Floats]:
            places = field.block.places
            own = None if sources is None else sources[places]
            return places, field.values, *field.derivatives(features, own)

        for places, *found, part in solver.map(job):
            values[places], slopes[places] = found
            hessian += part
        return values, slopes, hessian

    @cached_property
    def origin(self) -> tuple[Floats, Sensitivity]:
        if self._pilot is not None:
            with suppress(DivergenceError):
                return self._pilot * self.scales, self.at(self._pilot * self.scales, None, None)
        return self._first_finite(lambda guess: (guess, self.at(guess, None, None)))

    @cached_property
    def neutral(self) -> Floats:
        """An even cost, since a walk at random is on the very brink of diverging."""

        def probed(guess: Floats) -> Floats:
            self.solver(guess).probe()
            return guess

        return self._first_finite(probed)

    def _first_finite(self, solve: Callable[[Floats], Result]) -> Result:
        for guess in self._guesses():
            with suppress(DivergenceError):
                return solve(guess)
        # This shows the cycles that nothing can cost.
        costs = 30 * np.abs(self.features).sum(axis=1)
        graph, live = self.crossings.graph, self.crossings.pairs.live
        raise diverging(graph, -costs, live, " whatever the weights")

    def _guesses(self) -> Iterator[Floats]:
        """Weights under which each edge on a cycle may cost more than the entropy of a choice."""
        from scipy.optimize import lsq_linear

        graph = self.crossings.graph
        cyclic = on_cycles(graph, self.crossings.pairs.live)
        features, cost = self.features[cyclic], np.log(max(graph.degrees.max(), 2))
        if not cyclic.any():
            yield np.zeros(self.size)
        even = np.linalg.lstsq(features, np.full(len(features), -1.25 * cost))[0]
        yield from (even, 3 * even)
        # A fit of costs may reward some edges. Features that keep one sign need not.
        signs = 1.0 * (features.max(axis=0) > 0) - (features.min(axis=0) < 0)
        bounds = np.where(signs < 0, 0, -np.inf), np.where(signs > 0, 0, np.inf)
        costly = lsq_linear(features, np.full(len(features), -cost), bounds).x - 0.1 * signs
        yield from (costly * factor for factor in (3, 30, 300, 3000))
        # Or only the sum round each cycle need be a cost, as with slopes.
        sums = np.sign(features.sum(axis=0))
        yield from (-10 * sums, 10 * sums)


@dataclass(eq=False)
class RouteSensitivity(Sensitivity):
    """`_jacobian` has a row for each pair."""

    problem: RouteProblem
    solver: Solver | None = None
    known: tuple[Evidence | None, Floats] | None = None  # the Hessian that came with the plan

    @cached_property
    def _within(self) -> Floats:
        """The chance of each edge, given its option."""
        crossings, entropy = self.problem.crossings, self.problem.planner.entropy
        assert crossings.bundles is not None
        return _chosen(entropy, self.plan.rewards[crossings.edges], crossings.bundles)[1]

    def _slopes(self, options: Ints | slice) -> Floats:
        """d q / d weights."""
        crossings, features = self.problem.crossings, self.problem.features
        if crossings.bundles is None:
            slopes = features[crossings.edges[options]]
        else:
            slopes = self._bundled[options]
        ahead = crossings.per_option(crossings.ahead)[options]
        return slopes + crossings.graph.discount * self.jacobian[ahead]

    @cached_property
    def _bundled(self) -> Floats:
        crossings = self.problem.crossings
        assert crossings.bundles is not None
        mixed: Floats = (
            crossings.bundles.weighted(self._within) @ self.problem.features[crossings.edges]
        )
        return mixed

    def gaps(self, cells: Ints) -> Floats:
        own = self.problem.crossings.own[
            self.problem.segments.offsets.searchsorted(cells, "right") - 1
        ]
        return self.jacobian[own] - self._slopes(cells)

    def slope(self, evidence: Evidence) -> Floats:
        seen = np.flatnonzero(evidence.counts[0])
        parts = np.array_split(seen, len(seen) // BLOCK + 1)
        return np.sum([evidence.counts[0, part] @ self.gaps(part) for part in parts], axis=0)

    def hessian(self, evidence: Evidence) -> Floats:
        assert self.solver is not None
        assert self.known is not None
        (known_for, hessian), crossings = self.known, self.problem.crossings
        if known_for is not evidence:
            hessian = self.problem.solved(self.solver, evidence)[2]
            self.known = evidence, hessian
        if bundles := crossings.bundles:
            w = self.problem.planner.entropy.curvature(self._within)
            features = self.problem.features[crossings.edges]
            hessian = hessian - spread_of(features, w, bundles.owners, evidence.counts[0])
        return (hessian + hessian.T) / 2

    def matrix(self, masses: Floats, w: Floats) -> Floats:
        total = np.zeros((self.problem.size,) * 2)
        for states, rows, segments in self.problem.blocks:
            owners = segments.spread(np.arange(len(segments)))
            used = np.flatnonzero((masses[0, states] * (segments.sizes > 1))[owners])
            found = self._slopes(used + rows.start), w[0, rows][used], owners[used]
            total += spread_of(*found, masses[0, states])
        return (total + total.T) / 2

    def advantage_changes(self, directions: Floats, w: Floats) -> Floats:
        changes = self._slopes(slice(None)) @ directions
        centre(changes, w[0], self.problem.segments)
        return changes[None]
