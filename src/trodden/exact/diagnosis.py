"""Working out the diagnostics of an estimate, and which of its weights get a standard error."""

import numpy as np

from trodden._core.arrays import Bools, Floats
from trodden._core.errors import counted
from trodden._core.progress import task
from trodden.exact.diagnostics import Diagnostics
from trodden.exact.estimation import Estimate
from trodden.exact.identification import MOST_FEATURES, involved, mixture
from trodden.exact.newton import Driver, Stop
from trodden.exact.problem import FEW_FEATURES
from trodden.exact.scores import score
from trodden.exact.uncertainty import RESAMPLES, bootstrap, covariance


def diagnose(
    found: Estimate,
    alpha: float,
    errors: str | None,
    cluster: str | None,
    drive: Driver,
    random: np.random.Generator,
) -> Diagnostics:
    point = found.solution.point
    problem, ridge, decisions = point.problem, point.ridge, point.evidence.decisions
    names = np.array(problem.mdp.feature_names, dtype=object)
    with task("Checking what can be learned"):
        flat, unlearnable = found.identification.unlearnable, found.identification.named()
    penalised = np.full(problem.size, ridge.strength > 0)
    if ridge.basis is not None:
        penalised = involved(ridge.basis - flat @ (flat.T @ ridge.basis))
    unbounded = np.zeros_like(penalised) if found.unbounded is None else involved(found.unbounded)
    eligible = ~involved(flat) & (True if errors == "bootstrap" else ~(penalised | unbounded))
    matrix, description = _errors(found, errors, eligible, cluster, drive, random)
    kept = np.arange(0) if matrix is None else np.flatnonzero(eligible)
    units = alpha / problem.scales
    block = np.zeros((0, 0)) if matrix is None else matrix[np.ix_(kept, kept)]
    lengths = np.bincount(decisions.episodes)
    return Diagnostics(
        episodes=int(np.count_nonzero(lengths)),
        longest_episode=int(lengths.max()),
        scores=score(point.plan, problem.planner.entropy, problem.segments, decisions),
        ridge=float(ridge.strength),
        ridge_reason=found.reason,
        penalised=tuple(names[penalised]),
        unbounded=tuple(names[unbounded]),
        unlearnable=unlearnable,
        unlearnable_direction=mixture(flat) * units,
        errors=description,
        with_errors=kept,
        covariance=block * np.outer(units[kept], units[kept]),
    )


def _errors(
    found: Estimate,
    kind: str | None,
    eligible: Bools,
    cluster: str | None,
    drive: Driver,
    random: np.random.Generator,
) -> tuple[Floats | None, str]:
    """The covariance in standard units and how it was made, or None and why."""
    point, flat = found.solution.point, found.identification.unlearnable
    problem, clusters = point.problem, point.evidence.decisions.clusters.max() + 1
    if kind == "none":
        return None, "none; --errors bootstrap gives some"
    if found.solution.stop is not Stop.CONVERGED:
        return None, "none, as the fit did not converge"
    if involved(flat).all():
        return None, "none, as every weight is part of an unlearnable direction"
    if not eligible.any():
        return None, "none for penalised or unbounded weights; --errors bootstrap gives some"
    if problem.size > MOST_FEATURES:
        return None, f"none for more than {MOST_FEATURES:,} weights"
    if kind is None and not problem.is_dense:
        large = f"more than {FEW_FEATURES} weights" if problem.size > FEW_FEATURES else "this size"
        return None, f"none by default for {large}; ask with --errors"
    if kind in (None, "cluster", "bootstrap") and clusters < 2:
        return None, f"none, as there is only one {cluster or 'decision'}"
    units = (
        f"clustered by {cluster} ({counted(clusters, 'cluster')})" if cluster else "per decision"
    )
    with task("Standard errors"):
        if kind == "bootstrap":
            matrix = bootstrap(point, drive, random)
        else:
            matrix = covariance(point, kind or "cluster", flat)
    if matrix is None:
        return None, "none, as the optimum is too flat to give any"
    return matrix, {
        "hessian": "inverse Hessian",
        "opg": "outer product of the scores, per decision",
        "bootstrap": f"bootstrap of {RESAMPLES} resamples, {units}",
    }.get(kind or "", f"sandwich, {units}")
