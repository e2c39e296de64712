"""The figures and table of the MESSI study."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trodden._core.arrays import Floats
from trodden._core.uncertain import half_interval
from trodden.experiments.messi import (
    ALONE,
    CONVERGED,
    MAXENT,
    MESSIMAX,
    NO_MIX,
    ORACLE,
    OURS,
    POOLED,
    PUBLISHED,
    RBF,
    RIDGE,
    TASKS,
    UNRIDGED,
)
from trodden.experiments.study import Study
from trodden.report.page import Panel, Section
from trodden.report.studies.curves import finish
from trodden.tasks.tabular import MIXES

_TUNED = {  # each method's sweep
    RIDGE: "ridge",
    PUBLISHED: "lambda0",
    CONVERGED: "converged lambda0",
    "EM": "eta",
    UNRIDGED: "weak-ridge lambda0",
}
_MEASURES = ("score", "likeness")
_COLOURS = {
    PUBLISHED: "C0",
    UNRIDGED: "C0",
    MAXENT: "C1",
    OURS: "C2",
    "EM": "C3",
    MESSIMAX: "C4",
    RIDGE: "C5",
    "SSIRL": "C6",
    ALONE: "C7",
    POOLED: "C8",
    CONVERGED: "C9",
    RBF: "C9",
    ORACLE: "black",
}
_DASHES = {"mu2": "--", "mu3": ":", "expert": ".-"}


@dataclass(frozen=True)
class Results:
    """One measure by seed, for one task."""

    study: Study
    task: str
    measure: str = "score"

    def at_defaults(self, method: str, mix: str) -> Floats:
        rows = self.study.where("runs", task=self.task, method=method, mix=mix)
        return np.array([row[self.measure] for row in rows])

    def swept(self, sweep: str, method: str, mix: str) -> tuple[Floats, Floats]:
        """The values, and seeds x values."""
        rows = self.study.where("curves", task=self.task, sweep=sweep, method=method, mix=mix)
        values = list(dict.fromkeys(row["value"] for row in rows))
        scores = np.reshape([row[self.measure] for row in rows], (-1, len(values) or 1))
        return np.array(values), scores

    def tuned(self, method: str, mix: str) -> Floats:
        """Each seed at the setting that does best by this measure on the other seeds, if any."""
        scores = self.swept(_TUNED[method], method, mix)[1]
        merits = scores.sum(axis=0) - scores if len(scores) > 1 else scores
        return scores[np.arange(len(scores)), merits.argmax(axis=1)]

    def rows(self) -> Iterator[tuple[str, dict[str, Floats]]]:
        for method in self.study.methods:
            yield method, {mix: self.at_defaults(method, mix) for mix in (NO_MIX, *MIXES)}
        for method, sweep in _TUNED.items():
            name = method if method == RIDGE else f"{method}, best {sweep.split()[-1]}"
            yield name, {mix: self.tuned(method, mix) for mix in (NO_MIX, *MIXES)}


def _cell(scores: Floats) -> str:
    if len(scores) < 2:  # one seed gives no interval
        return f"{scores[0]:.3f}" if len(scores) else ""
    return f"{scores.mean():.3f} ± {half_interval(scores):.3f}"


def table(study: Study, measure: str = "score") -> list[dict[str, str]]:
    return [
        {measure.capitalize(): f"{task}: {name}"}
        | {"any mix" if mix == NO_MIX else mix: _cell(scores) for mix, scores in by_mix.items()}
        for task in TASKS
        for name, by_mix in Results(study, task, measure).rows()
        if any(map(len, by_mix.values()))
    ]


def _label(method: str, mix: str) -> str:
    name = {PUBLISHED: "MESSI", UNRIDGED: "MESSI"}.get(method, method)
    return name if mix == NO_MIX else f"{name}, {mix}"


def _draw_sweep(axes: Axes, results: Results, sweep: str, levels: Sequence[str]) -> None:
    rows = results.study.where("curves", task=results.task, sweep=sweep)
    for method, mix in dict.fromkeys((row["method"], row["mix"]) for row in rows):
        values, scores = results.swept(sweep, method, mix)
        mean, reach = scores.mean(axis=0), half_interval(scores)
        colour = _COLOURS.get(method, "C7")
        axes.plot(values, mean, _DASHES.get(mix, "-"), color=colour, label=_label(method, mix))
        axes.fill_between(values, mean - reach, mean + reach, color=colour, alpha=0.12, linewidth=0)
    for method in levels:
        mix = "mu1" if method in (OURS, PUBLISHED) else NO_MIX
        scores = results.tuned(method, mix) if method == RIDGE else results.at_defaults(method, mix)
        axes.axhline(
            scores.mean(), color=_COLOURS[method], label=_label(method, mix), lw=1, ls="-."
        )
    scale = "linear" if sweep in ("iterations", "nu") else "log"
    finish(axes, xlabel=sweep.split()[-1], ylabel=results.measure.capitalize(), xscale=scale)


def _draw_bars(axes: Axes, results: Results, own: Sequence[str]) -> None:
    """Each method that takes unlabeled episodes, between the fits that bound them."""
    methods = [name for name in (PUBLISHED, CONVERGED, OURS, *own) if name in results.study.methods]
    for place, method in enumerate(methods):
        scores = np.transpose([results.at_defaults(method, mix) for mix in MIXES])
        places = np.arange(len(MIXES)) + (place - (len(methods) - 1) / 2) * 0.8 / len(methods)
        colour = _COLOURS.get(method, f"C{3 + place}")
        width, label = 0.75 / len(methods), method.replace("$", r"\$")
        mean, reach = scores.mean(axis=0), half_interval(scores)
        axes.bar(places, mean, width, yerr=reach, color=colour, label=label)
    if len(results.tuned(RIDGE, NO_MIX)):
        levels = {name: results.at_defaults(name, NO_MIX) for name in (ORACLE, ALONE)}
        for name, found in (levels | {RIDGE: results.tuned(RIDGE, NO_MIX)}).items():
            axes.axhline(found.mean(), color=_COLOURS[name], label=name, linewidth=1, ls="-.")
    axes.set_xticks(range(len(MIXES)), [" +\n".join(pair) for pair in MIXES.values()])
    finish(axes, ylabel=results.measure.capitalize())


_FIGURES = (
    ("iterations", "By iteration", "The methods that take fixed steps.", (OURS, RIDGE)),
    ("eta", "Against EM", "EM takes eta steps between weighings.", (PUBLISHED, MAXENT, OURS)),
    ("lambda0", "MESSI's penalty, as published", "The default is 0.05.", (MAXENT, OURS)),
    ("converged lambda0", "MESSI's penalty, converged", "With the automatic ridge.", (ALONE, OURS)),
    ("weak-ridge lambda0", "The same with a weak ridge", "The expert mix is MESSIMAX.", (RIDGE,)),
    ("ridge", "A plain ridge", "On the labelled episode alone.", (ALONE, OURS)),
)
_ON_THE_HIGHWAY = (
    ("nu", "The expert's share", (MAXENT, ALONE, RIDGE)),
    ("u", "Unlabeled episodes", (MAXENT, ALONE, RIDGE)),
    ("theta_max", "The largest weight", (OURS, RIDGE)),
)
_EXPLAINED = {
    "score": "The learned policy's true value, from the uniform policy (0) to the optimal one (1). "
    "There is one labelled episode and 20 unlabeled ones: mu1 mixes the expert and a near reward, "
    "mu2 the expert and a far one, and mu3 near and far. Bands and ± are 95% intervals for the "
    "mean over seeds. A tuned or best setting did best on the other seeds (or on the only one), "
    "which no user can know.",
    "likeness": "How well the same policies predict the expert's choices, from the uniform policy "
    "(0) to the expert's own (1). An overconfident policy gains score but loses likeness. "
    "Here a tuned or best setting is the one with the best likeness.",
}


def sections(study: Study, own: list[str]) -> list[Section]:
    found = [
        Section(
            measure.capitalize(),
            text,
            _panels(study, [measure], partial(_draw_bars, own=own)),
            table(study, measure),
        )
        for measure, text in _EXPLAINED.items()
    ]
    if not study.where("curves", sweep="ridge"):
        return found
    for sweep, heading, text, levels in _FIGURES:
        draw = partial(_draw_sweep, sweep=sweep, levels=levels)
        found.append(Section(heading, text, _panels(study, _MEASURES, draw)))
    panels = [
        Panel(caption, partial(_draw_sweep, results=results, sweep=sweep, levels=levels))
        for results in (Results(study, "highway", measure) for measure in _MEASURES)
        for sweep, caption, levels in _ON_THE_HIGHWAY
    ]
    return [*found, Section("More sweeps on the highway", "MESSI is as published.", panels)]


def _panels(study: Study, measures: Sequence[str], draw: Callable[..., None]) -> list[Panel]:
    return [
        Panel(task.capitalize(), partial(draw, results=Results(study, task, measure)))
        for measure in measures
        for task in TASKS
    ]


def overview(study: Study, own: list[str]) -> Figure:
    figure = Figure(figsize=(12.5, 8.6), layout="constrained")
    grid = figure.subplots(len(_MEASURES), len(TASKS))
    for axes, (measure, task) in zip(grid.flat, product(_MEASURES, TASKS), strict=True):
        _draw_bars(axes, Results(study, task, measure), own)
        axes.set_title(task.capitalize())
    return figure
