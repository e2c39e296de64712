"""The multi-goal study of the MCTEIL paper: who keeps all four goals, from a cold start."""

import inspect
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from trodden._core.seeds import generator
from trodden._core.sweeps import key_of, settings_text
from trodden.envs.rollouts import record
from trodden.evaluation import evaluate
from trodden.experiments.study import Jobs, Row
from trodden.neural import BC, GAIL, MCTEIL, InfoGAIL, SoftGAIL, Update
from trodden.neural.policy import Actors, NeuralPolicy
from trodden.tasks import MultiGoalExpert
from trodden.tasks.multi_goal import DEMONSTRATIONS, ID, ROLLOUTS, STEPS, MultiGoal

TITLE, SEEDS = "The multi-goal study", 5
SIZES, ALPHAS = (2, 4, 6, 8), (1e-7, 0.1, 1.0)
USUAL_SIZE, USUAL_ALPHA = 4, 0.1
_EVERY = 8192  # steps between the points of a curve


def label(method: str, size: int = USUAL_SIZE, alpha: float = USUAL_ALPHA) -> str:
    return f"{method} K={size} alpha={alpha:g}"


def jobs(own: Mapping[str, Any], seeds: Sequence[int], baselines: bool, quick: bool) -> Jobs:
    chosen = (methods(quick) if baselines else {}) | dict(own)
    return {
        key_of(TITLE, name, settings_text(method), seed): partial(_run, name, method, seed)
        for name, method in chosen.items()
        for seed in seeds
    }


def _run(name: str, method: Any, seed: int) -> dict[str, list[Row]]:
    final, curve = trial(method, seed)
    key = {"method": name, "seed": seed}
    return {"runs": [key | final], "curves": [key | row for row in curve]}


def methods(quick: bool) -> dict[str, Any]:
    """As in the paper, each action's component is drawn afresh; only our own defaults differ."""
    shared: dict[str, Any] = {"cold": True, "steps": 100_000 if quick else 300_000}
    sizes, alphas = ((USUAL_SIZE,), (USUAL_ALPHA,)) if quick else (SIZES, ALPHAS)
    paper: dict[str, Any] = shared | {"persistent": False}
    chosen: dict[str, Any] = {}
    for name, method in (("MCTEIL", MCTEIL), ("soft GAIL", SoftGAIL)):
        for size in sizes:
            chosen |= {
                label(name, size, a): method(components=size, alpha=a, **paper) for a in alphas
            }
    for alpha in alphas:
        chosen[label("sampled entropy", alpha=alpha)] = MCTEIL(
            entropy="tsallis-sampled", alpha=alpha, **paper
        )
        chosen[label("softmax gate", alpha=alpha)] = MCTEIL(gate="softmax", alpha=alpha, **paper)
    chosen |= {f"InfoGAIL c={size}": InfoGAIL(codes=size, **paper) for size in sizes}
    if not quick:
        chosen["MCTEIL with TRPO"] = MCTEIL(learner="trpo", **paper)
    return chosen | {
        "GAIL": GAIL(**paper),
        "BC, one Gaussian": BC(components=1),
        "BC": BC(),
        "MCTEIL, our defaults": MCTEIL(**shared),
    }


def trial(method: Any, seed: int) -> tuple[Row, list[Row]]:
    """`method.fit(demonstrations, env, seed=seed)` returns a fit, or a function that acts.

    It has a curve if it takes a `callback` as `MCTEIL.fit` does. Nothing is passed back to it.
    """
    demos = record(ID, MultiGoalExpert(seed=seed), DEMONSTRATIONS, seed=seed)
    task = MultiGoal()
    shown = task.reward_at(demos.states.values[demos.actions.filled]).sum() / len(demos)
    curve: list[Row] = []

    def watch(update: Update) -> None:
        if update.steps >= _EVERY * (len(curve) + 1):
            curve.append({"steps": update.steps, **_row(_scores(task, update.policy, seed), shown)})

    options = {"callback": watch} if "callback" in inspect.signature(method.fit).parameters else {}
    began = time.perf_counter()
    fit = method.fit(demos, ID, seed=seed, **options)
    seconds = time.perf_counter() - began
    final = evaluate(fit, env=ID, episodes=ROLLOUTS, seed=seed + 1)
    shares = {f"goal_{goal}": share for goal, share in enumerate(final["goal_shares"])}
    return _row(final, shown) | shares | {"seconds": seconds}, curve


def _scores(task: MultiGoal, policy: NeuralPolicy, seed: int) -> Row:
    """What `evaluate` gives, with all the episodes side by side."""
    act, random = Actors(policy, ROLLOUTS, seed), generator(seed + 1)
    positions = [np.zeros((ROLLOUTS, 2))]
    for _ in range(STEPS):
        now = positions[-1]
        positions.append(task.moved(now, act(now), random.standard_normal(now.shape)))
    paths = np.stack(positions, axis=1)
    return {"return_mean": task.reward_at(paths[:, :-1]).sum(axis=1).mean(), **task.measures(paths)}


def _row(scores: Row, shown: float) -> Row:
    return {
        "return": float(scores["return_mean"]),
        "relative_return": float(scores["return_mean"] / shown),
        "reachability": scores["reachability"],
        "least_share": min(scores["goal_shares"]),
    }
