"""robomimic's HDF5 files: a group `data/demo_<i>` for each episode."""

import re
from pathlib import Path

from trodden._core.errors import InputError, listing
from trodden.data.datasets.episodes import Collector, Episodes
from trodden.data.datasets.faults import check_total
from trodden.data.datasets.hdf5 import Group
from trodden.data.datasets.keys import (
    Keys,
    fetched,
    flag_keys,
    no_observations,
    picked,
    successors,
    within,
)
from trodden.data.datasets.libero import late_keys
from trodden.data.renaming import their_names

_DEMO = re.compile(r"demo_([0-9]{1,18})")


def is_robomimic(file: Group) -> bool:
    return file.has_group("data") and any(map(_DEMO.fullmatch, file.group("data").children()))


def read_robomimic(path: Path, file: Group) -> Episodes:
    data = file.group("data")
    demos = {int(found[1]): found[0] for found in map(_DEMO.fullmatch, data.children()) if found}
    numbers = sorted(_masked(path, file, demos))
    sample = data.group(demos[numbers[0]])
    names = sample.names()
    seen = picked("obs", names, "obs") or _low_dimensional(sample, names) or within("states", names)
    if not seen:
        raise no_observations(path, "low-dimensional arrays in obs, or states", names)
    done = picked("action", names) or within("actions", names) or {(): "actions"}
    flags = flag_keys(names)  # `dones` may mean success, the last row or nothing
    following, collector = successors(seen, names), Collector(path)
    late = late_keys(data, sample, names, seen)
    for number in numbers:
        demo = data.group(demos[number])
        observations, actions, raised = (
            fetched(demo, seen),
            fetched(demo, done),
            fetched(demo, flags),
        )
        moves = collector.check_counts(number, observations, actions, final=False)
        promised = demo.attribute("num_samples")
        check_total(collector.where(number), "num_samples", "action", promised, moves, "its arrays")
        if late:  # so nothing was stored of what the first action was chosen in
            final = len(late) == len(seen)
            if not final:
                observations = {
                    path: part[:-1] if path in late else part[1:]
                    for path, part in observations.items()
                }
            actions = {path: part[1:] for path, part in actions.items()}
            raised = {ending: part[1:] for ending, part in raised.items()}
            collector.add(number, observations, actions, raised, final=final)
        else:
            then = fetched(demo, following)
            collector.add(number, observations, actions, raised, final=False, successors=then)
    return collector.episodes()


def _low_dimensional(demo: Group, names: list[str]) -> Keys:
    return {path: name for path, name in within("obs", names).items() if len(demo[name].shape) < 3}


def _masked(path: Path, file: Group, demos: dict[int, str]) -> list[int]:
    """The episodes in the splits that the user names, or else all."""
    masks = their_names("mask", file.group("mask").children()) if file.has_group("mask") else []
    if not masks:
        return list(demos)
    members = {str(name) for mask in masks for name in file[f"mask/{mask}"][:]}
    absent = sorted(members - set(demos.values()))
    if absent or not members:
        cause = f"names {listing(absent)}, which data lacks" if members else "is empty"
        raise InputError(f"{path}: the mask {'+'.join(masks)} {cause}")
    return [number for number, name in demos.items() if name in members]
