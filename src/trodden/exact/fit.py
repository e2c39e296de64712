"""The result of an exact method on an MDP, or of planning with known weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trodden._core.errors import InputError, check_whole, counted, listing
from trodden._core.progress import task
from trodden._core.seeds import generator
from trodden.data.counting import within_counts
from trodden.data.decisions import Decisions, match
from trodden.data.demonstrations import Demonstrations
from trodden.data.features import others
from trodden.data.labels import MISSING, Label
from trodden.data.mdp import MDP
from trodden.data.mdp_content import mdp_content, restore_mdp
from trodden.data.toy_text import check_spaces
from trodden.envs.rollouts import STEP_LIMIT
from trodden.exact.identification import affected_states
from trodden.exact.policy import TabularPolicy
from trodden.exact.problem import Problem
from trodden.exact.sampling import Starts, sample
from trodden.exact.scores import score
from trodden.exact.sensitivity import Sensitivity
from trodden.exact.weights import LinearFit
from trodden.model.fit import Actor, common_fields

_OPEN_ENDED_LENGTH = 100
_LENGTH_CAP = 1000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ExactFit(LinearFit):
    policy: TabularPolicy
    starts: Starts

    @property
    def mdp(self) -> MDP:
        return self.policy.mdp

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.mdp.feature_names

    @property
    def discount(self) -> float:
        return self.mdp.discount

    @property
    def feature_heading(self) -> str:
        return "state" if self.mdp.features.indicators else ""

    def world_facts(self) -> list[tuple[str, str]]:
        mdp = self.mdp
        facts = [("States", f"{len(mdp.dynamics.states):,}")]
        return facts + ([("Horizon", f"{mdp.horizon:,}")] if mdp.horizon else [])

    def world_notes(self) -> list[str]:
        terminal = self.mdp.terminal_states
        return [f"Terminal states: {listing(terminal, 20)}."] if terminal else []

    def reward(self, state: Label, action: Label | None = None) -> float:
        """The reward for an action in a state. A state's own reward needs no action."""
        dynamics = self.mdp.dynamics
        code = dynamics.state_code(state)
        if action is None and (self.mdp.features.by_state or dynamics.terminal[code]):
            row = dynamics.segments.offsets[code]
        else:
            chosen = np.array([dynamics.actions.code(action)])
            row = dynamics.find_rows(np.array([code]), chosen)[0]
            if row == MISSING or chosen[0] == MISSING:
                allowed = listing(self.policy.probabilities(state)) or "none"
                raise InputError(f"state {state!r} has no action {action!r}; it has {allowed}")
        return self.policy.alpha * float(self.policy.plan.rewards[row])

    def _starts(self, start: Label | Mapping[Label, float] | None) -> Starts:
        if start is None:
            return self.starts
        if isinstance(start, list | tuple | set | np.ndarray):
            raise InputError("start must be one state, or a mapping from states to their shares")
        shares = dict(start.items()) if hasattr(start, "items") else {start: 1.0}
        weights = np.array(list(shares.values()), dtype=float)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise InputError(f"start shares must be finite, not negative nor all 0; got {start!r}")
        states = np.array([self.mdp.dynamics.state_code(state) for state in shares])
        return Starts.of(states, np.zeros_like(states), weights)

    def occupancy(
        self, start: Label | Mapping[Label, float] | None = None, *, by_action: bool = False
    ) -> dict[Any, float]:
        """Expected discounted visits in one episode, by state or by (state, action).

        `start` is a state or shares of states. Default: where the demonstrations started.
        """
        starts, dynamics = self._starts(start), self.mdp.dynamics
        sources = np.zeros_like(self.policy.plan.values)
        sources[starts.steps, starts.states] = starts.shares
        states, rows = self.policy.visits(sources)
        if not by_action:
            return dict(zip(dynamics.states, states.tolist(), strict=True))
        acts = dynamics.row_actions != MISSING
        pairs = zip(
            dynamics.states.values[dynamics.segments.owners[acts]].tolist(),
            dynamics.actions.values[dynamics.row_actions[acts]].tolist(),
            strict=True,
        )
        return dict(zip(pairs, rows[acts].tolist(), strict=True))

    def sample(
        self,
        episodes: int,
        *,
        start: Label | Mapping[Label, float] | None = None,
        length: int | None = None,
        seed: int = 0,
    ) -> Demonstrations:
        """Simulate episodes of at most `length` decisions, from `start` as for `occupancy`.

        By default they run to the horizon or a terminal state. Where there is neither they are as
        long as the longest demonstration, or 100 decisions for a planned model.
        """
        if length is None:
            longest = self.diagnostics.longest_episode if self.diagnostics else _OPEN_ENDED_LENGTH
            can_end = self.mdp.dynamics.terminal.any()
            length = self.mdp.horizon or (max(10 * longest, _LENGTH_CAP) if can_end else longest)
        episodes, length = check_whole("episodes", episodes, 1), check_whole("length", length, 1)
        return sample(self.policy, self._starts(start), episodes, length, generator(seed))

    def score(self, demonstrations: Any) -> dict[str, float]:
        return self.scored(Demonstrations.read(demonstrations, discrete=True))[1]

    def scored(self, demos: Demonstrations) -> tuple[Decisions, dict[str, float]]:
        """The decisions that can be scored, and their scores."""
        planner, scorable = self.policy.planner, within_counts(demos, self.mdp.dynamics)
        decisions = match(scorable, self.mdp)
        scores = score(self.policy.plan, planner.entropy, planner.segments, decisions)
        if unscored := int(demos.decided.sum() - scorable.decided.sum()):
            scores["unscored_decisions"] = unscored
        return decisions, scores

    def longest_run(self, limit: int | None) -> int:
        return self.mdp.horizon or limit or STEP_LIMIT

    def actor_in(
        self, env: Any, seed: int, *, deterministic: bool = False, code: int | None = None
    ) -> Actor:
        if code is not None:
            raise InputError("only an infogail model has codes")
        check_spaces(self.mdp.dynamics, env)
        return self.policy.actor(seed, deterministic=deterministic)

    def on(self, world: Any, weights: Mapping[str, float] | None = None) -> "ExactFit":
        """The same reward in a changed world: an `MDP`, or new transitions or an environment.

        Features are matched by name, and a new one needs its weight among `weights`. `caveats` says
        if the result rests on what was not learned.
        """
        mdp = world if isinstance(world, MDP) else self.mdp.changed(world)
        present = np.array(mdp.feature_names)[np.unique(mdp.features.table.indices)].tolist()
        new = others(present, (*self.feature_names, *self.mdp.features.unused))
        names, fit = self._given(new, present, weights, "features")
        mdp = replace(mdp, features=mdp.features.select(names))
        if mdp.discount_source != "given" and (mdp.horizon is None) == (self.mdp.horizon is None):
            mdp = replace(mdp, discount=self.discount)  # which the weights go with
        planner, alpha = self.method.planner(mdp), self.policy.alpha
        with task("Planning"):
            plan = planner.plan(mdp.features.times(fit.theta / alpha))
        policy = TabularPolicy(planner, plan, alpha)
        changed = replace(fit, policy=policy, starts=self._carried_starts(mdp))
        return replace(changed, caveats=changed._unfounded())

    def _carried_starts(self, mdp: MDP) -> Starts:
        states = mdp.dynamics.states.codes(self.mdp.dynamics.states)[self.starts.states]
        steps = self.starts.steps * (mdp.horizon is not None)
        kept = (states != MISSING) & (steps < (mdp.horizon or 1)) & (self.starts.shares > 0)
        if not kept.any():
            return Starts.default(mdp)
        return Starts.of(states[kept], steps[kept], self.starts.shares[kept])

    def _unfounded(self) -> tuple[str, ...]:
        if not (self.diagnostics and self.diagnostics.unlearnable_direction.any()):
            return ()
        problem = Problem(self.policy.planner, np.arange(0))
        direction = self.diagnostics.unlearnable_direction * problem.scales
        sensitivity = Sensitivity(problem, self.policy.plan)
        affected = affected_states(sensitivity, direction / np.linalg.norm(direction))
        if not affected.any():
            return ()
        states = self.mdp.dynamics.states.values[affected]
        return (
            f"the choices in {counted(len(states), 'state')} ({listing(states)}) depend on what "
            f"the fit could not learn: {'; '.join(map(str, self.unlearnable))}",
        )

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"terminal_states": self.mdp.terminal_states}

    def _content(self) -> dict[str, Any]:
        return super()._content() | {
            "kind": "exact",
            "mdp": mdp_content(self.mdp),
            "rewards": self.policy.plan.rewards,
            "values": self.policy.plan.values,
            "starts": vars(self.starts),
        }

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "ExactFit":
        common, mdp = common_fields(content), restore_mdp(content["mdp"])
        planner, starts = common["method"].planner(mdp), Starts(**content["starts"])
        policy = TabularPolicy.restore(
            planner, content["rewards"], content["values"], common["method"].alpha
        )
        np.ravel_multi_index((starts.steps, starts.states), policy.plan.values.shape)  # in bounds?
        linear = cls._linear_fields(content, len(mdp.feature_names))
        return cls(**common, **linear, policy=policy, starts=starts)
