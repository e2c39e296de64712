"""The driver for MaxEnt IRL, whose update `theta += f_expert - f_model` is not a gradient.

No loss can judge such a step. With small fixed steps the weights follow `theta' = -mismatch` to
rest; implicit steps along the same flow reach the same resting point in a few dozen iterations.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import gmres

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden._core.progress import task
from trodden.exact.newton import Solution, Stop
from trodden.exact.objective import Point

_RUNAWAY = 20  # growth of the weights, with the mismatch not even halved, that means no rest


def match_features(point: Point, *, iterations: int, precision: float = 0.0) -> Solution:
    radius, history = 1.0, []
    halved_to, size_then = np.inf, 1.0
    with task("Matching features") as advance:
        for _ in range(iterations):
            mismatch, size = _length(point.gradient), _length(point.weights)
            history.append((point.loss, mismatch))
            advance(f"mismatch {mismatch:.3g}")
            if mismatch <= max(100 * point.rounding, precision):
                return Solution(point, Stop.CONVERGED, history)
            if mismatch < halved_to / 2:
                halved_to, size_then = mismatch, max(size, 1.0)
            elif size > _RUNAWAY * size_then and not point.ridge.strength:
                return Solution(point, Stop.UNBOUNDED, history)
            damping = mismatch / radius
            solve = _solver(point, damping)
            step = solve(-point.gradient)
            try:
                trial = point.moved(step)
                # Were the mismatch linear in the weights, it would now be `-damping * step`.
                error = _length(solve(trial.gradient + damping * step)) / _length(step)
            except DivergenceError:
                trial, error = point, np.inf
            on_course = error < 0.75 and step @ point.gradient < 0
            if on_course or _length(trial.gradient) < mismatch / 2:
                point = trial
                radius = min(radius * (8 if error < 0.25 else 3 if error < 0.5 else 1), 1e9)
            else:
                radius = min(radius, 4 * _length(step)) / 4
    return Solution(point, Stop.OUT_OF_STEPS, history)


def _length(vector: Floats) -> float:
    return float(np.linalg.norm(vector))


def _solver(point: Point, damping: float) -> Callable[[Floats], Floats]:
    """Solves with the mismatch's damped derivative, which is not symmetric."""
    operator, size = point.operator(point.occupancy, damping), point.problem.size
    if point.problem.is_dense and point.plan.probabilities.size * size <= 20_000_000:
        inverse = np.linalg.pinv(operator @ np.eye(size), rtol=1e-13)
        return lambda b: inverse @ b
    return lambda b: gmres(operator, b, rtol=1e-2, restart=200, maxiter=1)[0]
