"""Route choice by whole commands. Name some of sydney, borlange, shanghai and unlabeled."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import trodden
from trodden import Demonstrations, Graph

import classic
from common import DATA, measured, process_map, recorder

SHANGHAI, SYDNEY = DATA / "shanghai_taxi", DATA / "road_networks/sydney_edges.csv"
SYDNEY_ZONES = 3264  # its first nodes, where trips start and end
SEEDS = range(2000, 2020)
TRUTH = {"time": -1.5, "length": -0.5, "constant": -1.2}


def fitted(method, trips, edges, model, *options):
    command = sys.executable, "-m", "trodden", "fit", method, trips, "--graph", edges, "-o", model
    seconds, memory, fit = measured(*command, "--json", *options)
    kept = ("converged", "weights", "stderr", "log_likelihood")
    return {"method": method, "seconds": seconds, "gb": memory} | {key: fit[key] for key in kept}


def emptiness(fit):
    """The share of edges with no flow, for the median fitted pair; and the worst imbalance."""
    demand, graph, empty, worst = fit.demand, fit.graph, [], 0
    for place in np.random.default_rng(0).permutation(len(demand.trips))[:100]:
        ends = demand.origins[place], demand.destinations[place]
        origin, destination = graph.labels(list(ends))
        flows = fit.flows({"origin": [origin], "destination": [destination], "trips": [1]}).values
        net = np.bincount(np.append(graph.heads, graph.tails), np.append(flows, -flows))
        net[list(ends)] += 1, -1
        empty.append(np.mean(flows == 0))
        worst = max(worst, np.abs(net).max())
    return {"edges_without_flow": np.median(empty), "imbalance": worst}


def borlange(record, folder):
    files = DATA / "borlange/trips.csv", DATA / "borlange/edges.csv", folder / "model"
    record(errors="hessian", **fitted("causal", *files, "--errors", "hessian"))
    for method in ("causal", "sparse"):
        found = fitted(method, *files)
        record(
            **found, own=trodden.evaluate(files[2], files[0]), **emptiness(trodden.load(files[2]))
        )


def shanghai(record, folder):
    model = folder / "model"
    for size in (100, 1000, 10_000):
        for method in ("causal", "sparse"):
            found = fitted(method, SHANGHAI / f"train_{size}.csv", SHANGHAI / "edges.csv", model)
            test = trodden.evaluate(model, SHANGHAI / "test.csv")
            record(size=size, **found, test=test, **emptiness(trodden.load(model)))


def hidden_among_detours(seed):
    """10 labelled trips, and 200 more among 200 simulated ones between the same places."""
    graph, random = Graph.read(SHANGHAI / "edges.csv"), np.random.default_rng(seed)
    real = Demonstrations.read(SHANGHAI / "train_10000.csv")
    labelled, hidden, _ = map(real.take, np.split(random.permutation(len(real)), [10, 210]))
    states = pd.DataFrame(hidden.to_dict()).groupby("episode").state
    ends = states.agg(origin="first", destination="last")
    # They mind distance little, like small roads, and do not mind turning.
    weights = dict.fromkeys(graph.feature_names, 0) | {"length": -0.5, "link": -0.9, "u_turn": -1}
    weights |= {"length_primary": -1.5, "length_secondary": -1}
    detours = trodden.plan(graph, weights).sample(200, demand=ends.assign(trips=1), seed=seed)
    fits = classic.five_fits(labelled, hidden, [detours], graph)
    fits["prior"] = trodden.CausalIRL(ridge="prior", errors="none").fit(labelled, graph)
    test = Demonstrations.read(SHANGHAI / "test.csv")
    found = {name: fit.score(test)["log_likelihood_per_trip"] for name, fit in fits.items()}
    ratio = detours.lengths.mean() / hidden.lengths.mean()
    return found | {"seconds": fits["ours"].seconds, "detour": ratio}


def unlabeled(record, folder):
    found = pd.DataFrame(process_map(hidden_among_detours, SEEDS))
    gain, gap = (found[name] - found["prior"] for name in ("ours", "every label known"))
    facts = found.agg(["mean", "sem", "min"]).round(4).to_dict()
    record(**facts, closed=gain.mean() / gap.mean(), worst_gain=gain.min())


def simulate(path):
    """From a zone to one of 3,000 others."""
    graph, random = Graph.read(SYDNEY), np.random.default_rng(0)
    zones = graph.nodes.values[graph.parts == np.bincount(graph.parts).argmax()]
    zones = zones[zones <= SYDNEY_ZONES]
    goals = random.choice(zones, 3000, replace=False)
    demand = {"origin": random.choice(zones, 300_000), "destination": np.tile(goals, 100)}
    trips = trodden.plan(graph, TRUTH).sample(100_000, demand=demand | {"trips": np.ones(300_000)})
    trips.save(path)
    return trips.totals()["decisions"]


def sydney(record, folder):
    (moves,) = process_map(simulate, [folder / "trips.csv"])  # a child inherits our peak memory
    record(
        truth=TRUTH, moves=moves, **fitted("causal", folder / "trips.csv", SYDNEY, folder / "model")
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sydney, borlange, shanghai, unlabeled)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[name](recorder(f"routes_{name}"), Path(temporary))
