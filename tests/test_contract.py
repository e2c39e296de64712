"""What every method promises. A new method passes by being registered and given a task here."""

import copy
import dataclasses
import random
import re
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box
from networks import rewards_of, tangle

import trodden
import trodden.exact
import trodden.neural
from trodden.exact.objective import Point, Ridge
from trodden.exact.routes.lesson import RouteLesson
from trodden.model import registry
from trodden.tasks import GridWorld, MultiGoalExpert

from helpers import objective_at, policy_array, random_world
from worlds import point, signal


def manual_example(number):
    """The names that one of the manual's parts defines."""
    page = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", page, flags=re.DOTALL)
    code, names = [block for block in blocks if "@trodden.register" in block][number], {}
    assert set(re.findall(r"(?:from|import) (trodden\S*)", code)) <= {"trodden", "trodden.neural"}
    exec(code, names)
    return names


Entmax, Familiarity = manual_example(0)["Entmax"], manual_example(1)["Familiarity"]


@dataclasses.dataclass
class Task:
    demos: pd.DataFrame
    world: object
    observations: list
    settings: dict = dataclasses.field(default_factory=dict)


def grid_task():
    grid = GridWorld(4)
    demos = trodden.plan(grid.mdp(), grid.weights).sample(8, length=10).to_dict()
    return Task(pd.DataFrame(demos), pd.DataFrame(grid.transitions()), list(range(16)) * 5)


def multi_goal_task():
    env = "trodden/MultiGoal-v0"
    demos = pd.DataFrame(trodden.record(env, MultiGoalExpert(), 4, length=4).to_dict())
    return Task(demos, env, list(np.linspace([-1, 0], [1, 1], 30)), {"steps": 2048})


TASKS = dict.fromkeys(("exact", "causal", "sparse", "maxent", "messi", "em", "ssirl"), grid_task)
TASKS |= dict.fromkeys(
    ("bc", "adversarial", "gail", "soft-gail", "infogail", "mcteil", "airl"), multi_goal_task
)


METHODS = {name: registry.lookup("method", name) for name in TASKS}


def test_every_registered_method_is_here():
    methods = (registry.lookup("method", name) for name in registry.names("method"))
    assert {m for m in methods if m.__module__.startswith("trodden.")} <= set(METHODS.values())


TASKS |= {"entmax": grid_task, "familiarity": multi_goal_task}
METHODS["entmax"] = partial(trodden.ExactIRL, entropy=Entmax())
METHODS["familiarity"] = partial(trodden.neural.MCTEIL, bonus=Familiarity())


@pytest.fixture(params=TASKS)
def name(request):
    return request.param


@pytest.fixture
def method(name, task):
    return METHODS[name](**task.settings)


@pytest.fixture
def task(name):
    return TASKS[name]()


def behaviour(fit, task):
    """All that a user can see of a fit, but for its time."""
    act = fit.policy.actor(seed=3)
    return (
        repr(fit.to_dict() | {"seconds": 0}),
        dataclasses.replace(fit, seconds=0).summary(),
        {key: values.tolist() for key, values in fit.history.items()},
        [np.asarray(act(observation)).tolist() for observation in task.observations],
        repr(trodden.evaluate(fit, task.demos)),
    )


def test_the_same_seed_gives_the_same_result_and_global_state_is_untouched(method, task):
    first = method.fit(task.demos, task.world, seed=1)
    random.random(), np.random.random()  # noqa: NPY002
    before = random.getstate(), repr(np.random.get_state())  # noqa: NPY002
    second = method.fit(task.demos, task.world, seed=1)
    assert behaviour(first, task) == behaviour(second, task)
    assert (random.getstate(), repr(np.random.get_state())) == before  # noqa: NPY002


def test_saving_and_loading_changes_nothing(method, task, tmp_path):
    fit = method.fit(task.demos, task.world, seed=2)
    fit.save(tmp_path / "model.trodden")
    loaded = trodden.load(tmp_path / "model.trodden")
    assert behaviour(loaded, task) == behaviour(fit, task)
    for field in ("method", "seed", "seconds", "versions"):
        assert getattr(loaded, field) == getattr(fit, field)


def test_inputs_are_not_modified(method, task):
    demos, world, settings = copy.deepcopy((task.demos, task.world, method))
    method.fit(task.demos, task.world)
    assert task.demos.equals(demos)
    assert task.world == world if isinstance(world, str) else task.world.equals(world)
    assert method == settings


def test_methods_and_fits_are_immutable(method, task):
    fit = method.fit(task.demos, task.world)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(method, dataclasses.fields(method)[0].name, None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        fit.converged = False


def test_a_path_and_a_frame_give_the_same_result(method, task, tmp_path):
    task.demos.to_csv(tmp_path / "demos.csv")
    fits = [method.fit(demos, task.world) for demos in (task.demos, tmp_path / "demos.csv")]
    assert behaviour(fits[0], task) == behaviour(fits[1], task)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda demos: demos[:0], "no rows"),
        (lambda demos: demos.iloc[:, :2], "no column"),
        (
            lambda demos: demos.assign(episode=demos.episode.where(demos.index != 4)),
            "row 4: episode is empty",
        ),
        (lambda demos: demos.assign(weight=-1), "row 0: weight"),
        (lambda demos: "absent.csv", "absent.csv: cannot be read"),
        (lambda demos: 3, "expected a path"),
    ],
)
def test_bad_demonstrations_get_a_clear_error(method, task, spoil, message):
    with pytest.raises(trodden.InputError, match=message):
        method.fit(spoil(task.demos), task.world)


def test_bad_settings_get_a_clear_error(method, task):
    with pytest.raises(trodden.InputError, match="seed"):
        method.fit(task.demos, task.world, seed=-1)
    for field in dataclasses.fields(method):
        if field.init and type(getattr(method, field.name)) in (int, float):
            with pytest.raises(trodden.InputError, match=field.name):
                dataclasses.replace(method, **{field.name: -1})


def entmax_optimum(owners, rewards, inflow, start):
    """By CVXPY, the best total of reward and entropy over visits to rows, and each row's chance."""
    sums = 1.0 * (owners == np.unique(owners)[:, None])
    visits, powers = cp.Variable(len(owners), nonneg=True), cp.Variable(len(owners))
    totals = sums.T @ sums @ visits
    constraints = [
        sums @ visits == start + inflow @ visits,
        cp.PowCone3D(powers, totals, visits, 2 / 3),  # powers >= visits^1.5 / totals^0.5
    ]
    gain = rewards @ visits + 4 / 3 * cp.sum(visits - powers)
    best = cp.Problem(cp.Maximize(gain), constraints).solve(solver="CLARABEL")
    return best, visits.value / totals.value


def test_entmax_solves_the_primal_problem_of_an_mdp():
    world = random_world(1, 8, 4, ragged=True)
    world.weights *= 3
    rows, fit = world.allowed, world.planned(Entmax())
    inflow = world.discount * world.transitions[rows].T
    best, chances = entmax_optimum(rows.nonzero()[0], world.rewards[rows], inflow, np.ones(8))
    assert policy_array(fit)[rows] == pytest.approx(chances, abs=1e-3)
    assert sum(map(fit.policy.value, range(8))) == pytest.approx(best, rel=1e-6)
    assert (policy_array(fit)[rows] == 0).any()


def test_entmax_solves_the_primal_problem_of_a_graph():
    frame, weights = tangle(0), {"time": -1.5, "toll": -1}
    policy = trodden.plan(trodden.Graph.read(frame), weights, entropy=Entmax()).policy
    used = frame[(frame.source != 5) & (frame.source < 9) & (frame.target < 9)]
    nodes = np.unique(used.source)
    inflow = 1.0 * (used.target.to_numpy() == nodes[:, None])
    best, chances = entmax_optimum(used.source.to_numpy(), rewards_of(used, weights), inflow, 1)
    table = policy.to_dict(5)
    found = dict(zip(table["edge"], table["probability"], strict=True))
    assert [found[edge] for edge in used.edge] == pytest.approx(chances, abs=1e-3)
    assert sum(policy.value(node, 5) for node in nodes) == pytest.approx(best, rel=1e-6)


def check_derivatives(at):
    sides = [(at.moved(h), at.moved(-h)) for h in 1e-6 * np.eye(len(at.weights))]
    slope = [(a.loss - b.loss) / 2e-6 for a, b in sides]
    curve = np.array([(a.gradient - b.gradient) / 2e-6 for a, b in sides])
    assert at.gradient == pytest.approx(slope, rel=1e-5, abs=1e-5)
    assert at.hessian == pytest.approx(curve, rel=1e-4, abs=1e-4)


def test_entmax_has_the_right_derivatives_on_an_mdp():
    world, weights = random_world(4, 9, ragged=True, ends=2), np.array([1.5, -1, 0.5])
    demos = world.planned(Entmax()).sample(20, length=4)
    check_derivatives(objective_at(weights, METHODS["entmax"](), demos, world.mdp))


def test_entmax_has_the_right_derivatives_on_a_graph_and_recovers_its_weights():
    graph, weights = trodden.Graph.read(tangle(0), use=["time", "toll"]), {"time": -1.5, "toll": -1}
    truth, method = trodden.plan(graph, weights, entropy=Entmax()), METHODS["entmax"]()
    trips = truth.sample(3000)
    lesson = RouteLesson.read(method, trips, graph, None, False, None)
    start = Point.start(lesson.problem, lesson.evidence("decisions"), Ridge())
    check_derivatives(start.moved(1.1 * truth.theta * lesson.problem.scales - start.weights))
    assert dict(method.fit(trips, graph).weights) == pytest.approx(weights, abs=0.1)


def test_familiarity_alone_teaches_the_demonstrated_actions():
    env = signal(Box(-1, 1, (1,)), Box(-1, 1, (1,)), lambda random: point(random.uniform(-1, 1)))
    demos = trodden.record(env, lambda seen: -seen / 2, 20)
    method = trodden.neural.GAIL(discriminator=Familiarity(), cold=True, steps=40_000)
    act = method.fit(demos, env).policy.actor(deterministic=True)
    assert [act(point(x))[0] for x in (-0.8, 0, 0.8)] == pytest.approx([0.4, 0, -0.4], abs=0.05)
