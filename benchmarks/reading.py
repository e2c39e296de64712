"""Time and peak memory of reading 10 million rows, against the arrays that they become."""

import json
import resource
import sys
import tempfile
from pathlib import Path

from common import recorder, run, timed

ROWS = 10_000_000
TABLES = {
    "integers": "i // 100 AS episode, hash(i) % 5000 AS state, hash(-i) % 4 AS action",
    "text": "'trip ' || i // 100 AS episode, 'stop ' || hash(i) % 5000 AS state, "
    "['up', 'down'][(1 + hash(-i) % 2)::INT] AS action, i % 100 AS step",
    "numbers": "i // 100 AS episode, sin(i) AS obs_0, cos(i) AS obs_1, sin(2 * i) AS obs_2, "
    "cos(3 * i) AS action_0",
}


def peak():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def read(path, small, side):
    """Memory counts from after a small file, so it leaves out the libraries."""
    if side == "pandas":
        import pandas as pd

        reader = pd.read_csv if path.endswith(".csv") else pd.read_parquet
    else:
        import trodden

        reader = trodden.Demonstrations.read
    reader(small)
    before = peak()
    seconds, found = timed(lambda: reader(path))
    result = {"seconds": seconds, "megabytes": (peak() - before) / 1e6}
    if side == "trodden":
        cells = [
            c.codes if hasattr(c, "codes") else c.values for c in (found.states, found.actions)
        ]
        arrays = sum(array.nbytes for array in (*cells, found.steps, found.origin.row_numbers))
        result["times_the_arrays"] = result["megabytes"] * 1e6 / arrays
    return result


def write(path, table, rows):
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(f"COPY (SELECT {TABLES[table]} FROM range({rows}) t(i)) TO '{path}'")
    return {}


def main():
    record = recorder("reading")
    for table in TABLES:
        for suffix in ("csv", "parquet"):
            with tempfile.TemporaryDirectory() as folder:
                large, small = (Path(folder, f"{size}.{suffix}") for size in ("large", "small"))
                for path, rows in ((large, ROWS), (small, 1000)):
                    run(sys.executable, __file__, "write", path, table, rows)
                for side in ("trodden", "pandas"):
                    found = run(sys.executable, __file__, "read", large, small, side)[1]
                    record(table=table, format=suffix, side=side, **found)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(json.dumps({"read": read, "write": write}[sys.argv[1]](*sys.argv[2:])))
    else:
        main()
