"""Columns on their way out: as arrays, or as CSV in which labels stay text in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trodden._core.errors import InputError
from trodden._core.files import TABLE, PathLike, replacing
from trodden.data.labels import Column, Label
from trodden.data.parquet import is_parquet, write_parquet

Columns: TypeAlias = Mapping[str, Column | NDArray[Any]]

_ROWS_PER_WRITE = 100_000
_FORMAT = re.compile(r"\.(7z|[a-z][a-z0-9]*)")  # unlike the end of ridge-0.5
_TEXT = (".csv", ".tsv", ".txt", ".dat", ".out", ".tmp")
# Text that a spreadsheet would run. It is written behind an apostrophe, which reading takes off.
_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?")


def unescaped(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cell(label: Label, separator: str) -> str:
    text = str(label)
    if _FORMULA.match(text) and not _NUMBER.fullmatch(text):
        text = f"'{text}"
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow([text])
    return line.getvalue().removesuffix("\r\n")


def plain_columns(columns: Columns) -> dict[str, NDArray[Any]]:
    """The columns as arrays of the user's own, ready for a data frame."""
    return {name: c.cells() if isinstance(c, Column) else c.copy() for name, c in columns.items()}


def write_columns(stream: IO[str], columns: Columns, separator: str = ",") -> None:
    cell = partial(_cell, separator=separator)
    spellings = {
        name: np.array([*map(str if c.labels.are_integers else cell, c.labels), ""], dtype=object)
        for name, c in columns.items()
        if isinstance(c, Column)
    }
    arrays = {name: c.codes if isinstance(c, Column) else c for name, c in columns.items()}
    stream.write(separator.join(map(cell, columns)) + "\n")
    for start in range(0, len(next(iter(arrays.values()))), _ROWS_PER_WRITE):
        part = slice(start, start + _ROWS_PER_WRITE)
        cells = [
            spellings[name][array[part]] if name in spellings else _numbers(array[part])
            for name, array in arrays.items()
        ]
        stream.write("\n".join(map(separator.join, zip(*cells, strict=True))) + "\n")


def _numbers(array: NDArray[Any]) -> Iterable[str]:
    """NaN is an empty cell."""
    return ("" if cell != cell else str(cell) for cell in array.tolist())


def check_table_name(path: PathLike, others: Sequence[str] = ()) -> None:
    """CSV under the name of another format would open nowhere. The caller writes `others`."""
    suffix = Path(path).suffix.lower()
    if _FORMAT.fullmatch(suffix) and suffix not in (*_TEXT, *others) and not is_parquet(path):
        raise InputError(f"{path}: {suffix} is not written; use .csv, .tsv or .parquet")


def write_table(path: PathLike, columns: Columns) -> None:
    """Parquet or TSV if the name says so, and otherwise CSV."""
    check_table_name(path)
    if is_parquet(path):
        write_parquet(path, columns)
        return
    separator = "\t" if Path(path).suffix.lower() == ".tsv" else ","
    with replacing(path, TABLE) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        write_columns(file, columns, separator)


def write_rows(
    path: PathLike, rows: Sequence[Mapping[str, Any]], names: Iterable[str] = ()
) -> None:
    """Rows that all have the same keys. `names` is the header if there are none."""
    columns = {name: np.array([row[name] for row in rows]) for name in (rows[0] if rows else names)}
    write_table(path, {k: Column.of(c) if c.dtype.kind == "U" else c for k, c in columns.items()})
