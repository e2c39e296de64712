"""Numbers per edge, drawn on their network. Lines of one look are one artist, which is quick."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D

from trodden._core.arrays import Floats, Ints, distinct
from trodden.data.graph import Graph
from trodden.report.style import FAINT, LEARNED, RULED_OUT, as_map, colour_bar, legend, lines

_LOOKS = 24  # widths, or colours


def _roads(graph: Graph, positions: Floats) -> tuple[Floats, Floats, Ints]:
    """Both directions are one road. The ends of each, and each edge's road."""
    ends = np.sort([graph.tails, graph.heads], axis=0).astype(np.int64)
    keys, roads = distinct(ends[0] * len(positions) + ends[1])
    return positions[keys // len(positions)], positions[keys % len(positions)], roads


def _fineness(graph: Graph) -> float:
    return float(np.clip((2000 / len(graph)) ** 0.3, 0.3, 1))


def flows(
    axes: Axes,
    graph: Graph,
    positions: Floats,
    values: Floats,
    colour: str = LEARNED,
    largest: float | None = None,
) -> None:
    """Width is the flow in both directions. If some are negative, red is more and blue fewer."""
    starts, ends, roads = _roads(graph, positions)
    totals, fine = np.bincount(roads, values), _fineness(graph)
    largest, widest = largest or np.abs(totals).max() or 1.0, 5.0
    is_change = totals.min() < -1e-6 * largest
    keys = {" more": (1, RULED_OUT), " fewer": (-1, LEARNED)} if is_change else {"": (1, colour)}
    lines(axes, starts, ends, color=FAINT, linewidth=0.5 * fine)
    looks = np.ceil(_LOOKS * np.sqrt(np.abs(totals) / largest))
    for sign, shade in keys.values():
        for look in np.unique(looks[sign * totals > 0]):
            own, width = (looks == look) & (sign * totals > 0), widest * (look / _LOOKS) ** 2
            width = width if is_change else max(width, 0.35 * fine)
            lines(axes, starts[own], ends[own], color=shade, linewidth=width)
    size = float(f"{largest:.1g}")
    handles = [Line2D([], [], color=c, linewidth=widest * size / largest) for _, c in keys.values()]
    names = [f"{size:,g}{key or ' trips'}" for key in keys]
    legend(axes, handles, names, loc="upper center", bbox_to_anchor=(0.5, 0))
    as_map(axes)


def busiest_road(graph: Graph, positions: Floats, *each: Floats) -> float:
    """For drawing several flows on one scale."""
    roads = _roads(graph, positions)[2]
    return max(float(np.bincount(roads, values).max()) for values in each)


def rewards(axes: Axes, graph: Graph, positions: Floats, values: Floats) -> None:
    """A road has the mean of its edges. A few extreme ones do not set the scale."""
    starts, ends, roads = _roads(graph, positions)
    means = np.bincount(roads, values) / np.bincount(roads)
    low, high = np.quantile(means, [0.05, 0.95])
    norm = Normalize(low, high) if high > low else Normalize(low - 1, high + 1)
    looks, colours = np.round(_LOOKS * np.clip(norm(means), 0, 1)), colormaps["viridis"]
    for look in np.unique(looks):
        own, width = looks == look, 1.2 * _fineness(graph)
        lines(axes, starts[own], ends[own], color=colours(look / _LOOKS), linewidth=width)
    colour_bar(axes, ScalarMappable(norm, colours), "Reward of an edge")
    as_map(axes)
