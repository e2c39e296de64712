"""The figures and table of the multi-goal study."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from trodden.experiments.multi_goal import ALPHAS, SIZES, USUAL_ALPHA, USUAL_SIZE, label
from trodden.experiments.study import Study
from trodden.report.page import Panel, Section
from trodden.report.studies.curves import draw_curves, mean_and_range

_KEPT = 0.1  # the share of episodes that must reach a goal for it to count as kept
_MEASURES = (
    ("relative_return", "Return (demonstrations: 1)", (-0.2, 1.05)),
    ("reachability", "Goals reached by any episode", (0, 4.2)),
    ("least_share", "Share that reach the rarest goal", (0, 0.26)),
)


def table(study: Study) -> list[dict[str, str]]:
    rows = []
    for method in study.methods:
        returns, least = (study.finals(method, name) for name in ("relative_return", "least_share"))
        rows.append(
            {
                "Method": method,
                "Return": mean_and_range(returns),
                "Reachability": f"{study.finals(method, 'reachability').mean():.1f}",
                "Rarest goal": mean_and_range(least),
                "Kept all": f"{(least >= _KEPT).sum()} of {len(least)}",
            }
        )
    return rows


def sections(study: Study, own: list[str]) -> list[Section]:
    found = [
        Section(
            "Final policies",
            "Means over seeds, with their range. Return is a share of the demonstrations'. A run "
            f"kept all goals if each was reached by {_KEPT:.0%} of its episodes; an even split "
            "gives 25%. In the figures below, lines are means and bands are ranges.",
            table=table(study),
        )
    ]
    for heading, text, lines in _comparisons(study, own):
        lines = _among(study, lines)
        draw = partial(draw_curves, study=study, lines=lines)
        if len(lines) > 1 or (lines and heading == "Methods"):
            panels = [
                Panel(caption, partial(draw, measure=m, ylim=y)) for m, caption, y in _MEASURES
            ]
            found.append(Section(heading, text, panels))
    return found


def overview(study: Study, own: list[str]) -> Figure:
    """One picture: the methods side by side, and what a large alpha does to each entropy."""
    _, _, methods = next(_comparisons(study, own))
    alphas = {
        f"{name}, alpha = {alpha:g}": label(name, alpha=alpha)
        for name in ("MCTEIL", "soft GAIL")
        for alpha in ALPHAS[1:]
    }
    rows = [lines for lines in (_among(study, methods), _among(study, alphas)) if lines]
    figure = Figure(figsize=(12.5, 4.6 * len(rows)), layout="constrained")
    for lines, row in zip(rows, figure.subplots(len(rows), 3, squeeze=False), strict=True):
        for axes, (measure, caption, limits) in zip(row, _MEASURES, strict=True):
            draw_curves(axes, study, measure, lines, title=caption, ylim=limits)
    return figure


def _among(study: Study, lines: dict[str, str]) -> dict[str, str]:
    return {name: method for name, method in lines.items() if method in study.methods}


def _comparisons(study: Study, own: list[str]) -> Iterator[tuple[str, str, dict[str, str]]]:
    main = {name: label(name) for name in ("MCTEIL", "soft GAIL")}
    main["InfoGAIL"] = f"InfoGAIL c={USUAL_SIZE}"
    others = {name: name for name in study.methods if "=" not in name or name in own}
    yield "Methods", f"With K = c = {USUAL_SIZE} and alpha = {USUAL_ALPHA}.", main | others
    for name in ("MCTEIL", "soft GAIL"):
        lines = {f"K = {k}": label(name, k) for k in SIZES}
        yield f"{name} by components", f"With alpha = {USUAL_ALPHA}.", lines
        lines = {f"alpha = {a:g}": label(name, alpha=a) for a in ALPHAS}
        yield f"{name} by alpha", f"With K = {USUAL_SIZE}.", lines
    lines = {f"c = {c}": f"InfoGAIL c={c}" for c in SIZES}
    yield "InfoGAIL by codes", "One Gaussian for each.", lines
    for heading, usual, other, variant in (
        ("Closed-form against sampled entropy", "closed", "sampled", "sampled entropy"),
        ("Sparsemax against softmax gate", "sparsemax", "softmax", "softmax gate"),
    ):
        lines = {
            f"{name}, alpha = {alpha:g}": label(method, alpha=alpha)
            for name, method in ((usual, "MCTEIL"), (other, variant))
            for alpha in ALPHAS[1:]
        }
        yield heading, f"MCTEIL with K = {USUAL_SIZE}, and one part changed.", lines
