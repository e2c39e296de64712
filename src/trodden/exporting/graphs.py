"""What goes into and comes out of each kind of policy's graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from trodden._core.errors import InputError
from trodden.data.labels import Labels
from trodden.envs.spaces import Space
from trodden.exporting.tracing import Tape, take

if TYPE_CHECKING:
    from trodden.neural.policy import NeuralPolicy

_BLUR = 1e-3  # of a standard deviation; the most that single precision may round away


@dataclass(frozen=True)
class Recording:
    tape: Tape
    outputs: dict[str, Any]  # traced arrays
    metadata: dict[str, Any]


def tabular(columns: dict[str, Any]) -> Recording:
    """From an exact policy's table, whose rows are in order of step and then of state."""
    tape, states, actions = Tape(), columns["state"], columns["action"]
    if not len(states.codes):
        raise InputError("no state has an action, so there is no policy to export")
    steps = int(columns["step"][-1]) + 1 if "step" in columns else 1
    rows = len(states.codes) // steps
    starts = states.codes[:rows].searchsorted(np.arange(len(states.labels) + 1))
    state = _coded(tape, "observation", states.labels)
    # The state's own rows, and then some of other states', whose chances are masked.
    places = take(starts, state)[:, None] + np.arange(np.diff(starts).max())
    is_own = places < take(starts, state + 1)[:, None]
    places = np.minimum(places, rows - 1)
    options = take(actions.codes[:rows], places)
    if "step" in columns:
        places = places + rows * _coded(tape, "step", Labels.range(steps))[:, None]
    own = is_own * take(columns["probability"], places)
    blank = np.zeros_like(state)[:, None] + np.zeros(len(actions.labels))
    chances: Any = tape.add(
        "ScatterElements", blank.example, blank, options, own, axis=1, reduction="add"
    )
    outputs = {
        "action": take(_plain(actions.labels), chances.argmax(axis=-1)),
        "probabilities": chances.astype(np.float32),
    }
    labels = {"observation_labels": states.labels, "action_labels": actions.labels}
    return Recording(tape, outputs, {key: _plain(each).tolist() for key, each in labels.items()})


def neural(policy: "NeuralPolicy") -> Recording:
    tape, head, units = Tape(), policy.head, policy.action_units
    rows = _observations(tape, policy)
    codes = np.zeros_like(rows[:, 0].astype(np.int64))
    if head.codes > 1:
        codes = _coded(tape, "code", Labels.range(head.codes))
    mixture, dtype = policy.mixture(rows, codes), _number_type(policy.action_space, units)
    actions = policy.users_actions(mixture.likeliest())
    outputs = {"action": _actions(actions, policy.action_space, dtype)}
    metadata = _described(policy.observation_space) | _described(policy.action_space)
    if head.action.reals:
        reals, dtype = units.order[: head.action.reals], np.promote_types(dtype, np.float32)
        outputs |= {
            "weights": mixture.weights,
            "means": (mixture.means * units.scale[reals] + units.centre[reals]).astype(dtype),
            "stds": (mixture.stds * units.scale[reals]).astype(dtype),
        }
        low, high = (np.where(np.isinf(b), np.array(None), b) for b in (units.low, units.high))
        metadata |= {
            "real_entries": reals.tolist(),
            "action_low": low.tolist(),
            "action_high": high.tolist(),
            "action_levels": {entry: each.tolist() for entry, each in policy.levels.items()},
            "persistence": policy.persistence,
        }
    if head.action.choices:
        chances = mixture.chances
        outputs["probabilities"] = chances[:, 0] if policy.action_space.is_choice else chances
    return Recording(tape, outputs, metadata)


def _observations(tape: Tape, policy: "NeuralPolicy") -> Any:
    """The input, as flat rows in double precision."""
    space, units = policy.observation_space, policy.observation_units
    if space.is_choice:
        return _coded(tape, "observation", _labels(space))[:, None] + space.low
    if encoder := policy.encoder:  # whose own results come first, and say nothing of the input
        others = slice(encoder.space.size - len(encoder.others), None)
        units = units._replace(centre=units.centre[others], scale=units.scale[others])
    example = space.middle.astype(_number_type(space, units)).reshape(_shape(space))
    return tape.input("observation", example).astype(float).reshape(1, -1)


def _actions(rows: Any, space: Space, dtype: np.dtype[Any]) -> Any:
    if space.is_choice:
        return take(_plain(_labels(space)), (rows - space.low)[:, 0].astype(np.int64))
    kinds = [np.dtype(field.dtype).kind for field in space.fields]
    whole = np.repeat(kinds, [field.size for field in space.fields]) != "f"
    rows = np.where(whole, np.rint(rows), rows) if whole.any() else rows
    return rows.reshape(_shape(space)).astype(dtype)


def _shape(space: Space) -> tuple[int, ...]:
    """Of a batch of one. The parts of a Dict or Tuple lie side by side in a flat row."""
    field = space.fields[0]
    return (1, space.size) if field.path else (1, *field.shape)


def _number_type(space: Space, units: Any) -> np.dtype[Any]:
    """The space's own, but single precision for real numbers unless an offset needs more."""
    dtype = np.result_type(*(field.dtype for field in space.fields))
    if dtype.kind != "f":
        return dtype
    blurred = np.abs(units.centre) * 2.0**-24 > _BLUR * units.scale
    return np.dtype(np.float64 if dtype == np.float64 and blurred.any() else np.float32)


def _labels(space: Space) -> Labels:
    return space.labels or Labels(space.options()[:, 0].astype(np.int64))


def _plain(labels: Labels) -> Any:
    """All integers or all text, as a tensor must be."""
    return labels.values if labels.are_integers else np.array(list(map(str, labels)), dtype=object)


def _described(space: Space) -> dict[str, Any]:
    if space.is_choice:
        return {f"{space.role}_labels": _plain(_labels(space)).tolist()}
    return {f"{space.role}_names": list(space.names)} if len(_shape(space)) == 2 else {}


def _coded(tape: Tape, name: str, labels: Labels) -> Any:
    """A new input of labels, as their places. An unknown one makes the runtime fail."""
    values, count = _plain(labels), len(labels)
    given: Any = tape.input(name, values[:1])
    if labels.are_integers and int(values[-1]) - int(values[0]) == count - 1:
        codes = given - values[0]  # with no operator that a small runtime may lack
        codes = np.where(codes < 0, count, codes)
    else:
        keys = {"keys_int64s" if labels.are_integers else "keys_strings": values.tolist()}
        places = {"values_int64s": list(range(count)), "default_int64": count}
        first = np.zeros(1, dtype=np.int64)
        codes = tape.add("LabelEncoder", first, given, domain="ai.onnx.ml", **keys, **places)
    return take(np.arange(count), codes)
