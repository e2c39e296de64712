"""The columns of an edge table as features: numbers as they are, and text as indicators."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trodden._core.arrays import Floats, Ints, ReadOnlyArrays, first
from trodden._core.errors import InputError, listing, suggestion
from trodden.data.doubts import check_no_marker, doubt_about
from trodden.data.headers import words
from trodden.data.labels import folded
from trodden.data.spelling import UNKNOWN, bare
from trodden.data.table import Table, as_number

CONSTANT = "constant"
MOST_LEVELS = 20  # of a column of categories
_THING = "(edge|link|way|road|street|route|node|osm|object)"
_END = "(from|to|start|end|source|target|origin|destination|node|mid|centroid|[abuv])"
_LABEL = re.compile(
    r"(.*_)?(ids?|names?|geom|geometry|wkt|lat|lon|lng|latitude|longitude)|id_.*|[fg]id"
    rf"|{_THING}_?(id|no|nr|key)|{_END}_?node(_?n[or])?|key|no|nr|ref|reversed|bearing|heading|azimuth"
)
_COORDINATE = re.compile(rf"({_END}_)*[xy](_?[0-2]|_{_END}|_coord)?")
_AXIS = re.compile(r"(?<![a-z])[xy](?![a-z])")
_NUMBERED = re.compile(r".*_(no|nr|key)")  # lanes_no may count them, and bridge_no name one


@dataclass(frozen=True, eq=False)
class Attributes(ReadOnlyArrays):
    """Every column that could be a feature, whether or not it is used."""

    values: Mapping[str, Floats]  # one per edge; text has a "column=level" for each level
    groups: Mapping[str, Sequence[str]]  # by column; text leaves out its commonest level
    faults: Mapping[str, str]  # why a column cannot be one; or, if it has values, is in doubt
    left_out: Sequence[str]  # columns that are no fault, but are used only on request

    def expanded(self, use: Sequence[str], source: str, any_level: bool = False) -> tuple[str, ...]:
        """The features that some names stand for. With `any_level`, one that no edge has is 0."""
        known = {folded(name): [name] for name in (CONSTANT, *self.values)}
        known |= {folded(column): list(names) for column, names in self.groups.items()}
        texts = {folded(name.partition("=")[0]) for name in self.values if "=" in name}
        faults = {
            folded(name): text for name, text in self.faults.items() if name not in self.groups
        }
        found = []
        for name in use:
            column = folded(name.partition("=")[0])
            if fault := faults.get(folded(name), faults.get(column)):
                raise InputError(fault)
            if folded(name) not in known and not (any_level and "=" in name and column in texts):
                raise InputError(
                    f"{source}: there is no feature {name!r}{suggestion(name, self.values)}; the "
                    f"features are {listing([*self.values, CONSTANT], 12)}"
                )
            found += known.get(folded(name), [name])
        return tuple(dict.fromkeys(found))

    def column(self, name: str, edges: int) -> Floats:
        return self.values.get(name, np.full(edges, float(name == CONSTANT)))


def read_attributes(table: Table, rows: Ints) -> Attributes:
    """`rows` has the table's row for each edge."""
    values: dict[str, Floats] = {}
    groups, faults, left_out = {}, {}, []
    known = {words(name) for name in table.names}
    for name in table.names:
        if folded(name) in ("source", "target", "edge", "directed"):
            continue
        try:
            found = _numbers(table, name) if table.has_numbers(name) else _levels(table, name)
        except InputError as error:
            found, faults[name] = {}, str(error)
        except TypeError:  # a frame's cell that cannot be compared
            found, faults[name] = {}, f"{table.origin.name}: {name} holds lists"
        values |= {key: column[rows] for key, column in found.items()}
        if found:
            groups[name] = list(found) if name in found else list(found)[1:]
        elif name not in faults:
            left_out.append(name)
            faults[name] = (
                f"{table.origin.name}: {name} has more than {MOST_LEVELS} different texts"
            )
            continue
        numbers = found.get(name)
        if _is_label(words(name), known) or (numbers is not None and _say_nothing(name, numbers)):
            left_out.append(name)
        elif found and (doubt := _doubt(table, name, found, known)):
            faults[name] = doubt
    return Attributes(values, groups, faults, left_out)


def _numbers(table: Table, name: str) -> dict[str, Floats]:
    numbers = table.numbers(name)
    check_no_marker(table, name, numbers)
    return {name: numbers}


def _levels(table: Table, name: str) -> dict[str, Floats]:
    """Indicators, the commonest first; none for a name or some other free text."""
    column = table.optional_labels(name)
    keys = [bare(folded(label)) for label in column.labels]
    if not 0 < len(set(keys) - UNKNOWN) <= MOST_LEVELS:
        return {}
    column = table.labels(name)
    if (row := first(np.isin(keys, list(UNKNOWN))[column.codes])) is not None:
        cause = f"{name} is {column[row]}, which marks a missing value (rename a class so called)"
        raise table.origin.error(row, cause)
    if set(keys) <= {"true", "false", "yes", "no"}:
        return {name: 1.0 * table.flags(name)}
    listed = np.array([key.startswith("[") for key in keys])
    if (row := first(listed[column.codes])) is not None:
        raise table.origin.error(row, f"{name} is the list {column[row]}, not one value")
    levels, codes = np.unique(keys, return_inverse=True)
    codes = codes[column.codes]
    ranked = np.argsort(-np.bincount(codes), kind="stable")
    return {f"{name}={levels[code]}": 1.0 * (codes == code) for code in ranked}


def _is_label(name: str, known: Collection[str]) -> bool:
    """Whether a name says that its column is an id, a name or a place, and could not be more."""
    if name in ("u", "v"):
        return "u" in known and "v" in known
    return bool(_LABEL.fullmatch(name) or (_COORDINATE.fullmatch(name) and _paired(name, known)))


def _paired(name: str, known: Collection[str]) -> bool:
    """Whether a name with the word x has one beside it with y, or the other way round."""
    other = _AXIS.sub(lambda axis: "x" if axis[0] == "y" else "y", name)
    return other != name and other in known


def _say_nothing(name: str, numbers: Floats) -> bool:
    """Whether all are 0, or they are a running count."""
    counts_up = len(numbers) > MOST_LEVELS and np.ptp(numbers) == len(numbers) - 1
    return not numbers.any() or bool((counts_up or words(name) == "index") and _unique(numbers))


def _unique(numbers: Floats) -> bool:
    return not (numbers % 1).any() and len(np.unique(numbers)) == len(numbers)


def _doubt(table: Table, name: str, found: dict[str, Floats], known: Collection[str]) -> str | None:
    """Why a column that could be a feature is one only if the user says so."""
    where, numbers = f"{table.origin.name}: {name}", found.get(name)
    if numbers is None:
        amounts = [key for key in found if np.isfinite(as_number(key.rpartition("=")[2]))]
        return f"{where} has both numbers and text, as in {listing(found)}" if amounts else None
    if _paired(words(name), known):
        return f"{where} may be a coordinate, or one of two columns that a merge left"
    huge = len(numbers) > MOST_LEVELS and numbers.min() >= 1e6 and _unique(numbers)
    if huge or _NUMBERED.fullmatch(words(name)):
        return f"{where} may be an id, and no feature"
    return doubt_about(table, name, numbers)
