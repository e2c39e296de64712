"""MCTEIL from a cold start against GAIL in imitation 1.0.1, by the clock to a score of 0.95.

Each run is a new process on one core, and its clock includes the imports but not the scoring. The
two sides take turns on each core. The peer has a minute with each of 3 settings: its tutorial's,
and two with shorter rollouts that we found to be faster. Arguments: "ours", to skip the peer.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import classic
from common import HERE, peer_python, recorder, run

TARGET, PEER_SECONDS = 0.95, 60
PEER_SETTINGS = () if "ours" in sys.argv else ("tutorial", "short", "quick")


def summary(curve, score):
    clocks, steps, scores = np.array([(t, n, score(value)) for t, n, value in curve]).T
    if not (scores >= TARGET).any():
        return {"seconds": None, "last": scores[-1]}
    first = (scores >= TARGET).argmax()
    after = scores[first:]
    return {
        "seconds": clocks[first],
        "steps": steps[first],
        "held": np.mean(after >= TARGET),
        "worst_after": after.min(),
        "last": scores[-1],
        "total_seconds": clocks[-1],
    }


def race(name, score, core, record):
    pin = "taskset", "-c", core
    with tempfile.TemporaryDirectory() as folder:
        path, cache = Path(folder, "demos.npz"), f"XDG_CACHE_HOME={folder}"
        for seed in classic.SEEDS:
            np.savez(path, **classic.four_episodes(name, seed))
            ours = "env", cache, sys.executable, HERE / "peers/run_mcteil.py", path, name, seed
            sides = {"trodden, first run": ours} if seed == classic.SEEDS[0] else {}
            sides["trodden"] = ours
            for settings in PEER_SETTINGS:
                peer = peer_python("imitation", "1.0.1"), HERE / "peers/run_imitation_gail.py"
                sides[f"imitation, {settings}"] = *peer, path, name, settings, seed, PEER_SECONDS
            for side, command in sides.items():
                curve = run(*pin, *command)[1]["curve"]
                record(task=name, side=side, seed=seed, **summary(curve, score))


if __name__ == "__main__":
    record, cores = recorder("versus_gail"), sorted(os.sched_getaffinity(0))
    # Made here, since Gymnasium's imports fail when two threads start them at once.
    scores = [classic.scale(name) for name in classic.TASKS]
    with ThreadPoolExecutor(len(cores)) as pool:
        list(pool.map(race, classic.TASKS, scores, cores * 2, [record] * 2))
