"""LIBERO has robomimic's layout, but stores the observation that came after each action.

Only `states`, the simulator's own, is from before. Copies that others made by replaying the
actions, such as OpenVLA's, have the same arrays in robomimic's order.
"""

import numpy as np

from trodden.data.datasets.hdf5 import Group
from trodden.data.datasets.keys import Keys

_ATTRIBUTES = ("problem_info", "bddl_file_name")
_JOINTS = "obs/joint_states"
_CLEARLY = 4  # times nearer, since a replay drifts from the states that were recorded


def late_keys(data: Group, demo: Group, names: list[str], seen: Keys) -> Keys:
    """Those of the observation's arrays that were stored after their row's action."""
    if any(name.startswith("next_obs/") for name in names):
        return {}
    is_late = _shown_by_states(demo) if {_JOINTS, "states"} <= set(names) else None
    if is_late is None:
        is_late = any(data.attribute(name) is not None for name in _ATTRIBUTES)
    late = ("obs/", "robot_states") if is_late else ()
    return {path: name for path, name in seen.items() if name.startswith(late)}


def _shown_by_states(demo: Group) -> bool | None:
    """Whether the joints are the next state's rather than their own row's; None if unclear."""
    joints, states = demo[_JOINTS][:], demo["states"][:]
    if not joints.ndim == states.ndim == 2 or len(joints) < 2:
        return None
    angles = states[:, 1 : 1 + joints.shape[1]]  # MuJoCo's state is the time, then the positions
    if angles.shape != joints.shape:
        return None
    own, following = (np.abs(joints[:-1] - rows).mean() for rows in (angles[:-1], angles[1:]))
    return bool(following < own) if _CLEARLY * min(own, following) < max(own, following) else None
