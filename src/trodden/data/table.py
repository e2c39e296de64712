"""Named columns from a file or from memory, behind one interface whose errors name the row."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, ReadOnlyArrays, first
from trodden._core.errors import InputError, listing, suggestion
from trodden.data.headers import Kind
from trodden.data.labels import MISSING, Column, Labels, as_label, folded

_GROUPED = re.compile(r"\W?[1-9]\d{0,2}([.,\s']\d{3})+([.,]\d+)?")
MOST_LEVELS = 20  # of a column of categories
_AMOUNT = re.compile(r"[^\w<>]{0,3}\d[\d.,:\s']*[^\w+]?")
_MEASURE = re.compile(rf"{_AMOUNT.pattern}[^\W\d]{{0,4}}(/\w)?")  # such as 2.5 km
_ROUNDED = re.compile(r"[0-9][.,][0-9]+[eE]\+(1[1-9]|2[0-9])")  # as a spreadsheet saves a long id
_TRUTH = {"true": True, "yes": True, "1": True, "1.0": True}
_TRUTH |= {"false": False, "no": False, "0": False, "0.0": False}


@dataclass(frozen=True, eq=False)
class Origin(ReadOnlyArrays):
    """Where rows came from, so that a fault found much later can still be pointed at."""

    name: str
    row_numbers: Ints  # as a spreadsheet shows them for a file; from 0 for arrays and frames

    def error(self, row: int | np.integer[Any], cause: str) -> InputError:
        return InputError(f"{self.name}, row {self.row_numbers[row]}: {cause}")

    def known(self, kind: str, column: Column, labels: Labels, source: str) -> Ints:
        """One of these rows' columns as codes among another table's labels, where all must be."""
        codes = column.recoded(labels)
        if (row := first((codes == MISSING) & column.filled)) is not None:
            label = column[row]
            raise self.error(row, f"{kind} {label!r} is not in {source}{labels.hint(label)}")
        return codes

    def take(self, rows: Ints | Bools | slice) -> "Origin":
        return Origin(self.name, self.row_numbers[rows])


class Table(ABC):
    def __init__(self, origin: Origin, header: Sequence[object], kind: Kind) -> None:
        self.origin, self._header = origin, [str(as_label(str(name))) for name in header]
        named, self._kind = kind.places(header), kind
        self.names = [name for name, _ in named]
        self._places: dict[str, list[int]] = {}
        for name, place in named:
            self._places.setdefault(folded(name), []).append(place)
        for name, place in named:  # a renamed column still answers to its own, as for --cluster
            if not kind.takes(own := folded(header[place])) and own != folded(name):
                self._places.setdefault(own, [place])

    @abstractmethod
    def _labels(self, place: int) -> Column: ...

    @abstractmethod
    def _numbers(self, places: Sequence[int]) -> Floats:
        """A new array of rows x places, with NaN for each cell that is not a number."""

    @abstractmethod
    def _blank(self, place: int) -> Bools:
        """Whether each cell is empty or NaN."""

    def __len__(self) -> int:
        return len(self.origin.row_numbers)

    def __contains__(self, name: str) -> bool:
        return folded(name) in self._places

    def _place(self, name: str) -> int:
        if name not in self:
            raise InputError(
                f"{self.origin.name}: there is no column {name!r}{suggestion(name, self.names)}; "
                f"the columns are {listing(self.names, 12)}"
                + ". --columns maps other names"
                * self._kind.takes(folded(name))
            )
        place, *others = self._places[folded(name)]
        if others:
            raise InputError(f"{self.origin.name}: more than one column is named {name!r}")
        return place

    def spelling(self, name: str) -> str:
        """A column's name as the table has it."""
        return self._header[self._place(name)]

    def labels(self, name: str) -> Column:
        self._place(name)
        column = self.optional_labels(name)
        if (row := first(column.codes == MISSING)) is not None:
            extra = {0: "units", len(self) - 1: "totals or notes"}.get(row)
            hint = (
                f"; if this row holds {extra}, delete it" if extra and column.filled.any() else ""
            )
            raise self.origin.error(row, f"{self.spelling(name)} is empty{hint}")
        return column

    def optional_labels(self, name: str) -> Column:
        """A column that may have empty cells, or be absent."""
        if name not in self:
            return Column.empty(len(self))
        column = self._labels(self._place(name))
        for code, label in enumerate(() if column.labels.are_integers else column.labels):
            if _ROUNDED.fullmatch(str(label)):
                raise self.origin.error(
                    (column.codes == code).argmax(),
                    f"{self.spelling(name)} is {label}, a long id that has lost its last digits; "
                    "export it again with that column as text",
                )
        return column

    def has_numbers(self, name: str) -> bool:
        """Whether a column is there, and most of its cells that are not empty are meant as numbers.

        They need not be ones that can be read, such as $1,500: those must fail, and not be dropped.
        """
        if name not in self:
            return False
        place = self._place(name)
        filled = np.sum(~self._blank(place))
        if 2 * np.isfinite(self._numbers([place])).sum() > filled:
            return True
        column = self._labels(place)
        pattern = _MEASURE if len(column.labels) > MOST_LEVELS else _AMOUNT
        meant = np.array([*(bool(pattern.fullmatch(str(text))) for text in column.labels), False])
        return bool(2 * meant[column.codes].sum() > filled)

    def has_fractions(self, name: str) -> bool:
        return bool((np.modf(self._numbers([self._place(name)]))[0] ** 2 > 0).any())

    def is_blank(self, name: str) -> bool:
        return bool(self._blank(self._place(name)).all())

    def matrix(self, names: Sequence[str], advice: str = "", *, blank_rows: bool = False) -> Floats:
        """Columns of finite numbers. `advice` is given for one that holds no numbers at all.

        With `blank_rows`, a row that is empty in all of them is NaN.
        """
        places = [self._place(name) for name in names]
        values = self._numbers(places)
        wrong = ~np.isfinite(values)
        if blank_rows and wrong.any():
            wrong[np.all([self._blank(place) for place in places], axis=0)] = False
        if (place := first(wrong.ravel())) is not None:
            row, column = divmod(place, len(names))
            cell = self._labels(places[column])[row]
            if _GROUPED.fullmatch(str(cell)):
                advice = "; it may have a thousands separator, so save the file without those"
            elif np.isfinite(values[:, column]).any():
                advice = ""
            found = "empty or NaN" if cell is None else repr(cell)
            name = self._header[places[column]]
            raise self.origin.error(row, f"{name} is {found}, not a finite number{advice}")
        return values

    def numbers(self, name: str, *, least: float = -np.inf) -> Floats:
        values = self.matrix([name]).ravel()
        if (row := first(values < least)) is not None:
            raise self.origin.error(row, f"{name} is {values[row]:g}, which is below {least:g}")
        return values

    def integers(self, name: str) -> Ints:
        column = self._labels(self._place(name))
        whole = column.labels.values
        if column.labels.are_integers and column.filled.all() and (abs(whole / 2**31) < 1).all():
            return whole.astype(np.int32)[column.codes]
        values = self.numbers(name)
        if (row := first((values != np.round(values)) | (np.abs(values) >= 2**53))) is not None:
            raise self.origin.error(
                row, f"{name} is {values[row]:g}, not a whole number of at most 15 digits"
            )
        return values.astype(np.int64)

    def flags(self, name: str) -> Bools:
        """A true-or-false column; false where it is empty or absent."""
        column = self.optional_labels(name)
        words = [str(label).casefold() for label in column.labels] + ["false"]
        if (row := first(np.array([w not in _TRUTH for w in words])[column.codes])) is not None:
            raise self.origin.error(row, f"{name} is {column[row]!r}; write true or false, 1 or 0")
        return np.array([_TRUTH[word] for word in words])[column.codes]


class MemoryTable(Table):
    """A pandas or Polars frame, or a mapping from column names to sequences."""

    def __init__(self, source: Any, kind: Kind) -> None:
        if isinstance(source, Mapping) or hasattr(source, "items"):
            named = [*_named_index(source), *source.items()]
        else:
            named = [
                (name, source[name]) for name in getattr(source, "column_names", source.columns)
            ]
        name, named = kind.role, [e for key, cells in named for e in _entries(key, cells, kind)]
        self._columns = [_as_array(cells) for _, cells in named]
        for (column, _), cells in zip(named, self._columns, strict=True):
            if cells.ndim != 1 or len(cells) != len(self._columns[0]):
                raise InputError(
                    f"{name}: columns must be flat and equally long, but {column!r} has shape "
                    f"{cells.shape} and {named[0][0]!r} has shape {self._columns[0].shape}"
                )
        rows = len(self._columns[0]) if named else 0
        super().__init__(Origin(name, np.arange(rows)), [column for column, _ in named], kind)

    def _labels(self, place: int) -> Column:
        return Column.of(self._columns[place])

    def _numbers(self, places: Sequence[int]) -> Floats:
        columns = (self._columns[place] for place in places)
        numbers = [
            c if c.dtype.kind in "biuf" else list(map(as_number, c.tolist())) for c in columns
        ]
        return np.array(numbers, dtype=float).T

    def _blank(self, place: int) -> Bools:
        cells = self._columns[place]
        return np.isnan(cells) if cells.dtype.kind == "f" else ~Column.of(cells).filled


def _named_index(frame: Any) -> list[tuple[Any, Any]]:
    """The levels of a pandas index, as columns."""
    names = getattr(getattr(frame, "index", None), "names", ())
    return [(n, frame.index.get_level_values(n)) for n in names if n is not None and n not in frame]


def _entries(name: Any, cells: Any, kind: Kind) -> list[tuple[Any, Any]]:
    """A column as it is or, if each cell is an observation or an action, one for each entry."""
    if not kind.is_vector(name):
        return [(name, cells)]
    rows = cells.to_numpy() if hasattr(cells, "to_numpy") else cells
    entries: list[Any]
    if isinstance(rows, np.ndarray) and rows.ndim > 1:
        entries = list(rows.reshape(len(rows), -1).T)
    elif np.iterable(rows) and isinstance(next(iter(rows), None), np.ndarray | list):
        ragged: Any = (np.asarray(row).ravel().tolist() if np.iterable(row) else () for row in rows)
        entries = list(map(list, zip_longest(*ragged)))
    else:
        return [(name, cells)]
    return [(f"{name}_{place}", entry) for place, entry in enumerate(entries)]


def _as_array(cells: Any) -> Any:
    cells = (
        cells.to_pylist()
        if getattr(cells, "null_count", 0) and hasattr(cells, "to_pylist")
        else cells
    )
    array = np.asarray(
        cells, dtype=object if isinstance(cells, list) or not hasattr(cells, "__array__") else None
    )
    if array.dtype.kind == "f" and hasattr(cells, "to_list") and (np.abs(array) >= 2**53).any():
        return np.array(cells.to_list(), dtype=object)  # long ids beside an empty cell
    return array


def as_number(cell: Any) -> float:
    try:
        return float(
            {"true": 1, "false": 0}.get(cell.lower(), cell) if isinstance(cell, str) else cell
        )
    except (TypeError, ValueError):
        return np.nan
