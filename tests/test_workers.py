"""Simulators in other processes."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time

import gymnasium
import numpy as np
import pytest
from gymnasium.wrappers import TransformObservation

import trodden
from trodden.neural import MCTEIL
from trodden.neural.workers import collector

import worlds

ENV = "Pendulum-v1"
SHORT = MCTEIL(steps=3 * 1024, cold=True)


@pytest.fixture(scope="module")
def demos():
    return trodden.record(ENV, lambda seen: -seen[2:], 2)


def test_the_number_of_workers_changes_nothing(demos):
    alone, shared = (SHORT.fit(demos, ENV, workers=count) for count in (1, 3))
    np.testing.assert_equal(alone.policy.weights, shared.policy.weights)
    assert alone.facts == shared.facts


def elsewhere(change):
    """An environment whose observations are changed in any process but this one."""
    here = os.getpid()
    return lambda: TransformObservation(
        gymnasium.make(ENV), lambda seen: seen if os.getpid() == here else change(seen), None
    )


def test_a_workers_faults_reach_the_user(demos):
    fit = SHORT.fit(demos, elsewhere(lambda seen: seen * np.nan), workers=2)
    assert not fit.converged
    assert "observation 0 is nan" in fit.message

    class Jam(Exception):
        def __init__(self, part, number):
            super().__init__(f"{part} {number}")

    def jam(_):
        raise Jam("joint", 3)

    with pytest.raises(RuntimeError, match=r"(?s)Jam\('joint 3'\).*in jam"):
        SHORT.fit(demos, elsewhere(jam), workers=2)
    with pytest.raises(RuntimeError, match="died, with exit code 7"):
        SHORT.fit(demos, elsewhere(lambda seen: os._exit(7)), workers=2)


def test_workers_are_for_slow_simulators_that_can_be_sent(demos, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 2)
    policy, lock = SHORT.fit(demos, ENV).policy, threading.Lock()

    def slow():
        return TransformObservation(gymnasium.make(ENV), lambda s: time.sleep(0.002) or s, None)

    def processes(make, steps, workers=None):
        with collector(make, make(), policy, 4, 20, steps, workers) as copies:
            return len(copies.shares)

    assert (processes(slow, 10), processes(slow, 10_000)) == (1, 2)
    assert processes(lambda: lock and slow(), 10_000) == 1
    made = []
    assert processes(lambda: made.append(1) or slow(), 10_000) == 1
    with pytest.raises(trodden.InputError, match="cannot be sent to a worker"):
        processes(lambda: lock and slow(), 10, workers=2)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)  # as in a Pool
    assert processes(slow, 10_000) == 1


def test_a_plain_script_with_its_own_environment_runs_once(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import gymnasium, trodden\n"
        "from gymnasium.envs.classic_control import PendulumEnv\n"
        "print('began')\n"
        "class Own(PendulumEnv): pass\n"
        "gymnasium.register('Own-v0', Own, max_episode_steps=200)\n"
        "demos = trodden.record('Own-v0', lambda seen: -seen[2:], 2)\n"
        "method = trodden.neural.MCTEIL(steps=1024, cold=True)\n"
        "print(method.fit(demos, 'Own-v0', workers=2).converged)\n"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["began", "True"], "")


def test_an_environment_object_is_copied_to_workers():
    shown = trodden.record(worlds.waiting, worlds.wait_twice, 2)
    assert MCTEIL(steps=1).fit(shown, worlds.waiting(), workers=2).converged
