"""An actor in an environment whose spaces hold the same numbers in another form.

A model that was cloned from a file knows no shapes, types or bounds but the file's.
"""

from collections.abc import Callable
from typing import Any

from trodden._core.errors import InputError
from trodden.data.making import env_name
from trodden.envs.columns import places_among
from trodden.envs.rollouts import spaces_of
from trodden.envs.spaces import Space


class Translated:
    def __init__(self, actor: Any, seen: Space, done: Space, env: Any) -> None:
        (env_seen, env_done), name = spaces_of(env), env_name(env)
        self._actor, self.reset = actor, actor.reset
        self._observation = _translator(env_seen, name, seen, "the model")
        self._action = _translator(done, "the model", env_done, name)

    def __call__(self, observation: Any, /) -> Any:
        return self._action(self._actor(self._observation(observation)))


def translator_from(env: Any, space: Space) -> Callable[[Any], Any]:
    """From an environment's observations or actions to copies in a model's form."""
    source = spaces_of(env)[space.role == "action"]
    places = places_among(space, source.names, env_name(env), "the model")
    if space.labels is not None:
        return lambda value: value
    return lambda value: space.build(source.flatten(value)[0, places])


def _translator(
    source: Space, source_name: str, target: Space, target_name: str
) -> Callable[[Any], Any]:
    places = places_among(target, source.names, source_name, target_name)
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
