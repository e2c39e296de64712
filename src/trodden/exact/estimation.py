"""From evidence to weights: maximum likelihood where it exists, and a prior where it does not."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from trodden._core.arrays import Bools, Floats
from trodden._core.errors import DivergenceError
from trodden.exact.discount import Profile, profiled, search_discount
from trodden.exact.evidence import Evidence
from trodden.exact.identification import Identification, involved
from trodden.exact.newton import Driver, Solution, Stop, minimise
from trodden.exact.objective import Point, Ridge
from trodden.exact.parameters import Parameters
from trodden.exact.planning import OptimisticPlanner
from trodden.exact.prior import towards_chance, with_best_scale
from trodden.exact.problem import Problem
from trodden.exact.restarts import misses_the_data, short_sighted_start, shorter_discounts
from trodden.exact.validation import choose_roughness

RidgeSetting: TypeAlias = float | Literal["auto", "prior"]

_MANY = 10  # weights
_PATIENCE = 20  # iterations
_MOST_DOUBLINGS = 20
_NO_EFFECT = 1e-6  # of the information in one decision
_FINITE = "automatic: the data determine a finite optimum"


@dataclass(frozen=True, eq=False)
class Estimate:
    solution: Solution
    identification: Identification
    reason: str = ""  # why the ridge is what it is
    unbounded: Floats | None = None  # directions that had no best value without a penalty
    with_discount: bool = False  # whether that was estimated too
    assumption: str = "this method does not estimate it"  # if not, why
    profile: Profile | None = None  # of the discount, if it was searched for

    @property
    def converged(self) -> bool:
        return self.solution.converged

    def moved_to(self, other: "Estimate") -> "Estimate":
        return replace(self, solution=other.solution, identification=other.identification)


def estimate(
    problem: Problem,
    evidence: Evidence,
    ridge: RidgeSetting,
    drive: Driver,
    roughness: Floats | None = None,
    *,
    with_discount: bool = False,
) -> Estimate:
    """`with_discount`, that is estimated too if the data determine it."""
    origin = replace(Point.start(problem, evidence, Ridge()), roughness=roughness)
    assumed = _weights(origin, origin, ridge, drive)
    if not with_discount:
        return assumed
    if not problem.is_dense:
        return replace(assumed, assumption="the problem is too large to estimate it")
    point, dispersion = assumed.solution.point, evidence.dispersion
    information = Parameters(point, with_discount=True).information
    if information[-1, -1] < _NO_EFFECT * dispersion:
        return replace(assumed, assumption="no recorded choice depends on it")
    undetermined = replace(assumed, assumption="the data cannot determine it")
    # Without their prior, weights that all need one would take long to show as much.
    if point.ridge.strength and point.ridge.basis is None and profiled(information)[0] < dispersion:
        return undetermined
    profile = search_discount(point, drive)
    if profile.rises.max() < dispersion / 2:  # the whole range is within one standard error
        return replace(undetermined, profile=profile)
    origin = replace(Point.start(profile.best.problem, evidence, Ridge()), roughness=roughness)
    # Weights that needed a penalty may have run far off without it.
    start = origin if point.ridge.strength else replace(profile.best, roughness=roughness)
    found = _weights(origin, start, ridge, drive)
    if assumed.converged and not found.converged:
        return replace(assumed, assumption="the search for it failed")
    return replace(found, with_discount=True, profile=profile)


def _weights(origin: Point, start: Point, ridge: RidgeSetting, drive: Driver) -> Estimate:
    def starting_at(start: Point) -> Estimate:
        if ridge == "auto":
            return _automatic(origin, start, drive)
        if ridge == "prior":
            return _with_prior(origin, start, None, drive, "as asked")
        return _fixed(start, ridge, drive)

    best = starting_at(start)
    # The loss is not convex, so a fit that failed or misses the data gets other starts.
    for discount in shorter_discounts(origin.problem.mdp):
        if best.converged and not misses_the_data(best.solution.point):
            break
        with suppress(DivergenceError):
            other = starting_at(short_sighted_start(origin, discount, drive))
            if other.converged and best.converged and _agree(best, other):
                break  # it is the model that misses the data, not the search
            best = _better(best, other)
    return best


def smoothed(
    found: Estimate, hessians: Floats, weaken_ridge: bool, drive: Driver
) -> tuple[Estimate, float, int]:
    """With the multiple of one of some penalties that predicts best; that factor; and which."""
    near, factor, place = choose_roughness(found.solution.point, hessians, weaken_ridge, drive)
    if factor and (smooth := _solve(near, drive)).converged:
        return found.moved_to(smooth), factor, place
    return found, 0.0, 0


def capped(found: Estimate, most: Ridge, drive: Driver) -> Estimate:
    """With a ridge no stronger than another."""
    point = found.solution.point
    if point.ridge.basis is not None or not 0 < most.strength < point.ridge.strength:
        return found
    weaker = _solve(replace(point, ridge=replace(point.ridge, strength=most.strength)), drive)
    return replace(found.moved_to(weaker), reason="that of the labelled episodes alone")


def _agree(old: Estimate, new: Estimate) -> bool:
    """Two starts with one answer are enough where a third would take a while."""
    a, b = old.solution.point, new.solution.point
    return not a.problem.is_small and np.allclose(
        a.plan.probabilities, b.plan.probabilities, atol=1e-3
    )


def _better(old: Estimate, new: Estimate) -> Estimate:
    """The new one wins by a clearly better fit, or by converging where the old did not."""
    a, b = old.solution.point, new.solution.point
    if a.ridge.strength == b.ridge.strength:
        gain, margin = a.loss - b.loss, 0.01
    else:  # a weaker ridge alone is worth up to about one unit of loss per weight
        gain, margin = a.data_loss - b.data_loss, a.problem.size
    if new.converged and not old.converged:
        margin = -a.problem.size
    better = gain > margin * a.evidence.unit and new.solution.stop is not Stop.UNBOUNDED
    return new if better else old


def _fixed(start: Point, ridge: float, drive: Driver) -> Estimate:
    found = _solve(replace(start, ridge=Ridge(ridge)), drive)
    if ridge == 0 and found.identification.unbounded.size:
        found = replace(found, unbounded=found.identification.unbounded)
        # The sparsemax loss does reach its least value, though over a whole range of weights.
        if start.problem.planner.entropy.is_likelihood:
            found = replace(found, solution=replace(found.solution, stop=Stop.UNBOUNDED))
    return replace(found, reason="as set")


def _automatic(origin: Point, start: Point, drive: Driver) -> Estimate:
    problem, prior = start.problem, partial(_with_prior, origin, start, drive=drive)
    features, seen = problem.mdp.features, start.evidence.visits.any(axis=0)
    unvisited = features.indicators and not (seen | problem.mdp.dynamics.terminal).all()
    if unvisited or (problem.size > _MANY and features.are_regions):
        return prior(None, cause="as the weights are those of states")
    if not Identification(start).is_complete:
        return prior(None, cause="as there are too many weights to confirm a finite optimum")
    # With many weights, chasing an optimum that is not there would take most of the time.
    free = _run(start, drive if problem.is_dense else partial(drive, iterations=_PATIENCE))
    unbounded, flat = free.identification.unbounded, free.identification.unlearnable
    # Directions may also run off so far that they stop having any effect, and look unlearnable.
    lost = flat.size and flat.shape[1] > Identification(origin).unlearnable.shape[1]
    if not (unbounded.size or lost):
        stop = free.solution.stop
        if free.converged:
            return replace(_shortest(free, drive), reason=_FINITE)
        if stop is Stop.DIVERGING or (stop is not Stop.UNBOUNDED and problem.size <= _MANY):
            return replace(free, reason="automatic")  # a prior would only hide the failure
    # Where many weights run off together, their posterior says more than a limit for each would.
    count, covered = involved(unbounded).sum(), involved(np.hstack([unbounded, flat]))
    apart = count == unbounded.shape[1] < problem.size
    few = unbounded if count and (count <= _MANY or apart) else None
    found = None
    # Where luck pulls on the weights, it may pull on any.
    if (unbounded.size or lost) and problem.is_dense and not (covered.all() or _feels_luck(start)):
        found = prior(covered, cause="on the weights that have no finite optimum")
    if not found or found.solution.stop is Stop.UNBOUNDED or found.identification.unbounded.size:
        found = prior(None, cause="as no finite optimum was found")
    if free.converged and not found.converged:  # a narrow valley may be easier from its far end
        far = _solve(replace(free.solution.point, ridge=found.solution.point.ridge), drive)
        found = _better(found, found.moved_to(far))
    return replace(found, unbounded=few)


def _with_prior(
    origin: Point, start: Point, covered: Bools | None, drive: Driver, cause: str
) -> Estimate:
    """On some of the weights, or on all."""
    optimistic = isinstance(origin.problem.planner, OptimisticPlanner)
    softmax, search = origin, drive
    if optimistic:  # MaxEnt has no likelihood, so it borrows the prior of its causal twin
        softmax = Point.start(origin.problem.causal(), origin.evidence, Ridge())
        search = partial(minimise, iterations=_PATIENCE)
    centred = towards_chance(softmax, search)
    basis = None if covered is None else np.eye(len(covered))[:, covered]
    centred = replace(centred, ridge=replace(centred.ridge, basis=basis))
    near = with_best_scale(centred, centred if start is origin or optimistic else start, search)
    if optimistic:
        near = replace(origin, ridge=near.ridge).moved(near.weights - origin.weights)
    found = _no_further_than(near, drive) if _feels_luck(start) else _solve(near, drive)
    return replace(found, reason=f"a prior scaled by the evidence, {cause}")


def _feels_luck(point: Point) -> bool:
    """Whether the outcomes of random moves, and not only the choices, pull on the weights."""
    surprises, moves = point.evidence.surprises, point.problem.mdp.dynamics.transitions
    optimistic = isinstance(point.problem.planner, OptimisticPlanner)
    return (optimistic or surprises is not None) and bool((moves.data < 1).any())


def _no_further_than(near: Point, drive: Driver) -> Estimate:
    """Lucky outcomes pull weights far past what the decisions support, so the ridge is doubled."""
    ridge = near.ridge
    reach = np.linalg.norm(near.weights - ridge.centre) + 1e-6
    for _ in range(_MOST_DOUBLINGS):
        found = _solve(replace(near, ridge=ridge), drive)
        if np.linalg.norm(found.solution.point.weights - ridge.centre) <= 2 * reach:
            break
        ridge = replace(ridge, strength=2 * ridge.strength)
    return found


def _run(start: Point, drive: Driver) -> Estimate:
    solution = drive(start)
    return Estimate(solution, Identification(solution.point))


def _solve(start: Point, drive: Driver) -> Estimate:
    found = _run(start, drive)
    # A ridge on all the weights already picks the shortest.
    return found if start.ridge.strength and start.ridge.basis is None else _shortest(found, drive)


def _shortest(found: Estimate, drive: Driver) -> Estimate:
    """The optimum with the least norm. One projection does it unless the directions turn."""
    for _ in range(10):
        solution, flat = found.solution, found.identification.unlearnable
        point = solution.point
        excess = flat @ (flat.T @ point.weights)
        if not solution.converged or _negligible(excess, point.weights):
            break
        try:
            shorter = drive(point.moved(-excess))
        except DivergenceError:
            break
        worse = shorter.point.loss > point.loss + 1e3 * point.rounding
        longer = np.linalg.norm(shorter.point.weights) > np.linalg.norm(point.weights)
        if not shorter.converged or worse or longer:
            break
        steps = shorter.history[1:]
        found = replace(found, solution=replace(shorter, history=solution.history + steps))
        if not np.allclose(shorter.point.plan.probabilities, point.plan.probabilities, atol=1e-5):
            found = replace(found, identification=Identification(shorter.point))
    return found


def _negligible(part: np.ndarray, whole: np.ndarray) -> bool:
    return bool(np.linalg.norm(part) <= 1e-8 * (1 + np.linalg.norm(whole)))
