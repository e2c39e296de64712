"""Maximum likelihood wherever it exists, and the prior and limits where it does not."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import trodden
from trodden.exact import problem
from trodden.report import review
from trodden.report.tables import weights as weights_table
from trodden.tasks import BlockGrid, GridWorld

from helpers import ENTROPIES, METHODS, choices, moves, one_decision, probabilities, table
from statistics_worlds import covers, errors_of, logit


@pytest.mark.parametrize("size", [5, 49, 50, 51])
def test_a_small_sample_gets_maximum_likelihood_with_errors(size):
    fit = trodden.CausalIRL().fit(choices(2, size - 2), one_decision(x=[0, 1]))
    expected = np.log((size - 2) / 2), (1 / 2 + 1 / (size - 2)) ** 0.5, 0
    assert (fit.weights["x"], fit.stderr["x"], fit.ridge) == pytest.approx(expected)


def test_spector_and_mazzeos_grades():
    from statsmodels.datasets import spector

    grades = spector.load_pandas()
    fit = trodden.CausalIRL().fit(*logit(grades.exog.assign(intercept=1), grades.endog))
    assert (fit.weights["GPA"], fit.stderr["GPA"]) == pytest.approx((2.826, 1.263), abs=5e-4)


def test_one_episode_and_many_indicators_come_near_the_best_fixed_ridge():
    likeness, covered = [], []
    for seed in range(8):
        task = BlockGrid(seed)
        demos = task.demonstrate(1, seed=seed)
        fits = [trodden.CausalIRL(ridge=r).fit(demos, task.mdp()) for r in ("auto", 1, 3, 10)]
        likeness.append([task.likeness(fit) for fit in fits])
        truth = np.array(list(task.weights.values()))
        covered.append(covers(fits[0], truth - truth.mean()))
    default, *fixed = np.mean(likeness, axis=0)
    assert default > max(fixed) - 0.08
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_prior_finds_the_scale_of_the_rewards_of_states(entropy, monkeypatch):
    mdp = trodden.MDP.read(GridWorld(10).transitions(), discount=0.8)
    rewards = np.random.default_rng(0).normal(size=100) * (0.3 if entropy == "shannon" else 0.075)
    demos = trodden.plan(mdp, rewards, entropy=entropy).sample(300, length=10)
    fit = METHODS[entropy]().fit(demos, mdp)
    dispersion = 1 if entropy == "shannon" else 1 / 4
    assert (dispersion / fit.ridge) ** 0.5 == pytest.approx(rewards.std(), rel=0.25)
    assert covers(fit, rewards).mean() > 0.87
    monkeypatch.setattr(problem, "FEW_FEATURES", 0)
    assert METHODS[entropy]().fit(demos, mdp).ridge == pytest.approx(fit.ridge, rel=0.35)


def test_penalised_weights_get_the_posteriors_intervals():
    fit = trodden.CausalIRL(ridge=2).fit(choices(10, 20), one_decision(x=[0, 1]))
    chance = special.expit(fit.weights["x"])
    assert fit.stderr["x"] == pytest.approx((30 * chance * (1 - chance) + 2) ** -0.5)


def test_the_prior_can_be_asked_for_and_compared(cli):
    demos, mdp = choices(3, 9), one_decision(x=[0, 1])
    fit = trodden.CausalIRL(ridge="prior").fit(demos, mdp)
    assert 0 < fit.weights["x"] < np.log(3)
    assert fit.stderr["x"] > 0
    demos.to_csv("demos.csv", index=False)
    moves(("s", 0, "end"), ("s", 1, "end")).to_csv("mdp.csv", index=False)
    table("state action x", ("s", 0, 0), ("s", 1, 1)).to_csv("features.csv", index=False)
    world = "--mdp mdp.csv --features features.csv --json"
    assert cli("fit causal demos.csv --ridge prior", world).json["ridge"] == fit.ridge
    found = cli("compare demos.csv --methods causal,causal+prior", world).json["methods"]
    same = trodden.compare(demos, mdp, ["causal+prior"]).to_dict()["methods"]
    assert found["causal"]["brier"] != found["causal+prior"]["brier"]
    assert found["causal+prior"]["brier"] == pytest.approx(same["causal+prior"]["brier"])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("count", [5, 100, 10_000])
def test_an_action_never_taken_has_the_exact_binomial_limit(count, sign):
    fit = trodden.CausalIRL().fit(choices(count, 0), one_decision(x=[0, sign]))
    limit = special.logit(1 - 0.05 ** (1 / count))
    assert fit.intervals()["x"] == pytest.approx(sorted([-sign * np.inf, sign * limit]), abs=0.03)
    assert np.isnan(fit.stderr["x"])


def test_buses_that_never_had_an_engine_replaced(data):
    bus = data / "rust_bus"
    panel = pd.read_csv(bus / "panel.csv").query("period > 0")
    transitions, features = (
        pd.read_csv(bus / n) for n in ("group4_transitions.csv", "features.csv")
    )
    groups = [1, 2, 3, 4]
    mdp = trodden.MDP.read(
        pd.concat(
            transitions.assign(
                state=transitions.state + 100 * g, next_state=transitions.next_state + 100 * g
            )
            for g in groups
        ),
        pd.concat(
            features.assign(state=features.state + 100 * g).rename(columns={"replace": f"cost_{g}"})
            for g in groups
        ).fillna(0),
        discount=0.9999,
    )
    demos = {
        "episode": panel.bus,
        "step": 2 * panel.period,
        "state": panel.state + 100 * panel.group,
    }
    demos = pd.DataFrame(demos | {"action": panel.decision.map({0: "keep", 1: "replace"})})
    fit = trodden.CausalIRL().fit(demos, mdp)
    rest = trodden.CausalIRL().fit(demos[demos.state >= 300], mdp)
    assert set(fit.diagnostics.unbounded) == {"cost_1", "cost_2"}
    for name in ("cost_3", "cost_4", "mileage"):
        assert fit.weights[name] == pytest.approx(rest.weights[name], abs=0.15 * rest.stderr[name])
    (row,) = (line.split() for line in fit.summary().splitlines() if line.startswith("cost_1"))
    assert (row[1], row[3]) == ("unbounded", "inf")
    assert 5 < float(row[2]) < 10
    assert "unbounded, above" in weights_table({"fit": review(fit)})[0]["Weight"]


def test_the_limit_lets_the_other_weights_adjust():
    fit = trodden.CausalIRL().fit(choices(3, 5, 0), one_decision(x=[0, 1, 4], gravel=[0, 0, 1]))

    def profile(gravel):
        def loss(x):
            return -special.log_softmax([0, x, 4 * x + gravel]) @ [3, 5, 0]

        return optimize.minimize_scalar(loss).fun

    limit = optimize.brentq(lambda gravel: profile(gravel) - profile(-50) + np.log(0.05), -20, 20)
    assert fit.intervals()["gravel"] == pytest.approx((-np.inf, limit), abs=0.05)


START = 1_700_000_000


def departures(times, **options):
    """In each situation two departures, at these Unix times."""
    rows = [(s, a, time) for s, pair in enumerate(times) for a, time in enumerate(pair)]
    ends = moves(*[(s, a, -1) for s, a, _ in rows])
    return trodden.MDP.read(ends, table("state action time", *rows), **options)


@pytest.mark.parametrize("options", [{}, {"discount": 1}, {"horizon": 1}])
@pytest.mark.parametrize("starts", [[0], [START], [START, START + 3e7, START - 5e7, START + 1e3]])
def test_a_features_origin_changes_nothing(starts, options):
    demos = choices(300, 100).assign(state=np.arange(400) % len(starts))
    fit = trodden.CausalIRL().fit(demos, departures([(t, t + 60) for t in starts], **options))
    assert 60 * fit.weights["time"] == pytest.approx(-np.log(3), abs=1e-5)
    assert 60 * fit.stderr["time"] == pytest.approx((1 / 300 + 1 / 100) ** 0.5, rel=1e-4)
    assert probabilities(fit)[:2] == pytest.approx([0.75, 0.25], abs=1e-5)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_nor_does_it_in_a_journey_of_two_legs(entropy):
    rows = [("home", 0, "early"), ("home", 1, "late")]
    rows += [(stop, action, "work") for stop in ("early", "late") for action in (0, 1)]
    times = np.array([0, 60, 600, 700, 690, 720])
    features = pd.DataFrame([row[:2] for row in rows], columns=["state", "action"])
    plain, shifted = (
        trodden.MDP.read(moves(*rows), features.assign(time=times + start), discount=0.95)
        for start in (0, START)
    )
    demos = trodden.plan(plain, [-0.004], entropy=entropy).sample(300, start="home")
    fits = [METHODS[entropy]().fit(demos, mdp) for mdp in (plain, shifted)]
    assert fits[1].theta == pytest.approx(fits[0].theta, rel=1e-5)
    assert errors_of(fits[1]) == pytest.approx(errors_of(fits[0]), rel=1e-4)
    assert probabilities(fits[1]) == pytest.approx(probabilities(fits[0]), abs=1e-5)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_nor_on_a_graph(entropy):
    rows = ("a", "b", START), ("a", "c", START + 60), ("b", "d", 0), ("c", "d", 0)
    graph = trodden.Graph.read(table("source target time", *rows), use="time")
    trips = [list("abd")] * 150 + [list("acd")] * 50
    fit = METHODS[entropy]().fit(trips, graph)
    assert 60 * fit.weights["time"] == pytest.approx(-np.log(3) if entropy == "shannon" else -0.5)
    assert fit.routes("a", "d")[0][1] == pytest.approx(0.75)


@pytest.mark.parametrize("seed", range(3))
def test_maxent_comes_to_rest_under_the_prior_on_slippery_ground(seed):
    grid = GridWorld(6)
    truth = trodden.plan(grid.mdp(discount=0.9), grid.weights)
    fit = trodden.MaxEntIRL().fit(truth.sample(20, length=10, seed=seed), truth.mdp)
    held_out = truth.sample(200, length=10, seed=99)
    assert fit.converged
    assert fit.score(held_out)["brier"] < truth.score(held_out)["brier"] + 0.06
