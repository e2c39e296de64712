"""How often 95% intervals cover the true weights, on random MDPs with default settings."""

import numpy as np

import trodden

from common import recorder

WORLDS, SAMPLES, DECISIONS = range(100, 120), 100, 4000
METHODS = {"shannon": trodden.CausalIRL(), "tsallis": trodden.SparseIRL()}


def coverage(seed, entropy, episodes):
    """In one MDP of 20 states, 3 actions and 4 features: the shares covered, and with no error."""
    random = np.random.default_rng(seed)
    transitions = random.dirichlet(np.full(20, 0.1), (20, 3))
    features = random.normal(size=(20, 3, 4))
    mdp, weights = trodden.MDP.read(transitions, features, discount=0.95), random.normal(size=4) / 2
    truth = trodden.plan(mdp, weights, entropy=entropy)
    samples = (truth.sample(episodes, length=DECISIONS // episodes, seed=s) for s in range(SAMPLES))
    fits = [METHODS[entropy].fit(sample, mdp) for sample in samples]
    low, high = np.moveaxis([list(fit.intervals().values()) for fit in fits], -1, 0)
    return np.mean((low <= weights) & (weights <= high)), np.mean(np.isnan(low))


if __name__ == "__main__":
    record = recorder("intervals")
    for entropy in METHODS:
        for episodes in (200, 20, 5):
            covered, lacking = np.array([coverage(seed, entropy, episodes) for seed in WORLDS]).T
            shares = {"mean": covered.mean(), "least": covered.min(), "most": covered.max()}
            record(entropy=entropy, episodes=episodes, covered=shares, without_error=lacking.mean())
