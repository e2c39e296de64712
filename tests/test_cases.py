"""Small inputs of the kinds that break other tools, each with its right answer."""

import numpy as np
import pandas as pd
import pytest

import trodden
from trodden.tasks import GridWorld

from helpers import (
    ENTROPIES,
    METHODS,
    choices,
    moves,
    objective_at,
    one_decision,
    probabilities,
    random_world,
    table,
)

ALL_METHODS = [trodden.CausalIRL, trodden.SparseIRL, trodden.MaxEntIRL]


def near(expected):
    return pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(("rewards", "value"), [([-1, -2], -0.6867), ([-1000, -1001], -999.6867)])
def test_very_negative_rewards(rewards, value):
    policy = trodden.plan(one_decision(r=rewards), [1]).policy
    assert policy.probabilities("s") == near({0: 0.7311, 1: 0.2689})
    assert policy.value("s") == near(value)


@pytest.mark.parametrize("shift", [0, 1e8])
def test_sparsemax(shift):
    policy = trodden.plan(
        one_decision(r=np.add([1, 0.5, -1], shift)), [1], entropy="tsallis"
    ).policy
    assert policy.probabilities("s") == {0: 0.75, 1: 0.25, 2: 0}
    assert policy.value("s") == 1.0625 + shift


def test_the_discount_reaches_every_step():
    mdp = trodden.MDP.read(
        moves(("s", "A", "end"), ("s", "B", "t"), ("t", "on", "end")),
        table("state action r", ("s", "A", 1), ("s", "B", 0), ("t", "on", 1.5)),
        discount=0.5,
    )
    assert trodden.plan(mdp, [1]).policy.probabilities("s")["A"] == near(0.5622)


@pytest.mark.parametrize("method", ALL_METHODS)
def test_demonstrations_and_model_are_on_one_scale(method):
    mdp = trodden.MDP.read(moves((0, "on", 1), (1, "on", 2)), discount=0.5)
    demos, method = [[(0, "on"), (1, "on"), (2, None)]], method(objective="features")
    fit = method.fit(demos, mdp)
    assert fit.converged
    assert fit.occupancy() == pytest.approx({0: 1, 1: 0.5, 2: 0.25})
    point = objective_at(np.array([0.3, -1, 2]), method, demos, mdp)
    assert point.evidence.visits.tolist() == [[1, 0.5, 0]]
    assert point.gradient == pytest.approx(0, abs=1e-14)


@pytest.mark.parametrize("method", ALL_METHODS)
@pytest.mark.parametrize("episodes", [5, 200])
def test_numbering(method, episodes):
    grid = GridWorld(5, slip=0)
    demos = trodden.plan(grid.mdp(), grid.weights).sample(episodes, length=10).to_dict()
    tables = [pd.DataFrame(t) for t in (demos, grid.transitions(), grid.features())]
    names = {s: f"place {n}" for s, n in enumerate(np.random.default_rng(0).permutation(25))}
    renamed = [
        t.assign(**{c: t[c].map(names) for c in ("state", "next_state") if c in t}).sample(
            frac=1, random_state=0
        )
        for t in tables
    ]
    before, after = (method().fit(d, trodden.MDP.read(t, f)) for d, t, f in (tables, renamed))
    assert after.ridge == before.ridge
    for state, name in names.items():
        assert after.policy.probabilities(name) == near(before.policy.probabilities(state))


def test_cycles():
    mdp = trodden.MDP.read(
        moves(("n", "a", "n"), ("n", "b", "n"), ("n", "exit", "out")),
        table("state r", ("n", 1)),
        discount=1,
    )
    policy = trodden.plan(mdp, [-1]).policy
    assert (policy.value("n"), policy.probabilities("n")["exit"]) == near((0.3309, 0.2642))
    for weight in (-0.5, -np.log(2)):
        with pytest.raises(trodden.InputError, match="values diverge"):
            trodden.plan(mdp, [weight])
    fit = trodden.CausalIRL().fit([[("n", "a"), ("n", "b"), ("n", "a"), ("n", "exit")]] * 50, mdp)
    assert fit.policy.probabilities("n")["exit"] == near(0.25)


def test_long_episodes():
    mdp = trodden.MDP.read(moves(("s", "a", "s"), ("s", "b", "s")))
    fit = trodden.CausalIRL().fit([[("s", "a"), ("s", "b")] * 1000], mdp)
    assert fit.log_likelihood == pytest.approx(-1386.294, abs=1e-3)


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_cut_off_episodes(entropy):
    world = random_world(0, discount=0.99)
    whole = pd.DataFrame(world.planned(entropy).sample(50, length=200).to_dict()).dropna()
    pieces = whole.assign(episode=np.arange(len(whole)) // 5).drop(columns="step")
    fits = [METHODS[entropy]().fit(demos, world.mdp) for demos in (whole, pieces)]
    assert fits[1].theta == pytest.approx(fits[0].theta, abs=1e-9)
    assert fits[1].theta == pytest.approx(world.weights, abs=0.05)


@pytest.mark.parametrize("method", ALL_METHODS)
@pytest.mark.parametrize("count", [1, 10, 500])
def test_no_finite_optimum(method, count):
    fit = method().fit(choices(0, count), one_decision(size=[1, 2]))
    assert fit.converged
    assert 0 < fit.weights["size"] < 20
    assert fit.ridge > 0
    assert f"Ridge: {fit.ridge:.3g} (a prior scaled" in fit.summary()


FILES = {
    "demos.csv": "episode,state,action\n1,a,go\n1,b,go\n1,c,\n",
    "mdp.csv": "state,action,next_state,probability\na,go,b,1\na,stay,a,1\nb,go,c,1\n",
    "features.csv": "state,x\na,1\nb,2\n",
}


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (
            "demos.csv",
            "1,b",
            "1,a",
            "demos.csv, row 2: the move from state 'a', action 'go' to state 'a' (row 3) "
            "has probability 0",
        ),
        ("demos.csv", "1,b", "1,q", "demos.csv, row 3: state 'q' is not in mdp.csv"),
        (
            "demos.csv",
            "b,go",
            "b,stay",
            "demos.csv, row 3: action 'stay' is not allowed in state 'b'",
        ),
        (
            "mdp.csv",
            "c,1",
            "c,0.9",
            "mdp.csv, row 4: the probabilities for state 'b', action 'go' sum to 0.9",
        ),
        ("features.csv", "2", "NaN", "features.csv, row 3: x is 'NaN', not a finite number"),
    ],
)
def test_impossible_data(cli, tmp_path, file, old, new, message):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text.replace(old, new) if name == file else text)
    run = cli("fit causal demos.csv --mdp mdp.csv --features features.csv -o m.trodden")
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith(f"error: {message}")
    assert not (tmp_path / "m.trodden").exists()


@pytest.mark.parametrize("method", ALL_METHODS)
@pytest.mark.parametrize(("episodes", "ridge"), [(4, "auto"), (100, "auto"), (4, 2.0)])
@pytest.mark.parametrize("factor", [1000, -1e-9])
def test_units(method, episodes, ridge, factor):
    world = random_world(1, ragged=True)
    demos = world.planned().sample(episodes, length=10)
    before = method(ridge=ridge).fit(demos, world.mdp)
    world.features[..., 1] *= factor
    after = method(ridge=ridge).fit(demos, world.mdp)
    assert after.ridge == before.ridge
    assert probabilities(after) == pytest.approx(probabilities(before), abs=1e-7)
    assert after.theta * [1, factor, 1] == pytest.approx(before.theta, abs=1e-6)


def test_a_reward_at_the_goal():
    mdp = trodden.MDP.read(
        moves(("s", "g", "G"), ("s", "h", "H")), table("state goal", ("s", 0), ("G", 1)), discount=1
    )
    assert trodden.plan(mdp, {"goal": 1}).policy.probabilities("s")["g"] == near(0.7311)


def test_a_forgotten_state(data):
    bus = data / "rust_bus"
    transitions = pd.read_csv(bus / "group4_transitions.csv").query("state != 89")
    with pytest.raises(trodden.InputError, match=r"features.csv, row 180: state 89 .*--terminal"):
        trodden.MDP.read(transitions, bus / "features.csv")
    assert trodden.MDP.read(transitions, bus / "features.csv", terminal=89).terminal_states == [89]


def test_counted_dynamics(data, cli):
    decisions = data / "rust_bus/group4_decisions.csv"
    rows = pd.read_csv(decisions)
    seen = len(rows[rows.episode == rows.episode.shift(-1)].drop_duplicates(["state", "action"]))
    features = ["--features", data / "rust_bus/features.csv"]
    for extra, pairs in ((features, 180), ([], 2 * rows.state.nunique())):
        run = cli("fit causal", decisions, *extra)
        assert run.status == 2
        assert f"{pairs - seen} state-action pairs are never observed" in run.err
        assert "--mdp" in run.err


@pytest.mark.parametrize("entropy", ENTROPIES)
def test_late_entry(entropy):
    world = random_world(2, discount=1, horizon=40)
    late = pd.DataFrame(world.planned(entropy).sample(20_000).to_dict()).query("step >= 30")
    fit = METHODS[entropy]().fit(late, world.mdp)
    assert fit.theta == pytest.approx(world.weights, abs=0.05)
    assert set(fit.sample(5).to_dict()["step"]) == set(range(30, 41))
    with pytest.raises(
        trodden.InputError, match="episode 0 is at step 40, outside the horizon of 40"
    ):
        METHODS[entropy]().fit(late.assign(step=late.step + 1), world.mdp)


def test_repeated_rows():
    mdp = trodden.MDP.read(moves(("a", "go", "b", 1 / 3), ("a", "go", "b", 2 / 3)), discount=1)
    assert trodden.plan(mdp, {"b": 2}).policy.value("a") == pytest.approx(2)
