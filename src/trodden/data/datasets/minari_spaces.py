"""Spaces as Minari describes them in JSON."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from trodden.data.labels import Column
from trodden.data.vectors import Path, Vectors

Description: TypeAlias = dict[str, Any]
_LEAST_SIDE = 32


class Leaf(NamedTuple):
    """One array of a space."""

    path: Path
    shape: tuple[int, ...]
    dtype: str  # "str" for text
    spans_bytes: bool = False  # whether its bounds are 0 and 255

    @property
    def is_image(self) -> bool:
        """To Minari, which by default stores such arrays as JPEG."""
        is_large = len(self.shape) in (2, 3) and min(self.shape[:2]) >= _LEAST_SIDE
        return is_large and self.dtype == "uint8" and self.spans_bytes

    def name(self, group: str, index: str = "_index_") -> str:
        """`index` is what a storage puts before a position in a Tuple."""
        keys = (key if isinstance(key, str) else f"{index}{key}" for key in self.path)
        return "/".join((group, *keys))


def leaves_of(space: Description, path: Path = ()) -> Iterator[Leaf]:
    kind = space["type"]
    if kind in ("Dict", "Tuple"):
        parts = space["subspaces"]
        for key, part in parts.items() if kind == "Dict" else enumerate(parts):
            yield from leaves_of(part, (*path, key))
    elif kind == "MultiBinary":
        yield Leaf(path, tuple(np.ravel(space["n"]).tolist()), "int8")
    else:
        shape = np.shape(space["nvec"]) if kind == "MultiDiscrete" else space.get("shape", ())
        dtype = "str" if kind == "Text" else space.get("dtype", "int64")
        spans_bytes = not np.any(space.get("low", 1)) and np.all(
            np.equal(space.get("high", 0), 255)
        )
        yield Leaf(path, tuple(shape), dtype, bool(spans_bytes))


def described(space: Any) -> Description:
    """A Gymnasium space."""
    from gymnasium import spaces

    if isinstance(space, spaces.Dict):
        return {"type": "Dict", "subspaces": {key: described(s) for key, s in space.items()}}
    if isinstance(space, spaces.Tuple):
        return {"type": "Tuple", "subspaces": [described(part) for part in space]}
    for kind, attributes in (
        (spaces.Box, ("shape", "low", "high")),
        (spaces.Discrete, ("start", "n")),
        (spaces.MultiDiscrete, ("start", "nvec")),
        (spaces.MultiBinary, ("n",)),
    ):
        if isinstance(space, kind):
            values = {name: np.asarray(getattr(space, name)).tolist() for name in attributes}
            return {"type": kind.__name__, "dtype": str(space.dtype), **values}
    raise TypeError(f"Minari has no description of {space}")


def shown_by(cells: Column | Vectors) -> Description:
    """Without an environment: the range of the labels, or numbers with no bounds of their own."""
    from gymnasium import spaces

    if isinstance(cells, Vectors):
        dtype: Any = cells.values.dtype
        low, high = (0, 255) if dtype == np.uint8 else (-np.inf, np.inf)
        boxes = {
            "_".join(map(str, path)).replace("/", "_"): spaces.Box(low, high, shape, dtype)
            for path, shape in cells.arrays
        }
        return described(boxes[""] if "" in boxes else spaces.Dict(list(boxes.items())))
    if cells.labels.are_integers:
        least, most = map(int, cells.labels.values[[0, -1]])
        return described(spaces.Discrete(most - least + 1, start=least))
    texts = [str(label) for label in cells.labels]
    letters = "".join(sorted(set("".join(texts))))
    return {"type": "Text", "min_length": 1, "max_length": max(map(len, texts)), "charset": letters}
