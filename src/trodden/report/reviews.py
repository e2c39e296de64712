"""A fit with what it is held against. Each piece of evidence is worked out once, on first use."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Floats, Ints
from trodden.data.demonstrations import Demonstrations
from trodden.model.fit import Fit
from trodden.report.forecasts import Forecast
from trodden.report.verdict import Finding, Verdict

Kind = TypeVar("Kind", bound=Fit)

_MOST_ACTIONS = 7  # as many as colours can tell apart


@dataclass(frozen=True, eq=False)
class Review(ABC, Generic[Kind]):
    """Make one with `review`. Every figure takes it in place of a model."""

    fit: Kind
    demos: Demonstrations[Any] | None = None
    positions: Floats | None = None  # of the states or nodes
    env: Any = None
    seed: int = 0

    @property
    @abstractmethod
    def scores(self) -> dict[str, Any]:
        """Those of `trodden.evaluate`; none without demonstrations."""

    @property
    @abstractmethod
    def forecast(self) -> Forecast | None:
        """None without demonstrated actions."""

    @property
    @abstractmethod
    def in_sample(self) -> bool:
        """Whether the demonstrations seem to be, as a whole, those that it was fitted to.

        If not, they may still be a part of those, or overlap them.
        """

    @abstractmethod
    def findings(self) -> list[Finding]: ...

    @cached_property
    def verdict(self) -> Verdict:
        return Verdict.of(self.findings())

    @property
    def action_table(self) -> "ActionTable | None":
        """The policy, where it is a table."""
        return None


@dataclass(frozen=True)
class ActionTable:
    """States x actions. The rarest of many actions are put together."""

    states: NDArray[Any]
    actions: list[Any]
    chances: Floats
    taken: Floats  # by the demonstrator

    @classmethod
    def of(
        cls,
        states: NDArray[Any],
        actions: NDArray[Any],
        cells: tuple[Ints, Ints],
        chances: Floats,
        taken: Floats,
    ) -> "ActionTable":
        """From the codes of some states and actions, and the numbers for each such pair."""
        use = np.bincount(cells[1], taken if taken.any() else chances, len(actions))
        kept = np.sort(np.argsort(-use, kind="stable")[:_MOST_ACTIONS])
        columns = np.full(len(actions), len(kept))
        columns[kept] = np.arange(len(kept))
        names = actions[kept].tolist() + ["(others)"] * (len(kept) < len(actions))
        tables = np.zeros((2, len(states), len(names)))
        for table, numbers in zip(tables, (chances, taken), strict=True):
            np.add.at(table, (cells[0], columns[cells[1]]), numbers)
        acts = tables[0].any(axis=1)
        return cls(states[acts], names, *tables[:, acts])

    @property
    def is_along_an_axis(self) -> bool:
        """Whether the states are numbers over which the policy is one curve, or smooth ones."""
        if self.states.dtype == object or len(self.states) < 8:
            return False
        steps = (np.diff(self.chances, axis=0) ** 2).mean(axis=0).sum()
        return len(self.actions) == 2 or bool(steps <= 0.1 * self.chances.var(axis=0).sum() + 1e-18)
