"""Reading and writing CSV and its relatives."""

import csv
import io
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Floats, first
from trodden._core.errors import InputError, listing
from trodden._core.files import PathLike
from trodden.data.labels import Column, Label
from trodden.data.table import Origin, Table, folded

Columns: TypeAlias = Mapping[str, Column | NDArray[Any]]

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines
_ROWS_PER_WRITE = 100_000
_LAST_ROW = "the end of the file"
_TOO_MANY_CELLS = "there are more cells than the header has names (is a separator unquoted?)"
_OPEN_QUOTE = "a quotation mark is not closed, or text follows it within the cell"
# Text that a spreadsheet would run. It is written behind an apostrophe, which reading takes off.
_FORMULA = re.compile(r"'*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?")


class DelimitedTable(Table):
    """A text table, whose header is the first line that has the required names.

    DuckDB parses it strictly, with nothing left to its guesses: they take a row that starts with
    "#" for a comment, and turn the label 007 into 7.
    """

    def __init__(self, path: PathLike, required: Sequence[str]) -> None:
        import duckdb

        text = _read_text(path)
        lines = text.split("\n", _HEADER_WITHIN)
        header_row, self._separator, header = _find_header(path, lines[:_HEADER_WITHIN], required)
        self._database = _engine(os.getpid()).cursor()  # its temporary tables go with it
        self._database.execute("SET enable_progress_bar = false")
        try:
            self._load(text, header_row, len(header))
        except duckdb.Error as error:
            raise InputError(_parse_failure(path, str(error))) from error
        # DuckDB lets a quotation mark that is never closed swallow the rest of the file.
        last = self._database.sql("SELECT coalesce(max(rowid), -1) FROM cells").fetchall()[0][0]
        if not self._any(f"rowid = {last} AND c0 = '{_LAST_ROW}'"):
            raise InputError(f"{path}, row {max(last, 0) + header_row + 1}: {_OPEN_QUOTE}")
        self._database.execute(f"DELETE FROM cells WHERE rowid = {last}")
        cells = ", ".join(f"c{place}" for place in range(len(header) + 1))
        self._filled = f"cells WHERE coalesce({cells}) IS NOT NULL"
        rows = self._fetch("rowid") + header_row + 1
        super().__init__(Origin(str(path), rows), header)
        named = max(place for place, name in enumerate(header) if name.strip()) + 1
        beyond = " OR ".join(f"c{place} IS NOT NULL" for place in range(named, len(header) + 1))
        if (row := first(self._fetch(beyond))) is not None:
            raise self.origin.error(row, _TOO_MANY_CELLS)

    def _load(self, text: str, header_row: int, width: int) -> None:
        names = [f"c{place}" for place in range(width + 1)]  # one spare, to notice overlong rows
        types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
        cells = ", ".join(f"nullif(trim({name}), '') AS {name}" for name in names)
        body = text.split("\n", header_row)[header_row:] or [""]
        with tempfile.TemporaryDirectory() as folder:
            # The copy has one kind of line end, and no empty lines to put the row numbers out.
            copy = Path(folder, "rows.csv")
            filled = ("\n" * header_row + body[0]).replace("\n\n", "\n \n").replace("\n\n", "\n \n")
            copy.write_text(f" {filled}\n{_LAST_ROW}\n", encoding="utf-8", newline="")
            self._database.execute(
                f"""CREATE TEMP TABLE cells AS SELECT {cells} FROM read_csv(?, auto_detect = false,
                header = false, skip = {header_row}, delim = ?, quote = '"', escape = '"',
                columns = {{{types}}}, null_padding = true, parallel = {'"' not in text})""",
                [str(copy), self._separator],
            )

    def _fetch(self, expression: str) -> Any:
        return self._database.sql(f"SELECT {expression} AS x FROM {self._filled}").fetchnumpy()["x"]

    def _any(self, condition: str) -> bool:
        return bool(self._database.sql(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall())

    def _labels(self, place: int) -> Column:
        cell = f"c{place}"
        if not self._any(f"try_cast({cell} AS BIGINT)::VARCHAR IS DISTINCT FROM {cell}"):
            integers = np.ma.asarray(self._fetch(f"{cell}::BIGINT"))
            filled = Column.of(integers.compressed())
            codes = Column.empty(len(self)).codes.copy()
            codes[~np.ma.getmaskarray(integers)] = filled.codes
            return Column(filled.labels, codes)
        self._database.execute(
            f"""CREATE TEMP TYPE IF NOT EXISTS {cell}_text AS
            ENUM (SELECT DISTINCT coalesce({cell}, '') FROM cells)"""
        )
        texts = self._database.sql(f"SELECT enum_range(NULL::{cell}_text)").fetchall()[0][0]
        places = self._fetch(f"enum_code(coalesce({cell}, '')::{cell}_text)")
        return Column.of_distinct([_unescaped(text) for text in texts], places)

    def _numbers(self, place: int) -> Floats:
        cell = f"replace(c{place}, '\N{MINUS SIGN}', '-')"
        if self._has_decimal_commas(f"c{place}"):
            # A point among decimal commas may mark thousands, so it must fail as a number.
            cell = f"translate({cell}, ',.', '.?')"
        values: Floats = self._fetch(f"coalesce(try_cast({cell} AS DOUBLE), 'NaN'::DOUBLE)")
        return values.copy()

    def _has_decimal_commas(self, cell: str) -> bool:
        comma = f"contains({cell}, ',')"
        if self._separator == ";":
            return self._any(comma)
        thousands = f"regexp_full_match({cell}, '[+-]?[1-9][0-9]{{0,2}}(,[0-9]{{3}})+(\\..*)?')"
        return self._any(f"{comma} AND NOT {thousands}")


@cache
def _engine(process: int) -> Any:
    """One in-memory database per process, since starting one takes longer than a small file."""
    import duckdb

    return duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": ""})


def _read_text(path: PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        row = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, row {row}: not UTF-8 text; save it as CSV in UTF-8") from error


def _find_header(
    path: PathLike, lines: list[str], required: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The row number, separator and cells of the line that has the most required names."""
    closest: tuple[tuple[int, bool], int, str, list[str]] | None = None
    for row, line in enumerate(lines, 1):
        if not line.strip():
            continue
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            found = len({folded(cell) for cell in cells} & set(required))
            if found == len(required) and len(cells) > 1:
                return row, separator, cells
            if closest is None or (found, len(cells) > 1) > closest[0]:
                closest = (found, len(cells) > 1), row, separator, cells
    if closest is None:
        raise InputError(f"{path}: the file is empty")
    _, row, _, cells = closest
    raise InputError(
        f"{path}: no header row has the columns {listing(required)} among others, separated by "
        f"commas, semicolons, tabs or bars; row {row} has {listing([c[:40] for c in cells], 12)}"
    )


def _parse_failure(path: PathLike, report: str) -> str:
    row = re.search(r"on Line: (\d+)", report)
    if "Expected Number of Columns" in report:
        cause = _TOO_MANY_CELLS
    elif "quote" in report:
        cause = _OPEN_QUOTE
    else:
        cause = report.splitlines()[0]
    return f"{path}, row {row[1]}: {cause}" if row else f"{path}: {cause}"


def _unescaped(text: str) -> str:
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
    """Write CSV in which labels stay text when a spreadsheet opens it."""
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
            spellings[name][array[part]] if name in spellings else map(str, array[part].tolist())
            for name, array in arrays.items()
        ]
        stream.write("\n".join(map(",".join, zip(*cells, strict=True))) + "\n")
