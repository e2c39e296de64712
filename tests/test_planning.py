import itertools
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import trodden
from trodden.exact import linear
from trodden.exact.factors import Factors
from trodden.tasks import GridWorld

from helpers import (
    ENTROPIES,
    moves,
    occupancy,
    one_decision,
    policy_array,
    probabilities,
    random_world,
    sparsemax,
    table,
    value_iteration,
)


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=12))
def test_sparsemax_agrees_with_sorting(rewards):
    fit = trodden.plan(one_decision(r=rewards), [1], entropy="tsallis")
    assert probabilities(fit) == pytest.approx(sparsemax(np.array(rewards)), abs=1e-12)


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize(
    ("discount", "horizon"), [(0, None), (0.5, None), (0.95, None), (1, None), (1, 1), (0.8, 7)]
)
def test_plans_agree_with_value_iteration(entropy, discount, horizon):
    world = random_world(
        3, 9, 4, discount=discount, horizon=horizon, ragged=True, ends=3, successors=7
    )
    values, policy = value_iteration(world, entropy)
    fit = world.planned(entropy)
    assert policy_array(fit) == pytest.approx(policy, abs=1e-9)
    assert list(map(fit.policy.value, range(9))) == pytest.approx(values, abs=1e-9)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_a_huge_constant_changes_no_choice_near_discount_1(entropy):
    world = random_world(0, discount=0.9999)
    plain = world.planned(entropy)
    world.features = world.features + 1e3 / world.weights.sum()
    assert probabilities(world.planned(entropy)) == pytest.approx(probabilities(plain), abs=1e-7)


def trajectories(world, policy_at, state, step=0):
    """Every continuation as (probability, [(state, action), ...])."""
    if step == world.horizon:
        yield 1.0, []
        return
    for action, target in zip(*np.nonzero(world.transitions[state]), strict=True):
        chance = policy_at(state, step)[action] * world.transitions[state, action, target]
        for rest, path in trajectories(world, policy_at, target, step + 1):
            yield chance * rest, [(state, action), *path]


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_occupancy_and_value_agree_with_enumerated_trajectories(entropy):
    world = random_world(1, 4, 2, discount=0.8, horizon=4, successors=2)
    fit, visits, value = world.planned(entropy), Counter(), 0.0
    for chance, path in trajectories(world, fit.policy.probabilities, 0):
        for step, (state, action) in enumerate(path if chance else []):
            p = fit.policy.probabilities(state, step)[action]
            bonus = -np.log(p) if entropy == "shannon" else (1 - p) / 2
            visits[state, action] += chance * 0.8**step
            value += chance * 0.8**step * (world.rewards[state, action] + bonus)
    found = fit.occupancy(0, by_action=True)
    assert found == pytest.approx({pair: visits[pair] for pair in found})
    assert fit.policy.value(0) == pytest.approx(value)
    assert sum(fit.occupancy(0).values()) == pytest.approx(1 + 0.8 + 0.8**2 + 0.8**3)


def test_on_deterministic_dynamics_a_path_has_odds_exp_reward():
    world = random_world(2, 4, 2, discount=1, horizon=4, successors=1)
    paths = list(trajectories(world, world.planned().policy.probabilities, 0))
    odds = np.exp([sum(world.rewards[pair] for pair in path) for _, path in paths])
    assert [chance for chance, _ in paths] == pytest.approx(odds / odds.sum())


def test_occupancy_from_shares_of_states():
    world = random_world(0)
    fit = world.planned()
    expected = occupancy(world, policy_array(fit), np.array([0.75, 0, 0.25, 0, 0, 0])).sum(axis=1)
    assert list(fit.occupancy({0: 3, 2: 1}).values()) == pytest.approx(expected)


@pytest.mark.parametrize(("discount", "horizon"), [(0.5, None), (0.5, 1), (0.5, 5)])
def test_an_arrival_is_earned_once_and_one_step_later(discount, horizon):
    mdp = trodden.MDP.read(
        moves(("s", "go", "G")),
        table("state x", ("s", 1), ("G", 8)),
        discount=discount,
        horizon=horizon,
    )
    fit = trodden.plan(mdp, {"x": 1})
    assert fit.policy.value("s") == pytest.approx(5)
    assert fit.occupancy() == pytest.approx({"s": 1, "G": 0.5})
    assert (fit.reward("G"), fit.policy.probabilities("G")) == (8, {})


def scattered(size):
    random = np.random.default_rng(0)
    layout = random.integers(size, size=6 * size), np.arange(0, 6 * size + 1, 2)
    transitions = sparse.csr_array((np.full(6 * size, 0.5), *layout), (3 * size, size))
    return trodden.MDP.read(transitions, random.normal(size=(size, 2)), discount=0.999)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_iterative_solver_agrees_with_factorisation(entropy, monkeypatch):
    mdp = scattered(600)
    iterated = trodden.plan(mdp, [1, -1], entropy=entropy)
    visits = iterated.occupancy(0)
    assert iterated.policy.planner._systems.iteration_budget > 0
    monkeypatch.setattr(linear, "_ALWAYS_FACTORISE", 1000)
    factorised = trodden.plan(mdp, [1, -1], entropy=entropy)
    assert probabilities(iterated) == pytest.approx(probabilities(factorised), abs=1e-9)
    assert visits == pytest.approx(factorised.occupancy(0), abs=1e-7)


def test_iteration_that_is_too_slow_gives_way_to_factorisation(monkeypatch):
    grid = GridWorld(25)
    expected = probabilities(trodden.plan(grid.mdp(discount=0.9999), grid.weights))
    monkeypatch.setattr(linear.Systems, "_iterations_worth_trying", lambda self: 2)
    fit = trodden.plan(grid.mdp(discount=0.9999), grid.weights)
    assert fit.policy.planner._systems.iteration_budget == 0
    assert probabilities(fit) == pytest.approx(expected, abs=1e-8)


def test_discount_1_on_a_chain_that_a_random_walk_would_never_finish():
    rows = itertools.chain(*[[(s, "on", s + 1), (s, "back", 0)] for s in range(200)])
    mdp = trodden.MDP.read(moves(*rows), {"state": range(200), "step": [1] * 200}, discount=1)
    assert trodden.plan(mdp, [-1], entropy="tsallis").policy.value(0) == pytest.approx(-200)


@pytest.mark.parametrize(
    ("entropy", "loop", "leave"), [("shannon", 0, 0), ("tsallis", 0, -1), ("tsallis", 0.1, 0)]
)
def test_a_free_loop_at_discount_1_is_an_error(entropy, loop, leave):
    features = table("state action r", ("a", "loop", loop), ("a", "exit", leave))
    mdp = trodden.MDP.read(moves(("a", "loop", "a"), ("a", "exit", "z")), features, discount=1)
    with pytest.raises(trodden.DivergenceError, match=r"diverge.*'a'"):
        trodden.plan(mdp, [1], entropy=entropy)


def test_a_state_with_no_way_out_at_discount_1_is_named():
    mdp = trodden.MDP.read(
        moves(("a", "go", "goal"), ("goal", "stay", "goal"), ("a", "x", "z")), discount=1
    )
    with pytest.raises(trodden.DivergenceError, match=r"'goal' cannot reach.*--terminal"):
        trodden.plan(mdp, {"a": -1})


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"time": 1}, "no weight for toll"),
        ({"time": 1, "tol": 2}, "no feature 'tol' \\(did you mean 'toll'"),
        ({"time": 1, "toll": np.nan}, "finite"),
        ({"time": 1, "TIME": 1, "toll": 1}, "two weights"),
        ([1], "one weight for each"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(trodden.InputError, match=message):
        trodden.plan(one_decision(time=[1, 2], toll=[1, 0]), weights)


def test_factors_are_freed_whichever_threads_make_and_drop_them():
    line = sparse.diags_array([-1, 2.1, -1], offsets=[-1, 0, 1], shape=(100, 100))
    matrix, process = sparse.kronsum(line, line).tocsr(), psutil.Process()

    def growth(count):
        before = process.memory_info().rss
        for _ in range(count):
            with ThreadPoolExecutor(1) as pool:
                factors = pool.submit(Factors, matrix).result()
        assert matrix @ factors.solve(np.ones(10_000), "T") == pytest.approx(1)
        return process.memory_info().rss - before

    growth(20)
    assert growth(60) < 100e6  # each that is lost takes 7 MB


def test_a_process_that_still_holds_factors_ends_cleanly():
    program = """
import trodden
grid = trodden.tasks.GridWorld(15)
fit = trodden.plan(grid.mdp(), grid.weights)
fit.occupancy()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
