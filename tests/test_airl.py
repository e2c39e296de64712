"""Learned rewards, their reuse, and demonstrations without actions."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

import trodden
from trodden import InputError
from trodden.neural import AIRL, BC, GAIL, MCTEIL, InfoGAIL, RewardWrapper, airl, retrain
from trodden.tasks import MazeExpert, maze

import worlds


@pytest.fixture(scope="module")
def demos():
    return trodden.record(maze.ID, MazeExpert(), 30)


@pytest.fixture(scope="module")
def fit(demos):
    return AIRL(steps=150_000).fit(demos, maze.ID)


def success(policy, env):
    return trodden.evaluate(policy, env=env, episodes=20)["success"]


def without_actions(demos):
    return pd.DataFrame(demos.to_dict()).filter(regex="^(?!action)")


def test_the_logit_and_the_potential_after_a_termination():
    assert airl.logit(-2, np.log(0.5), 1) == pytest.approx(-1.3069, abs=1e-4)
    assert airl.shaped(1.0, 3.0, 10.0, np.array([False, True]), 0.9).tolist() == [7, -2]


def test_the_wall_stops_the_old_route():
    assert [success(MazeExpert(), env) for env in (maze.ID, maze.MOVED_ID)] == [1, 0]


def test_exact_planning_under_the_reward_goes_round_the_moved_wall(fit):
    ticks, speeds = np.linspace(-0.975, 0.975, 40), np.linspace(-0.1, 0.1, 5)
    cells = np.stack(np.meshgrid(ticks, ticks, indexing="ij"), axis=-1).reshape(-1, 2)
    reached = [maze.Maze(1).moved(cells, np.array([x, y])) for x in speeds for y in speeds]
    successors = (((np.array(reached) + 0.975) / 0.05).round().clip(0, 39) @ [40, 1]).T.astype(int)
    rewards, values = fit.reward(cells), np.zeros(len(cells))
    for _ in range(300):
        values = rewards + 0.98 * values[successors].max(axis=1)
    places = np.flatnonzero(cells[:, 1] < -0.2)
    for _ in range(maze.STEPS):
        places = successors[places, values[successors[places]].argmax(axis=1)]
    assert (np.linalg.norm(cells[places] - maze.GOAL, axis=1) < maze.REACH).all()


def test_a_saved_reward_trains_a_policy_for_the_moved_wall(fit, cli):
    fit.save("old.trodden")
    run = cli(f"retrain old.trodden --env {maze.MOVED_ID} -o new.trodden")
    assert (run.status, "retrained for" in run.out) == (0, True)
    assert [success(model, maze.MOVED_ID) for model in ("old.trodden", "new.trodden")] == [0, 1]
    assert trodden.load("new.trodden").reward([0.1, 0.2]) == fit.reward([0.1, 0.2])


def test_a_reward_takes_one_step_or_many_and_says_what_it_needs(demos, fit):
    seen, done = demos.states.values[:5], demos.actions.values[:5]
    gail = GAIL(steps=2048, cold=True).fit(demos, maze.ID)
    for reward in (fit.reward, gail.reward):
        each = [reward(*step) for step in zip(seen, done, seen, strict=True)]
        assert reward(seen, done, seen) == pytest.approx(each, abs=1e-5)
    for call, message in [
        (lambda: gail.reward(seen[0]), "depends on the action"),
        (lambda: fit.reward([1, 2, 3]), "must be 2 numbers"),
        (lambda: fit.reward([np.nan, 0]), "not a finite number"),
        (lambda: BC(steps=50).fit(demos).reward, "has no reward"),
        (lambda: retrain(fit, "Pendulum-v1"), "another observation space"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_wrapper_pays_the_reward_of_the_step_just_taken(fit):
    env = gymnasium.make(RewardWrapper(gymnasium.make(maze.MOVED_ID), fit).spec)
    before, _ = env.reset(seed=0)
    for action in np.random.default_rng(0).uniform(-0.1, 0.1, (5, 2)).astype(np.float32):
        after, reward, _, _, info = env.step(action)
        assert (reward, info["original_reward"]) == (fit.reward(before, action, after), 0)
        before = after


def test_the_wrapper_pays_for_the_end_that_the_demonstrator_sought():
    """A reward that is always positive would otherwise make waiting for ever the best plan."""
    shown = trodden.record(worlds.waiting, worlds.wait_twice, 20)

    def totals(fit):
        env = RewardWrapper(worlds.waiting(), fit)
        for waits in range(20):
            env.reset(seed=0)
            rewards = [env.step(action)[1] for action in [worlds.WAIT] * waits + [worlds.FINISH]]
            yield fit.reward.discount ** np.arange(waits + 1) @ rewards

    # A warm start matches at once, so each step pays log 2. Only a cold one tries the other plans.
    warm, cold = (GAIL(steps=20_000, cold=c).fit(shown, worlds.waiting) for c in (False, True))
    assert [*totals(warm)][2] == pytest.approx(np.log(2) / (1 - warm.reward.discount), rel=0.15)
    assert np.argmax([*totals(cold)]) == 2


@pytest.mark.parametrize("method", [MCTEIL, InfoGAIL, AIRL])
def test_states_alone_are_enough(demos, method, tmp_path):
    fit = method(steps=150_000).fit(without_actions(demos), maze.ID)
    assert success(fit, maze.ID) >= 0.9
    assert "no actions" in fit.summary()
    fit.save(tmp_path / "model")
    step = [0, 0.5], None, [0, 0.55]
    assert trodden.load(tmp_path / "model").reward(*step) == fit.reward(*step)


def test_states_alone_from_arrays_thinned_and_with_discrete_actions(cli):
    shown = trodden.record("CartPole-v1", lambda seen: int(seen[2] + seen[3] > 0), 4, length=200)
    ends = np.isin(np.arange(len(shown.steps)), shown.last_rows)
    np.savez("states.npz", observations=shown.states.values, timeouts=ends)
    assert cli("fit gail states.npz --env CartPole-v1 --thin 3 --steps 60000 -o m").status == 0
    assert (
        cli("evaluate m --env CartPole-v1 --episodes 10 --length 200 --json").json["return_mean"]
        > 170
    )
    assert "there are no actions" in cli("fit bc states.npz").err


def test_states_alone_are_saved_and_read_in_both_layouts(demos, tmp_path):
    states = trodden.Demonstrations.read(without_actions(demos))
    states.save(tmp_path / "states.npz")
    split = {"obs": states.states.values, "indices": np.cumsum(states.lengths - 1)[:-1]}
    for read in map(trodden.Demonstrations.read, (tmp_path / "states.npz", split)):
        assert (read.offsets == states.offsets).all()
        assert (read.states.values == states.states.values).all()
        assert not read.actions.filled.any()


def test_a_reward_refuses_a_world_with_other_states():
    fit = AIRL(steps=1, cold=True).fit(
        trodden.record("FrozenLake-v1", lambda _: 1, 3), "FrozenLake-v1"
    )
    for use in (retrain, lambda fit, name: RewardWrapper(gymnasium.make(name), fit)):
        with pytest.raises(InputError, match="another observation space"):
            use(fit, "FrozenLake8x8-v1")


def test_states_alone_need_their_successors(demos):
    with pytest.raises(InputError, match="nor any two steps in a row"):
        GAIL().fit(without_actions(demos).query("step % 2 == 0"), maze.ID)
