"""The parallel map on a real Dask scheduler and two worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from threadpoolctl import threadpool_info

import trodden
from trodden._core.cluster import Shared
from trodden._core.parallel import parallel_map, serial_blas
from trodden.tasks import City, GridWorld

from helpers import random_world

GRID, CITY = GridWorld(4), City()


@dataclass
class Cluster:
    address: str
    workers: list
    start_worker: object


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(*words):
            command = [Path(sys.executable).with_name("dask"), *words, "--host", "127.0.0.1"]
            command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command += ["--scheduler-file", folder / "scheduler.json"]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, **quiet))
            stack.callback(process.kill)
            return process

        def start_worker():
            return start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", folder)

        start("scheduler", "--port", "0")
        workers = [start_worker(), start_worker()]
        with Client(scheduler_file=folder / "scheduler.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
        address = json.loads((folder / "scheduler.json").read_text())["address"]
        yield Cluster(address, workers, start_worker)


@pytest.fixture
def client(cluster):
    with Client(cluster.address, set_as_default=False) as made:
        made.wait_for_workers(2, timeout=60)
        yield made


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def both_ways(client, work):
    """The result here and on the cluster, where both workers must have taken part."""
    here, before = work(), tasks_done(client)
    with client.as_current():
        there = work()
    assert all(count > before[worker] for worker, count in tasks_done(client).items())
    return here, there


@pytest.fixture(scope="module")
def roads():
    graph = trodden.Graph.read(CITY.edges())
    return graph, trodden.plan(graph, CITY.weights).sample(1500)


@pytest.fixture(scope="module")
def walks():
    return trodden.plan(GRID.mdp(), GRID.weights).sample(20, length=10)


@pytest.mark.parametrize("method", [trodden.CausalIRL(), trodden.SparseIRL()])
def test_destinations_give_the_same_fit_flows_scores_and_trips(client, roads, method):
    def work():
        fit = method.fit(roads[1], roads[0])
        trips = fit.sample(300).to_dict()["state"]
        return fit.theta, fit.covariance, fit.flows().values, fit.score(roads[1]), trips

    np.testing.assert_equal(*both_ways(client, work))


@pytest.mark.parametrize(
    ("method", "horizon"),
    [
        (trodden.SparseIRL(errors="bootstrap"), None),
        (trodden.MESSI(), 10),
        (trodden.MaxEntIRL(errors="bootstrap"), None),
    ],
)
def test_folds_and_bootstraps_give_the_same_ridge_and_errors(client, walks, method, horizon):
    def work():
        fit = method.fit(walks, GRID.mdp(horizon=horizon), seed=3)
        return fit.ridge, fit.theta, fit.covariance

    np.testing.assert_equal(*both_ways(client, work))


def test_a_bootstrap_that_counts_and_finds_the_discount_again_gives_the_same_errors(client):
    world = random_world(3, 4, 2, 2, 0.7)
    world.weights *= 3
    demos = world.planned().sample(25, length=400)

    def work():
        mdp = trodden.MDP.count(demos, world.features)
        fit = trodden.CausalIRL(errors="bootstrap").fit(demos, mdp)
        assert fit.discount_stderr > 0
        return fit.covariance, fit.discount_stderr

    np.testing.assert_equal(*both_ways(client, work))


def test_folds_on_a_graph_give_the_same_fit(client, roads):
    few = roads[1].take(slice(3))
    np.testing.assert_equal(*both_ways(client, lambda: trodden.MESSI().fit(few, roads[0]).theta))


def test_the_commands_take_a_scheduler(cluster, client, walks, cli):
    walks.save("demos.csv")
    pd.DataFrame(GRID.transitions()).to_csv("mdp.csv")
    command, before = "compare demos.csv --mdp mdp.csv --seeds 2 --json", tasks_done(client)
    here, there = (
        cli(command, more).json["runs"] for more in ("", f"--scheduler {cluster.address}")
    )
    assert [run | {"seconds": 0} for run in here] == [run | {"seconds": 0} for run in there]
    assert sum(tasks_done(client).values()) >= sum(before.values()) + 6


def test_a_large_input_reaches_each_worker_once(client):
    def received():
        logs = client.run(lambda dask_worker: list(dask_worker.transfer_incoming_log))
        return sum(entry["total"] for log in logs.values() for entry in log)

    large, before = np.arange(2e6), received()
    shared, copies = Shared(large), set()
    with client.as_current():
        for _ in range(3):
            found = list(
                parallel_map(
                    lambda n: (time.sleep(0.02), os.getpid(), id(large), large[n]),
                    range(10),
                    "here",
                    shared,
                )
            )
            assert [row[3] for row in found] == list(range(10))
            copies |= {row[1:3] for row in found}
            client.amm.run_once()  # which drops every copy that it may
            time.sleep(0.2)
    assert len(copies) == 2
    moved = received() - before
    assert large.nbytes < moved < 1.1 * large.nbytes  # one worker had it from the scheduler


def test_an_error_in_a_task_arrives_as_it_is(client):
    def refuse(number):
        raise trodden.InputError(f"row {number}")

    with client.as_current(), pytest.raises(trodden.InputError, match="row"):
        list(parallel_map(refuse, range(4), "here"))


def test_a_killed_worker_changes_nothing(cluster, client, roads):
    def kill_when_busy(victim, before):
        while tasks_done(client)[victim] < before[victim] + 4:
            time.sleep(0.005)
        os.kill(pids[victim], 9)

    here = trodden.SparseIRL().fit(roads[1], roads[0])
    pids = client.run(os.getpid)
    assert set(pids.values()) == {worker.pid for worker in cluster.workers}
    killer = threading.Thread(
        target=kill_when_busy, args=(min(pids), tasks_done(client)), daemon=True
    )
    killer.start()
    with client.as_current():
        there = trodden.SparseIRL().fit(roads[1], roads[0])
    assert len(client.nthreads()) == 1
    cluster.start_worker()
    np.testing.assert_equal((here.theta, here.covariance), (there.theta, there.covariance))


def test_a_stopped_study_goes_on_without_repeating_finished_runs(client, tmp_path):
    class Counted:
        def fit(self, demos, mdp, *, unlabeled, seed):
            if (tmp_path / "stop").exists() and len(list(tmp_path.glob("out/runs/*.json"))) >= 2:
                raise trodden.InputError("stopped")
            with (tmp_path / "calls").open("a") as calls:
                calls.write(".")
            return trodden.CausalIRL(ridge=1, errors="none").fit(demos, mdp)

    def study():
        methods = {"mine": Counted()}
        return trodden.reproduce(
            "messi", tmp_path / "out", seeds=3, methods=methods, baselines=False
        )

    (tmp_path / "stop").touch()
    with client.as_current():
        with pytest.raises(trodden.InputError, match="stopped"):
            study()
        while any(client.processing().values()) or any(
            client.run(lambda dask_worker: dask_worker.state.executing_count).values()
        ):
            time.sleep(0.05)
        finished = len(list(tmp_path.glob("out/runs/*.json")))
        for name in ("stop", "calls"):
            (tmp_path / name).unlink()
        assert len(study().study.runs) == 27
    assert 2 <= finished < 9
    assert len((tmp_path / "calls").read_text()) == 3 * (9 - finished)


def test_an_unreachable_scheduler_is_a_clear_error(cli, walks):
    walks.save("demos.csv")
    with socket.socket() as closed:  # bound, so that nothing else is there, but not listening
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        run = cli("fit causal demos.csv --scheduler", address)
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert f"cannot reach a Dask scheduler at {address}" in run.err


def test_overlapping_tasks_leave_the_hosts_blas_as_it_was():
    before, first, second = threadpool_info(), ExitStack(), ExitStack()
    first.enter_context(serial_blas())
    second.enter_context(serial_blas())
    first.close()
    second.close()
    assert threadpool_info() == before
