"""One adversarial fit from start to end: the warm start, the loop, checkpoints and the verdict."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from trodden._core.files import PathLike
from trodden._core.progress import task
from trodden.neural import checkpoints
from trodden.neural.collecting import NotFinite
from trodden.neural.fit import NeuralFit, usage
from trodden.neural.learned_reward import LearnedReward
from trodden.neural.loop import Loop, Progress
from trodden.neural.policy import NeuralPolicy

# A trained policy recovers from slips better than a clone, so only a clear gap undoes the training.
_STANDARD_ERRORS, _SHARE = 2.0, 0.1


@dataclass(frozen=True)
class Update:
    """What a callback gets after each update."""

    steps: int
    measures: Mapping[str, float]  # the latest of `Fit.history`
    _policy: Callable[[], NeuralPolicy] = field(repr=False)

    @cached_property
    def policy(self) -> NeuralPolicy:
        return self._policy()


@dataclass
class Training:
    loop: Loop
    outline: NeuralFit  # the fit as it stood before this run
    began: float
    checkpoint: PathLike | None
    callback: Callable[[Update], object] | None

    def run(self, progress: Progress) -> NeuralFit:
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
            fit = self._judged(self._fit(progress))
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
        if self.checkpoint is not None:
            fit.save(self.checkpoint)
        return fit

    def _report(self, progress: Progress, advance: Callable[[str], None]) -> None:
        latest = dict(progress.log[-1])
        steps = int(latest["steps"])
        advance(
            f"{steps:,} steps"
            + (f", distance {latest['distance']:.2f}" if "distance" in latest else "")
        )
        if self.callback:
            self.callback(Update(steps, latest, lambda: self.loop.policy(progress)))

    def _save(self, progress: Progress) -> None:
        if self.checkpoint is not None:
            checkpoints.write_checkpoint(self.checkpoint, self._fit(progress), progress, self.loop)

    def _fit(self, progress: Progress) -> NeuralFit:
        loop = self.loop
        steps, policy = progress.updates * loop.recipe.learner.rows, loop.policy(progress)
        network = loop.recipe.terms[0].network(progress.state.terms[0])
        return replace(
            self.outline,
            policy=policy,
            steps=steps,
            message=f"unfinished, at {steps:,} steps",
            seconds=self._seconds(),
            history=progress.history,
            facts={**self.outline.facts, **(usage(policy, loop.shown) if loop.shown else {})},
            learned_reward=network and LearnedReward(network, loop.schedule.discount, policy),
        )

    def _seconds(self) -> float:
        return self.outline.seconds + time.perf_counter() - self.began

    def _judged(self, fit: NeuralFit) -> NeuralFit:
        """Measures the policy, and keeps the warm start instead if that was clearly closer."""
        loop, seed = self.loop, int(self.loop.random.integers(2**31))
        if loop.shown is None:
            return replace(fit, converged=True, message=f"retrained for {fit.steps:,} steps")
        with task("Measuring"):
            trained = loop.distances(fit.policy, seed)
            cloned = loop.distances(loop.start, seed) if loop.schedule.warm else None
        facts = {**fit.facts, "distance": float(trained.mean()), "kept_warm_start": False}
        policy, message = fit.policy, f"trained for {fit.steps:,} steps"
        if cloned is not None:
            facts["warm_start_distance"] = float(cloned.mean())
            excess = trained - cloned
            if excess.mean() > 0:
                message += ", but ended further from the demonstrations than its warm start"
                error = excess.std() / np.sqrt(max(len(excess) - 1, 1))
                if excess.mean() > max(_STANDARD_ERRORS * error, _SHARE * cloned.mean()):
                    policy, message = loop.start.calm(), f"{message}, which is kept instead"
                    facts |= {"kept_warm_start": True, **usage(policy, loop.shown)}
                else:
                    message += ", though not clearly"
        return replace(
            fit,
            policy=policy,
            converged=True,
            message=message,
            facts=facts,
            seconds=self._seconds(),
        )
