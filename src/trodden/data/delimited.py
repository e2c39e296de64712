"""Reading CSV and its relatives."""

import csv
import os
import re
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, first
from trodden._core.errors import EmptyError, InputError, listing
from trodden._core.files import PathLike
from trodden.data.labels import Column, folded
from trodden.data.table import Origin, Table
from trodden.data.writing import unescaped

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines
_LAST_ROW = "the end of the file"
_TOO_MANY_CELLS = "there are more cells than the header has names (is a separator unquoted?)"
_OPEN_QUOTE = "a quotation mark is not closed, or text follows it within the cell"
_EMPTY_LINE = re.compile(r"\n(?=\n)")


class DelimitedTable(Table):
    """A text table, whose header is the first line that has the required names.

    DuckDB parses it strictly, with nothing left to its guesses: they take a row that starts with
    "#" for a comment, and turn the label 007 into 7.
    """

    def __init__(self, path: PathLike, required: Sequence[str]) -> None:
        self._database = _engine(os.getpid()).cursor()  # its temporary tables go with it
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, "rows.csv")
            header_row, header, quoted = self._copy(path, required, copy)
            self._load(path, header_row, copy, quoted)
        super().__init__(Origin(str(path), self._fetch(f"(rowid + {header_row + 1})::INT")), header)
        named = max(place for place, name in enumerate(header) if name.strip()) + 1
        beyond = f"coalesce({', '.join(self._cells[named:])}) IS NOT NULL"
        if (row := first(self._fetch(beyond))) is not None:
            raise self.origin.error(row, _TOO_MANY_CELLS)

    def _copy(
        self, path: PathLike, required: Sequence[str], copy: Path
    ) -> tuple[int, list[str], bool]:
        """Write the rows with one kind of line end, and no empty lines, which DuckDB would skip.

        Returns the header's row number and cells, and whether any row has a quotation mark.
        """
        text = _read_text(path)
        lines = [line[1] for line in islice(re.finditer(r"(.*)\n?", text), _HEADER_WITHIN)]
        header_row, self._separator, header = _find_header(path, lines, required)
        self._cells = [f"c{place}" for place in range(len(header) + 1)]  # one spare, for overflow
        needs_quotes = self._separator == "," and '"' not in text
        self._may_have_decimal_commas = self._separator == ";" or ("," in text and not needs_quotes)
        text = text[sum(map(len, lines[:header_row])) + header_row - 1 :]  # from the header's end
        with copy.open("w", encoding="utf-8", newline="") as file:
            file.writelines([" \n" * (header_row - 1), " ", _EMPTY_LINE.sub("\n ", text)])
            file.write(f"\n{_LAST_ROW}\n")
        return header_row, header, '"' in text

    def _load(self, path: PathLike, header_row: int, copy: Path, quoted: bool) -> None:
        """Fill the table `cells` with the rows that are not empty, keeping their row numbers."""
        import duckdb

        types = ", ".join(f"{cell}: 'VARCHAR'" for cell in self._cells)
        trimmed = ", ".join(f"nullif(trim({cell}), '') AS {cell}" for cell in self._cells)
        parallel = not quoted  # which DuckDB cannot be if a quoted cell has a line break
        try:
            self._database.execute("SET enable_progress_bar = false")
            self._database.execute(
                f"""CREATE TEMP TABLE cells AS SELECT {trimmed} FROM read_csv(?, delim = ?,
                auto_detect = false, header = false, skip = {header_row}, columns = {{{types}}},
                quote = '"', escape = '"', null_padding = true, parallel = {parallel})""",
                [str(copy), self._separator],
            )
        except duckdb.Error as error:
            raise InputError(_parse_failure(path, str(error))) from error
        # DuckDB lets a quotation mark that is never closed swallow the rest of the file.
        last = "rowid = (SELECT max(rowid) FROM cells)"
        if not self._any(f"{last} AND c0 = '{_LAST_ROW}'"):
            row = 1 + _rows_before_open_quote(copy, self._separator)
            raise InputError(f"{path}, row {row}: {_OPEN_QUOTE}")
        empty = f"coalesce({', '.join(self._cells)}) IS NULL"
        self._database.execute(f"DELETE FROM cells WHERE {last} OR {empty}")

    def _fetch(self, expression: str) -> Any:
        return self._database.sql(f"SELECT {expression} AS x FROM cells").fetchnumpy()["x"]

    def _any(self, condition: str) -> bool:
        return bool(self._database.sql(f"SELECT 1 FROM cells WHERE {condition} LIMIT 1").fetchall())

    def _labels(self, place: int) -> Column:
        cell = f"c{place}"
        for kind in ("INT", "BIGINT"):  # the first needs half the memory
            if not self._any(f"try_cast({cell} AS {kind})::VARCHAR IS DISTINCT FROM {cell}"):
                integers = np.ma.asarray(self._fetch(f"{cell}::{kind}"))
                if not np.ma.is_masked(integers):
                    return Column.of(integers.data)
                return Column.with_gaps(integers.compressed(), ~np.ma.getmaskarray(integers))
        self._database.execute(
            f"""CREATE TEMP TYPE IF NOT EXISTS {cell}_text AS
            ENUM (SELECT DISTINCT coalesce({cell}, '') FROM cells)"""
        )
        texts = self._database.sql(f"SELECT enum_range(NULL::{cell}_text)").fetchall()[0][0]
        places = self._fetch(f"enum_code(coalesce({cell}, '')::{cell}_text)")
        return Column.of_distinct([unescaped(text) for text in texts], places)

    def _numbers(self, places: Sequence[int]) -> Floats:
        numbers: list[str] = []
        for place in places:
            text = f"replace(c{place}, '\N{MINUS SIGN}', '-')"
            if self._may_have_decimal_commas and self._has_decimal_commas(f"c{place}"):
                # A point among decimal commas may mark thousands, so it must fail as a number.
                text = f"translate({text}, ',.', '.?')"
            numbers.append(
                f"coalesce(try_cast({text} AS DOUBLE), 'NaN'::DOUBLE) AS x{len(numbers)}"
            )
        columns = self._database.sql(f"SELECT {', '.join(numbers)} FROM cells").fetchnumpy()
        return np.column_stack(list(columns.values()))

    def _blank(self, place: int) -> Bools:
        return self._fetch(f"coalesce(lower(c{place}), 'nan') IN ('nan', 'na')")

    def _has_decimal_commas(self, cell: str) -> bool:
        """As the column's numbers show; failing that, the file's; failing that, its separator."""
        if not self._any(f"regexp_matches({cell}, '[.,]')"):
            return False
        for cells in ([cell], self._cells):
            for mark in ",.":
                if self._any(" OR ".join(_shows_decimal_mark(other, mark) for other in cells)):
                    return mark == ","
        return self._separator == ";"


def _shows_decimal_mark(cell: str, mark: str) -> str:
    """SQL for a number in which the mark cannot be one that separates thousands."""
    return (
        f"contains({cell}, '{mark}') "
        f"AND regexp_full_match({cell}, '\\W?[0-9]*[{mark}][0-9]+([eE].*)?') "
        f"AND NOT regexp_full_match({cell}, '\\W?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}')"
    )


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
            found = sum(_is_among(name, cells) for name in required)
            if found == len(required):
                return row, separator, cells
            if closest is None or (found, len(cells) > 1) > closest[0]:
                closest = (found, len(cells) > 1), row, separator, cells
    if closest is None:
        raise EmptyError(f"{path}: the file is empty")
    _, row, _, cells = closest
    found_there = listing([cell[:40] for cell in cells], 12)
    raise InputError(
        f"{path}: no header row has the columns {listing(required)} (separated by "
        f"commas, semicolons, tabs or bars); row {row} has {found_there}"
    )


def _is_among(name: str, cells: list[str]) -> bool:
    """A required name may be several, as in "state or obs_*"."""
    patterns = name.split(" or ")
    return any(fnmatchcase(folded(cell), pattern) for cell in cells for pattern in patterns)


def _rows_before_open_quote(path: Path, separator: str) -> int:
    rows = 0
    with suppress(csv.Error), path.open(encoding="utf-8", newline="") as file:
        for _ in csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True):
            rows += 1
    return rows


def _parse_failure(path: PathLike, report: str) -> str:
    row = re.search(r"on Line: (\d+)", report)
    if "Expected Number of Columns" in report:
        cause = _TOO_MANY_CELLS
    elif "quote" in report:
        cause = _OPEN_QUOTE
    else:
        cause = report.splitlines()[0]
    return f"{path}, row {row[1]}: {cause}" if row else f"{path}: {cause}"
