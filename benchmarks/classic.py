"""Set-ups that several benchmarks share: classic control, the mouse's maze, and hidden experts."""

import numpy as np
import pandas as pd

import trodden

from common import DATA

TASKS = {"CartPole-v1": "cartpole.npz", "Pendulum-v1": "pendulum.npz"}
SEEDS = range(1000, 1005)


def four_episodes(name, seed):
    """As arrays: episodes 0 to 3 for the first seed, 4 to 7 for the next, and so on."""
    file, first = np.load(DATA / "classic_control" / TASKS[name]), 4 * SEEDS.index(seed)
    offsets = np.concatenate([[0], file["indices"]])[first : first + 5]
    arrays = {key: file[key][offsets[0] : offsets[-1]] for key in ("acts", "rews")}
    return arrays | {
        "obs": file["obs"][offsets[0] + first : offsets[-1] + first + 4],
        "indices": offsets[1:-1] - offsets[0],
        "terminal": file["terminal"][first : first + 4],
    }


def scale(name):
    """From a return to a score: 0 for random actions, and 1 for the mean of the whole file."""
    import gymnasium

    file, space = np.load(DATA / "classic_control" / TASKS[name]), gymnasium.make(name).action_space
    space.seed(0)
    random = trodden.evaluate(lambda _: space.sample(), env=name, episodes=300)["return_mean"]
    expert = file["rews"].sum() / len(file["terminal"])
    return lambda value: float((value - random) / (expert - random))


def mouse_moves():
    """The labyrinth's transitions, without the stays that no mouse makes."""
    moves = pd.read_csv(DATA / "mouse_labyrinth/transitions.csv")
    return moves.query("state != next_state or (state == 0 and action == 3)")


def five_fits(labelled, hidden, others, world):
    """With the expert's `hidden` episodes unlabeled among `others`; and the bounds on that."""
    method, join = trodden.CausalIRL(errors="none"), trodden.Demonstrations.join
    pile = join([hidden, *others])
    return {
        "expert only": method.fit(labelled, world),
        "every label known": method.fit(join([labelled, hidden]), world),
        "all as expert": method.fit(join([labelled, pile]), world),
        "messi": trodden.MESSI().fit(labelled, world, unlabeled=pile),
        "ours": method.fit(labelled, world, unlabeled=pile),
    }
