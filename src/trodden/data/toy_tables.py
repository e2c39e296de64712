"""A toy-text environment's transition table, in the states and actions that its wrappers show."""

from typing import Any, NamedTuple

import numpy as np

from trodden._core.arrays import Floats
from trodden._core.errors import InputError, listing
from trodden.data.making import env_name, layers
from trodden.data.stepping import reset, step

_TRIED_STEPS, _LONGEST_TRY = 5000, 100


class ToyTable(NamedTuple):
    # By state and action, each outcome's probability, next state, reward and whether it ends.
    outcomes: dict[int, dict[int, list[tuple[float, int, float, bool]]]]
    start: Floats | None


def table_of(env: Any) -> ToyTable:
    inner = env.unwrapped
    if not isinstance(getattr(inner, "P", None), dict):
        raise InputError(
            f"{env_name(env)} publishes no transition table, which the exact methods need; "
            "FrozenLake-v1, CliffWalking-v1 and Taxi-v4 do"
        )
    if getattr(inner, "fickle_passenger", False):
        raise _not_its_table(env, "fickle_passenger", "the passenger changes the destination")
    table = ToyTable(inner.P, getattr(inner, "initial_state_distrib", None))
    suspects = listing([type(layer).__name__ for layer in layers(env) if _meddles(layer)])
    if not suspects:
        return table
    for wrapper in reversed(layers(env)[:-1]):
        table = _through(wrapper, table)
    if surprise := _surprise(env, table):
        raise _not_its_table(env, suspects, surprise)
    return table


def _meddles(layer: Any) -> bool:
    """Whether it may start or move otherwise than the table below it says."""
    from gymnasium import RewardWrapper, Wrapper, wrappers

    own = type(layer)
    if isinstance(layer, Wrapper):
        plain = (Wrapper, RewardWrapper, wrappers.TimeLimit, wrappers.OrderEnforcing)
        bases: list[Any] = [*plain, wrappers.PassiveEnvChecker, wrappers.RecordEpisodeStatistics]
    else:  # a table of the user's own is taken at its word, but not one that is inherited
        bases = [base for base in own.__mro__ if base.__module__.startswith("gymnasium.envs.")]
    return bool(bases) and not any((own.step, own.reset) == (b.step, b.reset) for b in bases)


def _through(wrapper: Any, table: ToyTable) -> ToyTable:
    """With the actions or states renumbered, if the wrapper says how."""
    import gymnasium

    name, (outcomes, start) = type(wrapper).__name__, table
    if isinstance(wrapper, gymnasium.ActionWrapper):
        meant = {action: wrapper.action(action) for action in _options(wrapper.action_space)}
        if not meant or not all(map(wrapper.env.action_space.contains, meant.values())):
            raise _not_its_table(wrapper, name, "its actions are not a choice among the table's")
        outcomes = {
            state: {new: own[int(old)] for new, old in meant.items() if int(old) in own}
            for state, own in outcomes.items()
        }
    if isinstance(wrapper, gymnasium.ObservationWrapper):
        shown = {state: wrapper.observation(state) for state in outcomes}
        if any(map(np.ndim, shown.values())) or set(map(_number, shown.values())) != set(outcomes):
            raise _not_its_table(wrapper, name, "its observations are not the table's states")
        outcomes = {
            int(shown[state]): {
                action: [(chance, int(shown[to]), *rest) for chance, to, *rest in moves]  # type: ignore[misc]
                for action, moves in own.items()
            }
            for state, own in outcomes.items()
        }
        start = None if start is None else np.asarray(start)[sorted(shown, key=shown.__getitem__)]
    return ToyTable(outcomes, start)


def _options(space: Any) -> range:
    from gymnasium.spaces import Discrete

    return range(space.start, space.start + space.n) if isinstance(space, Discrete) else range(0)


def _number(observation: Any) -> int | None:
    is_one = not np.ndim(observation) and np.asarray(observation).dtype.kind in "iu"
    return int(observation) if is_one else None


def _surprise(env: Any, table: ToyTable) -> str | None:
    """The first thing that happens under random actions, but that the table rules out."""
    random, steps, actions = np.random.default_rng(0), 0, _options(env.action_space)
    while steps < _TRIED_STEPS:
        state = _number(reset(env, steps))
        if state is None or state not in table.outcomes:
            return "its observations are not the table's states"
        if table.start is not None and not table.start[state]:
            return f"an episode started in state {state}"
        for _ in range(_LONGEST_TRY):
            if set(table.outcomes[state]) - set(actions):
                return "its actions are not the table's"
            action, steps = int(random.choice(list(table.outcomes[state]))), steps + 1
            seen, _, ended, cut = step(env, action)
            possible = {(to, end) for chance, to, _, end in table.outcomes[state][action] if chance}
            if (_number(seen), bool(ended)) not in possible:
                ending = " and ended" if ended else ""
                return f"action {action} led from state {state} to {seen}{ending}"
            if ended or cut:
                break
            state = int(seen)
    return None


def _not_its_table(env: Any, suspects: str, surprise: str) -> InputError:
    return InputError(
        f"with {suspects}, {env_name(env)} does not follow its transition table ({surprise}); "
        "leave that out, or give the dynamics as a table with --mdp (in Python, MDP.read)"
    )
