"""Images as a few numbers: where each of some learned patterns is, and how much of it there is."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints
from trodden._core.errors import InputError
from trodden.envs.spaces import Field, Space
from trodden.neural.gates import Softmax
from trodden.neural.networks import Array, Weights, library, new_weights

_LEAST_SIDE, _MOST_SIDE = 16, 48  # a longer side is shrunk by averaging
_LAYERS = ((4, 2), (3, 1))  # the size and stride of each convolution
_PATTERNS = 16
FEATURES = 3 * _PATTERNS
MOST_NUMBERS = 250_000
_CHUNK = 256


@dataclass(frozen=True)
class Picture:
    """An image within a flat observation. Other axes, such as a stack of frames, are colours."""

    start: int
    shape: tuple[int, ...]
    axis: int  # of its rows, which its columns follow

    @property
    def entries(self) -> slice:
        return slice(self.start, self.start + prod(self.shape))

    def pixels(self, rows: Floats) -> Floats:
        """Count x height x width x colours."""
        images = rows[:, self.entries].astype(np.float32).reshape(-1, *self.shape)
        images = np.moveaxis(images, (self.axis + 1, self.axis + 2), (1, 2))
        count, height, width = images.shape[:3]
        down, across = (-(-side // _MOST_SIDE) for side in (height, width))
        images = images.reshape(count, height, width, -1)
        images = images[:, : height - height % down, : width - width % across]
        blocks = [images[:, i::down, j::across] for i, j in product(range(down), range(across))]
        return sum(blocks[1:], blocks[0]) / len(blocks)


def pictures_in(space: Space) -> list[Picture]:
    """The arrays of real numbers that have two adjacent axes of some length.

    With no third axis one must be bounded too, or it may well be a stack of earlier observations.
    """
    found, start = [], 0
    for field in space.fields:
        sides = [min(field.shape[axis : axis + 2]) for axis in range(len(field.shape) - 1)]
        own = slice(start, start + field.size)
        bounds = np.unique([space.low[own], space.high[own]])
        is_like_one = len(field.shape) > 2 or (len(bounds) == 2 and abs(bounds).max() <= 2**16)
        if max(sides, default=0) >= _LEAST_SIDE and is_like_one and not space.discrete[start]:
            found.append(Picture(start, field.shape, int(np.argmax(sides))))
        start += field.size
    if found and space.size > MOST_NUMBERS:
        raise InputError(
            f"each observation has {space.size:,} numbers, and the limit with images is "
            f"{MOST_NUMBERS:,}; shrink them, as Gymnasium's ResizeObservation does"
        )
    return found


def new_filters(colours: int, random: np.random.Generator) -> Weights:
    depths = (colours, _PATTERNS)
    return [
        new_weights([size * size * depth, _PATTERNS], random, 1.0)[0]
        for (size, _), depth in zip(_LAYERS, depths, strict=True)
    ]


def convolved(images: Array, matrix: Array, size: int, stride: int) -> Array:
    """Without padding. `matrix` has a row for each place in a window and, within that, colour."""
    count, *sides, _ = images.shape
    height, width = (side - size + 1 for side in sides)
    shifted = [
        images[:, i : i + height : stride, j : j + width : stride]
        for i, j in product(range(size), repeat=2)
    ]
    windows = library(images).concatenate(shifted, axis=-1)
    return (windows.reshape(count, -1, len(matrix)) @ matrix).reshape(*windows.shape[:3], -1)


@cache
def _places(height: int, width: int) -> Floats:
    """Each pixel's, from -1 to 1."""
    grid = np.meshgrid(np.linspace(-1, 1, height), np.linspace(-1, 1, width), indexing="ij")
    return np.stack(grid, axis=-1).reshape(-1, 2).astype(np.float32)


def keypoints(filters: Weights, images: Array) -> Array:
    """For each pattern: its mean place, under a softmax over the image, and its mean strength."""
    xp = library(images)
    for (matrix, bias), layer in zip(filters, _LAYERS, strict=True):
        strengths = convolved(images, matrix, *layer) + bias
        images = xp.maximum(strengths, 0)
    count, height, width, _ = images.shape
    attention = Softmax()(strengths.reshape(count, -1, _PATTERNS).swapaxes(1, 2))
    where = attention @ _places(height, width)
    return xp.concatenate([where.reshape(count, -1), images.mean(axis=(1, 2))], axis=-1)


@dataclass(frozen=True, eq=False)
class Encoder:
    """From flat observations to each image's features, followed by the other numbers."""

    source: Space
    filters: list[Weights]  # for each picture
    colours: list[Floats]  # for each picture, the mean and the spread of each colour

    @cached_property
    def pictures(self) -> list[Picture]:
        return pictures_in(self.source)

    @cached_property
    def others(self) -> Ints:
        taken = np.r_[tuple(picture.entries for picture in self.pictures)]
        return np.delete(np.arange(self.source.size), taken)

    @cached_property
    def space(self) -> Space:
        """Of its results."""
        added, source = FEATURES * len(self.pictures), self.source
        low = np.append(np.full(added, -np.inf), source.low[self.others])
        high = np.append(np.full(added, np.inf), source.high[self.others])
        discrete = np.append(np.full(added, False), source.discrete[self.others])
        return Space(source.role, (Field((), low.shape, "float64"),), low, high, discrete)

    def images(self, rows: Floats) -> list[Floats]:
        return [
            (picture.pixels(rows) - mean) / spread
            for picture, (mean, spread) in zip(self.pictures, self.colours, strict=True)
        ]

    def __call__(self, rows: Floats) -> Floats:
        if len(rows) > _CHUNK:
            return np.vstack([self(rows[i : i + _CHUNK]) for i in range(0, len(rows), _CHUNK)])
        return np.hstack([*map(keypoints, self.filters, self.images(rows)), rows[:, self.others]])

    def content(self) -> dict[str, Any]:
        return {"filters": self.filters, "colours": self.colours}
