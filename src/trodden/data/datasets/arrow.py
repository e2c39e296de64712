"""The columns of Arrow and Parquet files as arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import first
from trodden._core.errors import InputError
from trodden._core.extras import optional


def arrow_library(subject: Path, part: str = "") -> Any:
    optional("pyarrow", "formats", subject)
    return optional(f"pyarrow{part}", "formats", subject)


def flattened(name: str, column: Any) -> Iterator[tuple[str, Any]]:
    """A struct's fields at any depth, by names such as `observations/position`."""
    import pyarrow as pa

    if not pa.types.is_struct(column.type):
        yield name, column
        return
    for field, part in zip(column.type, column.flatten(), strict=True):
        yield from flattened(f"{name}/{field.name}", part)


def as_array(where: object, key: str, column: Any, start: int = 0) -> NDArray[Any]:
    """Lists become axes. `start` is the number of the first row."""
    import pyarrow as pa

    def fault(entries: NDArray[np.bool_], cause: str) -> InputError:
        row = start + (first(entries) or 0) * shape[0] // len(entries)
        return InputError(f"{where}, row {row}: {key} {cause}")

    shape = [len(column)]
    while True:
        column = getattr(column, "storage", column)  # of an extension type
        if column.null_count:
            raise fault(column.is_null().to_numpy(zero_copy_only=False), "is empty")
        if isinstance(column, pa.FixedSizeListArray):
            shape.append(column.type.list_size)
        elif isinstance(column, pa.ListArray | pa.LargeListArray):
            sizes = np.diff(column.offsets.to_numpy())
            if (uneven := sizes != sizes[:1]).any():
                raise fault(uneven, "has another length than in earlier rows")
            shape.append(int(sizes.max(initial=0)))
        else:
            break
        column = column.flatten()
    values = column.to_numpy(zero_copy_only=False).reshape(shape)
    is_text = isinstance(column, pa.StringArray | pa.LargeStringArray)
    return values.astype(str) if is_text else values
