"""From whatever names a Gymnasium environment to the environment."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from trodden._core.errors import InputError
from trodden._core.extras import install_hint


def make(source: Any) -> Any:
    """A new environment from an id, a function that makes one, or one to copy."""
    import gymnasium

    if isinstance(source, str):
        if source.startswith("trodden/"):
            import_module("trodden.tasks")  # which registers them
        try:
            return gymnasium.make(source)
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            cause: object = error
            if getattr(error.__cause__, "name", None) == "mujoco":
                cause = f"it {install_hint('mujoco')}"
            raise InputError(f"cannot make the environment {source!r}: {cause}") from error
    if isinstance(source, gymnasium.Env):
        try:
            if isinstance(source.unwrapped, gymnasium.utils.EzPickle):
                raise TypeError("a copy would lose any changes made to it")
            return copy.deepcopy(source)
        except TypeError as error:
            raise InputError(
                f"{env_name(source)} cannot be copied ({error}); pass its id, or a function "
                "that makes one"
            ) from error
    made = source() if callable(source) else source
    if not isinstance(made, gymnasium.Env):
        raise InputError(
            "expected a Gymnasium environment, its id, or a function that makes one; got "
            f"{type(made).__name__}"
        )
    return made


@contextmanager
def opened(source: Any) -> Iterator[Any]:
    """The user's own environment as it is, or a new one that is closed afterwards."""
    import gymnasium

    if isinstance(source, gymnasium.Env):
        yield source
        return
    with make(source) as made:
        yield made


def env_name(env: Any) -> str:
    return str(env.spec.id if env.spec else type(env.unwrapped).__name__)


def time_limit(env: Any) -> int | None:
    """The steps after which the environment cuts an episode off, if it says."""
    if env.has_wrapper_attr("_max_episode_steps"):
        return int(env.get_wrapper_attr("_max_episode_steps"))
    return env.spec and env.spec.max_episode_steps
