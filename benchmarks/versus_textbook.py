"""Recursive logit as it is usually coded: a sparse solve per destination and feature, inside BFGS.

It is given every help short of a change of method: one factorisation serves a destination's solves,
with the better ordering; destinations run on all cores; and it stops once it agrees with trodden.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.linalg import splu

import trodden

from common import DATA, recorder, timed

CASES = {"shanghai_taxi": "train_10000.csv", "borlange": "trips.csv"}
AGREED = 1e-3


def textbook(edges, trips, answer):
    features, size = edges.iloc[:, 2:].to_numpy(float), edges[["source", "target"]].max().max() + 1
    moves = trips.assign(target=trips.groupby("episode").state.shift(-1)).dropna()
    counts = moves.merge(edges, left_on=["state", "target"], right_on=["source", "target"])
    counts = counts[edges.columns[2:]].sum().to_numpy()
    ends = trips.groupby("episode").state.agg(["first", "last"])
    origins = {goal: own.to_numpy() for goal, own in ends.groupby("last")["first"]}
    places, evaluations = (edges.source.to_numpy(), edges.target.to_numpy()), []

    def towards(goal, odds):
        odds = odds * (places[0] != goal)
        system = sparse.eye_array(size) - sparse.csc_array((odds, places), (size, size))
        factors = splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A")
        z = factors.solve(1.0 * (np.arange(size) == goal))
        pushes = [
            np.bincount(places[0], odds * column * z[places[1]], size) for column in features.T
        ]
        own, slopes = origins[goal], factors.solve(np.transpose(pushes))
        if z.min() < -1e-12 or z[own].min() <= 0:
            raise FloatingPointError
        return np.append(np.log(z[own]).sum(), (slopes[own] / z[own, None]).sum(axis=0))

    def loss(theta):
        evaluations.append(theta)
        odds = np.exp(features @ theta)
        try:
            towards(next(iter(origins)), odds)
            total = sum(pool.map(lambda goal: towards(goal, odds), origins))
        except (FloatingPointError, RuntimeError):
            return 1e6, np.zeros_like(theta)
        return (total[0] - counts @ theta) / len(ends), (total[1:] - counts) / len(ends)

    def stop(intermediate_result):
        if np.abs(intermediate_result.x - answer).max() < AGREED:
            raise StopIteration

    start = -1.5 * (edges.columns[2:] == "link")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        found = minimize(loss, start, jac=True, method="BFGS", callback=stop, options={"gtol": 0})
    return found.x, len(evaluations)


def our_weights(edges, trips):
    return trodden.CausalIRL().fit(trips, trodden.Graph.read(edges)).theta


if __name__ == "__main__":
    record = recorder("versus_textbook")
    for name, file in CASES.items():
        edges, trips = pd.read_csv(DATA / name / "edges.csv"), pd.read_csv(DATA / name / file)
        runs = [timed(partial(our_weights, edges, trips)) for _ in range(3)]
        ours, answer = sorted(runs, key=lambda run: run[0])[1]
        theirs, (theta, evaluations) = timed(partial(textbook, edges, trips, answer))
        error = np.abs(theta - answer).max()
        record(
            data=name,
            ours=ours,
            textbook=theirs,
            ratio=theirs / ours,
            evaluations=evaluations,
            error=error,
        )
