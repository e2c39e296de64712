"""What a method returns, whichever half it belongs to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from heapq import nlargest
from html import escape
from typing import Any, Protocol

import numpy as np
import scipy

from trodden._core import VERSION
from trodden._core.arrays import Floats, ReadOnlyArrays
from trodden._core.files import PathLike
from trodden.data.archive import write_archive
from trodden.model import registry

_MOST_WEIGHTS = 20  # in a notebook
_MAIN_FACTS = (
    "episodes",
    "decisions",
    "log_likelihood",
    "brier",
    "env",
    "steps",
    "action_error",
    "distance",
    "seconds",
)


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

    def _repr_html_(self) -> str:
        """For notebooks: the main facts and the largest weights, above the whole summary."""
        found = self.to_dict()
        facts = [
            (name.replace("_", " "), found[name])
            for name in _MAIN_FACTS
            if found.get(name) is not None
        ]
        weights, errors = found.get("weights", {}), found.get("stderr", {})
        largest = set(nlargest(_MOST_WEIGHTS, weights, key=lambda name: abs(weights[name])))
        rows = [(name, weights[name], errors.get(name, "")) for name in weights if name in largest]
        heading = f"the largest of {len(weights):,}" if len(rows) < len(weights) else "feature"
        state = ("" if self.converged else "<b>not converged</b>; ") + escape(self.message)
        parts = (
            f"<p><b>{escape(self.method.title)}</b>: {state}</p>",
            _html_table([name for name, _ in facts], [[value for _, value in facts]]),
            _html_table([heading, "weight", "standard error"], rows) if rows else "",
            f"<details><summary>Summary</summary><pre>{escape(self.summary())}</pre></details>",
        )
        # Notebooks take $ for mathematics, but for these classes.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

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


def _html_table(headings: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    def text(cell: Any) -> str:
        if isinstance(cell, str):
            return escape(cell)
        return "" if np.isnan(cell) else f"{cell:,.0f}" if 1e3 <= abs(cell) < 1e9 else f"{cell:.4g}"

    head = "".join(f"<th>{text(cell)}</th>" for cell in headings)
    body = ("".join(f"<td>{text(cell)}</td>" for cell in row) for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tr>{'</tr><tr>'.join(body)}</tr></table>"


def common_fields(content: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Fit` but the policy, from what `save` wrote."""
    return {**content["fit"], "method": registry.rebuild(content["fit"]["method"])}
