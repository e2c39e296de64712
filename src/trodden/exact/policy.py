"""A policy with one probability per state, action and perhaps step, in the user's own labels."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Floats, Ints
from trodden._core.errors import InputError, check_whole
from trodden._core.seeds import generator
from trodden.data.labels import MISSING, Column, Label
from trodden.data.mdp import MDP
from trodden.data.writing import Columns, plain_columns
from trodden.exact.planning import Plan, Planner


@dataclass(frozen=True, eq=False, repr=False)
class TabularPolicy:
    planner: Planner
    plan: Plan
    alpha: float

    @property
    def mdp(self) -> MDP:
        return self.planner.mdp

    def __repr__(self) -> str:
        return f"<TabularPolicy on {self.mdp!r}>"

    @classmethod
    def restore(
        cls, planner: Planner, rewards: Floats, values: Floats, alpha: float
    ) -> "TabularPolicy":
        return cls(planner, planner.restore(rewards, values), alpha)

    def __reduce__(self) -> tuple[Any, ...]:
        """For copies and other processes, to which a factorisation cannot travel."""
        return self.restore, (self.planner, self.plan.rewards, self.plan.values, self.alpha)

    def _layer(self, step: int) -> int:
        horizon = self.mdp.horizon
        if horizon is not None and check_whole("step", step, 0) >= horizon:
            raise InputError(f"step {step} is past the horizon, whose last step is {horizon - 1}")
        return 0 if horizon is None else step

    def probabilities(self, state: Label, step: int = 0) -> dict[Label, float]:
        """The chance of each allowed action; a terminal state has none. `step` needs a horizon."""
        dynamics = self.mdp.dynamics
        rows = dynamics.segments.rows(dynamics.state_code(state))
        chances = self.plan.probabilities[self._layer(step), rows].tolist()
        actions = zip(dynamics.row_actions[rows].tolist(), chances, strict=True)
        return {dynamics.actions[code]: chance for code, chance in actions if code != MISSING}

    def value(self, state: Label, step: int = 0) -> float:
        """The expected discounted reward from a state, with the entropy bonus."""
        code = self.mdp.dynamics.state_code(state)
        return self.alpha * float(self.plan.values[self._layer(step), code])

    def actor(self, seed: int = 0, *, deterministic: bool = False) -> "TabularActor":
        """A function from a state to a drawn action, or to the likeliest one."""
        return TabularActor(self.probabilities, generator(seed), deterministic)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, Ints]:
        """Stable-Baselines3's way to act, on one state or a batch: the action, and a memory.

        With a horizon, pass that back as `state`: it is each episode's step. Draws are unseeded.
        """
        states, random = np.ravel(observation).tolist(), np.random.default_rng()
        steps = np.zeros(len(states), dtype=int) if state is None else np.asarray(state)
        if episode_start is not None:
            steps = np.where(np.ravel(episode_start), 0, steps)
        actor = TabularActor(self.probabilities, random, deterministic)
        chosen = [actor.at(*each) for each in zip(states, steps.tolist(), strict=True)]
        actions = np.array(chosen, dtype=self.mdp.dynamics.actions.values.dtype)
        return actions if np.ndim(observation) else chosen[0], steps + 1

    def columns(self) -> Columns:
        dynamics, steps = self.mdp.dynamics, self.mdp.horizon or 1
        rows = np.flatnonzero(dynamics.row_actions != MISSING)
        states = dynamics.segments.owners[rows]
        columns: dict[str, Column | NDArray[Any]] = {
            "state": Column(dynamics.states, np.tile(states, steps)),
            "action": Column(dynamics.actions, np.tile(dynamics.row_actions[rows], steps)),
            "probability": self.plan.probabilities[:steps, rows].ravel(),
            "value": self.alpha * self.plan.values[:steps, states].ravel(),
        }
        if self.mdp.horizon is not None:
            columns["step"] = np.repeat(np.arange(steps), len(rows))
        return columns

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The columns state, action, probability, value (the state's) and, with a horizon, step."""
        return plain_columns(self.columns())

    def visits(self, sources: Floats) -> tuple[Floats, Floats]:
        """Discounted visits to each state and row, for mass that starts at layers x states."""
        states, rows = self.plan.flow.visits(sources, None, 1e-12)
        if self.mdp.horizon is not None:
            states[-1] *= self.mdp.dynamics.terminal  # after the last step only arrivals count
        return states.sum(axis=0), rows


class TabularActor:
    def __init__(
        self,
        choices: Callable[[Label, int], dict[Label, float]],
        random: np.random.Generator,
        deterministic: bool,
    ) -> None:
        self._choices, self._random, self._deterministic = choices, random, deterministic
        self._step = 0

    def reset(self) -> None:
        self._step = 0

    def __call__(self, state: Label, /) -> Label:
        action = self.at(state, self._step)
        self._step += 1
        return action

    def at(self, state: Label, step: int) -> Label:
        chances = self._choices(state, step)
        if not chances:
            raise InputError(f"state {state!r} is terminal, so it has no actions")
        if self._deterministic:
            return max(chances, key=chances.__getitem__)
        totals = list(accumulate(chances.values()))
        return list(chances)[bisect(totals, self._random.random() * totals[-1])]
