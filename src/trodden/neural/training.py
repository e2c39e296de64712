"""One adversarial fit from start to end: the loop, checkpoints and the verdict."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.files import PathLike
from trodden._core.progress import task
from trodden.neural import checkpoints
from trodden.neural.callbacks import Callback, Update
from trodden.neural.collecting import NotFinite
from trodden.neural.fit import NeuralFit, usage
from trodden.neural.learned_reward import LearnedReward
from trodden.neural.loop import Loop, Progress
from trodden.neural.policy import NeuralPolicy
from trodden.neural.verdict import verdict


@dataclass(frozen=True)
class Run:
    """How the user asked for a fit to be run."""

    source: Any  # what named the environment
    env: Any  # one made from that
    seed: int
    random: np.random.Generator
    began: float
    workers: int | None
    checkpoint: PathLike | None
    callback: Callback | None


@dataclass
class Training:
    loop: Loop
    outline: NeuralFit  # the fit as it stood before this run
    run: Run

    def finish(self, progress: Progress) -> NeuralFit:
        loop = self.loop
        try:
            self._save(progress)
            saved = time.monotonic()
            loop.collector.restart(loop.random, staggered=True)
            with task("Training", loop.schedule.updates - progress.updates) as advance:
                while progress.updates < loop.schedule.updates:
                    progress = loop.advanced(progress)
                    self._report(progress, advance)
                    if time.monotonic() - saved > checkpoints.EVERY:
                        self._save(progress)
                        saved = time.monotonic()
            fit = self._judged(self._fit(progress), loop.fallbacks(progress))
        except NotFinite as error:
            self._save(progress)
            fit = self._fit(progress)
            return replace(
                fit,
                message=f"stopped after {fit.steps:,} steps: {error}; this is the last good policy",
            )
        except BaseException:  # such as Ctrl-C, or a simulator that fails
            self._save(progress)
            raise
        if self.run.checkpoint is not None:
            fit.save(self.run.checkpoint)
        return fit

    def _report(self, progress: Progress, advance: Callable[[str], None]) -> None:
        latest = dict(progress.log[-1])
        steps = int(latest["steps"])
        distance = f", distance {latest['distance']:.2f}" if "distance" in latest else ""
        advance(f"{steps:,} steps{distance}")
        if self.run.callback:
            self.run.callback(Update(steps, latest, self.loop.policy(progress)))

    def _save(self, progress: Progress) -> None:
        if (path := self.run.checkpoint) is not None:
            checkpoints.write_checkpoint(path, self._fit(progress), progress, self.loop)

    def _fit(self, progress: Progress) -> NeuralFit:
        loop = self.loop
        steps, policy = progress.updates * loop.recipe.learner.rows, loop.policy(progress)
        network = loop.recipe.terms[0].network(progress.state.terms[0])
        reward = None if network is None else LearnedReward(network, loop.schedule.discount, policy)
        return replace(
            self.outline,
            policy=policy,
            steps=steps,
            message=f"unfinished, at {steps:,} steps",
            seconds=self._seconds(),
            history=progress.history,
            facts={**self.outline.facts, **(usage(policy, loop.shown) if loop.shown else {})},
            learned_reward=reward,
        )

    def _seconds(self) -> float:
        return self.outline.seconds + time.perf_counter() - self.run.began

    def _judged(self, fit: NeuralFit, earlier: list[tuple[int, NeuralPolicy]]) -> NeuralFit:
        if (shown := self.loop.shown) is None:
            return replace(fit, converged=True, message=f"retrained for {fit.steps:,} steps")
        policy, message, facts = verdict(self.loop, [(fit.steps, fit.policy), *earlier])
        return replace(
            fit,
            policy=policy,
            converged=True,
            message=message,
            facts={**fit.facts, **facts, **usage(policy, shown)},
            seconds=self._seconds(),
        )
