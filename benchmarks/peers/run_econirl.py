"""Fit the bus data with one of econirl's estimators. Arguments: folder, estimator, repeats."""

import json
import sys
import time

import econirl  # noqa: F401  (it must come first, to put JAX in double precision)
import jax.numpy as jnp
import numpy as np
import pandas as pd
from econirl.core.types import DDCProblem, Panel, Trajectory
from econirl.estimation.ccp import CCPEstimator
from econirl.estimation.mpec import MPECEstimator
from econirl.estimation.nfxp import NFXPEstimator
from econirl.preferences.action_reward import ActionDependentReward

ESTIMATORS = {
    "nfxp-bhhh": lambda: NFXPEstimator(),
    "nfxp-bhhh-nk": lambda: NFXPEstimator(inner_solver="nk"),
    "nfxp-lbfgs": lambda: NFXPEstimator(optimizer="L-BFGS-B"),
    "npl": lambda: CCPEstimator(mode="npl"),
    "mpec": lambda: MPECEstimator(),
}

folder, name, repeats = sys.argv[1], sys.argv[2], int(sys.argv[3])
decisions, moves, rows = (
    pd.read_csv(f"{folder}/{file}.csv").assign(action=lambda table: (table.action == "replace") * 1)
    for file in ("group4_decisions", "group4_transitions", "features")
)
transitions, features = np.zeros((2, 90, 90)), np.zeros((90, 2, 2))
np.add.at(transitions, (moves.action, moves.state, moves.next_state), moves.probability)
features[rows.state, rows.action] = rows[["replace", "mileage"]]
buses = [(bus.state.to_numpy(), bus.action.to_numpy()) for _, bus in decisions.groupby("episode")]
panel = Panel([Trajectory(s, a, np.append(s[1:], s[-1]), i) for i, (s, a) in enumerate(buses)])
utility = ActionDependentReward(jnp.asarray(features), ["replace", "mileage"])
problem = DDCProblem(num_states=90, num_actions=2, discount_factor=0.9999)

seconds = []
for _ in range(repeats):
    began = time.perf_counter()
    fit = ESTIMATORS[name]().estimate(panel, utility, problem, jnp.asarray(transitions))
    result = {"weights": fit.parameters.tolist(), "stderr": fit.standard_errors.tolist()}
    seconds.append(time.perf_counter() - began)
print(json.dumps(result | {"seconds": seconds}))
