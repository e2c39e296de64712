"""Behaviour cloning: fitting the policy to the demonstrated pairs, with no simulator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import jax
import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.progress import task
from trodden.envs.pairs import Pairs
from trodden.neural.descent import Trained, blended
from trodden.neural.experience import Shown
from trodden.neural.gates import GATES, Softmax, log_sum_exp
from trodden.neural.heads import Head, Mixture
from trodden.neural.networks import Array, Weights, library
from trodden.neural.policy import NeuralPolicy, with_codes
from trodden.neural.scoring import action_errors, episode_codes

MOST_UPDATES = 40_000
_ROUND, _MINIBATCH, _RATE = 50, 128, 3e-3
_PATIENCE = 15  # rounds
_UNCHECKED_ROUNDS = 10  # with too little data to hold any out
_MOST_CHECKED = 4096
_LEAST_WEIGHT = 1e-3  # lets a component that the gate has shut out claim the actions it explains
_WORST_LOSS = 8.0  # per entry, so that a few surprises do not end the training


@dataclass(frozen=True)
class Cloned:
    policy: NeuralPolicy
    updates: int
    message: str
    errors: dict[str, float]  # on held-out data, if there were enough to hold some out
    history: dict[str, Floats]


def clone(
    shown: Shown, start: NeuralPolicy, most_updates: int, random: np.random.Generator
) -> Cloned:
    """Finds on held-out episodes how long to train, and then trains that long on all of them."""
    pairs, head = shown.pairs, start.head
    inputs = with_codes(shown.observations, _first_codes(shown, random))
    held = held_out(pairs, random)
    most, checks, errors = max(most_updates // _ROUND, 1), [], {}
    rounds = min(most, _UNCHECKED_ROUNDS)
    with task("Cloning") as advance:
        if held.any():
            checked = np.flatnonzero(held)[:: -(-int(held.sum()) // _MOST_CHECKED)]
            kept = replace(shown, pairs=pairs.reweighted(~held))
            for number, (weights, _) in enumerate(
                islice(_train(kept, inputs, start, random), most)
            ):
                checks.append(
                    _surprise(
                        head,
                        head(weights, inputs[checked]),
                        shown.actions[checked],
                        pairs.weights[checked],
                    )
                )
                advance(f"held-out loss {checks[-1]:.3f}")
                if checks[-1] <= min(checks):
                    rounds, best = number + 1, weights
                elif number >= rounds + max(_PATIENCE, rounds // 4):
                    break
            trial = replace(start, weights=best)
            unseen = pairs.take(held)
            errors = action_errors(trial, unseen, episode_codes(trial, unseen))
        weights, losses = start.weights, []
        for weights, loss in islice(_train(shown, inputs, start, random), rounds):  # noqa: B007
            losses.append(loss)
            advance(f"loss {loss:.3f}")
    history = {"loss": np.array(losses)} | (
        {"held_out_loss": np.array(checks[:rounds])} if checks else {}
    )
    policy = replace(start, weights=weights)
    policy = replace(policy, persistence=persistence(policy, shown))
    if not checks:
        reason = "with too few decisions to hold any out"
    else:
        reason = (
            "where the held-out loss was least"
            if rounds < most
            else "its limit, while the held-out loss still fell"
        )
    return Cloned(
        policy,
        rounds * _ROUND,
        f"stopped after {rounds * _ROUND:,} updates, {reason}",
        errors,
        history,
    )


def confined(policy: NeuralPolicy, pairs: Pairs) -> NeuralPolicy:
    """With actions kept to the demonstrated range, and switches and counts to their values."""
    space = policy.action_space
    actions, levels = pairs.actions.clip(space.low, space.high), {}
    for entry in np.flatnonzero(~space.discrete).tolist():
        values = np.unique(actions[:, entry])
        if 5 * len(values) <= len(actions) and (
            len(values) == 2 or (values == values.round()).all()
        ):
            levels[entry] = values
    units = policy.action_units._replace(low=actions.min(axis=0), high=actions.max(axis=0))
    return replace(policy, action_units=units, levels=levels)


def held_out(pairs: Pairs, random: np.random.Generator) -> Bools:
    """A fifth of the clusters or episodes; with fewer than three, of ten stretches of time."""
    clusters = pairs.demos.clusters
    groups = (
        pairs.episodes
        if clusters is None
        else np.unique(clusters.codes[pairs.rows], return_inverse=True)[1]
    )
    if len(pairs) < 20:
        return np.zeros(len(pairs), dtype=bool)
    if groups.max() < 2:
        groups = np.arange(len(pairs)) * 10 // len(pairs)
    count = groups.max() + 1
    return (random.permutation(count) < round(count / 5))[groups]


def _train(
    shown: Shown, inputs: Floats, start: NeuralPolicy, random: np.random.Generator
) -> Iterator[tuple[Weights, float]]:
    """After each round, the running average of the weights, which is steadier than the last."""
    state, average = Trained.start(start.weights), start.weights
    for number in range(2**31):
        rows = shown.draw(random, _ROUND, _MINIBATCH)
        state, loss = _round(start.head, state, (inputs[rows], shown.actions[rows]))
        average = blended(average, jax.device_get(state.weights), max(1 / (1 + number / 4), 0.05))
        yield average, float(loss)


@partial(jax.jit, static_argnums=0)
def _round(head: Head, state: Trained, minibatches: Any) -> tuple[Trained, Array]:
    def loss(weights: Weights, minibatch: tuple[Array, Array]) -> Array:
        mixture, actions = head(weights, minibatch[0]), minibatch[1]
        total = _choice_loss(head, mixture, actions)
        if head.action.reals:
            # A step of EM: with a softmax gate, this is the gradient of the log-likelihood.
            shares = jax.lax.stop_gradient(Softmax()(_joint_logs(mixture, actions)))
            total += GATES[head.gate].loss(mixture.scores, shares)
            total -= (shares * mixture.component_logs(actions)).sum(axis=-1)
        return total.mean()

    return state.descend(loss, minibatches, _RATE)


def _joint_logs(mixture: Mixture, actions: Array) -> Array:
    return library(actions).log(mixture.weights + _LEAST_WEIGHT) + mixture.component_logs(actions)


def _choice_loss(head: Head, mixture: Mixture, actions: Array) -> Array:
    if not head.action.choices:
        return 0
    return GATES[head.gate].loss(mixture.option_scores, mixture.chosen(actions)).sum(axis=-1)


def _surprise(head: Head, mixture: Mixture, actions: Floats, weights: Floats) -> float:
    losses = np.zeros(len(actions)) + _choice_loss(head, mixture, actions)
    if head.action.reals:
        losses -= log_sum_exp(_joint_logs(mixture, actions))
    return float(np.average(np.minimum(losses, _WORST_LOSS * mixture.entries), weights=weights))


def _first_codes(shown: Shown, random: np.random.Generator) -> Ints:
    """A latent code for each pair, from clustering the episodes by their mean pair."""
    episodes, codes = shown.pairs.episodes, shown.head.codes
    if codes == 1:
        return np.zeros_like(episodes)
    from scipy.cluster.vq import kmeans, vq

    totals = np.add.reduceat(shown.features(slice(None)), np.flatnonzero(shown.pairs.opens))
    means = totals / np.bincount(episodes)[:, None]
    centres, _ = kmeans(means, min(codes, len(means)), rng=random)
    # Codes that are left over share a cluster, so that none goes untrained.
    clusters = vq(means, centres)[0][episodes]
    sharers = -((clusters - codes) // len(centres))
    return clusters + len(centres) * random.integers(sharers)


def persistence(policy: NeuralPolicy, shown: Shown) -> float:
    """The factor on the odds of keeping a component that best explains consecutive actions."""
    later = np.flatnonzero(shown.pairs.follows)
    if policy.head.components == 1 or not len(later):
        return 0.0
    later = later[:: -(-len(later) // _MOST_CHECKED)]
    inputs = with_codes(shown.observations, episode_codes(policy, shown.pairs))
    before, now = (policy.head(policy.weights, inputs[rows]) for rows in (later - 1, later))
    was = Softmax()(_joint_logs(before, shown.actions[later - 1]))
    is_now = Softmax()(_joint_logs(now, shown.actions[later]))
    factors = np.append(0, np.geomspace(0.25, float(__import__("os").environ.get("KAP",1024)), 25))[:, None, None]
    gains = (was * (1 + factors * is_now) / (1 + factors * (now.weights + _LEAST_WEIGHT))).sum(
        axis=-1
    )
    evidence = np.log(gains).sum(axis=1)
    return float(factors.ravel()[evidence.argmax()]) if evidence.max() > 3 else 0.0
