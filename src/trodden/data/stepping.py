"""Every reset and step of an environment that may be the user's own."""

import copy
import re
import traceback
from typing import Any

from trodden._core.errors import InputError
from trodden.data.making import GYMNASIUMS_API, env_name


def reset(env: Any, seed: int | None) -> Any:
    """The first observation."""
    result = _called(env, "reset", seed=seed)
    if not (isinstance(result, tuple | list) and len(result) == 2 and isinstance(result[1], dict)):
        raise _old_api(env, "reset did not return an observation and a dict")
    return result[0]


def step(env: Any, action: Any) -> tuple[Any, Any, Any, Any]:
    """The observation, reward, terminated and truncated."""
    # Environments often scale or clip their action in place.
    result = _called(env, "step", copy.deepcopy(action))
    if not (isinstance(result, tuple | list) and len(result) == 5):
        raise _old_api(env, "step did not return five values")
    return result[0], result[1], result[2], result[3]


def _called(env: Any, method: str, *arguments: Any, **keywords: Any) -> Any:
    try:
        return getattr(env, method)(*arguments, **keywords)
    except (TypeError, ValueError) as error:
        if _is_of_the_old_api(error):
            raise _old_api(env, f"{method} failed: {error}") from error
        raise


def _is_of_the_old_api(error: Exception) -> bool:
    """A wrapper trips over the old forms before we see them. Other errors are the user's own."""
    import gymnasium

    if re.search(r"reset\(\) got an unexpected keyword argument '(seed|options)'", str(error)):
        return True
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    return "unpack" in str(error) and isinstance(frame.f_locals.get("self"), gymnasium.Wrapper)


def _old_api(env: Any, sign: str) -> InputError:
    return InputError(f"{env_name(env)} seems written for the old Gym ({sign}); {GYMNASIUMS_API}")
