"""Columns on their way out: as arrays, or as CSV in which labels stay text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trodden._core.files import PathLike, replacing
from trodden.data.labels import Column, Label

Columns: TypeAlias = Mapping[str, Column | NDArray[Any]]

_ROWS_PER_WRITE = 100_000
# Text that a spreadsheet would run. It is written behind an apostrophe, which reading takes off.
_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?")


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(label: Label) -> str:
    text = str(label)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    line = io.StringIO()
    csv.writer(line).writerow([text])
    return line.getvalue().removesuffix("\r\n")


def plain_columns(columns: Columns) -> dict[str, NDArray[Any]]:
    """The columns as arrays of the user's own, ready for a data frame."""
    return {name: c.cells() if isinstance(c, Column) else c.copy() for name, c in columns.items()}


def write_columns(stream: IO[str], columns: Columns) -> None:
    spellings = {
        name: np.array([*map(str if c.labels.are_integers else _cell, c.labels), ""], dtype=object)
        for name, c in columns.items()
        if isinstance(c, Column)
    }
    arrays = {name: c.codes if isinstance(c, Column) else c for name, c in columns.items()}
    stream.write(",".join(map(_cell, columns)) + "\n")
    for start in range(0, len(next(iter(arrays.values()))), _ROWS_PER_WRITE):
        part = slice(start, start + _ROWS_PER_WRITE)
        cells = [
            spellings[name][array[part]] if name in spellings else _numbers(array[part])
            for name, array in arrays.items()
        ]
        stream.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")


def _numbers(array: NDArray[Any]) -> Iterable[str]:
    """NaN is an empty cell."""
    return ("" if cell != cell else str(cell) for cell in array.tolist())


def write_table(path: PathLike, columns: Columns) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        write_columns(stream, columns)
