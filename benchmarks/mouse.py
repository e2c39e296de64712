"""Held-out Brier scores in the mouse labyrinth as the training set shrinks, with default settings.

For each seed the windows are shuffled; the first decisions train, and the last 60 windows test.
Counting is each state's action frequencies with one added to each, and chance is uniform.
"""

import numpy as np
import pandas as pd

import trodden

import classic
from common import DATA, recorder

SIZES = (20, 50, 100, 200, 500, 2000, 10_000, 80_000)
SEEDS = range(2000, 2100)
WINDOWS, TESTED, LENGTH = 238, 60, 500


def brier(moves, pseudo_counts, test):
    p = pseudo_counts / pseudo_counts.groupby(moves.state).transform("sum")
    scores = moves.assign(score=(1 + (p**2).groupby(moves.state).transform("sum")) / 2 - p)
    return test.merge(scores, on=["state", "action"]).score.mean()


def scores_for(seed, size, walks, moves, maze):
    order = np.random.default_rng(seed).permutation(WINDOWS)
    shuffled = walks.iloc[(LENGTH * order[:, None] + np.arange(LENGTH)).ravel()]
    train, test = shuffled[:size], shuffled[-TESTED * LENGTH :]
    seen = train.value_counts(["state", "action"]).rename("seen")
    counts = moves.join(seen, on=["state", "action"]).seen.fillna(0)
    fits = {
        "causal": trodden.CausalIRL().fit(train, maze),
        "sparse": trodden.SparseIRL().fit(train, maze),
    }
    return {name: fit.score(test)["brier"] for name, fit in fits.items()} | {
        "counting": brier(moves, counts + 1, test),
        "chance": brier(moves, 0 * counts + 1, test),
    }


if __name__ == "__main__":
    record, walks = recorder("mouse"), pd.read_csv(DATA / "mouse_labyrinth/walks.csv")
    moves = classic.mouse_moves()
    maze = trodden.MDP.read(moves)
    for size in SIZES:
        scores = pd.DataFrame([scores_for(seed, size, walks, moves, maze) for seed in SEEDS])
        excess = scores.drop(columns="chance").sub(scores.chance, axis=0)
        record(
            decisions=size,
            mean=scores.mean().round(5).to_dict(),
            error_of_difference=excess.sem().round(5).to_dict(),
            worst_difference=excess.max().round(5).to_dict(),
        )
