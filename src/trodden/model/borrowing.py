"""What a fit made of its unlabeled episodes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trodden._core.arrays import Floats, ReadOnlyArrays
from trodden._core.errors import counted, listing
from trodden._core.files import PathLike
from trodden.data.labels import Column, Label, Labels
from trodden.data.writing import write_table


@dataclass(frozen=True, eq=False)
class Borrowing(ReadOnlyArrays):
    episodes: Labels
    weights: Floats | None = None  # one per episode, from the methods that weigh them
    chosen: Mapping[str, float] = field(default_factory=dict)  # what the method settled on

    @classmethod
    def of(cls, demos: Any, weights: Floats | None = None, **chosen: float) -> "Borrowing":
        return cls(Labels.range(0) if demos is None else demos.episodes, weights, chosen)

    def by_episode(self) -> dict[Label, float]:
        if self.weights is None:
            return {}
        return dict(zip(self.episodes, self.weights.tolist(), strict=True))

    def write_csv(self, path: PathLike) -> None:
        weights = np.zeros(0) if self.weights is None else self.weights
        episodes = Column(self.episodes, np.arange(len(weights)))
        write_table(path, {"episode": episodes, "weight": weights})

    def __str__(self) -> str:
        text = f"Unlabeled: {counted(len(self.episodes), 'episode')}"
        if self.chosen:
            facts = (
                f"{name.replace('_', ' ')} {value:,.3g}" for name, value in self.chosen.items()
            )
            text += f" ({', '.join(facts)})"
        if self.weights is None or not len(self.weights):
            return f"{text}."
        if not self.weights.any():
            return f"{text}. None behaves like the labelled ones, so none was used."
        best = np.argsort(-self.weights, kind="stable")[: np.count_nonzero(self.weights > 0.5)]
        named = f": {listing(self.episodes.values[best], 10)}" if len(best) else ""
        return (
            f"{text}. Their weights add up to {self.weights.sum():,.1f}, and {len(best):,} "
            f"{'is' if len(best) == 1 else 'are'} above a half{named}."
        )

    def to_dict(self) -> dict[str, Any]:
        found = {"unlabeled": {"episodes": len(self.episodes), **self.chosen}}
        return found | ({} if self.weights is None else {"unlabeled_weights": self.by_episode()})

    def content(self) -> dict[str, Any]:
        return vars(self) | {"episodes": self.episodes.plain(), "chosen": dict(self.chosen)}

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "Borrowing":
        found = cls(Labels.of_plain(content["episodes"]), content["weights"], content["chosen"])
        if found.weights is not None and found.weights.shape != (len(found.episodes),):
            raise ValueError("its unlabeled episodes and their weights do not match")
        return found
