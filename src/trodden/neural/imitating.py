"""Setting an adversarial fit up: its endings, simulators and warm start, or its checkpoint."""

from dataclasses import replace
from typing import Any

import numpy as np

from trodden._core.files import PathLike
from trodden.data.making import env_name
from trodden.envs.endings import Endings, ending_rates, horizon, terminations
from trodden.model.registry import name_of
from trodden.neural.checkpoints import earlier_work, fingerprint
from trodden.neural.cloning import clone
from trodden.neural.fit import NeuralFit
from trodden.neural.loop import Loop
from trodden.neural.preparing import Material
from trodden.neural.training import Run, Training
from trodden.neural.workers import collector

_WARM_START_UPDATES = 10_000


def imitate(material: Material, run: Run, resume: bool | PathLike) -> NeuralFit:
    method, pairs, start, random = material.method, material.shown.pairs, material.start, run.random
    is_kept = run.checkpoint or resume
    prints = fingerprint(method, run.seed, material.shown, run.env) if is_kept else {}
    earlier = earlier_work(run.checkpoint, resume, prints)
    if earlier and earlier.training is None:
        return earlier.fit
    # Each file has its own way with flags.
    by_source = [terminations(source, run.env, method.ends, random) for source in material.sources]
    ended = np.concatenate(by_source)
    endings = Endings(ended, ending_rates(pairs, ended, run.env, random))
    shown = replace(material.shown, endings=endings)
    lookahead = float(np.clip(pairs.demos.true_lengths.mean() / 5, 10, 100))
    discount = 1 - 1 / lookahead if method.discount is None else method.discount
    recipe, schedule = method.recipe(start.head), method.schedule(pairs.acted, discount)
    limit = horizon(pairs, run.env, ended, random)
    with collector(
        run.source, run.env, start, recipe.learner.copies, limit, method.steps, run.workers
    ) as copies:
        errors: dict[str, float] = {}
        if earlier:
            start = earlier.start
        elif schedule.warm:
            cloned = clone(shown, material.held, _WARM_START_UPDATES, random)
            start, errors = cloned.policy, cloned.errors
        loop = Loop(recipe, schedule, start, shown, copies, random)
        terms = tuple(term.start(shown, method.widths, random) for term in recipe.terms)
        progress = loop.begin(method.widths, terms)
        if earlier:
            return Training(loop, earlier.fit, run).finish(earlier.progress(progress, loop))
        outline = _outline(material, run, errors, int(by_source[0].sum()), prints)
        return Training(loop, outline, run).finish(progress)


def _outline(
    material: Material, run: Run, errors: dict[str, float], terminated: int, prints: Any
) -> NeuralFit:
    facts = {"terminated": terminated, "learner": name_of(material.method.learner)}
    return NeuralFit(
        method=material.method,
        policy=material.start,
        converged=False,
        message="",
        seconds=0.0,
        seed=run.seed,
        steps=0,
        env=env_name(run.env),
        env_is_plain=isinstance(run.source, str),
        facts=material.facts(errors) | facts,
        fingerprint=prints,
        borrowing=material.borrowing,
    )
