"""MCEIRL until its weights are near the true ones. Arguments: world.npz, rate, most iterations."""

import json
import sys
import time
from contextlib import suppress

import numpy as np
import torch
from imitation.algorithms.mce_irl import MCEIRL, mce_occupancy_measures
from imitation.rewards.reward_nets import BasicRewardNet
from seals.base_envs import TabularModelPOMDP

world, rate, most = np.load(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
features, truth, states = world["features"], world["weights"], len(world["features"])
transitions = np.zeros((states * 4, states))
transitions[world["rows"], world["columns"]] = world["probabilities"]
env = TabularModelPOMDP(
    transition_matrix=transitions.reshape(states, 4, states),
    observation_matrix=features.astype(np.float32),
    reward_matrix=features @ truth,
    horizon=int(world["horizon"]),
    initial_state_dist=np.full(states, 1 / states),
)
net = BasicRewardNet(env.observation_space, env.action_space, use_action=False, hid_sizes=[])
for parameter in net.parameters():
    torch.nn.init.zeros_(parameter)
weights = next(net.parameters())
learner = MCEIRL(
    mce_occupancy_measures(env)[1],
    env,
    net,
    np.random.default_rng(0),
    optimizer_kwargs={"lr": rate},
    log_interval=None,
    linf_eps=0,
    grad_l2_eps=0,
)
errors, reached = [], {}


class Done(Exception):
    pass


def watch(*_):
    errors.append(float(np.abs(weights.detach().numpy()[0] - truth).max()))
    for tolerance in tolerances:
        if errors[-1] <= tolerance:
            now = {"iterations": len(errors), "seconds": time.perf_counter() - began}
            reached.setdefault(tolerance, now)
    if len(reached) == len(tolerances):
        raise Done


learner.optimizer.register_step_post_hook(watch)
tolerances, began = world["tolerances"].tolist(), time.perf_counter()
with suppress(Done):
    learner.train(max_iter=most)
print(json.dumps({"reached": reached, "iterations": len(errors), "error": errors[-1]}))
