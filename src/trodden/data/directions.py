"""The rows of an edge table that say that they go both ways."""

import numpy as np

from trodden._core.arrays import Bools, Ints, first
from trodden.data.headers import words
from trodden.data.renaming import is_declined
from trodden.data.table import Table, truth

# The value by which each says so. Unlike directed, these are features too.
_TWO_WAY = {"oneway": False, "one_way": False, "twoway": True, "two_way": True}
_TWO_WAY |= {"bidirectional": True, "undirected": True}


def rows_to_reverse(table: Table, tails: Ints, heads: Ints, complete: bool) -> Ints:
    """Those whose `directed` is false, as in GMNS, unless the table lists their ways back.

    A `complete` table is known to have a row for each direction, whatever its other columns say.
    """
    width = max(tails.max(), heads.max()) + 1

    def lacking(both_ways: Bools) -> Bools:
        listed = np.isin(heads * width + tails, (tails * width + heads)[both_ways])
        return both_ways & ~listed

    def saying(name: str, value: bool) -> Bools:
        column = table.optional_labels(name)
        said = [truth(label) is value for label in column.labels]
        return np.array([*said, False])[column.codes] & (tails != heads)

    if "directed" in table:
        table.flags("directed")  # each must be one
        both_ways = saying("directed", False)
        alone = lacking(both_ways)
        if alone.any() and (row := first(both_ways & ~alone)) is not None:
            raise table.origin.error(
                row,
                f"{table.spelling('directed')} is false, and another such row is the way back, but "
                f"row {table.origin.row_numbers[alone.argmax()]} has none; list both ways of every "
                "such edge, or of none",
            )
        return np.flatnonzero(alone)
    for name in () if complete or is_declined("directed") else table.other_names:
        value = _TWO_WAY.get(words(name))
        if value is not None:
            both_ways = saying(name, value)
            if 2 * (alone := lacking(both_ways)).sum() > both_ways.sum():  # a few may be closed
                raise table.origin.error(
                    alone.argmax(),
                    f"{name} says that this edge goes both ways, but no row leads back. Add those "
                    "rows, or a column directed that is false here; or --columns directed=none "
                    "if each row is one direction",
                )
    return np.zeros(0, dtype=np.int64)
