"""The commands that run on built-in tasks. Their docstrings are the help text."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

import trodden
from trodden._core.tables import aligned
from trodden.cli.options import Json, Output, Scheduler, given, items
from trodden.cli.output import print_json, say


@Parameter(name="*", group="For mujoco")
@dataclass(frozen=True, kw_only=True)
class MujocoOptions:
    experts: Path | None = None
    """A folder with policy_Hopper.npz or demos_Hopper-v4.npz, and so on for each task."""
    tasks: tuple[str, ...] | None = None
    """Some of halfcheetah, walker2d, reacher, ant and hopper, separated by commas."""
    demonstrations: tuple[str, ...] | None = None
    """How many to learn from. Default: 4,11,18,25."""
    only: tuple[str, ...] | None = None
    """Some of bc, gail, soft-gail, infogail and mcteil (the default), cold-mcteil, ppo-mcteil."""
    steps: int | None = None
    """The same budget for each method. Default: the learner's own."""

    def given(self) -> dict[str, Any]:
        found = {k: items(v) if isinstance(v, tuple) else v for k, v in given(vars(self)).items()}
        if counts := found.get("demonstrations"):
            found["demonstrations"] = [int(text) if text.isdecimal() else text for text in counts]
        return found


_NO_MUJOCO = MujocoOptions()


def demo(
    name: str = "all",
    /,
    *,
    output: Output = Path("trodden-demo"),
    seed: int = 0,
    json: Json = False,
) -> None:
    """Learn from demonstrations of built-in tasks, and draw the results.

    Args:
        name: grid, routes, unlabeled (logs of mixed quality), multi-goal (a policy), or all.
        output: The folder for its inputs, the models and report.html.
        seed: For the simulated demonstrations.
    """
    from trodden.demo import run_demo

    with trodden.show_progress():
        result = run_demo(name, output, seed=seed)
    if json:
        print_json({"report": str(result.page), "scores": result.scores})
    else:
        for table in result.tables:
            say(aligned(table))
            say("")
        say(f"Open {result.page} to see what was learned. The inputs are beside it.")


def reproduce(
    name: str,
    /,
    *,
    output: Output = Path("trodden-study"),
    quick: bool = False,
    seeds: int | None = None,
    mujoco: MujocoOptions = _NO_MUJOCO,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Run a paper's experiment on every core, and draw its figures.

    Args:
        name: multi-goal or messi, which take about ten minutes on two cores; or mujoco, whose whole
            grid takes hours. Each goes on where it stopped.
        output: The folder for runs.csv, curves.csv, report.html and overview.png.
        quick: Fewer settings, and shorter runs.
        seeds: How many. Default: 5, 50 or 3 by the study, or 2 with --quick.
    """
    with trodden.show_progress(), trodden.using_scheduler(scheduler):
        result = trodden.reproduce(name, output, quick=quick, seeds=seeds, **mujoco.given())
    if json:
        print_json({"report": str(result.page), "runs": result.study.runs})
    else:
        say(aligned(result.table))
        say(f"\nOpen {result.page} for the figures. Each seed's results are beside it.")
