"""How well a neural policy predicts recorded decisions."""

from collections.abc import Callable

import numpy as np

from trodden._core.arrays import Floats, Ints, totals_by
from trodden._core.parallel import thread_map
from trodden._core.seeds import generator
from trodden.envs.columns import rows_in
from trodden.envs.pairs import Pairs
from trodden.envs.spaces import Space
from trodden.neural.gates import IMPOSSIBLE, log_sum_exp
from trodden.neural.heads import Mixture, pick
from trodden.neural.policy import NeuralPolicy

DRAWS = 8
_CHUNK = 8192


def _per_pair(
    policy: NeuralPolicy, pairs: Pairs, codes: Ints, measure: Callable[[Mixture, Floats], Floats]
) -> Floats:
    """A function of the policy and the standard action, a few pairs at a time."""
    units = policy.action_units._replace(low=policy.action_space.low, high=policy.action_space.high)

    def part(start: int) -> Floats:
        rows = slice(start, start + _CHUNK)
        mixture = policy.mixture(pairs.observations[rows], codes[rows])
        return measure(mixture, units.standard(pairs.actions[rows]))

    return np.concatenate(thread_map(part, range(0, len(pairs), _CHUNK)), dtype=float)


def _episode_logs(policy: NeuralPolicy, pairs: Pairs) -> Floats:
    """The log-likelihood of each episode under each code."""
    logs = (
        _per_pair(policy, pairs, np.full(len(pairs), code), Mixture.log_probability)
        for code in range(policy.head.codes)
    )
    return np.column_stack([totals_by(pairs.episodes, pairs.weights * each, 0) for each in logs])


def episode_codes(policy: NeuralPolicy, pairs: Pairs) -> Ints:
    """For each pair, the latent code that best explains its episode."""
    if policy.head.codes == 1:
        return np.zeros(len(pairs), dtype=int)
    return _episode_logs(policy, pairs).argmax(axis=1)[pairs.episodes]


def action_errors(policy: NeuralPolicy, pairs: Pairs, codes: Ints) -> dict[str, float]:
    """The error of the deterministic action, and of repeating the last one.

    Real entries give a root mean square, in the user's units. Choices give the share that is wrong.
    """
    predicted = _per_pair(
        policy, pairs, codes, lambda mixture, _: policy.users_actions(mixture.likeliest())
    )
    return _errors(policy.action_space, pairs, predicted)


def _errors(space: Space, pairs: Pairs, predicted: Floats) -> dict[str, float]:
    actions = pairs.actions.clip(space.low, space.high)
    # Thinning keeps each decision's successor, so a repeat is scored on the step after.
    demos = pairs.demos
    repeated = demos.continues[pairs.rows] & np.roll(demos.actions.filled, -1)[pairs.rows]
    if (both := repeated & np.roll(pairs.follows, -1)).any():
        repeated = both
    after = pairs.rows[repeated] + 1
    following = rows_in(space, demos.actions.take(after), demos.origin.take(after), "the model")

    def error(guesses: Floats, actual: Floats, weights: Floats) -> float:
        squares = (np.where(space.discrete, guesses != actual, guesses - actual) ** 2).mean(axis=1)
        mean = np.average(squares, weights=weights) if len(weights) else np.nan
        return float(mean if space.discrete.all() else np.sqrt(mean))

    return {
        "action_error": error(predicted, actions, pairs.weights),
        "repeat_error": error(
            actions[repeated], following.clip(space.low, space.high), pairs.weights[repeated]
        ),
    }


def energy_scores(drawn: Floats, actions: Floats) -> Floats:
    """For each action, from draws along a first axis. It is to numbers what Brier's is to choices.

    It is a proper score which, unlike the likelihood, survives a few overconfident misses.
    """
    misses = np.linalg.norm(drawn - actions, axis=-1)
    spreads = np.linalg.norm(drawn - np.roll(drawn, 1, axis=0), axis=-1)
    return (misses - spreads / 2).mean(axis=0)


def score(policy: NeuralPolicy, pairs: Pairs) -> dict[str, float]:
    """The total log-likelihood, in the user's units; and the rest as means per decision."""
    codes, reals = episode_codes(policy, pairs), policy.head.action.reals

    units = policy.action_units
    bounds = units.standard(np.stack([units.low, units.high]))
    names = "brier", "accuracy", "zero_probability", "energy"

    def in_users_units(actions: Floats) -> Floats:
        features = policy.head.action.features(actions).astype(float)
        features[..., :reals] *= units.scale[units.order[:reals]]
        return features

    def measures(mixture: Mixture, actions: Floats) -> Floats:
        logs = mixture.log_probability(actions)
        brier = accuracy = energy = np.full(len(logs), np.nan)
        if reals:
            noise = policy.head.noise(generator(0), DRAWS, len(logs))  # the same for every model
            drawn = mixture.action(pick(mixture.weights, noise.component), noise)
            energy = energy_scores(in_users_units(drawn.clip(*bounds)), in_users_units(actions))
        else:
            brier = (1 + np.exp(mixture.log_collision())) / 2 - np.exp(logs)
            accuracy = (mixture.chances.argmax(axis=-1) == actions).all(axis=-1)
        impossible = logs < IMPOSSIBLE / 2
        return np.column_stack(
            [brier, accuracy, impossible, energy, logs, policy.users_actions(mixture.likeliest())]
        )

    each, logs, predicted = np.hsplit(_per_pair(policy, pairs, codes, measures), [4, 5])
    means, total = np.average(each, axis=0, weights=pairs.weights), pairs.weights @ logs[:, 0]
    if policy.head.codes > 1:  # an episode's code is unknown
        total = (log_sum_exp(_episode_logs(policy, pairs)) - np.log(policy.head.codes)).sum()
    total -= pairs.weights.sum() * np.log(policy.action_units.scale).sum()
    return {
        "log_likelihood": -np.inf if means[2] else float(total),
        **dict(zip(names, means.tolist(), strict=True)),
        **_errors(policy.action_space, pairs, predicted),
        "decisions": len(pairs),
    }
