"""Standard errors for few or unequal clusters, repeats and weights; and people who differ."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import trodden
from trodden.exact.inference import jackknife
from trodden.report import review

from helpers import ENTROPIES, METHODS, table
from statistics_worlds import coin, covers, errors_of, firms, logit, margins, market, tosses


@pytest.mark.parametrize("episodes", [19, 20, 21])
def test_few_subjects_have_no_switch_at_twenty(episodes):
    counts = ([(90, 10), (30, 70)] * 11)[:episodes]
    fit, shares = trodden.CausalIRL().fit(tosses(*counts), coin()), np.array(counts)[:, 0] / 100
    error = stats.sem(shares) / (shares.mean() * (1 - shares.mean()))
    assert fit.stderr["x"] == pytest.approx(error)
    assert error == pytest.approx(0.28, abs=0.02)
    assert margins(fit) == pytest.approx(stats.t.ppf(0.975, episodes - 1) * error)


def test_three_sparse_subjects_get_students_interval():
    fit = trodden.SparseIRL().fit(tosses((90, 10), (30, 70), (55, 45)), coin())
    expected = stats.ttest_1samp([0.8, -0.4, 0.1], 0).confidence_interval()  # x = 2p - 1
    assert fit.intervals()["x"] == pytest.approx(tuple(expected))


def test_light_clusters_are_treated_almost_as_heavy_ones_are(monkeypatch):
    demos = firms((25, -0.5), (15, 0))
    exact = trodden.CausalIRL().fit(demos, market())
    monkeypatch.setattr(jackknife, "_MOST_ENTRIES", 0)
    assert margins(trodden.CausalIRL().fit(demos, market())) == pytest.approx(
        margins(exact), rel=0.02
    )


def test_the_jackknife_matches_its_definition_in_matrices():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(150, 3)), columns=list("abc"))
    chosen = random.random(150) < special.expit(rows @ [1, -0.5, 0])
    people = np.repeat(range(6), [70, 40, 20, 10, 5, 5])
    demos, mdp = logit(rows, chosen)
    fit = trodden.CausalIRL(cluster="person").fit(demos.assign(person=people), mdp)
    chances = special.expit(rows.to_numpy() @ fit.theta)
    spreads = np.sqrt(chances * (1 - chances))
    x, residuals = rows.to_numpy() * spreads[:, None], (chosen.to_numpy() - chances) / spreads
    inverse = np.linalg.inv(x.T @ x)
    # Each is the shift from leaving one person out, as a linear map of the residuals.
    shifts = np.array(
        [np.linalg.solve(x[~own].T @ x[~own], x.T * own) for own in people == np.c_[:6]]
    )
    for place, shift in enumerate(np.moveaxis(shifts, 1, 0)):
        moments = shift @ (np.eye(150) - x @ inverse @ x.T) @ shift.T
        variance = np.sum((shift @ residuals) ** 2) * inverse[place, place] / np.trace(moments)
        degrees = np.trace(moments) ** 2 / np.sum(moments**2)
        assert margins(fit)[place] == pytest.approx(stats.t.ppf(0.975, degrees) * variance**0.5)


@pytest.mark.parametrize("sizes", [[1800] + [10] * 20, [200, 200], [400, 100, 50, 20]])
def test_unequal_clusters_are_covered(sizes):
    random, mdp, covered = np.random.default_rng(0), coin(discount=0.9), []
    for _ in range(150):
        heads = random.binomial(sizes, random.normal(0.6, 0.05, len(sizes)))
        rows = {"episode": np.repeat(range(len(sizes)), 2), "state": "s"}
        rows |= {"action": ["a", "b"] * len(sizes), "count": np.ravel([heads, sizes - heads], "F")}
        covered.append(covers(trodden.CausalIRL().fit(pd.DataFrame(rows), mdp), np.log(1.5)))
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("counts", [[(300, 100), (301, 99)], [(30, 10)] * 20])
def test_clusters_that_are_too_alike_show_no_precision(counts):
    fit = trodden.CausalIRL().fit(tosses(*counts), coin())
    assert fit.stderr["x"] == pytest.approx(np.sum(1 / np.sum(counts, axis=0)) ** 0.5)


def test_one_episode_has_errors_for_its_own_demonstrator():
    fit = trodden.CausalIRL().fit(tosses((30, 10)), coin())
    assert fit.stderr["x"] == pytest.approx((1 / 30 + 1 / 10) ** 0.5)
    assert "this one episode's demonstrator" in fit.diagnostics.errors


def test_a_weight_that_one_cluster_alone_shows_has_no_error():
    rows = pd.DataFrame({"first": np.repeat([1, 0], [20, 80]), "rest": np.repeat([0, 1], [20, 80])})
    demos, mdp = logit(rows, np.random.default_rng(0).random(100) < 0.6)
    fit = trodden.CausalIRL(cluster="person").fit(demos.assign(person=demos.episode // 20), mdp)
    assert np.isnan(fit.stderr["first"])
    assert fit.stderr["rest"] > 0
    assert "first: all that is known of it comes from one person" in fit.diagnostics.notes[-1]


def test_the_plain_sandwiches_are_those_of_statsmodels():
    from statsmodels.api import Logit

    random = np.random.default_rng(1)
    rows = pd.DataFrame(random.normal(size=(80, 2)), columns=list("ab"))
    chosen, people = 1 * (random.random(80) < special.expit(rows.a)), random.integers(7, size=80)
    demos, mdp = logit(rows, chosen)
    plain = {"groups": people, "use_correction": False}
    peers = {"robust": {"cov_type": "HC0"}, "cluster": {"cov_type": "cluster", "cov_kwds": plain}}
    for errors, options in peers.items():
        fit = trodden.CausalIRL(errors=errors, cluster="who").fit(demos.assign(who=people), mdp)
        peer = Logit(chosen, rows).fit(disp=False, **options)
        assert errors_of(fit) == pytest.approx(peer.bse.to_numpy())


def totals(column):
    return table(f"episode state action {column}", (1, "s", "a", 7000), (2, "s", "b", 3000))


def test_count_means_repeats():
    fit = trodden.CausalIRL().fit(totals("count"), coin())
    assert (fit.weights["x"], fit.stderr["x"]) == pytest.approx((0.8473, 0.02182), abs=1e-4)
    assert fit.decisions == 10_000
    assert "weighted by count" in fit.summary()
    assert review(fit, totals("count")).verdict.level == "pass"


def test_whole_weights_raise_the_question():
    fit = trodden.CausalIRL().fit(totals("weight"), coin())
    assert fit.weights["x"] == pytest.approx(0.8473, abs=1e-4)
    assert fit.stderr["x"] > 1
    assert "are they repeats? If so, name the column count" in " ".join(fit.diagnostics.notes)
    fractions = trodden.CausalIRL().fit(totals("weight").assign(weight=[0.7, 0.3]), coin())
    assert "Rows were weighted by weight, as sampling weights." in fractions.diagnostics.notes
    assert "repeats" not in fractions.summary()


@pytest.mark.parametrize("entropy", ENTROPIES)
@pytest.mark.parametrize("errors", [None, "cluster", "robust"])
@pytest.mark.parametrize("whole", [True, False])
def test_counts_equal_the_rows_written_out(entropy, errors, whole):
    rows = pd.DataFrame(firms((30, -0.5), years=6).to_dict()).dropna()[
        ["episode", "state", "action"]
    ]
    random = np.random.default_rng(0)
    counts = random.integers(1, 4, 30)[rows.episode] if whole else random.integers(1, 4, len(rows))
    apart = rows.assign(step=2 * np.arange(len(rows)))  # with gaps, so that any row may follow any
    written = apart.loc[apart.index.repeat(counts)]
    copies = written.groupby(level=0).cumcount().to_numpy()
    written = written.assign(
        episode=written.episode + 30 * copies * whole, step=10 * written.step + 2 * copies
    )
    method = METHODS[entropy](errors=errors)
    short, long = (method.fit(demos, market()) for demos in (apart.assign(count=counts), written))
    assert short.theta == pytest.approx(long.theta)
    assert margins(short) == pytest.approx(margins(long))
    assert short.diagnostics.heterogeneity.ratio == pytest.approx(
        long.diagnostics.heterogeneity.ratio
    )


@pytest.mark.parametrize("ridge", ["auto", "prior"])
def test_the_units_of_sampling_weights_change_nothing(ridge):
    rows = pd.DataFrame(firms((30, -0.5), years=6).to_dict())
    weights = np.random.default_rng(0).uniform(0.5, 2, 30)[rows.episode]
    fits = [
        trodden.CausalIRL(ridge=ridge).fit(rows.assign(weight=unit * weights), market())
        for unit in (1, 1000)
    ]
    assert fits[1].theta == pytest.approx(fits[0].theta, rel=1e-4)
    assert margins(fits[1]) == pytest.approx(margins(fits[0]), rel=1e-2)


def heterogeneity(fit, demos):
    (finding,) = (f for f in review(fit, demos).verdict.findings if f.check == "heterogeneity")
    return finding


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_the_report_fails_firms_that_differ(entropy):
    demos = firms((500, -2), (500, 1))
    fit = METHODS[entropy]().fit(demos, market())
    finding = heterogeneity(fit, demos)
    assert finding.level == "fail"
    assert "scores summed by episode vary" in finding.text
    assert "One episode differs from another" in fit.summary()


def test_the_report_fails_three_people_who_differ_and_names_the_cluster():
    demos = tosses(*[(9, 1)] * 10, *[(3, 7)] * 10, *[(6, 4)] * 10)
    demos["person"] = demos.episode // 10
    finding = heterogeneity(trodden.CausalIRL(cluster="person").fit(demos, coin()), demos)
    assert (finding.level, finding.text[:18]) == ("fail", "One person differs")


def test_firms_that_are_alike_pass_and_the_test_has_its_level():
    demos = firms((1000, -0.5))
    assert review(trodden.CausalIRL().fit(demos, market()), demos).verdict.level == "pass"
    fits = (trodden.CausalIRL().fit(firms((60, -0.5), seed=seed), market()) for seed in range(60))
    assert np.mean([fit.diagnostics.heterogeneity.p_value < 0.1 for fit in fits]) <= 0.2


def test_actions_that_are_rarely_taken_raise_no_false_alarm():
    lake = trodden.MDP.from_env("FrozenLake-v1")
    expert = trodden.plan(lake, {15: 1}, alpha=0.002)
    fits = (trodden.CausalIRL().fit(expert.sample(200, seed=seed), lake) for seed in range(3))
    assert not any(fit.diagnostics.heterogeneity.is_clear for fit in fits)


def test_a_comparison_deals_out_the_repeats():
    found = trodden.compare(totals("count"), coin(), ["causal"]).scores["causal"]
    assert found["brier"]["mean"] == pytest.approx(0.21, abs=0.001)
