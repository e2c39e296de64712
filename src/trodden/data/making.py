"""From whatever names a Gymnasium environment to the environment."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from trodden._core.errors import InputError
from trodden._core.extras import install_hint

GYMNASIUMS_API = (
    "reset(self, *, seed=None, options=None) must return (observation, info), and step must return "
    "(observation, reward, terminated, truncated, info); Shimmy's GymV21CompatibilityV0 converts "
    "an old one"
)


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
        hint = f", which must be a gymnasium.Env: {GYMNASIUMS_API}" * hasattr(made, "step")
        raise InputError(
            "expected a Gymnasium environment, its id, or a function that makes one; got "
            f"{type(made).__name__}{hint}"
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


def layers(env: Any) -> list[Any]:
    """Its wrappers from the outside in, and then the environment itself."""
    import gymnasium

    return [env, *layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def time_limit(env: Any) -> int | None:
    """The steps after which the environment cuts an episode off, if it says: its least limit."""
    limits = [getattr(layer, "_max_episode_steps", None) for layer in layers(env)]
    return min(map(int, filter(None, limits)), default=env.spec and env.spec.max_episode_steps)
