"""The figures and table of the MuJoCo study."""

from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trodden._core.arrays import Floats
from trodden.experiments.mujoco import COUNTS, EPISODES, PAPERS_METHODS, TASKS
from trodden.experiments.study import Study
from trodden.report.page import Panel, Section
from trodden.report.studies.curves import finish, mean_and_range


class _Cell(NamedTuple):
    demonstrations: int
    method: str
    steps: int

    def finals(self, study: Study, task: str, measure: str = "score") -> Floats:
        return np.array([run[measure] for run in study.where("runs", task=task, **self._asdict())])


def _cells(study: Study) -> list[_Cell]:
    """Those that have a run, in the paper's order."""
    order = list(dict.fromkeys([*PAPERS_METHODS, *study.methods]))
    cells = {_Cell(row["demonstrations"], row["method"], row["steps"]) for row in study.runs}
    return sorted(cells, key=lambda c: (c.demonstrations, order.index(c.method), c.steps))


def _tasks(study: Study) -> list[str]:
    return [task for task in TASKS if study.where("runs", task=task)]


def table(study: Study, measure: str = "score") -> list[dict[str, str]]:
    return [
        {
            "Demonstrations": str(cell.demonstrations),
            "Method": cell.method,
            "Steps": f"{cell.steps:,}",
            **{task: mean_and_range(cell.finals(study, task, measure)) for task in _tasks(study)},
        }
        for cell in _cells(study)
    ]


def not_run(study: Study) -> list[str]:
    """The cells of the paper's grid that have no run."""
    done = {(row["demonstrations"], row["method"], row["task"]) for row in study.runs}
    lines = []
    for count in COUNTS:
        absent: dict[str, list[str]] = {}
        for method in PAPERS_METHODS:
            if tasks := [task for task in TASKS if (count, method, task) not in done]:
                where = "any task" if len(tasks) == len(TASKS) else ", ".join(tasks)
                absent.setdefault(where, []).append(method)
        lines += [f"{count} demonstrations, {where}: {', '.join(m)}" for where, m in absent.items()]
    return lines


def draw_scores(axes: Axes, study: Study, task: str) -> None:
    """A dot for each seed, and a bar for their mean."""
    kinds = list(dict.fromkeys((cell.method, cell.steps) for cell in _cells(study)))
    for number, (method, steps) in enumerate(kinds):  # so that all tasks share colours and a legend
        label = f"{method}, {steps / 1000:g}k steps" if steps else method
        axes.plot([], [], "s", color=f"C{number}", label=label)
    places: dict[int, list[int]] = {}
    cells = [cell for cell in _cells(study) if len(cell.finals(study, task))]
    for number, cell in enumerate(cells):
        scores, colour = cell.finals(study, task), f"C{kinds.index((cell.method, cell.steps))}"
        group = places.setdefault(cell.demonstrations, [])
        group.append(number + len(places))
        axes.bar(group[-1], np.mean(scores), color=colour, alpha=0.45)
        axes.plot([group[-1]] * len(scores), scores, ".", color=colour)
    level = study.where("runs", task=task)[0]["demonstrator_score"]
    axes.axhline(
        level, color="0.3", linestyle="--", linewidth=1, label="Demonstrator, with its noise"
    )
    axes.set_xticks([np.mean(group) for group in places.values()], list(map(str, places)))
    low, high = axes.get_ylim()
    finish(axes, xlabel="Demonstrations", ylabel="Score", ylim=(min(low, 0), max(high, 1.05)))


def sections(study: Study, own: list[str]) -> list[Section]:
    panels = [Panel(task, partial(draw_scores, study=study, task=task)) for task in _tasks(study)]
    found = [
        Section(
            "Final policies",
            f"From random actions (0) to the expert without its noise (1), over {EPISODES} fresh "
            "episodes of likeliest actions. Means over seeds, with their range.",
            panels,
            table(study),
        ),
        Section("With drawn actions", "The same policies.", table=table(study, "drawn_score")),
    ]
    if absent := not_run(study):
        found.append(Section("Not run", "Of the paper's grid.", listings=["\n".join(absent)]))
    return found


def overview(study: Study, own: list[str]) -> Figure:
    tasks = _tasks(study)
    figure = Figure(figsize=(max(3.1 * len(tasks), 7), 3.6), layout="constrained")
    for task, axes in zip(tasks, figure.subplots(1, len(tasks), squeeze=False)[0], strict=True):
        draw_scores(axes, study, task)
        axes.set_title(task)
        axes.legend().remove()
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=4, frameon=False)
    return figure
