import io
import os
import subprocess
import sys

import pandas as pd
import pytest

import trodden
from trodden.report.page import Section, write_page

from helpers import moves

WORLD = "--mdp mdp.csv --features features.csv --discount 0.9"


@pytest.fixture
def world(cli, tmp_path):
    """A planned model and its demonstrations."""
    rows = [
        ("home", "stay", "home"),
        ("home", "go", "work"),
        ("work", "stay", "work"),
        ("work", "go", "home"),
    ]
    moves(*rows).to_csv(tmp_path / "mdp.csv")
    features = pd.DataFrame([row[:2] for row in rows], columns=["state", "action"])
    features.assign(pay=[0, 0, 1, 0], fare=[0, 1, 0, 1]).to_csv(tmp_path / "features.csv")
    assert cli("plan --weights pay=0.3,fare=-0.5 -o true.trodden", WORLD).status == 0
    assert cli("sample true.trodden --episodes 200 --length 50 -o demos.csv").status == 0


@pytest.mark.usefixtures("world")
def test_plan_sample_fit_predict_and_evaluate(cli):
    fit = cli("fit causal demos.csv -o m.trodden --json", WORLD)
    assert (fit.status, fit.err, fit.json["method"], fit.json["decisions"]) == (
        0,
        "",
        "causal",
        10_000,
    )
    assert fit.json["weights"] == pytest.approx({"pay": 0.3, "fare": -0.5}, abs=0.08)
    assert (
        cli("evaluate m.trodden demos.csv --json").json["log_likelihood"]
        == fit.json["log_likelihood"]
    )
    table = pd.read_csv(io.StringIO(cli("predict m.trodden").out))
    assert list(table) == ["state", "action", "probability", "value"]
    assert table.probability[0] == pytest.approx(
        trodden.load("m.trodden").policy.probabilities("home")["go"]
    )
    assert cli("predict m.trodden --json").json["probability"] == pytest.approx(
        list(table.probability)
    )
    assert "std err" in cli("fit sparse demos.csv", WORLD).out
    assert cli("inspect demos.csv --json --mdp mdp.csv").json["coverage"] == {
        "states": 1,
        "pairs": 1,
    }
    assert "10,000" in cli("inspect demos.csv").out


@pytest.mark.usefixtures("world")
def test_counted_dynamics_and_a_changed_world(cli, tmp_path):
    counted = cli("fit causal demos.csv --features features.csv --discount 0.9 -o m.trodden --json")
    assert counted.json["weights"] == pytest.approx(
        cli("fit causal demos.csv --json", WORLD).json["weights"]
    )
    pd.read_csv(tmp_path / "mdp.csv")[:3].to_csv(tmp_path / "strike.csv")
    assert "\nwork,stay,1.0," in cli("predict m.trodden --mdp strike.csv").out


@pytest.mark.usefixtures("world")
def test_a_fit_that_did_not_converge_exits_with_3_and_is_still_saved(cli):
    run = cli("fit causal demos.csv --max-iterations 1 --ridge 0 -o m.trodden --json", WORLD)
    assert (run.status, run.json["converged"], run.json["stderr"]["pay"]) == (3, False, None)
    assert "Not converged: ran out of iterations" in trodden.load("m.trodden").summary()


@pytest.mark.usefixtures("world")
@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit casual demos.csv", "casual"),
        ("fit causal demos.csv --discount high", "high"),
        ("fit causal demos.csv --ridge -1", "ridge"),
        ("fit sparse demos.csv --errors hessian", "valid only for a likelihood"),
        ("fit causal demos.csv --cluster driver", "no column 'driver'"),
        ("fit causal demos.csv --mdp mdp.csv --env FrozenLake-v1", "not both"),
        ("fit causal demos.csv -o demos.csv", "also an input"),
        ("fit causal demos.csv -o .", "is a folder"),
        ("fit causal .", "this folder is no"),
        ("plan --mdp mdp.csv --weights home -o m", "name=number"),
        ("plan --weights home=1 -o m", "--mdp"),
        ("predict demos.csv", "not a trodden model"),
        ("sample true.trodden --episodes 0 -o s.csv", "episodes"),
        ("sample true.trodden --episodes 1 --start hom -o s.csv", "did you mean 'home'"),
        ("evaluate true.trodden", "give demonstrations"),
        ("evaluate true.trodden --env FrozenLake-v1", "state 'home' is not in"),
        ("demo maze", "one of all, grid, routes, unlabeled, multi-goal"),
        ("demo -o .", "already holds features.csv, demos.csv"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(cli, command, message):
    run = cli(command)
    assert (run.status, run.out) == (2, "")
    assert run.err.startswith("error: ")
    assert message in run.err


def test_a_gymnasium_environment_from_end_to_end(cli):
    cli("plan --env FrozenLake-v1 --weights 15=1 --alpha 0.002 -o expert.trodden")
    cli("sample expert.trodden --episodes 200 -o demos.csv")
    assert cli("fit causal demos.csv --env FrozenLake-v1 -o m.trodden").status == 0
    expert, learned = (
        cli(f"evaluate {name}.trodden --env FrozenLake-v1 --episodes 300 --json").json
        for name in ("expert", "m")
    )
    assert learned["return_mean"] >= expert["return_mean"] - 0.1 > 0.3


def test_a_horizon_adds_a_step_column(cli):
    cli("plan --env FrozenLake-v1 --weights 15=1 --horizon 3 -o m.trodden")
    assert list(pd.read_csv(io.StringIO(cli("predict m.trodden").out)).step.unique()) == [0, 1, 2]


def test_demo(cli, tmp_path):
    assert "Open out" in cli("demo grid -o out --seed 1").out
    scores = cli("demo grid -o out --json").json["scores"]
    assert scores["causal"]["reward_correlation"] > 0.95
    assert scores["sparse"]["ruled_out"] > 0 == scores["causal"]["ruled_out"]
    assert (tmp_path / "out/report.html").read_text().count("data:image/png") == 6
    assert cli("evaluate out/sparse.trodden out/held_out.csv --json").json["log_likelihood"] is None


def test_text_on_the_page_stays_text(tmp_path):
    write_page(tmp_path / "p.html", "<script>", [Section("<script>", "", listings=["<script>"])])
    assert "<script>" not in (tmp_path / "p.html").read_text()


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = (
        "import sys, trodden.cli; trodden.cli.main(['fit', '--help']);"
        "sys.exit(len({'numpy', 'scipy', 'numba', 'duckdb', 'matplotlib', 'gymnasium'}"
        " & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "--discount" in done.stdout) == (0, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.usefixtures("world")
def test_progress_is_drawn_on_a_terminal_and_stays_out_of_the_json():
    screen, terminal = os.openpty()
    command = [sys.executable, "-m", "trodden", "fit", "causal", "demos.csv", "--json"]
    environment = os.environ | {"TERM": "xterm", "TTY_INTERACTIVE": "1"}
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, env=environment)
    assert done.stdout.startswith(b'{"method"')
    assert b"Reading demonstrations" in os.read(screen, 65536)
