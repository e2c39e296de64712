"""The look that figures share, and users' text made safe for Matplotlib."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator

from trodden._core.arrays import Floats
from trodden._core.errors import printable

LEARNED, SHOWN, RULED_OUT = "#1f6fb2", "#d9730d", "#d1495b"
INK, GREY, FAINT = "#1f2933", "#7b8794", "#cbd2d9"
COLOURS = (LEARNED, SHOWN, "#2a9d74", "#8e5bb5", RULED_OUT, "#56b4e9", "#b8a000", GREY)
REWARDS = "BrBG"


def shortened(name: object, most: int) -> str:
    """On one line, keeping both ends, since long names often differ only in the last part."""
    text = printable(" ".join(str(name).split()))
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def plain(name: object, most: int = 22) -> str:
    """Matplotlib takes $ for mathematics, and hides a legend's entry that starts with _."""
    text = shortened(name, most).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def tidy(axes: Axes, **settings: Any) -> None:
    axes.set(**settings)
    if isinstance(axes.xaxis.get_major_locator(), AutoLocator):
        axes.locator_params("x", nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(labelsize="small", color=GREY)


def as_map(axes: Axes) -> None:
    axes.autoscale()
    axes.set_aspect("equal")
    axes.set_axis_off()


def swatches(axes: Axes, names: Sequence[object], marker: str) -> None:
    """A legend for things that are drawn in the first few `COLOURS`."""
    keys = [Line2D([], [], color=colour, marker=marker, ls="") for colour in COLOURS[: len(names)]]
    legend(axes, keys, names)


def legend(axes: Axes, handles: Sequence[Any], names: Iterable[object], **settings: Any) -> None:
    """Above the axes, where it hides nothing."""
    labels = [plain(name) for name in names]
    columns = max(1, min(4, 44 // (6 + max(map(len, labels)))))
    place: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": columns}
    axes.legend(handles, labels, frameon=False, fontsize="small", **place | settings)


def colour_bar(axes: Axes, colours: ScalarMappable, label: str, ticks: Any = None) -> None:
    bar = axes.figure.colorbar(
        colours, ax=axes, location="bottom", shrink=0.8, pad=0.03, aspect=30, ticks=ticks
    )
    bar.set_label(label, fontsize="small")
    bar.ax.tick_params(labelsize="small")
    bar.outline.set_visible(False)


def root_ticks(top: float) -> list[float]:
    """Round numbers, about evenly spaced on a square-root scale."""
    return [float(f"{top * share:.1g}") for share in (0, 0.05, 0.22, 0.5, 0.85)]


def lines(axes: Axes, starts: Floats, ends: Floats, **style: Any) -> None:
    """Many straight ones as one broken line, which draws far sooner than a collection."""
    each = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1)
    points = each[(starts != ends).any(axis=1)].reshape(-1, 2)  # or an unseen one could widen a map
    axes.plot(points[:, 0], points[:, 1], solid_capstyle="round", **style)
