import numpy as np
import pandas as pd
import pytest

import trodden
from trodden.exact import problem

from helpers import ENTROPIES, METHODS, choices, one_decision, random_world
from statistics_worlds import errors_of


@pytest.mark.parametrize(
    ("entropy", "objective", "episodes", "horizon"),
    [
        ("shannon", "decisions", 100, None),
        ("tsallis", "decisions", 100, None),
        ("tsallis", "decisions", 5, None),
        ("shannon", "features", 200, 5),
    ],
)
def test_95_percent_intervals_cover_the_truth(entropy, objective, episodes, horizon):
    world = random_world(11, 10, horizon=horizon)
    truth, method = world.planned(entropy), METHODS[entropy](objective=objective)
    samples = (truth.sample(episodes, length=1000 // episodes, seed=seed) for seed in range(200))
    fits = [method.fit(sample, truth.mdp) for sample in samples]
    low, high = np.moveaxis([list(fit.intervals().values()) for fit in fits], -1, 0)
    covered = (low <= world.weights) & (world.weights <= high)
    assert 0.92 <= np.mean(covered) <= 0.98  # about 3 standard errors either side


@pytest.mark.parametrize("errors", ["cluster", "hessian", "opg"])
@pytest.mark.parametrize("alpha", [1, 0.5])
def test_a_coin_has_the_textbook_error(errors, alpha):
    fit = trodden.CausalIRL(errors=errors, alpha=alpha).fit(choices(30, 90), one_decision(x=[0, 1]))
    assert fit.weights["x"] == pytest.approx(alpha * np.log(3))
    assert fit.covariance == pytest.approx(np.array([[alpha**2 * (1 / 30 + 1 / 90)]]))


@pytest.mark.parametrize(("errors", "reach"), [("cluster", 1.9799), ("hessian", 1.96)])
def test_intervals_use_t_with_clusters(errors, reach):
    fit = trodden.CausalIRL(errors=errors).fit(choices(30, 91), one_decision(x=[0, 1]))
    expected = fit.weights["x"] + np.array([-reach, reach]) * fit.stderr["x"]
    assert fit.intervals()["x"] == pytest.approx(expected, abs=1e-4)


def test_a_sparse_coin_has_the_textbook_error():
    fit = trodden.SparseIRL().fit(choices(30, 90), one_decision(x=[0, 1]))  # p = (1 + x) / 2
    assert (fit.weights["x"], fit.stderr["x"]) == pytest.approx(
        (0.5, 2 * (0.75 * 0.25 / 119) ** 0.5)
    )


def test_copies_within_a_cluster_add_no_certainty():
    once, mdp = choices(30, 90).assign(driver=range(120)), one_decision(x=[0, 1])
    thrice = pd.concat([once] * 3).assign(episode=range(360))
    alone = trodden.CausalIRL(errors="jackknife").fit(once, mdp).stderr["x"]
    clustered = trodden.CausalIRL(cluster="Driver").fit(thrice, mdp)
    assert clustered.stderr["x"] == pytest.approx(alone)
    assert "clustered by Driver (120 clusters)" in clustered.summary()
    assert trodden.CausalIRL().fit(thrice, mdp).stderr["x"] == pytest.approx(
        alone / 3**0.5, rel=0.01
    )


def test_weights_count_as_repeats_in_the_likelihood():
    rows = {"episode": [0, 1], "state": ["s", "s"], "action": [0, 1], "weight": [30, 90]}
    weighted, repeated = (
        trodden.CausalIRL(errors="hessian").fit(demos, one_decision(x=[0, 1]))
        for demos in (rows, choices(30, 90))
    )
    assert weighted.theta == pytest.approx(repeated.theta)
    assert weighted.covariance == pytest.approx(repeated.covariance)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_bootstrap_agrees_with_the_sandwich(entropy):
    truth = random_world(0).planned(entropy)
    demos = truth.sample(100, length=10)
    fits = [
        METHODS[entropy](errors=kind).fit(demos, truth.mdp) for kind in ("cluster", "bootstrap")
    ]
    assert errors_of(fits[1]) == pytest.approx(errors_of(fits[0]), rel=0.2)


def test_the_bootstrap_follows_its_seed():
    demos, mdp = choices(10, 20), one_decision(x=[0, 1])
    fits = [
        trodden.CausalIRL(ridge=1, errors="bootstrap").fit(demos, mdp, seed=s) for s in (0, 0, 1)
    ]
    assert 0.2 < fits[0].stderr["x"] == fits[1].stderr["x"] != fits[2].stderr["x"]


@pytest.mark.parametrize("errors", ["hessian", "opg"])
def test_likelihood_formulas_are_refused_elsewhere(errors):
    for method, settings in (
        (trodden.SparseIRL, {}),
        (trodden.CausalIRL, {"objective": "features"}),
        (trodden.MaxEntIRL, {"objective": "decisions"}),
    ):
        with pytest.raises(trodden.InputError, match="valid"):
            method(errors=errors, **settings)


def test_with_many_features_errors_come_on_request(monkeypatch):
    truth = random_world(0).planned()
    demos = truth.sample(100, length=10)
    dense = trodden.CausalIRL().fit(demos, truth.mdp)
    monkeypatch.setattr(problem, "FEW_FEATURES", 2)
    assert np.isnan(trodden.CausalIRL().fit(demos, truth.mdp).covariance).all()
    asked = trodden.CausalIRL(errors="jackknife").fit(demos, truth.mdp)
    assert asked.theta == pytest.approx(dense.theta, abs=1e-5)
    assert asked.covariance == pytest.approx(dense.covariance, rel=1e-3)
