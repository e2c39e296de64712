"""Where the episodes in arrays end, and whether a time limit ended them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from test_continuous_demonstrations import ended
from test_formats import containers, root, walk  # noqa: F401

import trodden
from trodden import Demonstrations, InputError
from trodden.data import jumps
from trodden.data.endings import Ending

import worlds

UNFLAGGED, TERMINATED, TRUNCATED = Ending
ROWS = np.arange(9)
read = Demonstrations.read


def on(*rows):
    return np.isin(ROWS, rows)


def in_both_layouts(demos):
    """With one flag that is set at every ending."""
    acted, cuts = demos.actions.filled, np.cumsum(demos.true_lengths)
    actions = demos.actions.cells()[acted].astype(int)
    flags = np.isin(np.arange(cuts[-1]), cuts - 1)
    return (
        {"observations": demos.states.values[acted], "actions": actions, "terminals": flags},
        {"obs": demos.states.values, "acts": actions, "indices": cuts[:-1], "terminal": cuts > 0},
    )


def test_stable_baselines_expert_file_has_its_hundred_episodes(data):
    path = data / "published_episodes/stable_baselines_expert_cartpole.npz"
    demos = read(path)
    assert (len(demos), demos.totals()["decisions"]) == (100, 49_527)
    assert demos.offsets[:-1].tolist() == np.flatnonzero(np.load(path)["episode_starts"]).tolist()
    assert trodden.inspect(demos)["warnings"] == []


@containers
@pytest.mark.parametrize(
    ("marks", "endings"),
    [
        ({"terminated": on(2), "truncated": on(4, 8)}, [TERMINATED, TRUNCATED, TRUNCATED]),
        ({"Terminations": on(4), "truncations": on(2)}, [TRUNCATED, TERMINATED, TRUNCATED]),
        ({"dones": on(2, 4, 8)}, [UNFLAGGED] * 3),
        ({"next": {"done": on(2, 4) * 1.0}}, [UNFLAGGED, UNFLAGGED, TRUNCATED]),
        ({"dones": on(2, 4, 8), "timeouts": on(4)}, [TERMINATED, TRUNCATED, TERMINATED]),
        ({"dones": on(2, 4, 8), "terminals": on(4)}, [TRUNCATED, TERMINATED, TRUNCATED]),
        ({"episode_starts": on(0, 3, 5), "dones": on(1)}, [UNFLAGGED] * 3),
        ({"episode_starts": [0, 3, 5], "timeout": 200}, [UNFLAGGED] * 3),
        ({"meta": {"episode_ends": [3, 5, 9]}}, [UNFLAGGED] * 3),
        ({"episode_ends": [2, 4, 8]}, [UNFLAGGED] * 3),
        ({"traj_lengths": [3, 2, 4], "terminals": on(8)}, [UNFLAGGED, UNFLAGGED, TERMINATED]),
        ({"episode": np.repeat([7, 2, 5], [3, 2, 4])}, [UNFLAGGED] * 3),
    ],
)
def test_every_usual_mark_divides_the_rows(stored, marks, endings):
    demos = read(stored(walk(9) | marks))
    assert (demos.lengths.tolist(), demos.endings.tolist()) == ([3, 2, 4], endings)
    assert len(demos.cut_at(2)) == 3  # since the file marks its time limits


def test_imitations_transitions_keep_their_final_observations():
    seen = walk(9)["observations"] + np.repeat([0, 10, 20], [3, 2, 4])[:, None]
    after = seen + np.array([0.5, 0.25])
    demos = read({"obs": seen, "acts": ROWS, "next_obs": after, "dones": on(2, 4, 8)})
    np.testing.assert_array_equal(demos.states.values[demos.last_rows], after[[2, 4, 8]])


@pytest.mark.parametrize(
    ("ours", "array"),
    [("done", on(2, 4, 8)), ("episode_starts", on(3, 5)), ("episode_lengths", [3, 2, 4])],
)
def test_any_other_name_can_be_given(ours, array):
    assert read(walk(9) | {"fin": array}, columns={ours: "fin"}).lengths.tolist() == [3, 2, 4]


@pytest.mark.parametrize(
    ("marks", "message"),
    [
        ({"terminals": on(2), "terminated": on(4)}, "row 2: terminals and terminated disagree"),
        ({"episode_id": ROWS % 2}, "row 2: episode_id comes back to 0"),
        ({"episode_lengths": [3, 2]}, "episode_lengths does not divide the 9 rows"),
        ({"dones": [True, True]}, "dones has 2 flags for 9 actions"),
    ],
)
def test_marks_that_do_not_fit_are_refused(marks, message):
    with pytest.raises(InputError, match=message):
        read(walk(9) | marks)


def test_inspect_points_at_resets_that_no_flag_marks(data, monkeypatch):
    file = np.load(data / "adroit_door/door_human.npz")
    arrays = {name: file[name] for name in ("observations", "actions")}
    resets = np.flatnonzero(file["timeouts"])[:-1]
    *_, jump, unmarked = trodden.inspect(arrays)["warnings"]
    assert "24 jumps" in jump
    assert f"after step {resets[0]} of episode 0" in jump
    assert "all rows are one" in unmarked
    late = arrays | {"timeouts": np.roll(file["timeouts"], 3)}  # as in AntMaze v0
    assert "24 jumps" in trodden.inspect(late)["warnings"][-1]
    monkeypatch.setattr(jumps, "_BLOCK", 1)
    demos = read(arrays)
    assert jumps.jumps(demos.states, demos.continues).tolist() == resets.tolist()


@pytest.mark.parametrize(
    "name", ["pusht/states.npz", "adroit_door/door_human.npz", "mujoco_experts/demos_Ant-v4.npz"]
)
def test_contacts_and_angles_that_wrap_round_are_no_jumps(data, name):
    demos = read(data / name)
    assert not len(jumps.jumps(demos.states, demos.continues))


def test_a_time_limit_flagged_as_terminal_is_read_and_saved_as_a_cut(data):
    demos = read(data / "published_episodes/imitation_pendulum.npz")
    assert demos.endings.tolist() == [TRUNCATED] * 56
    demos.save("again.npz")
    assert (np.load("again.npz")["terminals"].sum(), len(read("again.npz"))) == (0, 56)
    assert read(data / "mujoco_experts/demos_Hopper-v4.npz").endings.tolist() == [TRUNCATED] * 2
    poles = read(data / "classic_control/cartpole.npz")
    assert (poles.endings == np.where(poles.true_lengths < 500, TERMINATED, TRUNCATED)).all()


def test_a_flag_is_trusted_beside_one_for_time_limits_or_on_the_users_word():
    arrays = walk(120, terminals=[59, 119])
    assert read(arrays).endings.tolist() == [TRUNCATED] * 2
    for demos in (
        read(arrays | {"timeouts": np.zeros(120)}),
        read(arrays, columns={"terminated": "terminals"}),
    ):
        assert demos.endings.tolist() == [TERMINATED] * 2
        assert "terminated after exactly 60 steps" in trodden.inspect(demos)["warnings"][-1]


def test_an_environment_overrules_a_presumed_time_limit():
    def move(place, action, _):
        return place + action, place[0] + action >= 60

    corridor = worlds.world(Box(0, 99, (1,), float), Discrete(2), lambda _: np.zeros(1), move, 90)
    for arrays in in_both_layouts(trodden.record(corridor, lambda _: 1, 3)):
        assert read(arrays).endings.tolist() == [TRUNCATED] * 3
        assert ended(arrays, corridor()) == [True] * 3


def test_the_one_longest_episode_of_imitation_is_settled_in_the_environment():
    env = gymnasium.make("CartPole-v1")
    env.action_space.seed(0)
    falls = trodden.record(env, lambda _: env.action_space.sample(), 4)
    _, split = in_both_layouts(falls)
    assert sorted(read(split).endings) == [UNFLAGGED, *[TERMINATED] * 3]
    assert ended(split, env) == [True] * 4
    limited = gymnasium.make("CartPole-v1", max_episode_steps=int(falls.true_lengths.max()))
    assert sum(ended(split, limited)) == 3
