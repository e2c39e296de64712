"""Sampling, acting and scoring."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import trodden

from helpers import ENTROPIES, choices, moves, one_decision, probabilities, random_world


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("horizon", [None, 4])
def test_samples_visit_pairs_as_the_occupancy_says(entropy, horizon):
    fit = random_world(0, discount=0.6, ragged=True, ends=1, horizon=horizon).planned(entropy)
    rows = pd.DataFrame(fit.sample(40_000, length=25).to_dict()).dropna()
    found = rows.assign(w=0.6**rows.step / 40_000).groupby(["state", "action"]).w.sum().to_dict()
    expected = {pair: v for pair, v in fit.occupancy(by_action=True).items() if v > 1e-12}
    assert found == pytest.approx(expected, abs=0.007)


def test_samples_start_where_the_demonstrations_did_and_last_as_long():
    truth = random_world(0).planned()
    sample = trodden.CausalIRL().fit(truth.sample(30, start=4, length=7), truth.mdp).sample(5)
    assert sample.to_dict()["state"][sample.offsets[:-1]].tolist() == [4] * 5
    assert sample.totals()["decisions"] == 35
    assert sample.totals()["endings"]["truncated"] == 5


def test_a_huge_sample_is_refused_at_once():
    with pytest.raises(trodden.InputError, match="limit"):
        random_world(0).planned().sample(10**6, length=10**6)


def test_an_actor_draws_from_the_policy():
    policy = trodden.plan(one_decision(r=[1, 0.5, -1]), [1], entropy="tsallis").policy
    act = policy.actor(seed=0)
    assert Counter(act("s") for _ in range(4000)) == pytest.approx({0: 3000, 1: 1000}, abs=90)
    assert policy.actor(deterministic=True)("s") == 0
    with pytest.raises(trodden.InputError, match="no state 'x'"):
        act("x")


def test_an_actor_keeps_track_of_the_step():
    mdp = trodden.MDP.read(moves(("s", "wait", "s"), ("s", "cash", "paid")), horizon=3)
    act = trodden.plan(mdp, {"s": 10, "paid": 15}).policy.actor(deterministic=True)
    assert [act("s") for _ in range(3)] == ["wait", "wait", "cash"]
    act.reset()
    assert act("s") == "wait"


def test_scores_by_hand():
    sparse = trodden.plan(one_decision(r=[1, 0.5, -1]), [1], entropy="tsallis")  # 0.75, 0.25, 0
    assert trodden.evaluate(sparse, choices(2, 1, 1)) == pytest.approx(
        {
            "log_likelihood": -np.inf,
            "loss": (2 * 0.0625 + 0.5625 + 2.0625) / 4,
            "brier": (2 * 0.0625 + 0.5625 + 0.8125) / 4,
            "accuracy": 0.5,
            "zero_probability": 0.25,
            "decisions": 4,
        }
    )
    assert trodden.evaluate(sparse, choices(2, 1))["log_likelihood"] == pytest.approx(
        np.log(9 / 64)
    )


def test_ties_share_the_credit_and_underflow_is_not_zero():
    scores = trodden.evaluate(trodden.plan(one_decision(r=[0, 0, -2000]), [1]), choices(1, 0, 1))
    assert (scores["accuracy"], scores["zero_probability"]) == (0.25, 0)
    assert scores["log_likelihood"] == pytest.approx(-2000 - 2 * np.log(2))


def test_the_wrong_environment_is_refused():
    with pytest.raises(trodden.InputError, match=r"16 states, but .* has 64"):
        trodden.evaluate(trodden.plan("FrozenLake-v1", {}), env="FrozenLake8x8-v1")


@trodden.register("entropy", "scaled-shannon")
@dataclass(frozen=True)
class ScaledShannon(trodden.Entropy):
    scale: float

    def choose(self, q, segments):
        odds = np.exp(q / self.scale)
        return self.scale * np.log(segments.sum(odds)), odds / segments.spread(segments.sum(odds))

    def curvature(self, probabilities):
        return probabilities / self.scale


def test_a_user_s_own_entropy_is_fitted_and_saved(tmp_path):
    truth = random_world(0).planned()
    demos = truth.sample(50)
    trodden.ExactIRL(entropy=ScaledShannon(3)).fit(demos, truth.mdp).save(tmp_path / "own.trodden")
    own, plain = trodden.load(tmp_path / "own.trodden"), trodden.CausalIRL().fit(demos, truth.mdp)
    assert own.method.entropy == ScaledShannon(3)
    assert own.theta == pytest.approx(3 * plain.theta)
    assert probabilities(own) == pytest.approx(probabilities(plain))
