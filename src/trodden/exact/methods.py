"""The exact methods: each is a choice of entropy, planner and driver over the shared parts."""

import time
from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, check_choice, check_number, check_whole
from trodden._core.parallel import serial_blas
from trodden._core.seeds import generator
from trodden.data.graph import Graph, as_graph, is_graph
from trodden.data.mdp import MDP
from trodden.exact.entropy import Entropy, Shannon, Tsallis, as_entropy
from trodden.exact.estimation import Estimate, RidgeSetting, capped, estimate
from trodden.exact.evidence import OBJECTIVES
from trodden.exact.fit import ExactFit
from trodden.exact.inference.covariance import ERRORS, LIKELIHOOD_ERRORS
from trodden.exact.inference.diagnosis import described_by, diagnose, weighting_notes
from trodden.exact.lesson import Learned, Lesson
from trodden.exact.matching import match_features
from trodden.exact.newton import Driver, minimise
from trodden.exact.planning import OptimisticPlanner, Planner
from trodden.exact.pooling import copies, pooled
from trodden.model.borrowing import Borrowing
from trodden.model.registry import register

if TYPE_CHECKING:
    from trodden.exact.routes.fit import RouteFit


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


@dataclass(frozen=True, kw_only=True)
class Learning(Planning, ABC):
    """What the exact methods share: reading their inputs, and making a fit of their result.

    Attributes:
        cluster: A column of the demonstrations whose rows belong together, such as a driver.
    """

    cluster: str | None = None

    @abstractmethod
    def _learn(self, lesson: Lesson) -> Learned: ...

    @property
    def takes_graphs(self) -> bool:
        return False

    @property
    def estimates_discount(self) -> bool:
        return False

    @overload
    def fit(self, demonstrations: Any, world: Graph, **options: Any) -> "RouteFit": ...

    @overload
    def fit(
        self, demonstrations: Any, world: MDP | str | None = None, **options: Any
    ) -> ExactFit: ...

    @overload
    def fit(self, demonstrations: Any, world: Any, **options: Any) -> Any: ...

    def fit(  # type: ignore[misc]
        self,
        demonstrations: Any,
        world: Any = None,
        *,
        unlabeled: Any = None,
        repair: bool = False,
        seed: int = 0,
    ) -> Any:
        """Learn a reward and its policy.

        Args:
            demonstrations: Anything that `Demonstrations.read` takes.
            world: An `MDP`, anything that `MDP.read` takes, or a Gymnasium toy-text environment or
                its id; or a `Graph` or NetworkX graph. Without it the dynamics are counted from
                all the episodes.
            unlabeled: More episodes, of unknown quality. They may be none.
            repair: On a graph, drop repeated and unknown nodes, and split trips where they break.
            seed: For the bootstrap, samples of many unlabeled episodes, and a baseline's start.
        """
        began, kind = time.perf_counter(), Lesson
        if is_graph(world):
            from trodden.exact.routes.lesson import RouteLesson

            kind, world = RouteLesson, as_graph(world)
        lesson = kind.read(self, demonstrations, world, unlabeled, repair, generator(seed))
        if lesson.world.discount_source == "estimate" and not self.estimates_discount:
            raise InputError(
                "only causal, sparse and converged messi estimate the discount, and only with the "
                "decisions objective; give it as a number"
            )
        with serial_blas() if lesson.problem.is_dense else nullcontext():
            learned = self._learn(lesson)
        if unlabeled is not None and learned.borrowing is None:
            learned = replace(learned, borrowing=Borrowing.of(None, np.zeros(0)))
        solution, point = learned.solution, learned.solution.point
        loss, gradient = np.array(solution.history).T
        return lesson.fit(
            learned,
            method=self,
            theta=self.alpha * point.weights / point.problem.scales,
            borrowing=learned.borrowing,
            converged=solution.converged,
            message=solution.stop.value,
            seed=int(seed),
            history={"loss": loss, "gradient_norm": gradient, **learned.history},
            seconds=time.perf_counter() - began,
        )


@register("method", "exact")
@dataclass(frozen=True, kw_only=True)
class ExactIRL(Learning):
    """Inverse RL on known dynamics, with any entropy.

    Attributes:
        objective: "decisions" fits each recorded choice; "features" matches feature counts.
        ridge: "auto" is maximum likelihood, with a prior only where that has no finite optimum or
            there is a weight for each state. "prior" puts the prior on every weight, and a number
            is a fixed penalty on standardised weights.
        errors: "jackknife", "cluster", "robust", "hessian", "opg", "bootstrap" or "none". The
            default is "jackknife", or "hessian" for a likelihood of independent decisions; and
            "none" for over 256 features or where unlabeled episodes are used.
        max_iterations: The limit for each run of the optimiser.
    """

    title = "Inverse RL"
    has_loss: ClassVar[bool] = True  # whether the weights minimise one, as formulas for errors need

    objective: str = "decisions"
    ridge: RidgeSetting = "auto"
    errors: str | None = None
    max_iterations: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("objective", self.objective, OBJECTIVES)
        check_whole("max_iterations", self.max_iterations, 1)
        if self.ridge not in ("auto", "prior"):
            check_number("ridge, unless it is 'auto' or 'prior',", self.ridge, 0)
        if self.errors is not None:
            check_choice("errors", self.errors, ERRORS)
        likelihood = as_entropy(self.entropy).is_likelihood and self.objective == "decisions"
        if self.errors not in (None, "bootstrap", "none") and not self.has_loss:
            raise InputError(f"{self.title} minimises no loss, so only bootstrap errors are valid")
        if self.errors in LIKELIHOOD_ERRORS and not likelihood:
            raise InputError(
                f"{self.errors} standard errors are valid only for a likelihood, which is causal "
                "with the decisions objective; use jackknife, robust or bootstrap"
            )

    @property
    def takes_graphs(self) -> bool:
        return self.has_loss

    def driver(self) -> Driver:
        return partial(minimise, iterations=self.max_iterations)

    @property
    def estimates_discount(self) -> bool:
        return self.has_loss and self.objective == "decisions"

    def _estimated(self, lesson: Lesson, roughness: Floats | None = None) -> Estimate:
        problem, evidence = lesson.problem, lesson.evidence(self.objective)
        unknown = self.estimates_discount and problem.discount_is_unknown
        return estimate(
            problem, evidence, self.ridge, self.driver(), roughness, with_discount=unknown
        )

    def _diagnosed(self, found: Estimate, lesson: Lesson) -> Learned:
        errors, drive = self.errors or (None if self.has_loss else "none"), self.driver()
        return Learned(
            found.solution, diagnose(found, self.alpha, errors, lesson.demos, drive, lesson.random)
        )

    def _learn(self, lesson: Lesson) -> Learned:
        if lesson.unlabeled is None:
            return self._diagnosed(self._estimated(lesson), lesson)
        from trodden.exact.trust import trust  # whose imports take as long as a small fit

        alone = self._estimated(lesson)
        own, pile, problem = lesson.discounted(alone.solution.point.problem.discount).choices()
        again = copies(lesson.demos, own, lesson.unlabeled, pile)
        pile = replace(pile, weights=pile.weights * ~again)
        with serial_blas():
            trusted = trust(own, pile, problem, lesson.random.spawn(1)[0])
        chosen = {"groups": trusted.groups, "share": trusted.share}
        chosen |= {"already_labelled": int(again.sum())} if again.any() else {}
        record = Borrowing.of(lesson.unlabeled, trusted.share * trusted.weights + again, **chosen)
        if not trusted.share:
            return replace(self._diagnosed(alone, lesson), borrowing=record)
        del problem  # on a graph it is as large as the pile
        both = pooled(lesson.demos, lesson.unlabeled, pile, trusted.weights, lesson.condensable)
        learned = self._with_trusted(alone, replace(lesson, demos=both), trusted.share)
        return replace(learned, borrowing=record)

    def _with_trusted(self, alone: Estimate, both: Lesson, share: float) -> Learned:
        """The fit on both kinds of episode, averaged with that on the labelled ones if in doubt."""
        own = alone.solution
        if share < 1:  # only weights under one discount can be averaged
            both = both.discounted(own.point.problem.discount)
            found = estimate(both.problem, both.evidence(self.objective), self.ridge, self.driver())
            found = replace(found, with_discount=alone.with_discount, assumption=alone.assumption)
        else:
            found = self._estimated(both)
        # More episodes of the same reward never call for more caution. Dull ones would ask for it.
        found = capped(found, own.point.ridge, self.driver())
        asked = self.errors not in (None, "none") and share == 1
        learned = (self if asked else replace(self, errors="none"))._diagnosed(found, both)
        solution, problem = found.solution, own.point.problem
        aim = solution.point.weights * problem.scales / both.problem.scales
        problem = problem.discounted(solution.point.problem.discount)
        point = own.point.within(problem, share * (aim - own.point.weights))
        stop = solution.stop if own.converged or share == 1 else own.stop
        solution = replace(solution, point=point, stop=stop)
        errors = "none, as they would leave out the doubt about which episodes to trust"
        if asked:
            errors = f"{learned.diagnostics.errors}, taking the episodes' weights as known"
        decisions, ours = point.evidence.decisions, set(weighting_notes(both.decisions))
        notes = (
            *weighting_notes(decisions),
            *(n for n in learned.diagnostics.notes if n not in ours),
        )
        described = replace(
            learned.diagnostics, errors=errors, notes=notes, **described_by(point, decisions)
        )
        return Learned(solution, described)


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
