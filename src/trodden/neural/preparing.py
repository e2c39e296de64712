"""From the user's files to the decisions that are learned from, and an untrained policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from trodden._core.arrays import Bools
from trodden.data.demonstrations import Demonstrations, read_unlabeled
from trodden.data.labels import Column
from trodden.data.making import env_name, time_limit
from trodden.data.spelling import check_no_lists, check_spellings
from trodden.envs.columns import named_as, space_shown_by
from trodden.envs.pairs import Pairs
from trodden.envs.plausibility import check_plausible, outside_bounds
from trodden.envs.rollouts import spaces_of
from trodden.envs.spaces import Space
from trodden.model.borrowing import Borrowing
from trodden.neural.cloning import held_out
from trodden.neural.encoder import Encoder
from trodden.neural.kinship import alike_episodes
from trodden.neural.policy import NeuralPolicy
from trodden.neural.seeing import trained_encoder
from trodden.neural.shown import Shown
from trodden.neural.units import Units, layout_of

if TYPE_CHECKING:
    from trodden.neural.methods import NeuralMethod


@dataclass(frozen=True)
class Material:
    method: Any  # with its settings settled
    sources: list[Pairs]  # the demonstrations, and then any unlabeled episodes that are trusted
    shown: Shown  # all of those
    held: Bools  # the pairs that cloning holds out, which no encoder has seen
    borrowing: Borrowing | None

    @property
    def start(self) -> NeuralPolicy:
        return self.shown.policy

    def facts(self, errors: dict[str, float]) -> dict[str, Any]:
        pairs = self.sources[0]
        found = {name: errors.get(name, np.nan) for name in ("action_error", "repeat_error")}
        counts = {
            "decisions": len(pairs),
            "episodes": int(pairs.opens.sum()),
            "longest_episode": int(pairs.demos.true_lengths.max()),
            "clipped": float(outside_bounds(pairs.actions, self.start.action_space).mean()),
            "has_actions": pairs.acted,
        }
        return counts | {name: None if np.isnan(error) else error for name, error in found.items()}


def prepared(
    method: "NeuralMethod",
    demonstrations: Any,
    unlabeled: Any,
    env: Any,
    random: np.random.Generator,
) -> Material:
    """Everything is checked against the environment, if there is one."""
    limit = None if env is None else time_limit(env)
    demos = Demonstrations.read(demonstrations, cluster=method.cluster).cut_at(limit)
    others = read_unlabeled(unlabeled, method.cluster, discrete=False)
    aside = random.spawn(1)[0]  # so that unlabeled episodes that go unused change nothing
    demos = thinned_at_random(demos, method.thin, random)
    states_only = method.takes_states_only and not demos.actions.filled.any()
    owner = "the model" if env is None else env_name(env)

    def checked(read: Demonstrations[Any], spaces: tuple[Space, Space]) -> Pairs:
        pairs = Pairs.of(read, *spaces, owner, states_only)
        check_plausible(pairs, *spaces)
        return pairs

    spaces = _spaces([demos], env)
    pairs, method = checked(demos, spaces), method.settled(demos, layout_of(spaces[1]))
    sources, held = [pairs], held_out(pairs, random)
    encoder = trained_encoder(pairs, ~held, *spaces, random)
    borrowing, logs = None if unlabeled is None else Borrowing.of(None, np.zeros(0)), None
    if others is not None:
        others = thinned_at_random(others.cut_at(limit), method.thin, aside)
        wider = _spaces([demos, others], env)  # without an environment, there may be more labels
        logs = checked(others, wider)
        everything = _shown(method, Pairs.join([pairs, logs], *wider), *wider, encoder, aside)
        weights = np.zeros(len(others))
        weights[np.unique(others.episode_codes[logs.rows])] = alike_episodes(everything, len(pairs))
        borrowing = Borrowing.of(others, weights)
        if weights.any():
            trusted = _weighted_like(pairs, others.take(weights > 0))
            spaces = _spaces([demos, trusted], env)
            sources.append(Pairs.of(trusted, *spaces, owner, states_only))
            pairs = Pairs.join(sources, *spaces)
            unseen, held = held, held_out(pairs, aside)
            if encoder is not None:
                held[: len(unseen)] = unseen
    shown = replace(_shown(method, pairs, *spaces, encoder, random), unlabeled=logs)
    return Material(method, sources, shown, held, borrowing)


def thinned_at_random(
    demos: Demonstrations[Any], every: int, random: np.random.Generator
) -> Demonstrations[Any]:
    """Every so many decisions, from an offset that is drawn for each episode."""
    if every == 1:
        return demos
    decisions = np.minimum(demos.true_lengths, demos.lengths)
    return demos.thinned(every, random.integers(decisions.clip(1, every)))


def _weighted_like(pairs: Pairs, others: Demonstrations[Any]) -> Demonstrations[Any]:
    """Two files' weights need not be in the same units."""
    factor = pairs.weights.mean() / others.weights[others.decided].mean()
    return replace(others, weights=factor * others.weights)


def _spaces(read: Sequence[Demonstrations[Any]], env: Any) -> tuple[Space, Space]:
    if env is None:
        for kind, cells in (("state", read[0].states), ("action", read[0].actions)):
            if isinstance(cells, Column):
                check_spellings(kind, read[0].origin, cells)
                check_no_lists(kind, read[0].origin, cells)
        seen = space_shown_by("observation", _together([demos.states for demos in read]))
        done = space_shown_by("action", _together([demos.actions for demos in read]))
    else:
        seen, done = spaces_of(env)
    return named_as(seen, read[0].states), named_as(done, read[0].actions)


def _together(cells: list[Any]) -> Any:
    """Labels are pooled. Numbers take their shapes from the first."""
    return Column.join(cells) if all(isinstance(each, Column) for each in cells) else cells[0]


def _shown(
    method: "NeuralMethod",
    pairs: Pairs,
    seen: Space,
    done: Space,
    encoder: Encoder | None,
    random: np.random.Generator,
) -> Shown:
    """In the units of a new, untrained policy."""
    encoded = pairs.observations if encoder is None else encoder(pairs.observations)
    inner = seen if encoder is None else encoder.space
    head = method.head(layout_of(inner), layout_of(done))
    policy = NeuralPolicy(
        head,
        head.new_weights(method.widths, random),
        seen,
        done,
        Units.of(inner, encoded),
        Units.of(done, pairs.actions.clip(done.low, done.high)),
        encoder=encoder,
    )
    return Shown.of(pairs, policy, policy.observation_units.standard(encoded))
