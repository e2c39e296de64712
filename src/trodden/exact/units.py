"""Standard units for the features, in which weights are searched for, penalised and compared."""

import numpy as np
from scipy import sparse

from trodden._core.arrays import Bools, Floats, Ints, first, offsets_of, ranges
from trodden._core.errors import InputError
from trodden.data.features import Features
from trodden.data.mdp import MDP
from trodden.exact.planning import Planner

_GAP = 10
FAINT, ROUNDING = 1e-3, 1e-13  # shares of a feature's size
_SAMPLED = 1000  # decisions


def centres_and_scales(features: Features, taken: Ints) -> tuple[Floats, Floats]:
    """Each feature's median, and its root mean square distance from that where it differs.

    An indicator has scale 1 however rare it is, whereas its standard deviation would shrink with
    its frequency and leave the rarest features almost unpenalised.
    """
    table, rows = features.table.tocsc(), len(features.lookup)
    uses = np.bincount(features.lookup % table.shape[0], minlength=table.shape[0])
    chosen = np.zeros(table.shape[0], dtype=bool)
    chosen[features.lookup[taken]] = True
    centres, scales = np.zeros(table.shape[1]), np.ones(table.shape[1])
    # Sparse indicators are done already, and there may be very many.
    indicator = (np.diff(table.indptr) == (table == 1).sum(axis=0)) & (2 * (table.T @ uses) < rows)
    for feature in np.flatnonzero(~indicator):
        entries = slice(*table.indptr[feature : feature + 2])
        counts = uses[table.indices[entries]]
        values = np.repeat(table.data[entries], counts)
        was_chosen = np.repeat(chosen[table.indices[entries]], counts)
        if 2 * len(values) >= rows:  # otherwise the median is 0, and the zeros do not count
            values = np.pad(values, (0, rows - len(values)))
            was_chosen = np.pad(was_chosen, (0, rows - len(was_chosen)), constant_values=True)
            centres[feature] = _median(values)
        distances = np.abs(values - centres[feature])
        differs = distances > 1e-13 * abs(centres[feature])
        if differs.any():
            scales[feature] = _typical(distances[differs], was_chosen[differs])
        elif centres[feature]:
            scales[feature] = abs(centres[feature])
    if (odd := first(np.abs(np.log10(scales)) > 100)) is not None:
        raise InputError(
            f"feature {features.names[odd]!r} has a scale of {scales[odd]:.0e}, outside "
            "1e-100 to 1e100; change its units"
        )
    return centres, scales


def _median(values: Floats) -> float:
    """Of two middle values the smaller in size, so that a change of sign changes nothing."""
    lower, upper = (len(values) - 1) // 2, len(values) // 2
    ranked = np.partition(values, lower)
    return float(min(ranked[lower], ranked[upper:].min(), key=abs))


def _typical(distances: Floats, chosen: Bools) -> float:
    """The root mean square, but for a prohibitive cost: far above the rest, and never paid."""
    far = distances > 2 * _GAP * _median(distances)
    if far.any() and not chosen[far].any() and distances[far].min() > _GAP * distances[~far].max():
        distances = distances[~far]
    return float(distances.max() * np.sqrt(np.mean((distances / distances.max()) ** 2)))


def faint_features(planner: Planner, features: Floats, taken: Ints) -> tuple[Ints, Floats]:
    """Those whose effect on choices is tiny beside their size, as for Unix times; and that effect.

    Differences within a few recorded states, now or a step later, say which are worth a solve.
    """
    segments, transitions = planner.segments, planner.mdp.dynamics.transitions
    states = np.unique(segments.owners[taken[:: len(taken) // _SAMPLED + 1]])
    sizes = segments.sizes[states]
    rows = ranges(segments.offsets[states], sizes)
    moves = transitions[rows]
    reached, places = np.unique(moves.indices, return_inverse=True)
    moves = sparse.csr_array((moves.data, places, moves.indptr), (len(rows), len(reached)))
    ahead = features[rows] + moves @ features[segments.offsets[reached]]
    firsts = np.repeat(ahead[offsets_of(sizes)[:-1]], sizes, axis=0)
    spreads = np.abs(ahead - firsts).max(axis=0, initial=0)
    suspects = np.flatnonzero((spreads > ROUNDING) & (spreads < FAINT))
    if not len(suspects):
        return suspects, np.zeros(0)
    effects, potential = unshaped(planner, features[:, suspects])
    effects = np.abs(effects).max(axis=0)
    faint = (effects > ROUNDING * np.abs(potential).max(axis=0)) & (effects < FAINT)
    return suspects[faint], effects[faint]


def unshaped(planner: Planner, features: Floats) -> tuple[Floats, Floats]:
    """Features less as much potential shaping as can be, and the potential. No choice changes."""
    segments, mdp = planner.segments, planner.mdp
    even = segments.spread(1 / segments.sizes)
    if mdp.horizon is None:
        potential = planner.flow(even[None]).values(features, 1e-13)[0]
    else:  # the last step cuts shaping short, except at states that no move leads to
        potential = segments.weighted(even) @ features
        potential[mdp.dynamics.transitions.indices] = 0
    return features - segments.spread(potential) + planner.moves @ potential, potential


def published_units(mdp: MDP, span: float) -> Floats:
    """What brings each feature to a range of 1, times 1 - gamma; at discount 1, over the length."""
    used = mdp.features.table[np.unique(mdp.features.lookup)]
    least, most = used.min(axis=0).toarray().ravel(), used.max(axis=0).toarray().ravel()
    if mdp.dynamics.terminal.any():  # after the end every feature is 0
        least, most = np.minimum(least, 0), np.maximum(most, 0)
    widths = np.where(most - least > 1e-13 * np.abs(most), most - least, np.abs(most))
    return (1 - mdp.discount or 1 / span) / np.where(widths > 0, widths, 1)
