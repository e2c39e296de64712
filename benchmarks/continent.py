"""The unit costs from which docs/scaling.md works out a very large network, and Dask's overhead."""

import tempfile
from contextlib import chdir

import numpy as np
import pandas as pd
from distributed import Client

import trodden
from trodden._core.cluster import Shared
from trodden.exact import Shannon
from trodden.exact.routes.fields import Exponentials
from trodden.exact.routes.solving import Pairs, Solver

from common import DATA, recorder, timed
from workloads import town

DESTINATIONS = 32


def tiled(edges, side):
    """Copies of a real network in a square, each joined to its neighbours by 20 two-way roads."""
    random, size = np.random.default_rng(0), edges[["source", "target"]].to_numpy().max() + 1
    parts = [
        edges.assign(source=edges.source + copy * size, target=edges.target + copy * size)
        for copy in range(side**2)
    ]
    for copy in range(side**2):
        for other in [copy + 1] * (copy % side < side - 1) + [copy + side] * (
            copy + side < side**2
        ):
            a, b = (random.choice(parts[n].source, 20) for n in (copy, other))
            parts.append(edges[:40].assign(source=np.r_[a, b], target=np.r_[b, a]))
    return pd.concat(parts)


def unit_costs(edges):
    """On one core: a factorisation, and one destination's values, slopes and Hessian."""
    reading, graph = timed(lambda: trodden.Graph.read(edges, use=["time", "length", "constant"]))
    rewards = graph.values @ [-1.5, -0.5, -1.2]
    inside = np.flatnonzero(graph.parts == np.bincount(graph.parts).argmax())
    goals = inside[:DESTINATIONS]
    pairs = Pairs(graph, goals, inside[1 : DESTINATIONS + 1])
    factorising, system = timed(
        lambda: Exponentials(graph, rewards, np.where(pairs.live, 0, -np.inf))
    )

    def job(field):
        sources = np.ones(len(field.block.nodes))
        return timed(
            lambda: (
                field.system.columns(field.block.destinations),
                field.derivatives(graph.values, sources),
            )
        )[0]

    seconds = [sum(Solver(pairs, Shannon(), rewards, Shared()).map(job)) for _ in range(2)]
    return {
        "links": len(graph),
        "nodes": len(graph.nodes),
        "reading": reading,
        "factorising": factorising,
        "factor_entries": system.factors.nnz,
        "per_destination": min(seconds) / DESTINATIONS,
    }


def main():
    record, sydney = recorder("continent"), pd.read_csv(DATA / "road_networks/sydney_edges.csv")
    for side in (1, 3, 6, 12):
        record(**unit_costs(tiled(sydney, side)))
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        town(50_000)
        trips, roads = trodden.Demonstrations.read("demos.csv"), trodden.Graph.read("edges.csv")

    def fit():
        return min(timed(lambda: trodden.CausalIRL().fit(trips, roads))[0] for _ in range(2))

    here = fit()
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        record(two_threads=here, two_workers=fit())


if __name__ == "__main__":
    main()
