"""Running methods over seeds, and keeping each result as it comes."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.sweeps import forget, sweep
from trodden.data.writing import write_rows

Row = dict[str, Any]
Jobs = Mapping[str, Callable[[], dict[str, list[Row]]]]  # by key; each gives a study's fields
FILES = ("runs.csv", "curves.csv")
_REWRITE_EVERY = 5.0  # seconds


@dataclass(frozen=True)
class Study:
    """Rows that each have a `method` and a `seed`. `curves` has the points of the figures."""

    runs: list[Row] = field(default_factory=list)
    curves: list[Row] = field(default_factory=list)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(row["method"] for row in self.runs))

    def where(self, table: Literal["runs", "curves"], **values: Any) -> list[Row]:
        wanted = itemgetter(*values)
        return [row for row in getattr(self, table) if wanted(row) == wanted(values)]

    def finals(self, method: str, measure: str) -> Floats:
        """One per seed."""
        return np.array([row[measure] for row in self.where("runs", method=method)])

    def curve(self, method: str, measure: str) -> tuple[Floats, Floats]:
        """The steps that every seed has, and the measure by seed and step."""
        seeds: dict[int, dict[int, float]] = {}
        for row in self.where("curves", method=method):
            seeds.setdefault(row["seed"], {})[row["steps"]] = row[measure]
        steps = sorted(set.intersection(*map(set, seeds.values()))) if seeds else []
        values = [[by_step[step] for step in steps] for by_step in seeds.values()]
        return np.array(steps), np.array(values)


def run_study(jobs: Jobs, folder: Path, identity: Sequence[str] = ()) -> Study:
    """The folder's tables are rewritten as runs come in, always in the order of the jobs.

    With an `identity`, runs are kept for good, and of those that agree in all its columns the
    first counts. Otherwise they are kept only until the study is whole.
    """
    found: dict[str, Any] = {}
    written = 0.0
    try:
        for key, part in sweep(jobs, folder / "runs"):
            found[key] = part
            if time.monotonic() - written > _REWRITE_EVERY:
                _gathered(jobs, found, identity, folder)
                written = time.monotonic()
    finally:
        study = _gathered(jobs, found, identity, folder)
    if not identity:
        forget(jobs, folder / "runs")
    return study


def _gathered(jobs: Jobs, found: dict[str, Any], identity: Sequence[str], folder: Path) -> Study:
    study = Study()
    for part in (Study(**found[key]) for key in jobs if key in found):
        for row in part.runs:
            if not (identity and study.where("runs", **{name: row[name] for name in identity})):
                study.runs.append(row)
        study.curves.extend(part.curves)
    for file, rows in zip(FILES, (study.runs, study.curves), strict=True):
        write_rows(folder / file, rows, ("method", "seed"))
    return study
