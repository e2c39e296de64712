"""Confidence intervals: by Student's t, or along a discount's profile, which may be lopsided."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, ReadOnlyArrays

_BETWEEN = 50  # points from each tried discount to the next


def t_quantile(degrees_of_freedom: Any, level: float) -> Any:
    """How many standard errors a confidence interval extends on either side."""
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, (1 + level) / 2)


@dataclass(frozen=True, eq=False)
class DiscountProfile(ReadOnlyArrays):
    """Rows are discounts, in order, and columns are the weights that have errors."""

    discounts: Floats
    distances: Floats  # from the best: the root of the likelihood-ratio statistic
    weights: Floats  # the best at each discount
    errors: Floats  # theirs, were that discount known
    degrees_of_freedom: float | None  # of the distances; None for the normal

    def reach(self, level: float) -> float:
        return float(t_quantile(self.degrees_of_freedom or np.inf, level))

    def _within(self, reach: float, values: Floats) -> Floats:
        """The values, interpolated, wherever the distance is within reach."""

        def interpolated(rows: Floats) -> Floats:
            between = np.linspace(rows[:-1], rows[1:], _BETWEEN, axis=1)
            return np.concatenate([*between, rows[-1:]])

        return interpolated(values)[interpolated(self.distances) <= reach]

    def discount_interval(self, reach: float) -> tuple[float, float]:
        inside = self._within(reach, self.discounts).clip(0, 1)
        return float(inside[0]), float(inside[-1])

    def weight_intervals(self, reach: float, reaches: Floats) -> Floats:
        """What the discount has not used of its reach is left for each weight's own error."""
        left = np.sqrt(1 - (self._within(reach, self.distances) / reach) ** 2)[:, None]
        weights, margins = self._within(reach, self.weights), self._within(reach, self.errors)
        margins *= left * reaches
        return np.column_stack([(weights - margins).min(axis=0), (weights + margins).max(axis=0)])
