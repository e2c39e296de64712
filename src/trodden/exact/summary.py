"""A fit as text: the facts, a table of coefficients, and what to beware of."""

import textwrap
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from trodden._core.errors import listing, printable
from trodden.exact.identification import MOST_FEATURES
from trodden.exact.newton import Stop
from trodden.model import registry

if TYPE_CHECKING:
    from trodden.exact.weights import LinearFit

_WIDTH = 78
_MOST_ROWS = 40


def summarise(fit: "LinearFit") -> str:
    entropy = registry.name_of(fit.method.entropy).capitalize()
    title = f"{fit.method.title} ({entropy} entropy)"
    notes = [textwrap.fill(note, _WIDTH, subsequent_indent="  ") for note in _notes(fit)]
    lines = [title, "=" * _WIDTH, *_facts(fit), "-" * _WIDTH, *_table(fit), "=" * _WIDTH, *notes]
    return printable("\n".join(lines))


def _facts(fit: "LinearFit") -> list[str]:
    world, source = fit.world_facts(), fit.discount_source
    if source != "given" or fit.discount < 1:
        name = "Discount" if source == "given" else f"Discount ({source})"
        world.append((name, f"{fit.discount:.6g}"))
    world += [("Alpha", f"{fit.method.alpha:g}")] if fit.method.alpha != 1 else []
    result = []
    if found := fit.diagnostics:
        world = [("Decisions", f"{fit.decisions:,}"), ("Episodes", f"{found.episodes:,}"), *world]
        stepped = fit.message == Stop.FINISHED.value
        world += [] if stepped else [("Objective", fit.method.objective)]
        result = [
            ("Log-likelihood", f"{fit.log_likelihood:,.3f}"),
            ("Loss per decision", f"{found.scores['loss']:.5f}"),
            ("Brier score", f"{found.scores['brier']:.5f}"),
            ("Converged", "not tested" if stepped else "yes" if fit.converged else "NO"),
            ("Iterations, last run", f"{len(fit.history['loss'])}"),
        ]
    return [
        "      ".join(name + value.rjust(36 - len(name)) for name, value in pair).rstrip()
        for pair in zip_longest(world, result, fillvalue=("", ""))
    ]


def _number(value: float) -> str:
    if value == 0 or 1e-2 <= abs(value) < 1e5:
        return f"{value + 0:.4f}"
    return f"{value:.3e}"


def _p_value(ratio: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(degrees_of_freedom, -abs(ratio)))


def _table(fit: "LinearFit") -> list[str]:
    names, weights, errors = fit.feature_names, fit.theta, list(fit.stderr.values())
    shown = np.arange(len(names))
    if len(names) > _MOST_ROWS:
        ranked = np.argsort(-weights, kind="stable")
        shown = np.concatenate([ranked[:10], ranked[-10:]])
    rows = [[fit.feature_heading, "weight"]]
    found, intervals = fit.diagnostics, fit.intervals()
    unbounded = found.unbounded if found else ()
    degrees = np.full(len(names), np.inf)
    if found and (len(found.with_errors) or unbounded or found.discount_stderr):
        degrees[found.with_errors] = found.degrees_of_freedom
        letter = "t" if np.isfinite(degrees).any() else "z"
        rows[0] += ["std err", letter, f"P>|{letter}|", "[0.025", "0.975]"]
    for place in shown:
        name, weight, error = names[place], weights[place], errors[place]
        if name in unbounded:
            rows.append([name, "unbounded", "", "", "", *map(_number, intervals[name])])
        elif error > 0:
            test = f"{weight / error:.2f}", f"{_p_value(weight / error, degrees[place]):.3f}"
            rows.append(
                [name, _number(weight), _number(error), *test, *map(_number, intervals[name])]
            )
        else:
            rows.append([name, _number(weight)])
    if found and found.discount_interval and fit.discount_stderr > 0:
        estimate = _number(fit.discount), _number(fit.discount_stderr)
        rows.append(["(discount)", *estimate, "", "", *map(_number, found.discount_interval)])
    width = max(14, *(len(row[0]) for row in rows))
    sizes = (12, 11, 9, 8, 12, 12)
    lines = [name.ljust(width) + "".join(map(str.rjust, cells, sizes)) for name, *cells in rows]
    if len(shown) < len(names):
        lines.insert(
            11, f"... {len(names) - len(shown):,} more, between the highest and the lowest"
        )
    return lines


def discount_warning(features: tuple[str, ...]) -> str:
    return (
        f"Other discounts fit as well, and give other weights for {listing(features)}. The "
        "intervals span them all; the standard errors take the discount as known."
    )


def _notes(fit: "LinearFit") -> list[str]:
    notes = [] if fit.converged else [f"Not converged: {fit.message}."]
    notes += [str(fit.borrowing)] if fit.borrowing else []
    if found := fit.diagnostics:
        notes.append(f"Standard errors: {found.errors}.")
        some = 0 < len(found.penalised) < len(fit.theta)
        scope = f" Penalised: {listing(found.penalised)}." if some else ""
        notes.append(f"Ridge: {found.ridge:.3g} ({found.ridge_reason}).{scope}")
        if found.unbounded:
            notes.append(
                f"Unbounded, since the data only rule actions out: {listing(found.unbounded)}."
            )
            if found.ridge:
                notes[-1] += " Predictions use the prior's value."
            if np.isfinite(found.limits).any():
                notes[-1] += " The finite end of the interval is a one-sided 95% limit."
        if found.heterogeneity and found.heterogeneity.is_clear:
            notes.append(str(found.heterogeneity))
        notes += found.notes
        if found.moved_by_discount:
            notes.append(discount_warning(found.moved_by_discount))
        notes += [f"Unlearnable, {entry}." for entry in found.unlearnable]
        if found.unlearnable and fit.message != Stop.FINISHED.value:
            notes.append("Of the weights that fit equally well, these have the minimum norm.")
        if len(fit.theta) > MOST_FEATURES:
            notes.append(f"With over {MOST_FEATURES:,} weights, more may be unlearnable.")
        if share := found.scores["zero_probability"]:
            notes.append(
                f"The policy gives probability 0 to {100 * share:.3g}% of the recorded decisions, "
                "so compare fits by Brier score and not by likelihood."
            )
    if fit.changed and found:
        notes.append("The world has been changed; the scores and errors are those of the original.")
    notes += fit.world_notes()
    return notes + [f"In this world {caveat}." for caveat in fit.caveats]
