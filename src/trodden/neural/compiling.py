"""JAX and Optax, which are imported only when training first uses them, and their compiled code.

They take longer to import than all else that a saved policy needs. So modules here get `jax`, `jnp`
and `optax` from this one, and use them only inside functions.
"""

from collections.abc import Callable
from contextlib import ExitStack
from contextvars import ContextVar
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from trodden.neural.code_cache import discard, own_cache

__all__ = ["compiled", "jax", "jnp", "optax", "tree"]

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
    """`jax.jit`, from the first call on. What it compiles is kept on disk for later runs."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def traced(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
            result = function(*given, **named)
            _call.get().about_to_compile()  # JAX runs this only when it has no code for a call
            return result

        jitted = cache(lambda: jax.jit(traced, **options))

        @wraps(function)
        def call(*given: Arguments.args, **named: Arguments.kwargs) -> Result:
            with _Call() as scope:
                return scope.run(lambda: jitted()(*given, **named), function.__name__)

        return call

    return decorate


class _Call(ExitStack):
    """One call of a compiled function, to which JAX's cache is lent only if it must compile."""

    _folder: Path | None = None

    def about_to_compile(self) -> None:
        self._folder = self.enter_context(own_cache())

    def run(self, jitted: Callable[[], Result], name: str) -> Result:
        self.callback(_call.reset, _call.set(self))
        try:
            return jitted()
        except Exception:
            if self._folder is None:
                raise
        discard(self._folder, name)
        return jitted()


_call: ContextVar[_Call] = ContextVar("call")
