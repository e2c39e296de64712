"""Between the columns of demonstrations and the flat rows of a space."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from trodden._core.arrays import Floats, first, offsets_of
from trodden._core.errors import InputError, counted, listing
from trodden.data.labels import MISSING, Column, Labels, folded
from trodden.data.table import Origin, as_number
from trodden.data.vectors import Vectors, as_column, telling
from trodden.envs.axes import channels_moved, is_laid_out_as
from trodden.envs.spaces import Field, Space

_MOST_ACTION_LABELS = 100


def space_shown_by(role: str, cells: Column | Vectors) -> Space:
    """What demonstrations alone say: their labels, or unbounded numbers."""
    if isinstance(cells, Column):
        labels = Labels(cells.labels.values[np.unique(cells.codes[cells.filled])])
        if not _are_amounts(labels, role):
            bounds = np.zeros(1), np.full(1, len(labels) - 1.0)
            return Space(role, (Field((), (), "int64"),), *bounds, np.ones(1, dtype=bool), labels)
    names = cells.names if isinstance(cells, Vectors) else ("0",)
    arrays = cells.arrays if isinstance(cells, Vectors) else [((), (1,))]
    fields = tuple(Field(path, shape, "float64") for path, shape in arrays)
    low, high, start = np.full(len(names), -np.inf), np.full(len(names), np.inf), 0
    for field in fields:  # one that could be grey pixels gets their bounds, by which they are known
        own, start = slice(start, start + field.size), start + field.size
        if (
            role == "observation"
            and len(field.shape) == 2
            and isinstance(cells, Vectors)
            and 0 <= cells.values[:, own].min() <= cells.values[:, own].max() <= 255
        ):
            low[own], high[own] = 0, 255
    return Space(role, fields, low, high, np.zeros(len(names), dtype=bool))


def named_as(space: Space, cells: Column | Vectors) -> Space:
    """A plain array takes the names of its columns, so that later files may reorder them."""
    names = cells.names if isinstance(cells, Vectors) else ()
    if space.fields[0].path or len(names) != space.size or _are_numbered(names):
        return space
    return replace(space, columns=names)


def rows_in(space: Space, cells: Column | Vectors, origin: Origin, owner: str) -> Floats:
    """Demonstrated values as flat rows in double precision, with NaN where there is none."""
    if isinstance(cells, Column):
        places_among(space, ("0",), [], origin.name, owner)
        rows = _label_numbers(space, cells, origin, owner)[:, None]
    else:
        shapes = [shape for _, shape in cells.shapes]
        places = places_among(space, cells.names, shapes, origin.name, owner)
        rows = cells.values[:, places].astype(float, copy=False)
    if space.labels is not None and isinstance(cells, Vectors):
        raise InputError(f"{origin.name} has numbers for {space.role}s, but {owner} has labels")
    filled = np.flatnonzero(cells.filled)
    if fault := space.fault(rows[filled]):
        raise origin.error(filled[fault[0]], f"{fault[1]} as in {owner}")
    return rows


def _label_numbers(space: Space, cells: Column, origin: Origin, owner: str) -> Floats:
    if space.labels is not None:
        codes = space.labels.codes(cells.labels)
        numbers = np.where(codes == MISSING, np.nan, codes)
    else:
        numbers = np.array([as_number(label) for label in cells.labels])
    rows = np.append(numbers, np.nan)[cells.codes]
    if (row := first(np.isnan(rows) & cells.filled)) is not None:
        known = "numbers" if space.labels is None else listing(space.labels.values)
        raise origin.error(row, f"the {space.role} is {cells[row]!r}, but {owner} has {known}")
    return rows


def places_among(
    space: Space,
    names: tuple[str, ...],
    shapes: Sequence[tuple[int, ...]],
    source: str,
    owner: str,
) -> list[int]:
    """Where each entry is among some others, which make up arrays of these shapes, if known."""
    places, start = _places_by_name(space, names, source, owner), 0
    offsets = offsets_of(np.array([prod(shape) for shape in shapes], dtype=int))
    for field in space.fields if shapes else ():
        array = int(offsets.searchsorted(places[start], side="right")) - 1
        if not is_laid_out_as(shapes[array], field.shape):
            if (moved := channels_moved(shapes[array], field.shape)) is None:
                where = f" at {field.path[-1]!r}" if field.path else ""
                raise InputError(
                    f"the {space.role}{where} has the shape {shapes[array]} in {source}, but "
                    f"{field.shape} in {owner}; transpose or resize one of them"
                )
            places[start : start + field.size] = (offsets[array] + moved).tolist()
        start += field.size
    return places


def _places_by_name(space: Space, names: tuple[str, ...], source: str, owner: str) -> list[int]:
    """Or in order, unless both sides have names."""
    if not (space.fields[0].path or space.columns) or _are_numbered(names):
        numbered = [place for place, name in enumerate(names) if name.isdecimal()]
        if space.size not in (len(names), len(numbered)):
            raise InputError(
                f"{source} has {counted(len(names), 'number')} per {space.role}, but {owner} "
                f"has {space.size:,}"
            )
        if len(numbered) == space.size:  # and any other columns are not part of it
            return sorted(numbered, key=lambda place: int(names[place]))
        return list(range(space.size))
    places = {folded(name): place for place, name in enumerate(names)}
    for name in list(places):  # one number may or may not carry an index
        alias = name.removesuffix("_0") if name.endswith("_0") else f"{name}_0"
        places.setdefault(alias, places[name])
    if absent := [name for name in space.names if folded(name) not in places]:
        raise InputError(
            f"{source} has no {space.role} {listing(absent)}, which {owner} has; it has "
            f"{listing(names, 12)}"
        )
    return [places[folded(name)] for name in space.names]


def cells_of(space: Space, rows: Floats) -> Column | Vectors:
    """The inverse of `rows_in`, for a space without labels."""
    shapes = telling([(field.path, field.shape) for field in space.fields])
    return as_column(rows) if space.is_choice else Vectors(space.names, rows, shapes)


def _are_numbered(names: tuple[str, ...]) -> bool:
    return all(name.isdecimal() for name in names)


def _are_amounts(labels: Labels, role: str) -> bool:
    """Fractions are, and so are more whole-numbered actions than anyone would choose among."""
    if labels.are_integers:
        return role == "action" and len(labels) > _MOST_ACTION_LABELS
    numbers = np.array([as_number(label) for label in labels])
    return bool(np.isfinite(numbers).all() and (numbers % 1).any())
