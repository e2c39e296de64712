"""The result of an exact method on a graph, or of planning there with known weights."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy.special import softmax

from trodden._core.arrays import first
from trodden._core.errors import DivergenceError, InputError, check_whole
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.data.demand import Demand
from trodden.data.demonstrations import Demonstrations
from trodden.data.graph import Graph
from trodden.data.labels import Label
from trodden.data.trips import Trips
from trodden.exact.entropy import as_entropy
from trodden.exact.routes.paths import Route, likeliest
from trodden.exact.routes.policy import RoutePolicy
from trodden.exact.routes.scoring import log_likelihoods_by_destination, score_trips
from trodden.exact.routes.traffic import Flows, assign, no_way, random_demand, sample_trips, served
from trodden.exact.weights import LinearFit
from trodden.model.fit import Actor, common_fields

_MOST_ROUTES = 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RouteFit(LinearFit):
    policy: RoutePolicy
    demand: Demand | None = None  # that of the trips it was fitted to
    repairs: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    @property
    def graph(self) -> Graph:
        return self.policy.graph

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.graph.feature_names

    def world_facts(self) -> list[tuple[str, str]]:
        return [("Nodes", f"{len(self.graph.nodes):,}"), ("Edges", f"{len(self.graph):,}")]

    @property
    def discount(self) -> float:
        return self.graph.discount

    def reward(self, source: Label, target: Label) -> float:
        """That of an edge; the best, if there are several."""
        rewards = self.policy.rewards[self.graph.joining(source, target)]
        if not len(rewards):
            raise InputError(f"{self.graph.source} has no edge from {source!r} to {target!r}")
        return self.policy.alpha * float(rewards.max())

    def routes(self, origin: Label, destination: Label, count: int = 5) -> list[Route]:
        """The likeliest, with their probabilities. Parallel edges make no different route."""
        start, goal = map(self.graph.node_code, (origin, destination))
        count = check_whole("count", count, 1, _MOST_ROUTES)
        if not self.graph.can_reach(np.array([goal]), np.array([start]))[0]:
            raise InputError(f"there is no way from node {origin!r} to node {destination!r}")
        chances = self.policy.plan(goal, np.array([start]))[1]
        return list(islice(likeliest(self.graph, chances, start, goal), count))

    def _demand(self, demand: Any) -> Demand:
        if demand is not None:
            return Demand.read(demand, self.graph)
        if self.demand is None:
            raise InputError("a planned model has seen no trips, so give a demand table (--demand)")
        return self.demand

    def flows(self, demand: Any = None) -> Flows:
        """For a table of `origin`, `destination` and `trips`. Default: the fitted trips' own."""
        with task("Assigning the demand"):
            found = self._demand(demand)
            flows = assign(self.policy, found)
            return replace(flows, caveats=self._unfounded(found, flows))

    def destinations(self, trip: Sequence[Label], demand: Any = None) -> dict[Label, float]:
        """Where a trip that has passed these nodes is going, the likeliest first.

        Beforehand a destination is as likely as its share of the demand, from all origins.
        """
        codes = np.array([self.graph.node_code(node) for node in trip], dtype=int)
        if (place := first(self.graph.between(codes[:-1], codes[1:])[1] == 0)) is not None:
            raise InputError(f"there is no edge from node {trip[place]!r} to {trip[place + 1]!r}")
        begun = Trips.read([trip], self.graph).demos
        found = self._demand(demand)
        goals, places = np.unique(found.destinations, return_inverse=True)
        logs = log_likelihoods_by_destination(self.policy, begun, goals)
        if np.isneginf(logs).all():
            raise InputError("under this model, no trip to a known destination begins that way")
        chances = softmax(logs + np.log(np.bincount(places, found.trips)))
        order = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)]
        return dict(zip(self.graph.labels(goals[order]), chances[order].tolist(), strict=True))

    def sample(
        self,
        episodes: int,
        *,
        demand: Any = None,
        start: Label | None = None,
        to: Label | None = None,
        seed: int = 0,
    ) -> Demonstrations:
        """Simulate trips, whose ends are drawn from a demand table or else as in the fitted trips.

        With `start` or `to`, or for a planned model, an end that is not given is drawn uniformly.
        """
        count, random = check_whole("episodes", episodes, 1), generator(seed)
        ends = [None if node is None else self.graph.node_code(node) for node in (start, to)]
        if demand is not None and ends != [None, None]:
            raise InputError("give a demand table or the trips' ends, not both")
        if demand is None and (self.demand is None or ends != [None, None]):
            found = random_demand(self.graph, count, ends[0], ends[1], random)
        else:
            found = self._demand(demand)
            if lost := served(self.graph, found)[1]:
                raise InputError(f"no trips can be drawn for part of the demand: {no_way(lost)}")
        with task("Sampling"):
            return sample_trips(self.policy, found, count, random)

    def score(self, demonstrations: Any, *, repair: bool = False) -> dict[str, Any]:
        trips = Trips.read(demonstrations, self.graph, repair=repair)
        with task("Scoring"):
            return score_trips(self.policy, trips.demos) | (
                {"repairs": trips.repairs} if repair else {}
            )

    def longest_run(self, limit: int | None) -> int:
        raise InputError("a route model acts on its graph, and not in an environment")

    def actor_in(self, env: Any, seed: int, **options: Any) -> Actor:
        raise InputError("a route model acts on its graph, and not in an environment")

    def on(self, edges: Any, weights: Mapping[str, float] | None = None) -> "RouteFit":
        """The same weights on an edited network: a `Graph`, or anything that `Graph.read` takes.

        A column or a kind of road that is new needs its weight among `weights`.
        """
        graph = self.graph.changed(edges)
        present = [graph.feature_names[j] for j in np.flatnonzero(graph.values.any(axis=0))]
        names, fit = self._given(graph.new_since(self.graph), present, weights, graph.source)
        features = graph.attributes.expanded(names, graph.source, any_level=True)
        if len(features) != len(names):
            raise InputError(f"{graph.source}: give a weight for each kind, as in {features[-1]}")
        graph = replace(graph, feature_names=features)
        policy = replace(
            self.policy, graph=graph, rewards=graph.values @ fit.theta / self.policy.alpha
        )
        demand, codes = self.demand, graph.nodes.codes(self.graph.nodes)
        if demand is not None:
            demand = Demand.of(codes[demand.origins], codes[demand.destinations], demand.trips)
        changed = replace(fit, policy=policy, demand=demand)
        return replace(changed, caveats=changed._unfounded(demand))

    def _unfounded(self, demand: Demand | None, flows: Flows | None = None) -> tuple[str, ...]:
        """Whether a nudge in what was not learned moves these trips, whose flows may be known."""
        if not (self.diagnostics and self.unlearnable and demand):
            return ()
        push = self.graph.values @ self.diagnostics.unlearnable_direction / self.policy.alpha
        nudged = replace(
            self.policy, rewards=self.policy.rewards + 1e-3 * push / (np.abs(push).max() or 1)
        )
        with suppress(DivergenceError):
            before, after = flows or assign(self.policy, demand), assign(nudged, demand)
            if not np.allclose(before.values, after.values, rtol=1e-8, atol=1e-9):
                causes = "; ".join(map(str, self.unlearnable))
                return (f"the flows depend on what the fit could not learn: {causes}",)
        return ()

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | ({"repairs": self.repairs} if self.repairs else {})

    def _content(self) -> dict[str, Any]:
        demand = self.demand and vars(self.demand)
        found = {"graph": self.graph.content(), "demand": demand, "repairs": self.repairs}
        return super()._content() | {"kind": "routes"} | found

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "RouteFit":
        common, graph = common_fields(content), Graph.restore(content["graph"])
        linear, method = cls._linear_fields(content, len(graph.feature_names)), common["method"]
        rewards = graph.values @ linear["theta"] / method.alpha
        if demand := content["demand"] and Demand(**content["demand"]):
            np.ravel_multi_index((demand.origins, demand.destinations), (len(graph.nodes),) * 2)
        policy = RoutePolicy(graph, as_entropy(method.entropy), rewards, method.alpha)
        return cls(**common, **linear, policy=policy, demand=demand, repairs=content["repairs"])
