"""A model from known weights."""

import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from trodden._core.errors import InputError, check_number, listing
from trodden._core.progress import task
from trodden.data.features import Names
from trodden.data.graph import Graph, as_graph, is_graph
from trodden.data.mdp import MDP, as_mdp
from trodden.exact.entropy import Entropy, as_entropy
from trodden.exact.fit import ExactFit
from trodden.exact.methods import Planning
from trodden.exact.policy import TabularPolicy
from trodden.exact.sampling import Starts

if TYPE_CHECKING:
    from trodden.exact.routes.fit import RouteFit


@overload
def plan(world: Graph, weights: Any, **options: Any) -> "RouteFit": ...
@overload
def plan(world: MDP | str, weights: Any, **options: Any) -> ExactFit: ...
@overload
def plan(world: Any, weights: Any, **options: Any) -> Any: ...
def plan(  # type: ignore[misc]
    world: Any, weights: Any, *, entropy: Entropy | str = "shannon", alpha: float = 1.0
) -> Any:
    """A model from known weights: a mapping from every feature's name, or a sequence in order.

    With an MDP's default features, one per state, a state left out of the mapping has reward 0.
    On a graph, "constant" or a column that was left out may be given a weight too.
    """
    began, method = time.perf_counter(), Planning(entropy=entropy, alpha=alpha)
    if getattr(world, "discount_source", None) == "estimate":
        raise InputError("a plan has no demonstrations to estimate a discount from; give a number")
    with task("Planning"):
        kind, fields = (
            _on_graph(as_graph(world), weights, method)
            if is_graph(world)
            else _on_mdp(as_mdp(world), weights, method)
        )
    seconds = time.perf_counter() - began
    return kind(method=method, converged=True, message="planned", seconds=seconds, **fields)


def _on_mdp(mdp: MDP, weights: Any, method: Planning) -> tuple[type, dict[str, Any]]:
    theta = _in_order(weights, mdp.feature_names, mdp.features.indicators)
    planner = method.planner(mdp)
    policy = TabularPolicy(
        planner, planner.plan(mdp.features.times(theta / method.alpha)), method.alpha
    )
    return ExactFit, {"policy": policy, "theta": theta, "starts": Starts.default(mdp)}


def _on_graph(graph: Graph, weights: Any, method: Planning) -> tuple[type, dict[str, Any]]:
    from trodden.exact.routes.fit import RouteFit
    from trodden.exact.routes.policy import RoutePolicy

    if hasattr(weights, "items"):
        named = graph.using([*graph.feature_names, *(str(name) for name, _ in weights.items())])
        graph = graph if named.feature_names == graph.feature_names else named
    theta = _in_order(weights, graph.feature_names, False)
    rewards = graph.values @ theta / method.alpha
    policy = RoutePolicy(graph, as_entropy(method.entropy), rewards, method.alpha)
    policy.check_some_values_are_finite()
    return RouteFit, {"policy": policy, "theta": theta}


def _in_order(weights: Any, names: Sequence[str], default_to_0: bool) -> np.ndarray:
    if not (isinstance(weights, Mapping) or hasattr(weights, "items")):
        if np.shape(weights) != (len(names),):
            raise InputError(f"expected one weight for each of the features {listing(names, 12)}")
        weights = dict(zip(names, weights, strict=True))
    theta, find = np.full(len(names), np.nan), Names(names)
    for name, weight in weights.items():
        if not np.isnan(theta[place := find.place(name)]):
            raise InputError(f"feature {names[place]!r} is given two weights")
        theta[place] = check_number(f"the weight of {name!r}", weight)
    if np.isnan(theta).any() and not default_to_0:
        lacking = [names[place] for place in np.flatnonzero(np.isnan(theta)).tolist()]
        raise InputError(f"there is no weight for {listing(lacking)}; give one, or pick with --use")
    return np.nan_to_num(theta)
