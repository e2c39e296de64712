"""The exact methods: each is a choice of entropy, planner and driver over the shared parts."""

import time
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from trodden._core.errors import InputError, check_choice, check_number, check_whole, listing
from trodden._core.parallel import serial_blas
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.data.decisions import match
from trodden.data.demonstrations import Demonstrations
from trodden.data.features import Names
from trodden.data.mdp import MDP, as_mdp
from trodden.exact.diagnosis import diagnose
from trodden.exact.entropy import Entropy, Shannon, Tsallis, as_entropy
from trodden.exact.estimation import estimate
from trodden.exact.evidence import OBJECTIVES, Evidence
from trodden.exact.fit import ExactFit
from trodden.exact.matching import match_features
from trodden.exact.newton import Driver, minimise
from trodden.exact.planning import OptimisticPlanner, Planner
from trodden.exact.policy import TabularPolicy
from trodden.exact.problem import Problem
from trodden.exact.sampling import Starts
from trodden.exact.uncertainty import ERRORS, LIKELIHOOD_ERRORS
from trodden.model.registry import register


@register("planner", "plan")
@dataclass(frozen=True, kw_only=True)
class Planning:
    """How a reward becomes a policy.

    Attributes:
        entropy: An `Entropy` or its registered name.
        alpha: The weight of the entropy. Only weights / alpha can be learned, so it sets the units.
    """

    title: ClassVar[str] = "Planned from known weights"

    entropy: Entropy | str = "shannon"
    alpha: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "entropy", as_entropy(self.entropy))
        if check_number("alpha", self.alpha) <= 0:
            raise InputError(f"alpha must be above 0; got {self.alpha!r}")

    def planner(self, mdp: MDP) -> Planner:
        return Planner(mdp, as_entropy(self.entropy))


@register("method", "exact")
@dataclass(frozen=True, kw_only=True)
class ExactIRL(Planning):
    """Inverse RL on known dynamics, with any entropy.

    Attributes:
        objective: "decisions" fits each recorded choice; "features" matches feature counts.
        ridge: The penalty on standardised weights, or "auto".
        errors: "cluster", "hessian", "opg", "bootstrap" or "none". The default is "cluster" for up
            to 256 features, and "none" for more.
        cluster: A column of the demonstrations whose rows belong together, such as a driver.
        max_iterations: The limit for each run of the optimiser.
    """

    title = "Inverse RL"
    has_loss: ClassVar[bool] = True  # whether the weights minimise one, as formulas for errors need

    objective: str = "decisions"
    ridge: float | Literal["auto"] = "auto"
    errors: str | None = None
    cluster: str | None = None
    max_iterations: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("objective", self.objective, OBJECTIVES)
        check_whole("max_iterations", self.max_iterations, 1)
        if self.ridge != "auto":
            check_number("ridge, unless it is 'auto',", self.ridge, 0)
        if self.errors is not None:
            check_choice("errors", self.errors, ERRORS)
        likelihood = as_entropy(self.entropy).is_likelihood and self.objective == "decisions"
        if self.errors in ("cluster", *LIKELIHOOD_ERRORS) and not self.has_loss:
            raise InputError(f"{self.title} minimises no loss, so only bootstrap errors are valid")
        if self.errors in LIKELIHOOD_ERRORS and not likelihood:
            raise InputError(
                f"{self.errors} standard errors are valid only for a likelihood, which is causal "
                "with the decisions objective; use cluster or bootstrap"
            )

    def driver(self) -> Driver:
        return partial(minimise, iterations=self.max_iterations)

    def fit(self, demonstrations: Any, world: Any = None, *, seed: int = 0) -> ExactFit:
        """Learn a reward and its policy.

        Args:
            demonstrations: Anything that `Demonstrations.read` takes.
            world: An `MDP`, anything that `MDP.read` takes, or a Gymnasium toy-text environment or
                its id. Without it the dynamics are counted from the demonstrations.
            seed: For the bootstrap; nothing else here is random.
        """
        began, random = time.perf_counter(), generator(seed)
        demos = Demonstrations.read(demonstrations, cluster=self.cluster, discrete=True)
        mdp = MDP.count(demos) if world is None else as_mdp(world)
        decisions = match(demos, mdp)
        problem, drive = Problem(self.planner(mdp), decisions.rows), self.driver()
        evidence = Evidence.of(problem.planner, decisions, self.objective)
        errors = self.errors or (None if self.has_loss else "none")
        with serial_blas() if problem.is_dense else nullcontext():
            found = estimate(problem, evidence, self.ridge, drive)
            diagnostics = diagnose(found, self.alpha, errors, demos, drive, random)
        point, stop = found.solution.point, found.solution.stop
        theta = self.alpha * point.weights / problem.scales
        plan = problem.true_plan(point.weights, point.plan)
        loss, gradient = np.array(found.solution.history).T
        return ExactFit(
            method=self,
            policy=TabularPolicy(problem.planner, plan, self.alpha),
            theta=theta,
            starts=Starts.recorded(demos, mdp),
            diagnostics=diagnostics,
            converged=found.converged,
            message=stop.value,
            seed=int(seed),
            history={"loss": loss, "gradient_norm": gradient},
            seconds=time.perf_counter() - began,
        )


@register("method", "causal")
@dataclass(frozen=True, kw_only=True)
class CausalIRL(ExactIRL):
    """Maximum causal entropy: softmax choices. With its defaults, Rust's nested fixed point."""

    title = "Causal inverse RL"

    entropy: Entropy | str = field(default=Shannon(), init=False, repr=False)


@register("method", "sparse")
@dataclass(frozen=True, kw_only=True)
class SparseIRL(ExactIRL):
    """Maximum causal Tsallis entropy: sparsemax choices, which give poor actions probability 0."""

    title = "Sparse inverse RL"

    entropy: Entropy | str = field(default=Tsallis(), init=False, repr=False)


@register("method", "maxent")
@dataclass(frozen=True, kw_only=True)
class MaxEntIRL(ExactIRL):
    """Ziebart's 2008 method, a baseline. It equals `CausalIRL` only on deterministic dynamics."""

    title = "MaxEnt inverse RL"
    has_loss = False

    entropy: Entropy | str = field(default=Shannon(), init=False, repr=False)
    objective: str = "features"

    def planner(self, mdp: MDP) -> Planner:
        return OptimisticPlanner(mdp, Shannon())

    def driver(self) -> Driver:
        return partial(match_features, iterations=self.max_iterations)


def plan(
    world: Any, weights: Any, *, entropy: Entropy | str = "shannon", alpha: float = 1.0
) -> ExactFit:
    """A model from known weights: a mapping from every feature's name, or a sequence in order.

    With the default features, one per state, a state left out of the mapping has reward 0.
    """
    began = time.perf_counter()
    method, mdp = Planning(entropy=entropy, alpha=alpha), as_mdp(world)
    theta, planner = _in_feature_order(weights, mdp), method.planner(mdp)
    with task("Planning"):
        policy = TabularPolicy(planner, planner.plan(mdp.features.times(theta / alpha)), alpha)
    return ExactFit(
        method=method,
        policy=policy,
        theta=theta,
        starts=Starts.default(mdp),
        converged=True,
        message="planned",
        seconds=time.perf_counter() - began,
    )


def _in_feature_order(weights: Any, mdp: MDP) -> np.ndarray:
    names = mdp.feature_names
    if not (isinstance(weights, Mapping) or hasattr(weights, "items")):
        if np.shape(weights) != (len(names),):
            raise InputError(f"expected one weight for each of the features {listing(names, 12)}")
        weights = dict(zip(names, weights, strict=True))
    theta, find = np.full(len(names), np.nan), Names(names)
    for name, weight in weights.items():
        if not np.isnan(theta[place := find.place(name)]):
            raise InputError(f"feature {names[place]!r} is given two weights")
        theta[place] = check_number(f"the weight of {name!r}", weight)
    if np.isnan(theta).any() and not mdp.features.indicators:
        lacking = [names[place] for place in np.flatnonzero(np.isnan(theta))]
        raise InputError(f"there is no weight for {listing(lacking)}; give one, or pick with --use")
    return np.nan_to_num(theta)
