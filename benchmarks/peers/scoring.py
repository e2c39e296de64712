"""How both sides of a GAIL race are scored: likeliest actions, on the same episodes."""

import time

import gymnasium
import numpy as np


def mean_return(act, name, episodes=100):
    """`act` takes a batch of observations."""
    envs = [gymnasium.make(name) for _ in range(episodes)]
    seen = np.array([env.reset(seed=10_000 + n)[0] for n, env in enumerate(envs)])
    returns, going = np.zeros(episodes), np.ones(episodes, dtype=bool)
    while going.any():
        actions = act(seen)
        for n in np.flatnonzero(going):
            seen[n], reward, terminated, truncated, _ = envs[n].step(actions[n])
            returns[n], going[n] = returns[n] + reward, not (terminated or truncated)
    return returns.mean()


class Race:
    """Ends its block at a mean return over 20 episodes, or at a time. Scoring is off the clock.

    It looks each time that the clock has grown by 8%, and at 3 episodes before it runs all 20.
    """

    def __init__(self, name, began, target, seconds):
        self.name, self.began, self.target, self.seconds = name, began, target, seconds
        self.curve = []

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        return kind is TimeoutError

    def check(self, steps, act):
        paused = time.perf_counter()
        clock = paused - self.began
        late = clock > self.seconds
        if self.curve and clock < 1.08 * self.curve[-1][0] and not late:
            return
        found = mean_return(act, self.name, 3)
        if late or found > 0.9 * self.target:
            found = mean_return(act, self.name, 20)
        self.curve.append((clock, steps, found))
        self.began += time.perf_counter() - paused
        if late or found >= self.target:
            raise TimeoutError
