"""Rows of text as a table for a terminal."""

from collections.abc import Iterator, Mapping, Sequence


def aligned(rows: Sequence[Mapping[str, str]]) -> str:
    widths = {name: max(len(name), *(len(row[name]) for row in rows)) for name in rows[0]}

    def cells(row: Mapping[str, str]) -> Iterator[str]:
        for place, (name, width) in enumerate(widths.items()):
            yield row[name].rjust(width) if place else row[name].ljust(width)

    return "\n".join("   ".join(cells(row)) for row in [{name: name for name in widths}, *rows])
