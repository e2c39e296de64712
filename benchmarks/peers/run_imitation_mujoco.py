"""GAIL in `imitation` with its published tuned settings, until it reaches a return or a time.

Runs in the peer's own environment. Arguments: the pairs, the task, warm or cold, the seed, the
return, and the seconds.
"""

import time

BEGAN = time.perf_counter()  # the clock includes the imports, on both sides

import json  # noqa: E402
import sys  # noqa: E402
import tempfile  # noqa: E402
from importlib.resources import files  # noqa: E402

import numpy as np  # noqa: E402
import torch  # noqa: E402
from imitation.algorithms.adversarial.gail import GAIL  # noqa: E402
from imitation.algorithms.bc import BC  # noqa: E402
from imitation.data.types import Transitions  # noqa: E402
from imitation.rewards.reward_nets import NormalizedRewardNet  # noqa: E402
from imitation.util import logger, util  # noqa: E402
from jsonpickle import decode  # noqa: E402
from stable_baselines3 import PPO  # noqa: E402

from scoring import Race  # noqa: E402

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
