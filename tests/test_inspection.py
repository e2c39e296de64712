import numpy as np
import pandas as pd
import pytest

import trodden


@pytest.fixture
def swings():
    random = np.random.default_rng(0)
    columns = {f"obs_{n}": random.uniform(-1, 1, 120) for n in range(3)}
    return pd.DataFrame(
        {"episode": np.arange(120) // 30, **columns, "action_0": random.uniform(-2, 2, 120)}
    )


def test_a_sound_file_has_its_ranges_and_no_warnings(swings, cli):
    swings.to_csv("a.csv")
    found = cli("inspect a.csv --env Pendulum-v1 --json").json
    assert (found["episodes"], found["episode_rows"]["longest"], found["warnings"]) == (4, 30, [])
    assert found["ranges"]["obs_1"] == [swings.obs_1.min(), swings.obs_1.max()]
    assert f"{swings.obs_1.min():.4g}" in cli("inspect a.csv").out


@pytest.mark.parametrize(
    ("spoil", "warning"),
    [
        (lambda f: f.assign(obs_1=0.5), "never change: obs_1"),
        (lambda f: f.assign(obs_2=f.obs_0), "the same: obs_0 and obs_2"),
        (lambda f: f.assign(obs_2=f.obs_2.where(f.index != 7, -999)), "missing one in: obs_2"),
        (lambda f: f.assign(obs_0=57 * f.obs_0), "other units or order: obs_0"),
        (lambda f: f.assign(action_0=f.action_0.where(f.index > 2, 3)), "to them: 3 actions"),
        (lambda f: pd.concat([f, f[30:60].assign(episode=9)]), "earlier one: 1 episode (9)"),
        (lambda f: pd.concat([f, f[::-1]]).assign(episode=1), "time limit of 200"),
        (lambda f: f.drop(columns="action_0"), "there are no actions"),
    ],
)
def test_each_likely_mistake_is_pointed_at(swings, spoil, warning):
    (found,) = trodden.inspect(spoil(swings), "Pendulum-v1")["warnings"]
    assert warning in found


def test_arrays_without_timeouts_are_cut_at_the_environments_limit():
    random = np.random.default_rng(0)
    arrays = {"observations": random.random((600, 3)), "actions": random.random((600, 1))}
    assert trodden.inspect(arrays, "Pendulum-v1")["episodes"] == 3
    assert trodden.neural.BC(steps=1).fit(arrays, "Pendulum-v1").facts["episodes"] == 3
