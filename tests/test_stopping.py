"""A command that is stopped says so once, and leaves no process or copy of the data behind."""

import os
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest

import trodden
from trodden._core.errors import WorkerDied
from trodden._core.parallel import parallel_map

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="sends signals, and reads /proc")
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]
TWO_CORES = "import joblib._parallel_backends as b; b.cpu_count = lambda: 2\n"
STUCK = """
import os, time, gymnasium
from gymnasium.envs.classic_control import PendulumEnv

class Stuck(PendulumEnv):
    def step(self, action):
        if os.getpid() != self.maker:
            open("stuck", "w").close()
            time.sleep(600)
        return super().step(action)

    def __init__(self, maker):
        super().__init__()
        self.maker = maker

gymnasium.register("Stuck-v0", Stuck, max_episode_steps=200, kwargs={"maker": os.getpid()})
"""


def until(condition):
    deadline = time.monotonic() + 120  # only so that a failure does not hang
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Command:
    """The program in a session of its own, with its own temporary folder."""

    def __init__(self, folder, words, prelude):
        self.temporary, self._errors, self.children = folder / "tmp", folder / "errors", []
        self.temporary.mkdir()
        code = f"{prelude}\nimport trodden.cli; trodden.cli.run()"
        code = f"import signal; signal.signal(2, signal.default_int_handler)\n{code}"
        code = f"import signal; signal.signal(1, signal.SIG_DFL)\n{code}"  # even under nohup
        with self._errors.open("w") as errors:
            self.process = psutil.Popen(
                [sys.executable, "-c", code, *words.split()],
                cwd=folder,
                env=os.environ | {"TMPDIR": str(self.temporary)},
                stdout=errors,
                stderr=errors,
                start_new_session=True,
            )

    def workers(self):
        assert self.process.poll() is None, self._errors.read_text()
        self.children = self.process.children(recursive=True)
        with suppress(psutil.NoSuchProcess):
            return [each for each in self.children if "--process-name" in each.cmdline()]
        return []

    def stop(self, number):
        """Ctrl-C reaches the whole group, as from a terminal. `kill` reaches only the command."""
        self.workers()
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        self.ends_by(number)

    def ends_by(self, number, message="interrupted\n"):
        status = self.process.wait(120)
        until(lambda: not any(map(is_alive, self.children)))
        assert not os.listdir(self.temporary)
        if number != signal.SIGKILL:
            assert (status, self._errors.read_text()) == (128 + number, message)


@pytest.fixture
def start(tmp_path):
    started = []

    def begin(words, prelude=""):
        started.append(Command(tmp_path, words, prelude))
        return started[-1]

    yield begin
    for command in started:
        for process in filter(is_alive, [command.process, *command.children]):
            process.kill()


@pytest.mark.parametrize("number", SIGNALS)
def test_a_study_takes_its_workers_with_it_as_they_start(start, number):
    command = start("reproduce messi --quick -o out", TWO_CORES)
    until(lambda: len(command.workers()) == 2)
    command.stop(number)


@pytest.mark.parametrize("number", SIGNALS)
def test_busy_workers_end_too(start, tmp_path, number):
    work = "lambda name: (open(name, 'w').close(), time.sleep(600))"
    body = f"from trodden._core.parallel import parallel_map as m; [*m({work}, 'abc', 'processes')]"
    command = start("inspect demos.csv", TWO_CORES + with_inspect(body))
    until(lambda: command.workers() and all((tmp_path / name).exists() for name in "ab"))
    command.stop(number)


def test_ctrl_c_while_a_simulators_worker_starts(start, tmp_path):
    trodden.record("Pendulum-v1", lambda seen: -seen[2:], 2).save(tmp_path / "demos.npz")
    command = start("fit mcteil demos.npz --env Pendulum-v1 --cold --workers 2")
    until(command.workers)
    command.stop(signal.SIGINT)


def test_a_stuck_simulator_does_not_outlive_a_killed_fit(start, tmp_path):
    trodden.record("Pendulum-v1", lambda seen: -seen[2:], 2).save(tmp_path / "demos.npz")
    (tmp_path / "simulator.py").write_text(STUCK)
    command = start("fit mcteil demos.npz --env simulator:Stuck-v0 --cold --workers 2")
    until(lambda: command.workers() and (tmp_path / "stuck").exists())
    command.stop(signal.SIGKILL)


@pytest.mark.parametrize("number", [*SIGNALS, signal.SIGHUP])
def test_reading_leaves_no_copy(start, tmp_path, number):
    os.mkfifo(tmp_path / "demos.csv")
    command = start("inspect demos.csv")
    with (tmp_path / "demos.csv").open("wb", buffering=0) as pipe:
        pipe.write(b"episode,state,action\n" + b"1,s,a\n" * 2_000_000)  # and it waits for more
        held = [os.readlink(f.path) for f in os.scandir(f"/proc/{command.process.pid}/fd")]
        assert any(name.startswith(str(command.temporary)) for name in held)
        command.process.send_signal(number)
    command.ends_by(number)


def with_inspect(body):
    return (
        "import os, threading, time, trodden.cli.commands, trodden.cli.options as o\n"
        f"def episodes(*_):\n    {body}\n"
        "o.episodes = episodes"
    )


@pytest.mark.parametrize(
    "body",
    [
        "import duckdb; c = duckdb.connect(); c.execute('SET enable_progress_bar = false');"
        "threading.Timer(0.2, os.kill, [os.getpid(), 2]).start();"
        "c.execute('SELECT sum(hash(range)) FROM range(1000000000000)').fetchall()",
        "type('A', (), {'__del__': lambda _: signal.raise_signal(2)})();"
        "[time.sleep(0.01) for _ in range(60000)]",
    ],
    ids=["within a query", "within a finaliser"],
)
def test_ctrl_c_is_heard_where_it_is_turned_into_something_else(start, body):
    start("inspect demos.csv", with_inspect(body)).ends_by(signal.SIGINT)


def test_a_stop_does_not_wait_for_ever_for_threads(start):
    work = "lambda _: (os.kill(os.getpid(), 15), time.sleep(600))"
    body = f"from trodden._core.parallel import thread_map; thread_map({work}, 'ab')"
    short = "import trodden.cli.stopping as s; s._TO_CLEAN_UP = 0.1\n"
    start("inspect demos.csv", short + with_inspect(body)).ends_by(signal.SIGTERM)


def test_large_tables_that_are_open_together_or_in_turn_stay_apart(tmp_path, monkeypatch):
    from trodden.data.readers import read_table

    def opened(number):
        (tmp_path / "t.csv").write_text(f"state,x\ns,{number}\n")
        return read_table(tmp_path / "t.csv", "features", ["state"])

    monkeypatch.setattr("trodden.data.delimited._HELD_IN_MEMORY", 0)
    first, before = opened(1), psutil.Process().num_fds()
    assert [opened(n).numbers("x")[0] for n in (2, 3)] == [2, 3]
    assert first.numbers("x")[0] == 1
    assert psutil.Process().num_fds() <= before


def test_a_worker_that_dies_is_one_plain_error(monkeypatch):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 2)
    with pytest.raises(WorkerDied, match="want of memory"):
        list(parallel_map(os._exit, [1, 1], "processes"))
