"""Trust region policy optimisation (Schulman and others, 2015), as in the MCTEIL paper."""

from dataclasses import dataclass

from trodden._core.errors import check_number, check_whole
from trodden.model.registry import register
from trodden.neural.compiling import jax, jnp, optax
from trodden.neural.descent import Trained, moved
from trodden.neural.networks import Array, Weights
from trodden.neural.on_policy import LearnerState, OnPolicy, Samples, Surrogate, divergence


@register("learner", "trpo")
@dataclass(frozen=True, kw_only=True)
class TRPO(OnPolicy):
    """A natural gradient step, shortened until it gains and moves no more than `kl`.

    Attributes:
        damping: Added to the Fisher matrix's diagonal.
        iterations: Of conjugate gradients.
    """

    damping: float = 0.1
    iterations: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("damping", self.damping, 1e-6)
        check_whole("iterations", self.iterations, 1)

    def _step(
        self,
        state: LearnerState,
        surrogate: Surrogate,
        samples: Samples,
        kl: Array,
        minibatches: Array,
    ) -> tuple[Trained, Array, Array, Array]:
        old = state.policy.weights

        def outcome(weights: Weights) -> tuple[Array, Array]:
            log_ratios, gains = surrogate(weights, samples)
            return (jnp.exp(log_ratios) * gains).mean(), divergence(log_ratios)

        # A mixture's KL has no closed form, so the Fisher matrix comes from the draws' scores.
        _, scores = jax.linearize(lambda weights: surrogate(weights, samples)[0], old)
        transposed = jax.linear_transpose(scores, old)

        def fisher(direction: Weights) -> Weights:
            return moved(transposed(scores(direction) / self.rows)[0], direction, self.damping)

        (before, _), gradient = jax.value_and_grad(outcome, has_aux=True)(old)
        direction, _ = jax.scipy.sparse.linalg.cg(fisher, gradient, maxiter=self.iterations)
        full = jnp.sqrt(2 * kl / (optax.tree.vdot(direction, gradient) + 1e-12))

        def unacceptable(trial: tuple[Array, Array, Array]) -> Array:
            share, gain, reached = trial
            return (share > 0) & ~((gain > before) & (reached <= kl))

        def shorter(trial: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            share = jnp.where(trial[0] > 0.01, 0.7 * trial[0], 0)
            return share, *outcome(moved(old, direction, share * full))

        share, gain, reached = jax.lax.while_loop(
            unacceptable, shorter, (jnp.float32(1 / 0.7), before, kl)
        )
        policy = Trained(moved(old, direction, share * full), state.policy.moments)
        return policy, state.rate, -gain, reached
