"""What the studies share: means over seeds with their range, as curves or as text."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from trodden._core.arrays import Floats
from trodden.experiments.study import Study


def mean_and_range(values: Floats) -> str:
    return f"{values.mean():.2f} ({values.min():.2f} to {values.max():.2f})" if len(values) else ""


def draw_curves(
    axes: Axes, study: Study, measure: str, lines: Mapping[str, str], **settings: Any
) -> None:
    """`lines` has the legend's name for each method. One without a curve is a dashed level."""
    for place, (name, method) in enumerate(lines.items()):
        colour, (steps, values) = f"C{place}", study.curve(method, measure)
        if len(steps):
            axes.plot(steps / 1000, values.mean(axis=0), color=colour, label=name)
            low, high = values.min(axis=0), values.max(axis=0)
            axes.fill_between(steps / 1000, low, high, color=colour, alpha=0.12, linewidth=0)
        else:
            level = float(study.finals(method, measure).mean())
            axes.axhline(level, color=colour, label=name, linestyle="--")
    axes.set_xlim(left=0)
    finish(axes, xlabel="Steps (thousands)", **settings)


def finish(axes: Axes, **settings: Any) -> None:
    """The look of a study's figures, with the legend below."""
    axes.set(**settings)
    axes.set_box_aspect(0.8)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(
        frameon=False, fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2
    )
