"""Tables that could be taken for something else are read rightly, or refused with the cause."""

import re
import zipfile

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import trodden
from trodden import MDP, Demonstrations, Graph, InputError
from trodden.data.decisions import match

from helpers import table

COIN = {"episode": [2, 1, 3], "state": ["s"] * 3, "action": ["b", "a", "a"]}


def test_counts_multiply_weights_and_are_saved_apart(tmp_path):
    table = COIN | {"n": [3000, 7000, 0], "weight": [0.5, 2, 1]}
    Demonstrations.read(table, columns={"count": "n"}).save(tmp_path / "saved.csv")
    demos = Demonstrations.read(tmp_path / "saved.csv")
    assert demos.counts.tolist() == [7000, 3000, 0]
    assert demos.weights.tolist() == [14000, 1500, 0]
    assert demos.to_dict()["weight"].tolist() == [2, 0.5, 1]
    assert Demonstrations.join([demos.take([1]), COIN]).counts.tolist() == [3000, 1, 1, 1]


def test_counts_and_weights_are_each_optional():
    assert Demonstrations.read(COIN).counts is None
    assert "weight" not in Demonstrations.read(COIN | {"count": [3, 7, 1]}).to_dict()
    weighted = Demonstrations.read(COIN | {"count": [3, 7, 1]}, columns={"weight": "count"})
    assert weighted.counts is None
    assert np.array_equal(weighted.weights, [7, 3, 1])


@pytest.mark.parametrize(("count", "cause"), [(1.5, "not a whole number"), (-1, "below 0")])
def test_a_count_is_a_number_of_repeats(count, cause):
    with pytest.raises(InputError, match=f"row 1: count is .*{cause}"):
        Demonstrations.read(COIN | {"count": [1, count, 1]})


@pytest.fixture
def saved(tmp_path):
    def save(text):
        """A bar stands for a new line."""
        (tmp_path / "a.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
        return tmp_path / "a.csv"

    return save


def test_a_column_can_be_denied_its_part():
    assert Demonstrations.read(COIN | {"count": [3, 7, 1]}, columns={"count": None}).counts is None


# Time under another name

LOOP = table("state action next_state", ("s", "a", "s"), ("s", "b", "s"))


def panel(**columns):
    """Two episodes, in which these columns are the same."""
    rows = len(next(iter(columns.values())))
    one = pd.DataFrame({"state": "s", "action": np.resize(["a", "b", "b"], rows), **columns})
    return pd.concat([one.assign(episode=1), one.assign(episode=2)], ignore_index=True)


@pytest.fixture(params=["frame", "csv"])
def read(request, tmp_path):
    def through(frame, **options):
        if request.param == "csv":
            frame.to_csv(frame := tmp_path / "a.csv", index=False)
        return Demonstrations.read(frame, **options)

    return through


MONTHS = pd.date_range("2019-10-31", periods=6, freq="ME")
CLOCKS = [
    {"year": range(2000, 2006)},
    {"Fiscal Year": range(2000, 2012, 2)},
    {"period": range(1, 7)},
    {"t": range(6)},
    {"frame_index": range(0, 24, 4)},
    {"Time (s)": [0, 0.034, 0.066, 0.1, 0.133, 0.167]},
    {"year": MONTHS.year, "month": MONTHS.month},
    {"date": MONTHS},
    {"timestamp": MONTHS.tz_localize("Europe/Paris")},
    *(
        {"date": MONTHS.strftime(form)}
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y-%m", "%Y%m%d", "%Y%m", "%b %Y")
    ),
    {"period": ["2019Q3", "2019Q4", "2020Q1", "2020Q2", "2020Q3", "2020Q4"]},
    {"time": ["23:58:00", "23:59:00", "00:00:00", "00:01:00", "00:02:00", "00:03:00"]},
]


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_time_column_must_agree_with_the_rows(read, clock):
    rows, name = panel(**clock), re.escape("/".join(clock))
    assert read(rows).steps.tolist() == 2 * [*range(6)]
    for wrong, how in (
        (rows[::-1], "goes back"),
        (rows.iloc[[2, 0, 4, 1, 5, 3]], "goes back"),
        (rows.drop(8), "skips"),
    ):
        with pytest.raises(InputError, match=f"{name} {how} from .* step=none"):
            read(wrong)
        assert read(wrong, columns={"step": "none"}).gaps == 0


def test_the_message_s_advice_gives_the_order_and_the_gaps(saved):
    path = saved("episode,year,state,action|1,2003,s,a|1,2001,s,b|1,2000,s,b")
    with pytest.raises(InputError, match=r"row 3: year goes back from 2003 to 2001.* step=year"):
        Demonstrations.read(path)
    demos = Demonstrations.read(path, columns={"step": "year"})
    assert (demos.to_dict()["action"].tolist(), demos.gaps) == (["b", "b", "a"], 1)


@pytest.mark.parametrize(
    "column",
    [
        {"time": [0.71, 2.3, 0.2, 1.9, 1.25, 0.4]},
        {"time": [3, 1, 2, 2, 5, 1]},
        {"time": [0, 0.71, 3.0, 3.2, 5.1, 6.35]},
        {"travel_time": [6, 5, 4, 3, 2, 1]},
        {"periods_left": [6, 5, 4, 3, 2, 1]},
        {"year": [2000, 2000, 2000, 2001, 2001, 2001]},
        {"year": [2000, 2001, None, 2003, 2004, 2005]},
        {"birth_year": [1970] * 6},
        {"trial": [1, 2, 3, 1, 2, 3]},
        {"period": ["am", "pm"] * 3},
        {"date": MONTHS, "month": MONTHS.month},
        {"step": range(6), "year": [5, 4, 3, 2, 1, 0]},
    ],
)
def test_an_ordinary_column_is_no_clock(read, column):
    assert read(panel(**column)).steps.tolist() == 2 * [*range(6)]


def test_a_trip_s_clock_may_be_uneven_but_not_run_backwards():
    rows = panel(time=[0, 1, 2, 4, 5])
    assert Demonstrations.read(rows, trips=True).gaps == 0
    with pytest.raises(InputError, match="time goes back"):
        Demonstrations.read(rows[::-1], trips=True)


def test_where_periods_start_matters_only_to_a_horizon():
    late, finite = Demonstrations.read(panel(period=range(10, 20))), MDP.read(LOOP, horizon=20)
    assert len(match(late, MDP.read(LOOP))) == 20
    for demos in (late, late.take([1]), Demonstrations.join([COIN, late])):
        with pytest.raises(InputError, match="step 0 of the horizon, but period suggests another"):
            match(demos, finite)
    named = Demonstrations.read(panel(period=range(10, 20)), columns={"step": "period"})
    assert match(named, finite).layers.min() == 10
    whole = panel(year=range(2000, 2020))
    for rows in (panel(period=range(10)), whole, whole[:-3]):
        assert match(Demonstrations.read(rows), finite).layers[:3].tolist() == [0, 1, 2]
    with pytest.raises(InputError, match=r"row 20: .* year suggests another"):
        match(Demonstrations.read(whole.drop(20)), finite)


# Numbers

ROADS = "source,target,length|A,B,{}|A,C,{}|B,D,500|C,D,500"
DIAMOND = table("source target", ("A", "B"), ("A", "C"), ("B", "D"), ("C", "D"))


def test_a_thousands_point_is_not_a_decimal_one(saved):
    trips = 150 * [list("ABD")] + 50 * [list("ACD")]
    fit = trodden.CausalIRL(ridge=0).fit(trips, Graph.read(saved(ROADS.format(900, 1200))))
    assert fit.weights["length"] == pytest.approx(-np.log(3) / 300)
    for text in (
        ROADS.format(900, "1.200"),
        ROADS.format(900, "1.234"),
        ROADS.format(900, "1.000"),
        ROADS.format(900, "1,200").replace(",", ";").replace("1;200", "1,200"),
    ):
        with pytest.raises(InputError, match=r"row 3: length is 1.* thousands separator"):
            Graph.read(saved(text), use="length")
    with pytest.raises(InputError, match=r"row 1: count is 7\.000.* thousands separator"):
        Demonstrations.read(COIN | {"count": ["300", "7.000", "1"]})


@pytest.mark.parametrize(
    "cells", ["900.0 1.200", "900 1.2000", "0.250 1.200", "900.125 1.200", "1500 1.200"]
)
def test_a_point_that_can_only_be_decimal_is_read(saved, cells):
    text = ROADS.format(*cells.split()).replace(",500", ",500.000" if ".125" in cells else ",500")
    assert Graph.read(saved(text)).values[:2, 0].tolist() == [*map(float, cells.split())]


def test_a_sheet_s_own_numbers_have_no_thousands_point(tmp_path):
    DIAMOND.assign(length=[900, 1.234, 500, 500]).to_excel(tmp_path / "a.xlsx")
    assert Graph.read(tmp_path / "a.xlsx").values[1, 0] == 1.234


def as_features(columns):
    moves = {"state": "s", "action": list("abcd"), "next_state": "s"}
    rows = pd.DataFrame(moves).drop(columns="next_state").assign(**columns)
    return pd.DataFrame(moves), rows


@pytest.mark.parametrize(
    "column",
    [{"cost": [2, -1, 3, 4]}, {"reverse_cost": [1, -1, 1, 1]}, {"Time (s)": [0, -99, 3, 4]}],
)
def test_a_marker_is_no_amount(column):
    for use in (None, list(column)):
        with pytest.raises(InputError, match=r"row 1: .* is -\d+ .* looks like a marker"):
            Graph.read(DIAMOND.assign(**column), use=use)
        with pytest.raises(InputError, match=r"row 1: .* looks like a marker"):
            MDP.read(*as_features(column), use=use)


@pytest.mark.parametrize("values", [[2, -9, 3, 4], [0, -999, -3, 4], [2, 9999, 3, 4]])
def test_what_may_be_a_marker_is_a_feature_only_on_request(values):
    with pytest.raises(InputError, match=r"row 1: income is .*missing value.*--use"):
        Graph.read(DIAMOND.assign(income=values))
    with pytest.raises(InputError, match=r"row 1: income is .*missing value.*--use"):
        MDP.read(*as_features({"income": values}))
    assert Graph.read(DIAMOND.assign(income=values), use="income").values[:, 0].tolist() == values


@pytest.mark.parametrize(
    "column",
    [
        {"cost": [-1, 0, 0, -1]},
        {"cost": [-1, -2, 3, 4]},
        {"cost": [-1, 0, 1, 2]},
        {"reward": [-1, -1, -1, 10]},
        {"x": [1, 2, 3, 4]},
        {"time_x": [4, 5, 3, 9]},
        {"x1": [4, 5, 3, 9], "x2": [1, 1, 0, 2]},
        {"v": [30, 50, 30, 70]},
        {"row": [0, 0, 1, 1]},
    ],
)
def test_ordinary_numbers_are_features(column):
    assert Graph.read(DIAMOND.assign(**column)).feature_names == tuple(column)
    assert MDP.read(*as_features(column)).feature_names == tuple(column)


# The role of a column


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ({"time": ["4 min", "5 min", "4 min", "7 min"]}, "row 0: time is '4 min'"),
        ({"time": ["4 minutes", "1 h 5 min", "4min", "4min"]}, "row 0: time is '4 minutes'"),
        ({"road": ["main", "NA", "side", "side"]}, "row 1: road is NA"),
        ({"road": ["main", "side", "side", "?"]}, r"row 3: road is \?"),
        ({"toll": ["free", "free", "free", "2.5"]}, "toll has both numbers and text"),
        ({"time_x": [1, 2, 3, 5], "time_y": [2, 3, 4, 5]}, "time_x may be a coordinate"),
        ({"lanes_no": [1, 2, 2, 1]}, "lanes_no may be an id"),
        ({"index": [0, 1, 0, 1]}, "index may be a row number"),
        ({"Row": [1, 2, 5, 7]}, "Row may be a row number"),
    ],
)
def test_a_column_whose_role_is_in_doubt_is_not_guessed(column, message):
    edges = DIAMOND.assign(length=[1, 2, 2, 4], **column)
    with pytest.raises(InputError, match=f"{message}.*--use"):
        Graph.read(edges)
    with pytest.raises(InputError, match="--use"):
        Graph.read(nx.from_pandas_edgelist(edges, edge_attr=True, create_using=nx.DiGraph))
    assert Graph.read(edges, use="length").feature_names == ("length",)


def test_minus_one_is_a_usual_reward_but_no_usual_attribute_of_a_road():
    assert MDP.read(*as_features({"r": [1, 0.5, -1, 2]})).feature_names == ("r",)
    with pytest.raises(InputError, match=r"row 2: width is -1.*--use"):
        Graph.read(DIAMOND.assign(width=[1, 0.5, -1, 2]))


def test_places_and_classes_that_start_with_a_digit_are_known():
    places = dict.fromkeys(["from_x", "from_y", "x2", "y2", "u", "v"], (1.5, 2, 3, 4))
    graph = Graph.read(DIAMOND.assign(grade=["1st", "2nd", "1st", "3a"], **places))
    assert graph.feature_names == ("grade=2nd", "grade=3a")


@pytest.mark.parametrize("name", ["...1", "Unnamed: 0", "index", "X", "level_0"])
def test_a_row_number_is_never_fitted(name):
    moves, features = as_features({"length": [1, 2, 2, 4]})
    edges = DIAMOND.assign(length=[1, 2, 2, 4])
    for rows, reading, dropped in (
        (edges, Graph.read, ("...1", "Unnamed: 0", "index")),
        (features, lambda rows: MDP.read(moves, rows), ("...1", "Unnamed: 0")),
    ):
        rows.insert(0, name, [1, 2, 3, 4])
        if name in dropped:
            assert reading(rows).feature_names == ("length",)
        else:
            with pytest.raises(InputError, match=f"{name} may be a row number.*--use"):
                reading(rows)


def test_an_undirected_link_goes_both_ways(saved):
    clean = Graph.read(saved("source,target,time|a,b,1|b,c,2|c,a,3|b,a,1"))
    for text in ("a,b,1,False|b,c,2,True|c,a,3,", "a,b,1,0|b,c,2,1|c,a,3,1|b,a,1,0"):
        graph = Graph.read(saved(f"source,target,time,directed|{text}"))
        assert graph.feature_names == ("time",)
        for field in ("tails", "heads", "values", "positions"):
            np.testing.assert_equal(getattr(graph, field), getattr(clean, field))
    named = Graph.read(saved("edge,source,target,directed|7,a,b,no"))
    assert named.names.cells().tolist() == [7, "7 reversed"]
    with pytest.raises(InputError, match=r"row 2: directed is false.* row 4 has none"):
        Graph.read(saved("source,target,directed|a,b,0|b,a,0|b,c,0"))


def test_a_two_way_street_needs_its_way_back(saved):
    with pytest.raises(InputError, match="row 2: oneway says that this edge goes both ways"):
        Graph.read(path := saved("source,target,oneway|a,b,no|b,c,yes"))
    assert len(Graph.read(path, columns={"directed": "oneway"})) == 3
    assert len(Graph.read(path, columns={"directed": "none"})) == 2
    assert len(Graph.read(saved("source,target,oneway|a,b,no|b,a,no|b,c,yes"))) == 3


# Spreadsheet errors

STEPS = [["episode", "state", "action", "terminated", "note"], *([1, "s", "a", 0, "ok"],) * 2]


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("row", "name", "cell"),
    [
        ([1, "s", "#N/A", 0], "action", "C4"),
        (["#N/A"] * 5, "episode", "A4"),
        ([1, "s", "a", "#REF!"], "terminated", "D4"),
        ([1, "#BEZUG!", "a", 0], "state", "B4"),
    ],
)
def test_a_spreadsheet_s_error_is_no_value(tmp_path, saved, row, name, cell):
    with pytest.raises(InputError, match=rf"row 4: {name} \(cell {cell}\) is #.*spreadsheet's"):
        Demonstrations.read(workbook(tmp_path / "a.xlsx", [*STEPS, row]))
    with pytest.raises(InputError, match=f"row 4: {name} is #.*spreadsheet's error"):
        Demonstrations.read(saved("|".join(",".join(map(str, r)) for r in [*STEPS, row])))


def test_a_whole_column_of_errors_does_not_vanish(tmp_path):
    rows = [["source", "target", "time"], ["a", "b", "#DIV/0!"]]
    with pytest.raises(InputError, match=r"time \(cell C2\) is #DIV/0!"):
        Graph.read(workbook(tmp_path / "a.xlsx", rows))
    with pytest.raises(InputError, match="obs_grip is #VALUE!"):
        Demonstrations.read({"episode": [1], "obs_0": [0.5], "obs_grip": ["#VALUE!"]})
    with pytest.raises(InputError, match="a column's name is #REF!"):
        Demonstrations.read(COIN | {"#REF!": [1, 2, 3]})


def test_an_error_in_a_column_that_is_not_read_is_harmless(tmp_path):
    rows = [*STEPS, [1, "s", "a", 0, "#N/A"], [1, "s", "a", 0, "=1+1"]]
    assert len(Demonstrations.read(workbook(tmp_path / "a.xlsx", rows)).steps) == 4


def rewritten(path, **changes):
    """With patterns replaced in the parts whose names end so."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            change = changes.get(name.rpartition("/")[2].removesuffix(".xml"))
            archive.writestr(name, re.sub(*change, text) if change else text)
    return path


def test_a_formula_needs_its_saved_value(tmp_path):
    with pytest.raises(InputError, match=r"episode \(cell A4\) is a formula with no saved value"):
        Demonstrations.read(workbook(tmp_path / "a.xlsx", [*STEPS, ["=A3", "=B3", "=C3"]]))
    path = workbook(tmp_path / "a.xlsx", [["source", "target", "time"], ["a", "b", "=1-1"]])
    for change in ({}, {"sheet1": ("<v ?/>|<v></v>", "<v>0</v>")}):  # as XlsxWriter saves it
        with pytest.raises(InputError, match=r"time \(cell C2\) is a formula with no saved value"):
            Graph.read(rewritten(path, **change))
    computed = rewritten(path, workbook=('fullCalcOnLoad="1"', ""))
    assert Graph.read(computed, use="time").values.tolist() == [[0]]


def test_a_formula_may_give_empty_text(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [*STEPS, [1, "s", '=""']])
    demos = Demonstrations.read(rewritten(path, sheet1=('r="C4"', 'r="C4" t="str"')))
    assert demos.to_dict()["action"].tolist() == ["a", "a", None]


# One id, two spellings


def test_a_whole_number_is_one_id_however_it_is_spelt(saved):
    path = saved("episode,state,action,firm|1,3,0,1e+05|1.0,3.0,0.0,100000|2.0,4,1,7")
    found = Demonstrations.read(path, cluster="firm").to_dict()
    assert [found[name].tolist() for name in ("episode", "state", "action", "firm")] == [
        [1, 1, 2],
        [3, 3, 4],
        [0, 0, 1],
        [100000, 100000, 7],
    ]
    assert len(Graph.read(saved("source,target|1,2.0|1.0,3|2,1")).nodes) == 3
    with pytest.raises(InputError, match="row 3: edge 7 is the name of row 2 too"):
        Graph.read(saved("edge,source,target|7,a,b|7.0,b,a"))
    assert len(Demonstrations.read(saved("episode,state|1.1,s|1.10,s|01,s|1,s"))) == 4


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("1", "1.000"),
        ("1", "1,0"),
        ("1200", "1,200"),
        ("12", "\uff11\uff12"),
        ("Anna", "anna"),
        ("Anna", "Anna\u200b"),
    ],
)
def test_ids_that_may_be_one_are_refused(one, other):
    with pytest.raises(InputError, match=r"row 1: episode .* another spelling"):
        Demonstrations.read(COIN | {"episode": [one, other, other]})
    with pytest.raises(InputError, match=r"row 1: firm .* another spelling"):
        Demonstrations.read(COIN | {"firm": [one, other, other]}, cluster="firm")
    with pytest.raises(InputError, match="another spelling"):
        Graph.read(table("source target", (one, "b"), ("b", other)))


def test_a_missing_id_is_no_episode(saved):
    with pytest.raises(InputError, match="row 3: episode is NA, a missing value"):
        Demonstrations.read(saved("episode,state|1,a|NA,b|1,c"))
    assert len(Demonstrations.read(saved("episode,state|ZA,a|NA,b"))) == 2


def test_whole_numbers_saved_as_floats_sort_as_numbers(saved):
    mdp = MDP.read(saved("state,action,next_state|2.0,a,10.0|10.0,a,2.0"), np.array([[2], [10]]))
    assert trodden.plan(mdp, [1]).reward(10) == 10


def test_a_node_has_one_place():
    places = table("state x y", *[(node, n, 0) for n, node in enumerate("ABCDA")])
    with pytest.raises(InputError, match="row 0: node 'A' is somewhere else in a later row"):
        trodden.link_graph(DIAMOND, places)


# Endings under other names

ENDS, FIRST, SECOND, NONE = [0, 1, 0, 1], [0, 1, 0, 0], [0, 0, 0, 1], [0] * 4


@pytest.mark.parametrize("episodes", [{}, {"episode": [0, 0, 1, 1]}])
@pytest.mark.parametrize(
    ("flags", "endings"),
    [
        ({"terminals": FIRST, "timeouts": SECOND}, [1, 2]),
        ({"terminated": SECOND, "truncations": FIRST}, [2, 1]),
        ({"dones": ENDS}, [0, 0]),
        ({"Done": ENDS, "TimeLimit.truncated": SECOND}, [1, 2]),
        ({"is_last": ENDS, "is_terminal": SECOND}, [2, 1]),
        ({"Episode Starts": [1, 0, 1, 0]}, [0, 0]),
    ],
)
def test_flags_under_other_names_end_episodes(episodes, flags, endings):
    demos = Demonstrations.read(pl.DataFrame({"state": NONE, "action": NONE} | episodes | flags))
    assert (demos.lengths.tolist(), demos.endings.tolist()) == ([2, 2], endings)


@pytest.mark.parametrize(
    ("name", "ours"), [("dones", "done"), ("timeout", "truncated"), ("is_first", "episode_start")]
)
def test_a_flag_within_an_episode_is_not_passed_over(name, ours):
    rows = {"episode": NONE, "state": NONE, "action": NONE, name: FIRST}
    with pytest.raises(InputError, match=f"row 1: episode 0 is flagged.*--columns {ours}=none"):
        Demonstrations.read(rows)
    assert Demonstrations.read(rows, columns={ours: "none"}).lengths.tolist() == [4]


def test_not_all_that_is_called_so_is_a_flag():
    others = {"terminal": [1, 2, 2, 5], "timeout": [30] * 4, "done": [0, 0, 1, 1]}
    demos = Demonstrations.read({"episode": NONE, "state": NONE, "action": NONE} | others)
    assert demos.endings.tolist() == [0]


# Axes, and what is written


def test_a_list_of_matrices_is_not_read_along_the_wrong_axis():
    stay, swap = np.eye(2), np.array([[0.25, 0.75], [1, 0]])
    with pytest.raises(InputError, match=r"^transitions: with 2 states.*numpy\.stack"):
        MDP.read([stay, swap])
    moves = np.stack([stay, swap], axis=1)
    assert MDP.read(moves).dynamics.transitions.toarray()[1].tolist() == [0.25, 0.75]
    with pytest.raises(InputError, match=r"^features: with 2 states.*numpy\.stack"):
        MDP.read(moves, [np.zeros((2, 3)), np.ones((2, 3))])


@pytest.mark.parametrize("name", ["x.geojson", "x.npz", "x.html", "x.omx", "x.csv.gz", "x.DB"])
def test_csv_is_never_written_under_another_format_s_name(tmp_path, name):
    fit = trodden.plan(Graph.read(DIAMOND.assign(time=1)), {"time": -1})
    flows = fit.flows(table("origin destination trips", ("A", "D", 2)))
    with pytest.raises(InputError, match="is not written"):
        flows.save(tmp_path / name)
    assert not list(tmp_path.iterdir())
    for plain in ("flows", "flows.txt", "ridge-0.5"):
        flows.save(tmp_path / plain)
        assert pd.read_csv(tmp_path / plain).flow.tolist() == pytest.approx([1] * 4)
