"""A Dask cluster, on loopback, of which a part lacks this version of trodden."""

import json
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest
from distributed import Client

import trodden
from trodden._core.parallel import parallel_map

NONE, OTHER = "sys.modules['trodden'] = None", "import trodden; trodden.__version__ = '0.0.1'"


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def begin(*words, install="pass"):
            code = f"import sys; {install}; from dask.__main__ import main; main()"
            command = [sys.executable, "-c", code, *words, "--host", "127.0.0.1", "--no-dashboard"]
            command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json"]
            if words[0] == "worker":
                command += ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            stack.callback(
                stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **quiet)).kill
            )

        yield begin


def connected(folder):
    return Client(scheduler_file=folder / "scheduler.json", set_as_default=False)


@pytest.mark.parametrize(
    ("scheduler", "worker", "said"),
    [
        (NONE, OTHER, ("no trodden", "trodden 0.0.1")),
        (OTHER, NONE, ("trodden 0.0.1", "no trodden")),
    ],
)
def test_it_is_one_message_before_any_task(start, tmp_path, cli, scheduler, worker, said):
    start("scheduler", "--port", "0", install=scheduler)
    start("worker", install=worker)
    with connected(tmp_path) as client:
        client.wait_for_workers(1, timeout=60)
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        run = cli("fit causal demos.csv --scheduler", address)
        with client.as_current(), pytest.raises(trodden.InputError) as in_python:
            list(parallel_map(abs, range(4), "here"))
        (name,) = client.nthreads()  # which is still running
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) == 0
    assert (run.status, run.err) == (2, f"error: {in_python.value}\n")
    assert f"the scheduler {address} has {said[0]}, the worker {name} has {said[1]};" in run.err


def test_a_worker_that_joins_later_is_named_and_keeps_running(start, tmp_path):
    start("scheduler", "--port", "0")
    with connected(tmp_path) as client, client.as_current():
        threading.Timer(0.5, start, ["worker"], {"install": NONE}).start()
        with pytest.raises(trodden.InputError, match=r"the worker \S+ has no trodden"):
            list(parallel_map(abs, range(4), "here"))
        assert len(client.nthreads()) == 1
