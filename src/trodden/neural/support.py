"""Keeping a sparse policy's discrete support right.

An action with chance 0 is never drawn and has no gradient. Left alone, a wrong one drifts back and
a right one stays lost. Neither cost here has any effect on actions that have a chance.
"""

import jax
import jax.numpy as jnp

from trodden.neural.heads import Mixture
from trodden.neural.networks import Array

_MARGIN, _FIRMNESS, _REVIVAL = 0.1, 0.05, 10.0


def support_cost(visited: Mixture, shown: Mixture, shown_actions: Array) -> Array:
    """For each row: ruled-out actions near the threshold, and demonstrated ones below it."""
    near = jnp.where(visited.chances > 0, 0, jax.nn.relu(_excess(visited) + _MARGIN))
    lost = jnp.where(shown.chances > 0, 0, -_excess(shown)) * shown.chosen(shown_actions)
    return (_FIRMNESS * near + _REVIVAL * lost).sum(axis=(-2, -1))


def _excess(policy: Mixture) -> Array:
    threshold = (policy.option_scores - policy.chances).max(axis=-1, keepdims=True)
    return policy.option_scores - jax.lax.stop_gradient(threshold)
