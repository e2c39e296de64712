"""The figures that need no map: weights, predictions, tables of choices, training and trust."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from trodden._core.arrays import Floats, Ints, distinct
from trodden.data.labels import MISSING
from trodden.exact.fit import ExactFit
from trodden.exact.units import centres_and_scales
from trodden.report.forecasts import Calibration
from trodden.report.reviews import ActionTable
from trodden.report.style import COLOURS, FAINT, GREY, INK, LEARNED, legend, plain, root_ticks, tidy

MOST_ROWS, _MOST_STATES, _MOST_DOTS = 20, 12, 20_000
_SQUASHED = 30  # a ratio of sizes at which the smaller could not be seen
_STRETCHES = 15  # of an axis, in which to count what was demonstrated


def height_for(rows: int) -> float:
    """In inches, of a ranking."""
    return min(1.2 + 0.25 * rows, 4.2)


def extremes(values: Floats) -> Ints:
    """All in their own order or, if they are many, the highest and the lowest."""
    if len(values) <= MOST_ROWS:
        return np.arange(len(values))
    ranked = np.argsort(-values, kind="stable")
    return np.concatenate([ranked[: MOST_ROWS // 2], ranked[-MOST_ROWS // 2 :]])


def feature_scales(fit: Any) -> Floats:
    """The size of a typical change in each feature."""
    is_exact = isinstance(fit, ExactFit)
    features = fit.mdp.features if is_exact else fit.graph.features(np.arange(len(fit.graph)))
    return centres_and_scales(features, np.arange(0))[1]


def ranking(axes: Axes, names: Any, values: Floats, ends: Floats | None, label: str) -> None:
    """A dot for each value, with its interval; hollow if that is NaN."""
    shown = extremes(values)
    left_out, places = len(values) - len(shown), np.arange(len(shown))
    if left_out:  # a row for saying so
        places[len(shown) // 2 :] += 1
    found = values[shown]
    low, high = (found, found) if ends is None else ends[shown].T
    axes.axvline(0, color=FAINT, linewidth=1)
    axes.hlines(places, low, high, color=LEARNED, linewidth=2)
    fills = np.where(np.isnan(low), "white", LEARNED)
    axes.scatter(found, places, s=22, c=fills, edgecolors=LEARNED, zorder=3)
    axes.set_yticks(places, [plain(names[place]) for place in shown])
    if left_out:
        axes.set_yticks([len(shown) // 2], [f"({left_out:,} more)"], minor=True, color=GREY)
        axes.tick_params(which="minor", left=False, labelsize="small")
    axes.grid(axis="y", color="#eef1f4")
    sizes = np.fmax(np.abs(found), np.fmax(-low, high))
    if 0 < _SQUASHED * (small := np.sort(sizes)[len(sizes) // 4]) < sizes.max():
        linear = 10 ** np.floor(np.log10(max(small, 1e-4 * sizes.max())))
        axes.set_xscale("symlog", linthresh=linear)
        axes.locator_params("x", numticks=6)
        axes.xaxis.set_major_formatter("{x:g}")
        label += " (log scale)"
    tidy(axes, xlabel=label, ylim=(places[-1] + 0.7, -0.7), axisbelow=True)


def weights(axes: Axes, fit: Any) -> None:
    scales = feature_scales(fit)
    ends = np.array(list(fit.intervals().values())) * scales[:, None]
    ends[np.isinf(ends).any(axis=1)] = np.nan
    label = "Weight" if (scales == 1).all() else "Reward for a typical change"
    ranking(axes, fit.feature_names, fit.theta * scales, ends if fit.diagnostics else None, label)


def bars(axes: Axes, values: Mapping[str, float], label: str, own: str, form: str = "%.3g") -> None:
    """With one of them picked out."""
    colours = [LEARNED if name == own else FAINT for name in values]
    drawn = axes.barh(range(len(values)), list(values.values()), height=0.6, color=colours)
    axes.bar_label(drawn, fmt=form, padding=3, fontsize="small")
    axes.set_yticks(range(len(values)), [plain(name, 26) for name in values])
    axes.margins(x=0.25)
    middle, reach = (len(values) - 1) / 2, max(len(values), 4) / 2
    axes.xaxis.set_major_locator(MaxNLocator(3))
    tidy(axes, xlabel=label, ylim=(middle + reach, middle - reach))


def calibration(axes: Axes, found: Calibration) -> None:
    top = 1.0
    # With a rare action all the points lie in two corners, which mirror each other.
    if not found.is_of_intervals and not ((found.stated > 0.25) & (found.stated < 0.75)).any():
        low = np.maximum(found.stated, found.observed)[found.stated < 0.5]
        top = min(1.25 * low.max(initial=0), 1) if low.any() else 1
    axes.plot([0, top], [0, top], color=FAINT, linewidth=1)
    axes.errorbar(found.stated, found.observed, 2 * found.noise, fmt="o", color=LEARNED, ms=4.5)
    labels = "Probability that the model gave", "How often it was chosen"
    if found.is_of_intervals:
        labels = "Central range of the model's actions", "Demonstrated actions in it"
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    limits = (-0.03 * top, 1.03 * top)
    tidy(axes, xlabel=labels[0], ylabel=labels[1], xlim=limits, ylim=limits)


def against(axes: Axes, shown: Floats, learned: Floats, what: str) -> None:
    """Counts on square-root axes, on which their noise is about even."""
    used = np.flatnonzero((shown > 0) | (learned > 1e-3 * learned.max()))
    used = used[:: -(-len(used) // _MOST_DOTS)]
    top, many = 1.05 * max(shown.max(), learned.max()), len(used) > 500
    axes.plot([0, top], [0, top], color=FAINT, linewidth=1)
    style: dict[str, Any] = {"ms": 2.5, "alpha": 0.35} if many else {"ms": 4.5, "alpha": 0.7}
    axes.plot(shown[used], learned[used].clip(0), "o", color=LEARNED, mew=0, clip_on=False, **style)
    roots = (lambda x: np.sqrt(np.maximum(x, 0))), np.square
    axes.set_xscale("function", functions=roots)
    axes.set_yscale("function", functions=roots)
    axes.set(xticks=root_ticks(top), yticks=root_ticks(top))
    labels = {"xlabel": f"Demonstrated {what}", "ylabel": f"Learned {what}"}
    tidy(axes, xlim=(0, top), ylim=(0, top), **labels)


def chances_along(axes: Axes, table: ActionTable) -> None:
    """A curve for each action, and dots for its demonstrated share in stretches of the axis."""
    actions = np.arange(len(table.actions))
    if len(actions) == 2:  # one mirrors the other
        actions = actions[[table.chances.sum(axis=0).argmin()]]
    states, visits = table.states.astype(float), table.taken.sum(axis=1)
    curves: list[Any] = []
    for action in actions:
        curves += axes.plot(states, table.chances[:, action], color=COLOURS[action])
    names = [table.actions[action] for action in actions]
    if len(seen := np.flatnonzero(visits)):
        stretches = distinct(np.arange(len(seen)) * _STRETCHES // len(seen))[1]
        totals = np.bincount(stretches, visits[seen])
        middles = np.bincount(stretches, (visits * states)[seen]) / totals
        sizes = 8 + 50 * totals / totals.max()
        style: dict[str, Any] = {"alpha": 0.6, "linewidths": 0, "zorder": 3, "clip_on": False}
        for action in actions:
            shares = np.bincount(stretches, table.taken[seen, action]) / totals
            dots = axes.scatter(middles, shares, sizes, COLOURS[action], **style)
        curves, names = [*curves, dots], [*names, "demonstrated"]
    legend(axes, curves, names)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    tidy(axes, xlabel="State", ylabel="Probability", ylim=(0, None))


def rewards_along(axes: Axes, fit: ExactFit, table: ActionTable) -> None:
    """A curve for each action, or one for all if the reward is the state's."""
    dynamics, rewards = fit.mdp.dynamics, fit.policy.alpha * fit.policy.plan.rewards
    states = dynamics.states.values[dynamics.segments.owners]
    if fit.mdp.features.by_state:
        axes.plot(states, rewards, color=LEARNED)
    else:
        names = [name for name in table.actions if dynamics.actions.code(name) != MISSING]
        each = (dynamics.row_actions == dynamics.actions.code(name) for name in names)
        curves = [
            axes.plot(states[own], rewards[own], color=COLOURS[k])[0] for k, own in enumerate(each)
        ]
        legend(axes, curves, names)
    tidy(axes, xlabel="State", ylabel="Reward")


def chances_by_state(axes: Axes, table: ActionTable) -> None:
    """For the most visited states a bar of the policy, over a thin one of the demonstrations."""
    visits = table.taken.sum(axis=1)
    shown = np.argsort(-visits, kind="stable")[:_MOST_STATES]
    shares = table.taken[shown] / np.maximum(visits[shown, None], 1e-300)
    places, handles = np.arange(len(shown)), []
    for parts, shift, height in ((shares, 0.36, 0.16), (table.chances[shown], 0, 0.46)):
        lefts = parts.cumsum(axis=1) - parts
        handles = [
            axes.barh(places + shift, parts[:, k], height, lefts[:, k], color=COLOURS[k])
            for k in range(len(table.actions))
        ]
    axes.set_yticks(places, [plain(state) for state in table.states[shown]])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    legend(axes, handles, table.actions)
    tidy(axes, xlabel="Probability", ylabel="State", xlim=(0, 1), ylim=(len(shown) - 0.3, -0.6))


def curve(axes: Axes, history: Mapping[str, Floats], measure: str, unit: str) -> None:
    values = history[measure]
    times: Any = history.get("steps", np.arange(1, len(values) + 1))
    if len(values) > 100:  # a running mean shows the trend
        axes.plot(times, values, color=LEARNED, linewidth=0.6, alpha=0.3)
        width = len(values) // 40
        window = np.ones(width) / width
        times, values = np.convolve(times, window, "valid"), np.convolve(values, window, "valid")
    axes.plot(times, values, ".-" if len(values) < 40 else "-", color=LEARNED, linewidth=1.3)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.ticklabel_format(axis="y", useOffset=False)
    scale = "log" if measure == "gradient_norm" and (values > 0).any() else "linear"
    tidy(axes, xlabel=unit, ylabel=plain(measure.replace("_", " ").capitalize()), yscale=scale)


def trust(axes: Axes, weights: Floats, groups: Sequence[Any] | None) -> None:
    """A dot for each episode: from the most trusted, or by the group that it belongs to."""
    style: dict[str, Any] = {"s": 14, "linewidths": 0, "clip_on": False}
    if groups is None:
        axes.scatter(np.arange(len(weights)) + 1, -np.sort(-weights), color=LEARNED, **style)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_xlabel("Unlabeled episodes, the most trusted first")
    else:
        names = list(dict.fromkeys(groups))
        for place, name in enumerate(names):
            own = weights[[group == name for group in groups]]
            colour = COLOURS[place % len(COLOURS)]
            axes.scatter(place + np.linspace(-0.3, 0.3, len(own)), own, color=colour, **style)
        axes.set_xticks(range(len(names)), map(plain, names), color=INK)
    tidy(axes, ylabel="Weight", ylim=(-0.03, 1.03 * max(weights.max(), 1)))
