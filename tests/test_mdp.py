import gymnasium
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import trodden
from trodden.tasks import GridWorld

from helpers import moves, probabilities, random_world, table

FORK = moves(("s", "left", "G"), ("s", "right", "t"), ("t", "left", "G"))


def test_every_layout_gives_the_same_mdp():
    world = random_world(0, ragged=True, ends=1, successors=5)
    p, phi = world.transitions, world.features
    rows = pd.DataFrame(np.argwhere(p), columns=["state", "action", "next_state"])
    pairs = pd.DataFrame(np.argwhere(world.allowed), columns=["state", "action"])
    pairs[["a", "b", "c"]] = phi[world.allowed]
    for transitions, features in (
        (rows.assign(probability=p[p > 0]), pairs),
        (sparse.csr_array(p.reshape(18, 6)), sparse.csr_matrix(phi.reshape(18, 3))),
        ([sparse.csr_array(p[:, action]) for action in range(3)], phi.reshape(18, 3)),
        (p.tolist(), pairs.to_records(index=False)),
    ):
        fit = trodden.plan(trodden.MDP.read(transitions, features, discount=0.9), world.weights)
        assert probabilities(fit) == pytest.approx(probabilities(world.planned()))
        assert fit.mdp.terminal_states == [5]


def test_defaults():
    assert (trodden.MDP.read(FORK).discount, trodden.MDP.read(FORK, horizon=3).discount) == (
        0.99,
        1,
    )
    assert trodden.MDP.read(FORK).feature_names == ("G", "s", "t")
    assert "Terminal states: G." in trodden.plan(FORK, {}).summary()


def test_use_picks_features_and_other_columns_may_hold_anything():
    features = table("state Name Toll time", ("s", "High St", 1, 2), ("t", None, 3, 4))
    mdp = trodden.MDP.read(FORK, features, use="time, toll")
    fit = trodden.plan(mdp, {"time": 1, "toll": 10})
    assert (mdp.feature_names, fit.weights["TOLL"], fit.reward("t")) == (("time", "Toll"), 10, 34)


def test_terminal_drops_a_state_s_own_moves():
    mdp = trodden.MDP.read(moves(("s", "go", "G"), ("G", "stay", "G")), terminal="G", discount=1)
    assert trodden.plan(mdp, {"G": 3}).policy.value("s") == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": table("state x", ("s", 1))}, "no row for state 't'"),
        (
            {"features": table("state x", ("s", 1), ("t", 1), ("s", 1))},
            "row 2: .*repeats what row 0",
        ),
        (
            {"features": table("state x", ("s", 1), ("t", 1), ("u", 1))},
            "row 2: state 'u' is not in",
        ),
        ({"features": table("state x", ("s", "near"), ("t", "far"))}, "row 0: x is 'near'.*--use"),
        (
            {"features": table("state action x", ("s", "left", 1))},
            "no row for state 's', action 'right'",
        ),
        (
            {"features": table("state action x", ("t", "right", 1))},
            "row 0: state 't' has no action",
        ),
        (
            {"features": table("state action x", ("s", "left", 1), ("t", None, 1))},
            "row 1: action is empty",
        ),
        ({"features": table("state", ("s",))}, "no column of features"),
        ({"features": np.ones((4, 2))}, r"expected the shape \(3, k\)"),
        ({"features": np.array([[1], [np.inf], [1]])}, "row 1: x0 is inf"),
        ({"features": np.ones((3, 2, 1))}, "state 'G' has features for actions"),
        ({"use": ["s", "nowhere"]}, "no feature 'nowhere'"),
        ({"terminal": ["z"]}, "terminal state 'z' is not in"),
        ({"discount": 1.01}, "discount must be a finite number from 0 to 1"),
        ({"horizon": 0}, "horizon must be a whole number"),
        ({"horizon": 10**9}, "past the limit"),
    ],
)
def test_faults(settings, message):
    with pytest.raises(trodden.InputError, match=message):
        trodden.MDP.read(FORK, **settings)


def test_a_misnamed_probability_column_is_not_taken_for_certainty():
    with pytest.raises(trodden.InputError, match="sum to 2"):
        trodden.MDP.read(table("state action next_state p", (0, 0, 0, 0.5), (0, 0, 1, 0.5)))


def test_counted_probabilities_are_the_frequencies():
    demos = [
        [("s", "a"), ("s", "a"), ("s", "b"), ("s", "a"), ("G", None)],
        [("s", "b"), ("G", None)],
    ]
    mdp = trodden.MDP.count(demos)
    assert mdp.terminal_states == ["G"]
    expected = [[0, 0], [1 / 3, 2 / 3], [0.5, 0.5]]
    assert mdp.dynamics.transitions.toarray() == pytest.approx(np.array(expected))


def test_counting_recovers_the_weights():
    world = random_world(0)
    demos = world.planned().sample(500)
    fit = trodden.CausalIRL().fit(demos, trodden.MDP.count(demos, world.features, discount=0.9))
    assert fit.theta == pytest.approx(world.weights, abs=0.03)


def test_counting_never_decides_what_is_allowed():
    demos = [[("s", "a"), ("t", "a"), ("s", "b"), ("s", None)]]
    with pytest.raises(trodden.InputError, match=r"1 state-action pair is .*state 't', action 'b'"):
        trodden.MDP.count(demos)
    allowed = table("state action x", ("s", "a", 1), ("s", "b", 0), ("t", "a", 0))
    assert trodden.plan(trodden.MDP.count(demos, allowed), [0]).policy.probabilities("t") == {
        "a": 1
    }
    with pytest.raises(trodden.InputError, match="state 't', action 'b'"):
        trodden.MDP.count(demos, allowed[:2].pipe(lambda t: pd.concat([t, t.assign(state="t")])))


def test_counting_takes_a_flag_for_an_ending_and_a_cut_for_none():
    rows = table("episode state action terminated", (1, "s", "wait", 0), (1, "s", "quit", 1))
    mdp = trodden.MDP.count(rows)
    assert (mdp.terminal_states, mdp.feature_names) == (["(end)"], ("s",))
    with pytest.raises(trodden.InputError, match="state 't'"):
        trodden.MDP.count(
            table("episode state action truncated", (1, "s", "go", 0), (1, "t", None, 1))
        )


def test_frozen_lake_adds_repeated_outcomes_and_ends_in_holes():
    mdp = trodden.MDP.from_env("FrozenLake-v1")
    assert mdp.terminal_states == [5, 7, 11, 12, 15]
    assert mdp.dynamics.transitions[0, 0] == pytest.approx(2 / 3)
    scores = trodden.evaluate(
        trodden.plan(mdp, {15: 1}, alpha=1e-4), env="FrozenLake-v1", episodes=300
    )
    assert scores["return_mean"] == pytest.approx(0.74, abs=0.07)  # the best within 100 steps


def test_cliff_walking_does_not_go_on_from_its_goal():
    mdp = trodden.MDP.from_env(gymnasium.make("CliffWalking-v1"), np.ones((48, 1)), discount=1)
    fit = trodden.plan(mdp, [-10], entropy="tsallis")
    assert mdp.terminal_states == [47]
    assert trodden.evaluate(fit, env="CliffWalking-v1", episodes=3)["return_mean"] == -13


def test_taxi_is_learned_from_its_own_demonstrations():
    mdp = trodden.MDP.from_env("Taxi-v4", discount=0.9)
    expert = trodden.plan(mdp, dict.fromkeys(mdp.terminal_states, 300), entropy="tsallis")
    fit = trodden.SparseIRL().fit(expert.sample(1000), mdp)
    assert len(mdp.terminal_states) == 4
    assert trodden.evaluate(fit, env="Taxi-v4", episodes=50)["length_mean"] < 20


class Gamble(gymnasium.Env):
    """Either action leads to state 0, and action 1 also ends the episode."""

    def __init__(self):
        self.P = {0: {0: [(1.0, 0, 0, False)], 1: [(1.0, 0, 0, True)]}}


def test_an_ending_in_a_state_that_is_also_in_play_gets_a_state_of_its_own():
    demos = [[(0, 0), (0, 0), (0, 0), (0, 1), (0, None)]] * 50
    fit = trodden.CausalIRL().fit(demos, Gamble())
    assert fit.mdp.terminal_states == ["(end)"]
    assert fit.policy.probabilities(0)[1] == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        ("Blackjack-v1", "no transition table"),
        ("Nowhere-v0", "cannot make"),
        ("a:b:c", "cannot make"),
    ],
)
def test_unsuitable_environments(env, message):
    with pytest.raises(trodden.InputError, match=message):
        trodden.MDP.from_env(env)


def test_a_changed_world_is_planned_afresh_with_the_same_reward():
    dry, icy = GridWorld(5, slip=0), GridWorld(5, slip=0.5)
    fit = trodden.plan(dry.mdp(discount=0.9), dry.weights)
    expected = probabilities(trodden.plan(icy.mdp(discount=0.9), dry.weights))
    reordered = trodden.MDP.read(
        icy.transitions(), dict(reversed(icy.features().items())), discount=0.9
    )
    for world in (icy.transitions(), reordered):
        assert probabilities(fit.on(world)) == pytest.approx(expected)


def test_a_changed_world_remembers_which_states_were_terminal():
    features = pd.DataFrame(np.ndindex(16, 4), columns=["state", "action"]).assign(x=range(64))
    fit = trodden.plan(trodden.MDP.from_env("FrozenLake-v1", features), [0.01])
    for world in (fit.mdp.changed(features=features), "FrozenLake-v1"):
        assert probabilities(fit.on(world)) == pytest.approx(probabilities(fit))


def test_a_changed_world_needs_features_for_what_is_new():
    features = table("state action x", ("s", "left", 1), ("s", "right", 0), ("t", "left", 0))
    fit = trodden.plan(trodden.MDP.read(FORK, features), [1])
    assert fit.on(FORK[1:]).policy.probabilities("s") == {"right": 1}
    with pytest.raises(trodden.InputError, match="no features for state 't', action 'right'"):
        fit.on(pd.concat([FORK, moves(("t", "right", "G"))]))
    with pytest.raises(trodden.InputError, match="state 't' has no transitions"):
        fit.on(FORK[:2])
