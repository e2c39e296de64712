"""What a fit found besides its weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays
from trodden.exact.identification import Unlearnable

LIMIT_LEVEL = 0.95  # of the limits of unbounded weights
SIGNIFICANT = 0.001


def t_quantile(degrees_of_freedom: Any, level: float) -> Any:
    """How many standard errors a confidence interval extends on either side."""
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, (1 + level) / 2)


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
            "since lasting differences pass for habit or a cost of switching."
        )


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
    discount: Literal["given", "estimated", "assumed"] = "given"
    discount_stderr: float | None = None
    discount_interval: tuple[float, float] | None = None  # at 95%
    heterogeneity: Heterogeneity | None = None  # None if it was not tested

    def content(self) -> dict[str, Any]:
        # The scores go in an array because JSON has no infinity.
        scores = {"names": list(self.scores), "values": np.array(list(self.scores.values()))}
        unlearnable = [asdict(entry) for entry in self.unlearnable]
        test = self.heterogeneity and asdict(self.heterogeneity)
        return vars(self) | {"scores": scores, "unlearnable": unlearnable, "heterogeneity": test}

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
        if test := content.get("heterogeneity"):
            restored["heterogeneity"] = Heterogeneity(**test)
        if interval := content.get("discount_interval"):
            restored["discount_interval"] = tuple(interval)
        if "limits" not in content:  # format 1, in which all weights shared one t distribution
            degrees = content["degrees_of_freedom"] or np.inf
            restored["degrees_of_freedom"] = np.full(len(content["with_errors"]), float(degrees))
            restored["limits"] = np.tile([-np.inf, np.inf], (len(content["unbounded"]), 1))
        return cls(**content | restored)
