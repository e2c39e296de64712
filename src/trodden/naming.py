"""From a method's name to its class, whichever half it is in."""

from importlib import import_module
from typing import Any

from trodden.model import registry


def method_named(name: str) -> Any:
    """Importing a half registers its methods. The neural one is slow, so it comes last."""
    for module in ("trodden.exact", "trodden.neural.methods"):
        if name not in registry.names("method"):
            import_module(module)
    return registry.lookup("method", name)
