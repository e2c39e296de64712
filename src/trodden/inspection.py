"""What was read from some demonstrations, and anything suspicious in them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trodden._core.arrays import Ints
from trodden._core.errors import counted, listing
from trodden.data.copies import LONG_ENOUGH, first_copies
from trodden.data.decisions import match
from trodden.data.demonstrations import Demonstrations
from trodden.data.doubts import missing_codes
from trodden.data.endings import Ending, stopped_by_a_clock
from trodden.data.graph import Graph, as_graph, is_graph
from trodden.data.jumps import jumps
from trodden.data.labels import MISSING, Column
from trodden.data.making import env_name, opened, time_limit
from trodden.data.mdp import MDP, as_mdp
from trodden.data.spelling import alike
from trodden.data.trips import Moves, Trips
from trodden.data.vectors import Vectors
from trodden.envs.endings import flagged_as_terminated
from trodden.envs.pairs import Pairs
from trodden.envs.plausibility import outside_bounds
from trodden.envs.rollouts import spaces_of

_MOST_LISTED, _SAMPLED = 30, 100_000  # actions or columns; rows


def inspect(demonstrations: Any, world: Any = None) -> dict[str, Any]:
    """Counts and warnings.

    Given an MDP, it also checks the moves and reports their coverage. Rows of numbers are checked
    against an environment's spaces instead.
    """
    if is_graph(world):
        return _on_graph(demonstrations, as_graph(world))
    demos = Demonstrations.read(demonstrations, discrete=isinstance(world, MDP))
    if demos.lacks_timeouts and world is not None and not demos.are_discrete:
        with opened(world) as made:
            demos = demos.cut_at(time_limit(made))
    report: dict[str, Any] = {
        **demos.totals(),
        "episode_rows": _lengths(demos),
    }
    for labels, numbers, prefix, cells in (
        ("states", "observation_size", "obs", demos.states),
        ("actions", "action_size", "action", demos.actions),
    ):
        if isinstance(cells, Vectors):
            report[numbers] = len(cells.names)
            report.setdefault("ranges", {}).update(_ranges(cells, prefix))
        else:
            report[labels] = int(np.count_nonzero(_uses(cells)))
    if isinstance(demos.actions, Column):
        uses = _uses(demos.actions)
        commonest = np.argsort(-uses, kind="stable")[: min(_MOST_LISTED, report["actions"])]
        report["action_counts"] = {str(demos.actions.labels[c]): int(uses[c]) for c in commonest}
    warnings = list(_warnings(demos, report))
    if world is not None and demos.are_discrete:
        report["coverage"] = _coverage(demos, as_mdp(world))
    elif world is not None:
        warnings += _against_spaces(demos, world)
    else:
        warnings += _doubtful_endings(demos)
    return report | {"warnings": warnings}


def _on_graph(source: Any, graph: Graph) -> dict[str, Any]:
    trips = Trips.read(source, graph, repair=True)
    moves = Moves.of(trips.demos, graph)
    needed = ", ".join(f"{name} {count:,}" for name, count in trips.repairs.items() if count)
    warnings = [f"these trips need --repair, which gives: {needed}"] * bool(needed)
    return {
        "episodes": len(trips.demos),
        "decisions": len(moves.rows),
        "episode_rows": _lengths(trips.demos),
        "destinations": len(np.unique(moves.destinations)),
        "nodes": len(graph.nodes),
        "edges": len(graph),
        "edges_taken": len(np.unique(moves.edges)),
        "features": list(graph.with_constant().feature_names),
        "warnings": warnings
        + [note.removesuffix(".") for note in (*moves.notes(trips.demos), *graph.notes)],
    }


def _lengths(demos: Demonstrations[Any]) -> dict[str, float]:
    rows = demos.lengths
    return {
        "shortest": int(rows.min()),
        "median": float(np.median(rows)),
        "longest": int(rows.max()),
    }


def _uses(column: Column) -> Ints:
    return np.bincount(column.codes[column.filled], minlength=len(column.labels))


def _coverage(demos: Demonstrations, mdp: MDP) -> dict[str, float]:
    dynamics, seen = mdp.dynamics, np.unique(match(demos, mdp).rows)
    return {
        "states": len(np.unique(dynamics.segments.owners[seen])) / int(np.sum(~dynamics.terminal)),
        "pairs": len(seen) / int(np.sum(dynamics.row_actions != MISSING)),
    }


def _ranges(cells: Vectors, prefix: str) -> dict[str, list[float]]:
    """The least and largest value of each column; of all together, if there are many."""
    ends = np.column_stack([np.fmin.reduce(cells.values), np.fmax.reduce(cells.values)]).astype(
        float
    )
    if len(ends) > _MOST_LISTED:
        return {f"{prefix}_*": [ends[:, 0].min(), ends[:, 1].max()]}
    return {f"{prefix}_{name}": pair for name, pair in zip(cells.names, ends.tolist(), strict=True)}


def _against_spaces(demos: Demonstrations[Any], env: Any) -> Iterator[str]:
    with opened(env) as made:
        (seen, done), name, limit = spaces_of(made), env_name(made), time_limit(made) or np.inf
    pairs = Pairs.of(demos, seen, done, name, states_only=not demos.actions.filled.any())
    if outside := int(outside_bounds(pairs.actions, done).any(axis=1).sum()):
        yield f"outside the bounds of {name}, and clipped to them: {counted(outside, 'action')}"
    # A few stray outside in many environments.
    if (strays := outside_bounds(pairs.observations, seen).mean(axis=0) > 0.1).any():
        columns = listing([f"obs_{seen.names[place]}" for place in np.flatnonzero(strays)])
        yield f"often outside the bounds of {name}, so perhaps in other units or order: {columns}"
    if late := int(np.sum(flagged_as_terminated(demos) & (demos.true_lengths >= limit))):
        yield f"terminated at the time limit, so taken as cut off: {counted(late, 'episode')}"
    if long := int(np.sum(demos.true_lengths > limit)):
        yield f"past the time limit of {limit}, so perhaps joined: {counted(long, 'episode')}"


def _warnings(demos: Demonstrations[Any], report: dict[str, Any]) -> Iterator[str]:
    if report.get("actions") == 0 and demos.are_discrete:
        yield "there are no actions, so each must follow from the next state in an MDP"
    elif report.get("actions") == 0:
        yield "there are no actions, so only the methods that act in an environment can learn"
    elif report.get("actions") == 1:
        yield "only one action is ever taken"
    if gaps := demos.gaps:
        yield f"step has {counted(gaps, 'gap')}; a gap is never taken for a transition"
    if unweighted := int(np.sum(demos.weights == 0)):
        yield f"weight is 0, so the decision is left out, in {counted(unweighted, 'row')}"
    for kind, prefix, cells in (
        ("state", "obs", demos.states),
        ("action", "action", demos.actions),
    ):
        if isinstance(cells, Vectors):
            yield from _odd_columns(cells, prefix)
        elif groups := [" and ".join(map(repr, group)) for group in alike(cells.labels)]:
            yield f"these {kind}s differ only in case or a final full stop: {listing(groups)}"
    if len(copies := demos.episodes.values[first_copies(demos) < np.arange(len(demos))]):
        yield f"identical to an earlier one: {counted(len(copies), 'episode')} ({listing(copies)})"
    if isinstance(demos.states, Vectors) and len(rows := jumps(demos.states, demos.continues)):
        episodes = demos.episodes.values[demos.offsets.searchsorted(rows, side="right") - 1]
        places = [f"{s} of episode {e}" for s, e in zip(demos.steps[rows], episodes, strict=True)]
        yield (
            f"the observations make {counted(len(rows), 'jump')}, as at a reset that no flag marks "
            f"or where rows were lost: after step {listing(places, 3)}"
        )


def _doubtful_endings(demos: Demonstrations[Any]) -> Iterator[str]:
    """Those that an environment's time limit would settle."""
    lengths = demos.true_lengths
    if count := int(stopped_by_a_clock(lengths, demos.endings == Ending.TERMINATED).sum()):
        yield (
            f"terminated after exactly {lengths.max():,} steps, so perhaps cut off by a time "
            f"limit: {counted(count, 'episode')}"
        )
    if demos.lacks_timeouts and len(demos) == 1 and not demos.endings.any():
        yield (
            "no array marks where episodes end, so all rows are one; if one does, name it with "
            "--columns done=NAME"
        )


def _odd_columns(cells: Vectors, prefix: str) -> Iterator[str]:
    if cells.shapes:  # in an image, many pixels are constant or alike
        return
    names = np.array([f"{prefix}_{name}" for name in cells.names])
    fixed = np.fmin.reduce(cells.values) == np.fmax.reduce(cells.values)
    if fixed.any():
        yield f"these columns never change: {listing(names[fixed])}"
    sample = cells.take(np.flatnonzero(cells.filled)[:: -(-len(cells) // _SAMPLED)]).values
    firsts: dict[bytes, str] = {}
    earlier = np.array(
        [firsts.setdefault(c.tobytes(), n) for c, n in zip(sample.T, names, strict=True)]
    )
    if len(sample) >= LONG_ENOUGH and (twice := (earlier != names) & ~fixed).any():
        pairs = [f"{a} and {b}" for a, b in zip(earlier[twice], names[twice], strict=True)]
        yield f"these columns seem to be the same: {listing(pairs)}"
    if (coded := missing_codes(sample).any(axis=0)).any():
        yield f"a value such as -999 may stand for a missing one in: {listing(names[coded])}"
