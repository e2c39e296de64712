"""How sure a mean over seeds or folds is."""

import numpy as np

from trodden._core.arrays import Floats


def half_interval(values: Floats) -> Floats:
    """Half the width of the 95% interval for the mean over the first axis; 0 for one value."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return np.zeros(values.shape[1:])
    return stdtrit(len(values) - 1, 0.975) * values.std(axis=0, ddof=1) / np.sqrt(len(values))
