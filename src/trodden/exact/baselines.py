"""The semi-supervised baselines of the MESSI paper, which take a fixed number of steps."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import check_number, check_whole
from trodden.data.decisions import match
from trodden.data.mdp import MDP
from trodden.data.tallies import Choices
from trodden.exact.entropy import Entropy, Shannon
from trodden.exact.estimation import Estimate
from trodden.exact.evidence import Evidence
from trodden.exact.identification import Identification
from trodden.exact.inference.diagnosis import diagnose
from trodden.exact.lesson import Learned, Lesson
from trodden.exact.methods import Learning
from trodden.exact.objective import Point, Ridge
from trodden.exact.planning import OptimisticPlanner, Planner
from trodden.exact.roughness import Trajectories
from trodden.exact.stepping import Stepper
from trodden.exact.svm import transductive_svm
from trodden.model.borrowing import Borrowing
from trodden.model.registry import register

THETA_MAX, ITERATIONS = 500.0, 100
_MOST_ITERATIONS = 100_000


def check_steps(theta_max: float, iterations: int) -> None:
    check_number("theta_max", theta_max, 1e-6, 1e9)
    check_whole("iterations", iterations, 1, _MOST_ITERATIONS)


def stepped(
    method: Learning, lesson: Lesson, stepper: Stepper, update: Callable[[Point, Floats], Floats]
) -> Learned:
    start = Point.start(lesson.problem, lesson.evidence("features"), Ridge())
    solution, path = stepper.run(start, update, lesson.random)
    found = Estimate(solution, Identification(solution.point), "none, with fixed steps")
    diagnostics = diagnose(found, method.alpha, "none", lesson.demos, None, lesson.random)
    history = {"weights": method.alpha * path / lesson.problem.scales}
    return Learned(solution, replace(diagnostics, errors="none, with fixed steps"), history=history)


@dataclass(frozen=True, kw_only=True)
class Stepping(Learning):
    """Attributes:
    theta_max: The largest weight, in the paper's units.
    iterations: The number of steps. `history["weights"]` has the weights after each.
    """

    entropy: Entropy | str = field(default=Shannon(), init=False, repr=False)
    theta_max: float = THETA_MAX
    iterations: int = ITERATIONS

    def __post_init__(self) -> None:
        super().__post_init__()
        check_steps(self.theta_max, self.iterations)

    def _stepper(self, lesson: Lesson, trajectories: Trajectories) -> Stepper:
        return Stepper(trajectories.units * lesson.problem.scales, self.theta_max, self.iterations)


@register("method", "em")
@dataclass(frozen=True, kw_only=True)
class EtaEM(Stepping):
    """Weighs unlabeled episodes by their probability, then takes `eta` MaxEnt steps, in turn.

    An episode's log-probability is scaled to the mean length, and the weights average 1.
    """

    title = "eta-EM"

    eta: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("eta", self.eta, 1)

    def planner(self, mdp: MDP) -> Planner:
        return OptimisticPlanner(mdp, Shannon())

    def _learn(self, lesson: Lesson) -> Learned:
        stepper = self._stepper(lesson, lesson.trajectories())
        if lesson.unlabeled is None:
            learned = stepped(
                self,
                lesson,
                stepper,
                lambda at, theta: theta + stepper.surplus(at, lesson.episodes),
            )
            return replace(learned, borrowing=Borrowing.of(None))
        decisions = match(lesson.unlabeled, lesson.world)
        pile = Choices.counted(decisions, len(lesson.unlabeled), lesson.world)
        everything = evidence = Evidence.of(lesson.problem.planner, decisions, "features")
        lengths, steps = pile.counts.sum(axis=1), count()
        usable, weights = lengths > 0, np.zeros(len(lengths))

        def update(point: Point, theta: Floats) -> Floats:
            nonlocal evidence
            if next(steps) % self.eta == 0:
                logs = (pile.counts @ point.plan.advantages.ravel())[usable] / lengths[usable]
                odds = np.exp((logs - logs.max()) * lengths[usable].mean())
                weights[usable] = odds / odds.mean()
                evidence = everything.reweighted(weights[decisions.episodes])
            episodes = lesson.episodes + float(weights @ pile.weights)
            theirs = stepper.surplus(replace(point, evidence=evidence), episodes)
            return theta + stepper.surplus(point, episodes) + theirs

        learned = stepped(self, lesson, stepper, update)
        return replace(learned, borrowing=Borrowing.of(lesson.unlabeled, weights))


@register("method", "ssirl")
@dataclass(frozen=True, kw_only=True)
class SSIRL(Stepping):
    """Abbeel and Ng's max-margin loop with a transductive SVM (Valko and others 2012).

    Each reward is scaled to `theta_max`, so its policy is all but optimal. The last is returned.
    """

    title = "Semi-supervised max-margin inverse RL"

    def _learn(self, lesson: Lesson) -> Learned:
        trajectories = lesson.trajectories()
        stepper, totals = self._stepper(lesson, trajectories), trajectories.totals
        counts = trajectories.counts(np.arange(len(trajectories))) * trajectories.units
        labelled = totals.episodes < len(lesson.demos)
        expert = np.average(counts[labelled], axis=0, weights=totals.weights[labelled])
        unlabeled, policies = counts[~labelled] - expert, []

        def update(point: Point, theta: Floats) -> Floats:
            policies.append(-stepper.surplus(point, lesson.episodes))
            normal = transductive_svm(np.array(policies), unlabeled, totals.weights[~labelled])
            return normal * (self.theta_max / np.abs(normal).max()) if normal.any() else theta

        learned = stepped(self, lesson, stepper, update)
        return replace(learned, borrowing=Borrowing.of(lesson.unlabeled))
