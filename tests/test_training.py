"""The loop around the learner: rollouts, checkpoints, failures, and the command line."""

import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from gymnasium.envs.functional_jax_env import FunctionalJaxEnv
from gymnasium.experimental.functional import FuncEnv
from gymnasium.spaces import Box, Discrete
from gymnasium.wrappers import TimeLimit, TransformObservation, TransformReward

import trodden
from trodden import InputError
from trodden.neural import MCTEIL, PPO, Discriminator, checkpoints
from trodden.neural.compiled import CompiledStepper
from trodden.neural.hosted import HostStepper
from trodden.neural.workers import collector
from trodden.tasks import MultiGoalExpert

import worlds

ENV = "trodden/MultiGoal-v0"
SHORT = MCTEIL(steps=20 * 1024, cold=True)


@pytest.fixture(scope="module")
def demos():
    return trodden.record(ENV, MultiGoalExpert(), 40)


def interrupt_at(steps):
    def callback(update):
        if update.steps >= steps:
            raise KeyboardInterrupt

    return callback


def interrupted(demos, path, method=SHORT):
    with pytest.raises(KeyboardInterrupt):
        method.fit(demos, ENV, checkpoint=path, callback=interrupt_at(5 * 1024))
    return trodden.load(path)


class Waiting(FuncEnv):
    """`worlds.waiting`, in JAX."""

    observation_space, action_space = Box(0, 20, (1,)), Discrete(2)

    def initial(self, rng, params=None):
        return jnp.zeros(2)

    def transition(self, state, action, rng, params=None):
        return jnp.array([state[0] + 1, action == worlds.FINISH])

    def observation(self, state, rng, params=None):
        return state[:1]

    def reward(self, *given):
        return 0

    def terminal(self, state, rng, params=None):
        return state[1] > 0


def stepper_for(make, policy):
    with collector(make, make(), policy, 2, 20, 1) as copies:
        return type(copies.shares[0][0])


def compiled_waiting():
    return TimeLimit(FunctionalJaxEnv(Waiting()), 20)


@pytest.mark.parametrize(
    ("make", "kind"), [(worlds.waiting, HostStepper), (compiled_waiting, CompiledStepper)]
)
def test_every_row_is_a_real_step_with_its_true_successor(make, kind):
    shown = trodden.record(worlds.waiting, worlds.wait_twice, 2)
    policy, random = MCTEIL(steps=1, cold=True).fit(shown, make).policy, np.random.default_rng(0)
    with collector(make, make(), policy, 8, 3, 400) as copies:
        copies.restart(random, staggered=False)
        batch = copies.collect(policy, 50, random)
    now, then = (
        policy.observation_units.users(x[..., :1])[..., 0].round()
        for x in (batch.inputs, batch.next_inputs)
    )
    assert stepper_for(make, policy) is kind
    assert (then == now + 1).all()
    assert (batch.terminated == (batch.actions[..., 0] == worlds.FINISH)).all()
    assert (batch.stopped == batch.terminated | (then == 3)).all()
    assert (now[1:] == np.where(batch.stopped, 0, then)[:-1]).all()
    assert (batch.stopped & ~batch.terminated).any()


def test_a_wrapper_round_a_jax_environment_is_never_skipped(demos):
    def make():
        return TransformObservation(gymnasium.make(ENV), lambda seen: -seen, None)

    policy = SHORT.fit(demos, ENV).policy
    assert stepper_for(make, policy) is HostStepper
    assert stepper_for(lambda: gymnasium.make(ENV), policy) is CompiledStepper


def test_the_environments_reward_never_reaches_training(demos):
    fits = [
        SHORT.fit(demos, lambda sign=sign: TransformReward(gymnasium.make(ENV), lambda r: sign * r))
        for sign in (1, np.nan)
    ]
    np.testing.assert_equal(*(fit.policy.weights for fit in fits))


def test_one_environment_is_copied_but_a_function_must_make_new_ones():
    env, shown = worlds.waiting(), trodden.record(worlds.waiting, worlds.wait_twice, 2)
    assert MCTEIL(steps=1).fit(shown, env).converged
    with pytest.raises(InputError, match="a new World each time"):
        MCTEIL(steps=1).fit(shown, lambda: env)
    with pytest.raises(InputError, match="needs an environment"):
        MCTEIL().fit(shown)


@pytest.mark.parametrize("cold", [True, False])
def test_resuming_goes_on_from_the_last_update(demos, tmp_path, cold):
    path, method, seen = tmp_path / "checkpoint", replace(SHORT, cold=cold), []
    part = interrupted(demos, path, method)
    assert (part.steps, part.converged) == (5 * 1024, False)
    fit = method.fit(demos, ENV, checkpoint=path, resume=True, callback=seen.append)
    assert [update.steps for update in seen] == list(range(6 * 1024, 21 * 1024, 1024))
    assert (fit.history["distance"][:5] == part.history["distance"]).all()
    assert fit.seconds > part.seconds
    assert ("warm_start_distance" in fit.facts) != cold
    whole = method.fit(demos, ENV)
    assert fit.history["discriminator_loss"][5] == pytest.approx(
        whole.history["discriminator_loss"][5], abs=0.25
    )
    assert (
        method.fit(demos, ENV, checkpoint=path, resume=True).seconds == fit.seconds
    )  # done already


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"method": replace(SHORT, alpha=0.2)}, "alpha"),
        ({"method": replace(SHORT, learner=PPO(epochs=3))}, "learner"),
        ({"method": trodden.neural.GAIL()}, "the method"),
        ({"seed": 1}, "seed"),
        ({"episodes": 39}, "the demonstrations"),
        ({"env": lambda: gymnasium.make(ENV, goals=5)}, "the environment"),
    ],
)
def test_resuming_refuses_any_change(demos, tmp_path, change, name):
    path, given = (
        tmp_path / "checkpoint",
        {"method": SHORT, "episodes": 40, "env": ENV, "seed": 0} | change,
    )
    interrupted(demos, path)
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"a change in {name};"):
        given["method"].fit(
            demos.take(slice(given["episodes"])),
            given["env"],
            seed=given["seed"],
            checkpoint=path,
            resume=True,
        )
    assert path.read_bytes() == before


def test_a_fresh_start_does_not_write_over_long_work(demos, tmp_path, monkeypatch):
    interrupted(demos, tmp_path / "checkpoint")
    monkeypatch.setattr(checkpoints, "_LITTLE_WORK", 0)
    with pytest.raises(InputError, match="unfinished fit; go on with --resume"):
        SHORT.fit(demos, ENV, checkpoint=tmp_path / "checkpoint")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_process_resumes(demos, cli, tmp_path, stop):
    demos.save("demos.npz")
    command = f"fit mcteil demos.npz --env {ENV} --cold --steps 200000 -o model.trodden"
    program = (
        "import trodden.neural.checkpoints as c, trodden.cli; c.EVERY = 0.1; trodden.cli.run()"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", program, *command.split()], stderr=subprocess.PIPE
    )
    checkpoint = tmp_path / "model.trodden.checkpoint"
    while process.poll() is None and not (checkpoint.exists() and trodden.load(checkpoint).steps):
        time.sleep(0.02)
    process.send_signal(stop)
    assert (b"add --resume" in process.communicate()[1]) == (stop == signal.SIGINT)
    part = trodden.load(checkpoint)
    assert "a change in seed" in cli(command, "--resume --seed 1").err
    assert cli(command, "--resume --json").json["steps"] == 195 * 1024
    history = trodden.load("model.trodden").history["distance"]
    assert (history[: part.steps // 1024] == part.history["distance"]).all()
    assert not checkpoint.exists()
    assert cli(command, "--resume --alpha 1").status == 2


def test_a_nan_from_the_environment_keeps_the_last_good_model(demos, cli, monkeypatch):
    steps = iter(range(10**9))

    def spoiled():
        return TransformObservation(
            gymnasium.make(ENV), lambda seen: seen * [1, np.nan if next(steps) > 4000 else 1], None
        )

    monkeypatch.setitem(
        gymnasium.registry,
        "Spoiled-v0",
        gymnasium.envs.registration.EnvSpec("Spoiled-v0", spoiled, disable_env_checker=True),
    )
    demos.save("demos.csv")
    run = cli("fit mcteil demos.csv --env Spoiled-v0 --cold --workers 1 -o model.trodden --json")
    assert (run.status, run.json["converged"], run.json["steps"]) == (3, False, 3 * 1024)
    assert "in Spoiled-v0, observation 1 is nan" in run.json["message"]
    assert np.isfinite(trodden.load("model.trodden").policy.actor()([0, 0])).all()
    assert (
        "is left as it was"
        in cli("fit mcteil demos.csv --env Spoiled-v0 --cold --ends cut -o model.trodden").err
    )
    assert trodden.load("model.trodden").steps == 3 * 1024


@dataclass(frozen=True, kw_only=True)
class Spoiling(Discriminator):
    """From half way, it pays the opposite times a factor."""

    factor: float

    def pay(self, state, player, batch):
        payment, factor = (
            super().pay(state, player, batch),
            jnp.where(player.done > 0.5, self.factor, 1),
        )
        return payment._replace(rewards=payment.rewards * factor)


def test_a_nan_in_training_keeps_the_last_good_model(demos):
    fit = replace(SHORT, discriminator=Spoiling(factor=float("inf"))).fit(demos, ENV)
    assert (fit.converged, fit.steps) == (False, 10 * 1024)
    assert "no longer a finite number" in fit.message
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(fit.policy.weights))


def test_a_fit_that_ends_further_away_says_so_and_keeps_its_warm_start(demos):
    fit = MCTEIL(steps=100_000, anchor=0, discriminator=Spoiling(factor=-1.0)).fit(demos, ENV)
    assert "further from the demonstrations than its warm start, which is kept" in fit.summary()
    assert fit.facts["distance"] > 1.5 * fit.facts["warm_start_distance"]
    assert trodden.evaluate(fit, env=ENV)["return_mean"] > 1100


def test_from_demonstrations_to_samples_and_scores(demos, cli):
    demos.save("demos.npz")
    fit = cli(
        f"fit infogail demos.npz --env {ENV} --steps 2048 --codes 2 --thin 2 -o m.trodden --json"
    ).json
    assert (fit["method"], fit["steps"], fit["decisions"], fit["converged"]) == (
        "infogail",
        2048,
        400,
        True,
    )
    assert cli("sample m.trodden --episodes 3 --code 1 -o more.csv --json").json["decisions"] == 60
    scores = cli(
        f"evaluate m.trodden more.csv --env {ENV} --episodes 4 --deterministic --json"
    ).json
    assert (scores["decisions"], scores["brier"], len(scores["goal_shares"])) == (60, None, 4)
    assert "goal shares" in cli(f"evaluate m.trodden --env {ENV} --episodes 4").out
    for command, message in {
        "predict m.trodden": "no table of states and actions",
        "sample m.trodden --episodes 1 --start 3 -o x.csv": "--start does not apply",
        "fit bc demos.npz --cold": "--cold does not apply to bc",
        "fit mcteil demos.npz --ridge 1": "--ridge does not apply to mcteil",
        "fit mcteil demos.npz --mdp demos.npz": "--mdp does not apply to mcteil",
        "fit causal demos.npz --steps 5": "--steps does not apply to causal",
        f"fit mcteil demos.npz --env {ENV} --resume": "which -o gives",
        f"fit gail demos.npz --env {ENV} --components 0": "components must be",
        "fit mcteil demos.npz --env Absent-v0": "cannot make the environment",
        "fit mcteil demos.npz --env CartPole-v1": "but CartPole-v1 has 4",
    }.items():
        run = cli(command)
        assert (run.status, message in run.err) == (2, True), run.err


def test_a_model_never_imports_the_module_that_it_names(demos, tmp_path):
    replace(SHORT.fit(demos, ENV), env="antigravity:Thing-v0").save(tmp_path / "model.trodden")
    with pytest.raises(InputError, match="name the environment"):
        trodden.load(tmp_path / "model.trodden").sample(1)


def test_a_neural_model_of_format_1_still_opens():
    fit = trodden.load(Path(__file__).parent / "models" / "format_1_neural.trodden")
    action = fit.policy.actor(deterministic=True, code=1)({"clock": 1, "place": [0.5, -0.5]})
    assert (action["grip"], action["push"].tolist()) == (
        4,
        pytest.approx([1.502756, -1.501328], abs=1e-5),
    )
    assert (fit.method.codes, fit.steps) == (2, 2048)


def test_the_demo_leaves_its_demonstrations_and_paths(cli, tmp_path):
    scores = cli("demo multi-goal -o out --json").json["scores"]
    assert scores["mcteil"]["reachability"] == 4
    assert np.load("out/demos.npz")["observations"].shape == (6000, 2)
    assert (tmp_path / "out/report.html").read_text().count("data:image/png") == 3


class Eastwards:
    def fit(self, demonstrations, env, seed):
        return lambda position: worlds.point(0.1, -position[1])


def test_a_study_takes_a_users_own_methods(tmp_path):
    own = {"=east": Eastwards(), "short": replace(SHORT, steps=17_000)}
    result = trodden.reproduce("multi-goal", tmp_path, seeds=[3, 4], methods=own, baselines=False)
    runs, curves = (pd.read_csv(tmp_path / name) for name in ("runs.csv", "curves.csv"))
    assert runs[["method", "seed"]].to_numpy().tolist() == [
        ["'=east", 3],
        ["'=east", 4],
        ["short", 3],
        ["short", 4],
    ]
    assert runs.reachability[:2].tolist() == [1, 1]
    assert runs.relative_return[:2].tolist() == pytest.approx([1, 1], abs=0.04)
    assert curves.steps.tolist() == [8192, 16384] * 2
    # Two samples of a half-trained policy, whose difference has a standard error of about 0.025.
    assert curves.relative_return[[1, 3]].tolist() == pytest.approx(
        runs.relative_return[2:].tolist(), abs=0.1
    )
    assert (tmp_path / "overview.png").read_bytes().startswith(b"\x89PNG")
    assert result.page.read_text().count("data:image/png") == 3


def test_ragged_infos_are_no_trouble():
    class Chatty(gymnasium.Wrapper):
        def step(self, action):
            return *self.env.step(action)[:4], {"contacts": np.zeros(self.np_random.integers(4))}

    shown = trodden.record(worlds.waiting, worlds.wait_twice, 2)
    assert MCTEIL(steps=1, cold=True).fit(shown, lambda: Chatty(worlds.waiting())).converged


def test_the_environment_is_never_quietly_another(demos):
    class Rebuilt(trodden.tasks.MultiGoalEnv, gymnasium.utils.EzPickle):
        pass

    class Drifting(trodden.tasks.MultiGoalEnv):
        def step(self, action):
            return super().step(action + 0.01)

    with pytest.raises(InputError, match="a copy would lose any changes"):
        SHORT.fit(demos, TimeLimit(type("Own", (Drifting, Rebuilt), {})(), 20))
    fit = SHORT.fit(demos, lambda: gymnasium.make(ENV, goals=8))
    assert stepper_for(Drifting, fit.policy) is HostStepper
    with pytest.raises(InputError, match="name the environment"):
        fit.sample(1)


def test_a_module_in_the_working_folder_can_hold_the_environment(cli, tmp_path, demos, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(gymnasium.envs.registration, "registry", dict(gymnasium.registry))
    register = "gymnasium.register('Mine-v0', 'trodden.tasks:MultiGoalEnv')"
    (tmp_path / "my_worlds.py").write_text(f"import gymnasium\n{register}\n")
    demos.save("demos.npz")
    assert cli("fit bc demos.npz --steps 50 --env my_worlds:Mine-v0 -o m.trodden").status == 0
    for option, length in (("", 1000), ("--length 1500", 1500)):
        run = cli("evaluate m.trodden --env my_worlds:Mine-v0 --episodes 1 --json", option)
        assert run.json["length_mean"] == length
