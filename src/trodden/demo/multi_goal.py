"""The neural half's demo: a policy that keeps all four of a demonstrator's goals."""

from functools import partial
from pathlib import Path

from trodden.data.demonstrations import Demonstrations
from trodden.demo.part import Part
from trodden.envs.rollouts import record
from trodden.evaluation import evaluate
from trodden.neural import MCTEIL
from trodden.report.multi_goal import draw_paths
from trodden.report.page import Panel, Section
from trodden.tasks import MultiGoalExpert
from trodden.tasks.multi_goal import DEMONSTRATIONS, ID, ROLLOUTS, MultiGoal

FILES = ("demos.npz", "mcteil.trodden", "mcteil-cold.trodden")
_DRAWN = 100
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
        summaries.append(fit.summary())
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
        Panel(_CAPTIONS[name], partial(draw_paths, task=MultiGoal(), episodes=episodes))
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
