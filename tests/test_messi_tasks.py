"""The tasks of the MESSI paper, its study and the demo."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import trodden
from trodden.tasks import BlockGrid, Highway, Pit

TASKS = [Highway(), BlockGrid(), Pit()]


def env_id(task):
    return f"trodden/{type(task).__name__}-v0"


@pytest.mark.parametrize("task", TASKS, ids=repr)
def test_the_environment_is_the_mdp(task):
    check_env(gymnasium.make(env_id(task)).unwrapped)
    mdp = trodden.MDP.from_env(env_id(task), task.features(), discount=task.discount)
    ours = task.mdp().dynamics
    assert abs(mdp.dynamics.transitions - ours.transitions).max() < 1e-12
    assert mdp.dynamics.start == pytest.approx(ours.start)
    expert = trodden.plan(mdp, task.weights)
    walks = pd.DataFrame(task.demonstrate(300).to_dict()).dropna()
    returns = walks.state.map(expert.reward).groupby(walks.episode).sum()
    found = trodden.evaluate(expert, env=env_id(task), episodes=300)
    assert found["return_mean"] == pytest.approx(returns.mean(), abs=0.3 * returns.std())


@pytest.mark.parametrize("task", TASKS, ids=repr)
def test_scores_match_dense_value_iteration(task):
    moves, expert = pd.DataFrame(task.transitions()), trodden.plan(task.mdp(), task.weights)
    states, actions = len(task.start), moves.action.max() + 1
    chances = np.zeros((states, actions, states))
    np.add.at(chances, (moves.state, moves.action, moves.next_state), moves.probability)
    rewards = np.array([expert.reward(state) for state in range(states)])[:, None]
    policy = np.array(
        [[expert.policy.probabilities(s).get(a, 0) for a in range(actions)] for s in range(states)]
    )

    def value(choose):
        values = np.zeros(states)
        for _ in range(500):
            values = choose(rewards + task.discount * chances @ values)
        return task.start @ values

    least, most = value(lambda q: q.mean(axis=1)), value(lambda q: q.max(axis=1))
    own = value(lambda q: (policy * q).sum(axis=1))
    assert task.score(expert) == pytest.approx((own - least) / (most - least), abs=1e-5)
    assert task.likeness(expert) == 1


def test_a_mix_has_its_share_of_each_behaviour():
    pile = Highway().pile("mu2", 1000, nu=0.2)
    frame = pd.DataFrame(pile.episodes.to_dict())
    collisions = Highway().features()["collision"][frame.state].reshape(1000, -1).mean(axis=1)
    assert np.mean(pile.behaviours == "expert") == pytest.approx(0.2, abs=0.04)
    assert collisions[pile.behaviours == "expert"].mean() < 0.01
    assert collisions[pile.behaviours == "far"].mean() > 0.2


def test_the_quick_study_writes_every_sweep(tmp_path):
    own = {"mine": trodden.SparseIRL()}
    result = trodden.reproduce("messi", tmp_path, quick=True, seeds=1, methods=own)
    runs, curves = (pd.read_csv(tmp_path / name) for name in ("runs.csv", "curves.csv"))
    assert set(curves.sweep) >= {"iterations", "nu", "u", "lambda0", "theta_max", "eta", "ridge"}
    scores = runs.query("mix in ('mu2', 'none')").groupby("method").likeness.mean()
    assert min(scores["ours"], scores["mine"]) > scores["expert only"]
    assert result.page.read_text().count("<img") == 48
    assert (tmp_path / "overview.png").stat().st_size > 10_000
    # One seed has no interval, and no other seeds to tune on.
    assert "±" not in str(result.table)
    (tuned,) = (row for row in result.table if row["Score"] == "pit: EM, best eta")
    best = curves.query("task == 'pit' and sweep == 'eta'").score.max()
    assert tuned["mu1"] == f"{best:.3f}"


def test_a_study_of_your_own_method_alone(tmp_path):
    own = {"mine": trodden.EtaEM(iterations=3)}
    result = trodden.reproduce("messi", tmp_path, seeds=2, methods=own, baselines=False)
    assert [row["Score"] for row in result.table] == [
        "highway: mine",
        "grid world: mine",
        "pit: mine",
    ]


def test_the_demo_beats_the_one_drive_and_all_the_logs(cli):
    scores = cli("demo unlabeled -o out --json").json["scores"]
    ours = scores.pop("causal with --unlabeled")["score"]
    assert ours > scores["the one drive alone"]["score"] > scores["all logs taken as good"]["score"]
    assert len(trodden.load("out/highway.trodden").unlabeled_weights) == 60
