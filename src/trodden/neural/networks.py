"""Small networks, written once for both NumPy (acting) and JAX (training)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # of NumPy or JAX; functions answer in kind
Weights: TypeAlias = list[tuple[Array, Array]]  # a matrix and a bias per layer

_GAIN = 2.0  # of hidden layers: with less, a discriminator is slow to see narrow modes


def library(array: Array) -> Any:
    """numpy or jax.numpy, whichever the array belongs to."""
    return array.__array_namespace__()


def squared_distances(rows: Array, others: Array) -> Array:
    """Rows x others. Rounding can leave one a little below 0."""
    return (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T


def new_weights(sizes: Sequence[int], random: np.random.Generator, last_gain: float) -> Weights:
    gains = [_GAIN] * (len(sizes) - 2) + [last_gain]
    return [
        (
            random.normal(0, gain / np.sqrt(inputs), (inputs, outputs)).astype(np.float32),
            np.zeros(outputs, dtype=np.float32),
        )
        for (inputs, outputs), gain in zip(pairwise(sizes), gains, strict=True)
    ]


def forward(weights: Weights, inputs: Array) -> Array:
    tanh = library(inputs).tanh
    for matrix, bias in weights[:-1]:
        inputs = tanh(inputs @ matrix + bias)
    return inputs @ weights[-1][0] + weights[-1][1]
