"""The report's tables, as rows of text."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from trodden.exact.weights import LinearFit
from trodden.model.registry import name_of
from trodden.report.charts import extremes, feature_scales
from trodden.report.reviews import Review
from trodden.report.style import shortened
from trodden.report.verdict import percent

Reviews = Mapping[str, Review[Any]]
Table = list[dict[str, str]]

_LONGEST = 120  # characters of a name
_LOPSIDED = 0.1  # of an interval's half-width
_MINUS = "\N{MINUS SIGN}"
_SHARES = {
    "accuracy": "Likeliest action right",
    "zero_probability": "Decisions called impossible",
    "overlap": "Overlap with the likeliest route",
    "shortest_path_overlap": "Overlap with the shortest route",
}
_AMOUNTS = {
    "brier": "Brier score",
    "action_error": "Error of the likeliest action",
    "repeat_error": "Error of repeating the last action",
}


def _number(value: float) -> str:
    text = f"{value:,.0f}" if 1e3 <= abs(value) < 1e9 else f"{value + 0:.4g}"
    return text.replace("-", _MINUS).replace("inf", "∞")


def _columns(heading: str, columns: Mapping[str, Mapping[str, str]]) -> Table:
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    # A model's name could be the heading, but no name of one ends in a space.
    return [
        {f"{heading} ": shortened(row, _LONGEST)}
        | {name: column.get(row, "") for name, column in columns.items()}
        for row in rows
    ]


def _heading(model: str, reviews: Reviews) -> str:
    return model if len(reviews) > 1 else "Weight"


def _facts(review: Review[Any]) -> Iterator[tuple[str, str]]:
    fit, scores = review.fit, review.scores
    yield "Method", name_of(fit.method)
    yield "Verdict", review.verdict.in_brief
    if scores:
        yield "Demonstrations", "as fitted" if review.in_sample else "overlap unknown"
        yield "Decisions scored", f"{scores['decisions']:,}"
        yield "Log-likelihood", _number(scores["log_likelihood"])
    for names, form in ((_AMOUNTS, _number), (_SHARES, percent)):
        known = [key for key in names if not np.isnan(scores.get(key, np.nan))]
        yield from ((names[key], form(scores[key])) for key in known)
    if trial := getattr(review, "trial", None):
        yield "Distance when run", f"{trial.distance:.2f}"
    yield "Seconds to fit", _number(float(f"{fit.seconds:.2g}"))


def scores(reviews: Reviews) -> Table:
    return _columns("", {name: dict(_facts(review)) for name, review in reviews.items()})


def weights(reviews: Reviews) -> Table:
    """Those in the figures, in the user's own units."""
    fits = {name: r.fit for name, r in reviews.items() if isinstance(r.fit, LinearFit)}
    shown = dict.fromkeys(
        fit.feature_names[place]
        for fit in fits.values()
        for place in extremes(fit.theta * feature_scales(fit))
    )
    intervals = {id(fit): fit.intervals() for fit in fits.values()}

    def cell(fit: LinearFit, name: str) -> str:
        low, high = intervals[id(fit)][name]
        if fit.diagnostics and name in fit.diagnostics.unbounded:
            limit = f", above {_number(low)}" if low > -np.inf else f", below {_number(high)}"
            return "unbounded" + (limit if np.isfinite([low, high]).any() else "")
        reach = (high - low) / 2
        if abs(low + reach - fit.weights[name]) > _LOPSIDED * reach:
            return f"{_number(fit.weights[name])} ({_number(low)} to {_number(high)})"
        if not 1e-7 < reach < 1e9:
            return _number(fit.weights[name]) + ("" if np.isnan(reach) else f" ± {reach:.2g}")
        form = f",.{max(1 - int(np.floor(np.log10(reach))), 0)}f"  # to the interval's 2nd digit
        return f"{fit.weights[name]:{form}} ± {reach:{form}}".replace("-", _MINUS)

    columns = {
        _heading(model, reviews): {
            name: cell(fit, name) for name in shown if name in fit.feature_names
        }
        for model, fit in fits.items()
    }
    of_states = all(fit.feature_heading for fit in fits.values())
    return _columns("State" if of_states else "Feature", columns)


def trust(reviews: Reviews) -> Table:
    """The most and the least trusted episodes."""
    found = {name: each for name, r in reviews.items() if (each := r.fit.unlabeled_weights)}
    shown: dict[Any, None] = {}
    for each in found.values():
        ranked = sorted(each, key=lambda episode: -each[episode])
        shown |= dict.fromkeys(ranked[:5] + ranked[5:][-5:])
    columns = {
        _heading(model, reviews): {str(e): f"{each[e]:.2f}" for e in shown if e in each}
        for model, each in found.items()
    }
    return _columns("Episode", columns)
