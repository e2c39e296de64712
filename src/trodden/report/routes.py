"""The evidence about a model of routes."""

from functools import cached_property
from typing import Any

import numpy as np

from trodden._core.arrays import Bools, Floats, Ints, totals_by
from trodden._core.errors import counted
from trodden._core.seeds import generator
from trodden.data.demand import Demand
from trodden.data.demonstrations import Demonstrations
from trodden.data.trips import Moves
from trodden.exact.routes.fit import RouteFit
from trodden.exact.routes.scoring import choices_on, score_trips
from trodden.exact.routes.traffic import assign
from trodden.report.checks import of_linear_fit
from trodden.report.forecasts import MOST_DECISIONS, Choices, Forecast, independent_groups
from trodden.report.reviews import Review
from trodden.report.verdict import Finding, graded, percent

_MOST_WORK, _LEAST_DESTINATIONS = 5_000_000, 50  # destinations x edges
_ABOUT_EQUAL, _FAR_WORSE = 0.02, 0.1  # of overlap


class RouteReview(Review[RouteFit]):
    def _affordable(self, destinations: Ints) -> Bools:
        """Each destination costs a plan over the whole network, so a large one gets a sample."""
        most = max(_MOST_WORK // len(self.fit.graph), _LEAST_DESTINATIONS)
        chosen = generator(self.seed).permutation(np.unique(destinations))[:most]
        return np.isin(destinations, chosen)

    @cached_property
    def trips(self) -> Demonstrations | None:
        """Those of the demonstrations that are used."""
        if (demos := self.demos) is None:
            return None
        kept = self._affordable(demos.states.take(demos.last_rows).recoded(self.fit.graph.nodes))
        return demos if kept.all() else demos.take(kept)

    @cached_property
    def scores(self) -> dict[str, Any]:
        return {} if self.trips is None else score_trips(self.fit.policy, self.trips)

    @cached_property
    def in_sample(self) -> bool:
        fit, demos = self.fit, self.demos
        if demos is None or fit.demand is None:
            return False
        given = vars(Demand.recorded(demos, fit.graph))
        if not all(np.array_equal(given[name], own) for name, own in vars(fit.demand).items()):
            return False
        # Counting rows is quick, and differs only if a trip passes through its destination.
        counts = np.broadcast_to(1, len(demos.steps)) if demos.counts is None else demos.counts
        return bool(
            fit.decisions == counts[demos.decided].sum()
            or fit.decisions == counts[Moves.of(demos, fit.graph).rows].sum()
        )

    @cached_property
    def forecast(self) -> Forecast | None:
        if self.trips is None:
            return None
        crossings, plan, decisions = choices_on(self.fit.policy, self.trips)
        decisions = decisions.written_out(MOST_DECISIONS)
        edges = crossings.per_option(crossings.edges)
        groups = independent_groups(decisions.episodes)
        chances = plan.probabilities[0]
        choices = Choices(crossings.options, chances, decisions.rows, decisions.weights, groups)
        return choices.forecast(edges, edges, "ignoring the destination")

    @cached_property
    def demand(self) -> Demand | None:
        """That of the trips given, or else of those fitted."""
        if self.trips is not None:
            return Demand.recorded(self.trips, self.fit.graph)
        fitted = self.fit.demand
        return fitted and fitted.take(self._affordable(fitted.destinations))

    @cached_property
    def flows(self) -> Floats | None:
        """Expected on each edge."""
        return None if self.demand is None else assign(self.fit.policy, self.demand).values

    @cached_property
    def visits(self) -> tuple[Floats, Floats] | None:
        """The trips on each edge, demonstrated and expected. Parallel edges count on the first."""
        if self.trips is None or self.flows is None:
            return None
        graph, moves = self.fit.graph, Moves.of(self.trips, self.fit.graph)
        firsts = graph.between(graph.tails, graph.heads)[0]
        shown = totals_by(firsts[moves.edges], self.trips.weights[moves.rows], len(graph))
        return shown, totals_by(firsts, self.flows, len(graph))

    @cached_property
    def busiest(self) -> int:
        """The destination of the most trips or, with none, a well-connected node."""
        if self.demand is not None and len(self.demand.trips):
            return int(np.bincount(self.demand.destinations, self.demand.trips).argmax())
        graph = self.fit.graph
        central = graph.parts[graph.heads] == np.bincount(graph.parts).argmax()
        return int(np.bincount(graph.heads, 1 + len(graph) * central).argmax())

    def towards_busiest(self) -> Floats:
        """The flows of one trip from every node."""
        origins = np.flatnonzero(self.fit.graph.reaching(np.array([self.busiest])))
        demand = Demand.of(origins, np.full(len(origins), self.busiest), np.ones(len(origins)))
        return assign(self.fit.policy, demand).values

    def findings(self) -> list[Finding]:
        found = list(of_linear_fit(self))
        if self.trips is None or self.demos is None:
            return found
        own, shortest = self.scores["overlap"], self.scores["shortest_path_overlap"]
        text = (
            f"Its likeliest route covers {percent(own)} of a trip, and the shortest route "
            f"{percent(shortest)}."
        )
        if own < shortest - _ABOUT_EQUAL:
            level = graded(shortest - own, 0, _FAR_WORSE)
            found.append(Finding(level, "shortest route", f"{text} That is worse than no model."))
        else:
            level = "pass" if own > shortest + _ABOUT_EQUAL else "note"
            found.append(Finding(level, "shortest route", text))
        if len(self.trips) < len(self.demos):
            text = (
                f"The network is large, so it was checked on {len(self.trips):,} of the "
                f"{counted(len(self.demos), 'trip')}: those to a random sample of destinations."
            )
            found.append(Finding("note", "sample", text))
        return found
