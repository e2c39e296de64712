"""How both sides of the GAIL race are scored: likeliest actions, on the same 100 episodes."""

import gymnasium
import numpy as np

EPISODES = 100


def mean_return(act, name):
    """`act` takes a batch of observations."""
    envs = gymnasium.vector.SyncVectorEnv([lambda: gymnasium.make(name)] * EPISODES)
    observations, _ = envs.reset(seed=10_000)
    returns, going = np.zeros(EPISODES), np.ones(EPISODES, dtype=bool)
    while going.any():
        observations, rewards, terminated, truncated, _ = envs.step(act(observations))
        returns += rewards * going
        going &= ~(terminated | truncated)
    return returns.mean()
