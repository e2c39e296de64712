"""What was read from some demonstrations, and anything suspicious in them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trodden._core.errors import counted, listing
from trodden.data.decisions import match
from trodden.data.demonstrations import Demonstrations
from trodden.data.labels import MISSING, Column
from trodden.data.mdp import as_mdp

_LONG_ENOUGH = 20  # rows; shorter episodes repeat by chance
_MOST_ACTIONS = 20


def inspect(demonstrations: Any, world: Any = None) -> dict[str, Any]:
    """Counts and warnings. Given an MDP, also checks the moves and reports their coverage."""
    demos = Demonstrations.read(demonstrations)
    acted = demos.actions.codes != MISSING
    uses = np.bincount(demos.actions.codes[acted], minlength=len(demos.actions.labels))
    commonest = np.argsort(-uses, kind="stable")[: min(_MOST_ACTIONS, np.count_nonzero(uses))]
    report: dict[str, Any] = {
        **demos.totals(),
        "episode_rows": {
            "shortest": int(demos.lengths.min()),
            "median": float(np.median(demos.lengths)),
            "longest": int(demos.lengths.max()),
        },
        "states": int(np.count_nonzero(np.bincount(demos.states.codes))),
        "actions": int(np.count_nonzero(uses)),
        "action_counts": {str(demos.actions.labels[code]): int(uses[code]) for code in commonest},
    }
    if world is not None:
        mdp = as_mdp(world)
        dynamics, seen = mdp.dynamics, np.unique(match(demos, mdp).rows)
        report["coverage"] = {
            "states": len(np.unique(dynamics.segments.owners[seen]))
            / int(np.sum(~dynamics.terminal)),
            "pairs": len(seen) / int(np.sum(dynamics.row_actions != MISSING)),
        }
    return report | {"warnings": list(_warnings(demos, report))}


def _warnings(demos: Demonstrations, report: dict[str, Any]) -> Iterator[str]:
    if not report["actions"]:
        yield "there are no actions, so each must follow from the next state in the MDP"
    elif report["actions"] == 1:
        yield "only one action is ever taken"
    if gaps := demos.gaps:
        yield f"step has {counted(gaps, 'gap')}; a gap is never taken for a transition"
    if unweighted := int(np.sum(demos.weights == 0)):
        yield f"weight is 0, so the decision is left out, in {counted(unweighted, 'row')}"
    for kind, column in (("state", demos.states), ("action", demos.actions)):
        if alike := _near_duplicates(column):
            yield f"these {kind}s differ only in letter case or a final full stop: {listing(alike)}"
    if copies := _copies(demos):
        yield f"identical to an earlier one: {counted(len(copies), 'episode')} ({listing(copies)})"


def _near_duplicates(column: Column) -> list[str]:
    spellings: dict[str, list[str]] = {}
    if not column.labels.are_integers:
        for label in column.labels:
            spellings.setdefault(str(label).casefold().rstrip("."), []).append(repr(label))
    return [" and ".join(group) for group in spellings.values() if len(group) > 1]


def _copies(demos: Demonstrations) -> list[object]:
    pairs = demos.states.codes * (len(demos.actions.labels) + 1) + demos.actions.codes
    earliest: dict[bytes, int] = {}
    return [
        demos.episodes[episode]
        for episode in np.flatnonzero(demos.lengths >= _LONG_ENOUGH).tolist()
        if earliest.setdefault(
            pairs[slice(*demos.offsets[episode : episode + 2])].tobytes(), episode
        )
        != episode
    ]
