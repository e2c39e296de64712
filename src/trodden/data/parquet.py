"""Reading and writing Parquet."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from trodden._core.errors import InputError
from trodden._core.files import PathLike, replacing
from trodden.data.headers import Kind
from trodden.data.labels import Column
from trodden.data.sql_table import SqlTable, connection, quoted
from trodden.data.table import Origin

_INTEGERS = re.compile(r"U?(TINYINT|SMALLINT|INTEGER)|BIGINT")
_MOST_CELLS = 4_000_000_000
_MOST_ENTRIES = 250_000  # in one list


def is_parquet(path: PathLike) -> bool:
    return bool(re.search(r"\.(parquet|pq)(\.(gzip|gz|snappy|zstd?))?$", str(path), re.IGNORECASE))


class ParquetTable(SqlTable):
    """Its rows are numbered from 0, as a frame's are."""

    def __init__(self, path: PathLike, kind: Kind) -> None:
        self._database, self._path = connection(), path
        try:
            Path(path).open("rb").close()
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error
        # DuckDB would take the name for a pattern, and a folder such as day=1 for a column.
        literal = re.sub(r"[*?[]", r"[\g<0>]", str(Path(path).resolve()))
        file = f"read_parquet({quoted(literal)}, hive_partitioning = false)"
        with self._reading():
            (rows,) = self._query(f"SELECT count(*) FROM {file}", "fetchone")
            header, texts, self._kinds = map(list, zip(*self._columns(file, kind), strict=True))
            if rows * len(header) > _MOST_CELLS:
                raise InputError(f"{path}: it claims more than the limit of {_MOST_CELLS:,} cells")
            named = ", ".join(f"{text} AS c{place}" for place, text in enumerate(texts))
            self._database.execute(f"CREATE TEMP VIEW cells AS SELECT {named} FROM {file}")
        super().__init__(Origin(str(path), np.arange(rows, dtype=np.uint32)), header, kind)

    def _columns(self, file: str, kind: Kind) -> Iterator[tuple[str, str, str]]:
        """Each one's name, SQL and type."""
        schema = self._database.sql(f"FROM {file}")
        for place, (name, stored) in enumerate(zip(schema.columns, schema.types, strict=True), 1):
            if str(stored).endswith("]") and kind.is_vector(name):
                (size,) = self._query(f"SELECT max(len(#{place})) FROM {file}", "fetchone")
                for entry in range(min(size or 0, _MOST_ENTRIES)):
                    yield f"{name}_{entry}", *_typed(f"#{place}[{entry + 1}]", str(stored)[:-2])
            else:
                yield name, *_typed(f"#{place}", stored)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self._path}: not Parquet, or damaged ({cause})") from error

    def _query(self, text: str, fetch: str) -> Any:
        with self._reading():  # a page is only read, and found damaged, when it is needed
            return super()._query(text, fetch)


def _typed(cell: str, stored: object) -> tuple[str, str]:
    if _INTEGERS.fullmatch(str(stored)):
        return f"{cell}::BIGINT", "BIGINT"
    if str(stored) in ("FLOAT", "DOUBLE"):
        return f"nullif({cell}::DOUBLE, 'NaN'::DOUBLE)", "DOUBLE"
    if str(stored) == "BOOLEAN":
        return cell, "BOOLEAN"
    return f"nullif(trim({cell}::VARCHAR), '')", "VARCHAR"


def write_parquet(path: PathLike, columns: Mapping[str, Any]) -> None:
    import duckdb

    database, wanted = connection(), []
    arrays: dict[str, Any] = {}
    for place, (name, column) in enumerate(columns.items()):
        cell = f"c{place}"
        if isinstance(column, Column):
            arrays |= {cell: _label_cells(column), f"filled{place}": column.filled}
            stored = "BIGINT" if column.labels.are_integers else "VARCHAR"
            cell = f"CASE WHEN filled{place} THEN {cell}::{stored} END"
        else:
            arrays[cell] = np.ascontiguousarray(column)
        wanted.append(f'{cell} AS "{name.replace(chr(34), 2 * chr(34))}"')
    database.register("arrays", arrays)
    rows = f"SELECT {', '.join(wanted)} FROM arrays"
    with replacing(path) as draft:
        try:
            database.execute(f"COPY ({rows}) TO {quoted(draft)} (FORMAT parquet)")
        except duckdb.IOException as error:
            raise InputError(f"{path}: cannot be written: {error}") from error


def _label_cells(column: Column) -> Any:
    """Each row's label, with a filler where it has none. Rows share their label's text."""
    if column.labels.are_integers:
        return np.append(column.labels.values, 0)[column.codes]
    return np.array([*map(str, column.labels), ""], dtype=object)[column.codes]
