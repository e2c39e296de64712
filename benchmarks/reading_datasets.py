"""Time and peak memory of reading datasets, and the time of Minari's own loader.

    uv run python benchmarks/reading_datasets.py [CASE ...]

Each case is written to a temporary folder, and read by fresh processes from the page cache. Memory
is the peak resident size over that after the imports, against the bytes of the file's arrays.
"""

import json
import re
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from common import recorder, run, spread, timed

REPEATS = 3
RANDOM = np.random.default_rng(0)


def numbers(*shape):
    return RANDOM.random(shape, np.float32)


def pixels(count):
    """Smooth, as pictures are."""
    coarse = RANDOM.integers(256, size=(count, 8, 8, 3), dtype=np.uint8)
    return coarse.repeat(8, axis=1).repeat(8, axis=2)


def d4rl(folder, rows, observe, actions, successors=False, compression=None):
    seen = observe(rows + 1)
    arrays = {
        "observations": seen[:-1],
        "actions": numbers(rows, actions),
        "rewards": numbers(rows),
        "terminals": np.zeros(rows, bool),
        "timeouts": np.arange(rows) % 1000 == 999,
    }
    if successors:
        arrays["next_observations"] = seen[1:].copy()
        arrays["next_observations"][999::1000] += 1
    with h5py.File(folder / "flat.hdf5", "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, compression=compression)
    return folder / "flat.hdf5", sum(array.nbytes for array in arrays.values())


def robomimic(folder, episodes, length):
    size = 0
    with h5py.File(folder / "demos.hdf5", "w") as file:
        for episode in range(episodes):
            arrays = {"actions": numbers(length, 7), "dones": np.zeros(length, int)}
            for key, width in {"eef_pos": 3, "eef_quat": 4, "gripper": 2, "object": 44}.items():
                arrays[f"obs/{key}"] = numbers(length, width)
            for name, array in arrays.items():
                file[f"data/demo_{episode}/{name}"] = array
                size += array.nbytes
    return folder / "demos.hdf5", size


def minari(folder, episodes, length, storage="hdf5", images=False):
    from gymnasium.spaces import Box
    from minari import __version__
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    space = Box(0, 255, (64, 64, 3), np.uint8) if images else Box(0, 1, (105,))
    made = MinariStorage.new(folder / "data", space, Box(0, 1, (8,)), data_format=storage)
    made.update_metadata({"dataset_id": "made-v0", "minari_version": __version__})
    made.get_size = lambda: 0.0  # or each new episode lists all the files
    closes = np.arange(length) == length - 1
    made.update_episodes(
        EpisodeBuffer(
            observations=pixels(length + 1) if images else numbers(length + 1, 105),
            actions=numbers(length, 8),
            rewards=np.zeros(length),
            terminations=np.zeros(length, bool),
            truncations=closes,
        )
        for _ in range(episodes)
    )
    return folder / "data", episodes * ((length + 1) * space.low.nbytes + length * (32 + 8 + 2))


def wide(width):
    return lambda rows: numbers(rows, width)


CASES = {
    "d4rl": partial(d4rl, rows=10_300_000, observe=wide(17), actions=6),
    "d4rl-next": partial(d4rl, rows=6_100_000, observe=wide(17), actions=6, successors=True),
    "d4rl-gzip": partial(d4rl, rows=10_300_000, observe=wide(17), actions=6, compression=1),
    "d4rl-narrow": partial(d4rl, rows=34_000_000, observe=wide(4), actions=2),
    "d4rl-images": partial(d4rl, rows=82_000, observe=pixels, actions=6),
    "robomimic": partial(robomimic, episodes=20_000, length=200),
    "minari-long": partial(minari, episodes=2200, length=1000),
    "minari-short": partial(minari, episodes=10_000, length=30),
    "minari-arrow": partial(minari, episodes=1000, length=300, storage="arrow"),
    "minari-parquet": partial(minari, episodes=1000, length=300, storage="parquet"),
    "minari-jpeg": partial(minari, episodes=200, length=100, images=True),
}


def resident(field):
    """In bytes. Unlike getrusage's peak, this does not start from the parent's."""
    return 1024 * int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def read(reader, path):
    import PIL.Image  # noqa: F401
    import pyarrow.dataset
    import pyarrow.parquet

    pyarrow.array([0]).to_numpy()  # which imports pandas, if it is there
    if reader == "minari":
        from minari import MinariDataset

        def load(path):
            return list(MinariDataset(path).iterate_episodes())
    else:
        from trodden import Demonstrations

        load = Demonstrations.read
    baseline = resident("VmRSS")
    seconds, _ = timed(lambda: load(path))
    print(json.dumps({"seconds": seconds, "bytes": resident("VmHWM") - baseline}))


def main(cases):
    record = recorder("reading_datasets", append=bool(cases))
    warnings.simplefilter("ignore")
    for case in cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            path, size = CASES[case](Path(folder))
            results = {"trodden": [], "minari": []} if "minari" in case else {"trodden": []}
            for _ in range(REPEATS):
                for reader, runs in results.items():
                    runs.append(run(sys.executable, __file__, "--read", reader, path)[1])
        for reader, runs in results.items():
            record(
                case=case,
                reader=reader,
                gigabytes=round(size / 1e9, 2),
                seconds=spread([round(each["seconds"], 2) for each in runs]),
                memory=round(max(each["bytes"] for each in runs) / size, 2),
            )


if __name__ == "__main__":
    read(*sys.argv[2:]) if sys.argv[1:2] == ["--read"] else main(sys.argv[1:])
