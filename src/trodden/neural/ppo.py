"""Proximal policy optimisation (Schulman and others, 2017)."""

from dataclasses import dataclass

from trodden._core.errors import check_number
from trodden.model.registry import register
from trodden.neural.compiling import jax, jnp
from trodden.neural.descent import Trained, rows_of
from trodden.neural.networks import Array, Weights
from trodden.neural.on_policy import LearnerState, OnPolicy, Samples, Surrogate, divergence

_LEAP = 4.0  # times `kl`; an update that moves further is undone


@register("learner", "ppo")
@dataclass(frozen=True, kw_only=True)
class PPO(OnPolicy):
    """Clipped policy gradients, with a rate that adapts so that updates move about `kl`."""

    clip: float = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("clip", self.clip, 0, 1)

    def _step(
        self,
        state: LearnerState,
        surrogate: Surrogate,
        samples: Samples,
        kl: Array,
        minibatches: Array,
    ) -> tuple[Trained, Array, Array, Array]:
        def loss(weights: Weights, rows: Array) -> Array:
            old = rows_of(samples, rows)
            log_ratios, gains = surrogate(weights, old)
            ratios = jnp.exp(log_ratios)
            unclaimed = (ratios.clip(1 - self.clip, 1 + self.clip) - ratios) * old.advantages
            return -(ratios * gains + jnp.minimum(unclaimed, 0)).mean()

        policy, mean_loss = state.policy.descend(loss, minibatches, state.rate)
        reached = divergence(surrogate(policy.weights, samples)[0])
        rate = state.rate * jnp.sqrt(kl / (reached + 1e-12)).clip(0.5, 1.3)
        # The rate grows while a confident policy hardly moves, until one update overturns it.
        leapt = reached > _LEAP * self.kl
        policy = jax.tree.map(lambda old, new: jnp.where(leapt, old, new), state.policy, policy)
        return policy, rate.clip(1e-7, 1e-2), mean_loss, reached
