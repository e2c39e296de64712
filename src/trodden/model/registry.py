"""Methods and their parts by name, so that a model file holds names and never code."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar

from trodden._core.errors import InputError, listing

Part = TypeVar("Part", bound=type)

_classes: dict[tuple[str, str], type] = {}
_keys: dict[type, tuple[str, str]] = {}


def register(kind: str, name: str) -> Callable[[Part], Part]:
    """Decorate a dataclass of plain settings, such as a "method" or an "entropy"."""

    def decorate(cls: Part) -> Part:
        _classes[kind, name] = cls
        _keys[cls] = kind, name
        return cls

    return decorate


def names(kind: str) -> list[str]:
    return [name for own_kind, name in _classes if own_kind == kind]


def lookup(kind: str, name: str) -> type:
    if (kind, name) not in _classes:
        raise InputError(
            f"there is no {kind} named {name!r}; choose from {listing(names(kind), 20)}"
        )
    return _classes[kind, name]


def as_part(kind: str, part: Any, base: type) -> Any:
    """A part as it is, or the registered one of that name with its default settings."""
    if isinstance(part, base):
        return part
    if not isinstance(part, str):
        raise InputError(f"expected a {kind} or its name; got {part!r}")
    return lookup(kind, part)()


def name_of(part: object) -> str:
    return _keys.get(type(part), ("", type(part).__name__))[1]


def describe(part: Any) -> dict[str, Any]:
    """A part as plain values, from which `rebuild` makes it again."""
    if type(part) not in _keys:
        raise InputError(f"{name_of(part)} cannot be saved until trodden.register gives it a name")
    kind, name = _keys[type(part)]
    settings = {field.name: getattr(part, field.name) for field in fields(part) if field.init}
    plain = {key: describe(v) if is_dataclass(v) else v for key, v in settings.items()}
    return {"part": kind, "name": name, "settings": plain}


def rebuild(description: dict[str, Any]) -> Any:
    settings = {
        key: rebuild(value) if isinstance(value, dict) and "part" in value else value
        for key, value in description["settings"].items()
    }
    return lookup(description["part"], description["name"])(**settings)
