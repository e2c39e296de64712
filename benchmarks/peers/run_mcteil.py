"""Our side of the GAIL race. Arguments: the demonstrations, the environment's id, and the seed."""

# ruff: noqa: E402

import time

BEGAN = time.perf_counter()

import json
import sys

from trodden.neural import MCTEIL
from trodden.neural.policy import Actors

from scoring import mean_return

SCORE_EVERY = 8192  # steps, which is about what the peer takes between its scores


def main(path, name, seed):
    snapshots = []

    def keep(update):
        if update.steps % SCORE_EVERY == 0:
            snapshots.append((time.perf_counter() - BEGAN, update.steps, update.policy))

    def score(policy):
        act = Actors(policy, 100, 0, deterministic=True)
        return mean_return(lambda seen: policy.action_space.build(act(seen)), name)

    fit = MCTEIL(cold=True).fit(path, name, seed=seed, callback=keep)
    snapshots.append((time.perf_counter() - BEGAN, fit.steps, fit.policy))
    print(
        json.dumps({"curve": [(clock, steps, score(policy)) for clock, steps, policy in snapshots]})
    )


main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
