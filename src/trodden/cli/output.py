"""Printing results, for people or as JSON."""

import io
import json
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from trodden._core.errors import printable
from trodden._core.files import writing

_printing = writing("standard output")


@_printing
def say(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


@_printing
def flush() -> None:
    sys.stdout.flush()


@_printing
def print_json(result: Mapping[str, Any]) -> None:
    print(json.dumps(_strict(result), allow_nan=False))


@_printing
def print_columns(columns: Mapping[str, Any], warnings: Sequence[str], as_json: bool) -> None:
    from trodden.data.writing import plain_columns, write_columns

    if as_json:
        lists = {name: cells.tolist() for name, cells in plain_columns(columns).items()}
        print_json(lists | {"warnings": warnings})
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as every table is read, whatever the locale
    write_columns(sys.stdout, columns)


def _strict(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_facts(result: Mapping[str, Any]) -> None:
    result = {name: value for name, value in result.items() if value == value}  # NaN: undefined
    width = max(map(len, result)) + 2
    say("\n".join(name.replace("_", " ").ljust(width) + _text(v) for name, v in result.items()))


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{name}: {_text(item)}" for name, item in value.items())
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    return f"{value:,.6g}" if isinstance(value, float) else f"{value:,}"
