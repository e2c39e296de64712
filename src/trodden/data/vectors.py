"""Observations and actions that are rows of numbers, and the names of their columns."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np

from trodden._core.arrays import Bools, Floats, ReadOnlyArrays
from trodden._core.errors import InputError
from trodden.data.labels import Column
from trodden.data.table import Table, folded

Path: TypeAlias = tuple[str | int, ...]  # the keys that lead to one array of a nested value


@dataclass(frozen=True, eq=False)
class Vectors(ReadOnlyArrays):
    """One row of numbers per step; all NaN where there is none."""

    names: tuple[str, ...]  # "0", "1", ...; or for a dict "grip", "position_0", ...
    values: Floats

    def __len__(self) -> int:
        return len(self.values)

    @property
    def filled(self) -> Bools:
        return ~np.isnan(self.values[:, 0])

    def __getitem__(self, row: int | np.integer[Any]) -> Floats:
        return self.values[row]

    def take(self, rows: Any) -> "Vectors":
        return Vectors(self.names, self.values[rows])

    def columns(self, prefix: str) -> dict[str, Floats]:
        return {f"{prefix}_{name}": self.values[:, i] for i, name in enumerate(self.names)}


def entry_names(path: Path, shape: tuple[int, ...]) -> list[str]:
    """The name of each number in an array that lies at a path."""
    if path and not shape:
        return ["_".join(map(str, path))]
    return ["_".join(map(str, (*path, place))) for place in range(prod(shape))]


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """The arrays in nested dicts."""
    if not isinstance(value, Mapping):
        yield path, value
        return
    for key, item in value.items():
        yield from leaves(item, (*path, key))


def read_observations(table: Table) -> Column | Vectors:
    """From the columns obs_0, obs_1, ...; failing those, `state`; failing that, obs_NAME, ..."""
    names = _numbered(table, "obs")
    if not names and ("state" in table or not (names := _named(table, "obs"))):
        return table.labels("state")
    return Vectors(names, table.matrix([f"obs_{name}" for name in names]))


def read_actions(table: Table) -> Column | Vectors:
    """Likewise from action_0, ..., `action` or action_NAME, ...; rows may be wholly empty."""
    names = _numbered(table, "action")
    if not names and ("action" in table or not (names := _named(table, "action"))):
        if not table.has_fractions("action"):
            return table.optional_labels("action")
        return Vectors(("0",), table.matrix(["action"], blank_rows=True))
    return Vectors(names, table.matrix([f"action_{name}" for name in names], blank_rows=True))


def _named(table: Table, prefix: str) -> tuple[str, ...]:
    start = len(prefix) + 1
    return tuple(name[start:] for name in table.names if folded(name).startswith(f"{prefix}_"))


def _numbered(table: Table, prefix: str) -> tuple[str, ...]:
    """In numerical order, counted from 0 or from 1."""
    names = sorted((n for n in _named(table, prefix) if re.fullmatch("[0-9]{1,9}", n)), key=int)
    for expected, name in enumerate(names, 1 if names and int(names[0]) else 0):
        if int(name) > expected:
            raise InputError(
                f"{table.origin.name}: there is a column {prefix}_{name} but no {prefix}_{expected}"
            )
    return tuple(names)
