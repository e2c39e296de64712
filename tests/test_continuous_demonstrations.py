"""Demonstrations that are rows of numbers: tables, both .npz layouts, thinning and endings."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

import trodden
from trodden import Demonstrations, InputError
from trodden.data.endings import Ending
from trodden.envs.endings import ending_rates, horizon, terminations
from trodden.envs.pairs import Pairs
from trodden.envs.rollouts import spaces_of

import worlds

CLEAN = "episode,obs_0,obs_1,action_0\n1,0.5,2,-1.25\n1,1.5,3,0.75\n1,2.5,4,\n2,7,8,1\n"


def flat(observations, **more):
    column = np.array(observations, dtype=float)[:, None]
    return {"observations": column, "actions": -column, **more}


def moves(demos):
    rows = np.flatnonzero(demos.continues & (demos.weights > 0))
    return demos.states.values[rows], demos.states.values[rows + 1]


def blank(observations, actions, limit):
    return TimeLimit(
        worlds.World(Box(-np.inf, np.inf, (observations,)), Box(-1, 1, (actions,)), None, None),
        limit,
    )


def ended(demos, env, ends=None):
    pairs = Pairs.of(Demonstrations.read(demos), *spaces_of(env), "the environment")
    return terminations(pairs, env, ends, np.random.default_rng(0)).tolist()


def unflagged(demos):
    return pd.DataFrame(demos.to_dict()).drop(columns=["terminated", "truncated"])


def same(one, other):
    pd.testing.assert_frame_equal(pd.DataFrame(one.to_dict()), pd.DataFrame(other.to_dict()))


def test_episode_boundaries_are_never_moves():
    demos = Demonstrations.read(flat([0, 1, 2, 10, 11], terminals=[0, 0, 1, 0, 1]))
    assert np.hstack(moves(demos)).tolist() == [[0, 1], [1, 2], [10, 11]]


def test_a_row_that_does_not_lead_to_the_next_ends_its_episode():
    arrays = flat([0, 1, 10, 11], next_observations=[[1.0], [2], [11], [12]], terminals=[0] * 4)
    demos = Demonstrations.read(arrays)
    assert np.hstack(moves(demos)).tolist() == [[0, 1], [1, 2], [10, 11], [11, 12]]
    assert demos.true_lengths.tolist() == [2, 2]


def test_an_unflagged_last_episode_is_kept_as_cut_off():
    for flags, expected in (("terminals", [True, False]), ("timeouts", [False, False])):
        assert ended(flat(range(5), **{flags: [0, 0, 1, 0, 0]}), blank(1, 1, 9)) == expected


def test_only_real_endings_lead_to_the_absorbing_state():
    demos = Demonstrations.read(
        flat(range(12), terminals=np.isin(range(12), [1, 6]), timeouts=np.arange(12) == 11)
    )
    env = blank(1, 1, 6)
    assert (demos.totals()["decisions"], ended(demos, env)) == (12, [True, True, False])
    pairs = Pairs.of(demos, *spaces_of(env), "")
    endings, random = np.array([True, True, False]), np.random.default_rng(0)
    env = worlds.still(Box(-1, 1, (1,)))()  # which random actions never end
    assert ending_rates(pairs, endings, env, random)[0] == pytest.approx(2 / 12)


def test_terminated_wins_when_both_flags_are_set():
    demos = Demonstrations.read(flat([0, 1], terminals=[0, 1], timeouts=[0, 1]))
    assert demos.endings.tolist() == [Ending.TERMINATED]


def test_a_time_limit_flagged_as_terminal_is_a_cut(data):
    assert ended(data / "mujoco_experts/demos_Hopper-v4.npz", blank(11, 3, 1000)) == [False] * 2
    assert not any(ended(data / "classic_control/pendulum.npz", gymnasium.make("Pendulum-v1")))
    cartpole = Demonstrations.read(data / "classic_control/cartpole.npz")
    assert ended(cartpole, gymnasium.make("CartPole-v1")) == (cartpole.true_lengths < 500).tolist()
    assert (len(cartpole), cartpole.true_lengths.sum()) == (57, 26_964)


def test_the_split_layout_pairs_each_action_with_its_observation(data):
    path = data / "classic_control/pendulum.npz"
    file, demos = np.load(path), Demonstrations.read(path).take([3])
    np.testing.assert_array_equal(demos.states.values, file["obs"][603:804])
    np.testing.assert_array_equal(demos.actions.values[:-1], file["acts"][600:800])


@pytest.mark.parametrize("offset", [0, 1, 7, 18, 19])
def test_thinning_keeps_successors_lengths_and_endings(data, offset, tmp_path):
    path = data / "mujoco_experts/demos_Hopper-v4.npz"
    file, thinned = np.load(path), Demonstrations.read(path).thinned(20, offset)
    thinned.save(tmp_path / "thinned.csv")
    for demos in (thinned, Demonstrations.read(tmp_path / "thinned.csv")):
        assert (demos.true_lengths.tolist(), demos.totals()["decisions"]) == ([1000] * 2, 100)
        assert ended(demos, blank(11, 3, 1000)) == [False, False]
        for found, key in zip(moves(demos), ("observations", "next_observations"), strict=True):
            np.testing.assert_array_equal(found, file[key][offset::20])


@pytest.mark.parametrize("ends", [True, False])
def test_unflagged_endings_are_worked_out_in_the_environment(ends):
    demos = unflagged(trodden.record(worlds.plane(True), worlds.head_for_goal, 10))
    assert ended(demos, worlds.plane(ends)()) == [ends] * 10
    assert ended(demos, worlds.plane(ends)(), "terminated") == [True] * 10
    assert ended(demos, worlds.plane(ends)(), "cut") == [False] * 10


def test_a_recorders_own_limit_is_a_cut(data):
    table = unflagged(Demonstrations.read(data / "classic_control/cartpole.npz").take(range(6)))
    assert not any(ended(table[table.step < 100], gymnasium.make("CartPole-v1")))


def test_endings_that_cannot_be_worked_out_are_asked_for():
    demos = unflagged(trodden.record(worlds.plane(True), worlds.head_for_goal, 10))
    elsewhere = demos.assign(obs_0=demos.obs_0 - 5, obs_1=demos.obs_1 + 5)
    with pytest.raises(InputError, match=r"10 episodes without flags.*--ends"):
        trodden.neural.MCTEIL().fit(elsewhere, worlds.plane(True))


def test_the_learner_stops_with_the_demonstrations_only_if_they_start_where_it_does():
    env = worlds.plane(False)()
    table = pd.DataFrame(trodden.record(env, worlds.head_for_goal, 10, length=25).to_dict())
    for part, expected in ((table, 25), (table[table.step >= 20], 60)):
        pairs = Pairs.of(Demonstrations.read(part), *spaces_of(env), "")
        assert horizon(pairs, env, np.zeros(10, dtype=bool), np.random.default_rng(0)) == expected


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (
            {"obs": np.zeros((6, 1)), "acts": np.zeros((5, 1)), "indices": [2]},
            "episode 1 has 3 actions and 3 observations",
        ),
        ({"obs": np.zeros((7, 1)), "acts": np.zeros((5, 1)), "indices": [7]}, "indices must be"),
        (flat([0, 1, 2]) | {"actions": [0, 1]}, "observations has 3 rows and actions has 2"),
        (flat([0, np.nan, 2]), "row 1: observations is nan in column 0"),
        (flat([0, 1], terminals=[1]), "terminals has 1 flags for 2 actions"),
        (flat([0, 1], terminals=[0, 2]), "row 1: terminals is 2"),
        (flat([0, 1], next_observations=np.zeros((2, 2))), "another shape"),
        (flat([]), "at least one"),
        ({"states": [0], "actions": [0]}, "but it has states, actions; name"),
        (flat([0]) | {"actions": np.array([{}])}, "plain arrays"),
    ],
)
def test_bad_arrays_are_named(arrays, message, tmp_path):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=f"bad.npz.*{message}"):
        Demonstrations.read(tmp_path / "bad.npz")


def test_an_unused_array_that_needs_pickle_is_never_opened(tmp_path):
    np.savez_compressed(tmp_path / "demos.npz", **flat([0, 1]), infos=np.array([{}, {}]))
    assert len(Demonstrations.read(tmp_path / "demos.npz")) == 1


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        "\ufeffArm log\n\n" + CLEAN.upper().replace("\n", "\r\n\r\n"),
        CLEAN.replace("4,\n", "4,NaN\n").replace("action_0", "action"),
        "obs_1,state,action_0,obs_0,obs_time,episode\n2,a,-1.25,.5,x,1\n8,b,1,7,y,2\n3,a,.75,1.5,z,1\n4,a,,2.5,z,1\n",
    ],
)
def test_a_table_as_people_save_it_reads_the_same(text, tmp_path):
    for name, content in (("clean.csv", CLEAN), ("messy.csv", text)):
        (tmp_path / name).write_bytes(content.encode())
    same(*(Demonstrations.read(tmp_path / name) for name in ("clean.csv", "messy.csv")))


def test_columns_are_in_numerical_order():
    names = sorted(f"obs_{place}" for place in range(12))
    demos = Demonstrations.read({"episode": [0], "action": [0]} | {n: [int(n[4:])] for n in names})
    assert demos.states.values.tolist() == [list(range(12))]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("obs_1", "obs_2", "a column obs_2 but no obs_1"),
        ("1.5,3", "1.5,", "row 3: obs_1 is empty"),
        ("0.75", "fast", "row 3: action_0 is 'fast'"),
        ("0.75", "", "row 3: the action is empty or NaN, but the episode goes on"),
        ("action_0", "torque", "no column action"),
    ],
)
def test_bad_tables_are_named(old, new, message, tmp_path):
    (tmp_path / "bad.csv").write_text(CLEAN.replace(old, new))
    with pytest.raises(InputError, match=f"bad.csv.*{message}"):
        trodden.neural.BC().fit(tmp_path / "bad.csv")


def test_the_wrong_environment_is_refused_with_both_sizes(data):
    with pytest.raises(InputError, match="11 numbers per observation, but World has 10"):
        trodden.neural.MCTEIL().fit(data / "mujoco_experts/demos_Hopper-v4.npz", blank(10, 3, 9))


def test_the_exact_methods_say_what_takes_numbers():
    with pytest.raises(InputError, match="bc and mcteil take those"):
        trodden.CausalIRL().fit(flat([0, 1]))


def test_lists_of_episodes_may_hold_arrays():
    demos = Demonstrations.read([[(np.array([1, 2]), [0.5]), (np.array([3, 4]), None)]])
    assert (demos.states.values.tolist(), demos.true_lengths.tolist()) == ([[1, 2], [3, 4]], [1])


@pytest.mark.parametrize("suffix", ["csv", "npz"])
@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_a_recording_survives_saving(name, suffix, tmp_path):
    space = gymnasium.make(name).action_space
    space.seed(0)
    demos = trodden.record(name, lambda _: space.sample(), 3)
    demos.save(tmp_path / f"demos.{suffix}")
    same(demos, Demonstrations.read(tmp_path / f"demos.{suffix}"))


def test_npz_refuses_what_it_would_lose(tmp_path):
    demos = trodden.record(worlds.plane(True), worlds.head_for_goal, 2)
    with pytest.raises(InputError, match=r"save these as \.csv"):
        demos.thinned(3).save(tmp_path / "demos.npz")


def test_recording_copies_arrays_that_are_reused():
    def move(state, action, _):
        state += 1
        return state, False

    env = worlds.world(Box(0, 9, (1,), float), Box(-1, 1, (1,)), lambda _: np.zeros(1), move, 3)
    assert trodden.record(env, lambda _: worlds.point(0), 1).states.values.ravel().tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_inspect_points_at_bounds_time_limits_and_constant_columns(data):
    report = trodden.inspect(data / "mujoco_experts/demos_Hopper-v4.npz", blank(11, 3, 1000))
    assert (report["observation_size"], report["action_size"], report["decisions"]) == (11, 3, 2000)
    assert [text.split(",")[0] for text in report["warnings"]] == [
        "outside the bounds of World",
        "terminated at the time limit",
    ]
    assert trodden.inspect(flat([0, 0]))["warnings"][0] == "these columns never change: obs_0"


def test_no_column_of_numbers_is_left_out_of_an_observation_or_action():
    table = {"episode": [0], "obs_0": [1], "obs_grip": [2], "action_1": [3], "action_0": [4]}
    demos = Demonstrations.read(table | {"action_grip": [5], "action_name": ["left"]})
    assert (demos.states.names, demos.actions.names) == (("0", "grip"), ("1", "0", "grip"))
    pairs = Pairs.of(demos, *spaces_of(blank(1, 2, 9)), "")  # which has no room for the grip
    assert (pairs.observations.tolist(), pairs.actions.tolist()) == ([[1]], [[4, 3]])


def test_named_columns_may_be_reordered_after_a_fit():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.uniform(-1, 1, (50, 2)), columns=["obs_x", "obs_y"]).assign(
        episode=0
    )
    table["action_0"] = table.obs_x
    fit = trodden.neural.BC(steps=200).fit(table, blank(2, 1, 99))
    assert repr(fit.score(table)) == repr(fit.score(table[table.columns[::-1]]))


def test_amounts_are_not_taken_for_labels_nor_labels_for_amounts(tmp_path):
    (tmp_path / "nan.csv").write_text("episode,obs_0,action\n0,0.5,1.0\n0,0.6,0.0\n0,0.7,nan\n")
    assert Demonstrations.read(tmp_path / "nan.csv").actions.cells().tolist() == [1, 0, None]
    table = {"episode": [0] * 200, "state": np.linspace(0, 1, 200), "action": np.arange(200)}
    assert Demonstrations.read(table).are_discrete  # which the exact methods can use
    act = trodden.neural.BC(steps=1000).fit(table).policy.actor(deterministic=True)
    assert act(0.3001) == pytest.approx(60, abs=5)


def test_a_recorders_own_limit_flagged_as_terminal_is_a_cut(data):
    table = unflagged(Demonstrations.read(data / "classic_control/cartpole.npz").take(range(4)))
    table = table[table.step < 200].assign(terminated=1)
    assert not any(ended(table, gymnasium.make("CartPole-v1")))
    assert all(ended(trodden.record(worlds.waiting, worlds.wait_twice, 4), worlds.waiting()))


def test_thinning_takes_from_every_episode_and_keeps_the_repeat_baseline(data):
    method = trodden.neural.BC(thin=20, steps=50)
    assert (
        method.fit(trodden.record(worlds.plane(True), worlds.head_for_goal, 30)).facts["episodes"]
        == 30
    )
    path = data / "mujoco_experts/demos_Hopper-v4.npz"
    steps = np.diff(np.load(path)["actions"], axis=0)
    assert method.fit(path).facts["repeat_error"] == pytest.approx(
        np.sqrt(np.mean(steps**2)), rel=0.5
    )


def test_codes_for_missing_values_and_other_units_are_refused():
    values = np.linspace(2, 3, 40)
    with pytest.raises(InputError, match="every action is outside"):
        trodden.neural.BC().fit(flat(values), blank(1, 1, 99))
    values[7] = -9999
    with pytest.raises(InputError, match="row 7: observation 0 is -9999, which looks like a code"):
        trodden.neural.BC().fit(flat(values))
