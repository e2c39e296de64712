"""What a fit found besides its weights."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays
from trodden.exact.identification import Unlearnable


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
    degrees_of_freedom: int | None  # of the t distribution for intervals; None for the normal

    def reach(self, level: float) -> float:
        """How many standard errors a confidence interval extends on either side."""
        from scipy.special import stdtrit

        return float(stdtrit(self.degrees_of_freedom or np.inf, (1 + level) / 2))

    def p_value(self, ratio: float) -> float:
        from scipy.special import stdtr

        return float(2 * stdtr(self.degrees_of_freedom or np.inf, -abs(ratio)))

    def content(self) -> dict[str, Any]:
        # The scores go in an array because JSON has no infinity.
        scores = {"names": list(self.scores), "values": np.array(list(self.scores.values()))}
        unlearnable = [asdict(entry) for entry in self.unlearnable]
        return vars(self) | {"scores": scores, "unlearnable": unlearnable}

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
        return cls(**content | restored)
