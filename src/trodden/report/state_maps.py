"""An MDP's states where they lie: as the cells of a grid, or as the places of a maze."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize

from trodden._core.arrays import Bools, Floats, Ints, totals_by
from trodden.data.dynamics import Dynamics
from trodden.data.labels import MISSING
from trodden.report.reviews import ActionTable
from trodden.report.style import COLOURS, FAINT, GREY, INK, RULED_OUT, as_map, lines, swatches

_MOST_ARROWS = 1000  # states; with more, none could be made out
_MOST_PASSAGES = 200_000
_FULL = 0.7  # of a lattice, from which it is drawn as a grid


def _borders(centres: Floats) -> Floats:
    half = np.diff(centres) / 2 if len(centres) > 1 else np.full(1, 0.5)
    return np.concatenate([centres[:1] - half[0], centres[:-1] + half, centres[-1:] + half[-1]])


@dataclass(frozen=True)
class StateMap:
    dynamics: Dynamics
    positions: Floats  # NaN for a terminal state that has none

    @cached_property
    def _placed(self) -> Bools:
        return ~np.isnan(self.positions[:, 0])

    @cached_property
    def _lattice(self) -> tuple[list[Floats], Ints] | None:
        """The borders of its cells along x and y, and each placed state's cell."""
        x, y = self.positions[self._placed].T
        xs, columns = np.unique(x, return_inverse=True)
        ys, rows = np.unique(y, return_inverse=True)
        cells = rows * len(xs) + columns
        if len(np.unique(cells)) < max(len(cells), _FULL * len(xs) * len(ys)):
            return None
        return [_borders(xs), _borders(ys)], cells

    @cached_property
    def _moves(self) -> Floats:
        """For each row, the way to its likeliest successor."""
        dynamics = self.dynamics
        successors = np.ravel(dynamics.transitions.argmax(axis=1))
        moves = self.positions[successors] - self.positions[dynamics.segments.owners]
        return np.nan_to_num(moves) * (dynamics.row_actions != MISSING)[:, None]

    def _ground(self, axes: Axes) -> None:
        if self._lattice:
            xs, ys = self._lattice[0]
            axes.hlines(ys, xs[0], xs[-1], color="#e4e7eb", lw=0.5)
            axes.vlines(xs, ys[0], ys[-1], color="#e4e7eb", lw=0.5)
            axes.margins(0.002)
        elif len(self._moves) <= _MOST_PASSAGES:
            starts = self.positions[self.dynamics.segments.owners]
            lines(axes, starts, starts + self._moves, color=FAINT, linewidth=1, zorder=0)
        as_map(axes)

    def paint(self, axes: Axes, values: Floats, colours: Any, norm: Normalize) -> Any:
        places, values = self.positions[self._placed], values[self._placed]
        if self._lattice:
            (xs, ys), cells = self._lattice
            picture = np.full((len(ys) - 1, len(xs) - 1), np.nan)
            picture.flat[cells] = values
            painted: Any = axes.pcolormesh(xs, ys, picture, cmap=colours, norm=norm)
            as_map(axes)
            return painted
        size, rim = np.clip(12_000 / len(places), 1, 150), 0.4 * (len(places) <= _MOST_ARROWS)
        style = {"cmap": colours, "norm": norm, "edgecolors": GREY, "linewidths": rim}
        painted = axes.scatter(places[:, 0], places[:, 1], size, values, **style)
        self._ground(axes)
        return painted

    def _headings(self) -> Floats:
        """A move into a wall points where that action usually leads; a true stay, nowhere."""
        lengths, actions = np.hypot(*self._moves.T), self.dynamics.row_actions + 1
        units = self._moves / np.where(lengths > 0, lengths, 1)[:, None]
        usual: Floats = np.column_stack([totals_by(actions, along, 0) for along in units.T])
        usual /= np.maximum(np.bincount(actions, lengths > 0), 1)[:, None]
        usual *= (np.hypot(*usual.T) > 0.9)[:, None]
        return np.where(lengths[:, None] > 0, units, usual[actions])

    @cached_property
    def suits_arrows(self) -> bool:
        """Not if actions that differ seem to lead the same way, as where chance moves most."""
        if len(self.positions) > _MOST_ARROWS or not self._moves.any():
            return False
        ways = np.column_stack([self.dynamics.segments.owners, self._headings().round(2)])
        return len(np.unique(ways, axis=0)) >= 0.7 * len(ways)

    def arrows(self, axes: Axes, chances: Floats) -> None:
        """A wedge per move, or a ring for a stay, with its chance as area; a dot if that is 0."""
        acts, lengths = self.dynamics.row_actions != MISSING, np.hypot(*self._moves.T)
        step = np.median(lengths[lengths > 0]) * (1 if self._lattice else 1.25)
        centres, chances = self.positions[self.dynamics.segments.owners][acts], chances[acts]
        along, sizes = step * self._headings()[acts], np.sqrt(chances)[:, None]
        base, across = centres + 0.06 * along, 0.16 * sizes * along[:, ::-1] * [1, -1]
        corners = np.stack([base + across, base - across, base + 0.46 * sizes * along], axis=1)
        axes.add_collection(PolyCollection(list(corners), facecolors=INK, lw=0))
        stays, turn = ~along.any(axis=1), np.linspace(0, 2 * np.pi, 16)
        circle = 0.16 * step * np.column_stack([np.cos(turn), np.sin(turn)])
        rings = centres[stays, None] + sizes[stays, None] * circle
        axes.add_collection(PolyCollection(list(rings), facecolors="none", edgecolors=INK, lw=0.6))
        dots = (centres + 0.25 * along)[chances == 0]
        axes.scatter(dots[:, 0], dots[:, 1], s=3, color=RULED_OUT, lw=0)
        self._ground(axes)

    def likeliest(self, axes: Axes, table: ActionTable) -> None:
        """Each state in the colour of its likeliest action."""
        best = np.full(len(self.positions), np.nan)
        best[~self.dynamics.terminal] = table.chances.argmax(axis=1)
        self.paint(axes, best, ListedColormap(COLOURS), Normalize(-0.5, len(COLOURS) - 0.5))
        swatches(axes, table.actions, "s")
