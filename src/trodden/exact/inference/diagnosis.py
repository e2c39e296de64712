"""Working out the diagnostics of an estimate, and which of its weights get a standard error."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats
from trodden._core.errors import counted, listing
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending
from trodden.exact.diagnostics import Diagnostics, t_quantile
from trodden.exact.discount import LEAST_DISCOUNT
from trodden.exact.estimation import Estimate
from trodden.exact.identification import MOST_FEATURES, involved, leading, mixture
from trodden.exact.inference.bootstrap import RESAMPLES, bootstrap
from trodden.exact.inference.covariance import Covariance, covariance, flat_nearby
from trodden.exact.inference.heterogeneity import heterogeneity
from trodden.exact.inference.limits import unbounded_limits
from trodden.exact.inference.scores import Groups
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters
from trodden.exact.problem import FEW_FEATURES
from trodden.exact.scores import score


def diagnose(
    found: Estimate,
    alpha: float,
    errors: str | None,
    demos: Demonstrations,
    drive: Driver | None,
    random: np.random.Generator,
) -> Diagnostics:
    point, cluster = found.solution.point, demos.cluster or "episode"
    problem, ridge, at = point.problem, point.ridge, Parameters(point, found.with_discount)
    names, units = np.array(problem.mdp.feature_names, dtype=object), alpha / problem.scales
    with task("Checking what can be learned"):
        flat, unlearnable = found.identification.unlearnable, found.identification.named()
    # A prior that is there for more than a few unbounded weights speaks for the flat ones too.
    undetermined = flat[:, :0] if ridge.strength and found.unbounded is None else flat
    penalised = np.full(problem.size, ridge.strength > 0 or point.roughness is not None)
    if ridge.basis is not None and point.roughness is None:
        penalised = involved(ridge.basis)
    unbounded = () if found.unbounded is None else leading(names, found.unbounded)
    places = [problem.mdp.feature_names.index(name) for name in unbounded]
    eligible, notes = ~involved(undetermined), list(_notes(found, demos))
    eligible[places] = False
    result, description = (
        None,
        _without_errors(found, errors, bool(eligible.any()) or at.with_discount),
    )
    if not description:
        result, description = _errors(at, errors, undetermined, demos, drive, random)
    if result is None:
        result, eligible[:] = Covariance(np.zeros((0, 0)), np.zeros(0)), False
    for cause, lacking in _unsound(point, result, eligible, errors, cluster):
        notes.append(f"No standard error for {listing(names[lacking])}: {cause}.")
        eligible &= ~lacking
    kept, tested = (
        np.flatnonzero(eligible),
        errors != "none" and found.converged and problem.is_dense,
    )
    limits = unbounded_limits(found, places, drive if tested and ridge.strength else None)
    return Diagnostics(
        **described_by(point, point.evidence.decisions),
        ridge=float(ridge.strength),
        ridge_reason=found.reason,
        penalised=tuple(names[penalised]),
        unbounded=unbounded,
        limits=limits * units[places, None],
        unlearnable=unlearnable,
        unlearnable_direction=mixture(flat) * units,
        notes=tuple(notes),
        errors=description,
        with_errors=kept,
        covariance=result.matrix[np.ix_(kept, kept)] * np.outer(units[kept], units[kept]),
        degrees_of_freedom=result.degrees_of_freedom[kept],
        heterogeneity=heterogeneity(at, cluster) if tested else None,
        **_of_discount(found, result),
    )


def _unsound(
    point: Point, result: Covariance, eligible: Bools, errors: str | None, cluster: str
) -> Iterator[tuple[str, Bools]]:
    """Causes, and the weights whose variance each makes meaningless."""
    if not eligible.any():
        return
    own = slice(len(eligible))
    if (lone := eligible & (result.degrees_of_freedom[own] == 0)).any():
        yield f"all that is known of it comes from one {cluster}", lone
    if (
        errors != "bootstrap"
        and (flat := flat_nearby(point, result.matrix[own, own], eligible)).any()
    ):
        yield "the loss is nearly flat on one side", flat


def _of_discount(found: Estimate, result: Covariance) -> dict[str, Any]:
    problem = found.solution.point.problem
    if not found.with_discount:
        return {"discount": "assumed" if problem.discount_is_unknown else "given"}
    if not result.degrees_of_freedom[-1:].any():
        return {"discount": "estimated"}
    error = float(np.sqrt(result.matrix[-1, -1]))
    reach = error * t_quantile(result.degrees_of_freedom[-1], 0.95)
    interval = np.clip(problem.discount + reach * np.array([-1, 1]), 0, 1).tolist()
    return {"discount": "estimated", "discount_stderr": error, "discount_interval": tuple(interval)}


def described_by(point: Point, decisions: Decisions) -> dict[str, Any]:
    """The diagnostics that are about the demonstrations themselves."""
    problem = point.problem
    return {
        "episodes": round(decisions.episode_repeats.sum()),
        "longest_episode": int(decisions.episode_lengths.max()),
        "scores": score(point.plan, problem.planner.entropy, problem.segments, decisions),
    }


def _notes(found: Estimate, demos: Demonstrations) -> Iterator[str]:
    point = found.solution.point
    discount = point.problem.discount
    if point.problem.discount_is_unknown and not found.with_discount:
        yield f"The discount {discount:g} was assumed, as {found.assumption}; --discount sets it."
    if found.with_discount and discount in (LEAST_DISCOUNT, point.problem.largest_discount):
        yield f"The estimated discount is at the end of its range, {discount:g}."
    yield from weighting_notes(point.evidence.decisions)
    if point.problem.mdp.dynamics.counted:
        acted = demos.actions.filled[demos.last_rows]
        if unflagged := int(np.sum(acted & (demos.endings == Ending.UNFLAGGED))):
            yield (
                f"Taken as cut off, not ended: {counted(unflagged, 'episode')} whose last row has "
                "an action and no flag. A column named terminated marks real endings."
            )


def weighting_notes(decisions: Decisions) -> Iterator[str]:
    if decisions.counts is not None:
        whole = (decisions.episode_repeats != 1).any()
        yield f"Rows were weighted by count, as repeats of each {'episode' if whole else 'row'}."
    weights = decisions.sampling_weights
    if (weights != 1).any():
        yield "Rows were weighted by weight, as sampling weights." + (
            " They are all whole numbers: are they repeats? If so, name the column count "
            "(--columns count=weight), which changes the standard errors."
        ) * bool(decisions.counts is None and (weights == weights.round()).all())


def _is_likelihood(point: Point) -> bool:
    """Whether the loss is that of the decisions as they are, with no weights but their repeats."""
    evidence = point.evidence
    plain = evidence.surprises is None and (evidence.squared_weights == evidence.weights).all()
    return bool(plain and point.problem.planner.entropy.is_likelihood)


def _without_errors(found: Estimate, kind: str | None, any_eligible: bool) -> str:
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


def _errors(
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
        units = "per decision" + ", so they describe this one episode's demonstrator" * lone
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
        "hessian": "inverse Hessian" + f", {units}" * lone,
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
    return result, formula + f"; they include the doubt about {doubts}" * bool(doubts)
