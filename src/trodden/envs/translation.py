"""An actor in an environment whose spaces hold the same numbers in another form.

A model that was cloned from a file knows no shapes, types or bounds but the file's.
"""

from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from trodden._core.errors import InputError
from trodden.data.making import env_name
from trodden.data.vectors import Path, entry_names
from trodden.envs.columns import places_among
from trodden.envs.rollouts import spaces_of
from trodden.envs.spaces import Space


class Translated:
    def __init__(self, actor: Any, seen: Space, done: Space, env: Any) -> None:
        env_seen, env_done = spaces_of(env)
        name = env_name(env)
        self._actor, self.reset = actor, actor.reset
        self._observation = _translator(env_seen, name, seen, "the model")
        self._action = _translator(done, "the model", env_done, name)

    def __call__(self, observation: Any, /) -> Any:
        return self._action(self._actor(self._observation(observation)))


def check_same(own: Space, other: Space, name: str) -> None:
    """Only the bounds of real-valued observations may differ, since nothing depends on them."""
    bound = own.discrete | (own.role == "action")
    shapes, others = ([(field.path, field.shape) for field in s.fields] for s in (own, other))
    if not (
        shapes == others
        and np.array_equal(own.discrete, other.discrete)
        and np.array_equal(own.low[bound], other.low[bound])
        and np.array_equal(own.high[bound], other.high[bound])
    ):
        raise InputError(f"{name} has another {own.role} space than the model")


def translator_from(env: Any, space: Space) -> Callable[[Any], Any]:
    """From an environment's observations or actions to copies in a model's form."""
    source = spaces_of(env)[space.role == "action"]
    places = places_among(space, source.names, source.shapes, env_name(env), "the model")
    if space.discrete.any():
        check_same(space, source, env_name(env))
    return lambda value: space.build(source.flatten(value)[0, places])


def in_form_of(space: Space, value: Any) -> Any:
    """A Dict's or Tuple's value, or batch, as flat rows if a table has lost its nesting."""
    if not (space.is_loose and isinstance(value, tuple | Mapping)):
        return value
    parts = dict(_arrays(value, ()))
    if all(field.path in parts for field in space.fields):
        return value
    count = sum(part.size for part in parts.values()) // space.size
    is_batch = all(part.shape[:1] == (count,) for part in parts.values())
    shapes = [part.shape[is_batch:] for part in parts.values()]
    names = tuple(chain.from_iterable(map(entry_names, parts, shapes)))
    rows = np.hstack([part.reshape(count if is_batch else 1, -1) for part in parts.values()])
    rows = rows[:, places_among(space, names, shapes, f"the {space.role}", "the model")]
    return rows if is_batch else rows[0]


def _arrays(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(value, tuple | Mapping):
        for key, part in enumerate(value) if isinstance(value, tuple) else value.items():
            yield from _arrays(part, (*path, key))
    else:
        yield path, np.asarray(value)


def _translator(
    source: Space, source_name: str, target: Space, target_name: str
) -> Callable[[Any], Any]:
    places = places_among(target, source.names, source.shapes, source_name, target_name)
    acting = target.role == "action"
    if target.labels is not None or (not acting and source.fields == target.fields):
        return lambda value: value
    if source.labels is not None and not source.labels.are_integers:
        raise InputError(f"the model's actions are text, but {target_name} takes numbers")

    def translate(value: Any) -> Any:
        rows = (target if source.labels is not None else source).flatten(value)[:, places]
        if acting and (fault := target.fault(rows)):
            raise InputError(f"the model's {fault[1]} as in {target_name}")
        return target.build((rows.clip(target.low, target.high) if acting else rows)[0])

    return translate
