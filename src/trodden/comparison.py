"""Several methods and seeds, scored on episodes that they were not fitted to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Ints, distinct
from trodden._core.cluster import Shared
from trodden._core.errors import InputError, check_whole
from trodden._core.files import PathLike, claim
from trodden._core.seeds import generator
from trodden._core.sweeps import forget, key_of, settings_text, sweep
from trodden.data.copies import episode_prints, first_copies, repeats_of
from trodden.data.demonstrations import Demonstrations, joined, read_unlabeled
from trodden.data.graph import Graph, as_graph, is_graph
from trodden.data.making import opened, time_limit
from trodden.data.mdp import MDP, as_mdp
from trodden.data.mdp_content import mdp_content
from trodden.data.toy_text import is_env
from trodden.data.writing import write_rows
from trodden.evaluation import evaluate
from trodden.exact.methods import Learning
from trodden.model.registry import name_of
from trodden.naming import named
from trodden.standings import MEASURES, Comparison

_LEAST_FOLDS, _MOST_SEEDS = 5, 1000


@dataclass(frozen=True, eq=False)
class _Contest:
    """What every run is given."""

    demos: Demonstrations[Any]
    unlabeled: Demonstrations[Any] | None
    folds: Ints  # of each episode
    world: MDP | Graph | None  # for the exact methods
    env: Any  # for the neural ones, and for returns
    episodes: int
    options: dict[str, Any] = field(default_factory=dict)

    def run(self, name: str, method: Any, seed: int) -> dict[str, Any]:
        fold = seed % (int(self.folds.max()) + 1)
        held = self.demos.take(self.folds == fold)
        given = self.options | {"seed": seed}
        given |= {"workers": 1} if "workers" in signature(method.fit).parameters else {}
        if self.unlabeled is not None:  # a pile of all logs often has the held-out episodes too
            kept: Bools = ~repeats_of(held, self.unlabeled)
            given |= {"unlabeled": self.unlabeled.take(kept)} if kept.any() else {}
        world = self.env if _is_neural(method) or self.world is None else self.world
        rest = self.demos.take(self.folds != fold)
        if world is None and _is_neural(method):  # with weight 0 they show only which labels exist
            weights = self.demos.weights * (self.folds != fold)[self.demos.episode_codes]
            rest = replace(self.demos, weights=weights)
        try:
            fit = method.fit(rest, world, **given)
            scores = evaluate(
                fit, held, env=self.env, episodes=self.episodes, seed=seed, **self.options
            )
        except InputError as error:
            raise InputError(f"{name}, seed {seed}: {error}") from error
        rows = held.decided | bool(held.edges)
        counts = None if _is_neural(method) else held.counts  # the exact scores count repeats
        weight = held.weights[rows].sum() / (rows if counts is None else counts[rows]).sum()
        scores["log_likelihood"] /= float(weight * scores["decisions"])
        scores |= {"return": scores.get("return_mean"), "seconds": fit.seconds}
        found = {name: np.nan if scores.get(name) is None else scores[name] for name in MEASURES}
        return {"method": name, "seed": seed, "fold": fold, "converged": fit.converged} | found


def compare(
    demonstrations: Any,
    world: Any = None,
    methods: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    seeds: int = 5,
    unlabeled: Any = None,
    cluster: str | None = None,
    repair: bool = False,
    env: Any = None,
    episodes: int = 20,
    folder: PathLike | None = None,
) -> Comparison:
    """Fit each method once for each seed, which also holds out its own part of the episodes.

    Args:
        demonstrations: Anything that `Demonstrations.read` takes.
        world: As for the methods' own `fit`: an MDP, a graph, an environment or nothing.
        methods: Names or methods, or a dict of them by your own names. Default: those that suit
            the data.
        seeds: How many. The episodes are dealt into that many parts, and at least five.
        unlabeled: More episodes for every method. Copies of held-out ones are kept from it.
        cluster: A column whose episodes are held out together, such as a driver.
        repair: For trips on a graph.
        env: An environment to score returns in, if the world is not one.
        episodes: How many each policy runs there.
        folder: For runs.csv. A comparison that was stopped goes on from what is there.
    """
    count, trips = check_whole("seeds", seeds, 1, _MOST_SEEDS), is_graph(world)
    if env is None and (is_env(world) or callable(world)):
        env = world
    listed = methods.values() if isinstance(methods, Mapping) else methods or ()
    cluster = cluster or next(filter(None, (getattr(m, "cluster", None) for m in listed)), None)
    tabular = trips or (world is not None and world is not env)
    demos = Demonstrations.read(demonstrations, cluster=cluster, discrete=tabular, trips=trips)
    pile = read_unlabeled(unlabeled, cluster, trips=trips, discrete=tabular)
    if env is not None:
        with opened(env) as made:
            demos, pile = demos.cut_at(time_limit(made)), pile and pile.cut_at(time_limit(made))
    if repair and not trips:
        raise InputError("repair applies only to trips on a graph")
    usual = usual_methods(demos, trips, env is not None, pile is not None)
    chosen = _by_name(usual if methods is None else methods, cluster)
    if trips:
        world = as_graph(world)
    elif not any(isinstance(method, Learning) for method in chosen.values()):
        world = world if tabular else None
    else:
        world = MDP.count(demos, unlabeled=pile) if world is None else as_mdp(world)
    options = {"repair": True} if repair else {}
    demos, folds = _dealt_repeats(demos, count) or (demos, _folds(demos, count))
    contest = _Contest(
        demos, pile, folds, world, env, check_whole("episodes", episodes, 1), options
    )
    return Comparison(_runs(contest, chosen, count, None if folder is None else Path(folder)))


def usual_methods(demos: Demonstrations[Any], trips: bool, env: bool, pile: bool) -> list[str]:
    if demos.are_discrete:
        return ["causal", "sparse"] + ["maxent"] * (not trips) + ["messi"] * pile
    return ["bc"] + ["mcteil", "gail"] * env


def _is_neural(method: Any) -> bool:
    return hasattr(method, "head")


def _by_name(methods: Sequence[Any] | Mapping[str, Any], cluster: str | None) -> dict[str, Any]:
    if isinstance(methods, str):
        methods = methods.split(",")
    if not isinstance(methods, Mapping):
        names = [method if isinstance(method, str) else name_of(method) for method in methods]
        if len(set(names)) < len(names):
            raise InputError("two methods have one name; give a dict, with a name for each")
        methods = dict(zip(names, methods, strict=True))
    found = {}
    for name, given in methods.items():
        method = named(given.strip()) if isinstance(given, str) else given
        if isinstance(method, type) or not hasattr(method, "fit"):
            raise InputError(f"{name!r} must be a method, such as CausalIRL(), or the name of one")
        if getattr(method, "errors", "none") is None and not getattr(method, "as_published", False):
            method = replace(method, errors="none")  # which no score needs
        if cluster and getattr(method, "cluster", cluster) is None:
            method = replace(method, cluster=cluster)
        found[str(name)] = method
    if not found:
        raise InputError("there are no methods to compare")
    return found


def _dealt_repeats(
    demos: Demonstrations[Any], seeds: int
) -> tuple[Demonstrations[Any], Ints] | None:
    """If counts repeat whole episodes: a share of each one's repeats for each fold, and which."""
    if demos.counts is None or demos.cluster:
        return None
    repeats, count = demos.counts[demos.offsets[:-1]], max(seeds, _LEAST_FOLDS)
    if (demos.counts != repeats[demos.episode_codes]).any() or repeats.max() < count:
        return None
    shares = generator(0).multinomial(repeats.astype(np.int64), np.full(count, 1 / count)).T
    parts = [
        replace(demos, counts=own, weights=demos.weights / np.maximum(demos.counts, 1) * own)
        for own in 1.0 * shares[:, demos.episode_codes]
    ]
    kept = shares.ravel() > 0
    folds = distinct(np.repeat(np.arange(count), len(demos))[kept])[1]
    return joined(parts).take(kept), folds


def _folds(demos: Demonstrations[Any], seeds: int) -> Ints:
    """Whole clusters, and copies together. An episode without a decision is in no fold."""
    from scipy.sparse.csgraph import connected_components

    each, units = np.arange(len(demos)), demos.episode_codes
    if demos.clusters is not None:
        units = demos.clusters.codes
    changes = np.flatnonzero(np.diff(units, prepend=-1) | np.diff(demos.episode_codes, prepend=-1))
    by_unit = demos.episode_codes[changes], len(demos) + units[changes]
    links = np.hstack([by_unit, (each, first_copies(demos))])
    graph = sparse.coo_array((np.ones(links.shape[1]), links), (links.max() + 1,) * 2)
    groups = connected_components(graph, directed=False)[1][each]
    decided = np.logical_or.reduceat(demos.decided | bool(demos.edges), demos.offsets[:-1])
    kinds, groups = distinct(groups[decided])
    if len(kinds) < 2:
        apart = f", that share no {demos.cluster}" if demos.cluster else ""
        raise InputError(
            f"{demos.origin.name}: to hold some out, there must be at least two episodes with "
            f"decisions that are not copies of each other{apart}"
        )
    folds = np.full(len(demos), -1)
    folds[decided] = generator(0).permutation(len(kinds))[groups] % max(seeds, _LEAST_FOLDS)
    return folds


def _runs(
    contest: _Contest, methods: dict[str, Any], seeds: int, folder: Path | None
) -> list[dict[str, Any]]:
    given = _key(contest) if folder else ""
    jobs = {
        key_of(given, name, settings_text(method), seed): partial(contest.run, name, method, seed)
        for seed in range(seeds)
        for name, method in methods.items()
    }
    if folder:
        claim(folder, ["runs.csv"])
    slow = any(map(_is_neural, methods.values()))
    local: Any = "processes" if slow else "timed"
    found = dict(sweep(jobs, folder and folder / "runs", local, Shared(contest)))
    runs = [found[key] for key in jobs]
    if folder:
        write_rows(folder / "runs.csv", runs)
        forget(jobs, folder / "runs")
    return runs


def _key(contest: _Contest) -> str:
    """Of all that the runs share, so that none is kept from other data."""
    world = contest.world
    sets = [demos for demos in (contest.demos, contest.unlabeled) if demos is not None]
    return key_of(
        [(episode_prints(demos), demos.steps, demos.weights, demos.endings) for demos in sets],
        mdp_content(world) if isinstance(world, MDP) else world and world.content(),
        (contest.folds, settings_text(contest.env), contest.episodes, contest.options),
    )
