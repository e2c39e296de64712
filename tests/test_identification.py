"""What cannot be learned, what is unbounded, and the automatic ridge."""

import numpy as np
import pandas as pd
import pytest

import trodden
from trodden.exact import identification, problem
from trodden.tasks import GridWorld

from helpers import (
    ENTROPIES,
    METHODS,
    choices,
    moves,
    one_decision,
    probabilities,
    random_world,
    table,
)

pytestmark = pytest.mark.parametrize("entropy", ENTROPIES)


def causes(fit):
    return {entry.kind: entry.features for entry in fit.unlearnable}


@pytest.mark.parametrize("discount", [0.9, 0.9999])
def test_each_cause_is_named_and_the_other_weights_are_untouched(entropy, discount):
    world = random_world(0, 8, discount=discount)
    demos = world.planned(entropy).sample(100, length=20)
    plain = METHODS[entropy]().fit(demos, world.mdp)
    potential = np.random.default_rng(0).normal(size=8)
    shaping = discount * world.transitions @ potential - potential[:, None]
    ones = np.ones_like(shaping)
    world.features = np.dstack(
        [world.features, 3 * world.features[..., 0], 0 * ones, 7 * ones, shaping]
    )
    fit = METHODS[entropy]().fit(demos, world.mdp)
    assert causes(fit) == {
        "collinear": ("x0", "x3"),
        "zero": ("x4",),
        "constant": ("x5",),
        "shaping": ("x6",),
    }
    x0, x1, x2 = plain.theta
    assert fit.ridge == 0
    assert fit.theta == pytest.approx([x0 / 2, x1, x2, x0 / 6, 0, 0, 0], abs=1e-5)
    assert fit.covariance[1:3, 1:3] == pytest.approx(plain.covariance[1:, 1:], rel=1e-3)
    assert [name for name, error in fit.stderr.items() if error > 0] == ["x1", "x2"]


def test_a_feature_of_unreached_states_is_unlearnable_until_the_world_changes(entropy):
    rows = [("s", 0, "end"), ("s", 1, "end"), ("far", 0, "end"), ("far", 1, "end")]
    features = table(
        "state action x toll", ("s", 0, 0, 0), ("s", 1, 1, 0), ("far", 0, 0, 1), ("far", 1, 0, 0)
    )
    fit = METHODS[entropy]().fit(choices(40, 80), trodden.MDP.read(moves(*rows), features))
    assert causes(fit) == {"unobserved": ("toll",)}
    assert fit.weights["toll"] == 0
    assert fit.on(moves(*rows[:2])).caveats == ()
    (caveat,) = fit.on(moves(rows[0], ("s", 1, "far"), *rows[2:])).caveats
    assert "(far, s)" in caveat
    assert "toll" in caveat


def test_one_unused_class_does_not_shrink_the_other_weights(entropy):
    demos = choices(300, 600, 0)
    fit = METHODS[entropy]().fit(demos, one_decision(x=[0, 1, 0], gravel=[0, 0, 1]))
    without = METHODS[entropy]().fit(demos, one_decision(x=[0, 1]))
    assert fit.diagnostics.penalised == fit.diagnostics.unbounded == ("gravel",)
    assert fit.weights["x"] == pytest.approx(without.weights["x"], rel=0.02)
    assert fit.stderr["x"] == pytest.approx(without.stderr["x"], rel=0.05)
    assert -20 < fit.weights["gravel"] < 0
    assert np.isnan(fit.stderr["gravel"])
    assert fit.policy.probabilities("s")[2] < 0.01


def test_a_rare_choice_is_not_unbounded(entropy):
    fit = METHODS[entropy]().fit(choices(200_000, 1), one_decision(x=[0, 1]))
    assert fit.ridge == 0
    assert fit.policy.probabilities("s")[1] == pytest.approx(1 / 200_001, rel=1e-3)


def test_with_no_ridge_an_unbounded_direction_is_reported(entropy):
    fit = METHODS[entropy](ridge=0).fit(choices(0, 100), one_decision(x=[0, 1]))
    assert fit.diagnostics.unbounded == ("x",)
    assert fit.converged == (entropy == "tsallis")  # whose loss does reach 0
    assert np.isnan(fit.stderr["x"])


def test_infeasible_feature_counts_get_a_ridge(entropy):
    lottery = moves(("s", 0, "win", 0.5), ("s", 0, "lose", 0.5), ("s", 1, "lose", 1))
    mdp = trodden.MDP.read(lottery, table("state x", ("s", 0), ("win", 1)))
    lucky = [[("s", 0), ("win", None)]] * 100
    assert not METHODS[entropy](objective="features", ridge=0).fit(lucky, mdp).converged
    fit = METHODS[entropy](objective="features").fit(lucky, mdp)
    assert fit.converged
    assert fit.ridge > 0
    assert 0 < fit.weights["x"] < 100


def test_with_no_evidence_the_automatic_ridge_leads_to_chance(entropy):
    rows = [("s", 0, "hall"), ("s", 1, "end"), *[("hall", door, "end") for door in range(8)]]
    fit = METHODS[entropy]().fit([[("hall", 0)], [("hall", 1)]], moves(*rows))
    assert fit.policy.probabilities("s")[0] == pytest.approx(0.5, abs=0.03)


def test_a_start_is_found_at_discount_1_where_only_a_cycle_s_sum_is_costly(entropy):
    rows = [("a", "on", "b"), ("a", "on too", "b"), ("b", "back", "a"), ("b", "exit", "end")]
    features = pd.DataFrame([row[:2] for row in rows], columns=["state", "action"])
    mdp = trodden.MDP.read(moves(*rows), features.assign(x=[1, 1, -1.01, -0.99]), discount=1)
    demos = [[("a", "on"), ("b", "back"), ("a", "on too"), ("b", "exit")]] * 50
    fit = METHODS[entropy]().fit(demos, mdp)
    assert fit.converged
    assert fit.policy.probabilities("b")["exit"] == pytest.approx(0.5)
    with pytest.raises(trodden.DivergenceError, match="whatever the weights"):
        METHODS[entropy]().fit(
            demos, trodden.MDP.read(moves(*rows), features.assign(x=0), discount=1)
        )


def test_a_large_offset_in_a_feature_costs_no_accuracy(entropy):
    world = random_world(0, discount=0.999)
    demos = world.planned(entropy).sample(100, length=20)
    plain = METHODS[entropy]().fit(demos, world.mdp)
    world.features[..., 0] += 1e7
    shifted = METHODS[entropy]().fit(demos, world.mdp)
    assert shifted.theta == pytest.approx(plain.theta, abs=1e-6)
    assert shifted.reward(0, 0) == pytest.approx(world.features[0, 0] @ shifted.theta)


@pytest.mark.parametrize("ridge", [0, 3.0])
def test_products_alone_reach_the_dense_answer(entropy, ridge, monkeypatch):
    mdp = trodden.MDP.read(GridWorld(5).transitions(), discount=0.95)
    demos = trodden.plan(mdp, {7: 0.1}, entropy=entropy).sample(500, length=10)
    dense = METHODS[entropy](ridge=ridge).fit(demos, mdp)
    monkeypatch.setattr(problem, "FEW_FEATURES", 0)
    fit = METHODS[entropy](ridge=ridge).fit(demos, mdp)
    assert fit.theta == pytest.approx(dense.theta, abs=1e-4)
    assert probabilities(fit) == pytest.approx(probabilities(dense), abs=1e-4)
    assert fit.unlearnable == dense.unlearnable


def test_past_the_limit_of_the_full_check_a_constant_shift_is_still_named(entropy, monkeypatch):
    monkeypatch.setattr(identification, "MOST_FEATURES", 10)
    mdp = trodden.MDP.read(GridWorld(4).transitions())
    fit = METHODS[entropy]().fit(trodden.plan(mdp, {5: 0.1}).sample(100), mdp)
    assert list(causes(fit)) == ["constant"]
    assert fit.ridge > 0
