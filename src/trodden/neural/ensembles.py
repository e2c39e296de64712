"""Networks that are trained side by side, and then act as one with the mean of their outputs."""

import numpy as np

from trodden.neural.networks import Weights


def stacked(members: list[Weights]) -> Weights:
    """With a first axis over the members."""
    return [
        (np.stack([matrix for matrix, _ in layers]), np.stack([bias for _, bias in layers]))
        for layers in zip(*members, strict=True)
    ]


def merged(members: Weights) -> Weights:
    """One wider network, in which each member keeps its own hidden units."""
    count, layers = len(members[0][0]), []
    for depth, (matrices, biases) in enumerate(members):
        # Member by input by member by output; only the first and last layers cross members.
        wide = np.einsum("mio,mn->mino", matrices, np.eye(count, dtype=matrices.dtype))
        if depth == 0:
            wide = wide.sum(axis=0, keepdims=True)
        if depth == len(members) - 1:
            wide, biases = wide.mean(axis=2, keepdims=True), biases.mean(axis=0)
        layers.append((wide.reshape(-1, biases.size), biases.ravel()))
    return layers
