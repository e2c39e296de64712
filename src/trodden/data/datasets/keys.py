"""Which of a dataset's arrays are read: the usual ones, or those that the user names.

An array's name is its path, as in `observations/position`.
"""

from collections.abc import Collection, Mapping
from typing import Protocol, TypeAlias, TypeVar

from trodden._core.errors import InputError, listing
from trodden.data.datasets.stacking import Stored
from trodden.data.endings import Ending
from trodden.data.renaming import renamings, their_names
from trodden.data.vectors import Path

Keys: TypeAlias = dict[Path, str]  # by its place in an observation or action, each array's name
Place = TypeVar("Place")


class Store(Protocol):
    def __getitem__(self, name: str, /) -> Stored: ...


def within(group: str, names: Collection[str]) -> Keys:
    """The array of this name, or all those below it."""
    return {
        tuple(name[len(group) :].split("/")[1:]): name
        for name in names
        if name == group or name.startswith(f"{group}/")
    }


def picked(ours: str, names: Collection[str], home: str = "") -> Keys:
    """The user's choice, if any. Names in the group `home` need not say so.

    One array stands alone, and several make a dict in the order given.
    """
    if ours not in renamings():
        return {}
    groups = {name.rsplit("/", up)[0]: None for name in names for up in range(name.count("/") + 1)}
    short = {group: group.removeprefix(f"{home}/") for group in groups}
    full = {alias: group for group, alias in short.items()} | {group: group for group in groups}
    chosen = [full[name] for name in their_names(ours, full)]
    if len(chosen) == 1:
        return within(chosen[0], names)
    return {
        (*short[group].split("/"), *path): name
        for group in chosen
        for path, name in within(group, names).items()
    }


def picked_one(ours: str, names: Collection[str]) -> str | None:
    chosen = list(picked(ours, names).values())
    if len(chosen) > 1:
        raise InputError(f"columns {ours}: name one array, not {listing(chosen)}")
    return chosen[0] if chosen else None


def flag_keys(
    names: Collection[str], terminated: str = "", truncated: str = ""
) -> dict[Ending, str]:
    """The arrays that say how episodes end, given their usual names in a format."""
    keys = {}
    for ending, usual in ((Ending.TERMINATED, terminated), (Ending.TRUNCATED, truncated)):
        if (key := picked_one(ending.name.lower(), names) or usual) in names:
            keys[ending] = key
    return keys


def fetched(store: Store, keys: Mapping[Place, str]) -> dict[Place, Stored]:
    return {place: store[name] for place, name in keys.items()}


def successors(keys: Keys, names: Collection[str]) -> Keys:
    """`next_obs/x` for `obs/x`, and so on; none unless all have one."""
    following = {path: f"next_{name}" for path, name in keys.items()}
    return following if all(name in names for name in following.values()) else {}


def no_observations(where: object, expected: str, names: Collection[str]) -> InputError:
    expected = " and ".join(renamings().get("obs", [expected]))
    return InputError(
        f"{where}: expected {expected}, but it has {listing(names, 12) or 'no arrays'}; name the "
        "arrays to read with --columns obs=A+B,action=C (in Python, columns=)"
    )
