"""The user's own names for states, actions and episodes, and the integer codes used for them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Bools, Ints, ReadOnlyArrays, distinct
from trodden._core.errors import InputError, suggestion

Label: TypeAlias = int | str

MISSING = -1
_CODE = np.int32  # of a column as read; `recoded` gives codes wide enough for arithmetic

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,29}")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+([eE][+-][0-9]{2})?|[eE]\+0[0-9])")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.000")


def as_label(cell: Any) -> Label | None:
    """The label that a cell stands for, or None if it is empty."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", str(cell).strip()) or None
    if isinstance(cell, bool | np.bool_):
        return str(cell)
    if isinstance(cell, int | np.integer):
        return int(cell)
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return int(cell)  # one empty cell turns a frame's integers into floats
    return None if str(cell) in ("None", "nan", "<NA>", "NaT") else str(cell)


def folded(name: object) -> str:
    """A column's name without its letter case and surrounding spaces."""
    return str(as_label(str(name)) or "").casefold()


def without_fraction(text: str) -> str:
    """3 for 3.0 or 3.000e+00, which is how whole numbers are saved from an array of floats."""
    whole = _FLOAT.fullmatch(text) and (number := Decimal(text)) == int(number)
    return str(int(number)) if whole else text


def _rank(text: str) -> tuple[float, str]:
    """Numbers by their value, and then other text."""
    if _INTEGER.fullmatch(text):
        return int(text), text
    return float(text) if _FLOAT.fullmatch(text) else np.inf, text


def _spelt_alike(labels: list[Label | None]) -> list[Label | None]:
    """Where a whole number is there as both 3 and 3.0, all are integers. 3.000 may be 3000."""
    floats = [text for text in labels if isinstance(text, str) and _FLOAT.fullmatch(text)]
    plain = {text: without_fraction(text) for text in floats if not _THOUSANDS.fullmatch(text)}
    texts = set(map(str, labels)) if plain else set()
    if len({plain.get(text, text) for text in texts}) == len(texts):
        return labels
    spelt = [plain.get(str(label), label) for label in labels]
    whole = all(label is None or _INTEGER.fullmatch(str(label)) for label in spelt)
    return [int(label) if whole and label is not None else label for label in spelt]


@dataclass(frozen=True, eq=False, repr=False)
class Labels(ReadOnlyArrays):
    """Distinct labels in sorted order, so that no result depends on the order of a file's rows.

    Labels are compared by their text: 7 and "7" are one label, and "007" is another.
    """

    values: NDArray[Any]  # int64 where all are integers that fit, otherwise objects

    @classmethod
    def of(cls, labels: Iterable[Label]) -> "Labels":
        by_text = {str(label): label for label in labels}
        values = [by_text[text] for text in sorted(by_text, key=_rank)]
        fit = all(isinstance(value, int) and abs(value) < 2**63 for value in values)
        return cls(np.array(values, dtype=np.int64 if fit else object))

    @classmethod
    def range(cls, count: int) -> "Labels":
        return cls(np.arange(count))

    @classmethod
    def of_plain(cls, plain: Any) -> "Labels":
        return cls(np.array(plain, dtype=object) if isinstance(plain, list) else plain)

    def plain(self) -> Any:
        """As a model file holds them."""
        return self.values if self.are_integers else list(self)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Label]:
        return iter(self.values.tolist())

    def __getitem__(self, code: int | np.integer[Any]) -> Label:
        return self.values.item(int(code))

    def __repr__(self) -> str:
        return f"Labels({np.array2string(self.values, separator=', ', threshold=20)})"

    @property
    def are_integers(self) -> bool:
        return bool(self.values.dtype != object)

    @cached_property
    def _codes(self) -> dict[str, int]:
        exact = {str(label): code for code, label in enumerate(self)}
        if self.are_integers:
            return exact
        return {without_fraction(text): code for text, code in exact.items()} | exact

    def code(self, label: object) -> int:
        """The code of one label, or MISSING. Failing an exact match, 3.0 matches 3."""
        label = as_label(label)
        if label is None:
            return MISSING
        code = self._codes.get(str(label))
        return self._codes.get(without_fraction(str(label)), MISSING) if code is None else code

    def known(self, kind: str, label: object, source: str) -> int:
        """The code of a label that must be here."""
        if (code := self.code(label)) == MISSING:
            raise InputError(f"{source} has no {kind} {label!r}{self.hint(label)}")
        return code

    def codes(self, other: "Labels") -> Ints:
        """The code here of each of the other labels, or MISSING."""
        if self.are_integers and other.are_integers and len(self):
            places = np.searchsorted(self.values, other.values).clip(max=len(self) - 1)
            return np.where(self.values[places] == other.values, places, MISSING)
        return np.array([self.code(label) for label in other], dtype=np.int64)

    def union(self, other: "Labels") -> "Labels":
        new = other.values[self.codes(other) == MISSING]
        if not len(new):
            return self
        if self.are_integers and other.are_integers:
            return Labels(np.sort(np.concatenate([self.values, new])))
        return Labels.of([*self, *new.tolist()])

    def hint(self, label: object) -> str:
        """A suggestion for a label that is not among these. A near number is no typing slip."""
        return "" if self.are_integers else suggestion(label, self)


@dataclass(frozen=True, eq=False)
class Column(ReadOnlyArrays):
    """One label per row, as codes into `labels`; an empty cell has the code MISSING."""

    labels: Labels
    codes: Ints

    @classmethod
    def of(cls, cells: NDArray[Any]) -> "Column":
        if cells.dtype.kind == "i":
            values, codes = distinct(cells, _CODE)
            return cls(Labels(values.astype(np.int64)), codes)
        places: dict[Any, int] = {}
        found = [places.setdefault(cell, len(places)) for cell in cells.tolist()]
        return cls.of_distinct(list(places), np.array(found, dtype=np.int64))

    @classmethod
    def of_distinct(cls, cells: Sequence[Any], places: Ints) -> "Column":
        """The column whose rows are `cells[places]`."""
        named = _spelt_alike([as_label(cell) for cell in cells])
        labels = Labels.of(label for label in named if label is not None)
        code = {str(label): code for code, label in enumerate(labels)}
        codes = [MISSING if label is None else code[str(label)] for label in named]
        return cls(labels, np.array(codes, dtype=_CODE)[places])

    @classmethod
    def with_gaps(cls, cells: NDArray[Any], filled: Bools) -> "Column":
        """The column that has these cells in its filled rows."""
        present, codes = cls.of(cells), np.full(len(filled), MISSING, dtype=_CODE)
        codes[filled] = present.codes
        return cls(present.labels, codes)

    @classmethod
    def join(cls, parts: Sequence["Column"]) -> "Column":
        labels = reduce(Labels.union, [part.labels for part in parts])
        return cls(labels, np.concatenate([part.recoded(labels) for part in parts]))

    @classmethod
    def empty(cls, rows: int) -> "Column":
        return cls(Labels.range(0), np.broadcast_to(_CODE(MISSING), rows))

    def __getitem__(self, row: int | np.integer[Any]) -> Label | None:
        return None if self.codes[row] == MISSING else self.labels[self.codes[row]]

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def filled(self) -> Bools:
        return self.codes != MISSING

    def take(self, rows: NDArray[Any] | slice) -> "Column":
        return Column(self.labels, self.codes[rows])

    def recoded(self, labels: Labels) -> Ints:
        """Each row's code among other labels; MISSING if it is empty or not among them."""
        return np.append(labels.codes(self.labels), MISSING)[self.codes]

    def cells(self) -> NDArray[Any]:
        """Each row's label, or None."""
        if self.filled.all():
            return self.labels.values[self.codes]
        return np.array([*self.labels, None], dtype=object)[self.codes]
