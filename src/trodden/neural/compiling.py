"""JAX and Optax, which are imported only when training first uses them, and their compiled code.

They take longer to import than all else that a saved policy needs. So modules here get `jax`, `jnp`
and `optax` from this one, and use them only inside functions.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from importlib import import_module
from threading import RLock
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from platformdirs import user_cache_path

__all__ = ["compiled", "jax", "jnp", "optax", "tree", "use_cache"]

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_unregistered: list[type] = []
_importing = RLock()  # fits may start in several threads at once


class _Deferred:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        with _importing:
            while _unregistered:
                import_module("jax").tree_util.register_dataclass(_unregistered.pop())
            module = import_module(self._name)
        return getattr(module, attribute)


if TYPE_CHECKING:
    import jax
    import jax.numpy as jnp
    import optax
else:
    jax, jnp, optax = map(_Deferred, ("jax", "jax.numpy", "optax"))


def tree(cls: type[Result]) -> type[Result]:
    """Lets a dataclass with static fields into compiled code. Without any, use a `NamedTuple`."""
    _unregistered.append(cls)
    return cls


def compiled(
    **options: Any,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """`jax.jit`, from the first call on."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        jitted = cache(lambda: jax.jit(function, **options))
        return wraps(function)(lambda *given, **named: jitted()(*given, **named))

    return decorate


@cache
def use_cache() -> None:
    """In a folder that only this user can write to, unless JAX has been given one already."""
    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    with suppress(OSError):  # on a read-only home, each run compiles
        folder = user_cache_path("trodden") / "jax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)
