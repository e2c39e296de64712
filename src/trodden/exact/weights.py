"""What the fits of a linear reward share: the weights, and what is known about them."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, check_number, listing
from trodden.data.features import Names, others
from trodden.data.labels import Label, folded
from trodden.exact.diagnostics import LIMIT_LEVEL, Diagnostics
from trodden.exact.identification import Unlearnable
from trodden.exact.summary import summarise
from trodden.model.borrowing import Borrowing
from trodden.model.fit import Fit


class ByFeature(Mapping[str, float]):
    """A read-only number per feature. Names are found in any letter case."""

    def __init__(self, names: Sequence[str], numbers: Floats) -> None:
        self._names, self._numbers, self._find = names, numbers, Names(names).find

    def __getitem__(self, name: Label) -> float:
        if (place := self._find(name)) is None:
            raise KeyError(name)
        return float(self._numbers[place])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinearFit(Fit):
    theta: Floats  # the weights, in the order of the features
    diagnostics: Diagnostics | None = None  # None for a planned model
    borrowing: Borrowing | None = None  # what was made of any unlabeled episodes
    changed: bool = False  # whether the world is another than the diagnostics describe
    caveats: tuple[str, ...] = ()  # about a changed world

    @property
    @abstractmethod
    def feature_names(self) -> tuple[str, ...]: ...

    @abstractmethod
    def world_facts(self) -> list[tuple[str, str]]:
        """For the head of the summary."""

    def world_notes(self) -> list[str]:
        """For its foot."""
        return []

    @property
    def feature_heading(self) -> str:
        return ""

    @cached_property
    def weights(self) -> Mapping[str, float]:
        return ByFeature(self.feature_names, self.theta)

    @cached_property
    def stderr(self) -> Mapping[str, float]:
        """NaN for a weight that has no standard error; `summary()` says why."""
        errors = np.full(len(self.theta), np.nan)
        if found := self.diagnostics:
            errors[found.with_errors] = np.sqrt(np.maximum(found.covariance.diagonal(), 0))
        return ByFeature(self.feature_names, errors)

    def intervals(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Each weight's confidence interval; NaN where it has no standard error.

        That of an unbounded weight is one-sided, and known only for levels up to 0.95.
        """
        level, ends = check_number("level", level, 0, 1), np.full((len(self.theta), 2), np.nan)
        if (found := self.diagnostics) and len(found.with_errors):
            ends[found.with_errors] = found.bounds(self.theta[found.with_errors], level)
        intervals = dict(zip(self.feature_names, map(tuple, ends.tolist()), strict=True))
        if found:
            for name, limits in zip(found.unbounded, found.limits.tolist(), strict=True):
                intervals[name] = tuple(limits) if level <= LIMIT_LEVEL else (-np.inf, np.inf)
        return intervals

    @property
    @abstractmethod
    def discount(self) -> float:
        """As given, estimated or assumed; `summary()` says which."""

    @property
    def discount_source(self) -> str:
        """Whether the discount was "given", "estimated" or "assumed"."""
        found = self.diagnostics
        return found.discount_source if found and found.discount == self.discount else "given"

    @property
    def discount_stderr(self) -> float:
        """NaN unless the discount was estimated."""
        error = self.diagnostics.discount_stderr if self.diagnostics else None
        return error if error is not None and self.discount_source == "estimated" else np.nan

    @property
    def covariance(self) -> Floats:
        """In the order of `weights`, with NaN for those that have no standard error."""
        shape, found = (len(self.theta),) * 2, self.diagnostics
        if found is None or not len(found.with_errors):
            return np.broadcast_to(np.nan, shape)
        covariance = np.full(shape, np.nan)
        covariance[np.ix_(found.with_errors, found.with_errors)] = found.covariance
        return covariance

    @property
    def log_likelihood(self) -> float:
        """The total over the demonstrations; -inf if a sparse policy rules one of them out."""
        return self.diagnostics.scores["log_likelihood"] if self.diagnostics else np.nan

    @property
    def decisions(self) -> int:
        return int(self.diagnostics.scores["decisions"]) if self.diagnostics else 0

    @property
    def ridge(self) -> float:
        return self.diagnostics.ridge if self.diagnostics else 0.0

    @property
    def unlearnable(self) -> tuple[Unlearnable, ...]:
        return self.diagnostics.unlearnable if self.diagnostics else ()

    @property
    def unlabeled_weights(self) -> dict[Label, float]:
        """How far each unlabeled episode was trusted, where a labelled one counts 1."""
        return self.borrowing.by_episode() if self.borrowing else {}

    def _given(
        self, new: Sequence[str], present: Sequence[str], weights: Any, source: str
    ) -> tuple[list[str], Self]:
        """The features of a changed world, and this fit with the given weights for them.

        Those that are `new` need one, as do those `present` that used to be 0 everywhere.
        """
        weights = {} if weights is None else {str(name): x for name, x in weights.items()}
        names, theta = list(self.feature_names), self.theta.copy()
        unseen = {
            folded(n) for entry in self.unlearnable if entry.kind == "zero" for n in entry.features
        }
        if learned := [n for n in weights if n in self.weights and folded(n) not in unseen]:
            raise InputError(f"the model has a weight for {listing(learned)}; change the feature")
        new = [*new, *(name for name in present if folded(name) in unseen and not self.changed)]
        if lacking := others(new, list(weights)):
            raise InputError(
                f"{source}: the model has no weight for {listing(lacking)}, which it never saw. "
                f"Give one, as in --weights {lacking[0]}=-0.5 (weights= in Python), or 0 to ignore "
                "it; or add its effect to a feature that the model has"
            )
        for name, weight in weights.items():
            if (place := Names(names).find(name)) is None:
                place, names, theta = len(names), [*names, name], np.append(theta, 0)
            theta[place] = check_number(f"the weight of {name!r}", weight)
        if found := self.diagnostics:
            direction = np.pad(found.unlearnable_direction, (0, len(theta) - len(self.theta)))
            direction[[Names(names).place(name) for name in weights]] = 0
            found = replace(found, unlearnable_direction=direction)
        return names, replace(self, theta=theta, diagnostics=found, changed=True)

    def summary(self) -> str:
        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        result = super().to_dict() | {"weights": dict(self.weights), "discount": self.discount}
        if found := self.diagnostics:
            result |= {"stderr": dict(self.stderr), "errors": found.errors, **found.scores}
            result |= {
                "intervals": self.intervals(),
                "discount_stderr": self.discount_stderr,
                "discount_source": self.discount_source,
                "discount_interval": found.discount_interval,
                "heterogeneity": found.heterogeneity and asdict(found.heterogeneity),
                "episodes": found.episodes,
                "ridge": found.ridge,
                "ridge_reason": found.ridge_reason,
                "penalised": found.penalised,
                "unbounded": found.unbounded,
                "notes": found.notes,
                "unlearnable": [
                    asdict(entry) | {"description": str(entry)} for entry in found.unlearnable
                ],
            }
        result |= self.borrowing.to_dict() if self.borrowing else {}
        return result

    def _content(self) -> dict[str, Any]:
        return {
            "theta": self.theta,
            "diagnostics": self.diagnostics and self.diagnostics.content(),
            "borrowing": self.borrowing and self.borrowing.content(),
            "changed": self.changed,
            "caveats": self.caveats,
        }

    @staticmethod
    def _linear_fields(content: dict[str, Any], features: int) -> dict[str, Any]:
        return {
            "theta": content["theta"].reshape(features),
            "diagnostics": content["diagnostics"] and Diagnostics.restore(content["diagnostics"]),
            "borrowing": (record := content.get("borrowing")) and Borrowing.restore(record),
            "changed": content["changed"],
            "caveats": tuple(content["caveats"]),
        }
