"""Taking a policy away: ONNX, Stable-Baselines3's calling convention, and TensorBoard."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array
from networks import tangle
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import trodden
from trodden import InputError
from trodden._core.seeds import generator
from trodden.neural import BC, MCTEIL, InfoGAIL, TensorBoard, seeing
from trodden.neural.cloning import confined
from trodden.neural.preparing import prepared
from trodden.tasks import MultiGoalExpert

from helpers import moves, random_world
from worlds import signal

MODELS = Path(__file__).with_name("models")


@pytest.fixture
def exported(tmp_path):
    """From a fit to a function that gives its ONNX file's outputs by name, and the metadata."""

    def export(fit, **options):
        path = tmp_path / "policy.onnx"
        trodden.export(fit, path, **options)
        onnx.checker.check_model(path, full_check=True)
        session = onnxruntime.InferenceSession(path)
        names = [output.name for output in session.get_outputs()]
        assert names[0] == "action"

        def run(observation, **others):
            outputs = session.run(None, {"observation": observation, **others})
            return dict(zip(names, outputs, strict=True))

        metadata = session.get_modelmeta().custom_metadata_map
        return run, {key: json.loads(text) for key, text in metadata.items()}

    return export


def arbitrary(method, demos, env=None):
    """A fit with random weights, which varies more than a trained one and compiles nothing."""
    random = generator(0)
    material = prepared(method, demos, None, env, random)
    policy = confined(material.start, material.shown.pairs).calm()
    *hidden, (matrix, bias) = policy.weights
    policy = replace(policy, weights=[*hidden, (200 * matrix, bias)])
    return replace(trodden.load(MODELS / "format_1_neural.trodden"), policy=policy)


def sampled(observations, actions):
    """An environment with these spaces, and random demonstrations in it."""
    observations.seed(0), actions.seed(0)
    make = signal(observations, actions, lambda _: observations.sample())
    return make, trodden.record(make, lambda _: actions.sample(), 4)


def batch_of(space, values):
    return concatenate(space, values, create_empty_array(space, len(values)))


MIXED = Dict(z=Box(-1, 1, (2,)), a=Tuple([Discrete(3, start=-1), Box(0, 9, (1,), int)]))
SPACES = {
    "box": (Box(-3, 3, (2, 2)), Box(-2, 2, (3,))),
    "scalars": (Box(-3, 3, ()), Box(-2, 2, ())),
    "discrete": (Discrete(7, start=5), Discrete(3, start=-1)),
    "many options": (Box(-3, 3, (3,)), Discrete(20)),
    "multi-discrete": (MultiDiscrete([3, 4], start=[1, -2]), MultiDiscrete([[2, 5], [3, 4]])),
    "multi-binary": (MultiBinary(5), MultiBinary(3)),
    "whole numbers": (Box(0, 255, (3,), np.uint8), Box(-50, 50, (2,), np.int32)),
    "nested": (MIXED, MIXED),
    "image": (Box(0, 255, (50, 20, 3), np.uint8), Box(-1, 1, (2,))),
    "frames": (Dict(speed=Box(-1, 1, (2,)), view=Box(0, 1, (2, 16, 16))), Discrete(4)),
}


@pytest.mark.parametrize("method", [MCTEIL(), BC()], ids=["sparsemax", "softmax"])
@pytest.mark.parametrize("kind", SPACES)
def test_onnx_acts_as_the_deterministic_actor_does(kind, method, exported, monkeypatch):
    monkeypatch.setattr(seeing, "_ROUNDS", 0)
    observations, actions = SPACES[kind]
    make, demos = sampled(observations, actions)
    fit = arbitrary(method, demos, make())
    (run, _), policy = exported(fit), fit.policy
    seen = [observations.sample() for _ in range(20)]
    given = batch_of(observations, seen)
    expected = batch_of(actions, list(map(policy.actor(deterministic=True), seen)))
    if isinstance(observations, Dict):
        given = policy.observation_space.flatten(given, 20).astype(np.float32)
    if isinstance(actions, Dict):
        expected = policy.action_space.flatten(expected, 20).astype(np.float32)
    found = run(given)["action"]
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert found == pytest.approx(expected, abs=2e-3)
    assert np.ptp(run(given).get("probabilities", expected), axis=0).any()
    assert run(given[:1])["action"] == pytest.approx(found[:1], abs=2e-3)


def test_a_cloned_ensemble_keeps_its_modes_levels_and_names(exported):
    random = np.random.default_rng(0)
    seen = random.normal(size=(400, 2)).astype(np.float32)
    demos = {"episode": np.arange(400) // 10, "obs_x": seen[:, 0], "obs_y": seen[:, 1]}
    demos["action_turn"] = 30 + random.choice([-9, 9], 400) + seen[:, 0]
    demos["action_grip"] = np.where(seen[:, 1] > 0, 0.25, 0.75)
    policy = (fit := BC(steps=200).fit(demos)).policy
    run, metadata = exported(fit)
    assert metadata["observation_names"] == ["x", "y"]
    assert metadata["action_names"] == ["turn", "grip"]
    assert metadata["action_levels"] == {"1": [0.25, 0.75]}
    found, act = run(seen[:50]), policy.actor(deterministic=True)
    expected = [list(act(row).values()) for row in seen[:50]]
    assert found["action"] == pytest.approx(np.array(expected), abs=1e-4)

    weights, means, stds = (found[name][0] for name in ("weights", "means", "stds"))
    picks = random.choice(len(weights), 4000, p=weights / weights.sum())
    elsewhere = random.normal(means[picks], stds[picks])
    elsewhere = elsewhere.clip(metadata["action_low"], metadata["action_high"])[:, 0]
    here = policy.predict(np.tile(seen[0], (4000, 1)))[0][:, 0]
    assert np.abs(np.sort(here) - np.sort(elsewhere)).mean() < 1 < 5 < here.std()


def test_a_large_offset_gets_double_precision(exported):
    seen = np.random.default_rng(0).normal(size=100)
    demos = {"episode": np.arange(100) // 10, "obs_0": 1e9 + seen, "action_0": 1e8 + seen}
    fit = arbitrary(BC(), demos)
    rows, act = demos["obs_0"][:, None], fit.policy.actor(deterministic=True)
    found = exported(fit)[0](rows)["action"]
    assert found == pytest.approx(np.array(list(map(act, rows))), abs=1e-4, rel=0)


@pytest.mark.parametrize("states", [["é", "007", "b", "7"], [2**62, -5, 40, 41]])
def test_labels_go_in_and_come_out(states, exported):
    demos = {"episode": np.arange(24) // 4, "state": states * 6, "action": ["go", "x", "y"] * 8}
    fit = arbitrary(MCTEIL(), demos)
    run, metadata = exported(fit)
    found = run(np.array(states))
    assert found["action"].tolist() == list(map(fit.policy.actor(deterministic=True), states))
    for state, chances in zip(states, found["probabilities"], strict=True):
        named = dict(zip(metadata["action_labels"], chances, strict=True))
        assert named == pytest.approx(fit.policy.probabilities(state), abs=1e-5)
    with pytest.raises(InvalidArgument):
        run(np.array([states[1] * 2]))


def test_infogail_takes_a_code(exported):
    make, demos = sampled(*SPACES["box"])
    fit, seen = arbitrary(InfoGAIL(), demos, make()), np.ones((4, 2, 2), dtype=np.float32)
    run, _ = exported(fit)
    expected = [fit.policy.actor(deterministic=True, code=code)(seen[0]) for code in range(4)]
    assert run(seen, code=np.arange(4))["action"] == pytest.approx(np.array(expected), abs=1e-4)
    with pytest.raises(InvalidArgument):
        run(seen, code=np.arange(4) + 1)


@pytest.mark.parametrize("entropy", ["shannon", "tsallis"])
@pytest.mark.parametrize("horizon", [None, 4])
def test_a_tabular_policy(entropy, horizon, exported):
    fit = random_world(3, 9, 4, ragged=True, ends=1, horizon=horizon).planned(entropy)
    run, metadata = exported(fit)
    act = [fit.policy.actor(deterministic=True) for _ in range(8)]
    for step in range(horizon or 1):
        steps = {"step": np.full(9, step)} if horizon else {}
        found = run(np.arange(9), **steps)
        assert found["action"][:8].tolist() == [act[state](state) for state in range(8)]
        for state, chances in enumerate(found["probabilities"]):
            own = fit.policy.probabilities(state, step)
            assert chances == pytest.approx([own.get(a, 0) for a in metadata["action_labels"]])
    for unknown in (-1, 9):
        with pytest.raises(InvalidArgument):
            run(np.full(9, unknown), **steps)
        if horizon:
            with pytest.raises(InvalidArgument):
                run(np.arange(9), step=np.full(9, min(unknown, horizon)))


def test_a_route_model_leads_to_one_destination(exported):
    fit = trodden.plan(trodden.Graph.read(tangle(0)), {"time": -2, "toll": -1})
    run, metadata = exported(fit, to=5)
    nodes = [0, 1, 2, 3, 4, 6, 7, 8]
    found = run(np.array(nodes))
    assert found["action"].tolist() == list(map(fit.policy.actor(deterministic=True, to=5), nodes))
    for node, chances in zip(nodes, found["probabilities"], strict=True):
        own = fit.policy.probabilities(node, 5)
        assert chances == pytest.approx([own.get(head, 0) for head in metadata["action_labels"]])
    assert not run(np.array([5, 10]))["probabilities"].any()  # there, and with no way there


def test_the_command(cli, monkeypatch):
    ports = cli("export", MODELS / "format_1.trodden", "-o a.onnx --json").json
    assert ports == {
        "inputs": {"observation": "string[batch]"},
        "outputs": {"action": "int64[batch]", "probabilities": "float32[batch, 2]"},
    }
    routes, neural = MODELS / "format_1_routes.trodden", MODELS / "format_1_neural.trodden"
    assert cli("export", routes, "-o a.onnx --to c").status == 0
    before = Path("a.onnx").read_bytes()
    for words, message in [
        ((routes, "-o a.onnx"), "name it with --to"),
        ((neural, "-o a.onnx --to c"), "only a route model"),
        ((neural, "-o ."), "is a folder"),
        (("a.onnx -o b.onnx",), "not a trodden model"),
    ]:
        refused = cli("export", *words)
        assert (refused.status, message in refused.err) == (2, True)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert 'pip install "trodden[onnx]"' in cli("export", neural, "-o a.onnx").err
    assert Path("a.onnx").read_bytes() == before


def test_using_a_neural_model_does_not_import_jax(tmp_path):
    script = f"""if True:
        import sys, trodden
        fit = trodden.load({str(MODELS / "format_1_reward.trodden")!r})
        seen = fit.policy.observation_space.example()
        fit.reward(seen, fit.policy.actor()(seen), seen), fit.summary(), fit.policy.predict(seen)
        trodden.export(fit, {str(tmp_path / "policy.onnx")!r})
        assert not sys.modules.keys() & {{"jax", "optax"}}
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def as_stable_baselines_would(policy, make, count, steps=25):
    """The calls of its `evaluate_policy`. The actions that each environment got."""
    envs, state, starts, taken = [make() for _ in range(count)], None, np.ones(count, bool), []
    seen = [env.reset(seed=seed)[0] for seed, env in enumerate(envs)]
    for _ in range(steps):
        batch = batch_of(envs[0].observation_space, seen)
        actions, state = policy.predict(
            batch, state=state, episode_start=starts, deterministic=True
        )
        assert isinstance(actions, np.ndarray)
        taken.append(list(zip(seen, actions, strict=True)))
        for number, env in enumerate(envs):
            seen[number], _, terminated, truncated, _ = env.step(actions[number])
            starts[number] = terminated or truncated
            if starts[number]:
                seen[number] = env.reset()[0]
    return taken


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("kind", ["box", "discrete", "multi-binary", "nested"])
def test_predict_suits_the_environment(kind, count):
    make, demos = sampled(*SPACES[kind])
    as_stable_baselines_would(arbitrary(BC(), demos, make()).policy, make, count)


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("observations", "actions", "names"),
    [
        (Box(-3, 3, (2, 2)), Discrete(3, start=-1), {}),
        (Discrete(3), MultiDiscrete([2, 3]), {}),
        (Tuple([Discrete(2), Box(0, 1, (2,))]), Discrete(2), {}),
        (Tuple([Discrete(2), Discrete(9)]), Discrete(2), {}),
        (MIXED, MultiBinary(2), {}),
        (Box(0, 1, (1,)), Box(0, 1, (2,), float), {"action_0": "action_x", "action_1": "action_y"}),
    ],
)
def test_predict_does_so_after_cloning_from_a_table_alone(observations, actions, names, count):
    make, demos = sampled(observations, actions)
    table = pd.DataFrame(demos.to_dict()).rename(columns=names)
    policy = (fit := arbitrary(BC(), table)).policy
    act = fit.actor_in(make(), 0, deterministic=True)
    for step in as_stable_baselines_would(policy, make, count):
        for seen, action in step:
            assert action == pytest.approx(act(seen), abs=1e-4)
            assert action == pytest.approx(policy.predict(seen, deterministic=True)[0], abs=1e-4)


def test_a_tabular_policy_counts_each_episodes_steps():
    # Each time, "now" pays 1. "wait" pays nothing, but the next step then pays 5.
    dynamics = moves((0, "now", 0), (0, "wait", 1), (1, "now", 0))
    features = pd.DataFrame({"state": [0, 0, 1], "action": dynamics.action, "pay": [1, 0, 5]})
    policy = trodden.plan(trodden.MDP.read(dynamics, features, horizon=2), {"pay": 1}).policy
    actions, state = policy.predict(np.zeros(2, int), deterministic=True)
    assert actions.tolist() == ["wait", "wait"]
    actions, state = policy.predict(np.zeros(2, int), state, np.array([False, True]), True)
    assert actions.tolist() == ["now", "wait"]
    with pytest.raises(InputError, match="past the horizon"):
        policy.predict(np.zeros(2, int), state)
    assert policy.predict(1)[0] == "now"
    drawn = policy.predict(np.zeros(4000, int), np.ones(4000, int))[0]
    assert np.mean(drawn == "now") == pytest.approx(policy.probabilities(0, 1)["now"], abs=0.05)


def test_a_tabular_policy_in_its_environment():
    mdp = trodden.MDP.from_env("FrozenLake-v1", horizon=100)
    policy = trodden.plan(mdp, {"15": 10}).policy
    taken = as_stable_baselines_would(policy, lambda: gymnasium.make("FrozenLake-v1"), 3, 300)
    assert len({action for step in taken for _, action in step}) > 1


def scalars(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: events.Scalars(tag) for tag in events.Tags()["scalars"]}


@pytest.fixture(scope="module")
def goals():
    return trodden.record("trodden/MultiGoal-v0", MultiGoalExpert(), 6, length=5)


def test_tensorboard_gets_the_history_of_cloning(goals, tmp_path):
    fit = BC(steps=200).fit(goals, callback=TensorBoard(tmp_path / "new" / "run"))
    found = scalars(tmp_path / "new" / "run")
    assert found.keys() == fit.history.keys() == {"loss", "held_out_loss"}
    for name, events in found.items():
        assert [event.value for event in events] == pytest.approx(fit.history[name])
        assert events[-1].step == fit.steps


def test_tensorboard_loses_nothing_to_an_interruption(goals, tmp_path):
    board, distances = TensorBoard(tmp_path), []

    def watch(update):
        board(update)
        distances.append(update.measures["distance"])
        if len(distances) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        MCTEIL(cold=True).fit(goals, "trodden/MultiGoal-v0", callback=watch)
    events = scalars(tmp_path)["distance"]
    assert [event.step for event in events] == [1024, 2048]
    assert [event.value for event in events] == pytest.approx(distances)


def test_tensorboard_refuses_before_training(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"):
        TensorBoard(tmp_path / "file")
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    with pytest.raises(InputError, match=r"trodden\[tensorboard\]"):
        TensorBoard(tmp_path)
