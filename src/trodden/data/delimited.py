"""Reading CSV and its relatives."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from trodden._core.arrays import first
from trodden._core.errors import EmptyError, InputError
from trodden._core.files import PathLike
from trodden._core.scratch import copying, scratch_file
from trodden.data.headers import HEADER_WITHIN, Kind
from trodden.data.sql_table import SqlTable, connection, quoted
from trodden.data.table import Origin
from trodden.data.writing import unescaped

_SEPARATORS = ",;\t|"
_BLOCK = 1 << 22  # characters
_HELD_IN_MEMORY = 1 << 23  # bytes; a larger file's cells would take more room than its arrays
_IN_PLACE = "FORMAT parquet, USE_TMP_FILE false"
_QUICK_TO_WRITE = "COMPRESSION uncompressed, WRITE_BLOOM_FILTER false"
_HEADER_LINES = 20
_LAST_ROW = "the end of the file"
_TOO_MANY_CELLS = "there are more cells than the header has names (is a separator unquoted?)"
_OPEN_QUOTE = "a quotation mark is not closed, or text follows it within the cell"
_EMPTY_LINE = re.compile(r"^\n", re.MULTILINE)


class DelimitedTable(SqlTable):
    """A text table, whose header is the first line that has the required names.

    DuckDB parses it strictly, with nothing left to its guesses: they take a row that starts with
    "#" for a comment, and turn the label 007 into 7.
    """

    def __init__(self, name: str, blocks: Iterator[str], kind: Kind, typed: bool = False) -> None:
        """`blocks` is the text, in runs of whole lines. `typed` text was made from real cells."""
        self._database = connection()
        lines = next(blocks, "").split("\n", HEADER_WITHIN)
        header = _find_header(name, lines[:HEADER_WITHIN], kind)
        self._separator, self._kinds = header.separator, ["VARCHAR"] * (len(header.cells) + 1)
        below = "\n".join(lines[header.row + header.lines - 1 :])
        with copying(name):
            copy = scratch_file(self)
            marks = self._copy(chain([f"{header.separator}\n" * header.row, below], blocks), copy)
            self._load(name, header, copy, marks, typed)
        copy.write_bytes(b"")
        rows = self._fetch(f"(row + {header.row + 1})::INT")
        super().__init__(Origin(name, rows), header.cells, kind)
        if not typed and (row := first(self._fetch("overflows"))) is not None:
            raise self.origin.error(row, _TOO_MANY_CELLS)

    def _copy(self, blocks: Iterator[str], copy: Path) -> set[str]:
        """Write the rows with no empty lines, which DuckDB would skip.

        Returns which of a quotation mark, a comma and some kind of space they may have.
        """
        marks: set[str] = set()
        with copy.open("w", encoding="utf-8", newline="") as file:
            for block in blocks:
                has_gaps = "\n\n" in block or block.startswith("\n")
                marks.update(mark for mark in '", ' if mark in block)
                marks.update(" " * (has_gaps or not block.isascii()))
                file.write(_EMPTY_LINE.sub(" \n", block) if has_gaps else block)
            file.write(("" if block[-1:] in "\n" else "\n") + f"{_LAST_ROW}\n")
        in_cells = "," in marks and ('"' in marks or self._separator != ",")
        self._commas = in_cells or self._separator == ";"
        return marks

    def _load(self, name: str, header: "_Header", copy: Path, marks: set[str], typed: bool) -> None:
        """Make the view `cells` of the rows that are not empty, keeping their row numbers."""
        import duckdb

        cells = [f"c{place}" for place in range(len(self._kinds))]  # one spare, for overflow
        names = [(f"c{n}", text.strip()) for n, text in enumerate(header.cells) if text.strip()]
        named = int(names[-1][0][1:]) + 1
        # A note beside a sheet's table is no row; nor is a code fence, or the header over again.
        others = ", ".join(cells[1 : named if typed else None] or ["NULL"])
        again = " AND ".join(f"{cell} = {quoted(text)}" for cell, text in names[:3])
        empty = f"coalesce(nullif(c0, '```'), {others}) IS NULL"
        empty += f" OR coalesce({again}, false)" * (len(names) > 2)
        types = ", ".join(f"{cell}: 'VARCHAR'" for cell in cells)
        # DuckDB cannot read in parallel if a quoted cell has a line break.
        parsed = f"""read_csv({quoted(copy)}, delim = {quoted(self._separator)}, quote = '"',
            escape = '"', auto_detect = false, header = false, skip = {header.row},
            columns = {{{types}}}, null_padding = true, parallel = {'"' not in marks},
            buffer_size = {_BLOCK})"""
        for tidy in ("trim({})", "nullif({}, '')") if " " in marks else ():
            parsed = (
                f"(SELECT {', '.join(f'{tidy.format(c)} AS {c}' for c in cells)} FROM {parsed})"
            )
        rows = f"""SELECT *, coalesce({", ".join(cells[named:])}) IS NOT NULL AS overflows,
            {empty} AS empty, c0 = '{_LAST_ROW}' AS last FROM {parsed}"""
        try:
            if copy.stat().st_size <= _HELD_IN_MEMORY:
                self._database.execute(f"CREATE TEMP TABLE parsed AS {rows}")
                stored = "SELECT rowid AS row, * FROM parsed"
            else:
                spilled = quoted(scratch_file(self))
                # Each column's dictionary takes room for its limit at once.
                options = f"""ROW_GROUP_SIZE {max(2**19 // len(cells), 2048)},
                    DICTIONARY_SIZE_LIMIT {50_000 // len(cells)}, {_QUICK_TO_WRITE}, {_IN_PLACE}"""
                # With more threads, DuckDB would hold all the rows to keep them in order.
                connection(threads=1).execute(f"COPY ({rows}) TO {spilled} ({options})")
                stored = f"SELECT file_row_number AS row, * FROM read_parquet({spilled})"
        except duckdb.IOException:
            raise  # the copy's fault, not the file's
        except duckdb.Error as error:
            raise InputError(_parse_failure(name, str(error))) from error
        # DuckDB lets a quotation mark that is never closed swallow the rest of the file.
        ends = f"SELECT max(row), max(row) FILTER (last) FROM ({stored})"
        end, marked = self._query(ends, "fetchone")
        if marked is None or marked != end:
            row = 1 + _rows_before_open_quote(copy, self._separator)
            raise InputError(f"{name}, row {row}: {_OPEN_QUOTE}")
        self._database.execute(
            f"CREATE TEMP VIEW cells AS SELECT * FROM ({stored}) WHERE NOT empty AND row < {end}"
        )

    def _label(self, text: str) -> str:
        return unescaped(text)


def text_blocks(path: PathLike) -> Iterator[str]:
    """A file's text in runs of whole lines, with one kind of line end."""
    opener, rows = gzip.open if Path(path).suffix.lower() == ".gz" else open, 1
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            while block := file.read(_BLOCK) + file.readline():
                block.encode()  # which finds the place of a wrong byte
                yield block
                rows += block.count("\n")
    except UnicodeEncodeError as error:
        rows += block.count("\n", 0, error.start)
        raise InputError(f"{path}, row {rows}: not UTF-8 text; save it as CSV in UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {cause}") from error


class _Header(NamedTuple):
    likeness: tuple[int, int, int]
    row: int
    lines: int  # more than one if a name has a line break
    separator: str
    cells: list[str]


def _find_header(name: str, lines: list[str], kind: Kind) -> _Header:
    """The first row among those most like one, since a title may say "State" too."""
    filled = [row for row, line in enumerate(lines, 1) if line.strip()]
    if not filled:
        raise EmptyError(f"{name}: the file is empty")
    found: list[_Header] = []
    for row in filled:
        line = lines[row - 1]
        if not (kind.may_be_header(line) or line.count('"') % 2 or row in filled[:5]):
            continue
        for separator in sorted(_SEPARATORS, key=line.count, reverse=True):
            following = (f"{line}\n" for line in lines[row - 1 : row + _HEADER_LINES])
            reader = csv.reader(following, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells = next(reader)
                found.append(_Header(kind.likeness(cells), row, reader.line_num, separator, cells))
    best = max(found, key=lambda header: header.likeness, default=None)
    if best is None or best.likeness[0] < len(kind.required):
        row, cells = (best.row, best.cells) if best else (filled[0], [])
        hint = "" if len(cells) > 1 else " (cells are parted by commas, semicolons, tabs or bars)"
        raise kind.no_header(name + hint, row, cells)
    return best


def _rows_before_open_quote(path: Path, separator: str) -> int:
    rows = 0
    with suppress(csv.Error), path.open(encoding="utf-8", newline="") as file:
        for _ in csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True):
            rows += 1
    return rows


def _parse_failure(name: str, report: str) -> str:
    row = re.search(r"on Line: (\d+)", report)
    if "Expected Number of Columns" in report:
        cause = _TOO_MANY_CELLS
    elif "quote" in report:
        cause = _OPEN_QUOTE
    else:
        cause = report.splitlines()[0]
    return f"{name}, row {row[1]}: {cause}" if row else f"{name}: {cause}"
