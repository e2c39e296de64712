"""From a method's name to its class, whichever half it is in."""

from importlib import import_module
from typing import Any

from trodden._core.errors import InputError
from trodden.model import registry


def method_named(name: str) -> Any:
    """Importing a half registers its methods. The neural one is slow, so it comes last."""
    for module in ("trodden.exact", "trodden.neural.methods"):
        if name not in registry.names("method"):
            import_module(module)
    return registry.lookup("method", name)


def settings_in(name: str) -> tuple[str, dict[str, Any]]:
    """In a comparison, "causal+prior" is causal with the prior on every weight."""
    plain = name.removesuffix("+prior")
    if plain != name and not hasattr(method_named(plain), "ridge"):
        raise InputError(f"{plain} has no prior, so there is no method {name}")
    return plain, {"ridge": "prior"} if plain != name else {}


def named(name: str) -> Any:
    """The method, with no settings but those in its name."""
    plain, settings = settings_in(name)
    return method_named(plain)(**settings)
