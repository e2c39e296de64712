"""The policy's network and the distribution of actions that it gives, in standard units.

Real numbers follow a mixture of diagonal Gaussians, and each choice its own gate. Nothing is
squashed, since that would break the closed form of the entropy: actions are clipped afterwards.
"""

from dataclasses import dataclass
from functools import cached_property
from math import log, pi
from typing import NamedTuple

import numpy as np

from trodden._core.arrays import Floats
from trodden.neural.gates import GATES, log_sum_exp, safe_log
from trodden.neural.networks import Array, Weights, forward, library, new_weights
from trodden.neural.units import Layout

_LOG_2PI = log(2 * pi)
_GATE_PACE = 0.3  # slower than the components, so that each can learn before it is judged
_WIDEST = 2.0  # a component's standard deviation
_NO_OPTION = -1e4  # the score that pads a choice with fewer options than the others


class Noise(NamedTuple):
    """All the chance in one action."""

    component: Array  # uniform
    reals: Array  # ... x reals, normal
    choices: Array  # ... x choices, uniform


def pick(chances: Array, uniform: Array) -> Array:
    """An index along the last axis, never one whose chance is 0."""
    totals = chances.cumsum(axis=-1)
    return (totals < (1 - uniform[..., None]) * totals[..., -1:]).sum(axis=-1)


def one_hot(indices: Array, count: int) -> Array:
    return (indices[..., None] == np.arange(count)).astype(np.float32)


class Mixture(NamedTuple):
    """With K components over d real numbers, and m choices of at most n options."""

    scores: Array  # ... x K
    weights: Array  # ... x K
    means: Array  # ... x K x d
    stds: Array  # ... x K x d
    option_scores: Array  # ... x m x n
    chances: Array  # ... x m x n

    @property
    def entries(self) -> int:
        return self.means.shape[-1] + self.chances.shape[-2]

    @property
    def in_use(self) -> Array:
        """The mean number of components that have any weight."""
        return (self.weights > 0).sum(axis=-1).mean()

    def tilted(self, factors: Array) -> "Mixture":
        """With the odds of each component multiplied by its factor."""
        odds = self.weights * factors
        return self._replace(weights=odds / odds.sum(axis=-1, keepdims=True))

    def component_logs(self, actions: Array) -> Array:
        """The log density of the real numbers under each component."""
        gaps = (actions[..., None, : self.means.shape[-1]] - self.means) / self.stds
        return -((gaps**2 + _LOG_2PI) / 2 + library(gaps).log(self.stds)).sum(axis=-1)

    def chosen(self, actions: Array) -> Array:
        return one_hot(actions[..., self.means.shape[-1] :], self.chances.shape[-1])

    def choice_logs(self, actions: Array) -> Array:
        return safe_log((self.chances * self.chosen(actions)).sum(axis=-1)).sum(axis=-1)

    def log_probability(self, actions: Array) -> Array:
        logs = 0
        if self.means.size:
            logs += log_sum_exp(safe_log(self.weights) + self.component_logs(actions))
        if self.chances.size:
            logs += self.choice_logs(actions)
        return logs

    def log_collision(self) -> Array:
        """`log integral pi^2`, which is `log sum_ij w_i w_j N(mu_i; mu_j, Sigma_i + Sigma_j)`."""
        xp, logs = library(self.weights), 0
        if self.means.size:
            variances = self.stds[..., None, :, :] ** 2 + self.stds[..., None, :] ** 2
            gaps = self.means[..., None, :, :] - self.means[..., None, :]
            overlaps = -(gaps**2 / variances + xp.log(variances) + _LOG_2PI).sum(axis=-1) / 2
            shares = safe_log(self.weights)
            terms = shares[..., None, :] + shares[..., None] + overlaps
            logs += log_sum_exp(terms.reshape(*terms.shape[:-2], -1))
        if self.chances.size:
            logs += xp.log((self.chances**2).sum(axis=-1)).sum(axis=-1)
        return logs

    def action(self, component: Array, noise: Noise | None) -> Array:
        """A draw from one component; without noise, its mean and the likeliest choices."""
        xp, parts = library(self.weights), []
        if self.means.size:
            points = self.means
            if noise is not None:
                points = points + self.stds * noise.reals[..., None, :]
            parts.append((points * one_hot(component, points.shape[-2])[..., None]).sum(axis=-2))
        if self.chances.size:
            chances = self.chances
            options = chances.argmax(axis=-1) if noise is None else pick(chances, noise.choices)
            parts.append(options.astype(np.float32))
        return parts[0] if len(parts) == 1 else xp.concatenate(parts, axis=-1)

    def likeliest(self) -> Array:
        return self.action(self.weights.argmax(axis=-1), None)


@dataclass(frozen=True)
class Head:
    """The shape of a policy. Its input is a standard observation, and then the latent code."""

    observation: Layout
    action: Layout
    components: int
    gate: str
    codes: int
    floor: float  # the least standard deviation
    persistent: bool = True  # whether the last component may be favoured
    jitter: float = 0.0  # a standard deviation that is added while training, to explore

    @cached_property
    def input(self) -> Layout:
        return self.observation.with_choice(self.codes)

    @cached_property
    def _option_slots(self) -> tuple[Array, Floats, Floats]:
        """Where each option's output is, its scale, and the padding."""
        sizes = np.array(self.action.choices, dtype=int)[:, None]
        options = np.arange(sizes.max())
        places = sizes.cumsum()[:, None] - sizes + np.minimum(options, sizes - 1)
        scales = np.array([GATES[self.gate].scale(int(size)) for size in sizes[:, 0]])
        padding = _NO_OPTION * (options >= sizes)
        return places, scales[:, None].astype(np.float32), padding.astype(np.float32)

    def new_weights(self, hidden: tuple[int, ...], random: np.random.Generator) -> Weights:
        """The gate starts uniform and the components apart, or some would never be used."""
        count, size = self.components, self.components * self.action.reals
        outputs = count + 2 * size + sum(self.action.choices)
        weights = new_weights([self.input.width, *hidden, outputs], random, 0.01)
        bias = weights[-1][1]
        bias[count : count + size] = _spread(count, self.action.reals, random).ravel()
        std = 1.0 if count == 1 else 0.6
        bias[count + size : count + 2 * size] = np.arctanh(
            2 * np.log(std / self.floor) / log(_WIDEST / self.floor) - 1
        )
        return weights

    def centred_on(self, weights: Weights, means: Floats) -> Weights:
        """New weights, with the components starting at these means."""
        matrix, bias = weights[-1][0], weights[-1][1].copy()
        bias[self.components : self.components + means.size] = means.ravel()
        return [*weights[:-1], (matrix, bias)]

    def as_one(self, weights: Weights) -> Weights:
        """New weights, with all the components alike and in the middle."""
        size = self.components * self.action.reals
        matrix, bias = (part.copy() for part in self.centred_on(weights, np.zeros(size))[-1])
        matrix[:, : self.components + 2 * size] = 0
        return [*weights[:-1], (matrix, bias)]

    def __call__(self, weights: Weights, inputs: Array) -> Mixture:
        outputs = forward(weights, self.input.features(inputs))
        xp, gate, count = library(outputs), GATES[self.gate], self.components
        size, shape = count * self.action.reals, (*outputs.shape[:-1], count, self.action.reals)
        scores = outputs[..., :count] * (gate.scale(count) * _GATE_PACE)
        means = outputs[..., count : count + size].reshape(shape)
        breadth = (1 + xp.tanh(outputs[..., count + size : count + 2 * size].reshape(shape))) / 2
        stds = self.floor * xp.exp(breadth * log(_WIDEST / self.floor))
        stds = xp.sqrt(stds**2 + self.jitter**2) if self.jitter else stds
        option_scores = chances = outputs[..., :0, None]
        if self.action.choices:
            places, scales, padding = self._option_slots
            option_scores = outputs[..., count + 2 * size :][..., places] * scales + padding
            chances = gate(option_scores)
        shares = gate(scores) if count > 1 else xp.ones_like(scores)
        return Mixture(scores, shares, means, stds, option_scores, chances)

    def noise(self, random: np.random.Generator, *shape: int) -> Noise:
        return Noise(
            random.random(shape, dtype=np.float32),
            random.standard_normal((*shape, self.action.reals), dtype=np.float32),
            random.random((*shape, len(self.action.choices)), dtype=np.float32),
        )


def _spread(count: int, size: int, random: np.random.Generator) -> Floats:
    """Centred points in a cube, each as far from the earlier ones as some candidates allow."""
    candidates = random.uniform(-1, 1, (16 * count, size))
    points = candidates[:1]
    while len(points) < count:
        gaps = np.linalg.norm(candidates[:, None] - points, axis=-1).min(axis=1)
        points = np.vstack([points, candidates[gaps.argmax()]])
    return points - points.mean(axis=0)
