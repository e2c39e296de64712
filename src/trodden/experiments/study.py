"""Running methods over seeds, and keeping each result as it comes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.parallel import process_map
from trodden._core.progress import task
from trodden.data.labels import Column
from trodden.data.writing import write_table

Row = dict[str, Any]
Trial = Callable[[Any, int], tuple[Row, list[Row]]]  # (method, seed) to its result and its curve
FILES = ("runs.csv", "curves.csv")


@dataclass(frozen=True)
class Study:
    """Rows that each have a `method` and a `seed`; those of `curves` also have `steps`."""

    runs: list[Row] = field(default_factory=list)
    curves: list[Row] = field(default_factory=list)

    @property
    def methods(self) -> list[str]:
        return list(dict.fromkeys(row["method"] for row in self.runs))

    def finals(self, method: str, measure: str) -> Floats:
        """One per seed."""
        return np.array([row[measure] for row in self.runs if row["method"] == method])

    def curve(self, method: str, measure: str) -> tuple[Floats, Floats]:
        """The steps that every seed has, and the measure by seed and step."""
        seeds: dict[int, dict[int, float]] = {}
        for row in self.curves:
            if row["method"] == method:
                seeds.setdefault(row["seed"], {})[row["steps"]] = row[measure]
        steps = sorted(set.intersection(*map(set, seeds.values()))) if seeds else []
        return np.array(steps), np.array(
            [[by_step[s] for s in steps] for by_step in seeds.values()]
        )


def run_study(
    trial: Trial, methods: Mapping[str, Any], seeds: Sequence[int], folder: Path
) -> Study:
    """On every core. The folder's tables are rewritten after each run."""
    jobs, study = [(name, seed) for name in methods for seed in seeds], Study()
    results = process_map(lambda job: trial(*job), [(methods[name], seed) for name, seed in jobs])
    with task("Running the study", len(jobs)) as advance:
        for (name, seed), (final, curve) in zip(jobs, results, strict=True):
            key = {"method": name, "seed": seed}
            study.runs.append(key | final)
            study.curves.extend(key | row for row in curve)
            for file, rows in zip(FILES, (study.runs, study.curves), strict=True):
                _write(folder / file, rows)
            advance(name)
    return study


def _write(path: Path, rows: list[Row]) -> None:
    names = rows[0] if rows else ("method", "seed")
    columns = {name: np.array([row[name] for row in rows]) for name in names}
    write_table(path, columns | {"method": Column.of(columns["method"])})
