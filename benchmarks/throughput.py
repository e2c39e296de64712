"""On-policy training against the bare simulators, in steps a second, on one core and on all.

The bare simulators replay the trained policy's actions, so they meet the same contacts, and run in
one process for each core with nothing else to do. Training is timed from its second update on.
"""

import json
import os
import sys
import time
import warnings

import gymnasium
import numpy as np

from trodden.experiments.mujoco import Expert, env_id
from trodden.neural import MCTEIL

from common import DATA, process_map, recorder, run

STEPS, BARE_STEPS = 100_000, 20_000


def bare(job):
    """Only the time inside `step` and `reset` counts."""
    warnings.simplefilter("ignore")
    task, starts_and_actions = job
    env, began = gymnasium.make(env_id(task)), time.perf_counter()
    for seed, actions in starts_and_actions:
        env.reset(seed=seed)
        for action in actions:
            env.step(action)
    return sum(len(actions) for _, actions in starts_and_actions) / (time.perf_counter() - began)


def measure(task):
    warnings.simplefilter("ignore")
    demos, moments = Expert.find(DATA / "mujoco_experts", task).demonstrations(4, 0), []
    fit = MCTEIL(learner="ppo", steps=STEPS).fit(
        demos,
        env_id(task),
        callback=lambda update: moments.append((time.perf_counter(), update.steps)),
    )
    seconds, steps = np.subtract(moments[-1], moments[1])
    env, act, episodes = gymnasium.make(env_id(task)), fit.policy.actor(), []
    while sum(len(actions) for _, actions in episodes) < BARE_STEPS:
        (seen, _), over, actions = env.reset(seed=len(episodes)), [False], []
        while not any(over):
            actions.append(act(seen))
            seen, _, *over, _ = env.step(actions[-1])
        episodes.append((len(episodes), actions))
    cores = len(os.sched_getaffinity(0))
    list(process_map(bare, [(task, episodes[:1])] * cores))  # starts the processes
    alone = sum(process_map(bare, [(task, episodes)] * cores))
    return {
        "task": task,
        "cores": cores,
        "training": steps / seconds,
        "bare": alone,
        "ratio": steps / seconds / alone,
    }


if __name__ == "__main__" and len(sys.argv) > 1:
    print(json.dumps(measure(sys.argv[1])))
elif __name__ == "__main__":
    record, cores = recorder("throughput"), sorted(os.sched_getaffinity(0))
    for task in ("Walker2d", "Ant"):
        for some in (cores[:1], cores):
            record(
                **run("taskset", "-c", ",".join(map(str, some)), sys.executable, __file__, task)[1]
            )
