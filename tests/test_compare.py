from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import TransformReward
from scipy import stats

import trodden
from trodden._core.sweeps import settings_text
from trodden.tasks import City, GridWorld

import worlds

GRID = GridWorld(4)


@pytest.fixture(scope="module")
def demos():
    return trodden.plan(GRID.mdp(), GRID.weights).sample(40, length=25)


@dataclass
class Spy:
    """Notes what each fit was given."""

    given: list
    stop_at: int = -1

    def __repr__(self):
        return "Spy"

    @property
    def __dict__(self):
        return {}

    def fit(self, demos, world, *, seed, unlabeled=None):
        if len(self.given) == self.stop_at:
            raise KeyboardInterrupt
        self.given.append((seed, demos, unlabeled))
        return trodden.CausalIRL(ridge=1, errors="none").fit(demos, world)


def test_the_scores_are_those_of_fits_that_never_saw_the_episodes(demos):
    spy, mdp = Spy([]), GRID.mdp()
    found = trodden.compare(demos, mdp, {"spy": spy, "timid": trodden.CausalIRL(ridge=1e6)})
    briers, held = [], []
    for seed, fitted, _ in spy.given:
        held.append(np.setdiff1d(np.arange(40), fitted.episodes.values))
        scores = trodden.CausalIRL(ridge=1).fit(fitted, mdp).score(demos.take(held[-1]))
        briers.append(scores["brier"])
        assert found.runs[2 * seed]["log_likelihood"] == pytest.approx(
            scores["log_likelihood"] / 200
        )
    assert sorted(np.concatenate(held)) == list(range(40))
    brier = found.scores["spy"]["brier"]
    assert (brier["low"], brier["high"]) == pytest.approx(
        stats.ttest_1samp(briers, 0).confidence_interval()
    )
    behind = stats.ttest_rel([run["brier"] for run in found.runs[1::2]], briers)
    assert found.scores["timid"]["behind"]["low"] == pytest.approx(behind.confidence_interval().low)
    assert "spy is lowest, clearly" in repr(found)


def test_clusters_stay_together_and_the_pile_gives_nothing_away(demos):
    frame, spy = pd.DataFrame(demos.to_dict()).eval("driver = episode % 10"), Spy([])
    pile = frame.eval("episode = 139 - episode")
    trodden.compare(frame, GRID.mdp(), [spy], cluster="driver", unlabeled=pile, seeds=2)
    for _, fitted, unlabeled in spy.given:
        assert (len(fitted), len(set(fitted.episodes.values % 10))) == (32, 8)
        assert sorted(139 - unlabeled.episodes.values) == list(fitted.episodes)


def test_a_stopped_comparison_goes_on_but_not_with_other_data(demos, tmp_path):
    spy, mdp = Spy([], stop_at=3), GRID.mdp()
    with pytest.raises(KeyboardInterrupt):
        trodden.compare(demos, mdp, [spy], folder=tmp_path)
    trodden.compare(demos, GRID.mdp(discount=0.5), [other := Spy([])], folder=tmp_path)
    found = trodden.compare(demos, mdp, [again := Spy([])], folder=tmp_path)
    assert ([seed for seed, *_ in again.given], len(other.given)) == ([3, 4], 5)
    assert (
        found.scores["Spy"]["brier"]
        == trodden.compare(demos, mdp, [Spy([])]).scores["Spy"]["brier"]
    )
    assert len(pd.read_csv(tmp_path / "runs.csv")) == 5
    assert not (tmp_path / "runs").exists()


def test_the_command_gives_each_method_the_options_that_it_takes(demos, cli):
    demos.save("demos.csv")
    pd.DataFrame(GRID.transitions()).to_csv("mdp.csv")
    found = cli("compare demos.csv --mdp mdp.csv --discount 0.9 --seeds 2 --ridge 1 --json").json
    assert (set(found["methods"]), len(found["runs"])) == ({"causal", "sparse", "maxent"}, 6)
    text = cli("compare demos.csv --mdp mdp.csv --methods causal,em --iterations 3 --seeds 1").out
    assert "intervals need at least two seeds" in text
    assert "--steps does not apply" in cli("compare demos.csv --steps 5").err
    assert "no method named 'casual'" in cli("compare demos.csv --methods casual").err
    demos.take([0]).save("one.csv")
    assert "at least two episodes" in cli("compare one.csv --mdp mdp.csv").err


def test_routes_are_compared_by_overlap_too():
    city = City()
    roads = trodden.Graph.read(city.edges())
    trips = trodden.plan(roads, city.weights).sample(60, to=5)
    found = trodden.compare(trips, roads, seeds=2)
    assert set(found.methods) == {"causal", "sparse"}
    assert 0.3 < found.scores["causal"]["overlap"]["mean"] < 1


def test_policies_are_ranked_without_their_returns():
    box = Box(-1, 1, (1,))
    signal = worlds.signal(box, box, lambda random: worlds.point(random.uniform(-1, 1)))
    env = TransformReward(signal(), lambda _: 1)
    demos = trodden.record(env, lambda seen: np.sin(6 * seen), 40)  # too wavy to learn at once
    methods = {"brief": trodden.neural.BC(steps=1), "longer": trodden.neural.BC(steps=500)}
    found = trodden.compare(demos, env, methods, seeds=1, episodes=3)
    assert (found.ranked_by, found.methods[0]) == ("energy", "longer")
    assert "Return" in found.table()[0]


def test_the_energy_score_is_its_integral():
    random = np.random.default_rng(0)
    frame = {"episode": np.arange(4000) // 20, "obs_0": np.zeros(4000)}
    frame["action_0"] = 100 + 3 * random.standard_normal(4000)
    fit = trodden.neural.BC(components=1).fit(frame)
    # For a normal variable and its own distribution, E|X - Y| / 2 is sigma / sqrt(pi).
    assert fit.score(frame)["energy"] == pytest.approx(3 / np.sqrt(np.pi), rel=0.03)


def test_copies_are_held_out_together_and_cloning_may_meet_new_states():
    random = np.random.default_rng(0)
    once = pd.DataFrame({"episode": np.arange(250) // 25, "state": range(250)})
    once["action"] = random.integers(2, size=250)
    twice = pd.concat([once, once.eval("episode = episode + 10")])
    found = trodden.compare(twice, methods=["bc"], seeds=1)
    assert found.scores["bc"]["accuracy"]["mean"] < 0.75


def test_functions_that_differ_only_in_what_they_hold_are_different_runs():
    def maker(slippery):
        return lambda: slippery

    assert settings_text(maker(True)) == settings_text(maker(True)) != settings_text(maker(False))
