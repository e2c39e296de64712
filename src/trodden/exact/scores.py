"""How well a plan predicts recorded decisions."""

import numpy as np

from trodden.data.decisions import Decisions
from trodden.data.segments import Segments
from trodden.exact.entropy import Entropy
from trodden.exact.planning import Plan


def score(
    plan: Plan, entropy: Entropy, segments: Segments, decisions: Decisions
) -> dict[str, float]:
    """The total log-likelihood, and weighted means per decision of the rest."""
    cells = decisions.cells(plan.probabilities.shape[1])
    counts = np.bincount(cells, decisions.weights, plan.probabilities.size)
    seen = np.flatnonzero(counts)

    def total(per_cell: np.ndarray) -> float:
        return float(counts[seen] @ per_cell.ravel()[seen])

    tops = segments.spread_layers(segments.max(plan.probabilities))
    likeliest = (plan.probabilities >= tops - 1e-9).astype(float)
    ties = segments.spread_layers(segments.sum_layers(likeliest))
    logs, weight = entropy.log_probabilities(plan.advantages, plan.probabilities), counts.sum()
    return {
        "log_likelihood": total(logs),
        "loss": float(-total(plan.advantages) / weight),
        "brier": float(total(segments.brier_scores(plan.probabilities)) / weight),
        "accuracy": float(total(likeliest / ties) / weight),  # tied actions share the credit
        "zero_probability": float(total(np.isneginf(logs)) / weight),
        "decisions": decisions.total,
    }
