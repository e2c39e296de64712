"""Which line of a table is its header, and which of its columns has each of our names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import filter as filter_names
from fnmatch import fnmatchcase

from trodden._core.errors import InputError, listing
from trodden.data.labels import as_label, folded
from trodden.data.renaming import is_declined, renamings, their_names

HEADER_WITHIN = 100  # rows
_VECTORS = ("obs", "action")  # in demonstrations, these may each be several columns
_SHARED = ("state", "action", "edge")  # by demonstrations and other tables
_WORD_BREAK = re.compile(r"[ .-]+|(?<=[a-z])(?=[A-Z])")
# A frame's index is saved without a name. pandas, readr and Arrow then give it one of these.
_NAMELESS = re.compile(r"unnamed: .*|\.\.\.[0-9]+|__index_level_[0-9]+__")
_FAMILIES = {"obs_*": ("state", "obs_*"), "action_*": ("action", "action_*")}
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
    def has_episodes(self) -> bool:
        return "episode" in self.optional

    def is_vector(self, name: object) -> bool:
        """Whether a column of lists with this name is to be one column for each entry."""
        known = [*_VECTORS, *(theirs for n in _VECTORS for theirs in renamings().get(n, ()))]
        return self.has_episodes and folded(name) in map(folded, known)

    def _spelt(self, header: Sequence[object]) -> list[str]:
        """With "Next State" and "nextState" as next_state, and NumPy's "# episode" as episode."""
        names = [" ".join(str(as_label(str(name)) or "").split()) for name in header]
        joined = [_WORD_BREAK.sub("_", name.lstrip("# ")) for name in names]
        # Beside a real action or action_0, something like "Action ID" is a remark.
        settled = [
            pattern
            for pattern, family in _FAMILIES.items()
            if any(fnmatchcase(folded(name), member) for name in names for member in family)
        ]
        return [
            ours
            if ours != name
            and self.takes(folded(ours))
            and not any(fnmatchcase(folded(ours), pattern) for pattern in settled)
            else name
            for name, ours in zip(names, joined, strict=True)
        ]

    def _patterns(self, required: str) -> list[str]:
        theirs = [names[0] for name, names in renamings().items() if _matches(name, required)]
        return [*theirs, *required.split(" or ")]

    def likeness(self, cells: Sequence[str]) -> tuple[int, int, int]:
        """How many required names a row has, how many of ours in all, and how many cells."""
        names = {*map(folded, self._spelt(cells)), *_groups(cells)}

        def has(text: str) -> bool:
            return any(folded(p) in names or filter_names(names, p) for p in self._patterns(text))

        return sum(map(has, self.required)), sum(map(has, self.optional)), sum(map(bool, cells))

    def may_be_header(self, line: str) -> bool:
        """A quick test, which spares parsing most rows of data."""
        stems = (folded(p).strip("_*") for text in self.required for p in self._patterns(text))
        return any(stem in folded(line) for stem in stems)

    def no_header(self, source: object, row: int, cells: Iterable[str]) -> InputError:
        wanted = [" or ".join(self._patterns(name)) for name in self.required]
        return InputError(
            f"{source}: no header row has the columns {listing(wanted)}; row {row} has "
            f"{listing([cell[:40] for cell in cells], 12)}. --columns maps other names"
        )

    def places(self, header: Sequence[object]) -> list[tuple[str, int]]:
        """Each name that the table goes by, with its column: the user's own give way to ours."""
        named = [
            (name, place)
            for place, name in enumerate(self._spelt(header))
            if name and not _NAMELESS.fullmatch(folded(name))
        ]
        present = {folded(name) for name, _ in named}
        own = [(str(as_label(str(header[place]))), place) for _, place in named]
        spellings = {folded(name) for name, _ in own}
        stems = {stem: places for stem, places in _groups(header).items() if stem not in spellings}
        available, names = stems | {n: [place] for n, place in own}, [*(n for n, _ in own), *stems]
        hidden, renamed = [], list[tuple[str, int]]()
        for ours in renamings():
            if not self.takes(ours):
                continue
            if ours in _SHARED and ours in present and not self.has_episodes:
                continue  # the other name is meant for the episodes, and here may be a feature's
            places = [p for name in their_names(ours, names) for p in available[name]]
            if ours == "obs" or (ours == "action" and self.has_episodes and len(places) > 1):
                renamed += [(f"{ours}_{n}", place) for n, place in enumerate(places)]
            elif len(places) > 1:
                raise InputError(
                    f"columns: {ours} must be one column; only obs and action take more"
                )
            else:
                renamed += [(ours, place) for place in places]
            if places or is_declined(ours):
                hidden += [ours, *(_RIVALS.get(ours, ()) if self.has_episodes else ())]
        taken = {place for _, place in renamed}
        return renamed + [
            (name, place)
            for name, place in named
            if place not in taken and not any(fnmatchcase(folded(name), p) for p in hidden)
        ]


def words(name: str) -> str:
    """A name as lower-case words between underscores: time_s for "Time (s)" or timeS."""
    return re.sub(r"[\W_]+", "_", folded(_WORD_BREAK.sub("_", name))).strip("_")


def _matches(name: str, text: str) -> bool:
    return any(fnmatchcase(n, one) for n in (name, f"{name}_") for one in text.split(" or "))


def _groups(header: Sequence[object]) -> dict[str, list[int]]:
    """joint_0, joint_1 and so on, by the name joint."""
    found: dict[str, list[tuple[int, int]]] = {}
    for place, name in enumerate(header if renamings() else ()):
        if match := re.fullmatch(r"(.+?)[_.]?([0-9]{1,9})", folded(name)):
            found.setdefault(match[1], []).append((int(match[2]), place))
    return {name: [place for _, place in sorted(entries)] for name, entries in found.items()}
