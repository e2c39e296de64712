"""Which kind of standard error an estimate gets, and how to say so."""

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import counted
from trodden._core.progress import task
from trodden.data.demonstrations import Demonstrations
from trodden.exact.estimation import Estimate
from trodden.exact.identification import MOST_FEATURES
from trodden.exact.inference.bootstrap import RESAMPLES, bootstrap
from trodden.exact.inference.covariance import Covariance, covariance
from trodden.exact.inference.scores import Groups
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters
from trodden.exact.problem import FEW_FEATURES


def _is_likelihood(point: Point) -> bool:
    """Whether the loss is that of the decisions as they are, with no weights but their repeats."""
    evidence = point.evidence
    plain = evidence.surprises is None and (evidence.squared_weights == evidence.weights).all()
    return bool(plain and point.problem.planner.entropy.is_likelihood)


def without_errors(found: Estimate, kind: str | None, any_eligible: bool) -> str:
    """Why there are none, if that is clear beforehand."""
    problem = found.solution.point.problem
    if kind == "none":
        return "none"
    if not found.converged:
        return "none, as the fit did not converge"
    if not any_eligible:
        return "none, as every weight is unlearnable or unbounded"
    if problem.size > MOST_FEATURES:
        return f"none for more than {MOST_FEATURES:,} weights"
    if kind is None and not problem.is_dense:
        large = f"more than {FEW_FEATURES} weights" if problem.size > FEW_FEATURES else "this size"
        return f"none by default for {large}; ask with --errors"
    return ""


def standard_errors(
    at: Parameters,
    kind: str | None,
    undetermined: Floats,
    demos: Demonstrations,
    drive: Driver | None,
    random: np.random.Generator,
) -> tuple[Covariance | None, str]:
    """The covariance in standard units and how it was made, or None and why."""
    point, decisions = at.point, at.point.evidence.decisions
    groups, cluster = Groups.of_clusters(decisions), demos.cluster or "episode"
    units = f"clustered by {cluster} ({counted(groups.total, 'cluster')})"
    lone = groups.total == 1 and not demos.cluster
    if lone or kind in ("robust", "hessian", "opg"):
        groups = Groups.of_decisions(decisions)
        units = "per decision"
    if lone:
        units += ", so they describe this one episode's demonstrator"
    if kind is None:  # with no dependence to guard against, a likelihood has its textbook errors
        kind = (
            "hessian" if groups.total == decisions.total and _is_likelihood(point) else "jackknife"
        )
    if groups.total < 2 and kind not in ("hessian", "opg"):
        return None, f"none, as there is only one {demos.cluster or 'decision'}"
    with task("Standard errors"):
        if kind == "bootstrap" and drive:
            result = bootstrap(at, groups, drive, random)
        else:
            result = covariance(at, kind, groups, undetermined)
    if result is None:
        return None, "none, as the optimum is too flat to give any"
    formula = {
        "hessian": f"inverse Hessian, {units}" if lone else "inverse Hessian",
        "opg": f"outer product of the scores, {units}",
        "bootstrap": f"bootstrap of {RESAMPLES} resamples, {units}",
        "jackknife": f"jackknife, {units}",
    }.get(kind, f"sandwich, {units}")
    sources = {
        "the counted dynamics": point.problem.mdp.dynamics.sample_sizes is not None,
        "the discount": at.with_discount,
        "the prior": kind != "bootstrap" and at.penalty.any(),
    }
    doubts = " and ".join(name for name, applies in sources.items() if applies)
    return result, f"{formula}; they include the doubt about {doubts}" if doubts else formula
