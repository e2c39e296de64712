"""The evidence about an exact model on an MDP."""

from functools import cached_property
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints, distinct, offsets_of, ranges, totals_by
from trodden._core.errors import counted
from trodden.data.decisions import Decisions
from trodden.data.labels import MISSING
from trodden.data.segments import Segments
from trodden.exact.fit import ExactFit
from trodden.report.checks import of_linear_fit
from trodden.report.forecasts import MOST_DECISIONS, Choices, Forecast, independent_groups
from trodden.report.reviews import ActionTable, Review
from trodden.report.verdict import Finding, percent

_MOST_STEPS, _MOST_WORK = 5000, 2e8  # over which to follow the policy; steps x transitions
_MOSTLY_SEEN = 0.8


class TabularReview(Review[ExactFit]):
    @cached_property
    def _scored(self) -> tuple[Decisions | None, dict[str, Any]]:
        return (None, {}) if self.demos is None else self.fit.scored(self.demos)

    @property
    def decisions(self) -> Decisions | None:
        return self._scored[0]

    @property
    def scores(self) -> dict[str, Any]:
        return self._scored[1]

    @property
    def in_sample(self) -> bool:
        own, found = self.fit.diagnostics, self.scores
        if not (own and found):
            return False
        return all(np.isclose(own.scores[name], found[name]) for name in ("decisions", "brier"))

    @cached_property
    def forecast(self) -> Forecast | None:
        if self.decisions is None:
            return None
        decisions = self.decisions.written_out(MOST_DECISIONS)
        dynamics = self.fit.mdp.dynamics
        segments, states = dynamics.segments, dynamics.segments.owners[decisions.rows]
        met, situations = distinct(decisions.layers * len(segments) + states)
        layers, owners = np.divmod(met, len(segments))
        offered = Segments(offsets_of(segments.sizes[owners]))
        rows = ranges(segments.offsets[owners], offered.sizes)
        return Choices(
            offered,
            self.fit.policy.plan.probabilities[offered.spread(layers), rows],
            offered.offsets[situations] + decisions.rows - segments.offsets[states],
            decisions.weights,
            independent_groups(decisions.episodes),
        ).forecast(dynamics.row_actions[rows], rows)

    @cached_property
    def chances(self) -> Floats:
        """Of each row. With a horizon, the mean over the steps at which its state was seen."""
        mdp, decisions = self.fit.mdp, self.decisions
        layers, segments = self.fit.policy.plan.probabilities[: mdp.horizon], mdp.dynamics.segments
        seen = np.full((len(layers), len(segments)), 1e-12)
        if decisions is not None:
            np.add.at(seen, (decisions.layers, segments.owners[decisions.rows]), decisions.weights)
        return np.average(layers, axis=0, weights=segments.spread_layers(seen))

    @property
    def rewards(self) -> Floats:
        """Of each state, for the actions that the policy takes there."""
        policy = self.fit.policy
        return policy.alpha * policy.planner.segments.sum(self.chances * policy.plan.rewards)

    @cached_property
    def action_table(self) -> ActionTable:
        dynamics, decisions = self.fit.mdp.dynamics, self.decisions
        taken: Floats = np.zeros(dynamics.rows)
        if decisions is not None:
            taken = totals_by(decisions.rows, decisions.weights, dynamics.rows)
        acts = dynamics.row_actions != MISSING
        cells = dynamics.segments.owners[acts], dynamics.row_actions[acts]
        labels = dynamics.states.values, dynamics.actions.values
        return ActionTable.of(*labels, cells, self.chances[acts], taken[acts])

    @cached_property
    def visits(self) -> tuple[Floats, Floats] | None:
        """The decisions in each state: demonstrated, and expected of the policy from those starts.

        At each step the policy is given as many decisions as the demonstrations have there, which
        allows for episodes that were cut off, thinned or weighted.
        """
        if (decisions := self.decisions) is None:
            return None
        mdp, layers = self.fit.mdp, self.fit.policy.plan.probabilities
        dynamics, onward = mdp.dynamics, mdp.dynamics.transitions.T.tocsr()
        segments, states = dynamics.segments, dynamics.segments.owners[decisions.rows]
        firsts = np.flatnonzero(np.diff(decisions.episodes, prepend=-1))
        times: Ints = decisions.layers
        if mdp.horizon is None:
            begins = np.repeat(decisions.elapsed[firsts], decisions.episode_lengths)
            times = decisions.elapsed - begins
        followed = times < (mdp.horizon or min(_MOST_STEPS, max(_MOST_WORK / onward.nnz, 50)))
        mass, expected = np.zeros((2, len(segments)))
        for time, total in enumerate(np.bincount(times[followed], decisions.weights[followed])):
            if mdp.horizon or not time:
                starting = firsts[times[firsts] == time]
                np.add.at(mass, states[starting], decisions.weights[starting])
            mass *= ~dynamics.terminal
            expected += total * (mass / (mass.sum() or 1))
            mass = onward @ (segments.spread(mass) * layers[time if mdp.horizon else 0])
        return totals_by(states[followed], decisions.weights[followed], len(segments)), expected

    def findings(self) -> list[Finding]:
        found = list(of_linear_fit(self))
        if unscored := self.scores.get("unscored_decisions"):
            scored = self.scores["decisions"] / (unscored + self.scores["decisions"])
            text = (
                f"{counted(unscored, 'decision')} could not be checked, for a state or an action "
                "that the counted dynamics never saw."
            )
            found.append(Finding("note" if scored >= _MOSTLY_SEEN else "unchecked", "sample", text))
        if self.visits is not None:
            shown, expected = self.visits
            seen = expected[shown > 0].sum() / expected.sum()
            text = (
                f"The demonstrations show {np.count_nonzero(shown):,} of {len(shown):,} states, "
                f"where the policy spends {percent(seen)} of its time."
            )
            if seen >= _MOSTLY_SEEN:
                found.append(Finding("pass", "coverage", text))
            else:
                found.append(Finding("caution", "coverage", f"{text} The rest is unchecked."))
        return found
