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
from trodden.data.labels import MISSING, Column, Labels, as_label, folded, without_fraction

_GROUPED = re.compile(r"\W?[1-9]\d{0,2}([.,\s']\d{3})+([.,]\d+)?")
# Such as $1,500, 50 km/h or 1 h 20 min; but 2nd, 3a, <5 and 5+ are categories.
_AMOUNT = re.compile(
    r"(?!\d+(st|nd|rd|th|[a-f])$)([^\w<>]{0,3}|(usd|eur|gbp|chf) ?)\d[\d.,:\s']*[^\w+]?"
    r"([^\W\d]+[\d.]?(/\w+)?|([^\W\d]{1,7} ?\d+ ?){1,2}[^\W\d]{1,7})?",
    re.IGNORECASE,
)
UNSAVED = "#UNSAVED!"  # stands for a formula that was saved without its value
# As Excel shows them in English and other languages, and as LibreOffice does.
_CELL_ERROR = re.compile(
    r"#[¡¿]?[^\W\d_][\w/. ]*[!?]|#\w/\w|#(NV|I/T|YOK|GETTING_DATA|HIÁNYZIK)|Err:[57]\d\d"
)
_ROUNDED = re.compile(r"[0-9][.,][0-9]+[eE]\+(1[1-9]|2[0-9])")  # as a spreadsheet saves a long id
_TRUTH = {"true": True, "yes": True, "1": True}
_TRUTH |= {"false": False, "no": False, "0": False}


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
    _typed = False  # whether its text was made from real numbers

    def __init__(self, origin: Origin, header: Sequence[object], kind: Kind) -> None:
        self.origin, self._header = origin, [str(as_label(str(name))) for name in header]
        named, self._kind = kind.places(header), kind
        self.names = [name for name, _ in named]
        self.first_name = next((name for name, place in named if place == 0), None)
        self._places: dict[str, list[int]] = {}
        for name, place in named:
            self._places.setdefault(folded(name), []).append(place)
        for name, place in named:  # a renamed column still answers to its own, as for --cluster
            if not kind.takes(own := folded(header[place])) and own != folded(name):
                self._places.setdefault(own, [place])
        if wrong := next(filter(_CELL_ERROR.fullmatch, self._header), None):
            raise InputError(f"{origin.name}: a column's name is {_explained(wrong)}")

    @property
    def other_names(self) -> list[str]:
        """Of the columns that mean nothing in this kind of table, and that no other shares."""
        names = (name for name in self.names if len(self._places[folded(name)]) == 1)
        return [name for name in names if not self._kind.takes(folded(name))]

    @abstractmethod
    def _labels(self, place: int) -> Column: ...

    @abstractmethod
    def _numbers(self, places: Sequence[int]) -> Floats:
        """A new array of rows x places, with NaN for each cell that is not a number."""

    @abstractmethod
    def _decimals(self, places: Sequence[int]) -> Floats:
        """How many characters follow a point or comma in each cell that is text; otherwise 0."""

    @abstractmethod
    def _blank(self, place: int) -> Bools:
        """Whether each cell is empty or NaN."""

    def _shows_decimals(self, place: int) -> bool:
        """Whether the table's other numbers show that this column's mark is a decimal one."""
        return False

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

    def _cell_name(self, row: int | np.integer[Any], place: int) -> str:
        return self._header[place]

    def _check_no_error(self, place: int, column: Column) -> None:
        texts = () if column.labels.are_integers else map(str, column.labels)
        if codes := [code for code, text in enumerate(texts) if _CELL_ERROR.fullmatch(text)]:
            row = np.isin(column.codes, codes).argmax()
            cause = f"{self._cell_name(row, place)} is {_explained(column[row])}"
            raise self.origin.error(row, cause)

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
        self._check_no_error(self._place(name), column)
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
        texts = map(str, column.labels)
        meant = [bool(_AMOUNT.fullmatch(text) or _CELL_ERROR.fullmatch(text)) for text in texts]
        return bool(2 * np.array([*meant, False])[column.codes].sum() > filled)

    def has_flags(self, name: str) -> bool:
        """Whether a column is there, and says false somewhere, or else nothing but true."""
        if name not in self:
            return False
        truths = {truth(label) for label in self.optional_labels(name).labels}
        return False in truths or truths == {True}

    def optional_numbers(self, name: str) -> Floats:
        """With NaN for each cell that is not one."""
        return self._numbers([self._place(name)]).ravel()

    def has_fractions(self, name: str) -> bool:
        return bool((np.modf(self.optional_numbers(name))[0] ** 2 > 0).any())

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
            cells = self._labels(places[column])
            self._check_no_error(places[column], cells)
            cell = cells[row]
            if _GROUPED.fullmatch(str(cell)):
                advice = "; it may have a thousands separator, so save the file without those"
            elif np.isfinite(values[:, column]).any():
                advice = ""
            found = "empty or NaN" if cell is None else repr(cell)
            name = self._header[places[column]]
            raise self.origin.error(row, f"{name} is {found}, not a finite number{advice}")
        self._check_no_thousands(places, values)
        return values

    def _check_no_thousands(self, places: Sequence[int], values: Floats) -> None:
        """Refuse 1.200 among numbers such as 900, where nothing shows that it is not 1200."""
        sizes = np.abs(values[:1000])  # enough to clear most columns
        may = ((sizes < 1000) & ((sizes >= 1) | (sizes == 0))).all(axis=0)
        columns = np.flatnonzero(
            may & ((values.max(axis=0) > 1) | (values.min(axis=0) < -1))
        ).tolist()
        found = self._decimals([places[column] for column in columns])
        for column, decimals in zip(columns, found.T, strict=True):
            sizes, marked = np.abs(values[:, column]), decimals == 3
            plain = sizes[decimals == 0]
            if not (len(plain) and marked.any() and (marked | (decimals == 0)).all()):
                continue
            if sizes.max() >= 1000 or sizes[marked].min() < 1 or (plain % 1).any():
                continue
            # What writes 900 without decimals writes no 1.200; and 1.234 is nearer to 900 as 1234.
            doubtful = marked & (np.rint(sizes * 1000) % 10 == 0) & (plain.max() >= 10)
            doubtful |= marked & (plain.max() > sizes * 1000**0.5) & (not self._typed)
            if (row := first(doubtful)) is not None and not self._shows_decimals(places[column]):
                cell, value = self._labels(places[column])[row], values[row, column]
                raise self.origin.error(
                    row,
                    f"{self._cell_name(row, places[column])} is {cell}, among whole numbers such "
                    f"as {plain.max():g}, so it may have a thousands separator; save the file "
                    f"without those or, if it is {value:g}, write {cell}0",
                )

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

    def flags(self, name: str, advice: str = "") -> Bools:
        """A true-or-false column; false where it is empty or absent."""
        column = self.optional_labels(name)
        truths = [*map(truth, column.labels), False]
        if (row := first(np.array([said is None for said in truths])[column.codes])) is not None:
            cause = f"{name} is {column[row]!r}; write true or false, 1 or 0{advice}"
            raise self.origin.error(row, cause)
        return np.array(truths)[column.codes]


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

    def _decimals(self, places: Sequence[int]) -> Floats:
        decimals = np.zeros((len(self), len(places)))
        for column, cells in enumerate(self._columns[place] for place in places):
            if cells.dtype.kind in "OU":
                texts = (cell.strip() if isinstance(cell, str) else "" for cell in cells.tolist())
                decimals[:, column] = [len(text.partition(".")[2]) for text in texts]
        return decimals

    def _blank(self, place: int) -> Bools:
        cells = self._columns[place]
        return np.isnan(cells) if cells.dtype.kind == "f" else ~Column.of(cells).filled


def truth(label: object) -> bool | None:
    return _TRUTH.get(without_fraction(str(label).casefold()))


def _explained(error: object) -> str:
    if error == UNSAVED:
        return "a formula with no saved value; open the file in a spreadsheet program and save it"
    return f"{error}, a spreadsheet's error; mend it, or delete its row"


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
