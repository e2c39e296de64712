"""What only looks like a fault is read as it stands, and a command can be run twice."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import trodden
from trodden import MDP, Demonstrations, Graph, InputError
from trodden.data.decisions import match

LOOP = {"state": ["s"] * 4, "action": list("abcd"), "next_state": ["s"] * 4}
PAIRS = {"state": LOOP["state"], "action": LOOP["action"]}
DIAMOND = {"source": list("AABC"), "target": list("BCDD")}


def episode(**columns):
    return pd.DataFrame({"episode": 1, "state": "s", "action": "a", **columns})


@pytest.mark.parametrize(
    "columns",
    [
        {"length": ["1", "1.200", "2", "3"]},
        {"length": ["0", "1.250", "0", "2.500"]},
        {"length": ["120", "2.375", "45", "3"], "time": ["0.5", "2", "1.25", "4"]},
    ],
)
def test_three_decimals_are_read_where_the_file_shows_that_they_are_decimals(tmp_path, columns):
    pd.DataFrame(DIAMOND | columns).to_csv(tmp_path / "a.csv", index=False)
    assert Graph.read(tmp_path / "a.csv").values[:, 0].tolist() == [*map(float, columns["length"])]


def test_a_decimal_comma_elsewhere_does_not_vouch_for_a_point(tmp_path):
    columns = {"length": ["900", "1.200", "45", "3"], "time": ["0,5", "2", "1,25", "4"]}
    pd.DataFrame(DIAMOND | columns).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(InputError, match=r"row 3: length is 1\.200.*thousands separator"):
        Graph.read(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "columns",
    [
        {"price": [1, -1, -1, 1]},
        {"replacement_cost": [0, -1, 0, -1]},
        {"level_1": [0, 1, 0, 0], "level_2": [0, 0, 1, 0]},
        {"has_id": [0, 1, 1, 0]},
        {"length": [1, 2, 3, 5]},
        {"count": [3, 0, 7, 2]},
    ],
)
def test_codes_indicators_and_amounts_are_features(columns):
    assert MDP.read(LOOP, columns | PAIRS).feature_names == tuple(columns)


def test_feature_arrays_follow_the_value_of_fractional_labels(tmp_path):
    sizes = ["0.5", "1.0", "1.5", "2.0", "10.5"]
    moves = pd.DataFrame({"state": sizes, "action": "a", "next_state": sizes})
    moves.to_csv(tmp_path / "a.csv", index=False)
    for source in (tmp_path / "a.csv", pd.read_csv(tmp_path / "a.csv")):
        fit = trodden.plan(MDP.read(source, np.array(sizes, dtype=float)[:, None]), [1])
        assert [fit.reward(size) for size in sizes] == [*map(float, sizes)]


@pytest.mark.parametrize(
    "column",
    [
        {"miles_per_year": [2252, 1315, 4000, 3100]},
        {"hour_of_day": [22, 23, 0, 1]},
        {"remaining_steps": [4, 3, 2, 1]},
        {"month": [11, 12, 1, 2]},
        {"quarter": [3, 4, 1, 2]},
    ],
)
def test_rates_countdowns_and_a_new_year_are_no_disorder(column):
    assert Demonstrations.read(episode(**column)).steps.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize("months", [[2, 1, 12, 11], [11, 12, 2, 3]])
def test_months_across_a_new_year_must_still_follow_each_other(months):
    with pytest.raises(InputError, match=r"month (goes back|skips)"):
        Demonstrations.read(episode(month=months))


def test_trials_may_be_counted_from_one_within_a_longer_horizon():
    demos = Demonstrations.read(episode(trial=[1, 2, 3]))
    assert match(demos, MDP.read(LOOP, horizon=5)).layers.tolist() == [0, 1, 2]


def test_a_column_that_is_no_flag_is_told_its_way_out():
    with pytest.raises(InputError, match=r"terminal is 2.*--columns terminated=none"):
        Demonstrations.read(rows := episode(terminal=[0, 2, 1]))
    assert Demonstrations.read(rows, columns={"terminated": "none"}).lengths.tolist() == [3]


FLAT = {"observations": np.arange(8.0).reshape(4, 2), "actions": [0, 1, 0, 1]}
FLAT |= {"timeouts": [0, 1, 0, 1]}


@pytest.mark.parametrize(
    "other", [{"path": ["a.hdf5"]}, {"episodes": [2]}, {"infos": {"timeout": [0] * 4}}]
)
def test_a_setting_or_an_info_does_not_rival_the_flags(other):
    assert Demonstrations.read(FLAT | other).lengths.tolist() == [2, 2]


def test_an_array_can_be_denied_its_part():
    arrays = FLAT | {"path_length": [0.1, 0.4, 0.2, 0.3]}
    with pytest.raises(InputError, match="--columns episode_lengths=none"):
        Demonstrations.read(arrays)
    demos = Demonstrations.read(arrays, columns={"episode_lengths": "none"})
    assert demos.lengths.tolist() == [2, 2]


@pytest.mark.parametrize(
    "command",
    [
        "sample m.trodden --episodes 2 -o out.txt",
        "sample m.trodden --episodes 2 -o out",
        "report m.trodden -o out",
        "export m.trodden -o out",
    ],
)
def test_a_command_replaces_what_it_wrote_under_any_name(cli, command):
    trodden.plan(MDP.read(LOOP), [1]).save("m.trodden")
    assert [cli(command).status for _ in range(2)] == [0, 0]


def test_a_wrong_name_for_the_episode_weights_is_refused_before_the_fit(cli):
    episode(step=[0, 1]).to_csv("d.csv", index=False)
    run = cli("fit causal d.csv --unlabeled d.csv --episode-weights w.npz -o m.trodden")
    assert (run.status, run.out, Path("m.trodden").exists()) == (2, "", False)
    assert ".npz is not written" in run.err


def test_parquet_keeps_labels_and_empty_cells(tmp_path):
    rows = {"episode": [7, 7, 2**40], "state": ["x", 3, "é"], "action": [5, None, None]}
    Demonstrations.read(rows).save(tmp_path / "a.parquet")
    found = Demonstrations.read(tmp_path / "a.parquet").to_dict()
    assert [found[name].tolist() for name in rows] == [
        [7, 7, 2**40],
        ["x", "3", "é"],
        rows["action"],
    ]
