"""What a fit found besides its weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays
from trodden.exact.identification import Unlearnable
from trodden.exact.intervals import DiscountProfile, t_quantile

LIMIT_LEVEL = 0.95  # of the limits of unbounded weights
SIGNIFICANT = 0.001


@dataclass(frozen=True)
class Heterogeneity:
    """A test of whether the clusters differ in their weights, by the weight that differs most."""

    cluster: str
    feature: str
    ratio: float  # of the variance of the clusters' scores to that of independent decisions
    mean_ratio: float  # over all the weights
    p_value: float  # allowing for the number of weights

    @property
    def is_clear(self) -> bool:
        return self.p_value < SIGNIFICANT

    def __str__(self) -> str:
        if not self.is_clear:
            return f"No clear sign that one {self.cluster} differs from another in its weights."
        return (
            f"One {self.cluster} differs from another: for {self.feature}, scores summed by "
            f"{self.cluster} vary {self.ratio:.3g} times as much as independent decisions allow "
            f"(p < {SIGNIFICANT}). The weights fit the pooled choices and may be nobody's own, "
            "since lasting differences pass for habit or a cost of switching. A feature that is "
            "missing can look the same."
        )


_PARTS: dict[str, Any] = {"heterogeneity": Heterogeneity, "profile": DiscountProfile}


@dataclass(frozen=True, eq=False)
class Diagnostics(ReadOnlyArrays):
    episodes: int
    longest_episode: int  # in decisions
    scores: Mapping[str, float]  # on the demonstrations themselves
    ridge: float
    ridge_reason: str
    penalised: tuple[str, ...]
    unbounded: tuple[str, ...]  # features in directions that had no best value without a penalty
    unlearnable: tuple[Unlearnable, ...]
    unlearnable_direction: Floats  # a mixture of them all, or zeros
    notes: tuple[str, ...]  # anything else to beware of
    errors: str  # how the standard errors were made, or why there are none
    with_errors: Ints  # the features that have one
    covariance: Floats  # among those
    degrees_of_freedom: Floats  # of each one's t distribution; infinite for the normal
    limits: Floats  # the one-sided interval of each unbounded feature
    discount_source: Literal["given", "estimated", "assumed"] = "given"
    discount: float | None = None  # unless it was given
    discount_stderr: float | None = None
    discount_interval: tuple[float, float] | None = None  # at 95%
    profile: DiscountProfile | None = None
    moved_by_discount: tuple[str, ...] = ()  # the features whose weights rest on an assumed one
    heterogeneity: Heterogeneity | None = None  # None if it was not tested

    def bounds(self, weights: Floats, level: float) -> Floats:
        """The low and high ends of the intervals, given the weights that have errors."""
        reaches = t_quantile(self.degrees_of_freedom, level)
        if self.profile:
            return self.profile.weight_intervals(self.profile.reach(level), reaches)
        margins = reaches * np.sqrt(np.maximum(self.covariance.diagonal(), 0))
        return weights[:, None] + np.outer(margins, [-1, 1])

    def content(self) -> dict[str, Any]:
        # The scores go in an array because JSON has no infinity.
        scores = {"names": list(self.scores), "values": np.array(list(self.scores.values()))}
        unlearnable = [asdict(entry) for entry in self.unlearnable]
        parts = {name: (part := getattr(self, name)) and vars(part) for name in _PARTS}
        return vars(self) | {"scores": scores, "unlearnable": unlearnable} | parts

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "Diagnostics":
        scores = dict(
            zip(content["scores"]["names"], content["scores"]["values"].tolist(), strict=True)
        )
        restored: dict[str, Any] = {
            "scores": scores | {"decisions": int(scores["decisions"])},
            **{key: tuple(content[key]) for key in ("penalised", "unbounded", "notes")},
            "unlearnable": tuple(
                Unlearnable(entry["kind"], tuple(entry["features"]), entry["directions"])
                for entry in content["unlearnable"]
            ),
        }
        restored |= {
            name: kind(**content[name]) for name, kind in _PARTS.items() if content.get(name)
        }
        for name in ("discount_interval", "moved_by_discount"):
            restored |= {name: tuple(content[name])} if content.get(name) is not None else {}
        if "limits" not in content:  # format 1, in which all weights shared one t distribution
            degrees = content["degrees_of_freedom"] or np.inf
            restored["degrees_of_freedom"] = np.full(len(content["with_errors"]), float(degrees))
            restored["limits"] = np.tile([-np.inf, np.inf], (len(content["unbounded"]), 1))
        return cls(**content | restored)
