"""A table whose cells stay in DuckDB until a column is asked for."""

import os
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats
from trodden.data.labels import Column
from trodden.data.table import MemoryTable, Table

_AT_ONCE = 2_000_000  # cells that are fetched by one query


@cache
def _engine(process: int, threads: int | None) -> Any:
    """In-memory databases are kept, since starting one takes longer than a small file."""
    import duckdb

    # The time that this optimiser takes grows with the square of the number of columns.
    settings: dict[str, Any] = {"disabled_optimizers": "common_subexpressions"}
    settings |= {"temp_directory": ""} | ({"threads": threads} if threads else {})
    off = ("autoinstall_known_extensions", "enable_external_file_cache")
    return duckdb.connect(config=settings | dict.fromkeys(off, False))


def connection(threads: int | None = None) -> Any:
    """Its temporary tables go with it."""
    database = _engine(os.getpid(), threads).cursor()
    database.execute("SET enable_progress_bar = false")
    return database


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


class SqlTable(Table):
    """Reads the view `cells`, whose columns c0, c1 and so on are NULL where a cell is empty."""

    _database: Any
    _kinds: list[str]  # of those columns: VARCHAR, BIGINT, DOUBLE or BOOLEAN
    _separator = ","
    _commas = True  # whether any cell may have one

    def _query(self, text: str, fetch: str) -> Any:
        return getattr(self._database.execute(text), fetch)()

    def _fetch(self, expression: str) -> Any:
        return self._query(f"SELECT {expression} AS x FROM cells", "fetchnumpy")["x"]

    def _row(self, expressions: Sequence[str]) -> Any:
        return self._query(f"SELECT {', '.join(expressions)} FROM cells", "fetchone")

    def _labels(self, place: int) -> Column:
        cell, kind = f"c{place}", self._kinds[place]
        for size in () if kind == "BOOLEAN" else ("INT", "BIGINT"):
            integer = f"try_cast({cell} AS {size})"
            exact = f"{integer}::{kind} IS NOT DISTINCT FROM {cell}"
            if kind == "DOUBLE":
                exact += f" AND coalesce(abs({cell}), 0) < 2 ** 53"
            if self._query(f"SELECT 1 FROM cells WHERE NOT ({exact}) LIMIT 1", "fetchall"):
                continue
            integers = np.ma.asarray(self._fetch(integer))
            if not np.ma.is_masked(integers):
                return Column.of(integers.data)
            return Column.with_gaps(integers.compressed(), ~np.ma.getmaskarray(integers))
        text = f"coalesce({cell}::VARCHAR, '')"
        known = f"{cell}_text AS ENUM (SELECT DISTINCT {text} FROM cells)"
        self._query(f"CREATE TEMP TYPE IF NOT EXISTS {known}", "fetchall")
        texts = self._query(f"SELECT enum_range(NULL::{cell}_text)", "fetchone")[0]
        texts = [text.title() for text in texts] if kind == "BOOLEAN" else texts  # as in a frame
        places = self._fetch(f"enum_code({text}::{cell}_text)")
        return Column.of_distinct(list(map(self._label, texts)), places)

    def _label(self, text: str) -> str:
        return text

    def _numbers(self, places: Sequence[int]) -> Floats:
        return self._computed(places, self._number)

    def _decimals(self, places: Sequence[int]) -> Floats:
        def digits(place: int) -> str:
            if self._kinds[place] != "VARCHAR":
                return "0"
            mark = f"greatest(strpos(c{place}, '.'), strpos(c{place}, ','))"
            return f"length(c{place}) - nullif({mark}, 0), 0"

        return self._computed(places, digits)

    def _computed(self, places: Sequence[int], expression: Callable[[int], str]) -> Floats:
        numbers = np.empty((len(self), len(places)))
        step = max(_AT_ONCE // max(len(self), 1), 1)
        for start in range(0, len(places), step):
            wanted = [
                f"coalesce({expression(place)}, 'NaN'::DOUBLE) AS x{n}"
                for n, place in enumerate(places[start : start + step])
            ]
            found = self._query(f"SELECT {', '.join(wanted)} FROM cells", "fetchnumpy")
            for column, values in enumerate(found.values(), start):
                numbers[:, column] = values
        return numbers

    def _number(self, place: int) -> str:
        """The ways to read a cell as one, in turn."""
        if self._kinds[place] != "VARCHAR":
            return f"c{place}::DOUBLE"
        text = f"replace(c{place}, '\N{MINUS SIGN}', '-')"
        texts = [f"c{place}", text]  # the second is tried only where the first fails
        if place in self._with_decimal_commas:  # among which a point may mark thousands, and fails
            texts = [f"translate({text}, ',.', '.?')"]
        truth = f"CASE lower(c{place}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
        return ", ".join([*(f"try_cast({text} AS DOUBLE)" for text in texts), truth])

    def _blank(self, place: int) -> Bools:
        return self._fetch(f"coalesce(lower(c{place}::VARCHAR), 'nan') IN ('nan', 'na')")

    def _shows_decimals(self, place: int) -> bool:
        _, commas, points = self._decimal_marks
        own, other = (commas, points) if place in self._with_decimal_commas else (points, commas)
        return bool(own.any() and not other.any()) and not self._typed

    @cached_property
    def _decimal_marks(self) -> tuple[list[int], Bools, Bools]:
        """The columns of text, and whether each shows a decimal comma, and a decimal point."""
        places = [place for place, kind in enumerate(self._kinds) if kind == "VARCHAR"]
        signs = [_shows_decimal_mark(f"c{place}", mark) for place in places for mark in ",."]
        commas, points = np.array(self._row(signs), dtype=bool).reshape(-1, 2).T
        return places, commas, points

    @cached_property
    def _with_decimal_commas(self) -> set[int]:
        """As a column's numbers show; failing that, the file's; failing that, its separator."""
        if not self._commas:
            return set()
        places, commas, points = self._decimal_marks
        usual = commas.any() or (self._separator == ";" and not points.any())
        usual &= self._separator != ","
        return {
            place for place, found in zip(places, commas | (usual & ~points), strict=True) if found
        }


def computed(table: Table, name: str, expression: str) -> Floats:
    """A number from each cell of a column, by SQL in which {0} is the cell's text; NULL is NaN."""
    place = table._place(name)
    if isinstance(table, SqlTable):
        return table._computed([place], lambda _: expression.format(f"c{place}::VARCHAR")).ravel()
    assert isinstance(table, MemoryTable)
    cells, database = table._columns[place], connection()
    cells = cells.astype("M8[us]") if cells.dtype.kind == "M" else cells.astype(str).astype(object)
    database.register("cells", {"cell": cells})
    query = f"SELECT coalesce({expression.format('cell::VARCHAR')}, 'NaN'::DOUBLE) AS x FROM cells"
    return np.asarray(database.execute(query).fetchnumpy()["x"])


def _shows_decimal_mark(cell: str, mark: str) -> str:
    """SQL for whether there is a number in which the mark cannot be one that parts thousands."""
    return (
        f"bool_or(CASE WHEN contains({cell}, '{mark}') "
        f"THEN regexp_full_match({cell}, '\\W?[0-9]*[{mark}][0-9]+([eE].*)?') "
        f"AND NOT regexp_full_match({cell}, '\\W?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}') END)"
    )
