"""The commands that use a model. Their docstrings are the help text."""

from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

from cyclopts import Parameter

import trodden
from trodden._core.errors import InputError
from trodden.cli import options
from trodden.cli.options import (
    Code,
    Columns,
    Deterministic,
    EditedGraph,
    Env,
    Json,
    NewWeights,
    Output,
    Repair,
    Scheduler,
    Terminal,
)
from trodden.cli.output import print_columns, print_facts, print_json, warn


@Parameter(name="*", group="On a graph")
@dataclass(frozen=True, kw_only=True)
class RouteOptions:
    to: str | None = None
    """The destination."""
    demand: Path | None = None
    """Table of origin, destination and trips."""
    start: str | None = None
    """With --to, the origin whose likeliest routes are listed."""
    routes: int | None = None
    """How many of those. Default: 5."""
    trip: tuple[str, ...] | None = None
    """The nodes of a trip so far, separated by commas. --demand gives the possible destinations."""
    graph: Path | None = None
    """An edited network, to which the learned weights are applied."""


_NO_ROUTES = RouteOptions()


def predict(
    model: Path,
    /,
    *,
    mdp: Path | None = None,
    features: Path | None = None,
    terminal: Terminal = (),
    weights: NewWeights = (),
    routes: RouteOptions = _NO_ROUTES,
    columns: Columns = (),
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Print the policy as CSV: state, action, probability and the state's value.

    On a graph, give --to for that table (the action is the next node), --demand for
    the flow on each edge, --to and --start for routes, or --trip for destinations.

    Args:
        model: A model file.
        mdp: Changed transitions, to which the learned reward is applied.
        features: Changed features, matched by name. Default: the model's own.
    """
    with trodden.show_progress(), trodden.using_scheduler(scheduler), options.using(columns):
        table, warnings = _predicted(model, mdp, features, terminal, weights, routes)
    for warning in warnings:
        warn(f"warning: {warning}")
    print_columns(table, warnings, json)


def sample(
    model: Path,
    /,
    *,
    episodes: int,
    output: Output,
    start: str | None = None,
    to: str | None = None,
    demand: Path | None = None,
    graph: EditedGraph = None,
    weights: NewWeights = (),
    length: int | None = None,
    env: Env = None,
    deterministic: Deterministic = False,
    code: Code = None,
    seed: int = 0,
    columns: Columns = (),
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Simulate demonstrations from a model.

    Args:
        model: A model file.
        episodes: How many.
        output: The file to write: .csv, .tsv, .parquet, .npz, or a Minari folder such as mine-v0.
        start: The first state. Default: where the demonstrations started, or anywhere.
        to: On a graph, the destination.
        demand: On a graph, a table of origin, destination and trips to draw from.
        length: The most decisions in an episode. Default: to its end, or as in the demonstrations.
        env: A Gymnasium id, for a neural model. Default: the one it was trained in.
        seed: The same seed gives the same episodes.
    """
    options.check_table_output(output, model, demand, graph, others=(".npz",))
    with trodden.show_progress(), trodden.using_scheduler(scheduler), options.using(columns):
        loaded = _on_graph(trodden.load(model), graph, weights)
        given = options.given(
            {"start": start, "env": env, "deterministic": deterministic or None, "code": code}
        )
        given |= options.given({"length": length, "to": to, "demand": demand})
        options.check_apply(given, signature(loaded.sample).parameters, str(model))
        demos = loaded.sample(episodes, seed=seed, **given)
    with trodden.show_progress():
        demos.save(output)
    (print_json if json else print_facts)(demos.totals())


def evaluate(
    model: Path,
    demos: Path | None = None,
    /,
    *,
    env: Env = None,
    episodes: int = 100,
    length: int | None = None,
    deterministic: Deterministic = False,
    code: Code = None,
    graph: EditedGraph = None,
    weights: NewWeights = (),
    repair: Repair = False,
    seed: int = 0,
    columns: Columns = (),
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Score a model on demonstrations, or by its return in an environment.

    Args:
        model: A model file.
        demos: A table or a data set of episodes.
        env: A Gymnasium id.
        episodes: How many to run in the environment.
        length: The most steps in one. Default: the environment's limit, or else at least 1,000.
        seed: For the environment and the policy's draws.
    """
    with trodden.show_progress(), trodden.using_scheduler(scheduler), options.using(columns):
        scores = trodden.evaluate(
            _on_graph(trodden.load(model), graph, weights),
            demos,
            env=env,
            episodes=episodes,
            length=length,
            seed=seed,
            deterministic=deterministic,
            code=code,
            repair=repair,
        )
    (print_json if json else print_facts)(scores)


def _predicted(
    model: Path,
    mdp: Path | None,
    features: Path | None,
    terminal: tuple[str, ...],
    weights: tuple[str, ...],
    asked: RouteOptions,
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Columns, and warnings."""
    fit = trodden.load(model)
    if hasattr(fit, "graph"):
        changes = options.given({"mdp": mdp, "features": features, "terminal": terminal})
        options.check_apply(changes, (), f"{model}, which is on a graph")
        fit = _on_graph(fit, asked.graph, weights)
        columns, warnings = _table(fit, asked)
        return columns, tuple(dict.fromkeys([*fit.caveats, *warnings]))
    options.check_apply(options.given(vars(asked)), (), f"{model}, which is not on a graph")
    if (mdp or features) and not hasattr(fit, "on"):
        raise InputError(f"{model} has a policy but no reward to apply to a changed world")
    if mdp or features:
        changed = fit.mdp.changed(mdp, features, terminal=options.items(terminal))
        fit = fit.on(changed, options.named_numbers(weights))
    elif weights:
        raise InputError("--weights is for the new columns of --features")
    elif terminal:
        raise InputError("--terminal describes changed transitions, so it needs --mdp")
    return fit.policy.columns(), getattr(fit, "caveats", ())


def _on_graph(fit: Any, graph: Path | None, weights: tuple[str, ...]) -> Any:
    if graph and not hasattr(fit, "graph"):
        raise InputError("--graph applies only to a model that is on a graph")
    if weights and not graph:
        raise InputError("--weights is for the new columns of --graph")
    return fit.on(graph, options.named_numbers(weights)) if graph else fit


def _table(fit: Any, asked: RouteOptions) -> tuple[Any, tuple[str, ...]]:
    import numpy as np

    from trodden.data.labels import Column

    given = set(options.given(vars(asked))) - {"graph"}
    if given == {"to"}:
        return fit.policy.columns(asked.to), ()
    if given == {"demand"}:
        flows = fit.flows(asked.demand)
        return flows.columns(), flows.warnings
    if given - {"routes"} == {"to", "start"}:
        routes = fit.routes(asked.start, asked.to, 5 if asked.routes is None else asked.routes)
        name, rows = "route", [(" > ".join(map(str, nodes)), chance) for nodes, chance in routes]
    elif given - {"demand"} == {"trip"} and asked.trip:
        name, rows = (
            "destination",
            fit.destinations(options.items(asked.trip), asked.demand).items(),
        )
    else:
        raise InputError("on a graph, give one of --to, --demand, --start with --to, or --trip")
    labels, chances = zip(*rows, strict=True)
    return {name: Column.of(np.array(labels, dtype=object)), "probability": np.array(chances)}, ()
