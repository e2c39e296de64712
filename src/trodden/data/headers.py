"""Which line of a table is its header, and which of its columns has each of our names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from trodden._core.errors import InputError, listing
from trodden.data.labels import as_label, folded
from trodden.data.renaming import renamings, their_names

HEADER_WITHIN = 100  # rows
_VECTORS = ("obs", "action")  # in demonstrations, these may each be several columns
_SHARED = ("state", "action", "edge")  # by demonstrations and other tables
_RIVALS = {"obs": ("obs_*", "state"), "state": ("obs_*",), "action": ("action_*",)}


@dataclass(frozen=True)
class Kind:
    """What a table holds."""

    role: str  # its name in errors, when it has no file name
    required: Sequence[str]  # to know the header by. Each may be several: "state or obs_*".
    optional: Sequence[str] = ()

    def takes(self, name: str) -> bool:
        """Whether a name means something in this kind of table."""
        return any(_matches(name, text) for text in (*self.required, *self.optional))

    @property
    def _has_episodes(self) -> bool:
        return "episode" in self.optional

    def is_vector(self, name: object) -> bool:
        """Whether a column of lists with this name is to be one column for each entry."""
        known = [*_VECTORS, *(theirs for n in _VECTORS for theirs in renamings().get(n, ()))]
        return self._has_episodes and folded(name) in map(folded, known)

    def _ours(self, name: str) -> str:
        """As in "Next State", which like "nextState" is next_state."""
        joined = re.sub(r"[ .-]+|(?<=[a-z])(?=[A-Z0-9])", "_", name.strip())
        return joined if joined != name and self.takes(folded(joined)) else name

    def _patterns(self, required: str) -> list[str]:
        theirs = [names[0] for name, names in renamings().items() if _matches(name, required)]
        return [*theirs, *required.split(" or ")]

    def found(self, cells: Sequence[str]) -> int:
        """How many of the required names a row has."""
        names = {*map(folded, cells), *map(folded, map(self._ours, cells)), *_groups(cells)}
        return sum(
            any(
                folded(pattern) in names or any(fnmatchcase(name, pattern) for name in names)
                for pattern in self._patterns(required)
            )
            for required in self.required
        )

    def no_header(self, source: object, row: int, cells: Iterable[str]) -> InputError:
        wanted = [" or ".join(self._patterns(name)) for name in self.required]
        return InputError(
            f"{source}: no header row has the columns {listing(wanted)}; row {row} has "
            f"{listing([cell[:40] for cell in cells], 12)}. --columns maps other names"
        )

    def places(self, header: Sequence[object]) -> list[tuple[str, int]]:
        """Each name that the table goes by, with its column: the user's own give way to ours."""
        # A frame's index is saved without a name, and pandas reads it back as "Unnamed: 0".
        named = [
            (str(as_label(str(name))), place)
            for place, name in enumerate(header)
            if folded(name) and not folded(name).startswith("unnamed: ")
        ]
        present = {folded(name) for name, _ in named}
        available = _groups(header) | {name: [place] for name, place in named}
        hidden, renamed = [], list[tuple[str, int]]()
        for ours in renamings():
            if not self.takes(ours):
                continue
            if ours in _SHARED and ours in present and not self._has_episodes:
                continue  # the other name is meant for the episodes, and here may be a feature's
            places = [p for name in their_names(ours, available) for p in available[name]]
            if ours == "obs" or (ours == "action" and self._has_episodes and len(places) > 1):
                renamed += [(f"{ours}_{n}", place) for n, place in enumerate(places)]
            elif len(places) > 1:
                raise InputError(
                    f"columns: {ours} must be one column; only obs and action take more"
                )
            else:
                renamed += [(ours, place) for place in places]
            if places:
                hidden += [ours, *(_RIVALS.get(ours, ()) if self._has_episodes else ())]
        taken = {place for _, place in renamed}
        return renamed + [
            (name, place)
            for name, place in ((self._ours(name), place) for name, place in named)
            if place not in taken and not any(fnmatchcase(folded(name), p) for p in hidden)
        ]


def _matches(name: str, text: str) -> bool:
    return any(fnmatchcase(n, one) for n in (name, f"{name}_") for one in text.split(" or "))


def _groups(header: Sequence[object]) -> dict[str, list[int]]:
    """joint_0, joint_1 and so on, by the name joint."""
    found: dict[str, list[tuple[int, int]]] = {}
    for place, name in enumerate(header if renamings() else ()):
        if match := re.fullmatch(r"(.+?)[_.]?([0-9]{1,9})", folded(name)):
            found.setdefault(match[1], []).append((int(match[2]), place))
    return {name: [place for _, place in sorted(entries)] for name, entries in found.items()}
