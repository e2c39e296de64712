"""Labels that are one word typed in two ways, which would quietly count as two."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from trodden._core.arrays import first
from trodden.data.labels import Column, Label
from trodden.data.table import Origin

UNKNOWN = {"na", "n/a", "<na>", "nan", "null", "?", "-", ""}  # the last is a bare full stop
_ZEROS = re.compile(r"(-?[0-9]+)(?:,0+|\.000)")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([.,\s'][0-9]{3})+")
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\xad\u200b\u200e\u200f\u2060\ufeff]")
_LIST = re.compile(r"\[(?=.*\.[0-9]*[1-9])[-+0-9.e,\s]*\]", re.DOTALL)  # with a fraction


def alike(labels: Iterable[Label]) -> list[list[str]]:
    """The groups that differ only in letter case, letter width, unseen marks or a final stop."""
    groups: dict[str, list[str]] = {}
    for label in dict.fromkeys(label for label in labels if isinstance(label, str)):
        groups.setdefault(bare(label).casefold(), []).append(label)
    return [group for group in groups.values() if len(group) > 1]


def bare(label: str) -> str:
    return unicodedata.normalize("NFKC", _UNSEEN.sub("", label)).rstrip(".")


def _is_typed(label: str) -> bool:
    """As people write words, and unlike a code such as aB."""
    text = bare(label)
    return text in (text.lower(), text.upper(), text.title(), text.capitalize())


def check_spellings(kind: str, origin: Origin, *columns: Column) -> None:
    """For the columns that say which labels there are. Short codes may well differ by case."""
    texts = [str(label) for c in columns if not c.labels.are_integers for label in c.labels]
    groups, letters = alike(texts), 2 if kind == "action" else 3
    typed = all(_is_typed(label) for group in groups for label in group)
    groups = [group for group in groups if typed and sum(map(str.isalpha, group[0])) >= letters]
    for group in groups or _whole_numbers(texts, columns):
        rows = {label: _first_row(label, columns) for label in group}
        (usual, above), (odd, row) = sorted(rows.items(), key=lambda item: item[1])[:2]
        raise origin.error(
            row,
            f"{kind} {odd!r} is {usual!r} of row {origin.row_numbers[above]} in another "
            "spelling; spell them alike or, if they differ, give them different names",
        )


def _whole_numbers(texts: list[str], columns: Iterable[Column]) -> list[list[str]]:
    """Pairs such as 3 and 3,0, or 3000 and 3.000, or a number in wide digits and in plain ones."""
    odd = [text for text in texts if not text.isascii() or not text.isalnum()]
    pairs = [[match[1], match[0]] for match in map(_ZEROS.fullmatch, odd) if match]
    pairs += [[re.sub(r"\D", "", text), text] for text in odd if _GROUPED.fullmatch(text)]
    pairs += [
        [digits, text] for text in odd if (digits := bare(text)).isdecimal() and digits != text
    ]
    known = {str(label) for column in columns for label in column.labels} if pairs else set()
    return [pair for pair in pairs if pair[0] in known]


def check_none_unknown(kind: str, origin: Origin, column: Column) -> None:
    """NA among numbered ids would gather rows that have nothing to do with each other."""
    texts = [] if column.labels.are_integers else [*map(str, column.labels)]
    unknown = [code for code, text in enumerate(texts) if text.casefold().rstrip(".") in UNKNOWN]
    if unknown and 0 < sum(text[0].isdecimal() for text in texts) == len(texts) - len(unknown):
        row = np.isin(column.codes, unknown).argmax()
        raise origin.error(row, f"{kind} is {column[row]}, a missing value; mend or delete the row")


def check_no_lists(kind: str, origin: Origin, column: Column) -> None:
    """Each would be a label of its own, and nothing would be learned of the numbers in it."""
    for code, label in enumerate(() if column.labels.are_integers else column.labels):
        if _LIST.fullmatch(str(label)):
            prefix = "obs" if kind == "state" else kind
            raise origin.error(
                (column.codes == code).argmax(),
                f"{kind} is the list {label}; give each number a column ({prefix}_0, {prefix}_1 "
                "and so on), or save the table as Parquet",
            )


def _first_row(label: str, columns: Iterable[Column]) -> int:
    rows = (first(c.filled & (c.codes == c.labels.code(label))) for c in columns)
    return min((row for row in rows if row is not None), default=0)
