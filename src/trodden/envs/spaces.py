"""Observations and actions of any Gymnasium space, as flat rows of numbers and back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, ReadOnlyArrays, first
from trodden._core.errors import InputError, counted, listing
from trodden.data.labels import MISSING, Column, Labels
from trodden.data.table import Origin, as_number, folded
from trodden.data.vectors import Path, Vectors, as_column, entry_names

_MOST_ACTION_LABELS = 100


@dataclass(frozen=True)
class Field:
    """One array of a space. Its path has a name for each Dict and a position for each Tuple."""

    path: Path
    shape: tuple[int, ...]
    dtype: str

    @property
    def size(self) -> int:
        return prod(self.shape)

    def pick(self, value: Any, role: str) -> Any:
        for key in self.path:
            try:
                value = value[key]
            except (LookupError, TypeError):
                raise InputError(f"the {role} has no key {key!r}") from None
        return value


@dataclass(frozen=True, eq=False)
class Space(ReadOnlyArrays):
    """The fields in a fixed order, and for each of their numbers its bounds and kind."""

    role: str  # "observation" or "action"
    fields: tuple[Field, ...]
    low: Floats
    high: Floats
    discrete: Bools  # whether it is a choice among the integers from low to high
    labels: Labels | None = None  # for one choice among the user's own labels
    columns: tuple[str, ...] = ()  # for a plain array, the user's own names for its numbers

    @classmethod
    def of(cls, role: str, space: Any) -> "Space":
        fields, *bounds = zip(*_parts(role, space, ()), strict=True)
        low, high, discrete = (
            np.concatenate(
                [np.broadcast_to(v, f.shape).ravel() for f, v in zip(fields, values, strict=True)]
            )
            for values in bounds
        )
        made = cls(role, fields, low.astype(float), high.astype(float), discrete)
        if len(set(map(folded, made.names))) < made.size:
            raise InputError(
                f"the keys of the {role} space {space} would give two columns one name"
            )
        return made

    @classmethod
    def shown_by(cls, role: str, cells: Column | Vectors) -> "Space":
        """What demonstrations alone say: their labels, or unbounded numbers."""
        if isinstance(cells, Column):
            labels = Labels(cells.labels.values[np.unique(cells.codes[cells.filled])])
            if not _are_amounts(labels, role):
                bounds = np.zeros(1), np.full(1, len(labels) - 1.0)
                return cls(role, (Field((), (), "int64"),), *bounds, np.ones(1, dtype=bool), labels)
        names = cells.names if isinstance(cells, Vectors) else ("0",)
        fields: tuple[Field, ...] = (Field((), (len(names),), "float64"),)
        if not any(name[:1].isdecimal() for name in names):
            fields = tuple(_named_fields(names))
        unbounded = np.full(len(names), np.inf)
        return cls(role, fields, -unbounded, unbounded, np.zeros(len(names), dtype=bool))

    def named_as(self, cells: Column | Vectors) -> "Space":
        """A plain array takes the names of its columns, so that later files may reorder them."""
        names = cells.names if isinstance(cells, Vectors) else ()
        if self.fields[0].path or len(names) != self.size or _are_numbered(names):
            return self
        return replace(self, columns=names)

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.columns or tuple(
            name for f in self.fields for name in entry_names(f.path, f.shape)
        )

    @property
    def is_choice(self) -> bool:
        """Whether a value is one label or integer."""
        return bool(self.discrete[0]) and self.fields == (Field((), (), self.fields[0].dtype),)

    def __str__(self) -> str:
        return f"{counted(self.size, 'number')} per {self.role}"

    def flatten(self, value: Any, count: int = 1) -> Floats:
        """One value, or a batch of `count` as a vector environment has it, as count x size."""
        if self.labels is not None:
            return self._codes(np.ravel(value).tolist()).reshape(count, 1)
        if self.fields[0].path and not isinstance(value, Mapping | tuple):
            return self._numbers(value, count, self.size, "")  # already in the order of the fields
        parts = [
            self._numbers(
                f.pick(value, self.role), count, f.size, f" at {f.path[-1]!r}" if f.path else ""
            )
            for f in self.fields
        ]
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def checked(self, value: Any) -> Floats:
        """One value as a batch of one flat row, if a policy can take it."""
        row = self.flatten(value)
        if fault := self.fault(row):
            raise InputError(fault[1])
        return row

    def options(self) -> Floats:
        """Every value of one choice, as flat rows."""
        return np.arange(self.low[0], self.high[0] + 1)[:, None]

    def _codes(self, cells: list[Any]) -> Floats:
        assert self.labels is not None
        codes = np.array([self.labels.code(cell) for cell in cells], dtype=float)
        if (row := first(codes == MISSING)) is not None:
            raise InputError(
                f"the {self.role} {cells[row]!r} is not one of {listing(self.labels.values)}"
            )
        return codes[:, None]

    def _numbers(self, value: Any, count: int, size: int, where: str) -> Floats:
        try:
            return np.asarray(value, dtype=float).reshape(count, size)
        except (TypeError, ValueError):
            got = (
                f"{np.size(value) // count:,}"
                if isinstance(value, np.ndarray)
                else repr(value)[:80]
            )
            raise InputError(
                f"the {self.role}{where} must be {counted(size, 'number')}; got {got}"
            ) from None

    def build(self, rows: Any) -> Any:
        """The inverse of `flatten`, for NumPy or JAX: a batch, or one value from a flat row."""
        if self.labels is not None:
            return (
                self.labels[int(rows[0])]
                if rows.ndim == 1
                else self.labels.values[rows[:, 0].astype(int)]
            )
        parts, start = {}, 0
        for field in self.fields:
            part = rows[..., start : start + field.size].reshape(rows.shape[:-1] + field.shape)
            part = part if field.dtype.startswith("float") else part.round()
            parts[field.path] = _cast(part, field.dtype)
            start += field.size
        return _nested(parts)

    def fault(self, rows: Floats) -> tuple[int, str] | None:
        """The first row that no policy could take, and why."""
        wrong = ~np.isfinite(rows)
        if self.discrete.any():
            wrong |= self.discrete & (
                (rows < self.low) | (rows > self.high) | (rows != rows.round())
            )
        if (place := first(wrong.ravel())) is None:
            return None
        row, entry = divmod(place, self.size)
        name = self.role if self.size == 1 else f"{self.role} {self.names[entry]}"
        wanted = "a finite number"
        if self.discrete[entry]:
            wanted = f"a whole number from {self.low[entry]:g} to {self.high[entry]:g}"
        return row, f"{name} is {rows[row, entry]:g}, not {wanted}"

    def rows_of(self, cells: Column | Vectors, origin: Origin, owner: str) -> Floats:
        """Demonstrated values as flat rows, with NaN where there is none."""
        if isinstance(cells, Column):
            self.places(("0",), origin.name, owner)
            rows = self._label_numbers(cells, origin, owner)[:, None]
        else:
            rows = cells.values[:, self.places(cells.names, origin.name, owner)]
        if self.labels is not None and isinstance(cells, Vectors):
            raise InputError(f"{origin.name} has numbers for {self.role}s, but {owner} has labels")
        filled = np.flatnonzero(cells.filled)
        if fault := self.fault(rows[filled]):
            raise origin.error(filled[fault[0]], f"{fault[1]} as in {owner}")
        return rows

    def _label_numbers(self, cells: Column, origin: Origin, owner: str) -> Floats:
        if self.labels is not None:
            codes = self.labels.codes(cells.labels)
            numbers = np.where(codes == MISSING, np.nan, codes)
        else:
            numbers = np.array([as_number(label) for label in cells.labels])
        rows = np.append(numbers, np.nan)[cells.codes]
        if (row := first(np.isnan(rows) & cells.filled)) is not None:
            known = "numbers" if self.labels is None else listing(self.labels.values)
            raise origin.error(row, f"the {self.role} is {cells[row]!r}, but {owner} has {known}")
        return rows

    def places(self, names: tuple[str, ...], source: str, owner: str) -> list[int]:
        """Where each entry is among some others: by name if both sides have names, or in order."""
        if not (self.fields[0].path or self.columns) or _are_numbered(names):
            numbered = [place for place, name in enumerate(names) if name.isdecimal()]
            if self.size not in (len(names), len(numbered)):
                raise InputError(
                    f"{source} has {counted(len(names), 'number')} per {self.role}, but {owner} "
                    f"has {self.size:,}"
                )
            if len(numbered) == self.size:  # and any other columns are not part of it
                return sorted(numbered, key=lambda place: int(names[place]))
            return list(range(self.size))
        places = {folded(name): place for place, name in enumerate(names)}
        for name in list(places):  # one number may or may not carry an index
            places.setdefault(
                name.removesuffix("_0") if name.endswith("_0") else f"{name}_0", places[name]
            )
        if absent := [name for name in self.names if folded(name) not in places]:
            raise InputError(
                f"{source} has no {self.role} {listing(absent)}, which {owner} has; it has "
                f"{listing(names, 12)}"
            )
        return [places[folded(name)] for name in self.names]

    def cells_of(self, rows: Floats) -> Column | Vectors:
        """The inverse of `rows_of`, for a space without labels."""
        return as_column(rows) if self.is_choice else Vectors(self.names, rows)

    def content(self) -> dict[str, Any]:
        labels = None if self.labels is None else list(self.labels)
        arrays = {
            name: getattr(self, name) for name in ("role", "low", "high", "discrete", "columns")
        }
        return arrays | {"fields": [vars(field) for field in self.fields], "labels": labels}

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "Space":
        fields = tuple(
            Field(tuple(f["path"]), tuple(f["shape"]), np.dtype(f["dtype"]).name)
            for f in content["fields"]
        )
        labels = content["labels"] and Labels.of(content["labels"])
        bounds = content["low"], content["high"], content["discrete"]
        return cls(content["role"], fields, *bounds, labels, tuple(content["columns"]))


def _parts(role: str, space: Any, path: Path) -> Iterator[tuple[Field, Any, Any, bool]]:
    from gymnasium import spaces

    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in space.items() if isinstance(space, spaces.Dict) else enumerate(space):
            if isinstance(space, spaces.Dict) and not isinstance(key, str):
                raise InputError(f"the {role} space's key {key!r} must be text")
            yield from _parts(role, part, (*path, key))
        return
    bounds: tuple[Any, Any]
    if isinstance(space, spaces.Box):
        bounds = space.low, space.high
    elif isinstance(space, spaces.Discrete):
        bounds = space.start, space.start + space.n - 1
    elif isinstance(space, spaces.MultiDiscrete):
        bounds = space.start, space.start + space.nvec - 1
    elif isinstance(space, spaces.MultiBinary):
        bounds = 0, 1
    else:
        raise InputError(
            f"the {role} space {space} is not a Box, Discrete, MultiDiscrete or MultiBinary, nor "
            "a Dict or Tuple of those"
        )
    field = Field(path, tuple(map(int, space.shape or ())), np.dtype(space.dtype).name)
    yield field, bounds[0], bounds[1], not isinstance(space, spaces.Box)


def _are_numbered(names: tuple[str, ...]) -> bool:
    return all(name.isdecimal() for name in names)


def _are_amounts(labels: Labels, role: str) -> bool:
    """Fractions are, and so are more whole-numbered actions than anyone would choose among."""
    if labels.are_integers:
        return role == "action" and len(labels) > _MOST_ACTION_LABELS
    numbers = np.array([as_number(label) for label in labels])
    return bool(np.isfinite(numbers).all() and (numbers % 1).any())


def _named_fields(names: tuple[str, ...]) -> Iterator[Field]:
    """position_0 and position_1 are one field, and grip is another."""
    start = 0
    while start < len(names):
        key, size = names[start].removesuffix("_0"), 0
        while names[start + size : start + size + 1] == (f"{key}_{size}",):
            size += 1
        yield Field((key,), (size,) if size else (), "float64")
        start += size or 1


def _cast(part: Any, dtype: str) -> Any:
    if not isinstance(part, np.ndarray | np.generic):  # JAX has only 32 bits
        return part.astype(dtype.replace("64", "32"))
    return int(part) if dtype == "int64" and not part.ndim else np.asarray(part, dtype=dtype)


def _nested(parts: dict[Path, Any]) -> Any:
    if () in parts:
        return parts[()]
    groups: dict[str | int, dict[Path, Any]] = {}
    for (key, *rest), part in parts.items():
        groups.setdefault(key, {})[tuple(rest)] = part
    values = {key: _nested(group) for key, group in groups.items()}
    return tuple(values.values()) if all(isinstance(key, int) for key in values) else values
