"""Reading a spreadsheet: the right sheet, as the text that every table is read from."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from trodden._core.errors import EmptyError, InputError, listing, suggestion
from trodden._core.files import PathLike
from trodden.data.delimited import DelimitedTable
from trodden.data.headers import HEADER_WITHIN, Kind
from trodden.data.labels import folded
from trodden.data.table import UNSAVED

_NAME = re.compile(r"(.*\.(?:xlsx|xlsm|xlsb|xls|ods))(?:#(.*))?", re.IGNORECASE | re.DOTALL)
_EXTENT = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)([0-9]+)"')
_FORMULA = re.compile(rb"[<:]f[\s/>]")
# A cell with a formula and no value, or the value 0.
_EMPTY_FORMULA = re.compile(
    rb'<(?:\w+:)?c\s(?![^>]*t="str"[^>]*>)[^>]*?\br="([A-Z]+)([0-9]+)"[^>]*>\s*'
    rb"<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*<[^>]*>)\s*"
    rb"(?:<(?:\w+:)?v(?:\s*/>|>(0?)<[^>]*>))?\s*</(?:\w+:)?c>"
)
_MOST_CELLS, _MOST_BYTES = 100_000_000, 4 * 2**30
_ROWS_AT_ONCE = 50_000


def is_workbook(path: PathLike) -> bool:
    return bool(_NAME.fullmatch(str(path)))


class _SheetTable(DelimitedTable):
    _typed = True

    def __init__(self, name: str, sheet: Any, unsaved: dict[int, list[int]], kind: Kind) -> None:
        self._left = sheet.start[1]
        super().__init__(name, _text(_rows(sheet, unsaved)), kind, typed=True)

    def _cell_name(self, row: Any, place: int) -> str:
        letters, number = "", self._left + place + 1
        while number:
            number, letter = divmod(number - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{self._header[place]} (cell {letters}{self.origin.row_numbers[row]})"


def read_sheet(path: PathLike, kind: Kind) -> DelimitedTable:
    """The one named after a "#", or the only one with the header, or one called as its role."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    match = _NAME.fullmatch(str(path))
    assert match is not None
    file, asked = match.groups()
    try:
        _check_size(file)
        with CalamineWorkbook.from_path(file) as book:
            names = [
                sheet.name
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
                if asked or sheet.visible == SheetVisibleEnum.Visible
            ]
            if asked and folded(asked) not in map(folded, names):
                hint = suggestion(asked, names)
                raise InputError(f"{file} has no sheet {asked!r}{hint}; it has {listing(names)}")
            sheets = {
                name: book.get_sheet_by_name(
                    name, load_merged_cells=not file.lower().endswith("ods")
                )
                for name in names
                if not asked or folded(name) == folded(asked)
            }
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror or error}") from error
    except CalamineError as error:
        raise InputError(f"{file}: not a spreadsheet, or a damaged one ({error})") from error
    name = _chosen(file, {name: s for name, s in sheets.items() if s.start is not None}, kind)
    label = f"{file}#{name}" if len(names) > 1 else file
    return _SheetTable(label, sheets[name], _unsaved_formulas(file, name), kind)


def _column_number(letters: bytes) -> int:
    return sum((c - ord("@")) * 26**n for n, c in enumerate(reversed(letters)))


def _unsaved_formulas(file: str, sheet: str) -> dict[int, list[int]]:
    """By row, their columns, from 0. Programs that compute nothing save them so, or as 0."""
    found: dict[int, list[int]] = {}
    # Only .xlsx and .xlsm have these parts.
    with suppress(zipfile.BadZipFile, KeyError), zipfile.ZipFile(file) as archive:
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{name}"))
            for name in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        entry = {each.get("name"): each for each in book.iterfind(".//{*}sheet")}[sheet]
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        (target,) = (targets[value] for key, value in entry.items() if key.endswith("}id"))
        cells = archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
        stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
        for cell in _EMPTY_FORMULA.finditer(cells) if _FORMULA.search(cells) else ():
            if stale or not cell[3]:
                found.setdefault(int(cell[2]) - 1, []).append(_column_number(cell[1]) - 1)
    return found


def _check_size(file: str) -> None:
    """A sheet is held as a full rectangle, out to any stray cell in a far corner."""
    with (
        Path(file).open("rb") as stream,
        suppress(zipfile.BadZipFile),
        zipfile.ZipFile(stream) as z,
    ):
        if sum(member.file_size for member in z.infolist()) > _MOST_BYTES:
            raise InputError(f"{file}: it unpacks to more than the limit of 4 GiB; save it as CSV")
        for member in (name for name in z.namelist() if name.startswith("xl/worksheets/")):
            extent = _EXTENT.search(z.open(member).read(4096))
            if extent and _column_number(extent[1]) * int(extent[2]) > _MOST_CELLS:
                raise InputError(
                    f"{file}: a sheet reaches to cell {b''.join(extent.groups()).decode()}, "
                    f"past the limit of {_MOST_CELLS:,} cells; delete its empty part"
                )


def _chosen(file: str, sheets: dict[str, Any], kind: Kind) -> str:
    if not sheets:
        raise EmptyError(f"{file}: the file is empty")
    found = {
        name: max(map(kind.likeness, islice(_rows(sheet, {}), HEADER_WITHIN)), default=(0, 0, 0))
        for name, sheet in sheets.items()
    }
    fitting = [name for name in sheets if found[name][0] == len(kind.required)]
    if len(fitting) > 1 and len(own := [n for n in fitting if folded(n) == kind.role]) == 1:
        return own[0]
    if kind.has_episodes:  # a codebook or a table of features may say "state" too
        fitting = [name for name in fitting if found[name][1] == max(found.values())[1]]
    if len(fitting) > 1:
        raise InputError(
            f"{file}: the sheets {listing(fitting)} could each be the {kind.role}; name one, as in "
            f"{file}#{fitting[0]}"
        )
    return max(found, key=found.__getitem__)


def _rows(sheet: Any, unsaved: dict[int, list[int]]) -> Iterator[list[str]]:
    """From the sheet's first row, so that errors give its own row numbers.

    Cells that are merged down a column each get their value.
    """
    below: dict[int, list[int]] = {}
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for number in range(top + 1, min(bottom, sheet.end[0]) + 1) if left == right else ():
            below.setdefault(number, []).append(left - sheet.start[1])
    above: list[str] = []
    further = repeat([""] * sheet.width, max(unsaved, default=0) - sheet.end[0])
    for number, row in enumerate(chain(sheet.iter_rows(preserve_errors=True), further)):
        cells = [_cell(value) for value in row]
        for place in (column - sheet.start[1] for column in unsaved.get(number, ())):
            if 0 <= place < len(cells):
                cells[place] = UNSAVED
        for place in (place for place in below.get(number, ()) if 0 <= place < len(above)):
            cells[place] = above[place]
        yield (above := cells)


def _cell(value: Any) -> str:
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    if isinstance(value, float) and abs(value) >= 1e15:  # as an id, it has lost digits
        return f"{value:.16e}"
    return str(int(value) if whole else getattr(value, "value", value))  # an error has its text


def _text(rows: Iterator[list[str]]) -> Iterator[str]:
    while some := list(islice(rows, _ROWS_AT_ONCE)):
        block = io.StringIO()
        csv.writer(block, lineterminator="\n").writerows(some)
        yield block.getvalue()
