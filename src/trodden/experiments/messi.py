"""The studies of the MESSI paper, beside a tuned ridge, MESSI solved to the end, and our method.

Each seed has one labelled episode. True rewards serve only to score a finished fit.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

from trodden._core.parallel import serial_blas
from trodden._core.seeds import generator
from trodden._core.sweeps import key_of, settings_text
from trodden.data.demonstrations import Demonstrations
from trodden.exact import MESSI, SSIRL, CausalIRL, EtaEM, ExactFit
from trodden.experiments.study import Jobs, Row, Study
from trodden.tasks import BlockGrid, Highway, Pit
from trodden.tasks.tabular import MIXES, Pile, TabularTask

TASKS: dict[str, Callable[[int], TabularTask]] = {
    "highway": lambda seed: Highway(),
    "grid world": BlockGrid,
    "pit": lambda seed: Pit(),
}
TITLE, SEEDS = "The MESSI study", 50
UNLABELED, NU, NO_MIX = 20, 0.5, "none"
OURS, PUBLISHED, CONVERGED = "ours", "MESSI as published", "MESSI converged"
UNRIDGED, WEAK = "MESSI with a weak ridge", 0.01
ALONE, ORACLE, RIDGE = "expert only", "every label known", "tuned ridge"
MAXENT, MESSIMAX, POOLED, RBF = "MaxEnt", "MESSIMAX", "all as expert", "MESSI with an RBF"
SWEEPS: dict[str, tuple[float, ...]] = {
    "ridge": (0.001, WEAK, 0.1, 0.3, 1, 3, 10),
    "lambda0": (0.05, 0.5, 5, 50, 500),
    "converged lambda0": (1e-3, 0.01, 0.1, 1, 10),
    "weak-ridge lambda0": (1e-5, 1e-4, 1e-3, 0.01, 0.1, 1),
    "eta": (1, 5, 10, 20, 50),
    "nu": (0, 0.15, 0.3, 0.5, 0.75, 1),
    "u": (1, 5, 20, 50, 100),
    "theta_max": (1, 3, 10, 50, 500),
}


@dataclass(frozen=True)
class Trial:
    """One task and seed."""

    name: str
    seed: int

    @cached_property
    def _seeds(self) -> list[int]:
        return list(map(int, generator(self.seed).integers(2**31, size=4)))

    @cached_property
    def task(self) -> TabularTask:
        return TASKS[self.name](self._seeds[0])

    @cached_property
    def labelled(self) -> Demonstrations:
        return self.task.demonstrate(1, seed=self._seeds[1])

    def pile(self, mix: str, u: int = UNLABELED, nu: float = NU) -> Pile:
        return self.task.pile(mix, u, nu=nu, seed=self._seeds[2])

    def fit(self, method: Any, mix: str = NO_MIX, u: int = UNLABELED, nu: float = NU) -> ExactFit:
        unlabeled = None if mix == NO_MIX else self.pile(mix, u, nu).episodes
        return self._fit(method, self.labelled, unlabeled=unlabeled)

    def told(self, method: Any, pile: Pile, *, truth: bool = True) -> ExactFit:
        """Fitted as if the expert's episodes were labelled or, without `truth`, all of them."""
        chosen = (pile.behaviours == "expert") | (not truth)
        more = [pile.episodes.take(chosen)] if chosen.any() else []
        return self._fit(method, Demonstrations.join([self.labelled, *more]))

    def _fit(self, method: Any, demos: Demonstrations, **options: Any) -> ExactFit:
        fit: ExactFit = method.fit(demos, self.task.mdp(), seed=self._seeds[3], **options)
        return fit


def methods(quick: bool) -> tuple[str, ...]:
    """The names that are taken."""
    references = ALONE, ORACLE, RIDGE, MAXENT, POOLED, "EM", "SSIRL"
    return OURS, PUBLISHED, CONVERGED, UNRIDGED, MESSIMAX, RBF, *references


def jobs(own: Mapping[str, Any], seeds: Sequence[int], baselines: bool, quick: bool) -> Jobs:
    trials = [Trial(name, seed) for seed in seeds for name in TASKS]
    asked = TITLE, {name: settings_text(own[name]) for name in own}, baselines, quick
    return {
        key_of(asked, trial.name, trial.seed): partial(_run, trial, own, baselines, quick)
        for trial in trials
    }


def _run(trial: Trial, own: Mapping[str, Any], baselines: bool, quick: bool) -> dict[str, Any]:
    """`runs` has each method at the default settings, and `curves` the sweeps."""
    study, key = Study(), {"task": trial.name, "seed": trial.seed}
    fit = cache(trial.fit)

    def measured(result: ExactFit) -> Row:
        return trial.task.measures(result.policy.plan.probabilities)

    with serial_blas():
        found = [(name, mix, trial.fit(own[name], mix)) for name in own for mix in MIXES]
        for method, mix, result in [*(_defaults(trial, fit) if baselines else ()), *found]:
            row = key | {"method": method, "mix": mix}
            study.runs.append(row | {**measured(result), "seconds": result.seconds})
            study.curves.extend(row | point for point in _by_iteration(trial, method, mix, result))
        for sweep, value, method, mix, result in _sweeps(trial, fit, quick) if baselines else ():
            point = {"sweep": sweep, "value": value, **measured(result)}
            study.curves.append(key | {"method": method, "mix": mix} | point)
    return vars(study)


def _published(trial: Trial) -> MESSI:
    similarity, bandwidth = trial.task.similarity
    return MESSI(as_published=True, similarity=similarity, bandwidth=bandwidth, lambda0=0.05)


def _converged(trial: Trial) -> MESSI:
    return MESSI(similarity=trial.task.similarity[0], errors="none")


def _defaults(trial: Trial, fit: Callable[..., ExactFit]) -> Iterator[tuple[str, str, ExactFit]]:
    published, causal = _published(trial), CausalIRL(errors="none")
    maxent, pile = replace(published, lambda0=0), trial.pile("mu1")
    yield ALONE, NO_MIX, fit(causal)
    yield ORACLE, NO_MIX, trial.told(causal, pile)  # mu1 and mu2 hold the same expert episodes
    yield MAXENT, NO_MIX, fit(maxent)
    yield MESSIMAX, NO_MIX, fit(published, "expert")
    yield POOLED, "mu1", trial.told(maxent, pile, truth=False)
    yield "SSIRL", "mu1", fit(SSIRL(), "mu1")
    if trial.task.similarity[0] == "turns":
        yield RBF, "mu1", fit(replace(published, similarity="gaussian", bandwidth=5.0), "mu1")
    for mix in MIXES:
        yield PUBLISHED, mix, fit(published, mix)
        yield CONVERGED, mix, fit(_converged(trial), mix)
        yield OURS, mix, fit(causal, mix)


def _by_iteration(trial: Trial, method: str, mix: str, fit: ExactFit) -> Iterator[Row]:
    every = 1 if mix == "mu1" and method in (PUBLISHED, "SSIRL") else 10
    plan = None
    for done, theta in enumerate(fit.history.get("weights", ()), 1):
        if done == 1 or done % every == 0:
            plan = fit.policy.planner.plan(fit.mdp.features.times(theta / fit.policy.alpha), plan)
            yield {"sweep": "iterations", "value": done, **trial.task.measures(plan.probabilities)}


def _sweeps(
    trial: Trial, fit: Callable[..., ExactFit], quick: bool
) -> Iterator[tuple[str, float, str, str, ExactFit]]:
    published, causal = _published(trial), CausalIRL(errors="none")
    values: dict[str, Any] = {name: found[:: 2 if quick else 1] for name, found in SWEEPS.items()}
    for ridge in values["ridge"]:
        yield "ridge", ridge, RIDGE, NO_MIX, fit(replace(causal, ridge=ridge))
    for eta in values["eta"]:
        yield "eta", eta, "EM", "mu1", fit(EtaEM(eta=eta), "mu1")
    for mix in ("mu1", "mu2"):
        for size in values["lambda0"]:
            yield "lambda0", size, PUBLISHED, mix, fit(replace(published, lambda0=size), mix)
        for size in values["converged lambda0"]:
            converged = replace(_converged(trial), lambda0=size)
            yield "converged lambda0", size, CONVERGED, mix, fit(converged, mix)
    for mix in ("expert", *MIXES):  # where the penalty, and not the ridge, holds the weights back
        for size in values["weak-ridge lambda0"]:
            unridged = replace(_converged(trial), lambda0=size, ridge=WEAK)
            yield "weak-ridge lambda0", size, UNRIDGED, mix, fit(unridged, mix)
    if trial.name != "highway":  # where the paper has the other sweeps
        return
    for size in values["theta_max"]:
        capped = replace(published, theta_max=size)
        yield "theta_max", size, MAXENT, NO_MIX, fit(replace(capped, lambda0=0))
        yield from (("theta_max", size, PUBLISHED, mix, fit(capped, mix)) for mix in ("mu1", "mu3"))
    for name, method in ((PUBLISHED, published), (OURS, causal)):
        for nu in values["nu"]:
            yield from (("nu", nu, name, mix, fit(method, mix, nu=nu)) for mix in ("mu1", "mu2"))
        for u in values["u"]:
            yield from (("u", u, name, mix, fit(method, mix, u)) for mix in MIXES)
