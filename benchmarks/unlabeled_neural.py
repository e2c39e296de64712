"""MCTEIL from one thinned demonstration, with and without 50 unlabeled episodes.

The poor ones come from the expert with extra noise, and from three stages of a cold PPO run on
other demonstrations. Arguments: the seeds, in place of 0 to 2.
"""

import sys
import warnings

import numpy as np

import trodden
from trodden.data.demonstrations import joined
from trodden.experiments.mujoco import Expert, env_id, mean_return, scale_of, score
from trodden.neural import MCTEIL, Discriminator
from trodden.tasks import NetworkExpert

from common import DATA, RESULTS, process_map, recorder

BUDGETS = {"HalfCheetah": 10_000, "Hopper": 50_000}
NOISES, STAGES, PRACTICE, LIKENESS = (1.75, 3.0), (0.2, 0.5, 1.0), 80_000, 1.0


def run(job):
    warnings.simplefilter("ignore")
    task, seed = job
    expert, env = Expert.find(DATA / "mujoco_experts", task), env_id(task)
    scale, seeds = scale_of(expert, RESULTS / "mujoco"), iter(range(100 * seed, 100 * seed + 100))

    def by(actor, count):
        return trodden.record(env, actor, count, seed=next(seeds))

    def network(noise):
        return NetworkExpert(expert.path, noise=noise, seed=next(seeds))

    one, good, stages = by(network(1), 1), by(network(1), 10), []
    MCTEIL(cold=True, learner="ppo", steps=PRACTICE).fit(
        by(network(1), 4), env, seed=seed, workers=1, callback=lambda u: stages.append(u.policy)
    )
    actors = [
        *map(network, NOISES),
        *(stages[int(s * len(stages)) - 1].actor(seed) for s in STAGES),
    ]
    poor = [by(actor, 10) for actor in actors]
    mixed = joined([good, *(part.take(slice(8)) for part in poor)])
    penalty = {"discriminator": Discriminator(likeness=LIKENESS)}
    ways = {
        "alone": (one, None, {}),
        "mixed": (one, mixed, {}),
        "mixed, with the penalty": (one, mixed, penalty),
        "mixed, all trusted": (joined([one, mixed]), None, {}),
        "no expert": (one, joined(poor), {}),
    }
    results = []
    for way, (demos, unlabeled, settings) in ways.items():
        method = MCTEIL(thin=20, steps=BUDGETS[task], **settings)
        fit = method.fit(demos, env, unlabeled=unlabeled, seed=seed, workers=1)
        trusted, experts = np.array([*fit.unlabeled_weights.values()]), 10 * (unlabeled is mixed)
        results.append(
            {
                "task": task,
                "seed": seed,
                "way": way,
                "score": score(mean_return(fit.policy, task, seed + 10_000), scale),
                "good_trusted": trusted[:experts].sum(),
                "poor_trusted": trusted[experts:].sum(),
            }
        )
    return results


if __name__ == "__main__":
    record, seeds = recorder("unlabeled_neural"), list(map(int, sys.argv[1:])) or range(3)
    for results in process_map(run, [(task, seed) for seed in seeds for task in BUDGETS]):
        for result in results:
            record(**result)
