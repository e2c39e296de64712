"""Published and reference figures, from each data set's SOURCE.md."""

import numpy as np
import pandas as pd
import pytest

import trodden


@pytest.mark.parametrize(
    ("option", "errors"),
    [
        ("--errors cluster", [1.1502, 0.4843]),
        ("--errors hessian", [1.3513, 0.5538]),
        ("--errors opg", [1.5815, 0.6383]),
    ],
)
def test_rust_s_bus_engines(data, cli, option, errors):
    bus = data / "rust_bus"
    run = cli(
        *("fit causal", bus / "group4_decisions.csv", "--mdp", bus / "group4_transitions.csv"),
        *("--features", bus / "features.csv", "--discount 0.9999 -o bus.trodden --json", option),
    )
    assert (run.status, run.json["converged"], run.json["ridge"]) == (0, True, 0)
    assert run.json["weights"] == pytest.approx({"replace": 10.07494, "mileage": 2.29309}, abs=1e-5)
    assert list(run.json["stderr"].values()) == pytest.approx(errors, abs=1e-4)
    assert run.json["log_likelihood"] == pytest.approx(-163.58428, abs=1e-5)
    assert run.json["decisions"] == 4292


@pytest.fixture(scope="module")
def walks(data):
    return trodden.Demonstrations.read(data / "mouse_labyrinth/walks.csv")


@pytest.fixture(scope="module")
def true_moves(data):
    moves = pd.read_csv(data / "mouse_labyrinth/transitions.csv")
    return moves.query("state != next_state or (state == 0 and action == 3)")


@pytest.mark.parametrize("discount", [0.9, 0.95, 0.99])
@pytest.mark.parametrize(
    ("method", "loss"), [(trodden.CausalIRL, 1.30608), (trodden.SparseIRL, 0.35522)]
)
def test_mouse_labyrinth(data, walks, discount, method, loss):
    maze = trodden.MDP.read(data / "mouse_labyrinth/transitions.csv", discount=discount)
    assert method().fit(walks, maze).to_dict()["loss"] == pytest.approx(loss, abs=1e-4)
    fit = method(ridge=0).fit(walks, maze)
    assert (fit.converged, fit.decisions) == (True, 119_000)
    assert fit.to_dict()["loss"] == pytest.approx(loss, abs=5e-6)
    assert [(u.kind, u.directions, len(u.features)) for u in fit.unlearnable] == [
        ("constant", 1, 127)
    ]
    assert "constant shift" in fit.summary()
    assert fit.theta.sum() == pytest.approx(0, abs=1e-6)
    assert np.isnan(list(fit.stderr.values())).all()
    if method is trodden.CausalIRL and discount != 0.95:
        assert (max(range(63, 127), key=fit.reward) == 116) == (discount == 0.9)


@pytest.mark.parametrize("method", [trodden.CausalIRL, trodden.SparseIRL])
def test_fifty_mouse_decisions_are_about_as_good_as_chance(walks, true_moves, method):
    maze, rows = trodden.MDP.read(true_moves), pd.DataFrame(walks.to_dict())
    held_out = walks.take(slice(120, None))
    options = true_moves.groupby("state").size()[held_out.to_dict()["state"]]
    fits = [method().fit(rows[rows.episode == window][:50], maze) for window in range(1, 120, 10)]
    assert all(fit.converged for fit in fits)
    chance = np.mean((1 - 1 / options) / 2)
    assert np.mean([fit.score(held_out)["brier"] for fit in fits]) <= chance + 0.001


def test_a_walk_that_stays_in_one_corner_is_not_trusted(walks, true_moves):
    window = np.random.default_rng(1083).permutation(238)[0]  # 7 states in 100 steps
    fit = trodden.SparseIRL().fit(pd.DataFrame(walks.take([window]).to_dict())[:100], true_moves)
    assert fit.score(walks)["brier"] < 0.281  # chance scores 0.280


def test_broken_trips_in_borlange_keep_their_destinations(data):
    graph, rows = (
        trodden.Graph.read(data / "borlange/edges.csv"),
        pd.read_csv(data / "borlange/trips.csv"),
    )
    inner = rows.episode.duplicated() & rows.episode.duplicated(keep="last")
    broken = rows[~(inner & (np.random.default_rng(0).random(len(rows)) < 0.1))]
    fit = trodden.CausalIRL().fit(broken, graph, repair=True)
    assert fit.weights["link"] == pytest.approx(-0.411, abs=0.02)
    assert trodden.evaluate(fit, broken, repair=True)["overlap"] == pytest.approx(0.75, abs=0.02)
