"""Which policy a finished fit keeps. Fresh episodes decide, and never the environment's reward."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.neural.loop import Loop
from trodden.neural.policy import NeuralPolicy

_GROUPS = 4  # of environments, whose spread shows how sure a distance is
_TRIAL_STEPS = 256  # at least, for each copy
# A trained policy recovers from slips better than a clone, so only a clear gap undoes the training.
_STANDARD_ERRORS, _SHARE = 2.0, 0.1


@dataclass(frozen=True)
class Trial:
    distances: Floats  # one for each group of copies
    failures: float  # for each whole episode's worth of steps
    steps: int

    @classmethod
    def of(cls, policy: NeuralPolicy, loop: Loop, seed: int) -> "Trial":
        shown, copies, length = loop.shown, loop.collector, loop.recipe.learner.length
        assert shown is not None
        random, episodes = generator(seed), -(-_TRIAL_STEPS // copies.horizon)
        steps, features, endings = episodes * copies.horizon, [], []
        copies.restart(random, staggered=False)
        for _ in range(-(-steps // length)):
            batch = copies.collect(policy, length, random)
            features.append(shown.lens(policy.head, batch))
            endings.append(batch.terminated)
        groups, ended = np.concatenate(features)[:steps], np.concatenate(endings)
        parts = np.array_split(groups, min(_GROUPS, groups.shape[1]), axis=1)
        is_failure = shown.endings is not None and not shown.endings.rates[1]
        failures = is_failure * ended[:steps].mean() * copies.horizon
        return cls(np.array([loop.distance(part) for part in parts]), failures, ended.size)

    @property
    def cost(self) -> float:
        return float(self.distances.mean() + self.failures)


def verdict(
    loop: Loop, candidates: Sequence[tuple[int, NeuralPolicy]]
) -> tuple[NeuralPolicy, str, dict[str, Any]]:
    """The policy, what to say of it, and facts. `candidates` come with their steps, latest first.

    An adversarial game swings. So if the last policy fails where the demonstrator need not, earlier
    ones are tried, for at most half as many steps as the training took.
    """
    seed = int(loop.random.integers(2**31))
    trials: list[Trial] = []

    def tried(policy: NeuralPolicy) -> Trial:
        with task("Measuring"):
            trials.append(Trial.of(policy, loop, seed))
        return trials[-1]

    trained = candidates[0][0]
    for _, policy in candidates:
        if not tried(policy).failures or (len(trials) + 1) * trials[0].steps > trained / 2:
            break
    best = int(np.argmin([trial.cost for trial in trials]))
    (steps, policy), kept = candidates[best], trials[best]
    message, facts = f"trained for {trained:,} steps", dict[str, Any](kept_warm_start=False)
    if best:
        message += f", and kept the policy from {steps:,}, which did better on trial"
    if loop.schedule.warm:
        cloned = tried(loop.start.calm())
        facts["warm_start_distance"] = float(cloned.distances.mean())
        if (excess := kept.cost - cloned.cost) > 0:
            message += ", but ended further from the demonstrations than its warm start"
            gaps = kept.distances - cloned.distances
            error = gaps.std() / np.sqrt(max(len(gaps) - 1, 1))
            if excess > max(_STANDARD_ERRORS * error, _SHARE * cloned.cost):
                policy, steps, message = loop.start.calm(), 0, f"{message}, which is kept instead"
                facts["kept_warm_start"] = True
            else:
                message += ", though not clearly"
    facts |= {"distance": float(kept.distances.mean()), "kept_steps": steps}
    return policy, message, facts | {"measuring_steps": sum(trial.steps for trial in trials)}
