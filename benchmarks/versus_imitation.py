"""`causal` against MCEIRL of imitation 1.0.1, on grids with horizon 50. Arguments: grid sizes.

Both get the demonstrator's exact occupancy, so both have the true weights as their answer, and
both start from 0. The peer is timed until every weight is within 0.001 (and, on the way, 0.02) of
the true one; trodden runs to convergence. Each learning rate is cut off once
it has lost to an earlier one.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import trodden
from trodden.tasks import GridWorld

from common import HERE, peer_python, recorder, run, spread, timed

HORIZON = 50
RATES = (1.0, 3.0, 0.3)
TOLERANCES = (0.02, 0.001)


def exact_demonstrations(mdp, weights):
    """One weighted decision for each step, state and action."""
    table = trodden.plan(mdp, weights).policy.to_dict()
    policy, states = table["probability"].reshape(HORIZON, -1), len(mdp.states)
    present, taken = np.full(states, 1000 / states), []
    for step in range(HORIZON):
        taken.append(np.repeat(present, 4) * policy[step])
        present = mdp.dynamics.transitions.T @ taken[-1]
    columns = {name: table[name] for name in ("step", "state", "action")}
    columns |= {"episode": np.arange(policy.size), "weight": np.concatenate(taken)}
    return trodden.Demonstrations.read(columns)


def compare(size, record, folder):
    grid = GridWorld(size)
    mdp, truth = grid.mdp(horizon=HORIZON), np.array(list(grid.weights.values()))
    demos = exact_demonstrations(mdp, grid.weights)
    moves, path = mdp.dynamics.transitions.tocoo(), Path(folder, "world.npz")
    np.savez(
        path,
        rows=moves.row,
        columns=moves.col,
        probabilities=moves.data,
        features=mdp.features.matrix()[::4].toarray(),
        weights=truth,
        horizon=HORIZON,
        tolerances=TOLERANCES,
    )
    python, iterations, best = peer_python("imitation", "1.0.1"), 1500, {}
    for rate in RATES:
        _, result = run(python, HERE / "peers/run_imitation.py", path, rate, iterations)
        record(size=size, side="imitation", rate=rate, **result)
        iterations = min(iterations, result["iterations"])
        for tolerance, reached in result["reached"].items():
            best[tolerance] = min(best.get(tolerance, np.inf), reached["seconds"])
    for errors in ("cluster", "none"):  # the default, and the same work as the peer
        runs = [timed(partial(trodden.CausalIRL(errors=errors).fit, demos, mdp)) for _ in range(5)]
        ours = spread([seconds for seconds, _ in runs])
        error = np.abs(runs[0][1].theta - truth).max()
        ratios = {tolerance: peer / ours["median"] for tolerance, peer in best.items()}
        record(
            size=size, side="trodden", errors=errors, seconds=ours, error=error, times_faster=ratios
        )


if __name__ == "__main__":
    record = recorder("versus_imitation")
    with tempfile.TemporaryDirectory() as folder:
        for size in map(int, sys.argv[1:] or (32, 64)):
            compare(size, record, folder)
