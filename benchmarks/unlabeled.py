"""Whether unlabeled episodes hurt: piles with no expert in them, larger piles, and real mice.

`trodden reproduce messi` has the rest. Name some of safety, size and mouse, or none for all.
"""

import sys

import numpy as np
import pandas as pd

import trodden
from trodden import Demonstrations
from trodden.experiments.messi import TASKS, Trial

import classic
from common import DATA, process_map, recorder

SEEDS, MOUSE_SEEDS = range(50), range(3000, 3050)
SIZES = (2, 5, 20, 200, 2000)
METHOD = trodden.CausalIRL(errors="none")


def changes(job):
    """From the expert-only fit, for each pile."""
    name, seed, piles = job
    trial = Trial(name, seed)
    found = pd.DataFrame(
        trial.task.measures(trial.fit(METHOD, *pile).policy.plan.probabilities)
        for pile in [(), *piles]
    )
    return (found[1:] - found.iloc[0]).to_numpy()


def compare(record, piles):
    for name in TASKS:
        found = np.array(list(process_map(changes, [(name, seed, piles) for seed in SEEDS])))
        for place, (mix, size) in enumerate(piles):
            own = pd.DataFrame(found[:, place], columns=["score", "likeness"])
            facts = own.agg(["mean", "sem", "min"]).round(4).to_dict()
            if place and piles[place - 1][0] == mix:
                step = pd.Series(found[:, place, 0] - found[:, place - 1, 0])
                facts["score_from_last_size"] = step.agg(["mean", "sem"]).round(4).to_dict()
            record(task=name, mix=mix, unlabeled=size, **facts)


def mouse(seed):
    """Two labelled windows, 60 held out, and 176 hidden among as many from four other rewards."""
    maze = trodden.MDP.read(classic.mouse_moves())
    walks = Demonstrations.read(DATA / "mouse_labyrinth/walks.csv")
    random = np.random.default_rng(seed)
    labelled, held_out, hidden = map(walks.take, np.split(random.permutation(len(walks)), [2, 62]))
    others = [
        trodden.plan(maze, random.normal(0, scale, 127)).sample(
            44, start=0, length=500, seed=int(random.integers(2**31))
        )
        for scale in (0, 0.1, 0.3, 1)
    ]
    fits = classic.five_fits(labelled, hidden, others, maze)
    weights = fits["ours"].borrowing.weights
    shares = {"weight of real": weights[:176].mean(), "weight of simulated": weights[176:].mean()}
    return {name: fit.score(held_out)["loss"] for name, fit in fits.items()} | shares


if __name__ == "__main__":
    for part in sys.argv[1:] or ("safety", "mouse", "size"):
        record = recorder(f"unlabeled_{part}")
        if part == "safety":
            compare(record, [(mix, 20) for mix in ("mu3", "random", "opposite")])
        elif part == "size":
            compare(record, [(mix, size) for mix in ("mu1", "mu2", "mu3") for size in SIZES])
        else:
            found = pd.DataFrame(process_map(mouse, MOUSE_SEEDS))
            gain = found["expert only"] - found["ours"]
            gap = found["expert only"] - found["every label known"]
            record(
                **found.agg(["mean", "sem"]).round(5).to_dict(),
                closed=gain.mean() / gap.mean(),
                seeds_below_80_percent=int((gain < 0.8 * gap).sum()),
                worst_gain=gain.min(),
            )
