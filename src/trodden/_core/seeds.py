"""All randomness comes from generators made here; global random state is never touched."""

import numpy as np

from trodden._core.errors import check_whole


def generator(seed: int) -> np.random.Generator:
    return np.random.default_rng(check_whole("seed", seed, 0))
