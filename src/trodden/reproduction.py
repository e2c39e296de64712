"""A paper's experiment from end to end: its runs, tables and figures."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trodden._core.errors import InputError, check_choice, check_whole
from trodden._core.files import PathLike, claim
from trodden._core.progress import task
from trodden.experiments import multi_goal
from trodden.experiments.study import FILES, Study, run_study
from trodden.report import multi_goal_study
from trodden.report.page import write_page

NAMES = ("multi-goal",)


@dataclass(frozen=True)
class Reproduction:
    study: Study
    table: list[dict[str, str]]  # a row for each method, for people
    page: Path


def reproduce(
    name: str,
    folder: PathLike,
    *,
    quick: bool = False,
    seeds: int | Iterable[int] | None = None,
    methods: Mapping[str, Any] | None = None,
    baselines: bool = True,
) -> Reproduction:
    """Runs a study, and writes runs.csv, curves.csv, report.html and overview.png into a folder.

    Args:
        name: "multi-goal".
        folder: An earlier study's files there are replaced, and no others.
        quick: One setting of each method, and shorter runs.
        seeds: Some, or how many from 0. Default: 5, or 2 if quick.
        methods: Your own, by name. Each has `fit(demonstrations, env, seed=...)`, which returns a
            fit or a function from an observation to an action.
        baselines: Whether to run the study's methods beside your own.
    """
    check_choice("the study's name", name, NAMES)
    seeds = (2 if quick else 5) if seeds is None else seeds
    listed = seeds if isinstance(seeds, Iterable) else range(check_whole("seeds", seeds, 1))
    numbers = list(dict.fromkeys(check_whole("each seed", seed, 0) for seed in listed))
    chosen = multi_goal.methods(quick) if baselines else {}
    if not isinstance(methods or {}, Mapping):
        raise InputError("methods must be a dict from names to methods")
    for own, method in (methods or {}).items():
        if own in chosen or not hasattr(method, "fit"):
            raise InputError(f"the method {own!r} needs a name of its own, and a method fit")
        chosen[own] = method
    if not (chosen and numbers):
        raise InputError("a study needs at least one method and one seed")
    page, picture = Path(folder, "report.html"), Path(folder, "overview.png")
    claim(page.parent, [*FILES, page.name, picture.name])
    for earlier in (page, picture):  # which the new tables would not match
        earlier.unlink(missing_ok=True)
    study, names = run_study(multi_goal.trial, chosen, numbers, page.parent), list(methods or ())
    with task("Drawing"):
        write_page(page, "The multi-goal study", multi_goal_study.sections(study, names))
        multi_goal_study.write_overview(picture, study, names)
    return Reproduction(study, multi_goal_study.table(study), page)
