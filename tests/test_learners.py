"""Probe tasks with known answers, for each learner and kind of action, under a true reward."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from trodden.neural import PPO, TRPO, OffPolicy, off_policy
from trodden.neural.entropies import SampledShannon, SampledTsallis, Tsallis
from trodden.neural.experience import Experience
from trodden.neural.heads import Head
from trodden.neural.learners import Goal
from trodden.neural.networks import forward
from trodden.neural.on_policy import advantages
from trodden.neural.policy import NO_COMPONENT, next_action
from trodden.neural.replay import Replay
from trodden.neural.units import Layout

COPIES, LENGTH, DISCOUNT = 128, 2, 0.5
BOUNDS = -3.0, 3.0  # without any, an action that does not matter can drift far enough to do harm
LEARNERS = [kind(copies=COPIES, length=LENGTH, minibatch=64, kl=0.03) for kind in (PPO, TRPO)]
LEARNERS += [
    OffPolicy(
        copies=COPIES,
        length=LENGTH,
        updates=8,
        minibatch=128,
        width=32,
        rate=1e-3,
        critic_rate=5e-3,
        restraint=0,
    )
]
REAL = Head(Layout(1), Layout(1), 2, "sparsemax", 1, 0.05)
CHOICE = Head(Layout(1), Layout(0, (2,)), 1, "softmax", 1, 0.05)


@partial(jax.jit, static_argnums=(0, 1, 2))
def update(learner, head, entropy, state, experience, alpha, rewards, absorbing, pace, drawn):
    goal = Goal(head, entropy, alpha, DISCOUNT, rewards, absorbing, 0.0, pace, BOUNDS)
    return learner.update(state, experience, goal, drawn)[0]


def trained(
    seed, learner, head, second, reward, alpha=0.0, entropy=None, ends=False, absorbing=0.0
):
    """Episodes of two steps, seen as -1 or 1 and then as `second(first, action)`."""
    random, head = np.random.default_rng(seed), replace(head, jitter=learner.exploration)
    state = learner.start(head, head.new_weights((32,), random), (32,), False, random)
    replay = learner.replay()
    last = np.full((LENGTH, COPIES), NO_COMPONENT)
    stopped = np.array([[False], [True]]).repeat(COPIES, axis=1)

    def act(seen):
        given = head(state.policy.weights, inputs(seen))
        return next_action(given, last[0], 0.0, head.noise(random, COPIES))[0]

    late = []
    for number in range(150):
        first, again = random.choice([-1.0, 1.0], (2, COPIES))
        opening = act(first)
        seen = np.stack([first, second(first, opening[:, 0])])
        actions = np.stack([opening, act(seen[1])])
        after = inputs(np.stack([seen[1], again]))
        experience = Experience(
            inputs(seen), last, actions, actions.clip(*BOUNDS), after, stopped & ends, stopped
        )
        if replay is not None:
            replay.add(experience)
            experience = replay.sample(random)
        rewards = np.float32(reward(experience.inputs[..., 0], experience.actions[..., 0])).ravel()
        settings = (
            np.float32(alpha),
            rewards,
            np.float32(absorbing),
            np.float32(learner.pace(number / 150)),
        )
        drawn = learner.draw(head, random)
        state = jax.device_get(
            update(learner, head, entropy or Tsallis(), state, experience, *settings, drawn)
        )
        late = [*late[-49:], (state.policy.weights, state.critic.weights)]
    # Steps keep their size at the optimum, so the last one is noisy. A fit averages them too.
    weights, critic = jax.tree.map(lambda *each: np.mean(each, axis=0), *late)

    def policy(seen):
        return head(weights, inputs(np.array(seen)))

    def value(seen):
        given = inputs(np.array(seen))
        if replay is None:
            return forward(critic, head.input.features(given))[0] / (1 - DISCOUNT)
        now = policy(seen)
        return off_policy.value(critic, head, given, now.weights @ now.means, now.chances.ravel())

    return SimpleNamespace(policy=policy, value=value)


def inputs(seen):
    return np.stack([seen, np.zeros_like(seen)], axis=-1).astype(np.float32)


def mean_action(given):
    return given.chances[0, 1] if given.chances.size else given.weights @ given.means[:, 0]


@pytest.fixture
def train(reseed):
    return partial(trained, reseed)


@pytest.fixture(params=LEARNERS, ids=["ppo", "trpo", "off-policy"])
def learner(request):
    return request.param


@pytest.fixture(params=[REAL, CHOICE], ids=["real", "choice"])
def head(request):
    return request.param


def test_advantages_are_the_literal_sums():
    random = np.random.default_rng(0)
    errors, stopped = random.normal(size=(9, 4)), random.random((9, 4)) < 0.3
    expected = np.zeros((9, 4))
    for start, copy in np.ndindex(9, 4):
        for step in range(start, 9):
            expected[start, copy] += 0.7 ** (step - start) * errors[step, copy]
            if stopped[step, copy]:
                break
    np.testing.assert_allclose(advantages(errors, stopped, 0.7), expected, atol=1e-5)


def test_values_are_discounted_and_carry_on_past_a_time_limit(train, learner, head):
    """-1 is followed by -2, which pays -1; 1 by 2, which pays 1. What comes next averages 0."""
    found = train(learner, head, lambda first, _: 2 * first, lambda seen, _: np.trunc(seen / 2))
    assert found.value(2) - found.value(-2) == pytest.approx(2, abs=0.2)
    assert found.value(1) - found.value(-1) == pytest.approx(2 * DISCOUNT, abs=0.2)


@pytest.mark.parametrize("absorbing", [-1.0, 2.0])
def test_a_termination_is_worth_the_absorbing_reward_for_ever(train, learner, head, absorbing):
    found = train(
        learner,
        head,
        lambda first, _: 0 * first,
        lambda seen, _: 0 * seen,
        ends=True,
        absorbing=absorbing,
    )
    assert found.value(0) == pytest.approx(absorbing * DISCOUNT / (1 - DISCOUNT), abs=0.1)
    assert found.value(1) == pytest.approx(absorbing * DISCOUNT**2 / (1 - DISCOUNT), abs=0.1)


def test_the_action_follows_the_observation(train, learner, head):
    found = train(
        learner, head, lambda first, _: -first, lambda seen, action: -abs(action - (seen > 0))
    )
    assert [mean_action(found.policy(seen)) for seen in (-1, 1)] == pytest.approx([0, 1], abs=0.1)


def test_an_action_gets_credit_for_a_later_reward(train, learner, head):
    def reward(seen, _):
        return np.where(abs(seen) == 1, 0, -abs(seen - 4))

    found = train(learner, head, lambda _, action: 3 + action, reward)
    assert mean_action(found.policy(1)) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("entropy", "expected"),
    [(Tsallis(), 0.75), (SampledTsallis(), 0.75), (SampledShannon(), 0.6225)],
)
def test_each_entropy_gives_its_own_optimum(train, learner, entropy, expected):
    """With rewards (0, 0.5) and alpha 1 that is their sparsemax, or their softmax."""
    found = train(
        learner, CHOICE, lambda first, _: -first, lambda _, action: action / 2, 1.0, entropy
    )
    assert mean_action(found.policy(1)) == pytest.approx(expected, abs=0.04)


def test_entropy_is_credited_to_earlier_actions(train, learner):
    """Action 1 leads to a free choice, which is worth 1/4; action 0 to a forced one, worth 0.

    PPO and TRPO learn of the forced choice's penalty only by paying it, so they still slip there
    now and then. The first action must be the best answer to that.
    """

    def reward(seen, action):
        return -2 * action * (seen == 3)

    found = train(
        learner, replace(CHOICE, gate="sparsemax"), lambda _, action: 3 - 6 * action, reward, 1.0
    )
    free, slip = (mean_action(found.policy(seen)) for seen in (-3, 3))
    assert (free, slip) == pytest.approx((0.5, 0), abs=0.15)
    gain = DISCOUNT * (free * (1 - free) - (slip * (1 - slip) - 2 * slip))
    firsts = [mean_action(found.policy(seen)) for seen in (-1, 1)]
    assert np.mean(firsts) == pytest.approx((1 + gain) / 2, abs=0.025)


@pytest.mark.parametrize(("rate", "moves"), [(1e-3, True), (1.0, False)])
def test_ppo_undoes_an_update_that_overturns_the_policy(rate, moves):
    learner, random = LEARNERS[0], np.random.default_rng(0)
    state = learner.start(CHOICE, CHOICE.new_weights((32,), random), (32,), False, random)
    seen, stopped = inputs(np.ones((LENGTH, COPIES))), np.ones((LENGTH, COPIES), bool)
    actions = np.float32(random.integers(2, size=(LENGTH, COPIES, 1)))
    last = np.full((LENGTH, COPIES), NO_COMPONENT)
    experience = Experience(seen, last, actions, actions, seen, ~stopped, stopped)
    settings = np.float32(0), actions.ravel(), np.float32(0), np.float32(1)
    before, drawn = state._replace(rate=np.float32(rate)), learner.draw(CHOICE, random)
    after = update(learner, CHOICE, Tsallis(), before, experience, *settings, drawn)
    old, new = (mean_action(CHOICE(s.policy.weights, seen[0, 0])) for s in (before, after))
    assert (new > old + 0.01) if moves else (new == pytest.approx(old, abs=1e-6))


def test_the_sparse_actor_critic_takes_up_an_action_that_it_had_shut_out(train):
    """A learned reward changes. Here action 1 costs 2 for the first third, and then pays 2."""
    pay = iter([-2] * 50 + [2] * 100)
    head = replace(CHOICE, gate="sparsemax")
    found = train(LEARNERS[-1], head, lambda first, _: -first, lambda _, a: next(pay) * a, 1.0)
    assert [mean_action(found.policy(seen)) for seen in (-1, 1)] == pytest.approx([1, 1], abs=0.01)


def test_the_sparse_actor_critic_keeps_equal_modes_and_drops_a_poor_one(train):
    """Peaks at -1 and 1 pay alike. A third component starts in the valley between them.

    The gate is slow on purpose, so it needs more updates than the other probes to reach 0.
    """
    head, learner = (
        replace(REAL, components=3, floor=0.1),
        replace(
            LEARNERS[-1],
            updates=40,
            rate=OffPolicy.rate,
            restraint=OffPolicy.restraint,
            exploration=0,
        ),
    )
    found = train(learner, head, lambda first, _: -first, lambda _, a: -2 * abs(abs(a) - 1), 0.5)
    given = found.policy(1)
    means, weights = given.means[:, 0], given.weights
    assert [weights[abs(means - peak) < 0.2].sum() for peak in (-1, 1)] == pytest.approx(
        [0.5, 0.5], abs=0.15
    )
    assert not weights[abs(abs(means) - 1) >= 0.2].any()


def numbered_steps(first, steps, copies, stopped=None):
    """Each row holds 100 times its time, plus its copy."""
    names = (100 * np.arange(first, first + steps)[:, None] + np.arange(copies))[..., None]
    stopped = np.zeros((steps, copies), bool) if stopped is None else stopped
    return Experience(names, names, names, names, names + 100, stopped & False, stopped)


def test_the_buffer_keeps_the_latest_steps_and_no_run_crosses_its_seam():
    replay = Replay(capacity=10, span=4, count=500)
    for first in range(0, 24, 4):
        replay.add(numbered_steps(first, 4, 3))
    runs = replay.sample(np.random.default_rng(0)).inputs[..., 0]
    assert (np.diff(runs, axis=0) == 100).all()
    assert set(runs.ravel()) == set(numbered_steps(14, 10, 3).inputs.ravel())
    held = replay.held()
    assert (held.inputs == numbered_steps(14, 10, 3).inputs).all()
    assert held.stopped.tolist() == [[False] * 3] * 9 + [[True] * 3]


def test_returns_over_several_steps_are_the_literal_sums():
    random, keep, span = np.random.default_rng(0), 0.9, 3
    stopped = random.random((8, 5)) < 0.3
    rewards, absorbing, bonuses = random.normal(size=(3, 8, 5))
    steps = numbered_steps(0, 8, 5, stopped)._replace(terminated=stopped & (rewards > 0))
    goal = Goal(REAL, None, 0, keep, rewards.ravel(), absorbing.ravel(), 0, 1)
    found = off_policy.returns(jax.tree.map(jax.numpy.asarray, steps), goal, bonuses.ravel(), span)
    paid = rewards + keep * bonuses * ~steps.terminated
    for row, (start, run) in enumerate(np.ndindex(8, 5)):
        last = next(t for t in range(start, 8) if stopped[t, run] or t in (7, start + span - 1))
        earned = keep ** np.arange(last - start + 1) @ paid[start : last + 1, run]
        onward, ended = keep ** (last - start + 1), steps.terminated[last, run]
        earned += ended * onward * absorbing[last, run] / (1 - keep)
        assert (found.earned[row], found.onward[row]) == pytest.approx(
            (earned, onward * ~ended), abs=1e-5
        )
        assert found.last[row] == last * 5 + run
