"""The columns of an edge table as features: numbers as they are, and text as indicators."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trodden._core.arrays import Floats, ReadOnlyArrays, first
from trodden._core.errors import InputError, listing, suggestion
from trodden.data.labels import folded
from trodden.data.spelling import bare
from trodden.data.table import MOST_LEVELS, Table

CONSTANT = "constant"
_NOT_A_FEATURE = re.compile(
    r"(.*[_ .])?(ids?|no|nr|names?|key|geom|geometry|wkt|x|y|lat|lon|lng|latitude|longitude)"
    r"|(edge|link|way|road|node|osm|object|f|g)(id|no|nr)|id[_ ].*|(from|to|start|end|a|b)[_ ]?node"
    r"|u|v|ref|reversed|index|[xy][12]|bearing|heading|azimuth"
)


@dataclass(frozen=True, eq=False)
class Attributes(ReadOnlyArrays):
    """Every column that could be a feature, whether or not it is used."""

    values: Mapping[str, Floats]  # one per edge; text has a "column=level" for each level
    groups: Mapping[str, Sequence[str]]  # by column; text leaves out its commonest level
    faults: Mapping[str, str]  # why a column cannot be one
    left_out: Sequence[str]  # columns that are no fault, but are used only on request

    def expanded(self, use: Sequence[str], source: str, any_level: bool = False) -> tuple[str, ...]:
        """The features that some names stand for. With `any_level`, one that no edge has is 0."""
        known = {folded(name): [name] for name in (CONSTANT, *self.values)}
        known |= {folded(column): list(names) for column, names in self.groups.items()}
        texts = {folded(name.partition("=")[0]) for name in self.values if "=" in name}
        faults, found = {folded(name): fault for name, fault in self.faults.items()}, []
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


def read_attributes(table: Table, order: np.ndarray) -> Attributes:
    values: dict[str, Floats] = {}
    groups, faults, left_out = {}, {}, []
    for name in table.names:
        if folded(name) in ("source", "target", "edge"):
            continue
        is_label = bool(_NOT_A_FEATURE.fullmatch(folded(name)))
        try:
            found = _numbers(table, name) if table.has_numbers(name) else _levels(table, name)
        except InputError as error:
            found, faults[name] = {}, str(error)
        except TypeError:  # a frame's cell that cannot be compared
            found, faults[name] = {}, f"{table.origin.name}: {name} holds lists"
        values |= {key: column[order] for key, column in found.items()}
        if found:
            groups[name] = list(found) if name in found else list(found)[1:]
        is_zero = name in found and not found[name].any()
        if is_label or is_zero or _are_ids(found.get(name)) or not (found or name in faults):
            left_out.append(name)
            if not found:
                text = f"{table.origin.name}: {name} has more than {MOST_LEVELS} different texts"
                faults.setdefault(name, text)
    return Attributes(values, groups, faults, left_out)


def _numbers(table: Table, name: str) -> dict[str, Floats]:
    return {name: table.numbers(name)}


def _levels(table: Table, name: str) -> dict[str, Floats]:
    """Indicators, the commonest first; none for a name or some other free text."""
    column = table.optional_labels(name)
    keys = [bare(folded(label)) for label in column.labels]
    if not 0 < len(set(keys)) <= MOST_LEVELS:
        return {}
    column = table.labels(name)
    if set(keys) <= {"true", "false", "yes", "no"}:
        return {name: 1.0 * table.flags(name)}
    listed = np.array([key.startswith("[") for key in keys])
    if (row := first(listed[column.codes])) is not None:
        raise table.origin.error(row, f"{name} is the list {column[row]}, not one value")
    levels, codes = np.unique(keys, return_inverse=True)
    codes = codes[column.codes]
    ranked = np.argsort(-np.bincount(codes), kind="stable")
    return {f"{name}={levels[code]}": 1.0 * (codes == code) for code in ranked}


def _are_ids(numbers: Floats | None) -> bool:
    """Whole numbers that never repeat, and are either a running count or huge."""
    if numbers is None or len(numbers) <= MOST_LEVELS or (numbers % 1).any():
        return False
    counts_up = np.ptp(numbers) == len(numbers) - 1
    return bool((counts_up or numbers.min() >= 1e6) and len(np.unique(numbers)) == len(numbers))
