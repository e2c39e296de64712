"""Between the user's own units and the standard ones that networks see."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden._core.errors import InputError
from trodden.envs.spaces import Space
from trodden.neural.networks import Array, library

MOST_INPUTS = 10_000
_FARTHEST = 20.0  # standard deviations; beyond, an observation would only saturate the network


@dataclass(frozen=True)
class Layout:
    """A standard row: some real numbers, and then the index of each choice among its options."""

    reals: int
    choices: tuple[int, ...] = ()

    @property
    def width(self) -> int:
        return self.reals + sum(self.choices)

    def with_choice(self, options: int) -> "Layout":
        return Layout(self.reals, (*self.choices, options))

    @cached_property
    def _slots(self) -> tuple[Ints, Floats]:
        entries = self.reals + np.repeat(np.arange(len(self.choices)), self.choices)
        return entries, np.concatenate([np.arange(n, dtype=np.float32) for n in self.choices])

    def features(self, rows: Array) -> Array:
        """With each choice one-hot."""
        if not self.choices:
            return rows
        entries, options = self._slots
        hot = (rows[..., entries] == options).astype(rows.dtype)
        return library(rows).concatenate([rows[..., : self.reals], hot], axis=-1)


class Units(NamedTuple):
    """`standard = (flat - centre) / scale`, within bounds, and with the real numbers first."""

    order: Array
    centre: Array
    scale: Array
    low: Array  # the bounds, in the user's units
    high: Array

    @classmethod
    def of(cls, space: Space, rows: Floats) -> "Units":
        """From demonstrated rows. One that never varies is scaled by its bounds or its size."""
        span, centre = space.high - space.low, rows.mean(axis=0)
        fallback = np.where((span > 0) & (span < 1e30), span / 4, np.maximum(np.abs(centre), 1))
        varies = np.ptp(rows, axis=0) > 1e-12 * np.abs(centre)
        scale = np.where(varies, rows.std(axis=0), fallback)
        centre, scale = np.where(space.discrete, [space.low, np.ones(space.size)], [centre, scale])
        low, high = space.low, space.high
        if space.role == "observation":  # environments often stray outside their stated bounds
            reach = np.where(space.discrete, np.inf, _FARTHEST * scale)
            low = np.minimum(centre - reach, rows.min(axis=0))
            high = np.maximum(centre + reach, rows.max(axis=0))
        return cls(np.argsort(space.discrete, kind="stable"), centre, scale, low, high)

    def standard(self, rows: Array) -> Array:
        xp = library(rows)
        rows = xp.minimum(xp.maximum(rows, self.low), self.high)
        return ((rows - self.centre) / self.scale)[..., self.order].astype(np.float32)

    def users(self, standard: Array) -> Array:
        xp = library(standard)
        rows = standard[..., self.order.argsort()] * self.scale + self.centre
        return xp.minimum(xp.maximum(rows, self.low), self.high)


def layout_of(space: Space) -> Layout:
    options = (space.high - space.low + 1)[space.discrete]
    layout = Layout(int(np.sum(~space.discrete)), tuple(map(int, options)))
    if layout.width > MOST_INPUTS:
        raise InputError(
            f"each {space.role} has {layout.width:,} numbers and options in all, and the limit is "
            f"{MOST_INPUTS:,}"
        )
    return layout
