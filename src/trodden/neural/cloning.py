"""Behaviour cloning: fitting the policy to the demonstrated pairs, with no simulator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice

import jax
import jax.numpy as jnp
import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.progress import task
from trodden.envs.pairs import Pairs
from trodden.neural.anchoring import lingering_cost
from trodden.neural.attribution import Steps, joint_logs, persistence, shares, some
from trodden.neural.descent import Trained, blended, rows_of
from trodden.neural.ensembles import merged, stacked
from trodden.neural.experience import Shown
from trodden.neural.gates import GATES, log_sum_exp
from trodden.neural.heads import Head, one_hot
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import NeuralPolicy, next_action
from trodden.neural.scoring import action_errors, episode_codes

MOST_UPDATES = 20_000
_ROUND, _MINIBATCH, _RATE = 50, 128, 3e-3
_UNCHECKED_ROUNDS = 10  # with too few decisions to hold any out
_LEAST_DECISIONS = 20
_DRAWS = 8
_SMOOTHING = 0.3
_HASTE = 10.0  # the log of the persistence is one number, so it can move this much faster
# Control goes on improving after the held-out loss is least: that loss soon reflects the
# demonstrator's whims, while a task turns on a few precise moments. So training stops only once
# the loss has risen by this factor, or has not fallen for this long.
_TOLERANCE, _PATIENCE = 1.15, 100


@dataclass(frozen=True)
class Cloned:
    policy: NeuralPolicy
    updates: int
    message: str
    errors: dict[str, float]  # on held-out data, if there were enough to hold some out
    history: dict[str, Floats]


def clone(
    shown: Shown,
    start: NeuralPolicy,
    most_updates: int,
    random: np.random.Generator,
    members: int = 1,
) -> Cloned:
    """Finds on held-out episodes how long to train, and then trains that long on all of them."""
    start, codes = _ready(start, members, shown, random), _first_codes(shown, random)
    held, most = held_out(shown.pairs, random), max(most_updates // _ROUND, 1)
    if held.any():
        trial, checks = _rehearse(shown, held, codes, start, most, random)
        unseen, rounds = shown.pairs.take(held), len(checks)
        errors = action_errors(trial, unseen, episode_codes(trial, unseen))
        history = {"held_out_loss": np.array(checks)}
        reason = "which is its limit" if rounds == most else "as held-out data advised"
    else:
        rounds, errors, history = min(most, _UNCHECKED_ROUNDS), {}, {}
        reason = "with too few decisions to hold any out"
    losses = []
    with task("Cloning", rounds) as advance:
        for policy, loss in islice(_train(shown, codes, start, random), rounds):  # noqa: B007
            losses.append(loss)
            advance(f"loss {loss:.3f}")
    return Cloned(
        replace(policy, persistence=persistence(policy, shown)),
        rounds * _ROUND,
        f"stopped after {rounds * _ROUND:,} updates, {reason}",
        errors,
        {"loss": np.array(losses), **history},
    )


def confined(policy: NeuralPolicy, pairs: Pairs) -> NeuralPolicy:
    """With actions kept to the demonstrated range, and switches and counts to their values."""
    space = policy.action_space
    actions, levels = pairs.actions.clip(space.low, space.high), {}
    for entry in np.flatnonzero(~space.discrete).tolist():
        values = np.unique(actions[:, entry])
        few = len(values) == 2 or (values == values.round()).all()
        if few and 5 * len(values) <= len(actions):
            levels[entry] = values
    units = policy.action_units._replace(low=actions.min(axis=0), high=actions.max(axis=0))
    return replace(policy, action_units=units, levels=levels)


def held_out(pairs: Pairs, random: np.random.Generator) -> Bools:
    """A fifth of the clusters or episodes; with fewer than three, of ten stretches of time."""
    if len(pairs) < _LEAST_DECISIONS:
        return np.zeros(len(pairs), dtype=bool)
    groups, clusters = pairs.episodes, pairs.demos.clusters
    if clusters is not None:
        groups = np.unique(clusters.codes[pairs.rows], return_inverse=True)[1]
    if groups.max() < 2:
        groups = np.arange(len(pairs)) * 10 // len(pairs)
    total = groups.max() + 1
    return (random.permutation(total) < round(total / 5))[groups]


def _rehearse(
    shown: Shown,
    held: Bools,
    codes: Ints,
    start: NeuralPolicy,
    most: int,
    random: np.random.Generator,
) -> tuple[NeuralPolicy, list[float]]:
    """Trains on the rest. The policy where it should stop, and the held-out losses up to there."""
    rows = some(np.flatnonzero(held))
    steps, noise = Steps.of(shown, codes, rows), start.head.noise(random, _DRAWS, len(rows))
    kept, head = replace(shown, pairs=shown.pairs.reweighted(~held)), start.head
    checks: list[float] = []
    with task("Cloning, with data held out") as advance:
        for policy, _ in islice(_train(kept, codes, start, random), most):
            # The energy score, which unlike the likelihood survives a few overconfident misses.
            last = steps.last_components(head, policy.weights)
            drawn, _ = next_action(
                head(policy.weights, steps.inputs), last, policy.persistence, noise
            )
            drawn, actual = head.action.features(drawn), head.action.features(steps.actions)
            misses, spreads = (
                np.linalg.norm(drawn - x, axis=-1) for x in (actual, np.roll(drawn, 1, 0))
            )
            checks.append(
                float(
                    np.average(
                        (misses - spreads / 2).mean(axis=0), weights=shown.pairs.weights[rows]
                    )
                )
            )
            advance(f"held-out loss {checks[-1]:.3f}")
            if checks[-1] <= _TOLERANCE * min(checks):
                chosen, rounds = policy, len(checks)
            best = int(np.argmin(checks)) + 1
            if len(checks) > min(rounds + max(10, rounds // 2), best + max(_PATIENCE, best)):
                break
    return chosen, checks[:rounds]


def _train(
    shown: Shown, codes: Ints, start: NeuralPolicy, random: np.random.Generator
) -> Iterator[tuple[NeuralPolicy, float]]:
    """After each round, the running average of the weights, which is steadier than the last.

    The weights of `start` have a first axis over the members of an ensemble.
    """
    average = start.weights, np.float32(0)
    state = Trained.start(average)
    for number in count():
        minibatches = Steps.of(shown, codes, shown.draw(random, _ROUND, _MINIBATCH))
        state, loss = _round(start.head, state, minibatches)
        average = blended(average, jax.device_get(state.weights), max(1 / (1 + number / 4), 0.05))
        rise = float(np.expm1(np.clip(_HASTE * average[1], 0, 10)))
        yield replace(start, weights=merged(average[0]), persistence=rise), float(loss)


@partial(jax.jit, static_argnums=0)
def _round(head: Head, state: Trained, minibatches: Steps) -> tuple[Trained, Array]:
    fixed, members = jax.lax.stop_gradient, jax.vmap(head, (0, None))

    def loss(parameters: tuple[Weights, Array], steps: Steps) -> Array:
        weights, keeping = parameters
        mixture, total = members(weights, steps.inputs), jnp.zeros(len(steps.inputs))
        if head.action.choices:
            chosen = mixture.chosen(steps.actions)
            total += GATES[head.gate].loss(mixture.option_scores, chosen).sum(axis=-1)
            total += lingering_cost(mixture)
        if head.action.reals:
            # With the last component favoured, the gate need not explain why a pause goes on.
            last = steps.last_components(head, rows_of(fixed(weights), 0))
            favour = _HASTE * keeping * head.persistent * one_hot(last, head.components)
            mixture = mixture.tilted(jnp.exp(favour.clip(0, 10)))
            # The gradient is a step of EM, which for sparsemax also revives unused components.
            # The members share its responsibilities, so a component means the same in each.
            # Scaling by the spread stops the narrowest components from drowning out the rest.
            owed = fixed(shares(mixture, steps.actions)).mean(axis=0)
            pull = fixed(owed * mixture.stds.mean(axis=-1) / 2)
            fits = pull * mixture.component_logs(steps.actions)
            guide = ((mixture.scores + favour) * fixed(mixture.weights - owed) - fits).sum(axis=-1)
            total += guide - fixed(guide + log_sum_exp(joint_logs(mixture, steps.actions)))
        return total.mean()

    return state.descend(loss, minibatches, _RATE)


def _clusters(points: Floats, most: int) -> tuple[Floats, Ints]:
    """Some centres, and each point's. Starting far apart finds small, remote groups."""
    from scipy.cluster.vq import kmeans, vq

    centres = points[:1]
    for _ in range(most - 1):
        centres = np.vstack([centres, points[vq(points, centres)[1].argmax()]])
    if len(centres) > 1:
        centres, _ = kmeans(points, centres)
    return centres, vq(points, centres)[0]


def _ready(
    policy: NeuralPolicy, members: int, shown: Shown, random: np.random.Generator
) -> NeuralPolicy:
    """New members: nearly linear, which generalises best, and centred on the actions' clusters."""
    head, widths = policy.head, tuple(len(bias) for _, bias in policy.weights[:-1])
    news = [head.new_weights(widths, random) for _ in range(members)]
    if head.components > 1:
        actions = shown.actions[shown.draw(random, 4096), : head.action.reals]
        centres, _ = _clusters(actions, head.components)
        news = [head.centred_on(weights, centres) for weights in news]
    *hidden, last = stacked(news)
    return replace(
        policy, weights=[*((_SMOOTHING * matrix, bias) for matrix, bias in hidden), last]
    )


def _first_codes(shown: Shown, random: np.random.Generator) -> Ints:
    """A latent code for each pair, from clustering the episodes by their mean pair."""
    episodes, codes = shown.pairs.episodes, shown.head.codes
    if codes == 1:
        return np.zeros_like(episodes)
    totals = np.add.reduceat(shown.features(slice(None)), np.flatnonzero(shown.pairs.opens))
    centres, clusters = _clusters(totals / np.bincount(episodes)[:, None], codes)
    # Codes that are left over share a cluster, so that none goes untrained.
    sharers = -((clusters[episodes] - codes) // len(centres))
    return clusters[episodes] + len(centres) * random.integers(sharers)
