"""The errors that users see, and small helpers that word them."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice
from math import inf, isfinite
from numbers import Integral, Real


class InputError(ValueError):
    """The user's data or settings are wrong. The message says where and why."""


class EmptyError(InputError):
    """A table has no rows, which is no fault where it is optional."""


class DivergenceError(InputError):
    """At discount 1, these rewards give some state no finite value."""


class WorkerDied(RuntimeError):
    """A process that did part of the work ended without a word."""


def listing(items: Collection[object], most: int = 6) -> str:
    """The first few items, and a count of the rest."""
    shown = ", ".join(str(item) for item in islice(items, most))
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(word: object, known: Iterable[object]) -> str:
    """A hint for a likely typing slip, or nothing."""
    # The cap keeps an error about a million states quick.
    spellings = {str(item).casefold(): item for item in islice(known, 5000)}
    close = get_close_matches(str(word).casefold(), spellings, n=1, cutoff=0.75)
    return f" (did you mean {spellings[close[0]]!r}?)" if close else ""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        raise InputError(f"{name} must be one of {listing(choices, 20)}; got {value!r}")


def check_whole(name: str, value: object, least: int, most: float = inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}")
    if int(value) > most:
        raise InputError(f"{name} must be at most {most:,}; got {value!r}")
    return int(value)


def check_number(name: str, value: object, least: float = -inf, most: float = inf) -> float:
    if isinstance(value, Real) and isfinite(value) and least <= float(value) <= most:
        return float(value)
    if most < inf:
        bounds = f" from {least:g} to {most:g}"
    else:
        bounds = f" of at least {least:g}" if least > -inf else ""
    raise InputError(f"{name} must be a finite number{bounds}; got {value!r}")


def printable(text: str) -> str:
    """Text with control characters spelled out, so that a label cannot command the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
