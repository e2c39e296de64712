"""The updates of behaviour cloning, in rounds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from trodden._core.arrays import Ints
from trodden.neural.anchoring import lingering_cost
from trodden.neural.attribution import Steps, joint_logs, shares
from trodden.neural.compiling import compiled, jax, jnp
from trodden.neural.descent import Trained, blended, rows_of
from trodden.neural.ensembles import merged
from trodden.neural.gates import GATES, log_sum_exp
from trodden.neural.heads import Head, one_hot
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import NeuralPolicy
from trodden.neural.shown import Shown

ROUND, _MINIBATCH, _RATE = 50, 128, 3e-3
_HASTE = 10.0  # the log of the persistence is one number, so it can move this much faster


def train(
    shown: Shown, codes: Ints, start: NeuralPolicy, random: np.random.Generator
) -> Iterator[tuple[NeuralPolicy, float]]:
    """After each round, the running average of the weights, which is steadier than the last.

    The weights of `start` have a first axis over the members of an ensemble.
    """
    average = start.weights, np.float32(0)
    state = Trained.start(average)
    for number in count():
        minibatches = Steps.of(shown, codes, shown.draw(random, ROUND, _MINIBATCH))
        state, loss = _round(start.head, state, minibatches)
        average = blended(average, jax.device_get(state.weights), max(1 / (1 + number / 4), 0.05))
        rise = float(np.expm1(np.clip(_HASTE * average[1], 0, 10)))
        yield replace(start, weights=merged(average[0]), persistence=rise), float(loss)


@compiled(static_argnums=0)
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
