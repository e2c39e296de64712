import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import trodden

from helpers import choices, one_decision, probabilities, random_world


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
    fit = trodden.load(Path(__file__).with_name("models") / "format_1.trodden")
    assert fit.method == trodden.CausalIRL()
    assert dict(fit.weights) == pytest.approx({"x": np.log(3), "idle": 0})
    assert fit.stderr["x"] == pytest.approx((1 / 30 + 1 / 90) ** 0.5)
    assert fit.policy.probabilities("s") == pytest.approx({0: 0.25, 1: 0.75})
    assert fit.score(choices(30, 90))["log_likelihood"] == pytest.approx(fit.log_likelihood)
    assert "Unlearnable, always 0: idle." in fit.summary()
    assert fit.sample(2).to_dict()["state"].tolist() == ["s", "end", "s", "end"]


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
