"""Every kind of table in every format, and under the user's own column names."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

import trodden
from trodden.data import delimited
from trodden.data.demand import Demand

from helpers import table

IDS = ["007", "NA", "1e5", "1234567890123456789", "café"]
ONWARD = [*IDS[1:], IDS[0]]
TABLES = {
    "demonstrations": pd.DataFrame(
        {"episode": 1, "state": IDS, "action": "go", "weight": [0.5, 1.125, 1250.25, 2, 3]}
    ),
    "transitions": pd.DataFrame(
        {
            "state": 2 * IDS,
            "action": "go",
            "next_state": ONWARD + IDS,
            "probability": np.repeat([0.875, 0.125], 5),
        }
    ),
    "features": pd.DataFrame({"state": IDS, "durée": [0.5, 1.125, -1250.25, 2, 3]}),
    "edges": pd.DataFrame({"source": IDS, "target": ONWARD, "durée": [0.5, 1.125, 1250.25, 2, 3]}),
    "demand": pd.DataFrame({"origin": IDS, "destination": ONWARD, "trips": [0.5, 1.125, 7, 2, 3]}),
}


def seen(kind, source):
    """All that is made of a table, as plain values."""
    if kind == "demonstrations":
        found = trodden.Demonstrations.read(source).to_dict()
        return [list(map(str, column.tolist())) for column in found.values()]
    if kind == "transitions":
        mdp = trodden.MDP.read(source)
        return list(map(str, mdp.states)), mdp.dynamics.transitions.toarray().tolist()
    if kind == "features":
        mdp = trodden.MDP.read(TABLES["transitions"], source)
        return mdp.feature_names[0].lower(), mdp.features.matrix().toarray().tolist()
    if kind == "edges":
        graph = trodden.Graph.read(source)
        return list(map(str, graph.nodes)), graph.heads.tolist(), graph.values.tolist()
    return [
        a.tolist() for a in vars(Demand.read(source, trodden.Graph.read(TABLES["edges"]))).values()
    ]


def european(frame, path):
    words = frame.rename(columns=lambda name: name.replace("_", " ").title())
    text = words.to_csv(sep=";", decimal=",", index=False).replace("\n", "\r\n;;\r\n")
    path.write_text(f"Relevé du 2 janvier\r\n\r\n{text}", encoding="utf-8-sig", newline="")


def notes_first(frame, path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Notes": ["by hand"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, sheet_name="Data", startrow=3, startcol=2, index=False)


WRITERS = {
    "european.csv": european,
    "a.tsv": lambda frame, path: frame.to_csv(path, sep="\t"),
    "a.csv.gz": lambda frame, path: frame.to_csv(path),
    "fenced.txt": lambda frame, path: path.write_text(f"```\n{frame.to_csv()}```\n", "utf-8"),
    "pandas [1]*'.parquet": lambda frame, path: (
        frame[::-1][::-1].set_axis(np.arange(len(frame)) ** 2).to_parquet(path)
    ),
    "polars.PARQUET": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "a.xlsx": lambda frame, path: frame.to_excel(path),
    "notes.xlsx": notes_first,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", TABLES)
def test_each_format_reads_as_the_frame(tmp_path, kind, name):
    (folder := tmp_path / "day=1").mkdir()
    WRITERS[name](TABLES[kind], folder / name)
    assert seen(kind, folder / name) == seen(kind, TABLES[kind])


@pytest.mark.parametrize("kind", TABLES)
def test_a_large_file_in_many_blocks_reads_as_a_small_one(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(delimited, "_HELD_IN_MEMORY", 0)
    monkeypatch.setattr(delimited, "_BLOCK", 150)
    european(TABLES[kind], tmp_path / "a.csv")
    assert seen(kind, tmp_path / "a.csv") == seen(kind, TABLES[kind])


def test_a_fault_far_down_a_large_file_has_its_own_row_number(tmp_path):
    rows = "episode,state\n" + "1,2000000\n\n" * 900_000
    for ending, cause in ((b"1,\n", "state is empty"), (b"1,\xe9\n", "not UTF-8")):
        (tmp_path / "a.csv").write_bytes(rows.encode() + ending + b"1,2\n")
        with pytest.raises(trodden.InputError, match=f"row 1800002: {cause}"):
            trodden.Demonstrations.read(tmp_path / "a.csv")


def test_a_sheet_is_found_by_its_role_or_name_and_never_guessed(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "all.xlsx") as book:
        for kind, frame in TABLES.items():
            frame.to_excel(book, sheet_name="Logs" if kind == "demonstrations" else kind.title())
    for kind in list(TABLES)[1:]:
        assert seen(kind, path) == seen(kind, TABLES[kind])
    assert len(trodden.Demonstrations.read(f"{path}#logs").steps) == 5
    assert len(trodden.Demonstrations.read(path).steps) == 5
    with pd.ExcelWriter(path, mode="a") as book:
        TABLES["demonstrations"].to_excel(book, sheet_name="March")
    with pytest.raises(trodden.InputError, match=r"Logs, March could each be.*all.xlsx#Logs"):
        trodden.Demonstrations.read(path)
    with pytest.raises(trodden.InputError, match="no sheet 'Log' \\(did you mean 'Logs'"):
        trodden.Demonstrations.read(f"{path}#Log")


def test_errors_give_the_sheets_own_row(tmp_path):
    notes_first(TABLES["demonstrations"].assign(weight=[1, 1, "x", 1, 1]), tmp_path / "a.xlsx")
    with pytest.raises(trodden.InputError, match=r"a\.xlsx#Data, row 7: weight is 'x'"):
        trodden.Demonstrations.read(tmp_path / "a.xlsx")


def test_a_stray_cell_in_a_far_corner_is_refused_at_once(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "state", 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(trodden.InputError, match="reaches to cell XFD1048576"):
        trodden.Demonstrations.read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx", "a.parquet"])
def test_long_ids_that_were_rounded_are_refused(tmp_path, name):
    frame = pd.DataFrame({"episode": 1, "state": [1234567890123456789.0, 1234567890123456790.0]})
    getattr(frame, {"a.csv": "to_csv", "a.xlsx": "to_excel"}.get(name, "to_parquet"))(
        tmp_path / name
    )
    with pytest.raises(trodden.InputError, match="lost its last digits"):
        trodden.Demonstrations.read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz"])
@pytest.mark.parametrize("damage", ["cut", "text", "absent", "middle"])
def test_a_damaged_file_is_named(tmp_path, name, damage):
    path = tmp_path / name
    frame = pd.DataFrame({"episode": 1, "state": [f"s{n}" for n in range(2000)]})
    getattr(frame, {"a.csv.gz": "to_csv", "a.xlsx": "to_excel"}.get(name, "to_parquet"))(path)
    whole = path.read_bytes()
    third = len(whole) // 3
    path.unlink()
    if damage != "absent":
        spoilt = whole[:third] + b"\xff" * third + whole[2 * third :]
        path.write_bytes({"cut": whole[:third], "text": b"state\n1\n", "middle": spoilt}[damage])
    with pytest.raises(trodden.InputError, match=name):
        trodden.Demonstrations.read(path)


def test_typed_columns_of_parquet_keep_their_values(tmp_path):
    frame = pl.DataFrame(
        {
            "episode": pl.Series([2**64 - 1] * 3, dtype=pl.UInt64),
            "state": [2**62 + 1, 2**62 + 2, -5],
            "action": [1.0, 2.0, None],
            "terminated": [False, False, True],
        }
    )
    frame.write_parquet(tmp_path / "a.parquet")
    found = trodden.Demonstrations.read(tmp_path / "a.parquet").to_dict()
    assert str(found["episode"][0]) == str(2**64 - 1)
    for name in ("state", "action", "terminated"):
        assert found[name].tolist() == frame[name].to_list()


@pytest.mark.parametrize("form", ["pandas", "polars", "parquet"])
def test_a_column_of_lists_is_a_column_for_each_entry(tmp_path, form):
    columns = {"episode": [1, 1], "pose": [[0.5, 1.5], [2.5, 3.5]], "action": [[0.25], None]}
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    source = {"pandas": pd.DataFrame(columns), "polars": pl.DataFrame(columns)}
    demos = trodden.Demonstrations.read(
        source.get(form, tmp_path / "a.parquet"), columns={"obs": "pose"}
    )
    assert demos.states.values.tolist() == columns["pose"]
    np.testing.assert_equal(demos.actions.values, [[0.25], [np.nan]])


@pytest.mark.parametrize("name", ["out.parquet", "out.tsv"])
def test_what_is_written_opens_elsewhere_and_here(tmp_path, name):
    frame = TABLES["demonstrations"].assign(action=["a,b", "c", "d", "e", None])
    trodden.Demonstrations.read(frame).save(path := tmp_path / name)
    text = {"sep": "\t", "dtype": {"state": str}, "keep_default_na": False}
    written = pd.read_parquet(path) if name == "out.parquet" else pd.read_csv(path, **text)
    assert (written.state.tolist(), written.action[0]) == (IDS, "a,b")
    assert seen("demonstrations", path) == seen("demonstrations", frame)


def test_no_other_format_is_written_as_csv(tmp_path):
    with pytest.raises(trodden.InputError, match=r"\.xlsx is not written"):
        trodden.Demonstrations.read(TABLES["demonstrations"]).save(tmp_path / "out.xlsx")


LOG = table(
    "trip link state vx vy joint_1 joint_0",
    (7, "a", "NY", 0.5, 1, 3, 2),
    (7, "b", "NJ", 1.5, 2, 5, 4),
)


@pytest.mark.parametrize("saved", [False, True])
def test_other_names_take_the_place_of_ours(tmp_path, saved):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(f"Title\n{LOG.to_csv()}".encode()))
    source = tmp_path / "a.csv.gz" if saved else LOG
    demos = trodden.Demonstrations.read(
        source, columns={"episode": "TRIP", "state": "link"}, cluster="trip"
    )
    assert demos.to_dict()["state"].tolist() == ["a", "b"]
    names = {"episode": "trip", "obs": "joint", "action": ["vy", "vx"]}
    demos = trodden.Demonstrations.read(source, columns=names)
    assert demos.states.values.tolist() == [[2, 3], [4, 5]]
    assert demos.actions.values.tolist() == [[1, 0.5], [2, 1.5]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"state": "lnk"}, "there is no column 'lnk' \\(did you mean 'link'"),
        ({"weight": "w"}, "weight=w: there is no column 'w'"),
        ({"link": "state"}, "no file here takes a column 'link'"),
        ({"state": ["vx", "vy"]}, "state must be one column"),
    ],
)
def test_a_name_that_is_of_no_use_is_an_error(columns, message):
    with pytest.raises(trodden.InputError, match=message):
        trodden.Demonstrations.read(LOG, columns={"episode": "trip"} | columns)


def test_one_option_serves_all_of_a_commands_files(cli):
    rows = [("a", "b", 1, 1), ("a", "c", 3, 1), ("b", "c", 1, 1)]
    table("from to time link", *rows).to_csv("edges.csv")
    trips = [(n, node) for n in range(40) for node in ("abc" if n % 4 else "ac")]
    table("trip_id link", *trips).to_excel("trips.xlsx")
    table("o d n", ("a", "c", 8)).to_parquet("od.parquet")
    names = "--columns episode=trip_id,state=link --columns source=from,target=to"
    fit = cli("fit causal trips.xlsx --graph edges.csv --use time --ridge 0 -o m --json", names)
    assert fit.json["weights"] == pytest.approx({"time": -np.log(3)})
    flows = cli("predict m --demand od.parquet --json --columns origin=o,destination=d,trips=n")
    assert flows.json["flow"] == pytest.approx([6, 2, 6])
    assert "--columns maps other names" in cli("inspect trips.xlsx").err
    assert "ours=yours" in cli("inspect trips.xlsx --columns link").err


def test_a_name_for_the_episodes_does_not_take_a_feature_away():
    features = table("state action replace", (0, 0, 0), (0, 1, 1))
    with trodden.using_columns({"action": "replace"}):
        demos = trodden.Demonstrations.read(table("episode state replace", (1, 0, 1)))
        mdp = trodden.MDP.read(table("state action next_state", (0, 0, 0), (0, 1, 0)), features)
    assert (demos.actions[0], mdp.feature_names) == (1, ("replace",))


@pytest.mark.parametrize("slip", ["GO", "go.", "\uff47\uff4f"])
def test_one_word_in_two_spellings_is_never_two_labels(slip):
    rows = table("state action next_state", ("a", "go", "b"), ("b", slip, "a"))
    with pytest.raises(trodden.InputError, match=f"row 1: action '{slip}' is 'go' of row 0"):
        trodden.MDP.read(rows)
    with pytest.raises(trodden.InputError, match="another spelling"):
        trodden.MDP.count(rows.assign(episode=1))
    with pytest.raises(trodden.InputError, match="another spelling"):
        trodden.neural.BC().fit(rows.assign(episode=1))
    edges = table("source target road", (1, 2, "go"), (2, 3, slip), (3, 1, "stop"))
    assert trodden.Graph.read(edges).feature_names == ("road=stop",)


def test_codes_may_differ_by_case():
    for one, other in (("a", "A"), ("aBc", "abc")):
        assert len(trodden.Graph.read(table("source target", (one, other))).nodes) == 2
    with pytest.raises(trodden.InputError, match="node 'GARE' is 'Gare'"):
        trodden.Graph.read(table("source target", ("Gare", "Port"), ("Port", "GARE")))


def read(tmp_path, text, **options):
    (tmp_path / "a.csv").write_text(text)
    return trodden.Demonstrations.read(tmp_path / "a.csv", **options).to_dict()


@pytest.mark.parametrize("form", ["{},500", "{}.125", "${}.50", "{}%", "00:{}:00", "{} km"])
def test_numbers_that_cannot_be_read_are_never_dropped_or_made_categories(tmp_path, form):
    separator = "\t" if "," in form else ";"
    for count in (30,) if "km" in form else (3, 30):
        rows = [f"{n}{separator}{n + 1}{separator}{form.format(n + 10)}" for n in range(count)]
        (tmp_path / "a.csv").write_text(
            "\n".join([separator.join(["source", "target", "time"]), *rows])
        )
        with pytest.raises(trodden.InputError, match="row 2: time is"):
            trodden.Graph.read(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_truth_is_a_number_and_a_stray_comma_changes_no_other(tmp_path, name):
    frame = table(
        "episode obs_0 obs_grip action_0 lanes",
        (1, 112.125, True, 0.5, "2,3"),
        (1, 1.125, False, 1, "2"),
    )
    (frame.to_csv if name == "a.csv" else frame.to_excel)(tmp_path / name)
    assert trodden.Demonstrations.read(tmp_path / name).states.values.tolist() == [
        [112.125, 1],
        [1.125, 0],
    ]


def test_letter_case_tells_columns_apart_where_it_must(tmp_path):
    text = "episode,t,T,state\n1,0,9,a\n1,1,8,b\n"
    assert read(tmp_path, text, columns={"step": "t"})["state"].tolist() == ["a", "b"]
    with pytest.raises(trodden.InputError, match="more than one column is named 't'"):
        read(tmp_path, text.replace("T", "t"), columns={"step": "t"})


@pytest.mark.parametrize(
    ("cells", "actions"),
    [
        ("007 7", ["007", "7"]),
        ("1234567890123456781 1234567890123456783", [1234567890123456781, 1234567890123456783]),
        ("1 2 stop", ["1", "2", "stop"]),
        ("1.0 2.000e+00 NA", [1, 2, None]),
    ],
)
def test_actions_beside_numbers_stay_what_they_were(tmp_path, cells, actions):
    rows = "".join(f"1,0.5,{cell}\n" for cell in cells.split())
    assert read(tmp_path, f"episode,obs_0,action\n{rows}")["action"].tolist() == actions


PLAIN = "episode,state,action\n1,a,x\n1,b,\n2,a,y\n2,b,\n"


@pytest.mark.parametrize(
    "text",
    [
        *(
            PLAIN.replace("\n", ",1\n").replace("action,1", f"action,{stray}")
            for stray in (
                "action1",
                "action.1",
                "action_1",
                "obs1",
                "Obs No",
                "Action ID",
                '"Note\n(any)"',
            )
        ),
        '"Row\nno",' + PLAIN.replace("\n", "\n0,").removesuffix("0,"),
        "State,Ohio\n" + PLAIN,
        "# " + PLAIN,
        PLAIN.replace("2,a", "episode,state,action\n2,a"),
        PLAIN.replace(",\n", ",NA\n"),
    ],
)
def test_what_is_not_data_is_passed_over(tmp_path, text):
    np.testing.assert_equal(read(tmp_path, text), read(tmp_path, PLAIN))


def test_a_sheet_may_have_merged_cells_notes_beside_it_and_a_codebook(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Column", "Meaning"], ["state", "where"], ["action", "what"]):
        book.active.append(row)
    sheet = book.create_sheet("Data")
    rows = [["episode", "state", "action"], [1, "a", "x"], [None, "b"], [2, "a", "y"], [None, "b"]]
    for row in [[], *rows, [None, None, None, None, "a note"]]:
        sheet.append([None, *row])
    for cells in ("B3:B4", "B5:B6"):
        sheet.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    np.testing.assert_equal(
        trodden.Demonstrations.read(tmp_path / "a.xlsx").to_dict(), read(tmp_path, PLAIN)
    )


def test_an_arrow_table_and_a_named_index_are_columns(tmp_path):
    expected, frame = read(tmp_path, PLAIN), pd.read_csv(tmp_path / "a.csv")
    for source in (pl.from_pandas(frame).to_arrow(), frame.set_index(["episode", "state"])):
        np.testing.assert_equal(trodden.Demonstrations.read(source).to_dict(), expected)


def test_whole_numbers_as_numpy_saves_them_match_their_labels(tmp_path):
    np.savetxt(
        tmp_path / "a.csv", [[1, 10, 0], [1, 0, 1]], delimiter=",", header="episode,state,action"
    )
    mdp = table("state action next_state", (10, 0, 0), (0, 1, 10))
    assert trodden.inspect(tmp_path / "a.csv", mdp)["coverage"]["pairs"] == 1


def test_lists_saved_as_text_are_not_cloned_as_labels():
    with pytest.raises(trodden.InputError, match="action is the list"):
        trodden.neural.BC().fit(table("episode obs_0 action", (1, 0.5, "[0.1, -0.1]")))
