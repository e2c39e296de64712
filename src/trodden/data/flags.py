"""The columns of a table that say where and how episodes end, under their many names."""

from dataclasses import dataclass

import numpy as np

from trodden._core.arrays import Bools, Ints, first
from trodden.data.endings import Ending
from trodden.data.labels import Column, Labels
from trodden.data.renaming import is_declined
from trodden.data.table import Table

FLAG_NAMES = (  # ours comes first
    "terminated or terminal or terminals or termination or terminations or is_terminal",
    "truncated or truncation or truncations or timeout or timeouts or time_limit_truncated",
    "done or dones or is_done or is_last or next_done or episode_end or episode_ends",
    "episode_start or episode_starts or is_first",
)


@dataclass(frozen=True)
class Flags:
    """By our name for each kind that a table has, its column."""

    table: Table
    columns: dict[str, str]

    @classmethod
    def of(cls, table: Table) -> "Flags":
        columns = {}
        for ours, *others in (names.split(" or ") for names in FLAG_NAMES):
            if is_declined(ours):
                continue
            # A terminal may be an airport's, and a timeout so many seconds.
            found = [ours] if ours in ("terminated", "truncated") and ours in table else []
            found = found or [name for name in (ours, *others) if table.has_flags(name)]
            if found:
                columns[ours] = found[0]
        return cls(table, columns)

    def episodes(self) -> Column:
        """For a table that does not name them."""
        starts = np.zeros(len(self.table), dtype=bool)
        for ours, name in self.columns.items():
            flags = self.table.flags(name, _way_out(ours, name))
            starts[1:] |= flags[1:] if ours == "episode_start" else flags[:-1]
        return Column.of(np.cumsum(starts))

    def endings(self, episodes: Labels, offsets: Ints, order: Ints | slice, acted: Bools) -> Ints:
        """`acted` is whether each episode's last row has an action."""
        last, flagged = offsets[1:] - 1, {}
        for ours, name in self.columns.items():
            rows = np.flatnonzero(self.table.flags(name, _way_out(ours, name))[order])
            owners = last.searchsorted(rows)
            count = np.bincount(owners, minlength=len(last))
            if ours == "episode_start":
                wrong, cause = rows > offsets[owners], "starting here, but it began earlier"
            else:  # on the last row, the last action or every row; done may stay on after a success
                earliest = np.where(ours == "done", last + 1 - count, last - ~acted)
                earliest = np.where(count == np.diff(offsets), 0, earliest.clip(max=last - ~acted))
                wrong = rows < earliest[owners]
                cause = "ending here, but it goes on"
            if (place := first(wrong)) is not None:
                raise self.table.origin.take(order).error(
                    rows[place],
                    f"episode {episodes[owners[place]]!r} is flagged as {cause}"
                    + _way_out(ours, name),
                )
            flagged[ours] = count > 0
        # Alone, done does not say why. Beside one reason, it leaves the other.
        none = np.zeros(len(last), dtype=bool)
        done = flagged.get("done", none) & ("terminated" in flagged or "truncated" in flagged)
        terminated = flagged.get("terminated", done & ~flagged.get("truncated", none))
        truncated = flagged.get("truncated", done)
        return np.select(
            [terminated, truncated], [Ending.TERMINATED, Ending.TRUNCATED], Ending.UNFLAGGED
        )


def _way_out(ours: str, name: str) -> str:
    if name in ("terminated", "truncated"):
        return ""
    return f"; if {name} means something else, add --columns {ours}=none"
