"""Adam over minibatches, which every network here is trained by."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from trodden._core.arrays import Ints
from trodden.neural.compiling import jax, optax
from trodden.neural.networks import Array, Weights


@cache
def _adam() -> Any:
    """On one flat vector, since small arrays cost more to dispatch than to add."""
    steps = optax.clip_by_global_norm(1.0), optax.scale_by_adam(b2=0.99, eps=1e-6)
    return optax.flatten(optax.chain(*steps))


class Trained(NamedTuple):
    """Weights, with the optimiser's memory."""

    weights: Any
    moments: Any

    @classmethod
    def start(cls, weights: Any) -> "Trained":
        shapes = jax.eval_shape(_adam().init, weights)  # running it would compile each operation
        return cls(weights, jax.tree.map(lambda s: np.zeros(s.shape, s.dtype), shapes))

    def step(self, loss: Callable[[Any], Array], rate: Array) -> tuple["Trained", Array]:
        value, gradient = jax.value_and_grad(loss)(self.weights)
        direction, moments = _adam().update(gradient, self.moments)
        return Trained(moved(self.weights, direction, -rate), moments), value

    def descend(
        self, loss: Callable[[Any, Any], Array], minibatches: Any, rate: Array
    ) -> tuple["Trained", Array]:
        """One step for each entry along the first axis of `minibatches`; and the mean loss."""

        def step(now: Trained, minibatch: Any) -> tuple[Trained, Array]:
            return now.step(lambda weights: loss(weights, minibatch), rate)

        trained, losses = jax.lax.scan(step, self, minibatches)
        return trained, losses.mean()


def moved(weights: Weights, direction: Weights, distance: Array) -> Weights:
    return jax.tree.map(lambda weight, change: weight + distance * change, weights, direction)


def blended(average: Any, weights: Any, share: Array) -> Any:
    return jax.tree.map(lambda old, new: old + share * (new - old), average, weights)


def shuffles(random: np.random.Generator, rows: int, epochs: int, size: int) -> Ints:
    """The rows of each minibatch."""
    size = min(size, rows)
    orders = [random.permutation(rows)[: rows - rows % size] for _ in range(epochs)]
    return np.concatenate(orders).reshape(-1, size).astype(np.int32)


def rows_of(arrays: Any, rows: Array) -> Any:
    return jax.tree.map(lambda array: array[rows], arrays)
