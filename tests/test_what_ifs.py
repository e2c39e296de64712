"""A changed world whose new columns the fit never had."""

import numpy as np
import pytest

import trodden

from helpers import choices, moves, table

ENDS = moves(("s", 0, "end"), ("s", 1, "end"))
FEATURES = table("state action x", ("s", 0, 0), ("s", 1, 1))
EDGES = table("source target time", ("o", "a", 1), ("o", "b", 2), ("a", "d", 1), ("b", "d", 1))
TRIPS = [["o", "a", "d"]] * 30 + [["o", "b", "d"]] * 10


def test_a_subsidy_on_an_mdp_needs_its_weight(cli):
    fit = trodden.CausalIRL().fit(choices(10, 30), trodden.MDP.read(ENDS, FEATURES))
    subsidised = FEATURES.assign(subsidy=[1, 0])
    for world in (fit.mdp.changed(features=subsidised), trodden.MDP.read(ENDS, subsidised)):
        with pytest.raises(trodden.InputError, match="no weight for subsidy"):
            fit.on(world)
    fit.save("fit.trodden")
    subsidised.to_csv("new.csv", index=False)
    run = cli("predict fit.trodden --features new.csv --json")
    assert (run.status, "--weights subsidy=" in run.err) == (2, True)
    run = cli(f"predict fit.trodden --features new.csv --json --weights subsidy={np.log(3)}")
    assert run.json["probability"] == pytest.approx([0.5, 0.5])


def test_a_column_that_was_left_out_or_is_all_0_needs_none():
    noted = FEATURES.assign(age=[3, 5], note=["a", "b"])
    fit = trodden.CausalIRL().fit(choices(10, 30), trodden.MDP.read(ENDS, noted, use="x"))
    changed = fit.on(fit.mdp.changed(features=noted.assign(x=[0, 2], toll=0)))
    assert changed.policy.probabilities("s")[1] == pytest.approx(0.9)


def test_a_new_column_of_an_array_needs_its_weight_and_is_saved(tmp_path):
    fit = trodden.CausalIRL().fit(choices(10, 30), trodden.MDP.read(ENDS, np.c_[[0, 0, 0, 1]]))
    world = fit.mdp.changed(features=np.c_[[0, 0, 0, 1], [0, 0, 1, 0]])
    with pytest.raises(trodden.InputError, match="no weight for x1"):
        fit.on(world)
    with pytest.raises(trodden.InputError, match="has a weight for x0"):
        fit.on(world, {"x0": 1, "x1": 1})
    fit.on(world, {"x1": 2}).save(tmp_path / "changed.trodden")
    loaded = trodden.load(tmp_path / "changed.trodden")
    assert loaded.theta == pytest.approx([np.log(3), 2])
    assert np.isnan(loaded.intervals()["x1"]).all()


@pytest.mark.parametrize("use", [None, "time"])
def test_a_toll_on_a_graph_needs_its_weight(cli, use):
    fit = trodden.CausalIRL().fit(TRIPS, trodden.Graph.read(EDGES, use=use))
    fit.save("fit.trodden")
    EDGES.assign(toll=[1, 0, 0, 0]).to_csv("new.csv", index=False)
    asked = "predict fit.trodden --graph new.csv --start o --to d --json"
    run = cli(asked)
    assert (run.status, "no weight for toll" in run.err) == (2, True)
    assert cli(asked, f"--weights toll={-np.log(3)}").json["probability"] == pytest.approx(
        [0.5] * 2
    )
    assert cli(asked, "--weights toll=0").json["probability"] == pytest.approx([0.75, 0.25])


def test_a_toll_that_is_filled_in_on_one_edge_is_not_dropped():
    fit = trodden.CausalIRL().fit(TRIPS, trodden.Graph.read(EDGES))
    with pytest.raises(trodden.InputError, match="toll"):
        fit.on(EDGES.assign(toll=[1, None, None, None]))
    assert fit.on(EDGES.assign(name=list("wxyz"), toll=0)).theta == pytest.approx(fit.theta)


def test_a_feature_that_was_always_0_needs_its_weight_too():
    fit = trodden.CausalIRL().fit(choices(10, 30), trodden.MDP.read(ENDS, FEATURES.assign(toll=0)))
    world = fit.mdp.changed(features=FEATURES.assign(toll=[0, 1]))
    with pytest.raises(trodden.InputError, match="no weight for toll"):
        fit.on(world)
    tolled = fit.on(world, {"toll": -np.log(3)})
    assert (tolled.policy.probabilities("s")[1], tolled.caveats) == (pytest.approx(0.5), ())
