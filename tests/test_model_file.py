import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import trodden

from helpers import choices, one_decision, probabilities, random_world

MODELS = Path(__file__).with_name("models")


@pytest.fixture
def path(tmp_path):
    trodden.CausalIRL().fit(choices(30, 90), one_decision(x=[0, 1])).save(tmp_path / "m.trodden")
    return tmp_path / "m.trodden"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=True)
    return buffer.getvalue()


def test_a_file_of_format_1_opens_whole():
    # Never regenerate this file. It is the fit of the fixture above, with a second, idle feature.
    fit = trodden.load(MODELS / "format_1.trodden")
    assert fit.method == trodden.CausalIRL()
    assert dict(fit.weights) == pytest.approx({"x": np.log(3), "idle": 0})
    assert fit.stderr["x"] == pytest.approx((1 / 30 + 1 / 90) ** 0.5)
    assert fit.policy.probabilities("s") == pytest.approx({0: 0.25, 1: 0.75})
    assert fit.score(choices(30, 90))["log_likelihood"] == pytest.approx(fit.log_likelihood)
    assert "Unlearnable, always 0: idle." in fit.summary()
    assert fit.sample(2).to_dict()["state"].tolist() == ["s", "end", "s", "end"]


def test_a_route_model_of_format_1_opens_whole():
    # Of 120 trips, 90 went straight from a to c and 30 by way of b. Each edge takes time 1.
    fit = trodden.load(MODELS / "format_1_routes.trodden")
    assert (fit.weights["time"], fit.stderr["time"]) == pytest.approx(
        (-np.log(3), 0.2108), abs=1e-3
    )
    assert fit.policy.probabilities("a", "c") == pytest.approx({"b": 0.25, "c": 0.75})
    assert len(fit.sample(2)) == 2


def test_a_model_of_format_1_with_images_and_a_reward_opens_whole():
    fit, image = trodden.load(MODELS / "format_1_reward.trodden"), np.zeros((16, 16))
    image[8, 11] = 1
    assert fit.policy.actor(deterministic=True)(image) == pytest.approx([0.5], abs=1e-3)
    assert fit.reward(image) == pytest.approx(-0.002416, abs=2e-4)
    assert (fit.method.learner.width, fit.unlabeled_weights) == (4, {0: 1, 1: 1})


@pytest.mark.parametrize(
    "settings", [{"horizon": 5, "ends": 1}, {"discount": 0.9999}, {"ragged": True}]
)
def test_planned_models_come_back_to_the_last_digit(tmp_path, settings):
    fit = trodden.plan(random_world(0, **settings).mdp, [1, 2, 3], entropy="tsallis", alpha=2)
    fit.save(tmp_path / "m.trodden")
    loaded = trodden.load(tmp_path / "m.trodden")
    assert probabilities(loaded).tolist() == probabilities(fit).tolist()
    assert (loaded.summary(), loaded.occupancy()) == (fit.summary(), fit.occupancy())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, m: d.update(format_version=99), "newer trodden"),
        (lambda d, m: d.pop("mdp"), "damaged"),
        (lambda d, m: d["fit"]["method"].update(name="os.system"), "no method named 'os.system'"),
        (lambda d, m: m.update({d["theta"]["$array"]: npy(np.array([{}]))}), "allow_pickle"),
        (
            lambda d, m: m.update({d["mdp"]["offsets"]["$array"]: npy(np.array([0, 9, 3]))}),
            "damaged",
        ),
        (lambda d, m: m.update({d["starts"]["states"]["$array"]: npy(np.array([7]))}), "damaged"),
    ],
)
def test_a_changed_file_is_refused(path, change, message):
    rewrite(path, change)
    with pytest.raises(trodden.InputError, match=message):
        trodden.load(path)


def test_half_a_file_is_refused(path):
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(trodden.InputError, match=r"m.trodden: not a trodden model"):
        trodden.load(path)


def test_a_failed_save_leaves_the_old_file(path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    before, fit = path.read_bytes(), trodden.load(path)
    monkeypatch.setattr(np, "save", full)
    with pytest.raises(trodden.InputError, match="No space"):
        fit.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def claiming(shape):
    buffer = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        buffer, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    return buffer.getvalue() + bytes(8)


def test_files_that_claim_too_much_are_refused_under_a_memory_cap(path, tmp_path):
    names = "header", "repeats", "nested", "packed", "codes", "demos.npz"
    header, repeats, nested, packed, codes, demos = (tmp_path / name for name in names)
    for copy in (header, repeats, packed):
        shutil.copy(path, copy)
    shutil.copy(MODELS / "format_1_neural.trodden", codes)
    rewrite(header, lambda d, m: m.update({d["theta"]["$array"]: claiming((10**6, 10**6))}))
    rewrite(
        repeats,
        lambda d, m: (m.update(big=npy(np.zeros(10**6))), d.update(x=[{"$array": "big"}] * 999)),
    )
    rewrite(codes, lambda d, m: d["policy"]["head"].update(codes=10**10))
    with zipfile.ZipFile(nested, "w") as archive:
        archive.writestr("model.json", "[" * 10**6)
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2**27))
    with zipfile.ZipFile(demos, "w") as archive:
        archive.writestr("observations.npy", claiming((10**6, 10**6)))
    program = """
import resource, sys, trodden
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for name in sys.argv[1:]:
    try:
        trodden.Demonstrations.read(name) if name.endswith("npz") else trodden.load(name)
    except trodden.InputError as error:
        print(error)
"""
    lines = subprocess.check_output(
        [sys.executable, "-c", program, *names], cwd=tmp_path, text=True
    ).splitlines()
    causes = (
        "more than it holds",
        "damaged",
        "damaged",
        "unpacks to",
        "at most 64",
        "more than it holds",
    )
    for name, cause, line in zip(names, causes, lines, strict=True):
        assert line.startswith(name)
        assert cause in line


def test_any_spoiled_byte_gives_the_same_model_or_a_clear_error(path):
    whole, weights = path.read_bytes(), dict(trodden.load(path).weights)
    random, refusals = np.random.default_rng(0), 0
    for place in random.integers(len(whole), size=600).tolist():
        path.write_bytes(
            whole[:place] + bytes([whole[place] ^ random.integers(1, 256)]) + whole[place + 1 :]
        )
        try:
            assert dict(trodden.load(path).weights) == weights
        except trodden.InputError:
            refusals += 1
    assert refusals > 300


def test_a_kill_while_saving_leaves_the_old_file(path):
    before = path.read_bytes()
    program = (
        "import numpy, os, sys, trodden; fit = trodden.load(sys.argv[1]);"
        "numpy.save = lambda *_, **__: os.kill(os.getpid(), 9); fit.save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", program, path]).returncode == -9
    assert path.read_bytes() == before


@pytest.mark.parametrize("output", ["notes.txt/model", "n" * 300])
def test_a_bad_output_path_is_refused_before_anything_is_read(cli, output):
    Path("notes.txt").touch()
    run = cli(f"fit mcteil absent.npz --env Pendulum-v1 -o {output}")
    assert (run.status, "cannot be written" in run.err) == (2, True)
