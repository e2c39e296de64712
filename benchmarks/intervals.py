"""How often the default 95% intervals cover the true weights, and how wide they are.

Each cell has 1,000 samples: 50 in each of 20 random worlds. Where subjects differ, the truth is the
fit to the whole population's expected decisions. Name some cells, or none for all.
"""

import os
import sys
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

import trodden
from trodden._core.parallel import serial_blas

from common import process_map, recorder

FIRST = int(os.environ.get("FIRST_SEED", 5000))  # the defaults were tuned on seeds from 100
WORLDS, SAMPLES = range(FIRST, FIRST + 20), int(os.environ.get("SAMPLES", 50))
METHODS = {"shannon": trodden.CausalIRL(), "tsallis": trodden.SparseIRL()}
STATES, TYPES = 20, 40


@dataclass(frozen=True)
class Cell:
    lengths: tuple[int, ...]  # of each subject's episode
    spread: float = 0.0  # of the subjects' weights
    counted: bool = False
    discount: float = 0.95
    estimated: bool = False
    by_action: bool = True  # the features; those of states act only through the dynamics
    weights: tuple[float, float] = (0.8, -0.4)


COUNTED = {"counted": True, "by_action": False, "weights": (2, -1)}
CELLS = {
    "40 decisions, one each": Cell((1,) * 40),
    "40 decisions, 8 episodes": Cell((5,) * 8),
    "400 decisions, one episode": Cell((400,)),
    "400 decisions": Cell((20,) * 20),
    "4,000 decisions": Cell((40,) * 100),
    "50,000 decisions": Cell((50,) * 1000),
    "3 subjects": Cell((300,) * 3, spread=0.2),
    "5 subjects": Cell((200,) * 5, spread=0.2),
    "10 subjects": Cell((100,) * 10, spread=0.2),
    "20 subjects": Cell((100,) * 20, spread=0.2),
    "200 subjects": Cell((50,) * 200, spread=0.2),
    "21 subjects, sizes 10 to 1,000": Cell(tuple(np.geomspace(10, 1000, 21).astype(int)), 0.2),
    "21 subjects, one with half": Cell((1000,) + (50,) * 20, spread=0.2),
    "21 subjects, one with 90%": Cell((3600,) + (20,) * 20, spread=0.2),
    "counted, 5,000 decisions": Cell((50,) * 100, **COUNTED),
    "counted, 50,000 decisions": Cell((50,) * 1000, **COUNTED),
    "counted, 10 subjects": Cell((500,) * 10, spread=0.2, **COUNTED),
    "counted, features of actions": Cell((50,) * 100, counted=True),
    "discount 0.8, 200 decisions": Cell((10,) * 20, discount=0.8, estimated=True),
    "discount 0.8, 1,000 decisions": Cell((20,) * 50, discount=0.8, estimated=True),
    "discount 0.8, 10,000 decisions": Cell((50,) * 200, discount=0.8, estimated=True),
    "discount 0.95, 10,000 decisions": Cell((50,) * 200, estimated=True),
    "discount 0.8, counted": Cell((50,) * 400, counted=True, discount=0.8, estimated=True),
    "discount 0.8, features of states": Cell(
        (50,) * 200, discount=0.8, estimated=True, by_action=False, weights=(2, -1)
    ),
    "discount 0.5, features of states, 1,000 decisions": Cell(
        (20,) * 50, discount=0.5, estimated=True, by_action=False, weights=(2, -1)
    ),
    "repaired trips": None,
}


def mdp_samples(cell, entropy, random):
    """The true weights, and then the arguments of each fit."""
    moves = random.dirichlet(np.full(STATES, 0.2), (STATES, 2))
    features = random.normal(size=(STATES, 2, 2) if cell.by_action else (STATES, 2))
    # Dynamics can be counted only if the sparse policy rules no action out.
    weights = np.array(cell.weights) / (1 if entropy == "shannon" else 6 if cell.counted else 2)
    mdp = trodden.MDP.read(moves, features, discount=cell.discount)
    types = weights * (1 + cell.spread * 2 * random.normal(size=(TYPES if cell.spread else 1, 2)))
    plans = [trodden.plan(mdp, each, entropy=entropy) for each in types]
    policies = np.array([plan.policy.to_dict()["probability"].reshape(-1, 2) for plan in plans])
    yield pooled(policies, moves, mdp, entropy, cell.lengths) if cell.spread else weights
    discount = None if cell.estimated else cell.discount
    while True:
        subjects = policies[random.integers(len(policies), size=len(cell.lengths))]
        demos = trodden.Demonstrations.read(walks(subjects, moves, cell.lengths, random))
        source, build = (demos, trodden.MDP.count) if cell.counted else (moves, trodden.MDP.read)
        try:
            yield demos, build(source, features, discount=discount), {}
        except trodden.InputError:  # some pair was never tried, so there is no fit to judge
            yield None


def walks(policies, moves, lengths, random):
    """From uniform starts. The last row of each episode has no action."""
    subjects, steps = np.arange(len(lengths)), max(lengths) + 1
    states, actions = np.zeros((2, steps, len(lengths)), dtype=int)
    state, totals = random.integers(STATES, size=len(lengths)), moves.cumsum(axis=2)
    for step, (choice, luck) in enumerate(random.random((steps, 2, len(lengths)))):
        states[step], actions[step] = state, choice > policies[subjects, state, 0]
        state = (totals[state, actions[step], :-1] < luck[:, None]).sum(axis=1)
    episode, step = np.nonzero(np.arange(steps) <= np.array(lengths)[:, None])
    last = step == np.array(lengths)[episode]
    action = np.where(last, np.nan, actions[step, episode])
    return {"episode": episode, "state": states[step, episode], "action": action, "truncated": last}


def pooled(policies, moves, mdp, entropy, lengths):
    visits, expected = np.full(policies.shape[:2], 1 / STATES), 0
    for step in range(max(lengths)):
        taken = visits[..., None] * policies
        expected += np.sum(np.array(lengths) > step) * taken.sum(axis=0)
        visits = np.einsum("ksa,san->kn", taken, moves)
    state, action = np.divmod(np.arange(expected.size), 2)
    rows = {"episode": state * 2 + action, "state": state, "action": action}
    return METHODS[entropy].fit(rows | {"weight": expected.ravel()}, mdp).theta


def trip_samples(entropy, random, side=6):
    """200 trips across a lattice, with a tenth of their inner rows dropped."""
    x, y = np.divmod(np.arange(side**2), side)
    source, target = np.nonzero(np.abs(x[:, None] - x) + np.abs(y[:, None] - y) == 1)
    costs = {"time": random.uniform(0.5, 2, len(source)), "toll": random.random(len(source)) < 0.3}
    graph = trodden.Graph.read({"source": source, "target": target, **costs}, use="time,toll")
    weights = np.array([-2, -1]) / (1 + 2 * (entropy == "tsallis"))
    yield weights
    truth = trodden.plan(graph, weights, entropy=entropy)
    while True:
        rows = pd.DataFrame(truth.sample(200, seed=int(random.integers(2**31))).to_dict())
        inner = rows.episode.duplicated() & rows.episode.duplicated(keep="last")
        kept = rows[~(inner & (random.random(len(rows)) < 0.1))]
        yield kept[["episode", "state"]], graph, {"repair": True}


def trials(job):
    """For each weight of each sample, and the discount: its error and its interval's reach."""
    name, entropy, seed = job
    cell, random, rows = CELLS[name], np.random.default_rng(seed), []
    samples = mdp_samples(cell, entropy, random) if cell else trip_samples(entropy, random)
    with serial_blas():
        truth = next(samples)
        for demos, world, options in islice(filter(None, islice(samples, 20 * SAMPLES)), SAMPLES):
            fit = METHODS[entropy].fit(demos, world, **options)
            for true, found, ends in zip(truth, fit.theta, fit.intervals().values(), strict=True):
                rows.append(("weights", true, found, *ends))
            if cell and cell.estimated:
                ends = fit.diagnostics.discount_interval or (np.nan, np.nan)
                rows.append(("discount", cell.discount, fit.discount, *ends))
    return pd.DataFrame(rows, columns=["what", "true", "found", "low", "high"])


def summary(rows):
    """A missing interval counts as a miss. Widths and errors are relative to the true value."""
    return {
        "intervals": len(rows),
        "covered": round(((rows.low <= rows.true) & (rows.true <= rows.high)).mean(), 3),
        "missing": round(rows.low.isna().mean(), 3),
        "median_width": round(((rows.high - rows.low) / rows.true.abs()).median(), 3),
        "median_bias": round((rows.found / rows.true - 1).median(), 3),
    }


if __name__ == "__main__":
    record = recorder("intervals", append=len(sys.argv) > 1)
    for name in CELLS:
        for entropy in METHODS if any(part in name for part in sys.argv[1:] or [""]) else ():
            rows = pd.concat(process_map(trials, [(name, entropy, seed) for seed in WORLDS]))
            record(cell=name, entropy=entropy, **{k: summary(v) for k, v in rows.groupby("what")})
