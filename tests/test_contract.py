"""What every method promises. A new method passes by being registered and given a task here."""

import copy
import dataclasses
import random

import numpy as np
import pandas as pd
import pytest

import trodden
import trodden.exact
import trodden.neural
from trodden.model import registry
from trodden.tasks import GridWorld, MultiGoalExpert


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


def test_every_registered_method_is_here():
    assert set(registry.names("method")) == set(TASKS)


@pytest.fixture(params=TASKS)
def name(request):
    return request.param


@pytest.fixture
def method(name, task):
    return registry.lookup("method", name)(**task.settings)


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
