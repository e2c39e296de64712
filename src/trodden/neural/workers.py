"""Where the copies of an environment run: in compiled code, here, or in other processes too.

A worker runs the policy as well as its copies, so it is spoken to once a batch and not once a step.
"""

import multiprocessing
import os
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import pairwise, starmap
from types import FunctionType
from typing import Any

import cloudpickle
import gymnasium
import numpy as np

from trodden._core.errors import InputError, WorkerDied, check_whole
from trodden._core.parallel import serial_blas
from trodden._core.processes import follow_parent, starting_workers
from trodden.data.making import env_name
from trodden.envs.rollouts import random_actor, run_episodes
from trodden.neural.collecting import Collector
from trodden.neural.compiled import CompiledStepper, functions_of
from trodden.neural.hosted import HostStepper
from trodden.neural.policy import NeuralPolicy

_WORTH_A_WORKER = 2.0  # seconds of simulation, about twice what one takes to start
_TIMED_STEPS = 8
_TO_CLOSE = 5.0  # seconds in which a worker may close its environments


@contextmanager
def collector(
    source: Any,
    env: Any,
    policy: NeuralPolicy,
    copies: int,
    horizon: int,
    steps: int,
    workers: int | None = None,
) -> Iterator[Collector]:
    """`env` is one environment made from `source`. `workers` counts this process too."""
    if workers is not None:
        check_whole("workers", workers, 1, 1024)
    shared = policy, env_name(env)
    if policy.encoder is None and (functions := functions_of(env)):
        stepper = CompiledStepper(functions, *shared, copies, horizon)
        yield Collector([(stepper, slice(0, copies))], policy.head, horizon)
        return
    # An id may be registered only here, but its specification means the same anywhere.
    maker = source
    if isinstance(source, str):
        maker = partial(gymnasium.make, gymnasium.spec(env.spec.id))
    count = min(workers or _worthwhile(env, steps), copies)
    if count > 1 and (obstacle := _obstacle(maker)):
        if workers:
            raise InputError(f"{env_name(env)} cannot be sent to a worker: {obstacle}")
        count = 1
    own, *others = starmap(slice, pairwise(n * copies // count for n in range(count + 1)))
    with ExitStack() as stack:
        shares: list[Any] = []
        for places in others:
            build = partial(HostStepper, maker, *shared, places.stop - places.start, horizon)
            with starting_workers():
                shares.append((stack.enter_context(closing(Worker(build))), places))
        here = stack.enter_context(closing(HostStepper(source, *shared, own.stop, horizon)))
        yield Collector([(here, own), *shares], policy.head, horizon)


def _worthwhile(env: Any, steps: int) -> int:
    """As many workers as there are cores and work for."""
    from joblib import cpu_count

    moments, random = [], np.random.default_rng(0)
    act = random_actor(env, random)

    def timed(observation: Any) -> Any:
        moments.append(time.perf_counter())
        return act(observation)

    next(run_episodes(env, timed, 1, random, _TIMED_STEPS))
    seconds = steps * np.diff([*moments, time.perf_counter()]).min()
    return int(np.clip(seconds / _WORTH_A_WORKER, 1, cpu_count()))


def _obstacle(maker: Any) -> object:
    if multiprocessing.current_process().daemon:
        return "this process belongs to a pool, and may start no others"
    try:
        before = cloudpickle.dumps(maker)
    except Exception as error:  # of any kind that the user's own objects raise
        return error
    if isinstance(maker, FunctionType):
        maker().close()
        if cloudpickle.dumps(maker) != before:
            return "its function keeps something, such as a count, from one call to the next"
    return None


class Worker:
    """A `HostStepper` in another process. That does not run the user's main module again."""

    def __init__(self, build: Callable[[], HostStepper]) -> None:
        from joblib.externals.loky.backend import get_context

        context = get_context("loky")
        self._line, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, os.getpid()), daemon=True)
        self._process.start()
        far_end.close()
        self._unsent: bytes | None = cloudpickle.dumps(build)  # until it has had time to start

    def begin(self, method: str, *arguments: Any) -> Callable[[], Any]:
        with suppress(OSError):  # which `_result` explains
            if self._unsent:
                self._line.send_bytes(self._unsent)
                self._unsent = None
            self._line.send((method, arguments))
        return self._result

    def _result(self) -> Any:
        try:
            result = self._line.recv()
        except (EOFError, OSError):
            self._process.join()
            raise WorkerDied(
                f"a simulator's process died, with exit code {self._process.exitcode}"
            ) from None
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._line.close()  # on which it closes its environments, and ends
        self._process.join(timeout=0 if self._unsent else _TO_CLOSE)
        if self._process.is_alive():
            self._process.terminate()
            self._process.join()


def _portable(error: Exception) -> Exception:
    """With its traceback as a note; as a plain error if it would not arrive whole."""
    story = traceback.format_exc()
    try:
        error = cloudpickle.loads(cloudpickle.dumps(error))
    except Exception:
        error = RuntimeError(repr(error))
    error.add_note(f"In a worker:\n{story}")
    return error


def _serve(line: Any, parent: int) -> None:
    follow_parent(parent, _TO_CLOSE)
    with suppress(EOFError, ConnectionError), serial_blas(), ExitStack() as stack:
        build, stepper = line.recv_bytes(), None
        while True:
            method, arguments = line.recv()
            try:
                stepper = stepper or stack.enter_context(closing(cloudpickle.loads(build)()))
                result = getattr(stepper, method)(*arguments)
            except Exception as error:
                result = _portable(error)
            line.send_bytes(cloudpickle.dumps(result))
