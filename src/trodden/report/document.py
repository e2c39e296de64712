"""The report on one or several models, section by section."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from trodden._core.errors import InputError, listing
from trodden._core.files import PAGE, PathLike, check_writable
from trodden._core.progress import task
from trodden.exact.routes.fit import RouteFit
from trodden.exact.weights import LinearFit
from trodden.loading import as_fit
from trodden.model.registry import name_of
from trodden.report import panels, tables
from trodden.report.charts import MOST_ROWS
from trodden.report.opening import review
from trodden.report.page import SIZE, Panel, Section, write_page
from trodden.report.reviews import Review
from trodden.report.style import shortened


@dataclass(frozen=True)
class Report:
    page: Path
    reviews: Mapping[str, Review[Any]]  # by the model's name

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        models = {
            name: found.verdict.to_dict() | {"scores": found.scores}
            for name, found in self.reviews.items()
        }
        return {"report": str(self.page), "models": models}


def write_report(
    path: PathLike,
    models: Any,
    demos: Any = None,
    nodes: Any = None,
    *,
    env: Any = None,
    repair: bool = False,
    seed: int = 0,
) -> Report:
    """Write one self-contained HTML page: whether to trust each model, and what it learned.

    Args:
        path: The page.
        models: A fit or the path of a model file, a list of those, or a dict of them by name.
        demos: Demonstrations to check against, best of all some that were not fitted to.
        nodes: For exact models, a table of `state`, `x` and `y` by which to draw maps.
        env: Where to run neural models. Default: where each was trained, if that is registered.
        repair: Mend trips on a graph, as in fitting.
        seed: For runs and samples.
    """
    check_writable(path, PAGE)
    fits = _named(models)
    linear = [isinstance(fit, LinearFit) for fit in fits.values()]
    if nodes is not None and not any(linear):
        raise InputError("nodes apply only to exact models")
    if env is not None and all(linear):
        raise InputError("env applies only to neural models; an exact one holds its own world")
    if repair and not any(isinstance(fit, RouteFit) for fit in fits.values()):
        raise InputError("repair applies only to trips on a graph")
    reviews = {}
    for name, fit in fits.items():
        try:
            with task("Checking"):
                reviews[name] = review(fit, demos, nodes, env=env, repair=repair, seed=seed)
                reviews[name].verdict  # noqa: B018 - so that an error can name its model
        except InputError as error:
            raise InputError(f"{name}: {error}" if len(fits) > 1 else error) from error
    with task("Drawing"):
        sections = [
            replace(found, in_pairs=len(reviews) % 2 == len(found.panels) % 2 == 0)
            for found in _sections(reviews)
            if not found.is_empty
        ]
        write_page(path, f"Report on {listing(reviews, 4)}", sections)
    return Report(Path(path), reviews)


def _named(models: Any) -> dict[str, Any]:
    if isinstance(models, Mapping):
        given = list(models.items())
    else:
        listed = models if isinstance(models, list | tuple) else [models]
        given = [(None, model) for model in listed]
    fits: dict[str, Any] = {}
    for name, model in given:
        fit = as_fit(model)
        if name is None:
            name = Path(model).stem if isinstance(model, str | os.PathLike) else name_of(fit.method)
        name = shortened(name, 60)
        while name in fits:
            name = f"{name} ({len(fits) + 1})"
        fits[name] = fit
    if not fits:
        raise InputError("a report needs at least one model")
    return fits


def _sections(reviews: tables.Reviews) -> Iterator[Section]:
    several, each = len(reviews) > 1, reviews.values()

    def titled(name: str, separator: str, text: str) -> str:
        return f"{name}{separator}{text}" if several else text

    def drawn(*figures: Callable[[Review[Any]], Panel | None]) -> list[Panel]:
        """The models' versions of a figure come side by side."""
        return [
            replace(panel, caption=titled(name, ": ", panel.caption), size=panel.size or SIZE)
            for figure in figures
            for name, found in reviews.items()
            if (panel := figure(found))
        ]

    verdicts = {name: found.verdict for name, found in reviews.items()}
    question = "Can they be trusted?" if several else "Can it be trusted?"
    yield Section(question, "", verdicts=verdicts)
    scores = tables.scores(reviews)
    if several:
        yield Section("Side by side", "", table=scores)
    text = "What a unit of each feature adds to the reward, ± half of any 95% interval."
    if any(map(_has_many_weights, each)):
        text += " These are the highest and the lowest."
    yield Section("Weights", text, drawn(panels.weights), tables.weights(reviews))
    text = ""
    if any(isinstance(found.fit, LinearFit) and found.positions is None for found in each):
        text = "If the states are places, a table of state, x and y (--nodes) adds maps."
    yield Section("What it learned", text, drawn(panels.reward, panels.policy, panels.modes))
    demonstrated = [panel for found in each if (panel := panels.visits(found, demonstrated=True))]
    learned = drawn(panels.visits, panels.behaviour, panels.actions)
    yield Section("Learned against demonstrated", "", demonstrated[:1] + learned)
    shown = drawn(panels.baselines, panels.calibration)
    yield Section("Predictions", "", shown, scores if shown and not several else ())
    yield Section(
        "Unlabeled episodes",
        "The table has the most and the least trusted. fit --episode-weights writes them all.",
        drawn(panels.trust),
        tables.trust(reviews),
    )
    measures = dict.fromkeys(name for found in each for name in panels.measures(found))
    yield Section("Training", "", drawn(*(partial(_curve, measure=name) for name in measures)))
    summaries = [titled(name, "\n\n", found.fit.summary()) for name, found in reviews.items()]
    yield Section("Details", "What the fit command prints.", listings=summaries)


def _has_many_weights(found: Review[Any]) -> bool:
    return isinstance(found.fit, LinearFit) and len(found.fit.theta) > MOST_ROWS


def _curve(found: Review[Any], measure: str) -> Panel | None:
    return panels.training(found, measure) if measure in panels.measures(found) else None
