"""Behaviour cloning: fitting the policy to the demonstrated pairs, with no simulator."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.progress import task
from trodden.envs.pairs import Pairs
from trodden.neural.anchoring import WORST_LOG
from trodden.neural.attribution import Steps, persistence, some
from trodden.neural.callbacks import Callback, Update
from trodden.neural.clustering import first_codes, first_members
from trodden.neural.heads import Noise
from trodden.neural.policy import NeuralPolicy, next_action
from trodden.neural.scoring import DRAWS, action_errors, energy_scores, episode_codes
from trodden.neural.shown import Shown
from trodden.neural.supervised import ROUND, train

MOST_UPDATES = 20_000
_UNCHECKED_ROUNDS = 10  # with too few decisions to hold any out
_LEAST_DECISIONS = 20
# Separate components must gain this much log-likelihood per decision, or this factor in loss.
_MODES_GAIN, _AS_GOOD = 0.75, 1.1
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


class _Rehearsal(NamedTuple):
    start: NeuralPolicy
    policy: NeuralPolicy  # where training should stop
    checks: list[float]  # the held-out losses up to there


def clone(
    shown: Shown,
    held: Bools,
    most_updates: int,
    random: np.random.Generator,
    members: int = 1,
    callback: Callback | None = None,
) -> Cloned:
    """Finds on held-out episodes how long to train, and then trains that long on all of them."""
    starts, codes = first_members(shown, members, random), first_codes(shown, random)
    start, most = starts[0], max(most_updates // ROUND, 1)
    if held.any():
        tries = [_rehearse(shown, held, codes, each, most, random) for each in starts]
        start, trial, checks = _better(tries, shown, held, codes)
        unseen, rounds = shown.pairs.take(held), len(checks)
        errors = action_errors(trial, unseen, episode_codes(trial, unseen))
        history = {"held_out_loss": np.array(checks)}
        reason = "which is its limit" if rounds == most else "as held-out data advised"
    else:
        rounds, errors, history = min(most, _UNCHECKED_ROUNDS), {}, {}
        reason = "with too few decisions to hold any out"
    losses = []
    with task("Cloning", rounds) as advance:
        for policy, loss in islice(train(shown, codes, start, random), rounds):
            losses.append(loss)
            advance(f"loss {loss:.3f}")
            if callback:
                latest = {name: float(values[len(losses) - 1]) for name, values in history.items()}
                callback(Update(len(losses) * ROUND, {"loss": loss, **latest}, policy))
    return Cloned(
        replace(policy, persistence=persistence(policy, shown)),
        rounds * ROUND,
        f"stopped after {rounds * ROUND:,} updates, {reason}",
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
) -> _Rehearsal:
    """Trains on the pairs that are not held out."""
    rows = some(np.flatnonzero(held))
    steps, noise = Steps.of(shown, codes, rows), start.head.noise(random, DRAWS, len(rows))
    kept = replace(shown, pairs=shown.pairs.reweighted(~held))
    checks: list[float] = []
    with task("Cloning, with data held out") as advance:
        for policy, _ in islice(train(kept, codes, start, random), most):
            losses = _energy_scores(policy, steps, noise)
            checks.append(float(np.average(losses, weights=shown.pairs.weights[rows])))
            advance(f"held-out loss {checks[-1]:.3f}")
            if checks[-1] <= _TOLERANCE * min(checks):
                chosen, rounds = policy, len(checks)
            best = int(np.argmin(checks)) + 1
            if len(checks) > min(rounds + max(10, rounds // 2), best + max(_PATIENCE, best)):
                break
    return _Rehearsal(start, chosen, checks[:rounds])


def _better(tries: list[_Rehearsal], shown: Shown, held: Bools, codes: Ints) -> _Rehearsal:
    """The one whose components are alike, if there is one, unless separate ones clearly gain."""
    if len(tries) == 1:
        return tries[0]
    apart, together = tries
    if min(together.checks) > _AS_GOOD * min(apart.checks):
        return apart
    separate, alike = (_likelihood(each.policy, shown, held, codes) for each in tries)
    return apart if separate > alike + _MODES_GAIN else together


def _likelihood(policy: NeuralPolicy, shown: Shown, held: Bools, codes: Ints) -> float:
    """Per decision. The energy score hardly tells two modes from one that is wide."""
    steps = Steps.of(shown, codes, some(np.flatnonzero(held)))
    mixture = policy.head(policy.weights, steps.inputs)
    logs = mixture.log_probability(steps.actions)
    return float(np.maximum(logs, WORST_LOG * mixture.entries).mean())


def _energy_scores(policy: NeuralPolicy, steps: Steps, noise: Noise) -> Floats:
    head, last = policy.head, steps.last_components(policy.head, policy.weights)
    drawn, _ = next_action(head(policy.weights, steps.inputs), last, policy.persistence, noise)
    return energy_scores(*map(head.action.features, (drawn, steps.actions)))
