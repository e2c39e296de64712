"""The driver for MaxEnt IRL, whose update `theta += f_expert - f_model` is not a gradient.

No loss can judge such a step. With small fixed steps the weights follow `theta' = -mismatch` to
rest; implicit steps along the same flow reach the same resting point in a few dozen iterations.
"""

import numpy as np
from scipy.sparse.linalg import gmres

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden._core.progress import task
from trodden.exact.newton import FIRST_RADIUS, LARGEST_WEIGHT, Solution, Stop
from trodden.exact.objective import Point


def match_features(point: Point, *, iterations: int, precision: float = 0.0) -> Solution:
    radius, history = FIRST_RADIUS / 10, []
    with task("Matching features") as advance:
        for _ in range(iterations):
            mismatch = float(np.linalg.norm(point.gradient))
            history.append((point.loss, mismatch))
            advance(f"mismatch {mismatch:.3g}")
            if mismatch <= max(100 * point.rounding, precision):
                return Solution(point, Stop.CONVERGED, history)
            damping = mismatch / radius
            step = _implicit_step(point, damping)
            try:
                trial = point.moved(step)
            except DivergenceError:
                radius /= 4
                continue
            # Were the mismatch linear in the weights, it would now be `-damping * step`.
            error = np.linalg.norm(trial.gradient + damping * step) / mismatch
            if error < 1 and step @ point.gradient < 0 or np.linalg.norm(trial.gradient) < mismatch:
                point = trial
            if error < 0.5:
                radius = min(radius * (4 if error < 0.25 else 2), 1e9)
            else:
                radius = min(radius, 4 * float(np.linalg.norm(step))) / (2 if error < 1 else 4)
            if np.abs(point.weights).max() > LARGEST_WEIGHT:
                return Solution(point, Stop.UNBOUNDED, history)
    return Solution(point, Stop.OUT_OF_STEPS, history)


def _implicit_step(point: Point, damping: float) -> Floats:
    operator, size = point.operator(point.occupancy, damping), point.problem.size
    step: Floats
    if point.problem.is_dense and point.plan.probabilities.size * size <= 20_000_000:
        step = np.linalg.lstsq(operator @ np.eye(size), -point.gradient, rcond=1e-14)[0]
    else:
        step = gmres(operator, -point.gradient, rtol=1e-2, restart=200, maxiter=1)[0]
    return step
