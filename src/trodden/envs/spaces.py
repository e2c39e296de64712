"""Observations and actions of any Gymnasium space, as flat rows of numbers and back."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, ReadOnlyArrays, first
from trodden._core.errors import InputError, counted, listing
from trodden.data.labels import MISSING, Labels, folded
from trodden.data.vectors import Path, entry_names
from trodden.envs.axes import channels_moved, is_laid_out_as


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

    def build(self, rows: Any) -> Any:
        """From its own part of a flat row, or of some."""
        part = rows.reshape(rows.shape[:-1] + self.shape)
        part = part if self.dtype.startswith("float") else part.round()
        if not isinstance(part, np.ndarray | np.generic):  # JAX has only 32 bits
            return part.astype(self.dtype.replace("64", "32"))
        if self.dtype == "int64" and not part.ndim:
            return int(part)
        return np.asarray(part, dtype=self.dtype)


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
        fields, *columns = zip(*_parts(role, space, ()), strict=True)
        low, high, discrete = map(np.concatenate, columns)
        made = cls(role, fields, low.astype(float), high.astype(float), discrete)
        if len(set(map(folded, made.names))) < made.size:
            raise InputError(
                f"the keys of the {role} space {space} would give two columns one name"
            )
        return made

    @property
    def size(self) -> int:
        return len(self.low)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.columns or tuple(
            name for f in self.fields for name in entry_names(f.path, f.shape)
        )

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        return [field.shape for field in self.fields]

    @property
    def is_choice(self) -> bool:
        """Whether a value is one label or integer."""
        return bool(self.discrete[0]) and self.fields == (Field((), (), self.fields[0].dtype),)

    @property
    def is_loose(self) -> bool:
        """Whether it says no more than a file does, so that an environment's form may differ."""
        return all(f.dtype == "float64" for f in self.fields) and bool(np.isinf(self.low).all())

    @cached_property
    def _has_choices(self) -> bool:
        return bool(self.discrete.any())

    def __str__(self) -> str:
        return f"{counted(self.size, 'number')} per {self.role}"

    def flatten(self, value: Any, count: int = 1) -> Floats:
        """One value, or a batch of `count` as a vector environment has it, as count x size."""
        if self.labels is not None:
            return self._codes(np.ravel(value).tolist()).reshape(count, 1)
        path = self.fields[0].path
        if not path or not isinstance(value, tuple if isinstance(path[0], int) else Mapping):
            # Already in the order of the fields.
            shape = self.fields[0].shape if len(self.fields) == 1 else (self.size,)
            return self._numbers(value, count, shape, "")
        parts = [
            self._numbers(f.pick(value, self.role), count, f.shape, f" at {f.path[-1]!r}")
            for f in self.fields
        ]
        return np.concatenate(parts, axis=1)

    def checked(self, value: Any, count: int = 1) -> Floats:
        """The same, if a policy can take it."""
        rows = self.flatten(value, count)
        if fault := self.fault(rows):
            raise InputError(fault[1])
        return rows

    def count_in(self, value: Any) -> int | None:
        """How many values a batch holds, or None for a single one."""
        field = self.fields[0]
        if field.path and isinstance(value, np.ndarray):  # flat rows
            return len(value) if value.ndim > 1 else None
        part = field.pick(value, self.role)
        shape = np.shape(part)
        # A file may have given the numbers another shape than the environment does.
        if shape and shape[0] > 1 and prod(shape) in (field.size, shape[0] * field.size):
            return None if prod(shape) == field.size else shape[0]
        return shape[0] if len(shape) > len(field.shape) else None

    @property
    def middle(self) -> Floats:
        """A valid flat row."""
        bounded = (np.abs(self.low) < 1e30) & (np.abs(self.high) < 1e30) & ~self.discrete
        ends = np.where(bounded, [self.low, self.high], np.clip(0, self.low, self.high))
        return ends.mean(axis=0)

    def example(self) -> Any:
        return self.build(self.middle)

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

    def _numbers(self, value: Any, count: int, shape: tuple[int, ...], where: str) -> Floats:
        size = prod(shape)
        try:
            array = np.asarray(value, dtype=float)
            rows = array.reshape(count, size)
        except (TypeError, ValueError):
            is_array = isinstance(value, np.ndarray)
            got = f"{value.size // count:,}" if is_array else repr(value)[:80]
            raise InputError(
                f"the {self.role}{where} must be {counted(size, 'number')}; got {got}"
            ) from None
        if len(shape) < 2 or is_laid_out_as(given := array.shape[count > 1 :], shape):
            return rows
        if (places := channels_moved(given, shape)) is None:
            raise InputError(f"the {self.role}{where} must have the shape {shape}; got {given}")
        return rows[:, places]

    def build(self, rows: Any) -> Any:
        """The inverse of `flatten`, for NumPy or JAX: a batch, or one value from a flat row."""
        if self.labels is not None:
            if rows.ndim == 1:
                return self.labels[int(rows[0])]
            return self.labels.values[rows[:, 0].astype(int)]
        if not self.fields[0].path:
            return self.fields[0].build(rows)
        parts, start = {}, 0
        for field in self.fields:
            parts[field.path] = field.build(rows[..., start : start + field.size])
            start += field.size
        return _nested(parts)

    def fault(self, rows: Floats) -> tuple[int, str] | None:
        """The first row that no policy could take, and why."""
        valid = np.isfinite(rows)
        if self._has_choices:
            valid &= ~self.discrete | (rows == rows.round().clip(self.low, self.high))
        if np.count_nonzero(valid) == valid.size:  # quicker than `all` on one row
            return None
        place = int(valid.argmin())
        row, entry = divmod(place, self.size)
        name = self.role if self.size == 1 else f"{self.role} {self.names[entry]}"
        wanted = "a finite number"
        if self.discrete[entry]:
            wanted = f"a whole number from {self.low[entry]:g} to {self.high[entry]:g}"
        return row, f"{name} is {rows[row, entry]:g}, not {wanted}"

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


def _parts(role: str, space: Any, path: Path) -> Iterator[tuple[Any, ...]]:
    """Each field, and for each of its numbers the two bounds and whether it is discrete."""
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
    facts = *bounds, not isinstance(space, spaces.Box)
    yield field, *(np.broadcast_to(fact, field.shape).ravel() for fact in facts)


def _nested(parts: dict[Path, Any]) -> Any:
    if () in parts:
        return parts[()]
    groups: dict[str | int, dict[Path, Any]] = {}
    for (key, *rest), part in parts.items():
        groups.setdefault(key, {})[tuple(rest)] = part
    values = {key: _nested(group) for key, group in groups.items()}
    return tuple(values.values()) if all(isinstance(key, int) for key in values) else values
