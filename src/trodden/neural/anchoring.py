"""What the demonstrations ask of a learner's policy directly, besides through the reward."""

from typing import NamedTuple

from trodden.neural.attribution import Steps
from trodden.neural.compiling import jax, jnp
from trodden.neural.heads import Head, Mixture
from trodden.neural.networks import Array, Weights
from trodden.neural.policy import tilts

_MARGIN, _FIRMNESS, _REVIVAL = 0.1, 0.05, 10.0
_SELDOM = 0.003  # a chance too small for the reward to judge, since it is hardly ever drawn
WORST_LOG = -10.0  # per entry; an action that is less likely still is given up on


class Demonstrated(NamedTuple):
    inputs: Array
    actions: Array
    tilts: Array

    @classmethod
    def of(cls, steps: Steps, head: Head, weights: Weights, persistence: Array) -> "Demonstrated":
        last = steps.last_components(head, weights)
        return cls(steps.inputs, steps.actions, tilts(last, persistence, head.components))


def demonstration_cost(
    head: Head, weights: Weights, visited: Mixture, shown: Demonstrated, anchor: Array
) -> Array:
    """For each row. `visited` is the policy in the learner's own states.

    The anchor keeps what cloning got right. A discriminator is too smooth to judge a precise
    moment, such as when to close a gripper, and would trade it for getting there sooner.
    """
    policy = head(weights, shown.inputs).tilted(shown.tilts)
    cost = -anchor * jnp.maximum(policy.log_probability(shown.actions) / policy.entries, WORST_LOG)
    if head.action.choices and head.gate == "sparsemax":
        lost = losing_cost(policy, policy.chosen(shown.actions))
        cost += _REVIVAL * lost + lingering_cost(visited, _SELDOM)
    return cost


def losing_cost(policy: Mixture, wanted: Array) -> Array:
    """For wanted actions with chance 0, which have no other gradient and so would stay lost."""
    return (jnp.where(policy.chances > 0, 0, -_excess(policy)) * wanted).sum(axis=(-2, -1))


def lingering_cost(policy: Mixture, least: float = 0.0) -> Array:
    """For actions with chance `least` or less that lie near the threshold, and would drift back."""
    near = jnp.where(policy.chances > least, 0, jax.nn.relu(_excess(policy) + _MARGIN))
    return _FIRMNESS * near.sum(axis=(-2, -1))


def _excess(policy: Mixture) -> Array:
    """Each option's score, less the threshold of sparsemax.

    The threshold keeps its gradient, or a cost could move all the scores together, without end.
    """
    threshold = (policy.option_scores - policy.chances).max(axis=-1, keepdims=True)
    return policy.option_scores - threshold
