"""Running methods over seeds, and keeping each result as it comes."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import call, itemgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError
from trodden._core.files import replacing
from trodden._core.parallel import process_map
from trodden._core.progress import task
from trodden.data.labels import Column
from trodden.data.writing import write_table

Row = dict[str, Any]
FILES = ("runs.csv", "curves.csv")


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


def kept(path: Path, job: Callable[[], Study]) -> Study:
    """A job's result from its file; or else by running it, which writes that file."""
    if not path.exists():
        found = job()
        with replacing(path) as draft:
            draft.write_text(json.dumps(vars(found)))
    return _read(path)


def kept_studies(folder: Path, pattern: str) -> dict[Path, Callable[[], Study]]:
    return {path: partial(_read, path) for path in sorted(folder.glob(f"{pattern}.json"))}


def _read(path: Path) -> Study:
    try:
        return Study(**json.loads(path.read_text()))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it to run it again") from error


def run_study(
    jobs: Sequence[Callable[[], Study]], folder: Path, identity: Sequence[str] = ()
) -> Study:
    """On every core. The folder's tables are rewritten after each job.

    Of runs that agree in all the columns of an `identity`, the first counts.
    """
    study = Study()
    with task("Running the study", len(jobs)) as advance:
        for part in process_map(call, jobs):
            for row in part.runs:
                if not (identity and study.where("runs", **{name: row[name] for name in identity})):
                    study.runs.append(row)
            study.curves.extend(part.curves)
            for file, rows in zip(FILES, (study.runs, study.curves), strict=True):
                _write(folder / file, rows)
            advance("")
    return study


def _write(path: Path, rows: list[Row]) -> None:
    names = rows[0] if rows else ("method", "seed")
    columns = {name: np.array([row[name] for row in rows]) for name in names}
    write_table(path, {k: Column.of(c) if c.dtype.kind == "U" else c for k, c in columns.items()})
