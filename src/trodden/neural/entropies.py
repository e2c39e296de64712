"""Estimates of a policy's entropy in one state, given an action drawn there.

A density grows or shrinks geometrically with the number of entries in an action, so each estimate
uses its geometric mean per entry. With one entry that changes nothing; with many, one `alpha`
still serves.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from trodden.model.registry import register
from trodden.neural.heads import Mixture
from trodden.neural.networks import Array, library


class EntropyEstimate(ABC):
    @abstractmethod
    def __call__(self, policy: Mixture, log_probability: Array) -> Array:
        """One number per state, from the policy there and the drawn action's log probability."""


@register("entropy estimate", "tsallis")
@dataclass(frozen=True)
class Tsallis(EntropyEstimate):
    """`(1 - integral pi^2) / 2`, in closed form."""

    def __call__(self, policy: Mixture, log_probability: Array) -> Array:
        return _tsallis(policy.log_collision(), policy.entries)


@register("entropy estimate", "tsallis-sampled")
@dataclass(frozen=True)
class SampledTsallis(EntropyEstimate):
    """`(1 - pi(a)) / 2`."""

    def __call__(self, policy: Mixture, log_probability: Array) -> Array:
        return _tsallis(log_probability, policy.entries)


@register("entropy estimate", "shannon-sampled")
@dataclass(frozen=True)
class SampledShannon(EntropyEstimate):
    """`-log pi(a)`; a mixture's has no closed form."""

    def __call__(self, policy: Mixture, log_probability: Array) -> Array:
        return -library(log_probability).maximum(log_probability / policy.entries, -30)


def _tsallis(log_density: Array, entries: int) -> Array:
    return (1 - library(log_density).exp(log_density / entries)) / 2
