"""The neural methods' accuracy with default settings, on seeds that no tuning has seen."""

import numpy as np

import trodden
from trodden.neural import BC, MCTEIL
from trodden.tasks import EIGHT_SHARES, MultiGoalExpert, ReachOperator

import classic
from common import process_map, recorder

METHODS = {"bc": BC(), "mcteil": MCTEIL(), "mcteil --cold": MCTEIL(cold=True)}
GOALS = {"trodden/MultiGoal-v0": (0.25,) * 4, "trodden/EightGoal-v0": EIGHT_SHARES}
REACH = "trodden/Reach-v0"
SEEDS = range(1000, 1010)


def goals(name, method, seed):
    demos = trodden.record(name, MultiGoalExpert(GOALS[name], seed=seed), 300, seed=seed)
    fit = method.fit(demos, name, seed=seed)
    scores = trodden.evaluate(fit, env=name, episodes=500, seed=seed + 100)
    visited = demos.states.values[demos.actions.filled]
    shown = trodden.tasks.multi_goal.MultiGoal(len(GOALS[name])).reward_at(visited).sum() / 300
    shares = np.array(scores["goal_shares"])
    return fit, {
        "score": scores["return_mean"] / shown,
        "least_share": shares.min(),
        # Reaching no goal counts as one more outcome, which the demonstrator's shares give 0.
        "total_variation": (abs(shares - GOALS[name]).sum() + abs(1 - shares.sum())) / 2,
    }


def control(name, method, seed):
    arrays, score = classic.four_episodes(name, seed), classic.scale(name)
    fit = method.fit(arrays, name, seed=seed)
    found = trodden.evaluate(fit, env=name, episodes=200, seed=seed)["return_mean"]
    return fit, {"score": score(found), "the_four_episodes": score(arrays["rews"].sum() / 4)}


def reach(name, method, seed):
    fit = method.fit(trodden.record(name, ReachOperator(seed=seed), 30, seed=seed), seed=seed)
    scores = trodden.evaluate(fit, env=name, episodes=200, seed=seed + 100)
    least = min(scores["left_share"], scores["right_share"])
    return fit, {"score": scores["return_mean"], "least_share": least}


def run(job):
    measure, name, method, seed = job
    fit, scores = measure(name, METHODS[method], seed)
    kept = bool(fit.facts.get("kept_warm_start"))
    return {
        "task": name,
        "method": method,
        "seed": seed,
        **scores,
        "kept_warm_start": kept,
        "seconds": fit.seconds,
    }


if __name__ == "__main__":
    jobs = [(goals, name, method, seed) for name in GOALS for method in METHODS for seed in SEEDS]
    jobs += [
        (control, n, m, seed) for n in classic.TASKS for m in METHODS for seed in classic.SEEDS
    ]
    jobs += [(reach, REACH, "bc", seed) for seed in SEEDS]
    record = recorder("imitate")
    for result in process_map(run, jobs):
        record(**result)
