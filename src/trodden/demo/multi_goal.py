"""The neural half's demo: a policy that keeps all four of a demonstrator's goals."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patches import Circle

from trodden.data.demonstrations import Demonstrations
from trodden.demo.part import Part
from trodden.envs.rollouts import record
from trodden.evaluation import evaluate
from trodden.neural import MCTEIL
from trodden.report.page import Panel, Section
from trodden.tasks import MultiGoalExpert
from trodden.tasks.multi_goal import DEMONSTRATIONS, EDGE, ID, REACH, ROLLOUTS, MultiGoal

FILES = ("demos.npz", "mcteil.trodden", "mcteil-cold.trodden")
_DRAWN = 100
_COLOURS = ("#1f5fbf", "#d9730d", "#7a3fb0", "#222222")  # one for each goal
_CAPTIONS = {
    "expert": "Demonstrator",
    "mcteil": "MCTEIL",
    "mcteil-cold": "MCTEIL from a cold start",
}


def run(folder: Path, seed: int) -> Part:
    record(ID, MultiGoalExpert(seed=seed), DEMONSTRATIONS, seed=seed).save(folder / "demos.npz")
    demos = Demonstrations.read(folder / "demos.npz")
    scores = {"expert": evaluate(MultiGoalExpert(), env=ID, episodes=ROLLOUTS, seed=seed + 1)}
    paths, summaries = {"expert": demos.take(slice(_DRAWN))}, []
    for name, method in (("mcteil", MCTEIL()), ("mcteil-cold", MCTEIL(cold=True))):
        fit = method.fit(demos, ID, seed=seed)
        fit.save(folder / f"{name}.trodden")
        scores[name] = evaluate(fit, env=ID, episodes=ROLLOUTS, seed=seed + 1)
        paths[name] = fit.sample(_DRAWN, seed=seed + 1)
        summaries.append(f"{_CAPTIONS[name]}\n\n{fit.summary()}")
    table = [
        {
            "Multi-goal": name,
            "Return": f"{found['return_mean']:,.0f}",
            "Goals reached": str(found["reachability"]),
            "Share of each": " ".join(f"{share:.0%}" for share in found["goal_shares"]),
        }
        for name, found in scores.items()
    ]
    panels = [
        Panel(_CAPTIONS[name], partial(_draw_paths, task=MultiGoal(), episodes=episodes))
        for name, episodes in paths.items()
    ]
    sections = [
        Section(
            "Multi-goal: paths",
            f"A demonstrator steered a point from the centre to one of 4 goals, {DEMONSTRATIONS} "
            "times. MCTEIL saw its positions and moves, and could try its own, but never saw the "
            "reward, which is shaded here from pink (low) to green (high). By default it starts by "
            f"cloning the moves. Each picture has {_DRAWN} paths, coloured by the nearest goal.",
            panels,
        ),
        Section("Multi-goal: scores", f"Over {ROLLOUTS} fresh episodes.", table=table),
        Section("Multi-goal: fits", "What the fit command prints.", listings=summaries),
    ]
    return Part(scores, table, sections)


def _draw_paths(axes: Axes, task: MultiGoal, episodes: Demonstrations[Any]) -> None:
    """Over the true reward, with each path coloured by the goal nearest its end."""
    ticks = np.linspace(-EDGE, EDGE, 120)
    rewards = task.reward_at(np.stack(np.meshgrid(ticks, ticks), axis=-1))
    extent = (-EDGE, EDGE, -EDGE, EDGE)
    axes.imshow(
        rewards, origin="lower", extent=extent, cmap="PiYG", vmin=-200, vmax=200, alpha=0.55
    )
    paths = np.split(episodes.states.values, episodes.offsets[1:-1])
    colours = [_COLOURS[(task.goals @ path[-1]).argmax() % len(_COLOURS)] for path in paths]
    axes.add_collection(LineCollection(paths, colors=colours, linewidths=0.6, alpha=0.5))
    for goal in task.goals:
        axes.add_patch(Circle((goal[0], goal[1]), REACH, fill=False, linestyle=":", color="#333"))
    axes.set(xlim=(-EDGE, EDGE), ylim=(-EDGE, EDGE), xticks=[], yticks=[])
