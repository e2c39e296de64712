"""The route demo: drivers' preferences from trips, then flows and a closed bridge."""

from functools import partial
from pathlib import Path

import numpy as np

from trodden.data.graph import Graph
from trodden.data.writing import write_table
from trodden.demo.part import Part
from trodden.exact import CausalIRL, SparseIRL, plan
from trodden.report import draw_flows, review
from trodden.report.page import Panel, Section
from trodden.tasks import City

FILES = (
    "edges.csv",
    "nodes.csv",
    "demand.csv",
    "trips.csv",
    "edges_bridge_closed.csv",
    "routes.trodden",
)
_TRIPS = 2000


def run(folder: Path, seed: int) -> Part:
    edges, nodes, demand, trips, closed, model = (folder / name for name in FILES)
    city = City()
    roads, bridge = city.edges(), city.bridges[1]
    open_roads = ~(np.isin(roads["source"], bridge) & np.isin(roads["target"], bridge))
    write_table(edges, roads)
    write_table(closed, {name: column[open_roads] for name, column in roads.items()})
    write_table(nodes, city.nodes())
    write_table(demand, city.demand())
    graph = Graph.read(edges)
    truth = plan(graph, city.weights)
    truth.sample(_TRIPS, demand=demand, seed=2 * seed).save(trips)
    fits = {
        "drivers": truth,
        "causal": CausalIRL().fit(trips, graph),
        "sparse": SparseIRL().fit(trips, graph),
    }
    fits["causal"].save(model)
    held_out = truth.sample(_TRIPS // 2, demand=demand, seed=2 * seed + 1)
    scores = {name: fit.score(held_out) for name, fit in fits.items()}
    table = [
        {"Routes": name}
        | {feature: f"{weight:.2f}" for feature, weight in fit.weights.items()}
        | {
            "Held-out Brier score": f"{scores[name]['brier']:.4f}",
            "Overlap": f"{scores[name]['overlap']:.0%}",
        }
        for name, fit in fits.items()
    ]

    draw = partial(draw_flows, model=review(truth, nodes=nodes))
    before, after = fits["causal"].flows(demand), fits["causal"].on(closed).flows(demand)
    ends = zip(graph.labels(graph.tails), graph.labels(graph.heads), strict=True)
    change = np.array([after[road] for road in ends]) - before.values
    one = {  # from the south-west to the north-east
        "origin": [2 * city.size + 7],
        "destination": [city.size**2 - 2 * city.size - 8],
        "trips": [100],
    }
    sections = [
        Section(
            "Routes: flows, and a what-if",
            f"The weights were learned from {_TRIPS:,} trips across a city with three bridges. "
            "They then predict the trips on each road for a demand table, and how those change "
            "when the middle bridge is closed.",
            [
                Panel("Predicted trips", partial(draw, flows=before.values)),
                Panel("With the middle bridge closed", partial(draw, flows=change)),
            ],
            table,
        ),
        Section(
            "Routes: a hundred trips between two places",
            "Softmax choices send a trickle down every street. Sparsemax choices leave the grey "
            "ones exactly empty.",
            [
                Panel(name, partial(draw, flows=fits[name].flows(one).values))
                for name in ("causal", "sparse")
            ],
            listings=[fits["causal"].summary()],
        ),
    ]
    return Part({f"routes {name}": found for name, found in scores.items()}, table, sections)
