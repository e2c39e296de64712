"""Hard control from little data: the study, the choice of learner, and unlabeled episodes."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest

import trodden
from trodden.envs.endings import ending_rates
from trodden.envs.pairs import Pairs
from trodden.envs.rollouts import spaces_of
from trodden.experiments import mujoco
from trodden.neural import BC, MCTEIL, Discriminator, OffPolicy, segments, verdict
from trodden.tasks import MultiGoalExpert, NetworkExpert

import worlds

pytestmark = pytest.mark.filterwarnings("ignore:.*out of date")
CHEETAH = "HalfCheetah-v4"


@pytest.fixture(scope="module")
def experts(data):
    return data / "mujoco_experts"


@pytest.mark.parametrize("task", ["Hopper", "Ant"])
def test_an_expert_repeats_its_recorded_actions(experts, task):
    file, expert = np.load(experts / f"demos_{task}-v4.npz"), experts / f"policy_{task}.npz"
    np.testing.assert_allclose(
        NetworkExpert(expert, noise=0)(file["observations"]), file["actions"], atol=1e-4
    )


def test_long_episodes_get_the_off_policy_learner_and_it_soon_runs_well(experts):
    demos = mujoco.Expert.find(experts, "HalfCheetah").demonstrations(4, 0)
    updates = []
    fit = MCTEIL(steps=25_000).fit(demos, CHEETAH, callback=updates.append)
    assert (fit.facts["learner"], fit.facts["decisions"]) == ("off-policy", 200)
    # The learner's own policy: this early, the fit may keep a lucky clone that is slower.
    assert mujoco.mean_return(updates[-1].policy, "HalfCheetah", 1) > 3500  # of about 4,100
    assert fit.policy.head.jitter == 0


def test_a_demonstrators_falls_are_not_copied(experts):
    """Hopper's expert sometimes falls. The waiting world's is meant to end, but once runs out."""

    def rates(demos, env):
        pairs = Pairs.of(demos, *spaces_of(env), "")
        ended = demos.true_lengths < demos.true_lengths.max()
        assert 0 < ended.sum() < len(demos)
        return ending_rates(pairs, ended, env, np.random.default_rng(0))

    hops = trodden.record("Hopper-v4", NetworkExpert(experts / "policy_Hopper.npz", noise=1.3), 6)
    assert rates(hops, trodden.data.making.make("Hopper-v4")) == (0, 0)
    starts = iter(range(100))
    waits = trodden.record(
        worlds.waiting, lambda t: worlds.WAIT if next(starts) < 20 else worlds.wait_twice(t), 6
    )
    assert rates(waits, worlds.waiting())[0] > 0.1


def test_the_off_policy_learner_ends_when_the_demonstrator_does():
    shown = trodden.record(worlds.waiting, worlds.wait_twice, 20)
    fit = MCTEIL(learner="off-policy", steps=10_000, cold=True).fit(shown, worlds.waiting)
    assert trodden.evaluate(fit, env=worlds.waiting)["length_mean"] == pytest.approx(3, abs=0.3)


def test_resuming_keeps_the_replay_buffer_and_the_fallbacks(tmp_path):
    env, path = "trodden/MultiGoal-v0", tmp_path / "checkpoint"
    demos = trodden.record(env, MultiGoalExpert(), 8)
    method = MCTEIL(learner=OffPolicy(updates=2), steps=2560, cold=True)

    def held_after(steps):
        def stop(update):
            if update.steps == steps:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            method.fit(demos, env, checkpoint=path, resume=True, callback=stop)
        return trodden.data.archive.read_archive(path)["training"]

    first, second = held_after(1024), held_after(2048)
    assert (len(first["replay"][0]), len(second["replay"][0])) == (64, 128)
    assert (second["replay"][0][:64] == first["replay"][0]).all()
    assert [steps for steps, *_ in held_after(2304)["earlier"]] == [1280, 1536, 1792, 2048, 2304]


def test_the_study_resumes_takes_own_demonstrations_and_lists_what_is_missing(experts, cli):
    Path("own").mkdir()
    shutil.copy(experts / "policy_Reacher.npz", "own")
    shutil.copy(experts / "demos_HalfCheetah-v4.npz", "own")
    command = "reproduce mujoco --experts own -o out --seeds 1 --steps 1024 --json --tasks"
    first = cli(command, "reacher --only bc --demonstrations 4").json["runs"]
    assert 0.7 < first[0]["score"] < first[0]["demonstrator_score"] < 1.01
    assert first[0] in cli(command, "Reacher-v4 --only bc,gail --demonstrations 4").json["runs"]
    runs = cli(command, "halfcheetah --only bc --demonstrations 2,4").json["runs"]
    assert (runs[0]["task"], runs[0]["demonstrations"]) == ("HalfCheetah", 2)
    assert len(runs) == len(pd.read_csv("out/runs.csv")) == 3
    assert (
        "4 demonstrations, any task: soft GAIL, InfoGAIL, MCTEIL"
        in Path("out/report.html").read_text()
    )
    shutil.copy(experts / "policy_Hopper.npz", "own/policy_Reacher.npz")  # another expert
    assert len(cli(command, "halfcheetah --only bc --demonstrations 2").json["runs"]) == 1
    for words, message in [
        ("hopper", "own has neither policy_Hopper.npz nor"),
        ("halfcheetah", "too few episodes for 4, 11"),
        ("halfcheetah --only ppo", "each method must be one of"),
        ("reacher --demonstrations few", "must be a whole number"),
    ]:
        assert message in cli(command, words).err
    assert "needs --experts" in cli("reproduce mujoco").err
    assert "does not apply to the messi study" in cli("reproduce messi --steps 5").err


@pytest.fixture(scope="module")
def logs(experts):
    """One demonstration; and episodes 0 to 2 by the expert, 3 to 8 noisier, 9 to 11 weaker."""
    path = experts / "policy_HalfCheetah.npz"
    calm = NetworkExpert(path, seed=3)
    actors = NetworkExpert(path, seed=1), NetworkExpert(path, noise=2.5), lambda s: 0.5 * calm(s)
    frames = [
        pd.DataFrame(trodden.record(CHEETAH, actor, count, seed=n).to_dict()).eval(
            f"episode = episode + {first}"
        )
        for n, (actor, count, first) in enumerate(zip(actors, (3, 6, 3), (0, 3, 9), strict=True))
    ]
    return trodden.record(CHEETAH, NetworkExpert(path), 1, seed=9), pd.concat(frames)


def test_the_experts_episodes_are_found_and_learned_from(logs, cli):
    one, mixed = logs
    one.save("one.npz")
    mixed[mixed.columns[::-1]].to_csv("logs.csv", index=False)
    run = cli("fit bc one.npz --unlabeled logs.csv --thin 20 --episode-weights w.csv -o m")
    assert "Unlabeled: 12 episodes" in run.out
    weights = pd.read_csv("w.csv").weight.tolist()
    # Trust errs on the side of caution, and here it rests on the 50 steps that thinning drew.
    assert (sum(weights[:3]) >= 2, sum(weights[3:])) == (True, 0)
    assert trodden.load("m").unlabeled_weights == dict(enumerate(weights))
    trusted = trodden.Demonstrations.read(mixed).take(np.flatnonzero(weights))
    alone, labelled, helped = (
        trodden.evaluate(model, trusted)["action_error"]
        for model in (BC(thin=20).fit(one), BC(thin=20).fit(trusted), "m")
    )
    assert helped < (alone + labelled) / 2 < alone  # they help about as their labels would


@pytest.mark.parametrize("rows", ["episode > 2", "episode > 99"])
def test_poor_or_empty_logs_change_nothing(logs, rows):
    one, mixed = logs
    method = BC(thin=20, steps=200)
    alone, given = method.fit(one), method.fit(one, unlabeled=mixed.query(rows))
    np.testing.assert_equal(alone.policy.weights, given.policy.weights)
    assert not any(given.unlabeled_weights.values())


def test_logs_with_other_columns_are_named(logs, cli):
    logs[1].drop(columns="obs_16").to_csv("logs.csv")
    with pytest.raises(trodden.InputError, match=r"logs\.csv has 16 numbers per observation"):
        BC().fit(logs[0], unlabeled="logs.csv")


def test_the_segment_penalty_is_the_double_sum():
    random = np.random.default_rng(0)
    runs, slopes = random.normal(size=(6, 5, 3)), random.normal(size=(3, 1))
    counts = runs.mean(axis=1)
    gaps = [counts[i] - counts[j] for i in range(6) for j in range(6) if i != j]
    squares = np.square(gaps).sum(axis=1)
    similarities = np.exp(-4 * squares / (squares.sum() / 36))
    expected = similarities @ (gaps @ slopes[:, 0]) ** 2 / similarities.sum()
    assert segments.roughness([(slopes, 0)], runs) == pytest.approx(expected, rel=1e-4)


def test_the_segment_penalty_smooths_the_reward_over_the_logs():
    env = "trodden/MultiGoal-v0"
    demos, logs = (trodden.record(env, MultiGoalExpert(), count, seed=count) for count in (4, 40))
    steps = logs.states.values[logs.decided], logs.actions.values[logs.decided]
    method = MCTEIL(steps=10_000, cold=True)
    plain, smooth = (
        replace(method, discriminator=Discriminator(likeness=weight))
        .fit(demos, env, unlabeled=logs)
        .reward(*steps)
        .std()
        for weight in (0, 30)
    )
    assert smooth < plain / 2


def test_random_logs_are_not_trusted_beside_short_demonstrations():
    random, lake = np.random.default_rng(0), "FrozenLake-v1"
    demos = trodden.record(lake, lambda state: 1 + state % 2, 4)
    logs = trodden.record(lake, lambda _: int(random.integers(4)), 20, seed=1)
    assert sum(BC(steps=50).fit(demos, lake, unlabeled=logs).unlabeled_weights.values()) <= 2


def test_logs_bring_neither_their_junk_labels_nor_their_units_of_weight():
    def episodes(count, first, act):
        return pd.DataFrame(
            {
                "episode": first + np.arange(20 * count) // 20,
                "obs_0": (
                    seen := np.random.default_rng(first).choice([-1, 1], 20 * count)
                    + np.arange(20 * count) % 3 / 10
                ),
                "action": act(seen),
            }
        )

    def expert(seen):
        return np.where(seen > 0, "r", "l")

    logs = pd.concat([episodes(6, 10, expert), episodes(2, 20, lambda _: "JUNK")])
    plain, heavy = (
        BC(steps=100).fit(episodes(2, 0, expert), unlabeled=logs.assign(weight=w)) for w in (1, 128)
    )
    assert list(plain.policy.probabilities([0.5])) == ["l", "r"]
    assert sum(plain.unlabeled_weights.values()) >= 3
    np.testing.assert_equal(plain.policy.weights, heavy.policy.weights)


@pytest.mark.parametrize(
    ("trials", "kept"),
    [
        ([(0.23, 0), (0.2, 2)], 1000),  # the clone is nearer, but falls
        ([(0.2, 0.5), (0.21, 0.2), (0.22, 0), (0.9, 3)], 800),
        ([(0.2, 0.1), (0.9, 0), (0.9, 3)], 1000),  # the earlier one never falls, as it stands still
        ([(0.5, 0), (0.2, 0)], 0),
    ],
)
def test_the_policy_that_is_kept_is_near_and_does_not_fail(monkeypatch, trials, kept):
    """Each trial is a distance and its failures. The last is the warm start's."""
    results = iter(
        verdict.Trial(np.full(4, distance), failures, 10) for distance, failures in trials
    )
    monkeypatch.setattr(verdict.Trial, "of", lambda *_: next(results))
    policy, _, facts = verdict.verdict(
        MagicMock(**{"start.calm.return_value": 0}), [(n, n) for n in (1000, 900, 800, 700)]
    )
    assert policy == facts["kept_steps"] == kept


def test_a_missing_mujoco_gives_the_command_that_installs_it():
    program = "import sys, trodden; sys.modules['mujoco'] = None; trodden.record('Hopper-v4', abs)"
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert 'pip install "trodden[mujoco]"' in error.splitlines()[-1]
