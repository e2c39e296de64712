"""GAIL in `imitation` with its published tuned settings, until it reaches a return or a time.

Runs in the peer's own environment. Arguments: the pairs, the task, warm or cold, the seed, the
return, and the seconds.
"""

# ruff: noqa: E402

import time

BEGAN = time.perf_counter()  # the clock includes the imports, on both sides

import json
import sys
import tempfile
from importlib.resources import files

import numpy as np
import torch
from imitation.algorithms.adversarial.gail import GAIL
from imitation.algorithms.bc import BC
from imitation.data.types import Transitions
from imitation.rewards.reward_nets import NormalizedRewardNet
from imitation.util import logger, util
from jsonpickle import decode
from stable_baselines3 import PPO

from scoring import Race

TUNED = {"Hopper": "hopper", "Walker2d": "walker", "HalfCheetah": "half_cheetah"}
COPIES, CLONING_BATCHES = 8, 2000


def main(path, task, start, seed, target, seconds):
    torch.set_num_threads(1)
    name = f"scripts/config/tuned_hps/gail_seals_{TUNED[task]}_best_hp_eval.json"
    tuned = decode((files("imitation") / name).read_text())
    # It refuses fewer pairs than its batch, so they are repeated.
    pairs, batch = np.load(path), tuned["algorithm_kwargs"]["demo_batch_size"]
    rows = np.tile(np.arange(len(pairs["obs"])), -(-batch // len(pairs["obs"])))
    shown = Transitions(
        **{key: pairs[key][rows] for key in ("obs", "acts", "next_obs")},
        infos=np.array([{}] * len(rows)),
        dones=np.zeros(len(rows), dtype=bool),
    )
    random, quiet = np.random.default_rng(seed), logger.configure(tempfile.mkdtemp(), [])
    envs = util.make_vec_env(f"{task}-v4", rng=random, n_envs=COPIES)
    spaces = envs.observation_space, envs.action_space
    learner = PPO(
        tuned["policy"]["policy_cls"],
        envs,
        n_steps=tuned["rl"]["batch_size"] // COPIES,
        policy_kwargs=tuned["policy"]["policy_kwargs"],
        seed=seed,
        **tuned["rl"]["rl_kwargs"],
    )
    if start == "warm":
        BC(
            observation_space=spaces[0],
            action_space=spaces[1],
            policy=learner.policy,
            demonstrations=shown,
            rng=random,
            custom_logger=quiet,
        ).train(n_batches=CLONING_BATCHES, progress_bar=False)
    reward = tuned["reward"]
    trainer = GAIL(
        demonstrations=shown,
        venv=envs,
        gen_algo=learner,
        reward_net=NormalizedRewardNet(
            reward["net_cls"](*spaces, **reward["net_kwargs"]), reward["normalize_output_layer"]
        ),
        allow_variable_horizon=True,
        custom_logger=quiet,
        **tuned["algorithm_kwargs"],
    )

    def act(observations):
        return learner.predict(observations, deterministic=True)[0]

    with Race(f"{task}-v4", BEGAN, target, seconds) as race:
        race.check(0, act)
        trainer.train(10**8, lambda _: race.check(learner.num_timesteps, act))
    print(json.dumps({"curve": race.curve}))


main(*sys.argv[1:4], int(sys.argv[4]), float(sys.argv[5]), float(sys.argv[6]))
