"""Small tasks on which a neural method has one right answer."""

import itertools
from collections import OrderedDict

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from scipy import stats

import trodden
from trodden import InputError
from trodden.neural import BC, GAIL, MCTEIL, InfoGAIL, SoftGAIL
from trodden.tasks import MultiGoalExpert, ReachOperator

import worlds
from worlds import point

MULTI_GOAL = "trodden/MultiGoal-v0"
QUICK = {"bc": BC(), "warm": MCTEIL(steps=20_000), "cold": MCTEIL(steps=60_000, cold=True)}


@pytest.fixture(params=QUICK)
def method(request):
    return QUICK[request.param]


def reloaded(fit, folder):
    fit.save(folder / "model.trodden")
    return trodden.load(folder / "model.trodden")


def draws(fit, observation, count=400, **options):
    act = fit.policy.actor(**options)
    return np.array([act(observation) for _ in range(count)])


def switches(actions):
    return np.mean(np.diff(np.sign(actions), axis=-1) != 0)


@pytest.mark.parametrize("kind", [MCTEIL, GAIL])
@pytest.mark.parametrize("cold", [False, True])
def test_there_is_no_bias_towards_surviving_or_ending(kind, cold):
    demos = trodden.record(worlds.waiting, worlds.wait_twice, 5)
    fit = kind(steps=40_000, cold=cold).fit(demos, worlds.waiting)
    assert trodden.evaluate(fit, env=worlds.waiting)["length_mean"] == pytest.approx(3, abs=0.2)


def test_a_learner_outlasts_nothing_when_the_expert_never_ends():
    demos = trodden.record(worlds.waiting, lambda _: worlds.WAIT, 3)
    fit = MCTEIL(steps=30_000, cold=True).fit(demos, worlds.waiting)
    assert trodden.evaluate(fit, env=worlds.waiting)["length_mean"] == 20


@pytest.mark.parametrize("ends", [True, False])
def test_the_goal_is_reached_from_unflagged_episodes(ends):
    demos = trodden.record(worlds.plane(True), worlds.head_for_goal, 25)
    table = pd.DataFrame(demos.to_dict()).drop(columns=["terminated", "truncated"])
    fit = MCTEIL(steps=60_000, cold=True).fit(table, worlds.plane(ends))
    assert fit.facts["terminated"] == 25 * ends
    assert trodden.evaluate(fit, env=worlds.plane(True))["return_mean"] >= 0.9


def test_offset_choices(method, tmp_path):
    env = worlds.still(Discrete(3, start=-1))
    fit = method.fit(trodden.record(env, lambda _: -1), env)
    for model in (fit, reloaded(fit, tmp_path)):
        assert model.policy.actor(deterministic=True)(point(0)) == -1
        assert model.policy.probabilities(point(0)) == pytest.approx({-1: 1, 0: 0, 1: 0}, abs=0.01)


def test_dict_observations_are_read_by_key(method, tmp_path):
    def draw(random):
        return {"b": point(random.uniform(-1, 1)), "a": point(random.uniform(-1, 1))}

    box = Box(-1, 1, (1,))
    env, other = (
        worlds.signal(Dict(OrderedDict.fromkeys(keys, box)), box, draw) for keys in ("ba", "ab")
    )
    trodden.record(other, lambda seen: seen["a"], 30).save(tmp_path / "demos.csv")
    fit = reloaded(method.fit(tmp_path / "demos.csv", env), tmp_path)
    act = fit.policy.actor(deterministic=True)
    assert act({"a": [0.5], "b": [-0.5]}) == act({"b": [-0.5], "a": [0.5]})
    assert act({"a": [0.5], "b": [-0.5]}) == pytest.approx(0.5, abs=0.15)
    with pytest.raises(InputError, match="no key 'a'"):
        act({"b": [0.0]})
    sampled = pd.DataFrame(fit.sample(5, env=other).to_dict()).dropna()
    assert sampled.obs_a_0.corr(sampled.action_0) > 0.9


def test_nested_and_mixed_spaces(method, tmp_path):
    seen = Tuple([Discrete(2, start=5), Dict(flags=MultiBinary(2))])
    done = Dict(grid=MultiDiscrete([[2, 3]], start=[[1, -1]]), push=Box(0, 4, (1,), np.int32))

    def expert(observation):
        side, flag = observation[0] - 5, observation[1]["flags"][1]
        return {"grid": np.array([[1 + side, 2 * flag - 1]]), "push": np.int32([1 + 2 * side])}

    def draw(random):
        return int(random.integers(5, 7)), {"flags": random.integers(2, size=2, dtype=np.int8)}

    env = worlds.signal(seen, done, draw)
    act = reloaded(method.fit(trodden.record(env, expert), env), tmp_path).policy.actor(
        deterministic=True
    )
    for side, flag in itertools.product((5, 6), (0, 1)):
        observation = side, {"flags": np.int8([0, flag])}
        assert done.contains(act(observation))
        np.testing.assert_equal(act(observation), expert(observation))


def test_three_decisions_are_enough_to_train(method):
    env = worlds.still(Box(-2, 2, (1,)))
    fit = method.fit({"episode": [0] * 3, "obs_0": [0] * 3, "action_0": [0.1, 0.3, 0.2]}, env)
    assert fit.converged
    assert all(np.isfinite(values).all() for values in fit.history.values())
    assert draws(fit, point(0)).mean() == pytest.approx(0.2, abs=0.05)


@pytest.mark.parametrize("method", [*QUICK.values(), SoftGAIL(steps=60_000, cold=True)])
def test_two_modes_are_both_kept_and_never_averaged(method):
    env, random = worlds.still(Box(-2, 2, (1,))), np.random.default_rng(0)
    fit = method.fit(trodden.record(env, lambda _: point(random.choice([-1, 1])), 60), env)
    actions = draws(fit, point(0), 1000).ravel()
    # Shannon entropy leaves some chance everywhere. One Gaussian would put 38% in the valley.
    assert np.mean(abs(actions) < 0.5) < (0.05 if isinstance(method, SoftGAIL) else 0.02)
    assert np.mean(actions > 0) == pytest.approx(0.5, abs=0.12)
    assert switches(actions) > 0.4  # as the demonstrator does
    assert abs(draws(fit, point(0), 1, deterministic=True)) == pytest.approx(1, abs=0.2)


def test_the_actor_keeps_to_a_mode_if_the_demonstrator_does(method):
    random = np.random.default_rng(0)
    actions = np.repeat([-1, 1] * 20, 5) + random.normal(0, 0.1, 200)
    demos = {"episode": np.arange(200) // 5, "obs_0": np.zeros(200), "action_0": actions}
    env = worlds.still(Box(-2, 2, (1,)))
    taken = method.fit(demos, env).sample(1000, env=env).actions.values.reshape(-1, 6)[:, :5]
    assert switches(taken) < 0.03
    assert np.mean(taken > 0) == pytest.approx(0.5, abs=0.15)


def test_seeds():
    demos = trodden.record(MULTI_GOAL, MultiGoalExpert(), 8)
    first, again, other = (
        draws(MCTEIL(steps=3000, cold=True).fit(demos, MULTI_GOAL, seed=seed), point(0, 0), 5)
        for seed in (0, 0, 1)
    )
    assert (first == again).all()
    assert (first != other).any()


def test_large_and_offset_units(method, tmp_path):
    def draw(random):
        return 5e8 + random.uniform(-1, 1, 1)

    env = worlds.signal(Box(-np.inf, np.inf, (1,), float), Box(0, 4e4, (1,), float), draw)
    fit = method.fit(trodden.record(env, lambda seen: 3e4 + 1e3 * (seen - 5e8), 30), env)
    assert draws(fit, [5e8 + 0.5], 1, deterministic=True) == pytest.approx(30_500, abs=120)
    assert (draws(fit, [5e8]) == draws(reloaded(fit, tmp_path), [5e8])).all()


@pytest.mark.parametrize("cold", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
def test_mcteil_matches_a_small_mdp_as_the_exact_method_does(seed, cold):
    random, states, actions = np.random.default_rng(seed), 5, 4
    moves = random.dirichlet(np.full(states, 0.5), (states, actions))
    mdp = trodden.MDP.read(moves, np.eye(states * actions), discount=0.9)
    weights = dict(zip(mdp.feature_names, random.normal(0, 0.7, states * actions), strict=True))
    truth = trodden.plan(mdp, weights, entropy="tsallis")
    env = worlds.world(
        Discrete(states),
        Discrete(actions),
        lambda random: int(random.integers(states)),
        lambda state, action, random: (int(random.choice(states, p=moves[state, action])), False),
    )
    demos = trodden.record(env, truth.policy.actor(), 100)
    exact, neural = (
        trodden.SparseIRL().fit(demos, mdp),
        MCTEIL(steps=100_000, cold=cold).fit(demos, env),
    )

    def table(fit):
        return fit.policy.to_dict()["probability"].reshape(states, actions)

    def occupancy(fit):
        flow = np.eye(states) - 0.9 * np.einsum("sa,sat->ts", table(fit), moves)
        return np.linalg.solve(flow, np.full(states, 0.1 / states))[:, None] * table(fit)

    for fit in (exact, neural):
        assert abs(occupancy(fit) - occupancy(truth)).sum() / 2 < 0.06
    shown = pd.DataFrame(demos.to_dict()).dropna()
    counts = pd.crosstab(shown.state, shown.action).reindex(columns=range(actions), fill_value=0)
    assert ((table(neural) > 0) == (counts.to_numpy() > 0)).all()
    assert (counts.to_numpy() == 0).sum() >= 4


@pytest.mark.parametrize(
    ("cold", "least_return", "least_share"), [(False, 0.95, 0.15), (True, 0.9, 0.1)]
)
def test_mcteil_keeps_all_four_goals(cold, least_return, least_share):
    demos = trodden.record(MULTI_GOAL, MultiGoalExpert(), 300)
    updates = []
    fit = MCTEIL(cold=cold).fit(demos, MULTI_GOAL, callback=updates.append)
    # A goal that is lost early comes back only by luck.
    early = trodden.evaluate(updates[60].policy.actor(), env=MULTI_GOAL, episodes=100)
    assert early["reachability"] == 4
    expert, scores = (
        trodden.evaluate(who, env=MULTI_GOAL, episodes=500) for who in (MultiGoalExpert(), fit)
    )
    assert expert["return_mean"] == pytest.approx(1340, abs=30)
    assert scores["return_mean"] > least_return * 1340
    assert (scores["reachability"], min(scores["goal_shares"]) > least_share) == (4, True)
    assert {"policy_loss", "discriminator_loss", "entropy", "components", "distance"} <= set(
        fit.history
    )


@pytest.mark.parametrize("learner", ["ppo", "trpo"])
def test_pendulum_from_four_episodes_and_a_cold_start(data, learner):
    demos = trodden.Demonstrations.read(data / "classic_control/pendulum.npz").take(range(4))
    fit = MCTEIL(cold=True, steps=150_000, learner=learner).fit(demos, "Pendulum-v1")
    assert trodden.evaluate(fit, env="Pendulum-v1", episodes=50)["return_mean"] > -290
    assert fit.history["distance"][-20:].mean() < fit.history["distance"][:5].mean() / 3


@pytest.mark.parametrize("cold", [False, True])
def test_infogails_code_chooses_the_goal(cold):
    fit = InfoGAIL(cold=cold, steps=100_000 if cold else 30_000).fit(
        trodden.record(MULTI_GOAL, MultiGoalExpert(), 100), MULTI_GOAL
    )
    shares = [
        trodden.evaluate(fit, env=MULTI_GOAL, episodes=50, code=code)["goal_shares"]
        for code in range(4)
    ]
    assert np.mean(np.max(shares, axis=1)) > 0.7
    assert len(set(np.argmax(shares, axis=1))) >= 4 - cold
    with pytest.raises(InputError, match="code must be below 4"):
        fit.policy.actor(code=4)


def test_cloning_reaches_round_the_obstacle_both_ways():
    demos = trodden.record("trodden/Reach-v0", ReachOperator(), 30)
    fit = BC().fit(demos)
    scores = trodden.evaluate(fit, env="trodden/Reach-v0", episodes=100)
    assert scores["return_mean"] >= 0.85
    assert min(scores["left_share"], scores["right_share"]) > 0.2
    taken, shown = (
        d.actions.take(d.actions.filled).values
        for d in (fit.sample(10, env="trodden/Reach-v0"), demos)
    )
    assert set(taken[:, 2]) == {0, 1}
    assert ((taken >= shown.min(axis=0)) & (taken <= shown.max(axis=0))).all()


def test_cloning_stops_before_it_learns_noise_by_heart():
    def noise(seed):
        random = np.random.default_rng(seed)
        arrays = {
            "observations": random.normal(size=(400, 8)),
            "actions": random.normal(size=(400, 1)),
        }
        return arrays | {"timeouts": np.arange(400) % 20 == 19}

    fit = BC().fit(noise(0))
    assert fit.steps <= 2500
    assert trodden.evaluate(fit, noise(1))["action_error"] < 1.45
    squares = np.sort((np.diff(noise(0)["actions"].reshape(20, 20)) ** 2).mean(axis=1))
    assert squares[:4].mean() <= fit.facts["repeat_error"] ** 2 <= squares[-4:].mean()  # held out
    assert "repeating the last action" in fit.summary()


def test_scores_are_in_the_users_units():
    random = np.random.default_rng(0)
    actions = 100 + 30 * random.normal(size=(2000, 1))
    demos = {
        "observations": np.zeros((2000, 1)),
        "actions": actions,
        "timeouts": np.arange(2000) % 50 == 49,
    }
    scores = trodden.evaluate(BC(components=1).fit(demos), demos)
    assert scores["log_likelihood"] == pytest.approx(
        stats.norm.logpdf(actions, 100, 30).sum(), rel=2e-3
    )
    assert scores["action_error"] == pytest.approx(30, rel=0.03)
    assert scores["repeat_error"] == pytest.approx(30 * np.sqrt(2), rel=0.03)


def test_text_labels_and_weights_without_an_environment(tmp_path):
    demos = {"episode": range(6), "state": list("aaabbb"), "action": ["go", "go", "=stop"] * 2}
    demos["weight"] = [1, 1, 6, 1, 1, 0]
    fit = reloaded(BC().fit(demos), tmp_path)
    fits = [fit, *(BC().fit(demos, seed=seed) for seed in (100, 200, 300))]  # each is off by 0.016
    chances = pd.DataFrame([each.policy.probabilities("a") for each in fits]).mean().to_dict()
    assert chances == pytest.approx({"=stop": 0.75, "go": 0.25}, abs=0.04)
    assert fit.policy.actor(deterministic=True)("b") == "go"
    assert trodden.evaluate(fit, demos)["brier"] == pytest.approx(8 * 0.1875 / 10, abs=0.005)
    with pytest.raises(InputError, match="'c' is not one of a, b"):
        fit.policy.actor()("c")


def test_a_cloned_policy_is_checked_against_the_environment_it_is_run_in(data):
    fit = BC(steps=500).fit(data / "classic_control/cartpole.npz")
    assert trodden.evaluate(fit, env="CartPole-v1", episodes=5)["return_mean"] > 300
    with pytest.raises(
        InputError, match="Pendulum-v1 has 3 numbers per observation, but the model has 4"
    ):
        trodden.evaluate(fit, env=gymnasium.make("Pendulum-v1"))
    with pytest.raises(InputError, match="observation 1 is nan"):
        fit.policy.actor()([0, np.nan, 0, 0])


def test_predict_takes_one_observation_or_a_batch_and_keeps_each_episodes_mode():
    actions = np.repeat([-1, 1] * 20, 5) + np.random.default_rng(0).normal(0, 0.1, 200)
    demos = {"episode": np.arange(200) // 5, "obs_0": np.zeros(200), "action_0": actions}
    policy, seen = BC(steps=500).fit(demos).policy, np.zeros((400, 1))
    one, _ = policy.predict(seen[0], deterministic=True)
    assert one.tolist() == policy.actor(deterministic=True)(seen[0]).tolist()
    first, state = policy.predict(seen)
    second, _ = policy.predict(
        seen, state=state, episode_start=np.arange(400) < 200, deterministic=False
    )
    kept = np.sign(first) == np.sign(second)
    assert first.shape == (400, 1)
    assert kept[:200].mean() < 0.75 < 0.9 < kept[200:].mean()
