"""What an output may replace, and what happens when there is no room for it."""

import os
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import trodden
from trodden.tasks import GridWorld

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses modes, limits and /dev/full")
GRID = GridWorld(4)
WRITERS = {
    "new.trodden": "fit causal coin.csv --features pay.csv -o",
    "planned.trodden": "plan --env FrozenLake-v1 --weights 15=1 -o",
    "sample.csv": "sample m.trodden --episodes 2 -o",
    "sample.parquet": "sample m.trodden --episodes 2 -o",
    "sample.npz": "sample m.trodden --episodes 2 -o",
    "page.html": "report m.trodden -o",
    "policy.onnx": "export m.trodden -o",
}


@pytest.fixture
def model(cli):
    made = trodden.plan(GRID.mdp(), GRID.weights)
    made.save("m.trodden")
    made.sample(20, length=10).save("demos.csv")
    Path("coin.csv").write_text("episode,state,action\n1,s,a\n1,s,a\n1,s,b\n1,s,a\n")
    Path("pay.csv").write_text("state,action,pay\ns,a,1\ns,b,0\n")
    return made


def existing(name, mode):
    path = Path(name)
    path.write_bytes(Path("m.trodden").read_bytes() if path.suffix == ".trodden" else b"earlier")
    path.chmod(mode)
    return path, path.read_bytes()


@pytest.mark.parametrize("name", WRITERS)
def test_a_read_only_file_is_refused_before_any_work(cli, model, name):
    path, before = existing(name, 0o444)
    run = cli(WRITERS[name], name)
    assert (run.status, run.out) == (2, "")
    assert run.err == f"error: {name} is read-only; choose another name, or make it writable\n"
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (before, 0o444)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "page.html"])
def test_a_replaced_file_keeps_its_mode_and_owner(cli, model, name):
    path, before = existing(name, 0o640)
    owner = (1234, 4321) if os.getuid() == 0 else (os.getuid(), os.getgid())
    os.chown(path, *owner)
    assert cli(WRITERS[name], name).status == 0
    after = path.stat()
    assert path.read_bytes() != before
    assert (stat.S_IMODE(after.st_mode), after.st_uid, after.st_gid) == (0o640, *owner)
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize("name", [*WRITERS])
def test_no_command_replaces_a_file_of_another_kind(cli, model, name):
    Path("thesis").write_text("three years")
    Path("backup").write_bytes(saved := Path("m.trodden").read_bytes())
    run = cli(WRITERS[name], "thesis")
    assert (run.status, run.out, Path("thesis").read_text()) == (2, "", "three years")
    assert "thesis exists and is not" in run.err
    if not name.endswith(".trodden"):
        assert "backup is a model" in cli(WRITERS[name], "backup").err
        assert Path("backup").read_bytes() == saved


def test_python_refuses_the_same(model):
    with zipfile.ZipFile("other.trodden", "w") as archive:
        archive.writestr("notes.txt", "mine")
    Path("notes.txt").write_text("mine")
    existing("kept.trodden", 0o444)
    Path("link.trodden").symlink_to("kept.trodden")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    for write, name, cause in [
        (model.save, "demos.csv", "not a trodden model"),
        (model.save, "other.trodden", "not a trodden model"),
        (model.save, "link.trodden", "read-only"),
        (model.sample(1).save, "notes.txt", "not a table"),
        (lambda path: trodden.export(model, path), "demos.csv", "not an ONNX file"),
        (lambda path: trodden.report.write_report(path, model), "m.trodden", "is a model"),
    ]:
        with pytest.raises(trodden.InputError, match=cause):
            write(name)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_model_replaces_an_empty_file_or_a_model_of_any_name(model):
    Path("temporary").touch()
    for _ in range(2):
        model.save("temporary")
    assert trodden.load("temporary").weights == model.weights


def test_a_study_does_not_replace_a_page_that_was_made_read_only(cli):
    Path("out").mkdir()
    Path("out/.trodden-output").write_text("report.html\n")
    page, before = existing("out/report.html", 0o444)
    run = cli("reproduce messi --quick -o out")
    assert (run.status, page.read_bytes()) == (2, before)
    assert "read-only" in run.err


def limited(words, largest_file=None, **options):
    """Runs the program, whose writes fail past a size as they would on a full disk."""
    limit = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({largest_file},) * 2);"
    code = f"{limit * bool(largest_file)} import trodden.cli; trodden.cli.run()".strip()
    command = [sys.executable, "-c", code, *words.split()]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr


@pytest.mark.parametrize("words", ["predict m.trodden", "inspect demos.csv --json", "--help"])
def test_printing_to_a_full_disk_is_one_message(model, words):
    with open("/dev/full", "w") as full:
        assert "cannot be written: No space left on device" in limited(words, stdout=full)


def test_a_full_disk_leaves_the_old_file_whole(model):
    path, before = existing("old.trodden", 0o644)
    words = WRITERS["planned.trodden"] + " old.trodden"
    assert "old.trodden: cannot be written" in limited(words, 1000, stdout=subprocess.DEVNULL)
    assert (path.read_bytes(), list(Path().glob(".*"))) == (before, [])


def test_a_full_temporary_folder_is_one_message(model, tmp_path):
    (folder := tmp_path / "tmp").mkdir()
    message = limited("inspect demos.csv", 1000, env=os.environ | {"TMPDIR": str(folder)})
    assert f"demos.csv: cannot be copied to {folder}" in message
    assert "TMPDIR" in message
    assert not os.listdir(folder)


def test_no_room_for_a_large_tables_second_copy_is_not_the_tables_fault(cli, model, monkeypatch):
    first, second = Path("copy"), Path("no such folder/copy")
    monkeypatch.setattr("trodden.data.delimited._HELD_IN_MEMORY", 0)
    files = iter([first, second])
    monkeypatch.setattr("trodden.data.delimited.scratch_file", lambda _: next(files))
    assert "set TMPDIR" in cli("inspect demos.csv").err
