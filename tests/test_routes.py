"""Planning, fitting and predicting on graphs."""

import copy
import itertools

import numpy as np
import pandas as pd
import pytest
from networks import WEIGHTS, edges, imbalance, iterated, rewards_of, tangle
from scipy.special import logsumexp

import trodden
from trodden import Demonstrations, Graph
from trodden.exact.objective import Point, Ridge
from trodden.exact.routes import fields
from trodden.exact.routes.lesson import RouteLesson
from trodden.tasks import City

from helpers import ENTROPIES, METHODS, table


def planned(frame, entropy="shannon", discount=None):
    graph = Graph.read(frame, use="time,toll", discount=discount)
    return trodden.plan(graph, WEIGHTS[entropy], entropy=entropy)


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("discount", [1, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_plans_match_value_iteration(entropy, discount, seed):
    frame = tangle(seed)
    policy = planned(frame, entropy, discount).policy
    for goal in (0, 2, 9, 10):
        values, chances = iterated(
            frame, rewards_of(frame, WEIGHTS[entropy]), goal, entropy, discount
        )
        assert [policy.value(node, goal) for node in range(12)] == pytest.approx(values, abs=1e-9)
        found = pd.DataFrame(policy.to_dict(goal)).set_index("edge").probability
        assert found.reindex(frame.edge, fill_value=0).tolist() == pytest.approx(chances, abs=1e-9)


def test_two_loops_and_an_exit():
    graph = Graph.read(edges(("a", "a", 1), ("a", "a", 1), ("a", "out", 1)))
    policy = trodden.plan(graph, {"time": -1}).policy
    assert policy.value("a", "out") == pytest.approx(0.3309, abs=1e-4)
    assert policy.probabilities("a", "out")["out"] == pytest.approx(0.2642, abs=1e-4)
    with pytest.raises(trodden.DivergenceError, match="cycle a -> a for ever"):
        trodden.plan(graph, {"time": -0.5})


def test_a_free_loop_is_refused_for_sparsemax_too():
    graph = Graph.read(edges(("a", "b", 0), ("b", "a", 0), ("b", "out", 3)))
    with pytest.raises(trodden.DivergenceError, match=r"cycle . -> . -> . for ever"):
        trodden.plan(graph, {"time": -1}, entropy="tsallis").policy.value("a", "out")


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_cycles_that_no_trip_can_use_do_no_harm(entropy):
    usable = [(0, 1, 1), (0, 1, 2), (1, 2, 1)]
    through_the_goal, beyond_it = [(2, 2, -1), (2, 1, -5)], [(1, 3, 1), (3, 4, -1), (4, 3, -1)]
    alone, beset = (
        trodden.plan(Graph.read(edges(*rows)), {"time": -1}, entropy=entropy).policy
        for rows in (usable, usable + through_the_goal + beyond_it)
    )
    assert beset.value(0, 2) == pytest.approx(alone.value(0, 2))


def test_long_trips_whose_exponentials_underflow():
    ladder = [
        (i, j, 1 + (i * j) % 3 / 50)
        for i in range(60)
        for j in (i - 1, i + 1, i + 2)
        if 0 <= j < 60
    ]
    frame = edges(*ladder).assign(time=lambda f: f.time * (f.target - f.source).abs())
    fit = trodden.plan(Graph.read(frame), {"time": -40})
    demand = table("origin destination trips", (0, 59, 5), (59, 0, 2), (3, 50, 1), (20, 22, 4))
    for origin, goal, _ in demand.to_numpy():
        values = iterated(frame, -40 * frame.time, goal)[0]
        assert fit.policy.value(origin, goal) == pytest.approx(values[origin], rel=1e-12)
    assert fit.policy.value(0, 59) < -2000
    assert imbalance(fit.flows(demand), demand) < 1e-9
    found = trodden.CausalIRL().fit(fit.sample(400, demand=demand), Graph.read(frame, use="time"))
    assert abs(found.weights["time"] + 40) < 3 * found.stderr["time"] < 6


def test_far_destinations_share_as_few_factorisations_as_a_road_allows(monkeypatch):
    # A potential serves five nodes each way, so 55 in a row take five, after the plain attempt.
    frame = edges(*[(i, j, 1) for i in range(55) for j in (i - 1, i + 1) if 0 <= j < 55])
    fit = trodden.plan(Graph.read(frame, use="time"), {"time": -40})
    trips = [(0 if goal > 27 else 54, goal, 1) for goal in range(55)]
    made, real = [], fields.Factors
    monkeypatch.setattr(fields, "Factors", lambda matrix: made.append(1) or real(matrix))
    flows = fit.flows(table("origin destination trips", *trips))
    assert len(made) == 6
    assert [flows[i, i + 1] for i in range(54)] == pytest.approx(np.minimum(27, range(54, 0, -1)))
    assert [flows[i + 1, i] for i in range(54)] == pytest.approx(np.minimum(28, range(1, 55)))


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize(("discount", "named"), [(1, True), (1, False), (0.9, True), (0.9, False)])
def test_the_loss_and_its_derivatives(entropy, discount, named):
    frame = tangle(1)
    truth = planned(frame, entropy, discount)
    sample = pd.DataFrame(truth.sample(30).to_dict())
    sample = sample.assign(weight=1 + sample.step % 2).drop(columns=[] if named else "edge")
    lesson = RouteLesson.read(METHODS[entropy](), sample, truth.graph, None, False, None)
    start = Point.start(lesson.problem, lesson.evidence("decisions"), Ridge())
    point = start.moved(1.1 * truth.theta * lesson.problem.scales - start.weights)
    steps = [(point.moved(h), point.moved(-h)) for h in 1e-6 * np.eye(2)]
    assert point.gradient == pytest.approx([(a.loss - b.loss) / 2e-6 for a, b in steps], abs=1e-5)
    assert point.hessian == pytest.approx(
        np.array([(a.gradient - b.gradient) / 2e-6 for a, b in steps]), rel=1e-4
    )
    if entropy == "shannon":
        rewards, total = 1.1 * rewards_of(frame, WEIGHTS[entropy]), 0
        for _, trip in sample.groupby("episode"):
            chances = iterated(frame, rewards, trip.state.iloc[-1], discount=discount)[1]
            for row, there in zip(trip.itertuples(), trip.state[1:], strict=False):
                ways = (frame.source == row.state) & (frame.target == there)
                total -= row.weight * np.log(
                    chances[frame.edge == row.edge if named else ways].sum()
                )
        assert point.loss == pytest.approx(total)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_one_destination_gives_the_fit_of_its_mdp(entropy):
    frame = tangle(2)[:-3]
    truth = planned(frame, entropy)
    sample = pd.DataFrame(truth.sample(300, to=5).to_dict())
    moves = frame.query("source != 5").rename(columns={"source": "state", "edge": "action"})
    mdp = trodden.MDP.read(
        moves.rename(columns={"target": "next_state"}), moves, use="time,toll", discount=1
    )
    ours, theirs = (
        METHODS[entropy]().fit(sample, truth.graph),
        METHODS[entropy]().fit(sample.assign(action=sample.edge), mdp),
    )
    assert ours.theta == pytest.approx(theirs.theta, abs=1e-6)
    assert ours.covariance == pytest.approx(theirs.covariance, rel=1e-4)
    assert ours.to_dict()["brier"] == pytest.approx(theirs.to_dict()["brier"])


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("discount", [1, 0.95])
def test_flows_are_conserved_and_match_sampled_trips(entropy, discount):
    frame = tangle(0)
    fit = planned(frame, entropy, discount)
    demand = table("origin destination trips", (0, 5, 30), (7, 9, 50), (3, 5, 15), (0, 5, 5))
    flows = fit.flows(demand)
    assert imbalance(flows, demand) < 1e-9
    counts = pd.DataFrame(fit.sample(20_000, demand=demand).to_dict()).edge.value_counts() / 200
    assert flows.to_dict()["edge"].tolist() == frame.edge.tolist()
    assert flows.to_dict()["flow"] == pytest.approx(
        counts.reindex(frame.edge, fill_value=0).values, abs=1.5
    )


def test_the_likeliest_routes_match_enumeration():
    fit = planned(tangle(1))
    found, open_paths = [], [([0], 1.0)]
    while open_paths:
        path, chance = open_paths.pop()
        if path[-1] == 6:
            found.append((path, chance))
        elif chance > 1e-5:
            open_paths += [
                ([*path, n], chance * p) for n, p in fit.policy.probabilities(path[-1], 6).items()
            ]
    expected, routes = sorted(found, key=lambda route: -route[1])[:6], fit.routes(0, 6, 6)
    assert [route.nodes for route in routes] == [path for path, _ in expected]
    assert [route.probability for route in routes] == pytest.approx([p for _, p in expected])


def test_many_equally_likely_routes_are_listed_quickly():
    rows = [
        (40 * i + j, 40 * a + b, 1)
        for i, j in itertools.product(range(40), repeat=2)
        for a, b in ((i + 1, j), (i, j + 1))
        if max(a, b) < 40
    ]
    routes = trodden.plan(Graph.read(edges(*rows)), {"time": -1}).routes(0, 1599, 3)
    assert [route.probability for route in routes] == pytest.approx(
        [1 / 2.721701486919903e22] * 3, rel=1e-6, abs=0
    )


def test_the_destination_of_a_partial_trip_follows_bayes():
    frame = tangle(0)
    fit, begun = planned(frame), [0, 1, 2]
    demand = table(
        "origin destination trips", (0, 1, 9), (0, 2, 1), (3, 5, 2), (3, 9, 3), (0, 10, 4)
    )
    odds = {
        goal: prior
        * np.prod([fit.policy.probabilities(a, goal)[b] for a, b in itertools.pairwise(begun)])
        for goal, prior in ((2, 1), (5, 2), (9, 3))  # 1 has been passed, and 10 is out of reach
    }
    assert fit.destinations(begun, demand) == pytest.approx(
        {k: v / sum(odds.values()) for k, v in odds.items()}
    )


def test_overlap_is_by_length_and_beside_the_shortest_path():
    frame = table(
        "source target length toll",
        ("a", "b", 1, 0),
        ("b", "d", 2, 1),
        ("b", "c", 1, 0),
        ("c", "d", 2, 0),
    )
    fit = trodden.plan(Graph.read(frame), {"length": -1, "toll": -5})
    found = trodden.evaluate(fit, [list("abcd"), list("abd")])
    assert found["overlap"] == pytest.approx((1 + 1 / 3) / 2)
    assert found["shortest_path_overlap"] == pytest.approx((1 / 4 + 1) / 2)
    assert found["log_likelihood_per_trip"] == pytest.approx((-3 - 7) / 2 - logsumexp([-3, -7]))


def test_overlap_is_the_same_on_the_link_graph():
    frame = table(
        "source target length", ("a", "b", 1), ("a", "x", 1), ("x", "b", 1), ("b", "c", 8)
    )
    links = trodden.link_graph(
        frame, table("state x y", *zip("axbc", range(4), [0] * 4, strict=True))
    )
    fit = trodden.plan(links.graph.using(["length"]), [-1])
    assert fit.score(links.trips([list("axbc")]))["overlap"] == pytest.approx(0.8)


def test_overlap_tells_parallel_edges_apart():
    fit = trodden.plan(
        Graph.read(edges(("a", "b", 1), ("a", "b", 9)).assign(edge=["new", "old"])), [-1]
    )
    found = fit.score(table("episode edge", (0, "new"), (1, "old"), (2, "old")))
    assert (found["overlap"], found["shortest_path_overlap"]) == pytest.approx((1 / 3, 1 / 3))


def test_a_reward_off_every_cycle_does_not_hide_the_start():
    graph = Graph.read(edges(*zip("abbas", "bacca", [1, 1, 1, 3, -20], strict=True)), use="time")
    assert trodden.CausalIRL().fit([list("sabc")] * 70 + [list("sac")] * 30, graph).converged


def test_what_was_never_seen_is_named_in_a_what_if():
    frame = edges(("a", "b", 1), ("a", "b", 2), ("x", "y", 1), ("x", "y", 1)).assign(
        toll=0, road="street"
    )
    given = table(
        "episode state edge",
        *[(i, *row) for i in range(100) for row in (("a", int(i < 30)), ("b", None))],
    )
    fit = trodden.CausalIRL().fit(given, Graph.read(frame))
    with pytest.raises(trodden.InputError, match="no weight for toll, road=ferry"):
        fit.on(frame.assign(toll=[5, 0, 0, 0], road=["ferry", *["street"] * 3]))
    fit = trodden.CausalIRL().fit(given, Graph.read(frame.assign(toll=[0, 0, 1, 0])))
    assert not fit.flows().warnings
    assert "toll" in fit.flows(table("origin destination trips", ("x", "y", 1))).warnings[0]
    with pytest.raises(trodden.InputError, match=r"2 trips have no way to go \(a to y\)"):
        fit.sample(5, demand=table("origin destination trips", ("x", "y", 1), ("a", "y", 2)))


def test_a_closed_bridge_and_a_slower_road():
    frame = edges(("a", "b", 1), ("b", "c", 1), ("a", "c", 2), ("c", "d", 1))
    fit = trodden.plan(Graph.read(frame), {"time": -1})
    demand = table("origin destination trips", ("a", "c", 10), ("a", "d", 4))
    slower = fit.on(frame.assign(time=[1, 1, 3, 1]))
    assert slower.flows(demand)["a", "c"] == pytest.approx(14 / (1 + np.e))
    for closed in (fit.graph.without([("c", "d")]), frame[:3]):
        flows = fit.on(closed).flows(demand)
        assert (flows["a", "c"], flows.unreachable) == (pytest.approx(5), [("a", "d", 4)])


def test_a_trip_that_passes_its_destination_keeps_its_other_moves():
    graph = Graph.read(tangle(0).drop(columns="edge"))
    whole, pieces = [[7, 8, 0, 1, 2, 3, 4, 5, 6, 7, 8]], [[7, 8], [0, 1, 2, 3, 4, 5, 6, 7, 8]]
    a, b = (trodden.CausalIRL(ridge=1).fit(given, graph) for given in (whole, pieces))
    assert a.theta == pytest.approx(b.theta)
    assert "1 move left out" in a.summary()


@pytest.fixture(scope="module")
def city():
    town = City(12)
    truth = trodden.plan(town.graph(), town.weights)
    return town, truth, truth.sample(1500, seed=1)


def test_the_citys_weights_are_recovered_with_defaults(city):
    town, _, sample = city
    fit = trodden.CausalIRL().fit(sample, town.graph())
    for name, weight in town.weights.items():
        assert abs(fit.weights[name] - weight) < 3 * fit.stderr[name] < 0.7


def test_one_distant_junction_of_tiny_links_barely_matters(city):
    town, _, sample = city
    ring = [(1000, 1000 + k) for k in range(1, 4)]
    tiny = [(*ends, 0.01, "street") for a, b in ring for ends in ((a, b), (b, a))]
    extra = table(
        "source target time road", *tiny, (0, 1000, 30, "street"), (1000, 0, 30, "street")
    )
    frame = pd.concat([pd.DataFrame(town.edges()), extra])
    before, after = (trodden.CausalIRL().fit(sample, Graph.read(e)) for e in (town.edges(), frame))
    assert after.theta == pytest.approx(before.theta, rel=0.01)
    pressed = trodden.CausalIRL().fit(sample, Graph.read(frame, use="time"))
    assert "cycle 100" in " ".join(pressed.diagnostics.notes)


def test_an_unused_road_class_is_held_back_alone(city):
    town, truth, sample = city
    track = table("source target time road", (0, 50, 3, "track"), (60, 100, 3, "track"))
    fit = trodden.CausalIRL().fit(
        sample, Graph.read(pd.concat([pd.DataFrame(town.edges()), track]))
    )
    assert fit.diagnostics.penalised == ("road=track",)
    assert fit.weights["time"] == pytest.approx(truth.weights["time"], rel=0.1)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_unlabeled_trips_by_other_drivers_are_told_apart(city, entropy):
    town, truth, _ = city
    wanderer = trodden.plan(town.graph(), {"time": -0.3, "road=avenue": -1, "constant": -1.3})
    demand = town.demand(30)
    own, hidden, others = (
        w.sample(n, demand=demand, seed=n) for w, n in ((truth, 4), (truth, 40), (wanderer, 41))
    )
    fit = METHODS[entropy]().fit(own, town.graph(), unlabeled=Demonstrations.join([hidden, others]))
    weights = np.array(list(fit.unlabeled_weights.values()))
    assert weights[:40].mean() > 0.6 > 0.2 > weights[40:].mean()


def test_messi_on_a_graph_penalises_return_differences(city):
    town, _, sample = city
    own, pile = sample.take(slice(30)), sample.take(slice(30, 60))
    plain, none, some = (
        method.fit(own, town.graph(), unlabeled=pile if isinstance(method, trodden.MESSI) else None)
        for method in (
            trodden.CausalIRL(ridge=0),
            *(trodden.MESSI(ridge=0, lambda0=k, similarity=lambda a, b: 1) for k in (0, 0.01)),
        )
    )
    assert none.weights == plain.weights

    def loss(theta):
        fit = trodden.plan(some.graph, theta)
        paths = pd.DataFrame(sample.take(slice(60)).to_dict()).groupby("episode").state
        returns = [
            sum(itertools.starmap(fit.reward, itertools.pairwise(path))) for _, path in paths
        ]
        return -fit.score(own)["log_likelihood_per_trip"] + 0.01 * 2 * np.var(returns)

    slopes = [(loss(some.theta + h) - loss(some.theta - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert slopes == pytest.approx([0, 0, 0], abs=1e-5)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_a_saved_model_predicts_the_same(entropy, tmp_path):
    truth = planned(tangle(0), entropy)
    sample = truth.sample(200)
    fit = METHODS[entropy](alpha=2).fit(sample, Graph.read(tangle(0).assign(name="x")))
    fit.save(tmp_path / "model.trodden")
    for other in (trodden.load(tmp_path / "model.trodden"), copy.deepcopy(fit)):
        assert other.summary() == fit.summary()
        assert other.score(sample) == pytest.approx(fit.score(sample))
        assert other.flows().values == pytest.approx(fit.flows().values)
    assert fit.score(sample)["brier"] == pytest.approx(fit.to_dict()["brier"])


def test_borlange_gives_the_reference_estimates(data):
    graph = Graph.read(data / "borlange/edges.csv")
    fit = trodden.CausalIRL(errors="hessian").fit(data / "borlange/trips.csv", graph)
    assert fit.theta == pytest.approx([-2.494121, -0.933081, -0.411123, -4.458823], abs=2e-6)
    assert list(fit.stderr.values()) == pytest.approx(
        [0.06443, 0.02629, 0.01032, 0.11285], abs=1e-5
    )
    assert fit.log_likelihood == pytest.approx(-6302.929, abs=1e-3)


def test_shanghai_reaches_the_target(data):
    folder = data / "shanghai_taxi"
    fit = trodden.CausalIRL().fit(folder / "train_10000.csv", Graph.read(folder / "edges.csv"))
    found = trodden.evaluate(fit, folder / "test.csv")
    assert found["log_likelihood_per_trip"] > -4.364
    assert found["brier"] == pytest.approx(0.06056, abs=1e-5)


def test_chicagos_free_cycles_are_named(data):
    frame = pd.read_csv(data / "road_networks/chicago_edges.csv")
    sample = trodden.plan(Graph.read(frame, use="time,constant"), [-1, -1.5]).sample(5, to=7)
    with pytest.raises(trodden.DivergenceError, match="time,constant") as error:
        trodden.CausalIRL().fit(sample, Graph.read(frame, use="time"))
    cycle = [
        int(node) for node in str(error.value).split("cycle ")[1].split(" for")[0].split(" -> ")
    ]
    times = frame.set_index(["source", "target"]).time
    assert sum(times[ends] for ends in itertools.pairwise(cycle)) == 0


def test_sydneys_values_underflow_and_match_value_iteration_in_logs(data):
    frame = pd.read_csv(data / "road_networks/sydney_edges.csv")
    fit = trodden.plan(Graph.read(frame, use="time,constant"), [-12, -2])
    values, rewards = np.full(33_114, -np.inf), -12 * frame.time.to_numpy() - 2
    for _ in range(2000):
        values[1], old = 0, values
        values = np.full(len(old), -np.inf)
        np.logaddexp.at(values, frame.source.to_numpy(), rewards + old[frame.target.to_numpy()])
        if np.allclose(values[2:], old[2:], rtol=0, atol=1e-11):
            break
    found = pd.DataFrame(fit.policy.to_dict(1))
    assert found.value.min() < -1500
    assert found.value.to_numpy() == pytest.approx(values[found.state], abs=1e-8)
    demand = {
        "origin": found.state[::500],
        "destination": np.resize([1, 700, 3000], len(found[::500])),
    }
    demand = pd.DataFrame(demand).assign(trips=100)
    assert imbalance(fit.flows(demand), demand) < 1e-9


def test_more_paths_than_a_float_can_count_need_no_slower_planner(monkeypatch):
    """A chain of 700 stages with 3 equal edges each, whose value is 700 (log 3 - 2)."""
    monkeypatch.delattr("trodden.exact.routes.solving.Solver._planned")
    stages = np.repeat(np.arange(700), 3)
    graph = trodden.Graph.read({"source": stages, "target": stages + 1, "time": 0 * stages + 2})
    assert trodden.plan(graph, [-1]).policy.value(0, 700) == pytest.approx(700 * (np.log(3) - 2))
