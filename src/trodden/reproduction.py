"""A paper's experiment from end to end: its runs, tables and figures."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import Any

from trodden._core.errors import InputError, check_choice, check_whole
from trodden._core.files import PathLike, claim, replacing
from trodden._core.progress import task
from trodden.experiments.study import FILES, Study, run_study
from trodden.report.page import write_page

NAMES = ("multi-goal", "messi", "mujoco")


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
    **options: Any,
) -> Reproduction:
    """Runs a study, and writes runs.csv, curves.csv, report.html and overview.png into a folder.

    Args:
        name: "multi-goal", "messi" or "mujoco".
        folder: An earlier study's files there are replaced, and no others. For mujoco its
            finished runs are kept and not repeated.
        quick: Fewer settings, and shorter runs.
        seeds: Some, or how many from 0. Default: 5, 50 or 3 by the study; 2 if quick.
        methods: Your own, by name. Each has `fit(demonstrations, env, seed=...)`, which returns a
            fit or a function from an observation to an action; or for messi
            `fit(demonstrations, mdp, unlabeled=..., seed=...)`, which returns an `ExactFit`.
        baselines: Whether to run the study's methods beside your own.
        options: For mujoco: `experts`, a folder; lists of `tasks`, of numbers of `demonstrations`
            and of the `only` methods to run; and the `steps` that each takes.
    """
    check_choice("the study's name", name, NAMES)
    module = name.replace("-", "_")  # imported only now, since one of them needs JAX
    experiment = import_module(f"trodden.experiments.{module}")
    report = import_module(f"trodden.report.studies.{module}")
    seeds = (2 if quick else experiment.SEEDS) if seeds is None else seeds
    listed = seeds if isinstance(seeds, Iterable) else range(check_whole("seeds", seeds, 1))
    numbers = list(dict.fromkeys(check_whole("each seed", seed, 0) for seed in listed))
    if not isinstance(own := methods or {}, Mapping):
        raise InputError("methods must be a dict from names to methods")
    for label, method in own.items():
        if (baselines and label in experiment.methods(quick)) or not hasattr(method, "fit"):
            raise InputError(f"the method {label!r} needs a name of its own, and a method fit")
    if not ((own or baselines) and numbers):
        raise InputError("a study needs at least one method and one seed")
    takes = signature(experiment.jobs).parameters
    if unknown := [option for option in options if option not in takes]:
        raise InputError(f"{unknown[0]} does not apply to the {name} study")
    # Absolute, since a reused process may be in another working folder.
    options |= {"folder": Path(folder).absolute()} if "folder" in takes else {}
    jobs = experiment.jobs(own, numbers, baselines, quick, **options)
    page, picture = Path(folder, "report.html"), Path(folder, "overview.png")
    claim(page.parent, [*FILES, page.name, picture.name])
    for earlier in (page, picture):  # which the new tables would not match
        earlier.unlink(missing_ok=True)
    study = run_study(jobs, page.parent, getattr(experiment, "IDENTITY", ()))
    with task("Drawing"):
        write_page(page, experiment.TITLE, report.sections(study, list(own)))
        with replacing(picture) as draft:
            report.overview(study, list(own)).savefig(draft, format="png", dpi=90)
    return Reproduction(study, report.table(study), page)
