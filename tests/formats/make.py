"""Writes the files here with each format's own library, from made-up numbers.

Run `python make.py NAME` in an environment that has the library: imitation 1.0.1, robomimic 0.3.0,
or LeRobot (0.3.3 writes v2.1, and 0.4.4 v3.0). The tests need none of them.
"""

import json
import shutil
import sys
import tempfile
from argparse import Namespace
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
LENGTHS = (4, 6, 6)


def observations(episode, actions):
    """One more row than actions."""
    steps = np.arange(actions + 1)
    return np.column_stack([episode + steps / 8, steps**2 / 4]).astype(np.float32)


def actions_for(observations):
    return observations[:-1, ::-1] / -16


def imitation():
    from imitation.data import serialize, types

    runs = [observations(episode, length) for episode, length in enumerate((*LENGTHS, 2))]
    runs = [
        types.Trajectory(
            seen, actions_for(seen), np.array([{"at": HERE.name}] * (len(seen) - 1)), n < 3
        )
        for n, seen in enumerate(runs)
    ]
    serialize.save(HERE / "imitation", runs)


def lerobot():
    from lerobot.datasets.lerobot_dataset import CODEBASE_VERSION, LeRobotDataset

    features = {
        "observation.state": {"dtype": "float32", "shape": (2,), "names": ["x", "y"]},
        "observation.environment_state": {"dtype": "float32", "shape": (1,), "names": None},
        "observation.image": {"dtype": "image", "shape": (4, 4, 3), "names": list("hwc")},
        "action": {"dtype": "float32", "shape": (2,), "names": None},
        "next.done": {"dtype": "bool", "shape": (1,), "names": None},
    }
    root = HERE / f"lerobot-{CODEBASE_VERSION}"
    dataset = LeRobotDataset.create("made/up", 10, features, root=root, use_videos=False)
    for episode, length in enumerate(LENGTHS):
        seen = observations(episode, length)
        for step, action in enumerate(actions_for(seen)):
            frame = {
                "observation.state": seen[step],
                "observation.environment_state": np.float32([episode]),
                "observation.image": np.zeros((4, 4, 3), np.uint8),
                "action": action,
                "next.done": np.array([step == length - 1 and episode != 1]),
            }
            if CODEBASE_VERSION == "v2.1":
                dataset.add_frame(frame, "go")
            else:
                dataset.add_frame(frame | {"task": "go"})
        dataset.save_episode()
    if CODEBASE_VERSION != "v2.1":
        dataset.finalize()
    for unread in ("images", "meta/episodes"):  # most of the size
        shutil.rmtree(root / unread, ignore_errors=True)
    for unread in root.glob("meta/*stats*"):
        unread.unlink()


class Replayed:
    """Stands in for the simulator in which robomimic replays recorded states."""

    def reset_to(self, state):
        self.seen = np.float32(state["states"])
        return {"x": self.seen[:1], "y": self.seen[1:], "image": np.zeros((4, 4, 3), np.uint8)}

    def step(self, action):
        return self.reset_to({"states": self.seen + 1}), 0, False, {}

    def is_success(self):
        return {"task": self.seen[1] > 2}

    def reset(self): ...

    def get_reward(self):
        return 0.0

    def serialize(self):
        return {"env_name": "Replayed", "type": 2, "env_kwargs": {}}


def robomimic():
    import h5py
    from robomimic.envs.env_base import EnvBase
    from robomimic.scripts import dataset_states_to_obs as script

    EnvBase.register(Replayed)
    script.EnvUtils.create_env_for_data_processing = lambda **_: Replayed()
    with tempfile.TemporaryDirectory() as folder:
        raw = f"{folder}/raw.hdf5"
        with h5py.File(raw, "w") as file:
            for episode, length in zip((1, 2, 10), LENGTHS, strict=True):
                seen = observations(episode, length)
                file[f"data/demo_{episode}/states"] = seen[:-1]
                file[f"data/demo_{episode}/actions"] = actions_for(seen)
            file["data"].attrs["env_args"] = json.dumps(Replayed().serialize())
            for demo in file["data"].values():
                demo.attrs["num_samples"] = len(demo["actions"])
        script.FileUtils.create_hdf5_filter_key(raw, ["demo_10", "demo_1"], "train")
        unset = "n shaped camera_names camera_height camera_width copy_rewards copy_dones compress"
        settings = dict.fromkeys([*unset.split(), "exclude_next_obs"])
        output = str(HERE.resolve() / "robomimic.hdf5")
        script.dataset_states_to_obs(
            Namespace(dataset=raw, output_name=output, done_mode=2, **settings)
        )


if __name__ == "__main__":
    {"imitation": imitation, "lerobot": lerobot, "robomimic": robomimic}[sys.argv[1]]()
