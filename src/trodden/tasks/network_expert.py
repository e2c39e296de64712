"""A demonstrator that is a small network in an .npz file, as public MuJoCo experts are."""

import zipfile

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, check_number
from trodden._core.files import PathLike
from trodden._core.seeds import generator


class NetworkExpert:
    """Two tanh layers and a linear one, on standardised observations, with Gaussian noise.

    The file has `W0`, `b0`, `W1`, `b1`, `W2`, `b2`, `obs_mean`, `obs_meansq` and `log_std`. Inputs
    that an observation lacks at its end are 0. `noise` multiplies the file's standard deviations.
    """

    def __init__(self, path: PathLike, *, noise: float = 1.0, seed: int = 0) -> None:
        noise, self._random, self._path = check_number("noise", noise, 0), generator(seed), path
        try:
            with np.load(path, allow_pickle=False) as file:
                self._layers = [(file[f"W{n}"], file[f"b{n}"].ravel()) for n in range(3)]
                self._mean, squares = file["obs_mean"].ravel(), file["obs_meansq"].ravel()
                self._stds = noise * np.exp(file["log_std"].ravel())
            self._spread = np.sqrt(np.maximum(squares - self._mean**2, 0)) + 1e-6
            self._act(self._mean)  # fails if the arrays do not fit together
        except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
            raise InputError(f"{path}: not an expert's network ({error})") from error

    def __call__(self, observation: Floats) -> Floats:
        """For one observation, or rows of them."""
        *batch, size = np.shape(observation)
        if size > len(self._mean):
            raise InputError(f"{self._path} takes {len(self._mean)} numbers, and was given {size}")
        padded = np.zeros((*batch, len(self._mean)))
        padded[..., :size] = observation
        return self._act(padded)

    def _act(self, inputs: Floats) -> Floats:
        hidden = (inputs - self._mean) / self._spread
        for matrix, bias in self._layers[:-1]:
            hidden = np.tanh(hidden @ matrix + bias)
        means = hidden @ self._layers[-1][0] + self._layers[-1][1]
        return means + self._stds * self._random.standard_normal(means.shape)
