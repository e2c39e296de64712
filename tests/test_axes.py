"""Images with their channels first, where they are expected last, and the other way round."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete

import trodden
from trodden import Demonstrations, InputError
from trodden.envs.pairs import Pairs
from trodden.envs.spaces import Space
from trodden.neural import BC, seeing

import worlds

RANDOM = np.random.default_rng(0)


def draw(random):
    """A dot on the left or on the right."""
    image = np.zeros((16, 16, 3), np.uint8)
    image[random.integers(4, 12), random.choice([4, 11]), 1] = 255
    return image


IMAGES = np.array([draw(RANDOM) for _ in range(200)])
SIDES = IMAGES[:, :, 8:].any(axis=(1, 2, 3)).astype(int)
CHANNELS_FIRST = IMAGES.transpose(0, 3, 1, 2)


@pytest.fixture(scope="module")
def fit():
    """From a file alone, with the channels first."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(seeing, "_ROUNDS", 6)
        return BC(steps=300).fit({"observations": CHANNELS_FIRST, "actions": SIDES})


def test_a_policy_takes_either_order(fit):
    act = fit.policy.actor(deterministic=True)
    for images in (CHANNELS_FIRST, IMAGES):
        assert [act(image) for image in images[:20]] == SIDES[:20].tolist()
        for count in (1, 3, 16):  # batches as long as an axis of the image
            actions, _ = fit.policy.predict(images[:count], deterministic=True)
            assert actions.tolist() == SIDES[:count].tolist()
        assert fit.score({"observations": images, "actions": SIDES})["accuracy"] == 1


def test_a_policy_acts_in_an_environment_of_the_other_order(fit):
    env = worlds.signal(Box(0, 255, (16, 16, 3), np.uint8), Discrete(2), draw)
    demos = fit.sample(3, env=env, deterministic=True)
    images = demos.states.values[demos.actions.filled].reshape(-1, 16, 16, 3)
    expected = images[:, :, 8:].any(axis=(1, 2, 3))
    assert demos.actions.cells()[demos.actions.filled].tolist() == expected.tolist()


def test_an_image_of_another_shape_is_refused(fit):
    with pytest.raises(InputError, match=r"must have the shape \(3, 16, 16\); got \(16, 3, 16\)"):
        fit.policy.predict(IMAGES[0].transpose(0, 2, 1))
    env = worlds.signal(Box(0, 255, (8, 32, 3), np.uint8), Discrete(2), draw)
    with pytest.raises(InputError, match=r"shape \(8, 32, 3\) in World, but \(3, 16, 16\) in"):
        trodden.evaluate(fit, env=env)


def rows_for(space, observations):
    demos = Demonstrations.read({"observations": observations, "actions": [0] * 5})
    spaces = Space.of("observation", space), Space.of("action", Discrete(2))
    return Pairs.of(demos, *spaces, "the environment").observations


@pytest.mark.parametrize(
    ("shape", "order"),
    [
        ((6, 8, 3), (2, 0, 1)),
        ((3, 6, 8), (1, 2, 0)),
        ((3, 6, 6, 3), (0, 3, 1, 2)),
        ((6, 8, 1), (2, 0, 1)),
    ],
)
def test_a_file_in_the_other_order_gives_the_environments_rows(shape, order):
    images, grips = RANDOM.random((5, *shape)), RANDOM.random((5, 2))
    stored = images.transpose(0, *np.add(order, 1))
    np.testing.assert_array_equal(rows_for(Box(0, 1, shape), stored), images.reshape(5, -1))
    space = Dict(camera=Box(0, 1, shape), grip=Box(0, 1, (2,)))
    expected = np.hstack([images.reshape(5, -1), grips])
    np.testing.assert_array_equal(rows_for(space, {"grip": grips, "camera": stored}), expected)
    batch = {"grip": grips, "camera": stored}
    np.testing.assert_array_equal(Space.of("observation", space).flatten(batch, 5), expected)


@pytest.mark.parametrize(
    ("shape", "stored"), [((6, 8), (8, 6)), ((6, 8, 3), (8, 6, 3)), ((6, 6, 3), (12, 12, 3))]
)
def test_a_transposed_or_larger_array_is_refused(shape, stored):
    with pytest.raises(InputError, match=r"observation at 'camera' has the shape .* transpose or"):
        rows_for(Dict(camera=Box(0, 1, shape)), {"camera": np.zeros((5, *stored))})
