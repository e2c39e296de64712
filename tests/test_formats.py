"""Other libraries' datasets. Minari writes its own here, and `formats/make.py` made the rest."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium
import h5py
import minari
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from formats.make import LENGTHS, actions_for, observations
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_storage import MinariStorage

import trodden
from trodden import Demonstrations, InputError
from trodden.data.datasets import minari_writing, stacking
from trodden.data.endings import Ending
from trodden.data.vectors import leaves

import worlds

FILES = Path(__file__).parent / "formats"
STORAGES = ["hdf5", "arrow", "parquet"]
UNFLAGGED, TERMINATED, TRUNCATED = Ending
SEEN = [observations(episode, length) for episode, length in enumerate(LENGTHS)]
read = Demonstrations.read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:minari")


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "minari"


def same(one, other):
    """But for the episodes' labels."""
    frames = (pd.DataFrame(d.to_dict()).assign(episode=d.episode_codes) for d in (one, other))
    pd.testing.assert_frame_equal(*frames, check_exact=True)


def hdf5(arrays, name="flat.hdf5", **options):
    with h5py.File(name, "w") as file:
        for path, array in leaves(arrays):
            file.create_dataset("/".join(path), data=array, **options)
    return name


def npz(arrays):
    np.savez("flat.npz", **{"/".join(path): array for path, array in leaves(arrays)})
    return "flat.npz"


containers = pytest.mark.parametrize("stored", [hdf5, npz, dict])


def walk(rows, **flagged):
    """A steady walk, with flags on the rows given."""
    seen = np.arange(rows, dtype=np.float32)[:, None] * np.float32([0.5, 0.25])
    flags = {key: np.isin(np.arange(rows), places) for key, places in flagged.items()}
    return {"observations": seen, "actions": -seen[:, :1], **flags}


def copied(name):
    (shutil.copytree if (FILES / name).is_dir() else shutil.copy)(FILES / name, name)
    return Path(name)


def by_minari(space, seen, storage="hdf5", moves=3, episodes=2, **options):
    """Each episode has the same observations. The first terminates, and the rest are cut."""
    made = MinariStorage.new(
        Path.cwd() / "data", space, Discrete(5), data_format=storage, **options
    )
    closes = np.arange(moves) == moves - 1
    made.update_episodes(
        EpisodeBuffer(
            observations=seen,
            actions=np.arange(moves) + 1,
            rewards=np.zeros(moves),
            terminations=closes & (episode == 0),
            truncations=closes,
        )
        for episode in range(episodes)
    )
    return made


PLANE, PATH = Box(-9, 9, (2,)), observations(0, 3)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_what_minari_collects_is_what_we_record(name, storage):
    env = minari.DataCollector(gymnasium.make(name, max_episode_steps=12), data_format=storage)
    env.action_space.seed(0)
    recorded = trodden.record(env, lambda _: env.action_space.sample(), 11)
    env.create_dataset("made/random-v0")
    same(read("made/random-v0"), recorded)


def test_a_minari_dataset_is_found_by_any_of_its_paths():
    by_minari(PLANE, PATH)
    for path in (".", "data", Path("data/main_data.hdf5")):
        assert read(path).endings.tolist() == [TERMINATED, TRUNCATED]
    with pytest.raises(InputError, match=r"no such file.*minari download D4RL/door/human-v2"):
        read("D4RL/door/human-v2")


NESTED = Dict(
    z=PLANE,
    a=Tuple([Discrete(3, start=-1), MultiBinary(2)]),
    grid=MultiDiscrete([[3, 3], [3, 3]]),
    mission=Text(5),
)
NESTED_ROWS = {
    "z": PATH,
    "a": (np.array([-1, 0, 1, 0]), np.ones((4, 2), np.int8)),
    "grid": np.arange(16).reshape(4, 2, 2) % 3,
    "mission": ["go"] * 4,
}


@pytest.mark.parametrize("storage", STORAGES)
def test_nested_spaces_keep_their_order_and_keys_can_be_picked(storage):
    by_minari(NESTED, NESTED_ROWS, storage)
    states = read("data").states
    assert states.names[:6] == ("z_0", "z_1", "a_0", "a_1_0", "a_1_1", "grid_0")
    assert states.values[1].tolist() == [*PATH[1], 0, 1, 1, 1, 2, 0, 1]
    states = read("data", columns={"obs": ["grid", "z"]}).states
    assert states.arrays == ((("grid",), (2, 2)), (("z",), (2,)))
    assert read("data", columns={"obs": "mission"}).states[0] == "go"
    with pytest.raises(InputError, match=r"no column 'grit' \(did you mean 'grid'"):
        read("data", columns={"obs": "grit"})


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("jpeg", [True, False])
@pytest.mark.parametrize(("shape", "spread"), [((32, 40, 3), 256), ((32, 32), 1)])
def test_images_are_the_bytes_that_minari_reads(storage, jpeg, shape, spread):
    images = np.random.default_rng(0).integers(spread, size=(4, *shape), dtype=np.uint8)
    made = by_minari(Box(0, 255, shape, np.uint8), images, storage, jpeg_encoding=jpeg)
    states = read("data").states
    assert (states.values.dtype, states.arrays) == (np.uint8, (((), shape),))
    theirs = next(iter(made.get_episodes([1])))["observations"]
    np.testing.assert_array_equal(states.values[4:], theirs.reshape(4, -1))


@pytest.mark.parametrize("storage", STORAGES)
def test_an_episode_without_its_final_observation_is_refused(storage):
    by_minari(PLANE, PATH[:3], storage)
    with pytest.raises(InputError, match="episode 0 has 3 actions and 3 observations"):
        read("data")


def test_reading_imports_neither_minari_nor_what_a_dataset_names():
    by_minari(PLANE, PATH)
    spec = json.dumps({"id": "Own-v0", "entry_point": "this:s", "additional_wrappers": []})
    Path("data/metadata.json").write_text(json.dumps({"data_format": "hdf5", "env_spec": spec}))
    program = (
        "import sys, trodden; assert len(trodden.Demonstrations.read('data')) == 2;"
        "assert not {'this', 'minari', 'gymnasium', 'pyarrow', 'PIL'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("episode_1", None, "episode_1 is missing"),
        ("episode_1/actions", None, "episode_1/actions is missing"),
        ("episode_1/actions", [0], "episode 1 has 1 action and 4 observations"),
        ("episode_1/observations", np.zeros((4, 3)), "episode 1: observations has another shape"),
        ("episode_1/observations", PATH * [[1], [1], [np.nan], [1]], "episode 1, row 2: .* is nan"),
    ],
)
def test_a_faulty_episode_is_named(name, array, message):
    by_minari(PLANE, PATH)
    with h5py.File("data/main_data.hdf5", "a") as file:
        del file[name]
        if array is not None:
            file[name] = array
    with pytest.raises(InputError, match=f"main_data.hdf5.*{message}"):
        read("data")


def test_a_fault_found_later_names_the_episode_too():
    by_minari(PLANE, PATH)
    with pytest.raises(InputError, match="episode 1, row 1: action is 2"):
        trodden.inspect(read("data").take([1]), worlds.World(PLANE, Discrete(2), None, None))


def test_a_broken_image_is_named():
    by_minari(Box(0, 255, (32, 32), np.uint8), np.zeros((4, 32, 32), np.uint8))
    with h5py.File("data/main_data.hdf5", "a") as file:
        file["episode_1/observations"][2] = 0
    with pytest.raises(InputError, match="episode 1, row 2: not a whole JPEG image"):
        read("data")


@pytest.mark.parametrize("name", ["Pendulum-v1", "CartPole-v1", "Blackjack-v1", "FrozenLake-v1"])
def test_minari_loads_a_recording_with_its_rewards_and_environment(name, root):
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make(name, max_episode_steps=12))
    env.action_space.seed(0)
    demos = trodden.record(env, lambda _: env.action_space.sample(), 4).take([1, 3])
    demos.save(root / "ours/random-v0")
    same(read("ours/random-v0"), demos)
    assert list(minari.list_local_datasets()) == ["ours/random-v0"]
    dataset = minari.load_dataset("ours/random-v0")
    assert [run.rewards.sum() for run in dataset] == pytest.approx(list(env.return_queue)[1::2])
    assert dataset.total_steps == demos.true_lengths.sum()
    assert (dataset.observation_space, dataset.action_space) == (
        env.observation_space,
        env.action_space,
    )
    assert dataset.recover_environment().spec.id == name


def test_minari_loads_nested_spaces_and_exact_images():
    space = Dict(z=Box(0, 255, (32, 32, 3), np.uint8), a=NESTED["a"], grid=NESTED["grid"], seed=0)
    env = worlds.World(space, PLANE, lambda _: space.sample(), lambda *_: (space.sample(), True))
    demos = trodden.record(env, lambda _: PATH[1], 2)
    demos.save("nested-v0")
    same(read("nested-v0"), demos)
    dataset = minari.MinariDataset("nested-v0/data")
    assert dataset.observation_space == space
    np.testing.assert_array_equal(dataset[0].observations["z"][0].ravel(), demos.states[0][:3072])


@pytest.mark.parametrize(
    "source",
    [
        walk(5, terminals=[1]),
        FILES / "robomimic.hdf5",
        {"episode": [0, 0, 1, 1], "state": ["é", "b c", "é", "d"], "action": ["x", None] * 2},
    ],
)
def test_what_minari_needs_and_is_not_known_is_marked(source):
    demos = read(source)
    demos.save("copy-v1")
    same(read("copy-v1"), demos)
    dataset = minari.MinariDataset("copy-v1/data")
    assert all(np.isnan(run.rewards).all() for run in dataset)
    assert "rewards are not known" in dataset.storage.metadata["description"]
    seen = next(leaves(dataset[0].observations))[1]
    assert len(seen) == len(dataset[0].actions) + 1


def test_writing_never_replaces_anything_nor_leaves_half_a_dataset(monkeypatch):
    demos = read(walk(6, terminals=[2]))
    Path("mine-v0").mkdir()
    Path("mine-v0/notes").write_text("mine")
    with pytest.raises(InputError, match="mine-v0 exists"):
        demos.save("mine-v0")
    with pytest.raises(InputError, match=r"save these as \.csv"):
        demos.thinned(2).save("thin-v0")

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(minari_writing, "_metadata", full)
    with pytest.raises(InputError, match="new-v0: cannot be written: No space"):
        demos.save("new-v0")
    assert sorted(map(str, Path().rglob("*"))) == ["mine-v0", "mine-v0/notes"]


@containers
def test_flags_may_be_columns_and_the_last_episode_may_lack_one(stored):
    arrays = walk(9, terminals=[2], timeouts=[5])
    demos = read(stored(arrays | {"terminals": arrays["terminals"][:, None] * 1.0}))
    assert demos.lengths.tolist() == [3, 3, 3]
    assert demos.endings.tolist() == [TERMINATED, TRUNCATED, TRUNCATED]
    assert demos.states.values.dtype == demos.actions.values.dtype == np.float32


def test_without_timeouts_the_time_limit_stands_in():
    demos = read(hdf5(walk(16, terminals=[5]))).cut_at(4)
    assert demos.true_lengths.tolist() == [4, 2, 4, 4, 2]
    assert demos.endings.tolist() == [TRUNCATED, TERMINATED, *[TRUNCATED] * 3]
    assert len(read(walk(16, timeouts=[5])).cut_at(4)) == 2


@containers
@pytest.mark.parametrize("successors", [False, True])
def test_a_run_of_terminals_at_a_goal_is_one_ending(stored, successors):
    arrays = walk(30, terminals=[*range(6, 10), 10, 11, *range(25, 28)], timeouts=[9, 19])
    if successors:
        arrays["next_observations"] = walk(31)["observations"][1:]
    demos = read(stored(arrays))
    assert demos.true_lengths.tolist() == [10, 2, 8, 8, 2]
    assert (demos.endings == TERMINATED).tolist() == [True, True, False, True, False]


def test_episodes_of_one_step_are_not_a_run():
    arrays = walk(12, terminals=[8, 9, 10, 11])
    arrays["observations"][9:] = 0  # a reset
    assert read(arrays).lengths.tolist() == [9, 1, 1, 1]
    assert len(read(walk(12, terminals=range(12)))) == 12


def test_the_next_episodes_start_is_not_a_final_observation():
    arrays = walk(6, terminals=[1, 3])
    arrays["observations"][[2, 4]] = 0
    arrays["next_observations"] = np.vstack([arrays["observations"][1:], [[9, 9]]])
    demos = read(arrays)
    assert (demos.true_lengths.tolist(), demos.lengths.tolist()) == ([2, 2, 2], [2, 2, 3])


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}, {"compression": "lzf"}])
def test_blocks_change_nothing(options, monkeypatch):
    arrays = walk(50, terminals=[6, 20], timeouts=[13])
    arrays["next_observations"] = walk(51)["observations"][1:].astype(float)
    arrays["next_observations"][[6, 13, 20, 27, 30]] = 0.1
    whole = read(arrays)
    assert whole.true_lengths.tolist() == [7, 7, 7, 7, 3, 19]
    monkeypatch.setattr(stacking, "_BLOCK", 14)
    same(read(hdf5(arrays, **options)), whole)
    arrays["actions"][40] = np.inf
    with pytest.raises(InputError, match="row 40: actions is inf"):
        read(hdf5(arrays, **options))


def test_narrow_types_lose_nothing_and_the_users_arrays_stay_theirs():
    seen = {"pixel": np.full((2, 1), 200, np.uint8), "id": np.array([2**40 + 1, 3])}
    assert read({"observations": seen}).states[0].tolist() == [200, 2**40 + 1]
    arrays = walk(3, terminals=[2])
    arrays["observations"] /= 7
    demos = read(arrays)
    demos.save("demos.csv")
    same(read("demos.csv"), demos)
    arrays["observations"][:] = 1
    assert not demos.states[0].any()


@containers
def test_arrays_are_picked_by_name(stored):
    seen = walk(4)["observations"]
    arrays = {"pos": seen, "infos": {"goal": seen[:, 0] + 9}, "u": -seen, "done": [0, 1, 0, 0]}
    arrays |= {"next_pos": seen + np.float32([0.5, 0.25])}
    names = {"obs": ["pos", "infos/goal"], "action": "U", "terminated": "done"}
    demos = read(stored(arrays), columns=names)
    assert demos.states.names == ("pos_0", "pos_1", "infos_goal")
    assert (demos.endings[0], demos.actions[1].tolist()) == (TERMINATED, [-0.5, -0.25])
    assert read(stored(arrays), columns={"obs": "pos", "action": "u"}).lengths.tolist() == [2, 3]


def test_robomimic_is_in_numerical_order_with_its_low_dimensional_keys():
    demos = read(FILES / "robomimic.hdf5")
    assert (list(demos.episodes), demos.true_lengths.tolist()) == ([1, 2, 10], [*LENGTHS])
    assert (demos.states.names, demos.endings.any()) == (("x_0", "y_0"), False)
    last, seen = demos.take([2]), observations(10, 6)
    np.testing.assert_array_equal(last.states.values, [*seen[:-1], seen[-2] + 1])
    np.testing.assert_array_equal(last.actions.values[:-1], actions_for(seen))


def test_robomimic_masks_keys_and_raw_states():
    names = {"mask": "train", "obs": ["image", "x"], "terminated": "dones"}
    demos = read(FILES / "robomimic.hdf5", columns=names)
    assert (list(demos.episodes), demos.endings.tolist()) == ([1, 10], [TERMINATED] * 2)
    assert demos.states.arrays == ((("image",), (4, 4, 3)), (("x",), (1,)))
    with h5py.File(copied("robomimic.hdf5"), "a") as file:
        for demo in file["data"].values():
            del demo["obs"], demo["next_obs"]
    np.testing.assert_array_equal(read("robomimic.hdf5").states.values[:4], observations(1, 3))


@pytest.mark.parametrize("name", ["lerobot-v2.1", "lerobot-v3.0"])
def test_lerobot_gives_its_state_columns(name):
    demos = read(FILES / name)
    assert (demos.lengths.tolist(), demos.endings.any()) == ([*LENGTHS], False)
    assert demos.states.names[1:] == ("observation.state_1", "observation.environment_state")
    np.testing.assert_array_equal(demos.actions.values, np.vstack([*map(actions_for, SEEN)]))
    demos = read(FILES / name, columns={"obs": "observation.state", "terminated": "next.done"})
    np.testing.assert_array_equal(demos.states.values, np.vstack([seen[:-1] for seen in SEEN]))
    assert demos.endings.tolist() == [TERMINATED, UNFLAGGED, TERMINATED]


def test_lerobot_is_ordered_by_its_columns_and_checked():
    path = copied("lerobot-v3.0") / "data/chunk-000/file-000.parquet"
    table = pq.read_table(path)
    pq.write_table(table.take(np.random.default_rng(0).permutation(16)), path)
    same(read("lerobot-v3.0"), read(FILES / "lerobot-v2.1"))
    ragged = pa.array([[0.0, 1.0]] * 15 + [[0.0]])
    for changed, message in (
        (table[:10], "counts 16 frames, but the files in data hold 10"),
        (table.take([*range(16), 5]), "episode 1: frame 1 is there twice"),
        (table.drop("action"), "no column 'action'"),
        (table.drop("action").append_column("action", ragged), "row 15: action has another length"),
    ):
        pq.write_table(changed, path)
        with pytest.raises(InputError, match=message):
            read("lerobot-v3.0")
    Path("lerobot-v3.0/meta/info.json").write_text('{"codebase_version": "v4.0"}')
    with pytest.raises(InputError, match=r"format v4\.0 is not one of"):
        read("lerobot-v3.0")


def test_imitations_terminal_is_no_termination_at_the_longest_length():
    demos = read(copied("imitation").rename("rollouts.npz"))
    assert demos.endings.tolist() == [TERMINATED, UNFLAGGED, UNFLAGGED, TRUNCATED]
    np.testing.assert_array_equal(demos.states.values[:-3], np.vstack(SEEN))
    np.testing.assert_array_equal(demos.actions.values[:4], actions_for(SEEN[0]))
    outside = {"_data_files": [{"filename": "../other.arrow"}]}
    Path("rollouts.npz/state.json").write_text(json.dumps(outside))
    with pytest.raises(InputError, match="not in this folder"):
        read("rollouts.npz")


def external_link(file):
    file["observations"] = h5py.ExternalLink("other.hdf5", "observations")


def soft_link(file):
    file["elsewhere"] = h5py.ExternalLink("other.hdf5", "/")
    file["observations"] = h5py.SoftLink("/elsewhere/observations")


def virtual(file):
    layout = h5py.VirtualLayout((4, 2), "f4")
    layout[:] = h5py.VirtualSource("other.hdf5", "observations", (4, 2))
    file.create_virtual_dataset("observations", layout)


def external_storage(file):
    file.create_dataset("observations", (4, 2), "u1", external=[("other.hdf5", 0, 8)])


def plugin(file):
    file.create_dataset("observations", (4, 2), "f4", compression=32001, allow_unknown_filter=True)


def oversized(file):
    file.create_dataset("observations", (10**12, 2), "f4", chunks=True)


def oversized_and_compressed(file):
    file.create_dataset("observations", (10**9, 2), "f4", compression="gzip")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (external_link, "is a link"),
        (soft_link, "is a link"),
        (virtual, "keeps its data in other files"),
        (external_storage, "keeps its data in other files"),
        (plugin, "needs the filter plugin 32001"),
        (oversized, "claims the shape"),
        (oversized_and_compressed, "claims the shape"),
    ],
)
def test_hdf5_reaches_no_further_than_its_own_file(make, message):
    hdf5(walk(4), "other.hdf5")
    with h5py.File("odd.h5", "w") as file:
        make(file)
    with pytest.raises(InputError, match=f"odd.h5: observations {message}"):
        read("odd.h5")


def test_a_link_that_is_not_used_does_no_harm():
    with h5py.File(hdf5(walk(4)), "a") as file:
        file["video"] = h5py.ExternalLink("absent.hdf5", "/")
    assert len(read("flat.hdf5")) == 1


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("hdf5", "main_data.hdf5"),
        ("hdf5", "metadata.json"),
        ("arrow", "1/part-0.arrow"),
        ("parquet", "1/part-0.parquet"),
        ("robomimic.hdf5", ""),
        ("lerobot-v2.1", "data/chunk-000/episode_000001.parquet"),
        ("lerobot-v3.0", "meta/info.json"),
        ("imitation", "data-00000-of-00001.arrow"),
    ],
)
def test_a_truncated_file_is_named(name, part, kept):
    source = by_minari(PLANE, PATH, name).data_path if name in STORAGES else copied(name)
    path = source / part
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=f"{path}: not .* or a damaged one"):
        read(source)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (".", "no dataset of Minari"),
        ("demos.pkl", "a pickle can run code"),
        ("absent.h5", "cannot be read: No such file"),
        ("flat.hdf5", "but it has pos; name the arrays to read with --columns"),
    ],
)
def test_what_is_no_dataset_is_refused(name, message):
    hdf5({"pos": PATH})
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(name)


@pytest.mark.parametrize(
    ("name", "library"), [("robomimic.hdf5", "h5py"), ("imitation", "pyarrow")]
)
def test_a_missing_library_gives_the_command(name, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"{name} needs the extra formats"):
        read(FILES / name)


def test_a_fit_is_the_same_from_single_precision():
    arrays = walk(20, timeouts=[9])
    arrays["observations"] += 1000
    wide = {key: array.astype(float) for key, array in arrays.items()}
    fits = [trodden.neural.BC(steps=20).fit(source) for source in (hdf5(arrays), wide)]
    assert repr(fits[0].score(wide)) == repr(fits[1].score("flat.hdf5"))
