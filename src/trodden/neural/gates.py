"""From scores to probabilities, along the last axis: over components, or over actions."""

from dataclasses import dataclass

from trodden.neural.networks import Array, library

IMPOSSIBLE = -1e30  # stands for log 0, and keeps sums and gradients finite
_FEW = 16


def safe_log(probabilities: Array) -> Array:
    xp, possible = library(probabilities), probabilities > 0
    return xp.where(possible, xp.log(xp.where(possible, probabilities, 1)), IMPOSSIBLE)


def log_sum_exp(logs: Array) -> Array:
    xp, top = library(logs), logs.max(axis=-1, keepdims=True)
    return xp.log(xp.exp(logs - top).sum(axis=-1)) + top[..., 0]


@dataclass(frozen=True)
class Softmax:
    def scale(self, options: int) -> float:
        """What a network's outputs are multiplied by to make scores."""
        return 1.0

    def __call__(self, scores: Array) -> Array:
        odds = library(scores).exp(scores - scores.max(axis=-1, keepdims=True))
        return odds / odds.sum(axis=-1, keepdims=True)

    def loss(self, scores: Array, target: Array) -> Array:
        """A convex loss whose gradient is the probabilities less the target."""
        return log_sum_exp(scores) - (scores * target).sum(axis=-1)


@dataclass(frozen=True)
class Sparsemax(Softmax):
    def scale(self, options: int) -> float:
        return 1 / options  # which gives it the slope of softmax around equal scores

    def __call__(self, scores: Array) -> Array:
        xp, count = library(scores), scores.shape[-1]
        scores = scores - scores.max(axis=-1, keepdims=True)
        # The threshold is the largest (sum of the k best - 1) / k.
        if count <= _FEW:  # where comparing all pairs is quicker than a sort
            better = (scores[..., None, :] >= scores[..., None]).astype(scores.dtype)
            sums, sizes = (better * scores[..., None, :]).sum(axis=-1), better.sum(axis=-1)
        else:
            sums = xp.cumsum(-xp.sort(-scores), axis=-1)
            sizes = xp.arange(1, count + 1, dtype=scores.dtype)
        excess = scores - ((sums - 1) / sizes).max(axis=-1, keepdims=True)
        return xp.where(excess > 0, excess, 0)

    def loss(self, scores: Array, target: Array) -> Array:
        chances = self(scores)
        return (scores * (chances - target) + (target**2 - chances**2) / 2).sum(axis=-1)


GATES = {"softmax": Softmax(), "sparsemax": Sparsemax()}
