"""Observations and actions that are rows of numbers, and the names of their columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Bools, Floats, ReadOnlyArrays
from trodden._core.errors import InputError
from trodden.data.labels import Column, folded, without_fraction
from trodden.data.table import Table

Path: TypeAlias = tuple[str | int, ...]  # the keys that lead to one array of a nested value
_PLAIN = re.compile(r"0|-?[1-9][0-9]{0,29}")


@dataclass(frozen=True, eq=False)
class Vectors(ReadOnlyArrays):
    """One row of numbers per step; all NaN where there is none.

    They keep the type they came in, which may be single precision or bytes: convert them before
    doing arithmetic.
    """

    names: tuple[str, ...]  # "0", "1", ...; or for a dict "grip", "position_0", ...
    values: NDArray[Any]
    shapes: tuple[tuple[Path, tuple[int, ...]], ...] = ()  # of its arrays, if any has several axes

    @classmethod
    def join(cls, parts: Sequence["Vectors"]) -> "Vectors":
        return replace(parts[0], values=np.vstack([part.values for part in parts]))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def filled(self) -> Bools:
        return ~np.isnan(self.values[:, 0])

    @property
    def arrays(self) -> tuple[tuple[Path, tuple[int, ...]], ...]:
        """The path and shape of each array that a row stands for."""
        if self.shapes or any(name[:1].isdecimal() for name in self.names):
            return self.shapes or (((), (len(self.names),)),)
        return tuple(_named_arrays(self.names))

    def in_double(self) -> "Vectors":
        return replace(self, values=self.values.astype(float, copy=False))

    def __getitem__(self, row: int | np.integer[Any]) -> Floats:
        return self.values[row]

    def take(self, rows: Any) -> "Vectors":
        return replace(self, values=self.values[rows])

    def split(self, shapes: Sequence[tuple[int, ...]]) -> list[NDArray[Any]]:
        """As arrays whose rows have these shapes, and lie side by side in ours."""
        parts = np.split(self.values, np.cumsum([prod(shape) for shape in shapes])[:-1], axis=1)
        return [part.reshape(-1, *shape) for part, shape in zip(parts, shapes, strict=True)]

    def columns(self, prefix: str) -> dict[str, Floats]:
        return {f"{prefix}_{name}": self.values[:, i] for i, name in enumerate(self.names)}


def entry_names(path: Path, shape: tuple[int, ...]) -> list[str]:
    """The name of each number in an array that lies at a path."""
    if path and not shape:
        return ["_".join(map(str, path))]
    return ["_".join(map(str, (*path, place))) for place in range(prod(shape))]


def _named_arrays(names: tuple[str, ...]) -> Iterator[tuple[Path, tuple[int, ...]]]:
    """position_0 and position_1 are one array, and grip is another."""
    start = 0
    while start < len(names):
        key, size = names[start].removesuffix("_0"), 0
        while names[start + size : start + size + 1] == (f"{key}_{size}",):
            size += 1
        yield (key,), (size,) if size else ()
        start += size or 1


def telling(shapes: Sequence[tuple[Path, tuple[int, ...]]]) -> tuple[Any, ...]:
    """The paths and shapes of some arrays, where the names of their numbers do not tell them."""
    return tuple(shapes) if any(len(shape) > 1 for _, shape in shapes) else ()


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The arrays in nested dicts."""
    if not isinstance(value, Mapping):
        yield path, value
        return
    for key, item in value.items():
        yield from leaves(item, (*path, key))


def read_cells(table: Table) -> tuple[Column | Vectors, Column | Vectors]:
    """The observations and the actions. An action may be wholly empty."""
    observed, acted = _entries(table, "obs", "state"), _entries(table, "action", "action")
    states: Column | Vectors
    if observed:
        states = Vectors(observed, table.matrix([f"obs_{n}" for n in observed]))
    else:
        states = table.labels("state")
    if acted:
        return states, Vectors(acted, table.matrix([f"action_{n}" for n in acted], blank_rows=True))
    if observed and table.has_numbers("action") and table.has_fractions("action"):
        return states, Vectors(("0",), table.matrix(["action"], blank_rows=True))
    actions = table.optional_labels("action")
    return states, _as_integers(actions) if observed else actions


def _as_integers(column: Column) -> Column:
    """If that is all that they are, though written as 1.0 and with NA for none. 007 is a label."""
    texts = [without_fraction(str(label)) for label in column.labels]
    numbers = [None if text.lower() in ("na", "nan") else text for text in texts]
    if column.labels.are_integers or not all(_PLAIN.fullmatch(n) for n in filter(None, numbers)):
        return column
    return Column.of_distinct([n and int(n) for n in [*numbers, None]], column.codes)


def as_column(rows: Floats) -> Column:
    """From rows of one whole number, or NaN."""
    filled = ~np.isnan(rows[:, 0])
    return Column.with_gaps(rows[filled, 0].astype(np.int64), filled)


def _is_remark(table: Table, name: str) -> bool:
    return not (table.has_numbers(name) or table.is_blank(name))


def _entries(table: Table, prefix: str, single: str) -> tuple[str, ...]:
    """What follows the prefix in the names of columns; none if the single column is meant."""
    start = len(prefix) + 1
    names = [name[start:] for name in table.names if folded(name).startswith(f"{prefix}_")]
    numbered = sorted((name for name in names if re.fullmatch("[0-9]{1,9}", name)), key=int)
    if single in table and not (numbered and (int(numbered[0]) == 0 or len(numbered) > 1)):
        return ()
    if numbered:  # beside which a column of text, such as action_name, is a remark
        names = [n for n in names if n.isdecimal() or not _is_remark(table, f"{prefix}_{n}")]
    if len(names) > len(numbered):
        return tuple(names)
    for expected, name in enumerate(numbered, 1 if numbered and int(numbered[0]) else 0):
        if int(name) > expected:
            raise InputError(
                f"{table.origin.name}: there is a column {prefix}_{name} but no {prefix}_{expected}"
            )
    return tuple(numbered)
