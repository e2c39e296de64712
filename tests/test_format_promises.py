"""Datasets that break their format's rules, or pair their rows another way; and what we write."""

import json
from pathlib import Path

import h5py
import numpy as np
import pyarrow as pa
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from test_formats import PATH, PLANE, STORAGES, by_minari, copied, root, same, walk  # noqa: F401

import trodden
from trodden import Demonstrations, InputError

import worlds

read = Demonstrations.read


def edit_json(path, **changes):
    Path(path).write_text(json.dumps(json.loads(Path(path).read_text()) | changes))


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"total_episodes": 1}, "counts 1 episode, but the data hold 2"),
        ({"total_steps": 9}, "counts 9 steps, but the episodes hold 6"),
        (
            {"observation_space": '{"type": "Box", "shape": [3]}'},
            r"episode 0: observations has another shape, \(2,\), than its space, \(3,\)",
        ),
    ],
)
def test_minari_must_agree_with_its_metadata(storage, changes, message):
    by_minari(PLANE, PATH, storage)
    edit_json("data/metadata.json", **changes)
    with pytest.raises(InputError, match=message):
        read("data")


def test_a_minari_episode_that_goes_on_after_its_ending_is_refused():
    by_minari(PLANE, PATH)
    with h5py.File("data/main_data.hdf5", "a") as file:
        file["episode_1/terminations"][0] = True
    with pytest.raises(InputError, match="episode 1, row 0: the episode is terminated here"):
        read("data")


@pytest.mark.parametrize(
    ("shortened", "message"),
    [
        (["actions"], "episode 2 has 5 actions and 6 observations"),
        (["obs/x"], "episode 2: the arrays of observations differ in their rows: x has 5, y has 6"),
        (["actions", "obs/x", "obs/y"], "episode 2: num_samples counts 6 actions, but .* hold 5"),
    ],
)
def test_robomimic_has_one_row_of_everything_for_each_action(shortened, message):
    with h5py.File(copied("robomimic.hdf5"), "a") as file:
        for name in (f"data/demo_2/{name}" for name in shortened):
            file[name] = file.pop(name)[:-1]
    with pytest.raises(InputError, match=message):
        read("robomimic.hdf5")


def test_imitation_has_a_final_observation():
    path = copied("imitation") / "data-00000-of-00001.arrow"
    table = pa.table({"obs": [[[0.0], [1.0]]], "acts": [[0, 1]], "terminal": [True]})
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write_table(table)
    with pytest.raises(InputError, match="episode 0 has 2 actions and 2 observations"):
        read("imitation")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"total_frames": 10}, "counts 10 frames, .* hold 16; some are left over"),
        ({"total_episodes": 4}, "counts 4 episodes, .* hold 3"),
    ],
)
def test_lerobot_must_agree_with_its_totals(changes, message):
    edit_json(copied("lerobot-v2.1") / "meta/info.json", **changes)
    with pytest.raises(InputError, match=message):
        read("lerobot-v2.1")


JOINTS = np.random.default_rng(0).normal(size=(7, 2)).cumsum(axis=0)  # before and after 6 actions


def libero(late, described, drift=0.0):
    """Each action is minus the joints that it was chosen in."""
    with h5py.File("task_demo.hdf5", "w") as file:
        demo = file.create_group("data/demo_0")
        demo["obs/joint_states"] = JOINTS[1:] if late else JOINTS[:-1]
        demo["states"] = np.column_stack([np.arange(6) / 20, JOINTS[:-1] + drift])
        demo["actions"], demo["dones"] = -JOINTS[:-1], np.arange(6) == 5
        if described:
            file["data"].attrs["problem_info"] = '{"language_instruction": "open the drawer"}'
    return "task_demo.hdf5"


@pytest.mark.parametrize(
    ("late", "described", "drift"),
    [(True, True, 0), (True, True, 9), (True, False, 0), (False, False, 0), (False, True, 0)],
)
def test_libero_and_its_replayed_copies_pair_an_action_with_what_came_before(
    late, described, drift
):
    demos = read(libero(late, described, drift), columns={"terminated": "dones"})
    acted = demos.actions.filled
    assert (acted.sum(), len(acted), demos.totals()["endings"]["terminated"]) == (6 - late, 6, 1)
    np.testing.assert_array_equal(demos.actions.values[acted], -demos.states.values[acted])


def test_liberos_states_are_from_before_the_action():
    demos = read(libero(True, True), columns={"obs": "states"})
    np.testing.assert_array_equal(demos.actions.values, -JOINTS[:-1])
    np.testing.assert_array_equal(demos.states.values[:, 1:], JOINTS[:-1])
    demos = read("task_demo.hdf5", columns={"obs": ["states", "joint_states"]})
    np.testing.assert_array_equal(demos.states.values[:, 1:], -np.tile(demos.actions.values, 2))


def test_observations_that_are_their_own_successors_are_refused():
    arrays = walk(9, terminals=[8])
    with pytest.raises(InputError, match="stored after their action"):
        read(arrays | {"next_observations": arrays["observations"]})


def recording_of(space, actions=PLANE):
    space.seed(0)
    env = worlds.World(space, actions, lambda _: space.sample(), lambda *_: (space.sample(), True))
    return trodden.record(env, lambda _: actions.sample(), 3)


def shapes_in(path):
    with np.load(path) as file:
        return {key: file[key].shape[1:] for key in file if key.startswith(("obs", "act"))}


def test_npz_has_an_array_for_each_key():
    space = Dict(arm=Dict(at=Box(0, 1, (3,))), grip=Discrete(2), pad_0=Discrete(3))
    demos = recording_of(space, Dict(move=PLANE))
    demos.save("demos.npz")
    assert shapes_in("demos.npz") == {
        "observations/arm/at": (3,),
        "observations/grip": (),
        "observations/pad_0": (),
        "actions/move": (2,),
    }
    assert np.load("demos.npz")["next_observations/grip"].dtype == np.int64
    same(read("demos.npz"), demos)


def test_npz_has_them_without_an_environment_too():
    recording_of(Dict(at=Box(0, 1, (3,)), grip=Discrete(2))).save("demos.csv")
    read("demos.csv").save("demos.npz")
    expected = {"observations/at": (3,), "observations/grip": (), "actions": (2,)}
    assert shapes_in("demos.npz") == expected
    same(read("demos.npz"), read("demos.csv"))


@pytest.mark.parametrize(
    ("space", "version"),
    [
        (PLANE, "0.5.0"),
        (Box(0, 255, (3, 32, 32), np.uint8), "0.5.0"),
        (Dict(camera=Box(0, 255, (32, 32, 3), np.uint8)), "0.5.4"),
    ],
)
def test_a_minari_dataset_names_the_oldest_release_that_reads_it(space, version):
    recording_of(space).save("ours-v0")
    assert json.loads(Path("ours-v0/data/metadata.json").read_text())["minari_version"] == version
