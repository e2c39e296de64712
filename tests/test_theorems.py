"""Theorems 1 to 6 of Lee, Choi and Oh (2018), and planning against the primal problem."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import minimize

import trodden

from helpers import ENTROPIES, METHODS, occupancy, policy_array, random_world

SEEDS = range(5)
ACCURATE = {"solver": "CLARABEL", "tol_gap_abs": 1e-10, "tol_gap_rel": 1e-10, "tol_feas": 1e-10}


def primal(world, entropy, start):
    """An occupancy, its causal entropy, and the flow constraint."""
    states, actions = world.allowed.shape
    rho = cp.Variable((states, actions), nonneg=True)
    totals = cp.sum(rho, axis=1)
    inflow = sum(world.transitions[:, action].T @ rho[:, action] for action in range(actions))
    pairs = [(s, np.flatnonzero(world.allowed[s])) for s in range(states)]
    if entropy == "shannon":
        bonus = -sum(cp.sum(cp.rel_entr(rho[s, own], totals[s])) for s, own in pairs)
    else:
        bonus = sum(totals[s] - cp.quad_over_lin(rho[s, own], totals[s]) for s, own in pairs) / 2
    flow = totals == start + world.discount * inflow
    return rho, bonus, [flow, cp.multiply(rho, ~world.allowed) == 0]


def counts(world, rho):
    return cp.vec(rho, order="C") @ world.features.reshape(rho.size, -1)


def normalised(rho):
    return rho / rho.sum(axis=1, keepdims=True)


def tsallis_entropy(rho):
    return np.sum(rho * (1 - normalised(rho))) / 2


def random_policy(world, seed):
    states, actions = world.allowed.shape
    return np.random.default_rng(seed).dirichlet(np.ones(actions), states)


def uniform_start(world):
    return np.full(len(world.transitions), 1 / len(world.transitions))


def exact_demonstrations(rho):
    """One weighted decision per pair, which stand for an infinite sample."""
    states, actions = np.indices(rho.shape).reshape(2, -1)
    return {"episode": range(rho.size), "state": states, "action": actions, "weight": rho.ravel()}


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("seed", range(10))
def test_planning_solves_the_primal_problem(seed, entropy):
    world = random_world(seed, 8, 4, discount=[0.5, 0.9][seed % 2], ragged=True)
    alpha, start = [1.0, 0.5, 2.0][seed % 3], np.ones(8)
    rho, bonus, constraints = primal(world, entropy, start)
    gain = cp.sum(cp.multiply(rho, world.rewards)) + alpha * bonus
    best = cp.Problem(cp.Maximize(gain), constraints).solve(**ACCURATE)
    fit = trodden.plan(world.mdp, world.weights, entropy=entropy, alpha=alpha)
    assert policy_array(fit) == pytest.approx(normalised(rho.value), abs=1e-4)
    assert sum(map(fit.policy.value, range(8))) == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_1_a_feasible_occupancy_belongs_to_exactly_its_own_policy(seed):
    world = random_world(seed)
    rho, _, constraints = primal(world, "tsallis", uniform_start(world))
    target = np.random.default_rng(seed).uniform(0.5, 0.7, rho.shape)
    cp.Problem(cp.Maximize(cp.sum(cp.multiply(target, cp.log(rho)))), constraints).solve(**ACCURATE)
    policy = normalised(rho.value)
    # At discount 0.9 this reward has value 0 everywhere, and so exactly that policy.
    fit = trodden.plan(
        trodden.MDP.read(world.transitions, np.log(policy)[..., None], discount=0.9), [1]
    )
    visits = np.reshape(list(fit.occupancy(by_action=True).values()), rho.shape)
    assert visits == pytest.approx(rho.value, abs=1e-7)
    other = 0.99 * policy + 0.01 * random_policy(world, seed)
    assert np.abs(occupancy(world, other, uniform_start(world)) - visits).max() > 1e-4


@pytest.mark.parametrize("seed", SEEDS)
def test_2_causal_tsallis_entropy_is_a_function_of_the_occupancy(seed):
    world = random_world(seed)
    fit = world.planned("tsallis")
    policy, present, expected = policy_array(fit), uniform_start(world), 0.0
    for step in range(400):
        expected += 0.9**step * np.sum(present[:, None] * policy * (1 - policy)) / 2
        present = np.einsum("s,sa,sat->t", present, policy, world.transitions)
    rho = np.reshape(list(fit.occupancy(by_action=True).values()), policy.shape)
    assert tsallis_entropy(rho) == pytest.approx(expected)
    value = np.mean([fit.policy.value(state) for state in range(6)])
    assert value - np.sum(rho * world.rewards) == pytest.approx(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_3_it_is_concave_and_strictly_so_on_feasible_occupancies(seed):
    world, random = random_world(seed), np.random.default_rng(seed)

    def gap(a, b, share):
        mixed = tsallis_entropy(share * a + (1 - share) * b)
        return mixed - share * tsallis_entropy(a) - (1 - share) * tsallis_entropy(b)

    for share in random.uniform(0.1, 0.9, 10):
        a, b = random.uniform(size=(2, 6, 3))
        assert gap(a, b, share) >= 0
        assert gap(a, a * random.uniform(1, 2, (6, 1)), share) == pytest.approx(0, abs=1e-12)
        fits = [trodden.plan(world.mdp, w, entropy="tsallis") for w in random.normal(size=(2, 3))]
        a, b = (np.reshape(list(f.occupancy(by_action=True).values()), (6, 3)) for f in fits)
        assert gap(a, b, share) > 1e-4


def expert_and_fit(seed, entropy, **settings):
    """A demonstrator that no reward explains, and the fit that matches its feature counts."""
    world = random_world(seed, successors=1)
    expert = occupancy(world, random_policy(world, seed), uniform_start(world))
    # Where the weights are an occupancy, the decisions objective is the paper's dual.
    fit = METHODS[entropy](**{"ridge": 0} | settings).fit(exact_demonstrations(expert), world.mdp)
    return world, np.einsum("sa,sak->k", expert, world.features), fit


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("seed", SEEDS)
def test_4_matching_features_gives_the_fitted_policy_with_its_weights_as_multipliers(seed, entropy):
    world, target, fit = expert_and_fit(seed, entropy)
    rho, bonus, constraints = primal(world, entropy, uniform_start(world))
    matched = counts(world, rho) == target
    cp.Problem(cp.Maximize(bonus), [*constraints, matched]).solve(**ACCURATE)
    assert policy_array(fit) == pytest.approx(normalised(rho.value), abs=1e-4)
    assert fit.theta == pytest.approx(-matched.dual_value, abs=1e-4)
    values = [fit.policy.value(state) for state in range(6)]
    assert values == pytest.approx(constraints[0].dual_value, abs=1e-3)


@pytest.mark.parametrize("seed", SEEDS)
def test_5_the_sparse_policy_has_the_least_worst_case_brier_score(seed):
    world, target, fit = expert_and_fit(seed, "tsallis")

    def worst_case(policy):
        brier = (1 + np.sum(policy**2, axis=1, keepdims=True)) / 2 - policy
        nature, _, constraints = primal(world, "tsallis", uniform_start(world))
        gain = cp.Maximize(cp.sum(cp.multiply(nature, brier)))
        return cp.Problem(gain, [*constraints, counts(world, nature) == target]).solve(**ACCURATE)

    policy = policy_array(fit)
    least = worst_case(policy)
    # No policy beats this against the fitted behaviour itself, so equality makes a saddle point.
    assert least == pytest.approx(tsallis_entropy(occupancy(world, policy, uniform_start(world))))
    assert worst_case(policy_array(expert_and_fit(seed, "shannon")[2])) > least
    for other in range(5):
        assert worst_case(0.9 * policy + 0.1 * random_policy(world, other)) > least


@pytest.mark.parametrize("seed", SEEDS)
def test_6_a_penalty_on_the_weights_is_its_conjugate_on_the_mismatch(seed):
    world, target, _ = expert_and_fit(seed, "tsallis")
    mdp = world.mdp

    def dual(weights):  # the penalty sum(exp(weights)) is not even, so the sign matters
        fit = trodden.plan(mdp, weights, entropy="tsallis")
        return (
            np.mean(list(map(fit.policy.value, range(6))))
            - weights @ target
            + np.exp(weights).sum()
        )

    found = minimize(dual, np.zeros(3), method="BFGS", jac="3-point", options={"gtol": 1e-8})
    rho, bonus, constraints = primal(world, "tsallis", uniform_start(world))
    mismatch = target - counts(world, rho)
    conjugate = cp.sum(-cp.entr(mismatch) - mismatch)
    best = cp.Problem(cp.Minimize(conjugate - bonus), constraints).solve("CLARABEL")
    assert best == pytest.approx(-found.fun, abs=1e-6)
    policy = policy_array(trodden.plan(mdp, found.x, entropy="tsallis"))
    assert policy == pytest.approx(normalised(rho.value), abs=1e-4)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_6_under_a_ridge_the_mismatch_is_proportional_to_the_weights(entropy):
    world = random_world(0)
    world.features = (world.features > 0.5) * 1.0  # indicators are already in standard units
    expert = occupancy(world, random_policy(world, 0), uniform_start(world))
    fit = METHODS[entropy](ridge=0.7).fit(exact_demonstrations(expert), world.mdp)
    model = occupancy(world, policy_array(fit), uniform_start(world))
    mismatch = np.einsum("sa,sak->k", expert - model, world.features)
    assert mismatch == pytest.approx(0.7 * fit.theta, abs=1e-5)
