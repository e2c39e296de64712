"""Our side of the MuJoCo race, with the arguments of the peer's."""

# ruff: noqa: E402

import time

BEGAN = time.perf_counter()

import json
import sys

from trodden.neural import MCTEIL
from trodden.neural.policy import Actors

from scoring import Race


def main(path, task, start, seed, target, seconds):
    def check(update):
        race.check(update.steps, lambda seen: Actors(update.policy, len(seen), 0, True)(seen))

    with Race(f"{task}-v4", BEGAN, target, seconds) as race:
        MCTEIL(cold=start == "cold").fit(path, f"{task}-v4", seed=seed, callback=check)
    print(json.dumps({"curve": race.curve}))


main(*sys.argv[1:4], int(sys.argv[4]), float(sys.argv[5]), float(sys.argv[6]))
