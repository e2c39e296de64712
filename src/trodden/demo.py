"""The main job from end to end on a built-in task, through files as a user would do it."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from trodden._core.errors import InputError, check_choice, listing
from trodden._core.files import PathLike, replacing
from trodden._core.progress import task
from trodden.data.demonstrations import Demonstrations
from trodden.data.mdp import MDP
from trodden.data.writing import write_table
from trodden.exact import CausalIRL, ExactFit, SparseIRL, plan
from trodden.report.grid import draw_policy, draw_reward
from trodden.report.page import Panel, Section, write_page
from trodden.tasks import GridWorld

NAMES = ("grid",)
_MARKER = ".trodden-demo"
_FILES = (
    "transitions.csv",
    "features.csv",
    "demos.csv",
    "held_out.csv",
    "causal.trodden",
    "sparse.trodden",
    "report.html",
)
_EPISODES, _LENGTH, _DISCOUNT = 300, 20, 0.9


@dataclass(frozen=True)
class Demo:
    page: Path
    scores: dict[str, dict[str, float]]  # by model

    def table(self) -> list[dict[str, str]]:
        return [
            {
                "Model": name,
                "Correlation with the true reward": f"{scores['reward_correlation']:.3f}",
                "Held-out Brier score": f"{scores['brier']:.4f}",
                "Moves ruled out": f"{scores['ruled_out']:.0%}",
            }
            for name, scores in self.scores.items()
        ]


def run_demo(name: str, folder: PathLike, *, seed: int = 0) -> Demo:
    """Writes the task's inputs, the fitted models and report.html into a folder."""
    check_choice("the demo's name", name, NAMES)
    folder, grid = Path(folder), GridWorld()
    _claim(folder)
    write_table(folder / "transitions.csv", grid.transitions())
    write_table(folder / "features.csv", grid.features())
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
    demo = Demo(
        folder / "report.html",
        {label: _scores(fit, truth, held_out) for label, fit in models.items()},
    )
    with task("Drawing"):
        write_page(demo.page, "Learning a grid world's reward", _sections(demo, grid, models))
    return demo


def _claim(folder: Path) -> None:
    """Users' files have the same names as the demo's, so only an earlier demo's are replaced."""
    if not (folder / _MARKER).exists():
        if taken := [name for name in _FILES if (folder / name).exists()]:
            raise InputError(
                f"{folder} already holds {listing(taken)}; choose another folder with -o"
            )
        with replacing(folder / _MARKER) as draft:
            draft.write_text("Another demo may replace the files in this folder.\n")


def _scores(fit: ExactFit, truth: ExactFit, held_out: Demonstrations) -> dict[str, float]:
    rewards = [[model.reward(state) for state in model.mdp.states] for model in (fit, truth)]
    return {
        "reward_correlation": float(np.asarray(np.corrcoef(rewards))[0, 1]),
        "brier": fit.score(held_out)["brier"],
        "ruled_out": float(np.mean(fit.policy.to_dict()["probability"] == 0)),
    }


def _sections(demo: Demo, grid: GridWorld, models: dict[str, ExactFit]) -> list[Section]:
    captions = ("True", "Learned by causal (Shannon)", "Learned by sparse (Tsallis)")
    shown = list(zip(captions, models.values(), strict=True))
    return [
        Section(
            "Rewards",
            f"A demonstrator with softmax choices took {_EPISODES} walks of {_LENGTH} steps on a "
            "slippery grid. Both methods saw only its moves. Each reward is drawn about its mean, "
            "on its own scale: sparsemax needs smaller rewards to make the same choices.",
            [Panel(caption, partial(draw_reward, grid=grid, fit=fit)) for caption, fit in shown],
        ),
        Section(
            "Policies",
            "A wedge's area is the probability of that move. A red dot is a move with probability "
            "exactly 0, which only a sparse policy has.",
            [Panel(caption, partial(draw_policy, grid=grid, fit=fit)) for caption, fit in shown],
        ),
        Section(
            "Scores",
            f"On {_EPISODES} other walks. A lower Brier score is better, and chance scores 0.375.",
            table=demo.table(),
        ),
        Section(
            "Fits",
            "What the fit command prints for each method.",
            listings=[models[label].summary() for label in ("causal", "sparse")],
        ),
    ]
