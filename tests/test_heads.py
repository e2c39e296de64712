"""Gates, mixtures and entropies, against quadrature, convex solvers and counting."""

import cvxpy as cp
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, stats

from trodden.model import registry
from trodden.neural.ensembles import merged, stacked
from trodden.neural.gates import GATES
from trodden.neural.heads import Head, Mixture
from trodden.neural.networks import forward, new_weights
from trodden.neural.policy import NO_COMPONENT, next_action
from trodden.neural.units import Layout

ESTIMATES = ("tsallis", "tsallis-sampled", "shannon-sampled")


def estimate(name):
    return registry.lookup("entropy estimate", name)()


def mixture(weights, means, stds):
    none = np.zeros((0, 1))
    return Mixture(np.zeros(len(weights)), *map(np.array, (weights, means, stds)), none, none)


def random_mixture(size, seed):
    random = np.random.default_rng(seed)
    return mixture(
        [0.5, 0.0, 0.3, 0.2], random.normal(size=(4, size)), random.uniform(0.2, 1, (4, size))
    )


def density(given, points):
    each = stats.norm.pdf(points[..., None, :], given.means, given.stds).prod(axis=-1)
    return each @ given.weights


def random_head(reals, choices=(), gate="sparsemax", seed=0):
    head, random = (
        Head(Layout(3), Layout(reals, choices), 4, gate, 1, 0.05),
        np.random.default_rng(seed),
    )
    *hidden, (matrix, bias) = head.new_weights((16,), random)
    weights = [*hidden, (matrix * 100, bias)]
    return head, weights, np.float32([*random.normal(size=3), 0])


@pytest.mark.parametrize("seed", range(3))
def test_theorem_7_in_one_dimension(seed):
    given = random_mixture(1, seed)
    integral, _ = integrate.quad(lambda a: density(given, np.array([a])) ** 2, -12, 12, limit=200)
    assert np.exp(given.log_collision()) == pytest.approx(integral, rel=1e-8)
    assert estimate("tsallis")(given, None) == pytest.approx((1 - integral) / 2, rel=1e-8)


@pytest.mark.parametrize("size", [2, 3])
def test_theorem_7_and_the_density_on_a_grid(size):
    given, ticks = random_mixture(size, size), np.linspace(-7, 7, 101)
    points = np.stack(np.meshgrid(*[ticks] * size), axis=-1).reshape(-1, size)
    values = density(given, points)
    assert np.exp(given.log_collision()) == pytest.approx((values**2).sum() * 0.14**size, rel=1e-6)
    np.testing.assert_allclose(
        np.exp(given.log_probability(points[::97])), values[::97], atol=1e-12
    )


@pytest.mark.parametrize("name", ESTIMATES)
@pytest.mark.parametrize("size", [1, 2, 6, 17, 60])
def test_entropy_has_one_scale_and_useful_gradients_in_any_dimension(name, size):
    """Narrow components, in single precision, with one of them shut out by the gate."""
    means = jnp.asarray(np.random.default_rng(size).normal(size=(3, size)), dtype=jnp.float32)
    none = jnp.zeros((0, 1))

    def entropy(scores, log_std):
        stds = jnp.exp(log_std) * jnp.ones_like(means)
        given = Mixture(scores, GATES["sparsemax"](scores), means, stds, none, none)
        return estimate(name)(given, given.log_probability(means[0] + stds[0]))

    value, (by_score, by_width) = jax.value_and_grad(entropy, (0, 1))(
        jnp.array([0.5, 0, -3]), np.log(0.07)
    )
    assert -3 < value < 0
    assert 0.5 < by_width < 3  # widening pays about the same whatever the size
    assert by_score[0] < -0.005 < 0.005 < by_score[1]  # and so does evening out the gate
    assert by_score[2] == 0


@pytest.mark.parametrize("count", [2, 5, 16, 17, 40])
def test_sparsemax_is_the_projection_onto_the_simplex(count):
    scores, point = np.random.default_rng(count).normal(size=count), cp.Variable(count)
    cp.Problem(
        cp.Minimize(cp.sum_squares(point - scores)), [point >= 0, cp.sum(point) == 1]
    ).solve()
    for array in (scores, jnp.asarray(scores)):
        np.testing.assert_allclose(GATES["sparsemax"](array), point.value, atol=1e-5)


@pytest.mark.parametrize("count", [4, 20])
def test_sparsemax_has_the_right_slope_at_its_uniform_start(count):
    slope = jax.jacobian(GATES["sparsemax"])(jnp.zeros(count))
    np.testing.assert_allclose(slope, np.eye(count) - 1 / count, atol=1e-6)


@pytest.mark.parametrize("gate", GATES)
def test_a_gates_loss_has_the_gradient_that_it_promises(gate):
    scores, target = jnp.array([0.3, -2.0, 0.1, 0.5]), jnp.array([0.0, 1, 0, 0])
    gradient = jax.grad(GATES[gate].loss)(scores, target)
    np.testing.assert_allclose(gradient, GATES[gate](scores) - target, atol=1e-6)


@pytest.mark.parametrize("gate", GATES)
def test_draws_follow_the_density_with_real_numbers_and_choices_together(gate):
    head, weights, inputs = random_head(1, (2, 3), gate)
    given, count = head(weights, inputs), 200_000
    noise = head.noise(np.random.default_rng(1), count)
    actions, _ = next_action(given, np.full(count, NO_COMPONENT), 0.0, noise)
    logs = given.log_probability(actions)
    assert logs.min() > -40
    assert np.exp(logs).mean() == pytest.approx(np.exp(given.log_collision()), rel=0.02)
    for entry, options in ((1, 2), (2, 3)):
        shares = np.bincount(actions[:, entry].astype(int), minlength=3) / count
        np.testing.assert_allclose(shares, given.chances[entry - 1], atol=0.005)
        assert not shares[options:].any()

    def cumulative(points):
        return stats.norm.cdf(points[:, None], given.means[:, 0], given.stds[:, 0]) @ given.weights

    assert stats.kstest(actions[:, 0], cumulative).statistic < 0.005


def test_numpy_and_jax_give_the_same_policy():
    head, weights, inputs = random_head(2, (4,))
    for here, there in zip(head(weights, inputs), jax.jit(head)(weights, inputs), strict=True):
        np.testing.assert_allclose(here, there, atol=1e-5)


def test_a_new_gate_is_uniform_and_its_components_apart():
    head = Head(Layout(3), Layout(2), 4, "sparsemax", 1, 0.1)
    given = head(head.new_weights((64, 64), np.random.default_rng(0)), np.float32([1, -1, 0, 0]))
    np.testing.assert_allclose(given.weights, 0.25, atol=0.01)
    assert np.sort(np.linalg.norm(given.means[:, None] - given.means, axis=-1))[:, 1].min() > 0.7


def test_the_deterministic_action_is_the_likeliest_mean_and_never_the_average():
    given = mixture([0.45, 0.55], [[-1.0], [1.0]], [[0.1], [0.1]])
    assert next_action(given, np.array(0), 100.0, None)[0] == 1


@pytest.mark.parametrize("hidden", [(), (5,), (5, 4, 3)])
def test_a_merged_ensemble_gives_the_mean_of_its_members(hidden):
    random = np.random.default_rng(0)
    members = [
        [(m, b + random.normal(size=b.shape)) for m, b in new_weights([2, *hidden, 3], random, 1)]
        for _ in range(3)
    ]
    inputs = random.normal(size=(4, 2))
    expected = np.mean([forward(member, inputs) for member in members], axis=0)
    np.testing.assert_allclose(forward(merged(stacked(members)), inputs), expected, atol=1e-6)
