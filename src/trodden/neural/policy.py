"""A trained policy, acting in the user's own units. It runs on NumPy: no dispatch, no compiling."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trodden._core.arrays import Bools, Floats, Ints
from trodden._core.errors import InputError, check_whole
from trodden._core.seeds import generator
from trodden.data.labels import Column, Label
from trodden.data.writing import Columns
from trodden.envs.spaces import Space
from trodden.envs.translation import in_form_of
from trodden.neural.encoder import Encoder
from trodden.neural.heads import Head, Mixture, Noise, one_hot, pick
from trodden.neural.networks import Array, Weights, library
from trodden.neural.units import Units, layout_of

NO_COMPONENT = -1
MOST_COMPONENTS = 64  # and codes


def with_codes(observations: Array, codes: Array) -> Array:
    """The input of a `Head`."""
    codes = codes[..., None].astype(np.float32)
    return library(observations).concatenate([observations, codes], axis=-1)


def tilts(last: Array, persistence: Array, components: int) -> Array:
    """The factor on each component's odds, which favours the last one."""
    return 1 + persistence * one_hot(last, components)


def next_action(
    mixture: Mixture, last: Array, persistence: Array, noise: Noise | None
) -> tuple[Array, Array]:
    """A standard action and its component. Without noise, the likeliest component's mean."""
    if noise is None:
        component = mixture.weights.argmax(axis=-1)
    else:
        odds = mixture.weights * tilts(last, persistence, mixture.weights.shape[-1])
        component = pick(odds, noise.component)
    return mixture.action(component, noise), component


@dataclass(frozen=True, eq=False, repr=False)
class NeuralPolicy:
    head: Head
    weights: Weights
    observation_space: Space
    action_space: Space
    observation_units: Units
    action_units: Units
    persistence: float = 0.0  # how much the demonstrator keeps to one component
    levels: dict[int, Floats] = field(default_factory=dict)  # an entry's only values, if it has few
    encoder: Encoder | None = None  # of any images; the observation's units apply to its results

    def __repr__(self) -> str:
        return f"<NeuralPolicy: {self.observation_space}, {self.action_space}>"

    def calm(self) -> "NeuralPolicy":
        """Without the noise that training adds."""
        return replace(self, head=replace(self.head, jitter=0.0))

    def standard(self, observations: Floats) -> Floats:
        """From flat observations."""
        encoded = observations if self.encoder is None else self.encoder(observations)
        return self.observation_units.standard(encoded)

    def mixture(self, observations: Floats, codes: Ints) -> Mixture:
        """The distribution of standard actions, for flat observations."""
        return self.head(self.weights, with_codes(self.standard(observations), codes))

    def users_actions(self, standard: Floats) -> Floats:
        """Flat actions in the user's units."""
        rows = self.action_units.users(standard)
        for entry, levels in self.levels.items():
            nearest = np.searchsorted((levels[1:] + levels[:-1]) / 2, rows[:, entry])
            rows[:, entry] = library(rows).take(levels, nearest)
        return rows

    def _at(self, observation: Any, code: int) -> Mixture:
        row = self.observation_space.checked(observation)
        return self.mixture(row, np.array([self._checked(code)]))

    def _checked(self, code: int) -> int:
        if check_whole("code", code, 0) >= self.head.codes:
            raise InputError(
                f"code must be below {self.head.codes}, the number of codes; got {code}"
            )
        return code

    def probabilities(self, observation: Any, *, code: int = 0) -> dict[Label, float]:
        """The chance of each action, where an action is one discrete choice."""
        if not self.action_space.is_choice:
            raise InputError("probabilities needs discrete actions; use modes or an actor")
        chances = self._at(observation, code).chances[0, 0].tolist()
        actions = self.action_space.build(self.action_space.options())
        return dict(zip(actions.tolist(), chances, strict=True))

    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The columns state, action and probability, where both are one discrete choice."""
        seen, done = self.observation_space, self.action_space
        if not (seen.is_choice and done.is_choice and self.head.codes == 1):
            raise InputError(
                "this policy is no table of states and actions; use sample or evaluate, or in "
                "Python policy.actor()"
            )
        states, actions = seen.options(), done.options()
        chances = self.mixture(states, np.zeros(len(states), dtype=int)).chances
        return {
            "state": np.repeat(seen.build(states), len(actions)),
            "action": np.tile(done.build(actions), len(states)),
            "probability": chances.ravel().astype(float),
        }

    def columns(self) -> Columns:
        table = self.to_dict()
        return table | {name: Column.of(table[name]) for name in ("state", "action")}

    def modes(self, observation: Any, *, code: int = 0) -> list[tuple[float, Any]]:
        """The weight and mean action of each component in use, the likeliest first."""
        mixture = self._at(observation, code)
        weights = mixture.weights[0]
        order = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        means = self.users_actions(np.vstack([mixture.action(k, None) for k in order[:, None]]))
        return list(zip(weights[order].tolist(), map(self.action_space.build, means), strict=True))

    def actor(
        self, seed: int = 0, *, deterministic: bool = False, code: int | None = None
    ) -> "NeuralActor":
        """A function from an observation to an action. Call its `reset()` between episodes.

        Args:
            seed: For its draws.
            deterministic: Take the mean of the likeliest component, and the likeliest choices.
            code: InfoGAIL's latent code. Default: drawn for each episode, or 0 if deterministic.
        """
        code = (0 if deterministic else None) if code is None else self._checked(code)
        return NeuralActor(self, 1, seed, deterministic, code)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, "Actors"]:
        """Stable-Baselines3's way to act, on one observation or a batch: the action, and a state.

        Pass that state back at each step. It keeps each episode's component and code, and the
        random numbers; without it, draws are unseeded.
        """
        observation = in_form_of(self.observation_space, observation)
        count = self.observation_space.count_in(observation)
        if state is None:
            seed = int(np.random.default_rng().integers(2**31))
            state = Actors(self, count or 1, seed, deterministic, 0 if deterministic else None)
        elif episode_start is not None:
            state.reset(np.ravel(episode_start).astype(bool))
        state.deterministic = deterministic
        rows = state(self.observation_space.checked(observation, count or 1))
        return self._array(rows) if count else self._array(rows)[0], state

    def _array(self, rows: Floats) -> NDArray[Any]:
        """Actions along the first axis of one array, as a vector environment hands them out."""
        space = self.action_space
        if space.is_loose:  # named columns make no Dict, and whole numbers may be options
            rows = rows if space.fields[0].path else space.build(rows)
            whole = [(values == values.round()).all() for values in self.levels.values()]
            return rows.astype(np.int64) if sum(whole) == space.size else rows
        if not space.fields[0].path:
            return space.build(rows)
        return np.fromiter(map(space.build, rows), dtype=object)

    def content(self) -> dict[str, Any]:
        shape = {
            name: getattr(self.head, name)
            for name in ("components", "gate", "codes", "floor", "persistent", "jitter")
        }
        return {
            "head": shape,
            "weights": self.weights,
            "spaces": [self.observation_space.content(), self.action_space.content()],
            "units": [self.observation_units._asdict(), self.action_units._asdict()],
            "persistence": self.persistence,
            "levels": list(self.levels.items()),
            "encoder": self.encoder and self.encoder.content(),
        }

    @classmethod
    def restore(cls, content: dict[str, Any]) -> "NeuralPolicy":
        seen, done = map(Space.restore, content["spaces"])
        observation_units, action_units = (Units(**units) for units in content["units"])
        for name in ("components", "codes"):
            check_whole(name, content["head"][name], 1, MOST_COMPONENTS)
        encoder = (parts := content.get("encoder")) and Encoder(seen, **parts)
        policy = cls(
            Head(layout_of(encoder.space if encoder else seen), layout_of(done), **content["head"]),
            [(matrix, bias) for matrix, bias in content["weights"]],
            seen,
            done,
            observation_units,
            action_units,
            content["persistence"],
            dict(content["levels"]),
            encoder,
        )
        policy.modes(seen.example())  # fails if the parts do not fit together
        return policy


class Actors:
    """Some episodes side by side: from rows of flat observations to rows of flat actions."""

    def __init__(
        self,
        policy: NeuralPolicy,
        count: int,
        seed: int,
        deterministic: bool = False,
        code: int | None = None,
    ) -> None:
        self._policy, self._count, self._random = policy, count, generator(seed)
        self.deterministic, self._code = deterministic, code
        self._components, self._codes = np.zeros((2, count), dtype=int)
        self.reset()

    def reset(self, which: Bools | bool = True) -> None:
        drawn = self._random.integers(self._policy.head.codes, size=self._count)
        self._components = np.where(which, NO_COMPONENT, self._components)
        self._codes = np.where(which, drawn if self._code is None else self._code, self._codes)

    def __call__(self, observations: Floats, /) -> Floats:
        policy = self._policy
        noise = None if self.deterministic else policy.head.noise(self._random, self._count)
        mixture = policy.mixture(observations, self._codes)
        actions, self._components = next_action(
            mixture, self._components, policy.persistence, noise
        )
        return policy.users_actions(actions)


class NeuralActor(Actors):
    """One episode, in the spaces' own forms."""

    def __call__(self, observation: Any, /) -> Any:
        rows = super().__call__(self._policy.observation_space.checked(observation))
        return self._policy.action_space.build(rows[0])
