"""Problems on which a plain optimiser, or a plain ridge, goes wrong."""

import copy

import numpy as np
import pandas as pd
import pytest

import trodden

from helpers import METHODS, choices, one_decision, probabilities, random_world


def corridor(seed, entropy):
    """Deterministic moves, one ending and a discount near 1; and cut-off episodes in it."""
    random = np.random.default_rng(seed)
    states = int(random.choice([3, 6, 12]))
    transitions, shape = np.zeros((states + 1, 3, states + 1)), (states + 1, 3, 2)
    for state, action in np.ndindex(states, 3):
        transitions[state, action, random.integers(states + 1) if action else state + 1] = 1
    features = (random.random(shape) < 0.4) * 1.0 if seed % 2 else random.normal(size=shape)
    weights, discount = random.normal(size=2), random.choice([0.99, 0.999, 0.9999])
    mdp = trodden.MDP.read(transitions, features, terminal=states, discount=discount)
    truth = trodden.plan(mdp, weights, entropy=entropy)
    return truth, truth.sample(100, length=20, seed=seed)


def fit_as_good_as_the_truth(seed, entropy):
    truth, demos = corridor(seed, entropy)
    fit = METHODS[entropy]().fit(demos, truth.mdp)
    assert fit.score(demos)["loss"] < truth.score(demos)["loss"] + 1e-3
    return fit


@pytest.mark.parametrize(
    ("seed", "entropy"), [(637, "shannon"), (2546, "shannon"), (93, "tsallis"), (884, "tsallis")]
)
def test_a_poor_local_optimum_is_escaped(seed, entropy):
    assert fit_as_good_as_the_truth(seed, entropy).converged


def test_narrow_valleys_are_followed():
    # The path along one turns on rounding, so any single fit may run out of iterations.
    fits = [
        fit_as_good_as_the_truth(seed, "tsallis") for seed in (430, 1097, 1161, 1222, 1815, 2894)
    ]
    assert sum(fit.converged for fit in fits) >= 4


@pytest.mark.parametrize("seed", [2470, 1966])
def test_a_weight_beside_a_kink_gets_no_false_precision(seed):
    truth, demos = corridor(seed, "tsallis")
    fit = trodden.SparseIRL().fit(demos, truth.mdp)
    assert not (np.abs(fit.theta - truth.theta) > 4 * np.array(list(fit.stderr.values()))).any()


def test_a_sorted_cross_section_is_folded_fairly():
    demos = choices(10, 30).sort_values("action").assign(episode=range(40))
    fit = trodden.CausalIRL().fit(demos, one_decision(x=[0, 1]))
    assert fit.weights["x"] == pytest.approx(np.log(3), abs=0.3)


def test_running_out_of_iterations_is_not_hidden_by_a_ridge():
    truth = random_world(0).planned()
    fit = trodden.CausalIRL(max_iterations=2).fit(truth.sample(100), truth.mdp)
    assert (fit.converged, fit.ridge) == (False, 0)


@pytest.mark.parametrize("cost", [1e3, 1e7])
@pytest.mark.parametrize("episodes", [9, 200])
def test_a_prohibitive_cost_does_not_swamp_its_feature(cost, episodes):
    world = random_world(0, 20, 4, 2)
    world.weights = np.array([1.0, -1.0])
    fits = []
    for world.features[:, 3, 1] in (100, cost):
        fits.append(trodden.CausalIRL().fit(world.planned().sample(episodes, length=10), world.mdp))
    assert fits[1].unlearnable == ()
    assert fits[1].theta == pytest.approx(fits[0].theta, abs=0.1)
    assert fits[1].theta == pytest.approx(world.weights, abs=0.4)


def test_notes_say_what_was_assumed():
    truth = random_world(0, successors=6).planned()
    rows = pd.DataFrame(truth.sample(30).to_dict()).dropna().drop(columns="truncated")
    rows = rows.assign(weight=2, site=rows.episode % 3)
    fit = trodden.CausalIRL(cluster="site").fit(
        rows, trodden.MDP.count(rows, random_world(0).features)
    )
    for words in ("(3 clusters)", "sampling weights", "counted", "30 episodes"):
        assert words in " ".join([fit.diagnostics.errors, *fit.diagnostics.notes])


def test_a_fit_can_be_copied():
    fit = random_world(0).planned()
    assert probabilities(copy.deepcopy(fit)).tolist() == probabilities(fit).tolist()
