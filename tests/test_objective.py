"""Losses against their definitions, and derivatives against finite differences."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import trodden
from trodden.exact import problem

from helpers import ENTROPIES, METHODS, objective_at, occupancy, random_world, value_iteration

WORLDS = {
    "endless": {"discount": 0.95},
    "ragged": {"ragged": True, "ends": 2},
    "undiscounted": {"discount": 1, "ends": 3, "successors": 7},
    "horizon": {"discount": 0.9, "horizon": 5, "ends": 1, "ragged": True},
}


def differences(function, at):
    return np.array([(function(at + h) - function(at - h)) / 2e-6 for h in 1e-6 * np.eye(len(at))])


@pytest.mark.parametrize("objective", ["decisions", "features"])
@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("kind", WORLDS)
@pytest.mark.parametrize("few_features", [256, 0], ids=["dense", "products"])
def test_derivatives(kind, entropy, objective, few_features, monkeypatch):
    monkeypatch.setattr(problem, "FEW_FEATURES", few_features)
    world = random_world(4, 9, **WORLDS[kind])
    demos, weights = world.planned().sample(20, length=4), np.array([0.3, -0.2, 0.1])
    point = objective_at(
        weights, METHODS[entropy](objective=objective), demos, world.mdp, ridge=0.5
    )
    slope = differences(lambda w: point.moved(w - weights).loss, weights)
    curve = differences(lambda w: point.moved(w - weights).gradient, weights)
    assert point.gradient == pytest.approx(slope, abs=1e-5)
    assert point.hessian == pytest.approx(curve, abs=1e-4)
    assert point.operator(point.occupancy, 0) @ np.eye(3) == pytest.approx(curve, abs=1e-4)


@pytest.mark.parametrize("kind", WORLDS)
def test_the_derivative_of_the_maxent_mismatch(kind):
    world = random_world(4, 9, **WORLDS[kind])
    demos, weights = world.planned().sample(20, length=4), np.array([0.03, -0.02, 0.01])
    if kind == "undiscounted":
        world.features[:6, :, 0] = -30
    point = objective_at(weights + 1, trodden.MaxEntIRL(), demos, world.mdp)
    curve = differences(lambda w: point.moved(w - weights).gradient, weights)
    assert point.operator(point.occupancy, 0) @ np.eye(3) == pytest.approx(curve.T, abs=1e-4)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_fit_is_the_minimum_of_the_textbook_loss(entropy):
    world = random_world(5, 5, 2, 2, discount=0.6)
    demos = world.planned(entropy).sample(30, length=10)
    rows = pd.DataFrame(demos.to_dict()).dropna()
    states, actions = rows.state.to_numpy(int), rows.action.to_numpy(int)

    def loss(weights):
        world.weights = weights
        values, _ = value_iteration(world, entropy)
        q = world.rewards + 0.6 * world.transitions @ values
        return np.sum(values[states] - q[states, actions])

    best, fit = minimize(loss, np.zeros(2), jac="3-point"), METHODS[entropy]().fit(demos, world.mdp)
    assert fit.theta == pytest.approx(best.x, abs=1e-5)
    assert fit.to_dict()["loss"] * fit.decisions == pytest.approx(best.fun)


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("last_row", ["kept", "dropped"])
def test_the_features_objective_matches_discounted_counts(entropy, last_row):
    world = random_world(6, 8, ends=2, successors=7)
    rows = pd.DataFrame(world.planned(entropy).sample(300, start=0).to_dict())
    acts = rows.dropna()
    taken = world.features[acts.state.to_numpy(int), acts.action.to_numpy(int)]
    demos = rows if last_row == "kept" else acts.assign(terminated=1)
    fit = METHODS[entropy](objective="features", ridge=0).fit(demos, world.mdp)
    model = sum(v * world.features[pair] for pair, v in fit.occupancy(by_action=True).items())
    assert model == pytest.approx(0.9 ** acts.step.to_numpy() @ taken / 300, abs=1e-5)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_features_objective_is_not_biased_by_cut_off_episodes(entropy):
    world = random_world(7, discount=0.95)
    demos = world.planned(entropy).sample(20_000, length=3)
    fit = METHODS[entropy](objective="features").fit(demos, world.mdp)
    assert fit.theta == pytest.approx(world.weights, abs=0.03)


@pytest.mark.parametrize("loss", ["censored", "thinned"])
def test_the_features_objective_is_not_biased_by_endings_that_may_be_hidden(loss):
    world = random_world(6, 8, ends=2, successors=7)
    rows = pd.DataFrame(world.planned().sample(20_000).to_dict())[
        ["episode", "step", "state", "action"]
    ]
    rows = (
        rows[rows.step <= rows.episode % 4].dropna()
        if loss == "censored"
        else rows[rows.step % 3 < 2]
    )
    fit = trodden.CausalIRL(objective="features").fit(rows, world.mdp)
    assert fit.theta == pytest.approx(world.weights, abs=0.03)


def test_maxent_is_causal_on_deterministic_dynamics():
    world = random_world(8, successors=1)
    demos = world.planned().sample(100, length=10)
    causal = trodden.CausalIRL(objective="features").fit(demos, world.mdp)
    assert trodden.MaxEntIRL().fit(demos, world.mdp).theta == pytest.approx(causal.theta, abs=1e-5)


def test_maxent_ends_where_the_published_fixed_steps_do():
    world = random_world(9, 6, 2, 2, discount=0.5)
    world.weights = np.array([1.0, -0.5])
    demos = world.planned().sample(100, start=0, length=45)
    fit, rows = trodden.MaxEntIRL().fit(demos, world.mdp), pd.DataFrame(demos.to_dict()).dropna()
    taken = world.features[rows.state.to_numpy(int), rows.action.to_numpy(int)]
    expert, world.weights = 0.5 ** rows.step.to_numpy() @ taken / 100, np.zeros(2)
    for _ in range(150):
        _, policy = value_iteration(world, "shannon", optimistic=True)
        visits = occupancy(world, policy, np.eye(6)[0])
        world.weights = world.weights + 1.5 * (
            expert - np.einsum("sa,sak->k", visits, world.features)
        )
    assert fit.theta == pytest.approx(world.weights, abs=1e-4)
    causal = trodden.CausalIRL(objective="features").fit(demos, world.mdp)
    assert np.abs(causal.theta - fit.theta).max() > 1e-3
