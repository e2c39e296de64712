"""The result of a comparison: each method's means, their intervals, and how far it trails."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, totals_by
from trodden._core.errors import printable
from trodden._core.tables import aligned
from trodden._core.uncertain import half_interval

# Each one's heading and format. The first two, in turn, are what methods are ranked by.
MEASURES = {
    "brier": ("Brier", ".4f"),
    "energy": ("Energy score", ".4g"),
    "action_error": ("Action error", ".4g"),
    "log_likelihood": ("Log-likelihood", ".4f"),
    "accuracy": ("Accuracy", ".3f"),
    "zero_probability": ("Ruled out", ".3f"),
    "overlap": ("Overlap", ".3f"),
    "return": ("Return", ".5g"),
    "seconds": ("Seconds", ".2f"),
}


@dataclass(frozen=True, repr=False)
class Comparison:
    """`runs` has a row for each method and seed, ready for `pandas.DataFrame`."""

    runs: list[dict[str, Any]]

    @property
    def methods(self) -> list[str]:
        """The best first."""
        names = dict.fromkeys(run["method"] for run in self.runs)
        return sorted(names, key=lambda name: float(self._by_fold(name, self.ranked_by).mean()))

    @cached_property
    def ranked_by(self) -> str:
        """The held-out Brier score or, for actions that are real numbers, the energy score."""
        return "energy" if np.isnan([run["brier"] for run in self.runs]).any() else "brier"

    def _by_fold(self, method: str, measure: str) -> Floats:
        """Seeds that held out the same episodes are one piece of evidence."""
        folds, values = np.array(
            [(r["fold"], r[measure]) for r in self.runs if r["method"] == method]
        ).T
        return totals_by(folds.astype(int), values, 0) / np.bincount(folds.astype(int))

    @cached_property
    def scores(self) -> dict[str, dict[str, dict[str, float]]]:
        """By method and measure: the `mean`, and the `low` and `high` ends of its 95% interval.

        "behind" is the gap to the best method in the ranking measure, on the same episodes.
        """
        best = self._by_fold(self.methods[0], self.ranked_by)
        found = {}
        for method in self.methods:
            values = {measure: self._by_fold(method, measure) for measure in MEASURES}
            values["behind"] = values[self.ranked_by] - best
            found[method] = {n: _interval(v) for n, v in values.items() if not np.isnan(v).all()}
        return found

    def table(self) -> list[dict[str, str]]:
        """For people. A measure that says nothing about these methods is left out."""
        shown = {self.ranked_by: MEASURES[self.ranked_by]}
        shown |= {"behind": ("Behind the best", shown[self.ranked_by][1])} | MEASURES
        shown = {
            measure: look
            for measure, look in shown.items()
            if any(found.get(measure, {}).get("mean") for found in self.scores.values())
            if measure != "action_error" or self.ranked_by == "energy"
        }
        return [
            {"Method": method}
            | {head: _cell(found.get(m), form, m != "seconds") for m, (head, form) in shown.items()}
            for method, found in self.scores.items()
        ]

    def notes(self) -> list[str]:
        best, *others = self.methods
        folds, name = len({run["fold"] for run in self.runs}), MEASURES[self.ranked_by][0]
        close = [other for other in others if not self.scores[other]["behind"]["low"] > 0]
        notes = [
            f"Means per held-out decision, with 95% intervals over {folds} held-out parts."
            if folds > 1
            else "Means per held-out decision; intervals need at least two seeds."
        ]
        if others and folds > 1:
            verdict = f"but not clearly below {', '.join(close)}" if close else "clearly"
            notes.append(f"{name} (lower is better): {best} is lowest, {verdict}.")
        if "return" in self.scores[best]:
            notes.append("Returns are the environment's own, and play no part in the ranking.")
        failed = [f"{r['method']} (seed {r['seed']})" for r in self.runs if not r["converged"]]
        return notes + [f"Not converged: {', '.join(failed)}."] * bool(failed)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        ranking = {"best": self.methods[0], "ranked_by": self.ranked_by}
        return ranking | {"methods": self.scores, "runs": self.runs}

    def __repr__(self) -> str:
        return printable("\n".join([aligned(self.table()), "", *self.notes()]))

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _interval(values: Floats) -> dict[str, float]:
    mean = float(values.mean())
    reach = float(half_interval(values)) if len(values) > 1 and np.isfinite(mean) else np.nan
    return {"mean": mean, "low": mean - reach, "high": mean + reach}


def _cell(found: dict[str, float] | None, form: str, with_interval: bool) -> str:
    if found is None:
        return ""
    reach = found["high"] - found["mean"]
    short = ".2g" if form.endswith("g") else form
    return f"{found['mean']:{form}}" + (
        f" ± {reach:{short}}" if with_interval and reach > 0 else ""
    )
