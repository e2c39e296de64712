"""What the learner did, in standard units, and the part of it that a reward may depend on."""

from dataclasses import dataclass, field
from typing import NamedTuple

from trodden.neural.compiling import tree
from trodden.neural.heads import Head
from trodden.neural.networks import Array, library


class Experience(NamedTuple):
    """Steps x environments, then the entries. Every row is a real step."""

    inputs: Array
    last: Array  # the component of the action before
    actions: Array  # as drawn
    clipped: Array  # as the environment got them
    next_inputs: Array  # the true successor, even where the episode stops
    terminated: Array
    stopped: Array  # terminated or cut off

    def flat(self) -> "Experience":
        return Experience(*(array.reshape(-1, *array.shape[2:]) for array in self))


@tree
@dataclass(frozen=True, eq=False)
class Lens:
    """A step as features: the observation, alone or with the action or with its own change."""

    sees: str = field(metadata={"static": True})  # "states", "actions" or "moves"
    strides: Array = None  # for moves, the usual size of each feature's change

    def width(self, head: Head) -> int:
        others = {"states": 0, "actions": head.action.width, "moves": head.observation.width}
        return head.observation.width + others[self.sees]

    def __call__(self, head: Head, steps: Experience) -> Array:
        seen = head.observation.features(steps.inputs[..., :-1])
        if self.sees == "states":
            return seen
        if self.sees == "actions":
            done = head.action.features(steps.clipped)
        else:
            done = (head.observation.features(steps.next_inputs[..., :-1]) - seen) / self.strides
        return library(seen).concatenate([seen, done], axis=-1)


STATES, ACTIONS = Lens("states"), Lens("actions")
