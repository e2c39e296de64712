"""Small worlds, and dense textbook answers that share no code with the package."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

import trodden
from trodden.data.decisions import match
from trodden.exact.evidence import Evidence
from trodden.exact.objective import Point, Ridge
from trodden.exact.problem import Problem

ENTROPIES = ("shannon", "tsallis")
METHODS = {"shannon": trodden.CausalIRL, "tsallis": trodden.SparseIRL}


def moves(*rows):
    return pd.DataFrame(
        rows, columns=["state", "action", "next_state", "probability"][: len(rows[0])]
    )


def table(header, *rows):
    return pd.DataFrame(rows, columns=header.split())


def one_decision(**features):
    """One state whose actions 0, 1, ... each end the episode; a list of values per feature."""
    actions = range(len(next(iter(features.values()))))
    rows = pd.DataFrame({"state": "s", "action": actions, **features})
    return trodden.MDP.read(moves(*[("s", action, "end") for action in actions]), rows, discount=1)


def choices(*counts):
    """One-step episodes in state "s" that pick action i `counts[i]` times."""
    actions = np.random.default_rng(0).permutation(np.repeat(range(len(counts)), counts))
    return pd.DataFrame({"episode": range(len(actions)), "state": "s", "action": actions})


@dataclass
class World:
    transitions: np.ndarray  # states x actions x states; a row of zeros is not allowed
    features: np.ndarray  # states x actions x features
    weights: np.ndarray
    discount: float
    horizon: int | None = None

    @property
    def mdp(self):
        return trodden.MDP.read(
            self.transitions, self.features, discount=self.discount, horizon=self.horizon
        )

    @property
    def allowed(self):
        return self.transitions.any(axis=2)

    @property
    def rewards(self):
        return self.features @ self.weights

    def planned(self, entropy="shannon"):
        return trodden.plan(self.mdp, self.weights, entropy=entropy)


def random_world(
    seed,
    states=6,
    actions=3,
    features=3,
    discount=0.9,
    *,
    successors=3,
    ragged=False,
    ends=0,
    horizon=None,
):
    random = np.random.default_rng(seed)
    transitions = np.zeros((states, actions, states))
    for state in range(states - ends):
        for action in range(actions):
            if not (ragged and action and random.random() < 0.3):
                targets = random.choice(states, successors, replace=False)
                transitions[state, action, targets] = random.dirichlet(np.full(successors, 2))
    values = random.normal(size=(states, actions, features))
    values[states - ends :] = 0
    return World(transitions, values, random.normal(size=features) / 2, discount, horizon)


def sparsemax(z):
    ranked = np.sort(z)[::-1]
    taus = (np.cumsum(ranked) - 1) / np.arange(1, len(z) + 1)
    return np.maximum(z - taus[ranked > taus][-1], 0)


def value_iteration(world, entropy, *, optimistic=False):
    """The values and policy at the first step."""
    values, policy = np.zeros(len(world.transitions)), np.zeros(world.allowed.shape)
    for _ in range(world.horizon or 100_000):
        ahead, old = world.transitions @ values, values.copy()
        if optimistic:
            ahead = np.log(world.transitions @ np.exp(values - values.max()) + ~world.allowed)
            ahead += values.max()
        q = world.rewards + world.discount * ahead
        for state in np.flatnonzero(world.allowed.any(axis=1)):
            z = q[state, world.allowed[state]]
            p = softmax(z) if entropy == "shannon" else sparsemax(z)
            values[state] = logsumexp(z) if entropy == "shannon" else p @ z + (1 - p @ p) / 2
            policy[state, world.allowed[state]] = p
        if world.horizon is None and np.abs(values - old).max() < 1e-12:
            break
    return values, policy


def occupancy(world, policy, start):
    chain = np.einsum("sa,sat->st", policy, world.transitions)
    return np.linalg.solve(np.eye(len(chain)) - world.discount * chain.T, start)[:, None] * policy


def policy_array(fit):
    """States x actions at the first step, for a world whose labels are 0, 1, ..."""
    actions = range(len(fit.mdp.actions))
    return np.array(
        [[fit.policy.probabilities(state).get(a, 0) for a in actions] for state in fit.mdp.states]
    )


def probabilities(fit):
    return fit.policy.to_dict()["probability"]


def objective_at(weights, method, demos, mdp, ridge=0.0):
    """The package's objective at some standardised weights."""
    decisions = match(trodden.Demonstrations.read(demos), mdp)
    problem = Problem(method.planner(mdp), decisions.rows)
    evidence = Evidence.of(problem.planner, decisions, method.objective)
    start = Point.start(problem, evidence, Ridge(ridge))
    return start.moved(weights - start.weights)
