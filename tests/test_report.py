"""The report: its numbers, its verdicts on good and bad fits, its figures and its page."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from matplotlib.figure import Figure
from scipy.stats import norm

import trodden
from trodden import MDP, CausalIRL, Graph, SparseIRL, report
from trodden.data.segments import Segments
from trodden.neural import AIRL, BC, GAIL, InfoGAIL, seeing
from trodden.report import review, write_report
from trodden.report.checks import _of_calibration
from trodden.report.forecasts import CHANCE, HABIT, Choices, forecast_of_draws
from trodden.tasks import City, GridWorld, Highway, MazeExpert, maze

import worlds

GRID = GridWorld(size=6)
NODES = {"state": np.arange(36), "x": np.arange(36) % 6, "y": np.arange(36) // 6}
FIGURES = [getattr(report, name) for name in report.__all__ if name.startswith("draw_")]
NAMES = ["<script>alert(1)</script>", "=1+1", "$x^$", "_hidden", "long" * 100, "駅前 محطة"]


def levels(found):
    """The worst of each check."""
    return {finding.check: finding.level for finding in reversed(found.verdict.findings)}


def drawn(*subject):
    """The names of the figures that apply. Any other must be refused cleanly."""
    found, names = review(*subject), set()
    for draw in set(FIGURES) - {report.draw_flows}:
        try:
            draw(Figure().add_subplot(), found)
            names.add(draw.__name__.removeprefix("draw_"))
        except trodden.InputError as error:
            assert "this figure needs" in str(error)  # noqa: PT017
    return names


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr("trodden.report.neural._MOST_DECISIONS", 1000)


@pytest.fixture(scope="module")
def truth():
    return trodden.plan(GRID.mdp(discount=0.9), GRID.weights)


@pytest.fixture(scope="module")
def walks(truth):
    return [truth.sample(200, length=20, seed=seed) for seed in (0, 1)]


@pytest.fixture(scope="module")
def city():
    task = City()
    drivers = trodden.plan(Graph.read(task.edges()), task.weights)
    trips = [drivers.sample(300, demand=task.demand(), seed=seed) for seed in (0, 1)]
    return CausalIRL().fit(trips[0], drivers.graph), *trips, task.nodes()


@pytest.fixture(scope="module")
def steering():
    demos = [trodden.record(maze.ID, MazeExpert(seed=seed), 20, seed=seed) for seed in (0, 1)]
    return BC(steps=1500, members=1).fit(demos[0], maze.ID), *demos


# The numbers


def test_the_losses_are_those_that_evaluate_gives(truth, walks, city):
    stepped = trodden.plan(GRID.mdp(horizon=20), GRID.weights, entropy="tsallis")
    for fit, demos in ((truth, walks[0]), (stepped, walks[0]), (city[0], city[2])):
        found, scores = review(fit, demos), fit.score(demos)
        assert found.scores == pytest.approx(scores)
        assert found.forecast.mean(found.forecast.losses) == pytest.approx(scores["brier"])


def test_the_rivals_and_calibration_of_a_bent_coin():
    count, random = 20_000, np.random.default_rng(0)
    heads, pairs = random.random(count) < 0.8, Segments(2 * np.arange(count + 1))
    taken, groups = 2 * np.arange(count) + heads, np.arange(count) % 50
    said = Choices(pairs, np.tile([0.4, 0.6], count), taken, np.ones(count), groups)
    found = said.forecast(np.tile([0, 1], count))
    assert found.mean(found.rivals[CHANCE]) == pytest.approx(0.25)
    assert found.mean(found.rivals[HABIT]) == pytest.approx(0.8 * 0.2, abs=0.005)
    assert found.calibration.stated == pytest.approx([0.4, 0.6])
    assert found.calibration.observed == pytest.approx([1 - heads.mean(), heads.mean()])
    assert found.calibration.miss == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize(("said", "level"), [(0.004, "pass"), (0.01, "caution"), (1e-3, "caution")])
def test_a_rare_choice_must_be_as_rare_as_it_is_said_to_be(said, level):
    count = 20_000
    made, pairs = np.random.default_rng(0).random(count) < 0.004, Segments(2 * np.arange(count + 1))
    taken, groups = 2 * np.arange(count) + made, np.arange(count) % 50
    choices = Choices(pairs, np.tile([1 - said, said], count), taken, np.ones(count), groups)
    assert _of_calibration(choices.forecast(np.tile([0, 1], count)).calibration).level == level


def test_what_is_within_reach_is_the_truths_score(truth):
    demos, blunt = truth.sample(2000, length=20), trodden.plan(truth.mdp, GRID.weights, alpha=4)
    found = review(blunt, demos).forecast
    gap = blunt.score(demos)["brier"] - truth.score(demos)["brier"]
    assert found.mean(found.missed) == pytest.approx(gap, rel=0.1)


@pytest.mark.parametrize("spread", [0.5, 1, 2])
def test_draws_give_a_gaussians_crps_and_coverage(spread):
    count, random = 10_000, np.random.default_rng(0)
    actual, draws = random.normal(size=(count, 1)), spread * random.normal(size=(39, count, 1))
    each = np.ones(count), np.arange(count) % 50, random
    found = forecast_of_draws(draws, actual, np.array([False]), *each)
    crps = np.sqrt(2 * (1 + spread**2) / np.pi) - spread / np.sqrt(np.pi)
    assert found.mean(found.losses) == pytest.approx(crps, rel=0.02)
    covered = 2 * norm.cdf(spread * norm.ppf((1 + found.calibration.stated) / 2)) - 1
    assert found.calibration.observed == pytest.approx(covered, abs=0.03)
    assert np.sign(round(found.calibration.miss, 1)) == np.sign(1 - spread)
    clipped = forecast_of_draws(draws.clip(0), actual.clip(0), np.array([False]), *each)
    assert (abs(clipped.calibration.miss) < 0.01) == (spread == 1)


@pytest.mark.parametrize("world", [{}, {"horizon": 20}, {"terminal": [0, 35]}])
def test_expected_visits_are_those_of_a_large_sample(world):
    fit = trodden.plan(
        MDP.read(GRID.transitions(), GRID.features(), **world), GRID.weights, alpha=20
    )
    shown, expected = review(fit, fit.sample(20_000, start=14, length=12)).visits
    assert shown.sum() == pytest.approx(expected.sum())
    assert np.abs(shown - expected).sum() < 0.03 * shown.sum()


# The verdicts


def test_a_good_fit_passes_and_knows_its_own_demonstrations(truth, walks):
    fit = CausalIRL().fit(walks[0], truth.mdp)
    for demos, own in zip(walks, (True, False), strict=True):
        found = review(fit, demos)
        assert (found.verdict.level, found.in_sample) == ("pass", own), found.verdict
    assert review(fit).verdict.level == "unchecked"
    assert review(truth, walks[0]).verdict.level == "pass"


def test_a_part_of_the_fitted_demonstrations_is_never_called_held_out(
    truth, walks, city, steering, tmp_path
):
    cases = (CausalIRL().fit(walks[0], truth.mdp), walks[0]), city[:2], steering[:2]
    for fit, own in cases:
        found = review(fit, own.take(slice(1, None)))
        assert "only you can know whether it was fitted to some of these" in str(found.verdict)
        assert "held out" not in str(found.verdict)
    page = write_report(tmp_path / "page.html", cases[0][0], walks[0].take(slice(100))).page
    assert "overlap unknown" in page.read_text()
    assert "held out" not in page.read_text()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("features", [None, GRID.features()])
def test_a_fit_to_shuffled_actions_is_never_trusted(walks, features, seed):
    rows = pd.DataFrame(walks[0].to_dict()).dropna()  # the grid is slippery enough to allow them
    rows["action"] = np.random.default_rng(seed).permutation(rows["action"])
    fit = CausalIRL().fit(rows, MDP.read(GRID.transitions(), features, discount=0.9))
    assert levels(review(fit, rows))["baseline"] == "fail"
    assert review(fit, walks[1]).verdict.level == "fail"


@pytest.mark.parametrize("seed", range(4))
def test_wrong_features_are_never_trusted(walks, seed):
    noise = np.random.default_rng(seed).normal(size=(36, 3))
    fit = CausalIRL().fit(walks[0], MDP.read(GRID.transitions(), noise, discount=0.9))
    assert [review(fit, demos).verdict.level for demos in walks] == ["fail", "fail"]
    for size in (5, 10, 20):
        assert review(fit, walks[1].take(slice(size))).verdict.level != "pass"


def test_each_fault_of_an_exact_fit_is_named(truth, walks):
    def faults(fit, demos=walks[1]):
        return {k: v for k, v in levels(review(fit, demos)).items() if v not in ("pass", "note")}

    assert faults(CausalIRL(max_iterations=1).fit(walks[0], truth.mdp))["convergence"] == "fail"
    few = walks[0].take(slice(3))
    found = faults(CausalIRL().fit(few, truth.mdp), few)
    assert (found["data"], found["held out"]) == ("caution", "unchecked")
    twice = GRID.features() | {"again": GRID.features()["hill_0_0"]}
    collinear = CausalIRL().fit(walks[0], MDP.read(GRID.transitions(), twice, discount=0.9))
    assert faults(collinear) == {"weights": "caution"}
    half = MDP.read(GRID.transitions(), GRID.features(), use=["hill_0_0"], discount=0.9)
    assert "features" in faults(CausalIRL().fit(walks[0], half))
    assert "calibration" in faults(trodden.plan(truth.mdp, GRID.weights, alpha=0.3))
    rigid = trodden.plan(truth.mdp, GRID.weights, entropy="tsallis", alpha=0.3)
    assert faults(rigid)["zero probability"] == "fail"
    assert "coverage" in faults(truth, truth.sample(1, length=5, start=14))


def test_routes_pass_but_not_with_wrong_features(city):
    fit, own, others, _ = city
    assert [review(fit, trips).in_sample for trips in (own, others)] == [True, False]
    assert review(fit, others).verdict.level == "pass"
    blind = CausalIRL().fit(own, fit.graph.using(["constant"]))
    assert review(blind, others).verdict.level in ("caution", "fail")


def test_a_large_network_is_checked_on_some_destinations(city, monkeypatch):
    monkeypatch.setattr("trodden.report.routes._MOST_WORK", 0)
    monkeypatch.setattr("trodden.report.routes._LEAST_DESTINATIONS", 3)
    found = review(city[0], city[1])
    assert len(np.unique(found.demand.destinations)) == 3
    assert found.in_sample
    assert f"{len(found.trips)} of the 300 trips" in str(found.verdict)


def test_a_good_clone_passes_only_once_it_has_been_run(steering):
    fit, own, others = steering
    assert [review(fit, demos).in_sample for demos in (own, others)] == [True, False]
    assert [review(fit, demos).verdict.level for demos in (own, others)] == ["caution", "pass"]
    assert levels(review(replace(fit, env=None), others))["behaviour"] == "unchecked"
    assert review(fit, others, env="trodden/MovedMaze-v0").verdict.level == "fail"
    kept = replace(fit, facts={**fit.facts, "kept_warm_start": True})
    assert review(kept, others).verdict.level == "caution"


def test_bad_policies_are_never_trusted(steering):
    _, own, others = steering
    rows = pd.DataFrame(own.to_dict()).dropna()
    columns = ["action_0", "action_1"]
    rows[columns] = np.random.default_rng(0).permutation(rows[columns].to_numpy())
    shuffled = BC(steps=1500, members=1).fit(rows, maze.ID)
    assert levels(review(replace(shuffled, env=None), others))["baseline"] == "fail"
    for fit in (shuffled, GAIL(steps=1024, cold=True).fit(own, maze.ID)):
        assert levels(review(fit, others))["behaviour"] == "fail"
        assert review(fit).verdict.level in ("fail", "unchecked")


def test_real_data(data):
    bus, mouse, taxis = (data / name for name in ("rust_bus", "mouse_labyrinth", "shanghai_taxi"))
    world = MDP.read(bus / "group4_transitions.csv", bus / "features.csv", discount=0.9999)
    found = review(
        CausalIRL().fit(bus / "group4_decisions.csv", world), bus / "group4_decisions.csv"
    )
    assert (found.verdict.level, found.action_table.is_along_an_axis) == ("pass", True)
    moves = pd.read_csv(mouse / "transitions.csv")  # with stays that no mouse makes, and without
    true_moves = moves.query("state != next_state or (state == 0 and action == 3)")
    for table, level in ((moves, "fail"), (true_moves, "caution")):  # its windows differ
        fit = CausalIRL().fit(mouse / "walks.csv", table)
        assert review(fit, mouse / "walks.csv", mouse / "nodes.csv").verdict.level == level
    roads, trips = Graph.read(taxis / "edges.csv"), taxis / "train_1000.csv"
    for graph, level in ((roads, "pass"), (roads.using(["link"]), "fail")):
        fit = CausalIRL().fit(trips, graph)
        assert review(fit, taxis / "train_100.csv").verdict.level == level


# The figures


def test_the_figures_of_exact_models(truth, walks, city):
    before, fit = dict(matplotlib.rcParams), SparseIRL().fit(walks[0], truth.mdp)
    own = {"weights", "reward", "policy", "training"}
    checked = own | {"visits", "behaviour", "baselines", "calibration"}
    assert drawn(fit) == own
    assert drawn(fit, walks[1], NODES) == drawn(city[0], *city[2:]) == checked
    assert drawn(city[0]) == {"weights", "training"}
    planned = trodden.plan(city[0].graph, city[0].weights)
    assert drawn(planned, None, city[3]) == {"weights", "reward", "policy"}
    lake = trodden.plan(MDP.from_env("CliffWalking-v1", horizon=30), {"24": 1})
    cells = {"state": np.arange(48), "x": np.arange(48) % 12, "y": -(np.arange(48) // 12)}
    assert drawn(lake, lake.sample(5), cells) == checked - {"training"}  # "(end)" has no place
    road = Highway()
    logs = road.pile("expert", 4).episodes
    assert "trust" in drawn(CausalIRL().fit(road.demonstrate(1), road.mdp(), unlabeled=logs))
    assert dict(matplotlib.rcParams) == before


def test_the_weights_figure_has_scaled_intervals_and_few_rows(truth, walks):
    def dots_and_bars(factor):
        features = GRID.features() | {"hill_0_0": factor * GRID.features()["hill_0_0"]}
        fit = CausalIRL().fit(walks[0], MDP.read(GRID.transitions(), features, discount=0.9))
        report.draw_weights(axes := Figure().add_subplot(), fit)
        ends, dot = axes.collections[0].get_segments()[0], axes.collections[1].get_offsets()[0]
        assert ends[:, 0] / dot[0] == pytest.approx(
            np.divide(fit.intervals()["hill_0_0"], fit.weights["hill_0_0"])
        )
        return ends

    assert dots_and_bars(1) == pytest.approx(dots_and_bars(1e6), rel=1e-4)
    large = MDP.read(GridWorld(size=50).transitions(), discount=0.5)
    report.draw_weights(axes := Figure().add_subplot(), trodden.plan(large, {"7": 1, "9": -1}))
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert (len(names), names[0], names[-1]) == (20, "7", "9")


def test_the_figures_of_neural_models(steering, monkeypatch):
    monkeypatch.setattr(seeing, "_ROUNDS", 1)
    fit, own, _ = steering
    predictions = {"baselines", "calibration"}
    assert drawn(fit, own) == {"policy", "modes", "behaviour", "actions", "training"} | predictions
    assert drawn(replace(fit, env=None)) == {"policy", "modes", "training"}
    states = {k: v for k, v in own.to_dict().items() if not k.startswith("action")}
    unacted = AIRL(steps=1024).fit(states, maze.ID)
    assert {"reward", "behaviour"} <= drawn(unacted, states)
    assert review(unacted, states).verdict.level == "fail"
    assert "modes" in drawn(InfoGAIL(steps=1024, cold=True).fit(own, maze.ID), own)
    pixels = trodden.record(maze.PIXEL_ID, MazeExpert(), 2, length=15)
    seer = BC(steps=50, members=1).fit(pixels, maze.PIXEL_ID)
    assert {"policy", "behaviour"} <= drawn(seer, pixels)
    assert drawn(replace(seer, env=None)) == set()


@pytest.mark.parametrize(
    ("seen", "done"),
    [
        (Discrete(4, start=2), Discrete(9, start=-1)),
        (Box(-1, 1, (1,)), MultiDiscrete([2, 3])),
        (Dict(a=Box(-1, 1, (2,)), b=Discrete(2)), Dict(c=Discrete(2), d=Box(-1, 1, (1,)))),
    ],
)
def test_other_spaces(seen, done):
    seen.seed(0)
    done.seed(0)
    world = worlds.signal(seen, done, lambda _: seen.sample())
    demos = trodden.record(world, lambda _: done.sample(), 25)
    found = review(BC(steps=50, members=1).fit(demos, world), demos, env=world)
    assert {"policy", "behaviour", "calibration"} <= drawn(found)
    assert found.verdict.level in ("fail", "unchecked")  # since the demonstrator acts at random
    if isinstance(done, Discrete):
        assert found.forecast.mean(found.forecast.losses) == pytest.approx(found.scores["brier"])
        assert found.action_table.taken.sum() == 250


# The page


@pytest.fixture(scope="module")
def oddly_named():
    """A ring of states, whose actions and features have the same names as they do."""
    count = len(NAMES)
    moves = [
        (a, NAMES[k], NAMES[(i + k) % count]) for i, a in enumerate(NAMES) for k in range(count)
    ]
    features = {"state": NAMES} | dict(zip(NAMES[:-1], np.eye(count), strict=False))
    world = MDP.read(pd.DataFrame(moves, columns=["state", "action", "next_state"]), features)
    weights = dict(zip(NAMES, [1, -1, 0.5, 0, 0], strict=False))
    demos = trodden.plan(world, weights).sample(30, length=10)
    logs = pd.DataFrame(demos.take(slice(count)).to_dict())
    logs["episode"] = np.array(NAMES)[logs["episode"]]
    return CausalIRL().fit(demos, world, unlabeled=logs), demos


def test_the_page_in_a_browser(oddly_named, city, steering, tmp_path):
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("TRODDEN_REQUIRE_DATA") else pytest.skip)("needs chromium")
    from playwright.sync_api import sync_playwright

    fit, demos = oddly_named
    write_report(odd := tmp_path / "odd.html", {NAMES[0]: fit, NAMES[4]: fit}, demos)
    write_report(roads := tmp_path / "roads.html", city[0], *city[2:])
    write_report(neural := tmp_path / "neural.html", replace(steering[0], env=None), steering[2])
    (cell := tmp_path / "cell.html").write_text(f"<meta charset=utf-8>{fit._repr_html_()}", "utf-8")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--no-first-run", *(f"--disable-{name}" for name in quiet)]
    with sync_playwright() as driver:
        page, events = driver.chromium.launch(executable_path=program, args=flags).new_page(), []
        page.on("request", lambda request: events.append(request.url))
        page.on("dialog", lambda dialog: (events.append("dialog"), dialog.dismiss()))
        for path in (odd, roads, neural, cell):
            events.clear()
            page.goto(path.as_uri())
            assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
            assert page.evaluate("document.scripts.length") == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
            if path in (odd, cell):
                assert set(NAMES[:4]) <= set(page.locator("td").all_inner_texts())
            for width in (390, 1280) * (path != cell):
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_odd_names_stay_text_in_figures(oddly_named):
    report.draw_policy(axes := Figure().add_subplot(), *oddly_named)
    labels = [text.get_text() for text in axes.get_legend().get_texts()]
    assert len(labels) == len(NAMES)
    assert {r"\$x^\$", "\N{ZERO WIDTH SPACE}_hidden"} < set(labels)
    assert max(map(len, labels)) < 30


def test_every_kind_of_fit_shows_in_a_notebook(truth, city, steering):
    for fit, word in ((truth, "hill_0_0"), (city[0], "standard error"), (steering[0], "steps")):
        assert word in fit._repr_html_()
    large = trodden.plan(MDP.read(GridWorld(size=50).transitions(), discount=0.5), {"7": 1})
    assert "the largest of 2,500" in large._repr_html_()
    assert len(large._repr_html_()) < 5000


@pytest.fixture
def files(cli, truth, walks):
    CausalIRL().fit(walks[0], truth.mdp).save("a.trodden")
    truth.save("b.trodden")
    renamed = pd.DataFrame(walks[1].to_dict()).rename(columns={"episode": "walk"})
    renamed.to_csv("d.csv", index=False)
    pd.DataFrame(NODES).to_csv("nodes.csv", index=False)
    pd.DataFrame(NODES)[1:].to_csv("few.csv", index=False)


@pytest.mark.usefixtures("files")
def test_the_command(cli, tmp_path):
    given = "--demos d.csv --columns episode=walk --nodes nodes.csv -o out/r.html"
    models = cli(f"report a.trodden b.trodden {given} --json").json["models"]
    assert [(name, found["verdict"]) for name, found in models.items()] == [
        ("a", "pass"),
        ("b", "pass"),
    ]
    assert "Side by side" in (tmp_path / "out/r.html").read_text("utf-8")
    code = (
        "import sys, trodden.cli; trodden.cli.main('report a.trodden -o r.html'.split());"
        "sys.exit(len({'jax', 'numba', 'matplotlib.pyplot'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, "not enough evidence" in done.stdout) == (0, True)


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.trodden -o .", "is a folder"),
        ("a.trodden -o a.trodden", "is also an input"),
        ("a.trodden -o r.html --nodes few.csv", "no row for node 0"),
        ("a.trodden b.trodden -o r.html --demos nodes.csv", "a: nodes.csv"),
        ("a.trodden -o r.html --env CartPole-v1", "only to neural models"),
        ("a.trodden -o r.html --repair", "only to trips"),
    ],
)
def test_bad_input(cli, tmp_path, words, message):
    run = cli(f"report {words}")
    assert (run.status, (tmp_path / "r.html").exists()) == (2, False)
    assert message in run.err
