"""What a user's environment may do: change its action, wrap another, or be of the old Gym."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import (
    FlattenObservation,
    StickyAction,
    TimeLimit,
    TransformAction,
    TransformObservation,
)

import trodden
from trodden import MDP, InputError
from trodden.data.making import time_limit
from trodden.neural import BC, GAIL

import worlds


def pushed(in_place):
    def move(place, action, _):
        half = np.multiply(action, 0.5, out=action if in_place else None)
        return place + half, False

    return worlds.world(Box(-9, 9, (1,)), Box(-1, 1, (1,)), lambda _: worlds.point(0), move, 8)


def test_an_action_that_is_scaled_in_place_changes_no_recording_or_fit():
    push = worlds.point(0.8)
    demos = trodden.record(pushed(True), lambda _: push, 2)
    assert demos.states.values[:9, 0] == pytest.approx(0.4 * np.arange(9))
    plain, scaled = (
        GAIL(steps=2048, cold=True).fit(demos, pushed(in_place), workers=1).policy.weights
        for in_place in (False, True)
    )
    np.testing.assert_equal(scaled, plain)


def lake(slippery=False):
    return gymnasium.make("FrozenLake-v1", is_slippery=slippery)


def renumbered(env):
    turned = TransformAction(env, lambda action: (action + 1) % 4, Discrete(4))
    return TransformObservation(turned, lambda state: (state + 5) % 16, Discrete(16))


def test_an_mdp_has_the_states_and_actions_that_the_wrappers_show():
    env = renumbered(lake())
    downs_and_rights = {0: 1, 4: 1, 8: 2, 9: 1, 13: 2, 14: 2}
    demos = trodden.record(env, lambda seen: downs_and_rights[(seen - 5) % 16] - 1, 20)
    world = MDP.from_env(env, discount=0.9)
    assert world.terminal_states == sorted((state + 5) % 16 for state in (5, 7, 11, 12, 15))
    assert world.dynamics.start[5] == 1
    fit = trodden.CausalIRL(ridge=0.01).fit(demos, world)
    assert trodden.evaluate(fit, env=env, episodes=3, deterministic=True)["return_mean"] == 1
    assert set(fit.sample(3).states.cells()[:1]) == {5}


class Passing(gymnasium.Wrapper):
    def step(self, action):
        return self.env.step(action)


class Turning(gymnasium.Wrapper):
    def step(self, action):
        return self.env.step(3 - action)


class TurningLake(FrozenLakeEnv):
    def step(self, action):
        return super().step(3 - action)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "Taxi-v4"])
def test_a_wrapper_that_changes_no_move_changes_no_mdp(name):
    plain, wrapped = MDP.from_env(name), MDP.from_env(Passing(gymnasium.make(name)))
    assert (plain.dynamics.transitions != wrapped.dynamics.transitions).nnz == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Turning(lake(slippery=True)), r"with Turning, .* \(action \d led from state"),
        (TurningLake, "with TurningLake"),
        (lambda: StickyAction(lake(slippery=True), 0.1), "with StickyAction"),
        (lambda: FlattenObservation(lake()), "its observations are not the table's states"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "with fickle_passenger"),
    ],
)
def test_an_environment_that_leaves_its_table_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        MDP.from_env(make())


def test_the_least_of_nested_time_limits_counts():
    for inner, outer in ((30, 90), (90, 30)):
        assert time_limit(TimeLimit(gymnasium.make("Pendulum-v1", inner), outer)) == 30
    env = TimeLimit(gymnasium.make("Pendulum-v1", 30), 90)
    demos = trodden.record(env, lambda _: worlds.point(0), 2)
    arrays = {
        "observations": demos.states.values[demos.actions.filled],
        "actions": demos.actions.values[demos.actions.filled],
    }
    assert trodden.inspect(arrays, env)["episodes"] == 2


class New(gymnasium.Env):
    observation_space, action_space = Box(-1, 1, (2,)), Discrete(2)

    def reset(self, *, seed=None, options=None):
        return worlds.point(0, 0), {}

    def step(self, action):
        return worlds.point(0, 1), 0.0, True, False, {}


class WithoutSeed(New):
    def reset(self):
        return worlds.point(0, 0)


class WithoutInfo(New):
    def reset(self, *, seed=None, options=None):
        return worlds.point(0, 0)


class WithDone(New):
    def step(self, action):
        return worlds.point(0, 1), 0.0, True, {}


@pytest.fixture(scope="module")
def demos():
    return trodden.record(New, lambda _: 1, 3)


@pytest.fixture(scope="module")
def clone(demos):
    return BC(steps=1).fit(demos, New)


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("old", [WithoutSeed, WithoutInfo, WithDone])
def test_the_old_gym_api_is_an_input_error(old, wrapped, demos, clone):
    env = TimeLimit(old(), 5) if wrapped else old()
    for use in (
        lambda: trodden.evaluate(clone, env=env),
        lambda: clone.sample(1, env=env),
        lambda: GAIL(steps=64, cold=True).fit(demos, env, workers=1),
    ):
        with pytest.raises(InputError, match=r"old Gym .* must return \(observation, info\)"):
            use()


def test_an_environments_own_error_is_left_as_it_is():
    class Faulty(New):
        def step(self, action):
            _, _ = [action]

    with pytest.raises(ValueError, match="not enough values") as raised:
        trodden.record(TimeLimit(Faulty(), 5), lambda _: 0)
    assert not isinstance(raised.value, InputError)
