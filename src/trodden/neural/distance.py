"""How far the learner's pairs lie from the demonstrator's. It needs no reward."""

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.seeds import generator
from trodden.neural.shown import Shown

_DIRECTIONS, _QUANTILES, _SHOWN = 32, 256, 8192


class Distance:
    """The sliced Wasserstein distance, in standard deviations of the demonstrations."""

    def __init__(self, shown: Shown) -> None:
        random = generator(0)  # one yardstick for every seed
        features = shown.features(shown.draw(random, _SHOWN))
        directions = random.standard_normal((_DIRECTIONS, features.shape[1]), dtype=np.float32)
        self._directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
        self._shown = self._quantiles(features)

    def _quantiles(self, features: Floats) -> Floats:
        places = ((np.arange(_QUANTILES) + 0.5) / _QUANTILES * len(features)).astype(int)
        return np.sort(self._directions @ features.T)[:, places]

    def __call__(self, features: Floats) -> float:
        own = self._quantiles(features.reshape(-1, features.shape[-1]))
        return float(np.abs(own - self._shown).mean())
