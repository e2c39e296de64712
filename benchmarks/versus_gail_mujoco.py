"""MCTEIL against GAIL in imitation 1.0.1 on MuJoCo, by the clock to a score of 0.9.

Each run is a new process on one core, with the same four thinned demonstrations. Ours runs first,
and the peer then has ten times as long. Arguments: any races, as in Hopper:0, in place of all.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from trodden.experiments.mujoco import Expert, scale_of, score

from common import DATA, HERE, RESULTS, peer_python, recorder, run

TARGET, PATIENCE, OUR_LIMIT = 0.9, 10, 600
STARTS = {"Walker2d": ("warm", "cold"), "Hopper": ("warm", "cold"), "HalfCheetah": ("cold",)}


def write_pairs(demos, path):
    rows = np.flatnonzero(demos.decided)
    states, actions = demos.states.values, demos.actions.values.clip(-1, 1)
    np.savez(
        path, obs=states[rows], acts=actions[rows].astype(np.float32), next_obs=states[rows + 1]
    )


def prepare(task, seed):
    """Runs on the main thread, since Gymnasium's imports fail when two start them at once."""
    expert = Expert.find(DATA / "mujoco_experts", task)
    return task, seed, scale_of(expert, RESULTS / "mujoco"), expert.demonstrations(4, seed)


@contextmanager
def free_core():
    core = cores.get()
    try:
        yield core
    finally:
        cores.put(core)


def race(task, seed, scale, demos):
    target = scale["random"] + TARGET * (scale["expert"] - scale["random"])

    def side(name, python, script, path, start, seconds):
        command = python, HERE / "peers" / script, path, task, start, seed, target, seconds
        curve = run("taskset", "-c", core, *command)[1]["curve"]
        (clock, steps, last), best = curve[-1], max(point[2] for point in curve)
        scores = {"score": score(last, scale), "best": score(best, scale)}
        record(task=task, seed=seed, side=name, start=start, seconds=clock, steps=steps, **scores)
        return clock

    with free_core() as core, tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "demos.csv"), Path(folder, "pairs.npz")
        demos.save(ours)
        write_pairs(demos, theirs)
        taken = side(
            "trodden", sys.executable, "run_mcteil_mujoco.py", ours, STARTS[task][0], OUR_LIMIT
        )
        for start in STARTS[task]:
            side("imitation", peer, "run_imitation_mujoco.py", theirs, start, PATIENCE * taken)


if __name__ == "__main__":
    races = [name.split(":") for name in sys.argv[1:]] or [(t, s) for s in range(3) for t in STARTS]
    peer = peer_python("imitation", "1.0.1", "mujoco", "imageio")
    record, cores = recorder("versus_gail_mujoco", append=len(sys.argv) > 1), SimpleQueue()
    for core in os.sched_getaffinity(0):
        cores.put(core)
    with ThreadPoolExecutor(cores.qsize()) as pool:
        list(pool.map(lambda one: race(*one), [prepare(task, int(seed)) for task, seed in races]))
