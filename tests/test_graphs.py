"""Reading graphs and trips, link graphs, and the command line on them."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from networks import edges, imbalance, tangle, trips

import trodden
from trodden import Graph
from trodden.data.trips import Trips
from trodden.tasks import City

from helpers import table

SQUARE = table(
    "edge source target time",
    *[(f"{a}{b}", a, b, 1.0) for a, b in ("ab", "bc", "cd", "da", "ba", "cb", "dc", "ad")],
)
CORNERS = table("state x y", ("a", 0, 0), ("b", 1, 0), ("c", 1, 1), ("d", 0, 1))


def paths(demos):
    return pd.DataFrame(demos.to_dict()).groupby("episode", sort=False).state.sum().to_dict()


def test_ids_names_and_geometry_are_no_features():
    frame = pd.DataFrame(City(8).edges())
    count = np.arange(len(frame))
    frame = frame.assign(
        link_id=count % 7, Name="High St", geometry="LINESTRING (0 0, 1 1)", number=count + 5
    )
    graph = Graph.read(frame.assign(remark=[f"text {i}" for i in count], lit=count % 3 == 0))
    assert graph.feature_names == ("time", "road=avenue", "lit")
    assert graph.notes == ["Not features: link_id, Name, geometry, number, remark."]
    assert Graph.read(frame.assign(lit=np.where(count % 3, "No", "yes"))).values == pytest.approx(
        graph.values
    )
    assert Graph.read(frame, use="LINK_ID, road=street").feature_names == ("link_id", "road=street")


@pytest.mark.parametrize(
    ("lanes", "message"),
    [
        ([1, None, 2], "row 1: lanes is empty"),
        ([1, "two", 2], "row 1: lanes is 'two', not a finite number"),
        (["a", "['a', 'b']", "b"], r"row 1: lanes is the list \['a', 'b'\]"),
        (["a", ["a", "b"], "b"], "lanes holds lists"),
    ],
)
def test_a_faulty_column_is_named_and_can_be_left_out(lanes, message):
    frame = edges((0, 1, 1), (1, 2, 1), (2, 0, 2)).assign(lanes=pd.Series(lanes, dtype=object))
    with pytest.raises(trodden.InputError, match=f"{message}.*--use"):
        Graph.read(frame)
    assert Graph.read(frame, use="time").feature_names == ("time",)


def test_the_constant_is_added_only_where_nothing_counts_edges():
    frame = edges((0, 1, 1), (1, 0, 2), (1, 2, 3))
    assert Graph.read(frame).with_constant().feature_names == ("time", "constant")
    for graph in (Graph.read(frame, use="time"), Graph.read(frame.assign(link=[1, 1, 0]))):
        assert "constant" not in graph.with_constant().feature_names


def test_a_changed_graph_keeps_the_levels_meaning():
    frame = edges((0, 1, 1), (0, 1, 1), (0, 1, 1)).assign(road=["x", "x", "y"])
    fit = trodden.plan(Graph.read(frame), {"time": -1, "road=y": 2})
    assert fit.on(frame.assign(road=["y", "x", "y"])).policy.value(0, 1) == pytest.approx(
        np.log(2 * np.e + 1 / np.e)
    )
    assert fit.on(frame.assign(road="x")).policy.value(0, 1) == pytest.approx(np.log(3 / np.e))
    with pytest.raises(trodden.InputError, match="no weight for road=z"):
        fit.on(frame.assign(road=["x", "z", "y"]))
    new = fit.on(frame.assign(road="z"), {"road=z": 2})
    assert new.policy.value(0, 1) == pytest.approx(np.log(3 * np.e))


def test_row_order_and_names_do_not_matter():
    frame = tangle(0)
    sample = pd.DataFrame(trodden.plan(Graph.read(frame), [-1.6, -0.7]).sample(200).to_dict())
    renamed = frame.sample(frac=1, random_state=0).assign(
        source=lambda f: "n" + f.source.astype(str), target=lambda f: "n" + f.target.astype(str)
    )
    a = trodden.CausalIRL().fit(sample, Graph.read(frame))
    b = trodden.CausalIRL().fit(
        sample.assign(state="n" + sample.state.astype(str)), Graph.read(renamed)
    )
    by_edge = trodden.CausalIRL().fit(sample[["episode", "edge"]].dropna(), Graph.read(frame))
    assert b.theta == pytest.approx(a.theta)
    assert by_edge.theta == pytest.approx(a.theta)


def test_an_undirected_networkx_grid():
    network = nx.grid_2d_graph(3, 3)
    nx.set_edge_attributes(network, 2.0, "length")
    fit = trodden.plan(network, {"length": -10})
    assert fit.score([[(0, 0), (0, 1), (1, 1)]])["log_likelihood"] == pytest.approx(np.log(0.5))
    routes = fit.routes((0, 0), (2, 2), 6)
    assert [route.probability for route in routes] == pytest.approx([1 / 6] * 6)


def osm_file(path):
    """A small town as OpenStreetMap has it, with a crescent beside one street."""
    nodes = {10 * i + j + 1: (13 + j / 500, 52 + i / 800) for i in range(4) for j in range(4)}
    nodes[99] = 13.003, 51.9995
    ways = [
        ([10 * i + j + 1 for j in range(4)], "primary" if i == 1 else "residential")
        for i in range(4)
    ]
    ways += [([10 * i + j + 1 for i in range(4)], "residential") for j in range(4)] + [
        ([2, 99, 3], "residential")
    ]
    text = [f'<node id="{n}" lon="{x}" lat="{y}" version="1"/>' for n, (x, y) in nodes.items()]
    for way, (members, kind) in enumerate(ways, 500):
        tags = {"highway": kind, "name": f"Street {way}"} | (
            {"maxspeed": "50"} if kind == "primary" else {}
        )
        inside = [f'<nd ref="{n}"/>' for n in members] + [
            f'<tag k="{k}" v="{v}"/>' for k, v in tags.items()
        ]
        text.append(f'<way id="{way}" version="1">{"".join(inside)}</way>')
    path.write_text(
        f'<?xml version="1.0" encoding="UTF-8"?>\n<osm version="0.6">{"".join(text)}</osm>'
    )
    return path


def test_a_graph_that_osmnx_builds(tmp_path):
    import osmnx

    network = osmnx.graph_from_xml(osm_file(tmp_path / "town.osm"))
    graph = Graph.read(network)
    assert graph.has_parallel_edges
    assert set(graph.feature_names) == {"length", "highway=primary"}
    assert any("maxspeed is empty" in note for note in graph.notes)
    weights = {"length": -0.01, "highway=primary": 0.5, "constant": -0.8}
    sample = pd.DataFrame(trodden.plan(graph, weights).sample(3000).to_dict())
    fit = trodden.CausalIRL().fit(sample[["episode", "state"]], network)
    assert all(abs(fit.weights[name] - weights[name]) < 3 * fit.stderr[name] for name in weights)
    links = trodden.link_graph(network)
    turning = trodden.CausalIRL().fit(links.trips(sample), links.graph)
    assert abs(turning.weights["left_turn"]) < 3 * turning.stderr["left_turn"]


@pytest.mark.parametrize(
    ("given", "message", "repaired", "counts"),
    [
        (
            trips("ab", "abd"),
            "row 4: in episode 1, edges has no edge from node 'b' to node 'd'",
            {0: "ab", 1: "abd"},
            (0, 0, 1),
        ),
        (
            trips("aabbbc"),
            "row 1: in episode 0, edges has no edge from node 'a' to node 'a'",
            {0: "abc"},
            (3, 0, 0),
        ),
        (trips("abxcd"), "row 2: in episode 0, node 'x' is not in edges", {0: "abcd"}, (0, 1, 0)),
        (
            trips(["ab", "ab", "bc", "da"], column="edge"),
            "row 1: in episode 0, this edge starts at node 'a'",
            {0: "abcda"},
            (1, 0, 1),
        ),
        (
            trips(["ab", "zz", "bc"], column="edge"),
            "row 1: in episode 0, edge 'zz' is not in edges",
            {0: "abc"},
            (0, 1, 0),
        ),
    ],
)
def test_a_broken_trip_is_an_error_until_it_is_repaired(given, message, repaired, counts):
    graph = Graph.read(SQUARE)
    with pytest.raises(trodden.InputError, match=f"{message}.*--repair"):
        Trips.read(given, graph)
    found = Trips.read(given, graph, repair=True)
    assert (paths(found.demos), tuple(found.repairs.values())) == (repaired, counts)
    assert found.demos.gaps == found.repairs["breaks"]


def test_rows_that_cannot_reach_the_destination_are_dropped_in_a_repair():
    graph = Graph.read(table("source target", ("a", "b"), ("b", "x"), ("b", "c"), ("c", "d")))
    found = Trips.read([list("abxd")], graph, repair=True)
    assert paths(found.demos) == {0: "abd"}
    assert (found.repairs["stranded rows dropped"], found.demos.gaps) == (1, 1)


def test_turns_are_told_by_their_side():
    links = trodden.link_graph(SQUARE, CORNERS)
    fit = trodden.plan(links.graph, {"time": -1, "left_turn": -2, "right_turn": -3, "u_turn": -4})
    assert [fit.reward(*ends) for ends in (("ab", "bc"), ("cb", "ba"), ("ab", "ba"))] == [
        -3,
        -4,
        -5,
    ]
    assert (fit.reward("from a", "ab"), fit.reward("ab", "to b")) == (-1, 0)
    assert pd.DataFrame(links.trips([list("abc")]).to_dict()).state.tolist() == [
        "from a",
        "ab",
        "bc",
        "to c",
    ]


def test_without_turn_costs_links_carry_the_junctions_flows():
    town = City(8)
    weights, demand = {name: 4 * weight for name, weight in town.weights.items()}, town.demand(50)
    links = trodden.link_graph(town.edges(), town.nodes())
    fit = trodden.plan(
        links.graph, weights | dict.fromkeys(("left_turn", "right_turn", "u_turn"), 0)
    )
    flows = links.flows(fit.flows(links.demand(demand)))
    assert imbalance(flows, demand) < 1e-9
    assert flows.values == pytest.approx(
        trodden.plan(town.graph(), weights).flows(demand).values, abs=0.01
    )


def test_flows_on_other_links_are_not_converted():
    frame = edges(("a", "b", 1), ("b", "c", 8), ("b", "c", 9), ("a", "c", 9))
    links, fewer = (trodden.link_graph(rows, CORNERS) for rows in (frame, frame.drop(index=1)))
    fit = trodden.plan(links.graph.using(["time"]), [-1])
    demand = links.demand(table("origin destination trips", ("a", "c", 10)))
    with pytest.raises(trodden.InputError, match="convert them with its link_graph"):
        links.flows(fit.on(fewer.graph).flows(demand))
    closed = fit.on(trodden.link_graph(frame[1:], CORNERS).graph)
    assert links.flows(closed.flows(demand)).to_dict()["flow"] == pytest.approx([0, 0, 0, 10])


@pytest.fixture
def model(cli):
    SQUARE.assign(time=[1, 2, 1, 2, 1, 2, 1, 3]).to_csv("edges.csv", index=False)
    table("origin destination trips", ("a", "c", 10), ("b", "d", 5)).to_csv(
        "demand.csv", index=False
    )
    assert (
        cli("plan --graph edges.csv --weights time=-1,constant=-0.2 -o truth.trodden").status == 0
    )
    assert cli("sample truth.trodden --episodes 3000 -o trips.csv").status == 0
    fit = cli("fit causal trips.csv --graph edges.csv -o model.trodden --json").json
    assert fit["weights"] == pytest.approx({"time": -1, "constant": -0.2}, abs=0.2)
    return trodden.load("model.trodden")


def test_the_command_line_predicts(cli, model):
    def printed(options):
        return pd.read_csv(io.StringIO(cli("predict model.trodden", options).out))

    assert list(printed("--to c")) == ["state", "action", "probability", "value"]
    flows = printed("--demand demand.csv")
    assert list(flows) == ["source", "target", "flow"]
    assert flows.flow.tolist() == pytest.approx(model.flows("demand.csv").to_dict()["flow"])
    assert printed("--start a --to c --routes 2").route.tolist() == ["a > b > c", "a > d > c"]
    assert printed("--trip a,b").destination[0] == "b"
    SQUARE.query("target != 'c'").to_csv("closed.csv", index=False)
    assert (
        "10 trips have no way to go"
        in cli("predict model.trodden --demand demand.csv --graph closed.csv").err
    )
    assert "no edge from" in cli("evaluate model.trodden trips.csv --graph closed.csv").err
    assert cli("evaluate model.trodden trips.csv --json").json["overlap"] > 0.7


def test_the_command_line_repairs(cli, model):
    trips("aabc", "abd", "dcb").to_csv("broken.csv", index=False)
    assert "need --repair" in cli("inspect broken.csv --graph edges.csv").out
    found = cli("fit sparse broken.csv --graph edges.csv --repair --json").json
    assert found["repairs"] == {
        "trips": {"repeats dropped": 1, "unknown rows dropped": 0, "breaks": 1}
    }
    assert cli("evaluate model.trodden broken.csv --repair --json").json["trips"] == 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model.trodden", "give one of --to, --demand"),
        ("predict model.trodden --to z", "has no node 'z'"),
        ("predict model.trodden --to a --mdp edges.csv", "--mdp does not apply"),
        ("predict model.trodden --demand edges.csv", "no header row has the columns origin"),
        ("fit maxent trips.csv --graph edges.csv", "on a graph, use causal"),
        (
            "fit causal trips.csv --graph edges.csv --horizon 3",
            "--horizon does not apply to a graph",
        ),
        ("fit causal trips.csv --graph edges.csv --use tim", "did you mean 'time'"),
        ("fit causal trips.csv --graph edges.csv -o edges.csv", "also an input"),
        ("fit bc trips.csv --graph edges.csv", "--graph does not apply to bc"),
        ("plan --graph edges.csv --weights time=0 -o x.trodden", "for ever costs too little"),
        ("sample model.trodden --episodes 2 --length 3 -o x.csv", "--length does not apply"),
        ("evaluate model.trodden --env FrozenLake-v1", "acts on its graph"),
    ],
)
def test_mistakes_get_one_message(cli, model, command, message):
    run = cli(command)
    assert (run.status, run.out) == (2, "")
    assert message in run.err


def test_the_demo_draws_flow_maps(cli, tmp_path):
    scores = cli("demo routes -o out --json").json["scores"]
    assert scores["routes causal"]["brier"] == pytest.approx(
        scores["routes drivers"]["brier"], rel=0.01
    )
    assert (tmp_path / "out/report.html").read_text().count("<img") == 4
