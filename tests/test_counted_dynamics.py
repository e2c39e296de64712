"""Dynamics that were counted are estimates too."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import trodden
from trodden.exact.inference import counted
from trodden.report import review

from helpers import ENTROPIES, METHODS, random_world
from statistics_worlds import covers, errors_of


def twenty_states(seed=0):
    random = np.random.default_rng(seed)
    transitions, features = random.dirichlet(np.full(20, 0.2), (20, 2)), random.normal(size=(20, 2))
    return trodden.plan(trodden.MDP.read(transitions, features, discount=0.95), [2, -1]), features


def test_intervals_cover_the_truth():
    covered = []
    for world in range(4):
        truth, features = twenty_states(world)
        for seed in range(25):
            demos = truth.sample(100, length=50, seed=seed)
            with suppress(trodden.InputError):  # if some pair was never tried
                mdp = trodden.MDP.count(demos, features, discount=0.95)
                covered.append(covers(trodden.CausalIRL().fit(demos, mdp), truth.theta))
    assert len(covered) > 50
    assert np.mean(covered) >= 0.88


@pytest.mark.parametrize(
    ("entropy", "objective", "horizon", "discount"),
    [
        ("shannon", "decisions", None, 0.9),
        ("tsallis", "decisions", None, 0.9),
        ("shannon", "decisions", 6, 1),
        ("shannon", "features", None, 0.9),
        ("shannon", "decisions", None, "estimate"),
    ],
)
def test_the_sandwich_is_the_sum_of_each_episodes_influence(
    entropy, objective, horizon, discount, monkeypatch
):
    """Each influence is found by weighting an episode a little more, counting and fitting again."""
    monkeypatch.setattr(
        counted.CountedMoves, "gradient_bias", lambda moves: np.zeros(moves.at.size)
    )
    world = random_world(3, 4, 2, 2, 0.7, horizon=horizon)
    world.weights *= 3 if discount == "estimate" else 1 if entropy == "shannon" else 0.3
    length = horizon or (400 if discount == "estimate" else 30)
    rows = pd.DataFrame(world.planned(entropy).sample(25, length=length).to_dict())

    def fitted(weights, errors="none"):
        demos = rows.assign(weight=weights[rows.episode])
        mdp = trodden.MDP.count(demos, world.features, discount=discount, horizon=horizon)
        return METHODS[entropy](objective=objective, errors=errors).fit(demos, mdp)

    def values(weights):
        return np.append((fit := fitted(weights)).theta, fit.discount)

    influences = np.array([values(1 + own) - values(1 - own) for own in np.eye(25) / 10]) * 5
    fit, expected = fitted(np.ones(25), "cluster"), influences.T @ influences
    assert fit.covariance == pytest.approx(
        expected[:2, :2], rel=0.2 if discount == "estimate" else 0.02
    )
    if discount == "estimate":
        assert fit.discount_stderr == pytest.approx(expected[2, 2] ** 0.5, rel=0.1)


@pytest.mark.parametrize("errors", ["bootstrap", "hessian"])
def test_other_kinds_of_error_carry_the_doubt_too(errors):
    truth, features = twenty_states()
    demos = truth.sample(400, length=50)
    mdp = trodden.MDP.count(demos, features, discount=0.95)
    usual, other = (trodden.CausalIRL(errors=kind).fit(demos, mdp) for kind in (None, errors))
    as_known = replace(mdp, dynamics=replace(mdp.dynamics, sample_sizes=None))
    assert errors_of(other) == pytest.approx(errors_of(usual), rel=0.25)
    assert usual.stderr["x0"] > 1.5 * trodden.CausalIRL().fit(demos, as_known).stderr["x0"]


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_moves_counted_from_other_episodes_add_their_own_doubt(entropy):
    truth, features = twenty_states()
    demos = truth.sample(100, length=50)
    few, many = (
        METHODS[entropy]().fit(
            demos, trodden.MDP.count(truth.sample(n, length=50, seed=1), features, discount=0.95)
        )
        for n in (100, 10_000)
    )
    known = METHODS[entropy]().fit(demos, truth.mdp)
    assert few.stderr["x0"] > 1.5 * known.stderr["x0"]
    assert errors_of(many) == pytest.approx(errors_of(known), rel=0.15)


def test_held_out_episodes_with_unseen_moves_are_scored(cli, tmp_path):
    truth, features = twenty_states()
    demos, held_out = (truth.sample(100, length=50, seed=seed) for seed in (0, 1))
    fit = trodden.CausalIRL().fit(demos, trodden.MDP.count(demos, features, discount=0.95))
    rows = pd.DataFrame(held_out.to_dict()).dropna()
    chances = [fit.policy.probabilities(s)[a] for s, a in zip(rows.state, rows.action, strict=True)]
    fit.save("counted.trodden")
    held_out.save("held_out.csv")
    run = cli("evaluate counted.trodden held_out.csv --json")
    assert run.json["log_likelihood"] == pytest.approx(np.log(chances).sum())
    assert review(fit, held_out).scores["decisions"] == 5000


def test_decisions_in_a_state_that_was_never_counted_are_left_out_and_counted():
    fit = trodden.CausalIRL().fit([[("s", "a"), ("s", "b"), ("s", "a"), ("s", "b")]])
    scores = fit.score([[("s", "a"), ("new", "a"), ("s", "c"), ("s", "b"), ("newer", None)]])
    assert (scores["decisions"], scores["unscored_decisions"]) == (2, 2)
    with pytest.raises(trodden.InputError, match="'new'"):
        fit.score([[("new", "a")]])
