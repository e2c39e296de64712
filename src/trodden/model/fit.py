"""What a method returns, whichever half it belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import scipy

from trodden._core import VERSION
from trodden._core.arrays import Floats, ReadOnlyArrays
from trodden._core.files import PathLike
from trodden.data.archive import write_archive
from trodden.model import registry


class Actor(Protocol):
    """Turns observations into actions, one step at a time."""

    def __call__(self, observation: Any, /) -> Any: ...

    def reset(self) -> None:
        """Start a new episode."""


class Policy(Protocol):
    def actor(self, seed: int = 0, *, deterministic: bool = False) -> Actor: ...


def current_versions() -> dict[str, str]:
    return {"trodden": VERSION, "numpy": np.__version__, "scipy": scipy.__version__}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(ReadOnlyArrays, ABC):
    """An immutable result: a policy, how it was reached, and all that is needed to use it."""

    method: Any  # the settings that made it
    policy: Policy
    converged: bool
    message: str
    seconds: float
    seed: int = 0
    history: Mapping[str, Floats] = field(default_factory=dict)  # one entry per iteration
    versions: Mapping[str, str] = field(default_factory=current_versions)

    @abstractmethod
    def summary(self) -> str:
        """The result as text for people."""

    @abstractmethod
    def score(self, demonstrations: Any) -> dict[str, float]:
        """How well the policy predicts some demonstrations; see `trodden.evaluate`."""

    @abstractmethod
    def actor_in(
        self, env: Any, seed: int, *, deterministic: bool = False, code: int | None = None
    ) -> Actor:
        """An actor for an environment, whose spaces must agree with the model's."""

    @abstractmethod
    def longest_run(self, limit: int | None) -> int:
        """The steps after which to cut off an episode, given the environment's own limit."""

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """What the model file needs beyond the fields of this class, with its "kind"."""

    def __repr__(self) -> str:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        """The result as plain values, which is what `--json` prints."""
        return {
            "method": registry.name_of(self.method),
            "converged": self.converged,
            "message": self.message,
            "seconds": self.seconds,
        }

    def save(self, path: PathLike) -> None:
        """Write one model file, which `trodden.load` opens."""
        write_archive(path, self.content())

    def content(self) -> dict[str, Any]:
        """What the model file holds."""
        common = Fit.to_dict(self) | {
            "method": registry.describe(self.method),
            "seed": self.seed,
            "history": dict(self.history),
            "versions": dict(self.versions),
        }
        return {"fit": common, **self._content()}


def common_fields(content: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Fit` but the policy, from what `save` wrote."""
    return {**content["fit"], "method": registry.rebuild(content["fit"]["method"])}
