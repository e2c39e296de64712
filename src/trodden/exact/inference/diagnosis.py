"""Working out the diagnostics of an estimate, and which of its weights get a standard error."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools
from trodden._core.errors import counted, listing
from trodden._core.progress import task
from trodden.data.decisions import Decisions
from trodden.data.demonstrations import Demonstrations
from trodden.data.endings import Ending
from trodden.exact.diagnostics import Diagnostics
from trodden.exact.discount import LEAST_DISCOUNT
from trodden.exact.estimation import Estimate
from trodden.exact.identification import involved, leading, mixture
from trodden.exact.inference.covariance import Covariance, flat_nearby
from trodden.exact.inference.errors import standard_errors, without_errors
from trodden.exact.inference.heterogeneity import heterogeneity
from trodden.exact.inference.limits import unbounded_limits
from trodden.exact.inference.profiling import with_discount_errors
from trodden.exact.newton import Driver
from trodden.exact.objective import Point
from trodden.exact.parameters import Parameters
from trodden.exact.scores import score

_FEW_DEGREES = 1.5  # of freedom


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
    eligible = ~involved(undetermined)
    eligible[places] = False
    result, notes = None, list(_notes(found, demos))
    if not (description := without_errors(found, errors, bool(eligible.any()) or at.with_discount)):
        result, description = standard_errors(at, errors, undetermined, demos, drive, random)
    if result is None:
        result, eligible[:] = Covariance(np.zeros((0, 0)), np.zeros(0)), False
    for cause, lacking in _unsound(point, result, eligible, errors, cluster):
        notes.append(f"No standard error for {listing(names[lacking])}: {cause}.")
        eligible &= ~lacking
    kept = np.flatnonzero(eligible)
    if len(few := kept[result.degrees_of_freedom[kept] < _FEW_DEGREES]):
        notes.append(
            f"Under three clusters carry most of what is known of {listing(names[few])}, so "
            "read the interval, which is many standard errors wide."
        )
    tested = errors != "none" and found.converged and problem.is_dense
    limits = unbounded_limits(found, places, drive if tested and ridge.strength else None)
    diagnostics = Diagnostics(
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
        heterogeneity=heterogeneity(at, cluster, places) if tested else None,
    )
    if found.with_discount or problem.discount_is_unknown:
        source: Any = "estimated" if found.with_discount else "assumed"
        diagnostics = replace(diagnostics, discount=problem.discount, discount_source=source)
    if result.degrees_of_freedom[-1:].any():
        profiling = None if errors == "bootstrap" else drive
        diagnostics = with_discount_errors(diagnostics, found, at, result, units, profiling)
    return diagnostics


def _unsound(
    point: Point, result: Covariance, eligible: Bools, errors: str | None, cluster: str
) -> Iterator[tuple[str, Bools]]:
    """Causes, and the weights whose variance each makes meaningless."""
    if not eligible.any():
        return
    own = slice(len(eligible))
    if (lone := eligible & (result.degrees_of_freedom[own] == 0)).any():
        yield f"all that is known of it comes from one {cluster}", lone
    matrix = result.matrix
    if len(matrix) > len(eligible) and matrix[-1, -1] > 0:  # the loss is probed at one discount
        matrix = matrix - np.outer(matrix[-1], matrix[-1]) / matrix[-1, -1]
    if errors != "bootstrap" and (flat := flat_nearby(point, matrix[own, own], eligible)).any():
        yield "the loss is nearly flat on one side", flat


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
        if (decisions.cluster_repeats == 1).all():
            yield "Rows were weighted by count, as repeats within their clusters."
        else:
            yield (
                "Rows were weighted by count, as independent repeats of whole episodes. If they "
                "are repeats by one person, name the person with --cluster."
            )
    weights = decisions.sampling_weights
    if (weights != 1).any():
        yield "Rows were weighted by weight, as sampling weights."
        if decisions.counts is None and (weights == weights.round()).all():
            yield (
                "The weights are all whole numbers: are they repeats? If so, name the column count "
                "(--columns count=weight), which changes the standard errors."
            )
