"""The findings about predictions, whatever the model, and those about a linear reward."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trodden._core.errors import counted, listing
from trodden.exact.diagnostics import Heterogeneity
from trodden.exact.newton import Stop
from trodden.exact.summary import discount_warning
from trodden.exact.weights import LinearFit
from trodden.report.forecasts import Calibration, Forecast
from trodden.report.reviews import Review
from trodden.report.verdict import Finding, Level, graded, percent

_LEAST_DECISIONS = 200  # to judge predictions by
_FEW_EPISODES = 5
_DECISIONS_PER_WEIGHT = 50  # with fewer, scores on the fitted data are too flattering to use
_OVERDISPERSED = 1.5  # a ratio of variances
_WORTH_NOTING = 0.02  # a gain over a rival, as a share of its error

AS_FITTED = "These seem to be the demonstrations it was fitted to."
UNRECOGNISED = Finding(
    "note",
    "held out",
    "A model keeps no episodes, so only you can know whether it was fitted to some of these. "
    "If it was, the checks of its predictions flatter it.",
)
_UNSEEN = Finding(
    "note",
    "scope",
    "These checks see only how well it predicts these choices. They cannot show that the weights "
    "are causes, that a discount you gave is right, or that a what-if will hold.",
)


def of_linear_fit(review: Review[Any]) -> Iterator[Finding]:
    fit: LinearFit = review.fit
    yield from _of_weights(fit)
    yield from (Finding("caution", "world", f"In this world {text}.") for text in fit.caveats)
    if (forecast := review.forecast) is None:
        text = "Its predictions were not checked. Give demonstrations (--demos), best of all"
        yield Finding("unchecked", "baseline", f"{text} some that it was not fitted to.")
        return
    # Fitting flatters a score by at most about this share, as in Akaike's criterion.
    flattery = 2 * len(fit.theta) / fit.decisions if review.in_sample else 0
    if flattery > 2 / _DECISIONS_PER_WEIGHT:
        text = f"{AS_FITTED} With so many weights that flatters it, so check it on others."
        yield Finding("unchecked", "held out", text)
    elif review.in_sample:
        yield Finding(
            "note", "held out", f"{AS_FITTED} With so few weights that hardly flatters it."
        )
    elif fit.diagnostics:
        yield UNRECOGNISED
    yield from of_predictions(forecast, review.scores["zero_probability"], flattery)
    yield from _of_features(forecast)
    yield _UNSEEN


def _of_weights(fit: LinearFit) -> Iterator[Finding]:
    if (found := fit.diagnostics) is None:
        yield Finding("note", "convergence", "Its weights were given, not learned.")
        return
    if not fit.converged:
        yield Finding("fail", "convergence", f"It did not converge: {fit.message}.")
    elif fit.message == Stop.FINISHED.value:
        yield Finding("caution", "convergence", f"It {fit.message}.")
    else:
        yield Finding("pass", "convergence", "The search for the best weights converged.")
    data = (
        f"{counted(len(fit.theta), 'weight')} from {counted(fit.decisions, 'decision')} in "
        f"{counted(found.episodes, 'episode')}"
    )
    borrowed = fit.borrowing.weights if fit.borrowing else None
    more = 1 + (0 if borrowed is None else float(borrowed.sum()) / found.episodes)
    if more > 1:
        data += ", and from unlabeled episodes"
    if more * fit.decisions < _DECISIONS_PER_WEIGHT * len(fit.theta):
        text = f"under {_DECISIONS_PER_WEIGHT} decisions a weight, the weights are rough"
        yield Finding("caution", "data", f"It learned {data}. With {text}.")
    elif more * found.episodes < _FEW_EPISODES:
        yield Finding("caution", "data", f"It learned {data}. So few episodes may not be typical.")
    else:
        yield Finding("pass", "data", f"It learned {data}.")
    for entry in found.unlearnable:
        if entry.kind == "constant":
            text = "Adding a constant to every reward changes no choice, so read only differences."
            yield Finding("note", "weights", text)
        else:
            yield Finding("caution", "weights", f"Some weights cannot be learned; {entry}.")
    if found.unbounded:
        text = "The data only rule actions out, so the prior set the size of"
        yield Finding("caution", "weights", f"{text} {listing(found.unbounded)}.")
    if len(found.with_errors) == len(fit.theta) and all(
        low <= 0 <= high for low, high in fit.intervals().values()
    ):
        yield Finding("caution", "weights", "No weight is clearly different from 0.")
    if found.moved_by_discount:
        yield Finding("caution", "weights", discount_warning(found.moved_by_discount))
    yield _of_heterogeneity(found.heterogeneity)
    for note in found.notes:
        yield Finding("caution" if "close to diverging" in note else "note", "weights", note)


def _of_heterogeneity(test: Heterogeneity | None) -> Finding:
    if test is None:
        text = "Whether people or episodes differ was not tested. That needs several with more than"
        return Finding("note", "heterogeneity", f"{text} one decision, and standard errors.")
    if not test.is_clear:
        return Finding("pass", "heterogeneity", str(test))
    if test.ratio < _OVERDISPERSED:
        return Finding("note", "heterogeneity", str(test))
    level: Level = "caution" if test.mean_ratio < _OVERDISPERSED else "fail"
    return Finding(level, "heterogeneity", str(test))


def of_predictions(forecast: Forecast, ruled_out: float, flattery: float = 0) -> Iterator[Finding]:
    if len(forecast.losses) < _LEAST_DECISIONS:
        text = f"It was checked on only {counted(len(forecast.losses), 'decision')}."
        yield Finding("unchecked", "sample", text)
    yield _of_rivals(forecast, flattery)
    yield _of_calibration(forecast.calibration)
    if ruled_out:
        level = graded(ruled_out, 0.01, 0.1)
        text = f"It calls {percent(ruled_out)} of the demonstrated decisions impossible."
        yield Finding("note" if level == "pass" else level, "zero probability", text)


def _of_rivals(forecast: Forecast, flattery: float) -> Finding:
    name = forecast.best_rival
    own, rival = forecast.losses, forecast.rivals[name]
    errors = f"its error is {forecast.mean(own):.3g} against {forecast.mean(rival):.3g}"
    gains = rival - own * (1 + flattery)
    if forecast.is_clear(gains):
        return Finding("pass", "baseline", f"It predicts decisions better than {name}: {errors}.")
    if forecast.mean(gains) > _WORTH_NOTING * forecast.mean(rival):
        text = f"It predicts decisions better than {name}, but that could be luck: {errors}."
        return Finding("unchecked", "baseline", text)
    how = "worse" if forecast.is_clear(own - rival) else "no better"
    if forecast.mean(own) < forecast.mean(rival):
        name += ", allowing for luck and fitting"
    return Finding("fail", "baseline", f"It predicts decisions {how} than {name}: {errors}.")


def _of_calibration(found: Calibration) -> Finding:
    if found.miss < -0.1:
        text = "Its actions are more scattered than its errors call for, which is the safe side."
        return Finding("note", "calibration", text)
    level = graded(found.miss, *((0.1, 0.4) if found.is_of_intervals else (0.05, 0.15)))
    if level == "pass" and found.rare_miss > 0.2:  # such as replacing an engine, which is the point
        level = "caution"
        text = (
            "Its probabilities of rare choices are off: they are out by at least "
            f"{percent(found.rare_miss)} on how often those are made."
        )
    elif level == "pass":
        text = "Its probabilities hold: things happen about as often as it says."
    elif found.is_of_intervals:
        worst = np.argmax(found.stated - found.observed)
        text = (
            f"It is too sure of itself: a range that should hold {percent(found.stated[worst])} "
            f"of the demonstrated actions holds {percent(found.observed[worst])}."
        )
    else:
        text = f"Its probabilities are off: they misplace {percent(found.miss)} of the decisions."
    return Finding(level, "calibration", text)


def _of_features(forecast: Forecast) -> Iterator[Finding]:
    """Surprises that recur in other episodes show a pattern that the reward cannot express."""
    assert forecast.missed is not None
    found = forecast.mean(forecast.rivals[forecast.best_rival] - forecast.losses)
    if found <= 0:
        return
    missed, noise = max(forecast.mean(forecast.missed), 0), forecast.noise(forecast.missed)
    share = missed / (missed + found)
    level = graded(share, 0.25, 0.5)
    text = f"It explains about {percent(1 - share)} of the pattern in the choices."
    if missed > noise:
        if level != "pass":
            text += " Features are missing or wrong, or it had too little data."
        yield Finding(level, "features", text)
    elif missed + noise > found:
        text = "There are too few decisions to tell whether it misses most of the pattern in them."
        yield Finding("unchecked", "features", text)
    else:
        text = "There is no clear pattern in the choices that it misses."
        yield Finding("pass", "features", text)
