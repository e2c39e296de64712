"""The one place where whatever the user passes for a table becomes a `Table`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trodden._core.errors import EmptyError, InputError
from trodden.data.delimited import DelimitedTable, text_blocks
from trodden.data.headers import Kind
from trodden.data.parquet import ParquetTable, is_parquet
from trodden.data.table import MemoryTable, Table
from trodden.data.workbooks import is_workbook, read_sheet

_OTHER_FORMATS = re.compile(
    r"\.(feather|arrow|dta|sav|sas7bdat|rds|rdata|mat|jsonl?|npy|zip|bz2|xz|zst|shp|gpkg|trodden)$",
    re.I,
)


def is_table(source: Any) -> bool:
    """Whether this is a path or has named columns, as opposed to being bare arrays."""
    if hasattr(source, "collect_schema") and not hasattr(source, "shape"):
        raise InputError("a lazy frame has no rows yet; call its collect() first")
    named = isinstance(source, np.ndarray) and source.dtype.names is not None
    return named or isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def read_table(
    source: Any, role: str, required: Sequence[str], optional: Sequence[str] = ()
) -> Table:
    """A table with at least one row. The other arguments are those of `Kind`."""
    if not is_table(source):
        raise InputError(
            f"{role}: expected a path, a data frame or a dict of columns; "
            f"got {type(source).__name__}"
        )
    table = _opened(source, Kind(role, required, optional))
    if not len(table):
        raise EmptyError(f"{table.origin.name}: there are no rows of data")
    return table


def _opened(source: Any, kind: Kind) -> Table:
    if isinstance(source, np.ndarray):
        return MemoryTable({name: source[name] for name in source.dtype.names or ()}, kind)
    if not isinstance(source, str | os.PathLike):
        return MemoryTable(source, kind)
    if is_parquet(source):
        return ParquetTable(source, kind)
    if is_workbook(source):
        return read_sheet(source, kind)
    if suffix := _OTHER_FORMATS.search(str(source)):
        raise InputError(
            f"{source}: {suffix[0]} is not read as a table; save it as CSV or Parquet, or in "
            "Python pass a data frame"
        )
    return DelimitedTable(str(source), text_blocks(source), kind)
