"""MESSI and its baselines against literal, dense versions of their formulas."""

import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import trodden
from trodden.exact import roughness
from trodden.exact.roughness import Trajectories
from trodden.exact.svm import transductive_svm
from trodden.model.similarity import as_similarity
from trodden.tasks import BlockGrid, Highway

from helpers import (
    ENTROPIES,
    METHODS,
    moves,
    objective_at,
    occupancy,
    random_world,
    table,
    value_iteration,
)

STEPS = 12


@pytest.fixture(scope="module")
def world():
    """Its features span exactly 0 to 1, so the paper's units are these times 1 - gamma."""
    world = random_world(3, states=7, features=3, discount=0.8)
    world.features = (world.features - world.features.min(axis=(0, 1))) / np.ptp(
        world.features, axis=(0, 1)
    )
    world.weights = np.array([3.0, -4.0, 1.0])
    return world


@pytest.fixture(scope="module")
def parts(world):
    other = trodden.plan(world.mdp, -world.weights)
    return [world.planned().sample(2, length=STEPS), other.sample(9, length=STEPS, seed=1)]


def paths(parts):
    """States and actions, each episodes x steps; the states have the last arrival too."""
    frame = pd.concat(pd.DataFrame(demos.to_dict()) for demos in parts)
    states, actions = (
        frame[name].to_numpy().reshape(-1, STEPS + 1) for name in ("state", "action")
    )
    return states, actions[:, :-1].astype(int)


def feature_counts(world, parts):
    states, actions = paths(parts)
    discounts = world.discount ** np.arange(STEPS)
    return np.einsum("t,itk->ik", discounts, world.features[states[:, :-1], actions])


def literal_similarity(world, parts, name, bandwidth):
    counts = feature_counts(world, parts) * (1 - world.discount)
    turns = (np.diff(paths(parts)[1]) != 0).sum(axis=1)
    return {
        "gaussian": lambda i, j: np.exp(-np.sum((counts[i] - counts[j]) ** 2) / (2 * bandwidth)),
        "exponential": lambda i, j: np.exp(-np.linalg.norm(counts[i] - counts[j]) / bandwidth),
        "turns": lambda i, j: np.exp(-abs(turns[i] - turns[j]) / bandwidth),
    }[name]


def double_sum(theta, counts, similarity):
    """R and its gradient."""
    penalty, gradient = 0, 0
    for i, j in itertools.product(range(len(counts)), repeat=2):
        difference = counts[i] - counts[j]
        penalty += similarity(i, j) * (theta @ difference) ** 2 / (2 * len(counts))
        gradient += similarity(i, j) * (theta @ difference) * difference / len(counts)
    return penalty, gradient


def matrix_of(parts, mdp, similarity, bandwidth=1.0):
    found = Trajectories(parts, mdp)
    return found.roughness(as_similarity(similarity), [bandwidth], np.random.default_rng(0))[0]


@pytest.mark.parametrize(
    ("name", "bandwidth"), [("gaussian", 0.02), ("exponential", 0.2), ("turns", 1.0)]
)
def test_the_penalty_and_its_gradient_are_the_double_sum(world, parts, name, bandwidth):
    theta, matrix = np.array([0.7, -2, 1.1]), matrix_of(parts, world.mdp, name, bandwidth)
    similarity = literal_similarity(world, parts, name, bandwidth)
    penalty, gradient = double_sum(theta, feature_counts(world, parts), similarity)
    assert theta @ matrix @ theta == pytest.approx(penalty, rel=1e-7)
    assert 2 * matrix @ theta == pytest.approx(gradient, rel=1e-7)


def test_a_function_sees_the_trajectories_and_their_counts(world, parts):
    counts, (states, actions) = feature_counts(world, parts), paths(parts)

    def own(a, b):
        return (a.states[0] == b.states[0]) + (a.actions[1] == b.actions[1]) * a.counts @ b.counts

    def literal(i, j):
        same_start = states[i, 0] == states[j, 0]
        return same_start + (actions[i, 1] == actions[j, 1]) * counts[i] @ counts[j]

    gradient = double_sum(np.ones(3), counts, literal)[1]
    assert 2 * matrix_of(parts, world.mdp, own).sum(axis=1) == pytest.approx(gradient)


@pytest.mark.parametrize("wrong", [-1.0, np.nan, "near", None, np.ones(2)])
def test_a_function_that_gives_no_similarity_is_named(world, parts, wrong):
    with pytest.raises(trodden.InputError, match="what <lambda> gives for episodes 0 and 1"):
        trodden.MESSI(similarity=lambda a, b: wrong).fit(parts[0], world.mdp, unlabeled=parts[1])


def test_a_model_keeps_only_the_name_of_a_function(world, parts, tmp_path):
    def alike(a, b):
        return a.states[0] == b.states[0]

    fit = trodden.MESSI(similarity=alike, lambda0=1).fit(parts[0], world.mdp, unlabeled=parts[1])
    fit.save(tmp_path / "model.trodden")
    loaded = trodden.load(tmp_path / "model.trodden")
    assert (loaded.weights, loaded.method) == (fit.weights, fit.method)
    with pytest.raises(trodden.InputError, match="does not hold the function alike"):
        loaded.method.fit(parts[0], world.mdp)


def test_a_weight_counts_as_repeats(world, parts):
    frame = pd.DataFrame(parts[1].to_dict())
    weighted = frame.assign(weight=1 + (frame.episode == 3))
    repeated = pd.concat([frame, frame[frame.episode == 3].assign(episode=99)])
    a, b = ([trodden.Demonstrations.read(source)] for source in (weighted, repeated))
    assert matrix_of(a, world.mdp, "gaussian") == pytest.approx(matrix_of(b, world.mdp, "gaussian"))


@pytest.mark.parametrize("discount", [0.9, 1])
def test_the_same_behaviour_cut_off_sooner_has_the_same_counts(discount):
    world = moves(("s", "work", "s"), ("s", "rest", "s"), ("s", "quit", "end"))
    features = table("state action pay", ("s", "work", 1), ("s", "rest", 0), ("s", "quit", 0))
    mdp = trodden.MDP.read(world, features, discount=discount)
    episodes = [[("s", "work")] * 3, [("s", "work")] * 30, [("s", "rest")] * 9]
    episodes.append([("s", "work"), ("s", "work"), ("s", "quit"), ("end", None)])
    counts = Trajectories([trodden.Demonstrations.read(episodes)], mdp).counts(np.arange(4)).ravel()
    assert counts[0] == pytest.approx(counts[1])
    assert counts[2:] == pytest.approx([0, 1 + discount])  # one that ended keeps its true total


@pytest.mark.parametrize("similarity", ["gaussian", "exponential", "turns"])
def test_sampled_pairs_estimate_the_matrix(monkeypatch, similarity):
    grid = BlockGrid()
    pile, bandwidth = [grid.pile("mu2", 2000).episodes], 3 if similarity == "turns" else 0.3
    exact = matrix_of(pile, grid.mdp(), similarity, bandwidth)
    monkeypatch.setattr(roughness, "_FOR_KERNELS", (128, 300, 300_000))
    error = matrix_of(pile, grid.mdp(), similarity, bandwidth) - exact
    assert 0 < np.linalg.norm(error) < 0.02 * np.linalg.norm(exact)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_default_form_minimises_the_penalised_loss(world, parts, entropy):
    method = trodden.MESSI(entropy=entropy, lambda0=0.3, bandwidth=0.05, ridge=0)
    fit = method.fit(parts[0], world.mdp, unlabeled=parts[1])
    counts, (states, actions) = feature_counts(world, parts), paths(parts[:1])
    similarity = literal_similarity(world, parts, "gaussian", 0.05)

    def loss(theta):
        values, _ = value_iteration(dataclasses.replace(world, weights=theta), entropy)
        q = world.features @ theta + world.discount * world.transitions @ values
        gaps = values[states[:, :-1]] - q[states[:, :-1], actions]
        return gaps.sum() / 2 + 0.3 * double_sum(theta, counts, similarity)[0] * 2 / len(counts)

    best = minimize(loss, np.zeros(3), method="BFGS", options={"gtol": 1e-4})
    assert fit.converged
    assert fit.theta == pytest.approx(best.x, abs=2e-3)
    assert "doubt about the prior" in fit.diagnostics.errors


def test_the_penalised_hessian_matches_differences_of_the_gradient(world, parts):
    point = objective_at(np.array([0.3, -0.2, 0.5]), trodden.CausalIRL(), parts[0], world.mdp, 0.5)
    point = dataclasses.replace(point, roughness=matrix_of(parts, world.mdp, "turns"))
    slopes = [(point.moved(h).gradient - point.moved(-h).gradient) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert point.hessian == pytest.approx(np.array(slopes), abs=1e-5)
    assert point.operator(point.occupancy, 0) @ np.eye(3) == pytest.approx(point.hessian, abs=1e-5)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_lambda_0_gives_causal_or_sparse(world, parts, entropy):
    fit = trodden.MESSI(entropy=entropy, lambda0=0).fit(parts[0], world.mdp, unlabeled=parts[1])
    assert fit.weights == METHODS[entropy]().fit(parts[0], world.mdp).weights


def test_the_chosen_lambda_and_bandwidth_give_the_same_fit_when_set():
    road, chosen = Highway(), []
    for seed in range(4):
        demo, logs = road.demonstrate(1, seed=seed), road.pile("expert", 20, seed=9).episodes
        fit = trodden.MESSI(ridge=0.001).fit(demo, road.mdp(), unlabeled=logs)
        again = trodden.MESSI(ridge=0.001, **fit.borrowing.chosen)
        assert again.fit(demo, road.mdp(), unlabeled=logs).theta == pytest.approx(
            fit.theta, abs=1e-3
        )
        chosen.append(fit.borrowing.chosen["lambda0"])
    assert max(chosen) > 0


def literal_surplus(world, theta, parts, weights):
    """f_expert - f_model in the paper's units, by MaxEnt's two passes, less each unseen tail."""
    unit, (states, _) = 1 - world.discount, paths(parts)
    now = dataclasses.replace(world, weights=theta * unit)
    policy = value_iteration(now, "shannon", optimistic=True)[1]
    ends = [np.bincount(states[:, step], weights, len(policy)) for step in (0, -1)]
    visits = occupancy(world, policy, ends[0] - world.discount**STEPS * ends[1])
    model = np.einsum("sa,sak->k", visits, world.features)
    return unit * (weights @ feature_counts(world, parts) - model) / weights.sum(), policy


@pytest.mark.parametrize(("lambda0", "theta_max"), [(0, 500), (0.05, 500), (4, 1.2)])
def test_as_published_is_the_papers_iteration(world, parts, lambda0, theta_max):
    settings = {"lambda0": lambda0, "theta_max": theta_max, "iterations": 25, "bandwidth": 5}
    fit = trodden.MESSI(as_published=True, **settings).fit(
        parts[0], world.mdp, unlabeled=parts[1], seed=4
    )
    unit, similarity = 1 - world.discount, literal_similarity(world, parts, "gaussian", 5)
    theta, counts = np.random.default_rng(4).uniform(-1, 1, 3), feature_counts(world, parts) * unit
    for found in fit.history["weights"]:
        step = literal_surplus(world, theta, parts[:1], np.ones(2))[0]
        theta = theta + step - lambda0 / theta_max * double_sum(theta, counts, similarity)[1]
        theta /= max(1, np.abs(theta).max() / theta_max)
        assert found == pytest.approx(theta * unit, abs=1e-8)
    assert (len(fit.history["weights"]), fit.converged) == (25, True)
    assert fit.theta == pytest.approx(theta * unit)


def test_as_published_with_lambda_0_comes_to_rest_at_maxent():
    world = random_world(5, discount=0.3)
    world.features = np.sign(world.features)
    demos = world.planned().sample(200, length=20)
    fit = trodden.MESSI(as_published=True, lambda0=0, iterations=600).fit(demos, world.mdp)
    assert fit.theta == pytest.approx(trodden.MaxEntIRL().fit(demos, world.mdp).theta, abs=1e-4)


def test_em_weighs_by_probability_every_eta_steps(world, parts):
    fit = trodden.EtaEM(eta=3, iterations=8).fit(parts[0], world.mdp, unlabeled=parts[1], seed=2)
    theta, (states, actions) = np.random.default_rng(2).uniform(-1, 1, 3), paths(parts[1:])
    for step in range(8):
        if step % 3 == 0:
            policy = literal_surplus(world, theta, parts, np.ones(11))[1]
            chances = policy[states[:, :-1], actions].prod(axis=1)
            weights = np.append([1, 1], chances / chances.mean())
        theta = theta + literal_surplus(world, theta, parts, weights)[0]
    assert fit.theta == pytest.approx(theta * (1 - world.discount))
    assert list(fit.unlabeled_weights.values()) == pytest.approx(weights[2:])


def test_unlabeled_points_turn_the_svm_into_the_gap_between_them():
    negatives, along = np.array([[2.0, 1.0]]), np.linspace(0, 2, 20)
    lines = np.column_stack([np.repeat([0.0, 2.0], 20), np.append(along, 1 - along)])
    plain = transductive_svm(negatives, lines[:0], np.ones(0))
    turned = transductive_svm(negatives, lines, np.ones(40))
    assert plain[1] / plain[0] == pytest.approx(0.5, abs=1e-3)  # square to the line between the two
    assert turned[0] < 0
    assert abs(turned[1] / turned[0]) < 0.35


def test_ssirl_learns_to_drive():
    road = Highway()
    fit = trodden.SSIRL(iterations=15).fit(
        road.demonstrate(2), road.mdp(), unlabeled=road.pile("mu1", 20).episodes
    )
    assert road.score(fit) > 0.95
    assert np.abs(fit.history["weights"]).max(axis=1) == pytest.approx(500 * (1 - road.discount))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"theta_max": 5}, "theta_max applies only with --as-published"),
        ({"as_published": True, "entropy": "tsallis"}, "entropy does not apply"),
        ({"as_published": True, "ridge": 1}, "ridge does not apply"),
        ({"as_published": True, "iterations": 0}, "iterations must be"),
        ({"lambda0": -1}, "lambda0"),
        ({"bandwidth": 0}, "bandwidth"),
        ({"bandwidth": 1, "similarity": max}, "does not apply to a similarity of your own"),
        ({"similarity": "rbf"}, "no similarity named 'rbf'; choose from gaussian"),
    ],
)
def test_settings_that_cannot_hold_are_refused(settings, message):
    with pytest.raises(trodden.InputError, match=message):
        trodden.MESSI(**settings)
