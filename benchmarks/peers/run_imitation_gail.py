"""GAIL in `imitation`, scored as it trains. Runs in the peer's own environment.

Arguments: the demonstrations, the environment's id, the settings' name, the seed, and the seconds.
"""

# ruff: noqa: E402

import time

BEGAN = time.perf_counter()  # the clock includes the imports, on both sides

import json
import sys
import tempfile
from contextlib import suppress

import numpy as np
import torch
from imitation.algorithms.adversarial.gail import GAIL
from imitation.data.types import Trajectory
from imitation.rewards.reward_nets import BasicRewardNet
from imitation.util import logger, networks, util
from stable_baselines3 import PPO

from scoring import mean_return

SETTINGS = {
    "tutorial": {"batch_size": 64, "learning_rate": 4e-4, "gamma": 0.95, "n_epochs": 5},
    "short": {"n_steps": 256, "batch_size": 64, "learning_rate": 4e-4, "gamma": 0.95},
    "quick": {"n_steps": 128, "batch_size": 256, "learning_rate": 1e-3, "gamma": 0.95},
}
SCORE_EVERY = 1.0  # seconds


def main(path, name, settings, seed, seconds):
    torch.set_num_threads(1)  # faster than two, for networks this small
    file = np.load(path)
    cuts = file["indices"]
    observations = np.split(file["obs"], cuts + np.arange(1, len(cuts) + 1))
    episodes = zip(observations, np.split(file["acts"], cuts), strict=True)
    envs = util.make_vec_env(name, rng=np.random.default_rng(seed), n_envs=8)
    learner = PPO("MlpPolicy", envs, seed=seed, **SETTINGS[settings])
    trainer = GAIL(
        demonstrations=[Trajectory(obs, acts, None, True) for obs, acts in episodes],
        demo_batch_size=512,
        gen_replay_buffer_capacity=512,
        n_disc_updates_per_round=8,
        venv=envs,
        gen_algo=learner,
        reward_net=BasicRewardNet(
            envs.observation_space, envs.action_space, normalize_input_layer=networks.RunningNorm
        ),
        allow_variable_horizon=True,
        custom_logger=logger.configure(tempfile.mkdtemp(), []),
    )
    curve, scoring = [], 0.0

    def act(observations):
        return learner.predict(observations, deterministic=True)[0]

    def score(_):
        nonlocal scoring
        paused = time.perf_counter()
        clock = paused - BEGAN - scoring
        if not curve or clock >= curve[-1][0] + SCORE_EVERY:
            curve.append((clock, learner.num_timesteps, mean_return(act, name)))
        scoring += time.perf_counter() - paused
        if clock > seconds:
            raise TimeoutError

    with suppress(TimeoutError):
        trainer.train(10**8, score)
    print(json.dumps({"curve": curve}))


main(sys.argv[1], sys.argv[2], sys.argv[3], int(sys.argv[4]), float(sys.argv[5]))
