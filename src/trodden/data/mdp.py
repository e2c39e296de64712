"""The world that behaviour happens in: dynamics, features, a discount and perhaps a horizon."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any

from trodden._core.errors import InputError, check_number, check_whole, counted
from trodden._core.memory import check_memory
from trodden._core.progress import task
from trodden.data.counting import count_dynamics
from trodden.data.demonstrations import Demonstrations, read_unlabeled
from trodden.data.discounts import Discount, DiscountSource, read_discount
from trodden.data.dynamics import Dynamics, StateNames, read_dynamics, state_mask
from trodden.data.features import Features, open_features, read_features
from trodden.data.labels import MISSING, Label
from trodden.data.renaming import ColumnNames, using_columns
from trodden.data.toy_text import env_dynamics, is_env

MOST_CELLS = 100_000_000  # steps x state-action pairs
LONGEST_HORIZON = 100_000
_BYTES_TO_PLAN = 20  # for each of those cells


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A Markov decision process without its reward. Make one with `read`, `from_env` or `count`.

    With a horizon, decisions are taken at the steps 0 to `horizon - 1`.
    """

    dynamics: Dynamics
    features: Features
    discount: float
    horizon: int | None = None
    discount_source: DiscountSource = "given"

    def __post_init__(self) -> None:
        object.__setattr__(self, "discount", check_number("discount", self.discount, 0, 1))
        if self.discount != read_discount(None, finite=self.horizon is not None)[0]:
            object.__setattr__(self, "discount_source", "given")
        if self.horizon is not None:
            object.__setattr__(self, "horizon", check_whole("horizon", self.horizon, 1))
            if self.horizon > LONGEST_HORIZON or self.horizon * self.dynamics.rows > MOST_CELLS:
                raise InputError(
                    f"a horizon of {self.horizon:,} with {self.dynamics.rows:,} state-action pairs "
                    f"is past the limit of {LONGEST_HORIZON:,} steps and {MOST_CELLS:,} steps x "
                    "pairs; use a discount in its place"
                )
            self.check_room(_BYTES_TO_PLAN * self.dynamics.rows)

    def check_room(self, bytes_per_step: int) -> None:
        """Before work that holds arrays for every step of the horizon."""
        if self.horizon is not None:
            work = f"a horizon of {self.horizon:,} with {self.dynamics.rows:,} state-action pairs"
            advice = "use a shorter one, or a discount in its place"
            check_memory(self.horizon * bytes_per_step, work, advice)

    @classmethod
    def read(
        cls,
        transitions: Any,
        features: Any = None,
        *,
        columns: ColumnNames | None = None,
        use: str | Sequence[str] | None = None,
        terminal: StateNames = (),
        discount: Discount = None,
        horizon: int | None = None,
    ) -> "MDP":
        """Read an MDP from files, data frames or arrays.

        Args:
            transitions: A table of `state`, `action`, `next_state` and `probability`; an array of
                shape (states, actions, states); a sparse matrix of shape (states * actions,
                states); or a list of one sparse matrix per action. In arrays, a row of zeros is an
                action that is not allowed.
            features: A table of `state`, optionally `action`, and a column per feature; or a dense
                or sparse array with a row per state or per pair. Default: an indicator per state.
            columns: Your own names for ours, in either table, as in `{"next_state": "to"}`.
            use: The features to keep.
            terminal: States in which episodes end, besides those that have no transitions.
            discount: From 0 to 1, or "estimate". Default: 1 with a horizon; otherwise a fit
                estimates it, and a plan takes 0.99.
            horizon: The number of decisions in a whole episode, if that is fixed.
        """
        with task("Reading the MDP"), using_columns(columns):
            dynamics = read_dynamics(transitions, terminal)
            return _mdp(dynamics, open_features(features), use, terminal, discount, horizon)

    @classmethod
    def from_env(
        cls,
        env: Any,
        features: Any = None,
        *,
        use: str | Sequence[str] | None = None,
        terminal: StateNames = (),
        discount: Discount = None,
        horizon: int | None = None,
    ) -> "MDP":
        """The MDP of a Gymnasium toy-text environment or its id. Its rewards are not read."""
        dynamics = env_dynamics(env, terminal)
        ends = dynamics.states.values[dynamics.terminal].tolist()
        return _mdp(dynamics, open_features(features), use, ends, discount, horizon)

    @classmethod
    def count(
        cls,
        demonstrations: Any,
        features: Any = None,
        *,
        unlabeled: Any = None,
        use: str | Sequence[str] | None = None,
        terminal: StateNames = (),
        discount: Discount = None,
        horizon: int | None = None,
    ) -> "MDP":
        """An MDP whose probabilities are the frequencies of the moves in some demonstrations.

        Unlabeled episodes count too: where an action leads does not depend on who takes it.
        """
        features = open_features(features)
        demos = Demonstrations.read(demonstrations, discrete=True)
        if (pile := read_unlabeled(unlabeled)) is not None:
            demos = Demonstrations.join([demos, pile])
        dynamics = count_dynamics(demos, features, terminal)
        return _mdp(dynamics, features, use, terminal, discount, horizon)

    def changed(
        self, transitions: Any = None, features: Any = None, *, terminal: StateNames = ()
    ) -> "MDP":
        """This world with new transitions, new values of its features, or both.

        A new column becomes a new feature.
        """
        dynamics = self.dynamics
        if transitions is not None:
            dynamics = (env_dynamics if is_env(transitions) else read_dynamics)(
                transitions, terminal
            )
        # States that were terminal already need not be named again.
        before = dynamics.states.codes(self.dynamics.states)[self.dynamics.terminal]
        declared = state_mask(dynamics.states, terminal, dynamics.source)
        declared[before[before != MISSING]] = True
        declared &= dynamics.terminal
        if features is not None:
            source = open_features(features)
            new = read_features(source, dynamics, self.features.with_new(source), declared)
        else:
            new = self.features.carried(self.dynamics, dynamics, declared)
        return replace(self, dynamics=dynamics, features=new)

    @property
    def layers(self) -> int:
        """One without a horizon; otherwise one per step, and a last one for arrivals."""
        return 1 if self.horizon is None else self.horizon + 1

    @property
    def states(self) -> list[Label]:
        return list(self.dynamics.states)

    @property
    def actions(self) -> list[Label]:
        return list(self.dynamics.actions)

    @property
    def terminal_states(self) -> list[Label]:
        return list(self.dynamics.states.values[self.dynamics.terminal].tolist())

    @property
    def feature_names(self) -> tuple[str, ...]:
        return self.features.names

    def __repr__(self) -> str:
        sizes: dict[str, Sized] = {
            "state": self.dynamics.states,
            "action": self.actions,
            "feature": self.feature_names,
        }
        parts = [counted(len(items), noun) for noun, items in sizes.items()]
        horizon = f", horizon {self.horizon}" if self.horizon else ""
        return f"<MDP: {', '.join(parts)}, discount {self.discount}{horizon}>"


def as_mdp(world: Any) -> MDP:
    """An MDP as it is, or one with default settings from transitions or an environment."""
    if isinstance(world, MDP):
        return world
    return MDP.from_env(world) if is_env(world) else MDP.read(world)


def _mdp(
    dynamics: Dynamics,
    features: Any,
    use: str | Sequence[str] | None,
    terminal: StateNames,
    discount: Discount,
    horizon: int | None,
) -> MDP:
    discount, source = read_discount(discount, finite=horizon is not None)
    declared = state_mask(dynamics.states, terminal, dynamics.source)
    return MDP(
        dynamics, read_features(features, dynamics, use, declared), discount, horizon, source
    )
