"""Libraries that only some users need, and the command that installs each."""

from importlib import import_module
from typing import Any

from trodden._core.errors import InputError


def install_hint(extra: str) -> str:
    return f'needs the extra {extra}; install it with: pip install "trodden[{extra}]"'


def optional(module: str, extra: str, subject: object) -> Any:
    """A module from one of the package's extras. `subject` is what needs it, such as a file."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f"{subject} {install_hint(extra)}") from error
