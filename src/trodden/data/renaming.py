"""The user's own names for columns, which hold for every file that is read within a block."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeAlias

from trodden._core.errors import InputError, listing, suggestion
from trodden.data.labels import folded

ColumnNames: TypeAlias = Mapping[str, str | Sequence[str]]


@dataclass
class _Renaming:
    theirs: dict[str, list[str]]  # by our name
    used: set[str] = field(default_factory=set)
    met: dict[str, dict[str, None]] = field(default_factory=dict)  # where each was looked for


_current: ContextVar[_Renaming] = ContextVar("renaming")


@contextmanager
def using_columns(columns: ColumnNames | None) -> Iterator[None]:
    """Read files by other names, as in `{"episode": "trip_id", "obs": ["x", "y"]}`.

    A file that lacks the other name is read by the usual one. A name that no file had is an error.
    `"none"` says that no column plays a part, whatever it is called, as in `{"step": "none"}`.
    """
    if not columns:
        yield
        return
    if not isinstance(columns, Mapping):
        raise InputError('columns must be a dict, such as {"episode": "trip_id"}')
    renaming = _Renaming(
        {
            folded(ours): [*map(str, theirs)] if isinstance(theirs, list | tuple) else [str(theirs)]
            for ours, theirs in columns.items()
        }
    )
    token = _current.set(renaming)
    try:
        yield
    finally:
        _current.reset(token)
    for ours in (name for name in renaming.theirs if name not in renaming.used):
        given = f"{ours}={'+'.join(renaming.theirs[ours])}"
        if ours not in renaming.met:
            raise InputError(
                f"columns {given}: no file here takes a column {ours!r}; write trodden's name "
                "first and yours second, as in episode=trip_id"
            )
        met = renaming.met[ours]
        absent = _absent(renaming.theirs[ours], met) or renaming.theirs[ours]
        raise InputError(
            f"columns {given}: there is no column {absent[0]!r}{suggestion(absent[0], met)}; "
            f"the columns are {listing(met, 12)}"
        )


def renamings() -> Mapping[str, list[str]]:
    """The user's names by ours."""
    return _current.get(_Renaming({})).theirs


def is_declined(ours: str) -> bool:
    """Whether the user says, as in step=none, that no column is to play this part."""
    if declined := [*map(folded, renamings().get(ours, ()))] == ["none"]:
        _current.get().used.add(ours)
    return declined


def their_names(ours: str, available: Collection[str]) -> list[str]:
    """Those of a file's columns that the user has put in the place of one of ours, if any."""
    if ours not in renamings():
        return []
    renaming = _current.get()
    renaming.met.setdefault(ours, {}).update(dict.fromkeys(available))
    if _absent(renaming.theirs[ours], available):
        return []
    renaming.used.add(ours)
    return [_only(name, available) for name in renaming.theirs[ours]]


def _only(name: str, available: Collection[str]) -> str:
    """Letter case matters only where it tells columns apart, as t and T."""
    alike = [other for other in available if folded(other) == folded(name)]
    if len(found := [other for other in alike if other == name] or alike) > 1:
        raise InputError(f"columns: more than one column is named {name!r}: {listing(found)}")
    return found[0]


def _absent(names: list[str], available: Collection[str]) -> list[str]:
    known = set(map(folded, available))
    return [name for name in names if folded(name) not in known]
