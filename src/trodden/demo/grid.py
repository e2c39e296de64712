"""The exact half's demo: a grid world's reward, learned with both entropies."""

from functools import partial
from pathlib import Path

import numpy as np

from trodden.data.demonstrations import Demonstrations
from trodden.data.mdp import MDP
from trodden.data.writing import write_table
from trodden.demo.part import Part
from trodden.exact import CausalIRL, ExactFit, SparseIRL, plan
from trodden.report import draw_policy, draw_reward, review
from trodden.report.page import Panel, Section
from trodden.tasks import GridWorld

FILES = (
    "transitions.csv",
    "features.csv",
    "grid_nodes.csv",
    "demos.csv",
    "held_out.csv",
    "causal.trodden",
    "sparse.trodden",
)
_EPISODES, _LENGTH, _DISCOUNT = 300, 20, 0.9


def run(folder: Path, seed: int) -> Part:
    grid = GridWorld()
    write_table(folder / "transitions.csv", grid.transitions())
    write_table(folder / "features.csv", grid.features())
    y, x = np.divmod(states := np.arange(grid.size**2), grid.size)
    write_table(folder / "grid_nodes.csv", {"state": states, "x": x, "y": y})
    mdp = MDP.read(folder / "transitions.csv", folder / "features.csv", discount=_DISCOUNT)
    truth = plan(mdp, grid.weights)
    walks = truth.sample(2 * _EPISODES, length=_LENGTH, seed=seed)
    walks.take(slice(_EPISODES)).save(folder / "demos.csv")
    walks.take(slice(_EPISODES, None)).save(folder / "held_out.csv")
    demos, held_out = (Demonstrations.read(folder / name) for name in ("demos.csv", "held_out.csv"))
    models = {"demonstrator": truth}
    for label, method in (("causal", CausalIRL()), ("sparse", SparseIRL())):
        models[label] = method.fit(demos, mdp)
        models[label].save(folder / f"{label}.trodden")
    scores = {label: _scores(fit, truth, held_out) for label, fit in models.items()}
    table = [
        {
            "Grid world": name,
            "Correlation with the true reward": f"{found['reward_correlation']:.3f}",
            "Held-out Brier score": f"{found['brier']:.4f}",
            "Moves ruled out": f"{found['ruled_out']:.0%}",
        }
        for name, found in scores.items()
    ]
    return Part(scores, table, _sections(table, folder / "grid_nodes.csv", models))


def _scores(fit: ExactFit, truth: ExactFit, held_out: Demonstrations) -> dict[str, float]:
    rewards = [[model.reward(state) for state in model.mdp.states] for model in (fit, truth)]
    return {
        "reward_correlation": float(np.asarray(np.corrcoef(rewards))[0, 1]),
        "brier": fit.score(held_out)["brier"],
        "ruled_out": float(np.mean(fit.policy.to_dict()["probability"] == 0)),
    }


def _sections(
    table: list[dict[str, str]], nodes: Path, models: dict[str, ExactFit]
) -> list[Section]:
    captions = ("True", "Learned by causal (Shannon)", "Learned by sparse (Tsallis)")
    shown = list(zip(captions, (review(fit, nodes=nodes) for fit in models.values()), strict=True))
    return [
        Section(
            "Grid world: rewards",
            f"A demonstrator with softmax choices took {_EPISODES} walks of {_LENGTH} steps on a "
            "slippery grid. Both methods saw only its moves. Each reward is drawn about its mean, "
            "on its own scale: sparsemax needs smaller rewards to make the same choices.",
            [Panel(caption, partial(draw_reward, model=fit)) for caption, fit in shown],
        ),
        Section(
            "Grid world: policies",
            "A wedge's area is the probability of that move. A red dot is a move with probability "
            "exactly 0, which only a sparse policy has.",
            [Panel(caption, partial(draw_policy, model=fit)) for caption, fit in shown],
        ),
        Section(
            "Grid world: scores",
            f"On {_EPISODES} other walks. A lower Brier score is better, and chance scores 0.375.",
            table=table,
        ),
        Section(
            "Grid world: fits",
            "What the fit command prints for each method.",
            listings=[models[label].summary() for label in ("causal", "sparse")],
        ),
    ]
