"""The point maze: reusing a reward after the wall moves, and learning from states or pixels."""

import trodden
from trodden.neural import AIRL, BC, GAIL, MCTEIL, retrain
from trodden.tasks import MazeExpert, maze

from common import process_map, recorder

SEEDS = range(5)


def scored(name, seed, fit, env):
    scores = trodden.evaluate(fit, env=env, episodes=100, seed=seed + 100)
    found = {"success": scores["success"], "return": scores["return_mean"], "seconds": fit.seconds}
    return {"what": name, "env": env, "seed": seed, **found}


def reuse(seed):
    demos = trodden.record(maze.ID, MazeExpert(seed=seed), 50, seed=seed)
    states = {name: cells for name, cells in demos.to_dict().items() if "action" not in name}
    for name, method, given in (
        ("airl", AIRL(), demos),
        ("airl, states only", AIRL(), states),
        ("gail", GAIL(), demos),
    ):
        fit = method.fit(given, maze.ID, seed=seed)
        yield from (scored(name, seed, fit, env) for env in (maze.ID, maze.MOVED_ID))
        yield scored(
            f"{name}, retrained", seed, retrain(fit, maze.MOVED_ID, seed=seed), maze.MOVED_ID
        )


def pixels(seed):
    demos = trodden.record(maze.PIXEL_ID, MazeExpert(seed=seed), 20, seed=seed)
    yield scored("bc", seed, BC().fit(demos, seed=seed), maze.PIXEL_ID)
    fit = MCTEIL(steps=100_000).fit(demos, maze.PIXEL_ID, seed=seed, workers=1)
    yield scored("mcteil", seed, fit, maze.PIXEL_ID)


def run(job):
    return list(job[0](job[1]))


if __name__ == "__main__":
    record = recorder("maze")
    for results in process_map(run, [(part, seed) for part in (reuse, pixels) for seed in SEEDS]):
        for result in results:
            record(**result)
