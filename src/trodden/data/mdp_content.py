"""An MDP as the plain values and arrays of a model file."""

from typing import Any

import numpy as np

from trodden.data.dynamics import Dynamics
from trodden.data.features import Features
from trodden.data.labels import MISSING, Labels
from trodden.data.mdp import MDP
from trodden.data.segments import Segments


def mdp_content(mdp: MDP) -> dict[str, Any]:
    dynamics, features = mdp.dynamics, mdp.features
    return {
        "source": dynamics.source,
        "states": dynamics.states.plain(),
        "actions": dynamics.actions.plain(),
        "offsets": dynamics.segments.offsets,
        "row_actions": dynamics.row_actions,
        "transitions": dynamics.transitions,
        "start": dynamics.start,
        "counted": dynamics.counted,
        "sample_sizes": dynamics.sample_sizes,
        "features": vars(features),
        "discount": mdp.discount,
        "horizon": mdp.horizon,
    }


def restore_mdp(content: dict[str, Any]) -> MDP:
    dynamics = Dynamics(
        content["source"],
        Labels.of_plain(content["states"]),
        Labels.of_plain(content["actions"]),
        Segments(content["offsets"]),
        content["row_actions"],
        content["transitions"],
        content["start"],
        content["counted"],
        content.get("sample_sizes"),  # which format 1 lacks
    )
    lists = {key: tuple(content["features"].get(key, ())) for key in ("names", "unused")}
    features = Features(**content["features"] | lists)
    offsets, states = dynamics.segments.offsets, len(dynamics.states)
    # Compiled loops follow these arrays without checking their bounds.
    if not (
        (offsets[0], offsets[-1], len(offsets)) == (0, dynamics.rows, states + 1)
        and (dynamics.segments.sizes > 0).all()
        and dynamics.transitions.shape == (len(features.lookup), states) == (dynamics.rows, states)
        and ((np.diff(dynamics.transitions.indptr) == 0) == (dynamics.row_actions == MISSING)).all()
        and (dynamics.segments.spread(dynamics.terminal) == (dynamics.row_actions == MISSING)).all()
    ):
        raise ValueError("its dynamics are inconsistent")
    return MDP(dynamics, features, content["discount"], content["horizon"])
