"""Work that will not fit in memory is refused before it starts."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import trodden
from trodden._core import memory
from trodden.tasks import City, GridWorld

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses ulimit and cgroups")
GRID = GridWorld(12)
WORLD = "--mdp mdp.csv --features features.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made, city = tmp_path_factory.mktemp("models"), City()
    pd.DataFrame(GRID.transitions()).to_csv(made / "mdp.csv", index=False)
    pd.DataFrame(GRID.features()).to_csv(made / "features.csv", index=False)
    grid = trodden.plan(GRID.mdp(), GRID.weights)
    grid.save(made / "grid.trodden")
    grid.sample(300, length=20).save(made / "demos.csv")
    trodden.plan(trodden.MDP.from_env("FrozenLake-v1"), {15: 1}).save(made / "lake.trodden")
    trodden.plan(trodden.Graph.read(city.edges()), city.weights).save(made / "city.trodden")
    return made


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("sample lake.trodden --episodes 90000000", "limit of 100,000,000 rows"),
        ("sample city.trodden --episodes 90000000", "limit of 100,000,000 rows"),
        ("sample lake.trodden --episodes 600000", "600,000 episodes would need about"),
        ("sample grid.trodden --episodes 40000000 --length 1", "would need about 11.2 GB"),
        (f"fit causal demos.csv {WORLD} --horizon 50000", "50,000 with 576 state-action pairs"),
    ],
)
def test_under_a_cap_of_4_gb(folder, words, cause):
    capped = 'ulimit -v 4000000; OPENBLAS_NUM_THREADS=1 MALLOC_ARENA_MAX=2 exec "$@"'
    command = ["sh", "-c", capped, "sh", sys.executable, "-m", "trodden", *words.split()]
    done = subprocess.run([*command, "-o", "out"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert cause in done.stderr


@pytest.fixture(params=[("", "memory.max"), ("memory", "memory.limit_in_bytes")])
def small_container(request, tmp_path, monkeypatch):
    """A limit of 100 MB on the group above our own."""
    controller, file = request.param
    (own := tmp_path / controller / "job" / "step").mkdir(parents=True)
    (own / file).write_text("max\n")
    (own.parent / file).write_text("100000000\n")
    (tmp_path / "cgroup").write_text(f"3:cpu:/\n0:{controller}:/job/step\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)


@pytest.mark.usefixtures("small_container")
def test_a_containers_limit_counts_too(folder):
    assert GRID.mdp(horizon=2000).horizon == 2000
    for work in (
        lambda: GRID.mdp(horizon=50_000),
        lambda: trodden.CausalIRL().fit(folder / "demos.csv", GRID.mdp(horizon=2000)),
        lambda: trodden.load(folder / "city.trodden").sample(400_000),
        lambda: trodden.record("CartPole-v1", lambda _: 0, 1_000_000),
    ):
        with pytest.raises(trodden.InputError, match="would need about"):
            work()


def test_a_trial_does_not_change_the_sample(folder, monkeypatch):
    lake = trodden.load(folder / "lake.trodden")
    plain = lake.sample(200).to_dict()
    monkeypatch.setattr("trodden.exact.sampling._SMALLEST_TRIAL", 2)
    np.testing.assert_equal(lake.sample(200).to_dict(), plain)


def in_duckdb():
    import duckdb

    database = duckdb.connect(config={"memory_limit": "1MB", "temp_directory": ""})
    database.execute("CREATE TABLE t AS FROM range(10000000)")


def in_jax():
    import jax.numpy as jnp

    jnp.ones((2**25, 2**25)).block_until_ready()


@pytest.mark.parametrize("exhaust", [lambda: np.empty(2**55), in_duckdb, in_jax])
def test_running_out_all_the_same_is_one_message(cli, monkeypatch, exhaust):
    monkeypatch.setattr("trodden.cli.options.episodes", lambda *_: exhaust())
    run = cli("inspect demos.csv")
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert run.err.startswith("error: out of memory")
