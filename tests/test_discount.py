"""A discount that the user did not give is estimated with the weights."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import trodden
from trodden.report import review

from helpers import ENTROPIES, METHODS, moves, random_world, table
from statistics_worlds import coin, covers, errors_of, market, tosses


def joint_optimum(world_at, demos, entropy, start):
    """By a general optimiser over the weights and the discount, with its Hessian by differences."""

    def loss(x):
        scores = trodden.plan(world_at(x[-1]), x[:-1], entropy=entropy).score(demos)
        return scores["loss"] * scores["decisions"]

    best = minimize(loss, start, method="Nelder-Mead", options={"xatol": 1e-5, "fatol": 1e-7}).x
    steps = 1e-3 * np.eye(len(best))
    hessian = [
        [
            loss(best + a + b) - loss(best + a - b) - loss(best - a + b) + loss(best - a - b)
            for a in steps
        ]
        for b in steps
    ]
    return best, np.array(hessian) / 4e-6


@pytest.mark.parametrize(
    ("entropy", "horizon"), [("shannon", None), ("tsallis", None), ("shannon", 8)]
)
def test_the_estimate_and_its_errors_are_joint(entropy, horizon):
    world = random_world(3, features=2, discount=0.7, horizon=horizon)
    world.weights = np.array([1.0, -0.5])
    demos = world.planned(entropy).sample(500, length=8)

    def world_at(discount):
        return trodden.MDP.read(
            world.transitions, world.features, discount=discount, horizon=horizon
        )

    method = METHODS[entropy](errors="hessian" if entropy == "shannon" else None)
    fit = method.fit(demos, world_at("estimate" if horizon else None))
    best, hessian = joint_optimum(world_at, demos, entropy, [1, -0.5, 0.7])
    assert [*fit.theta, fit.discount] == pytest.approx(best, abs=1e-4)
    assert fit.mdp.discount == fit.discount
    if entropy == "shannon":
        expected = np.linalg.inv(hessian).diagonal() ** 0.5
        assert [*errors_of(fit), fit.discount_stderr] == pytest.approx(expected, rel=0.08)


def test_the_grid_demo_without_its_discount(cli):
    cli("demo grid -o .")
    run = cli(
        "fit causal demos.csv --mdp transitions.csv --features features.csv --json -o m.trodden"
    )
    assert abs(run.json["discount"] - 0.9) < 3 * run.json["discount_stderr"] < 0.1
    assert run.json["weights"]["hill_3_0"] == pytest.approx(
        0.5, abs=2 * run.json["stderr"]["hill_3_0"]
    )
    loaded = trodden.load("m.trodden")
    assert (loaded.discount, loaded.discount_stderr) == (
        run.json["discount"],
        run.json["discount_stderr"],
    )
    assert "Discount (estimated)" in loaded.summary()
    assert "\n(discount)" in loaded.summary()


def test_a_prior_on_many_weights_does_not_drag_it_up():
    """Rewards of states can be smaller at a larger discount, which a prior alone would favour."""
    misses = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        transitions, features = (
            random.dirichlet(np.full(60, 0.02), (60, 3)),
            random.normal(size=(60, 30)),
        )
        mdp = trodden.MDP.read(transitions, features, discount=0.6)
        demos = trodden.plan(mdp, random.normal(size=30) / 5).sample(400, length=10)
        fit = trodden.CausalIRL(ridge="prior").fit(demos, trodden.MDP.read(transitions, features))
        misses.append((fit.discount - 0.6) / fit.discount_stderr)
    assert abs(np.mean(misses)) < 1
    assert np.std(misses) < 1.7


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_it_is_assumed_where_the_data_cannot_determine_it(entropy):
    rows = [("a", "stay", "a"), ("a", "go", "b"), ("b", "stay", "b"), ("b", "go", "a")]
    saturated = trodden.MDP.read(moves(*rows), table("state x", ("a", 0), ("b", 1)))
    walks = trodden.plan(saturated, [0.3], entropy=entropy).sample(50)
    for demos, mdp in ((tosses((30, 10), (25, 15)), coin()), (walks, saturated)):
        fit = METHODS[entropy]().fit(demos, mdp)
        assert fit.discount == 0.99
        assert np.isnan(fit.discount_stderr)
        assert "The discount 0.99 was assumed" in fit.diagnostics.notes[0]


def test_an_estimate_at_the_end_of_its_range(data):
    bus = data / "rust_bus"
    mdp = trodden.MDP.read(bus / "group4_transitions.csv", bus / "features.csv")
    fit = trodden.CausalIRL().fit(bus / "group4_decisions.csv", mdp)
    assert fit.discount == 0.9999
    assert fit.theta == pytest.approx([10.07494, 2.29309], abs=1e-4)
    assert "at the end of its range" in fit.summary()
    # The curvature there is no guide: a discount of 0.5 fits almost as well, with other weights.
    myopic = trodden.CausalIRL().fit(bus / "group4_decisions.csv", replace(mdp, discount=0.5))
    assert fit.log_likelihood - myopic.log_likelihood < 1.92
    assert fit.diagnostics.discount_interval[0] < 0.5
    assert covers(fit, myopic.theta).all()


def test_intervals_are_those_of_the_profile_likelihood():
    random = np.random.default_rng(2)
    transitions, features = random.dirichlet(np.full(8, 0.2), (8, 2)), random.normal(size=(8, 1))
    demos = trodden.plan(trodden.MDP.read(transitions, features, discount=0.6), [2]).sample(
        100, length=10
    )
    fit = trodden.CausalIRL(errors="hessian").fit(demos, trodden.MDP.read(transitions, features))
    inside = [
        (discount, weight)
        for discount in np.linspace(0.2, 0.99, 30)
        for mdp in [trodden.MDP.read(transitions, features, discount=discount)]
        for weight in np.linspace(0.8, 1.6, 25) / discount
        if trodden.plan(mdp, [weight]).score(demos)["log_likelihood"] > fit.log_likelihood - 1.92
    ]
    discounts, weights = np.transpose([np.min(inside, axis=0), np.max(inside, axis=0)])
    assert fit.diagnostics.discount_interval == pytest.approx(discounts, abs=0.04)
    assert fit.intervals()["x0"] == pytest.approx(weights, rel=0.08)


def test_weights_that_rest_on_an_assumed_discount_span_the_others(tmp_path):
    truth = trodden.plan(market(discount=0.5), [-0.5, 0.2, 1])
    demos = truth.sample(1000, length=20)
    trodden.CausalIRL().fit(demos, market(discount=None)).save(tmp_path / "fit.trodden")
    fit = trodden.load(tmp_path / "fit.trodden")
    assert (fit.discount_source, fit.diagnostics.moved_by_discount[0]) == ("assumed", "intercept")
    assert covers(fit, truth.theta).all()
    assert review(fit, demos).verdict.level == "caution"


def test_a_given_discount_and_a_horizons_are_kept():
    world = random_world(3, discount=0.7)
    demos = world.planned().sample(200, length=8)
    for options, kept in (({"discount": 0.99}, 0.99), ({"horizon": 8}, 1)):
        mdp = trodden.MDP.read(world.transitions, world.features, **options)
        found = trodden.CausalIRL().fit(demos, mdp).to_dict()
        assert (found["discount"], found["discount_source"]) == (kept, "given")


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_a_graph_keeps_1_unless_asked(entropy):
    x, y = np.divmod(np.arange(12), 3)
    source, target = np.nonzero(np.abs(x[:, None] - x) + np.abs(y[:, None] - y) == 1)
    edges = {"source": source, "target": target, "time": 1 + np.arange(len(source)) % 3}
    truth = trodden.plan(
        trodden.Graph.read(edges, use="time", discount=0.9), [-1.2], entropy=entropy
    )
    trips = truth.sample(400)
    plain, asked = (
        METHODS[entropy]().fit(trips, trodden.Graph.read(edges, use="time", discount=discount))
        for discount in (None, "estimate")
    )
    assert plain.discount == 1
    assert abs(asked.discount - 0.9) < 3 * asked.discount_stderr < 0.1
    assert covers(asked, -1.2).all()
    assert asked.score(trips)["loss"] == pytest.approx(asked.diagnostics.scores["loss"])


def test_a_changed_world_keeps_the_discount_that_the_weights_go_with():
    world = random_world(3, discount=0.7)
    mdp = trodden.MDP.read(world.transitions, world.features)
    fit = trodden.CausalIRL().fit(world.planned().sample(500, length=8), mdp)
    again = pd.DataFrame(fit.on(mdp).policy.to_dict())
    pd.testing.assert_frame_equal(again, pd.DataFrame(fit.policy.to_dict()))
    other = fit.on(world.mdp)
    assert (other.discount, other.discount_source, "(discount)" in other.summary()) == (
        0.7,
        "given",
        False,
    )


@pytest.mark.parametrize("method", [trodden.MaxEntIRL(), trodden.CausalIRL(objective="features")])
def test_methods_that_cannot_estimate_it_say_so(method):
    demos = tosses((30, 10))
    assert (
        "assumed, as this method does not estimate it"
        in method.fit(demos, coin()).diagnostics.notes[0]
    )
    with pytest.raises(trodden.InputError, match="give it as a number"):
        method.fit(demos, coin(discount="estimate"))


def test_a_sparse_fit_keeps_its_errors_where_the_discount_is_in_great_doubt():
    random = np.random.default_rng(100)
    transitions, features = random.dirichlet(np.full(20, 0.2), (20, 2)), random.normal(size=(20, 2))
    mdp = trodden.MDP.read(transitions, features, discount=0.2)
    truth, free = (
        trodden.plan(mdp, [1, -0.5], entropy="tsallis"),
        trodden.MDP.read(transitions, features),
    )
    fits = [trodden.SparseIRL().fit(truth.sample(50, length=20, seed=s), free) for s in range(8)]
    assert np.isfinite([errors_of(fit) for fit in fits]).all()
    assert np.mean([covers(fit, truth.theta) for fit in fits]) > 0.8
