"""Observations that hold images."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from scipy.signal import correlate

import trodden
from trodden.envs.spaces import Space
from trodden.neural import BC, MCTEIL, encoder, seeing
from trodden.tasks import MazeExpert, maze

import worlds


def test_the_convolution_is_scipys_correlation():
    random = np.random.default_rng(0)
    images, filters = random.normal(size=(2, 11, 14, 3)), random.normal(size=(4, 4, 3, 5))
    found = encoder.convolved(images, filters.reshape(-1, 5), 4, 2)
    for image, pattern in np.ndindex(2, 5):
        expected = correlate(images[image], filters[..., pattern], mode="valid")[::2, ::2, 0]
        np.testing.assert_allclose(found[image, ..., pattern], expected, atol=1e-10)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((20, 30), (20, 30, 1)),
        ((20, 30, 3), (20, 30, 3)),
        ((3, 20, 30), (20, 30, 3)),
        ((4, 84, 84, 3), (42, 42, 12)),
        ((40, 3), None),
        ((1000,), None),
    ],
)
def test_images_are_found_whatever_the_order_of_their_axes(shape, expected):
    space = Space.of("observation", Box(0, 255, shape, np.uint8))
    shapes = [p.pixels(np.ones((1, space.size))).shape[1:] for p in encoder.pictures_in(space)]
    assert shapes == ([expected] if expected else [])


def test_a_stack_of_earlier_observations_is_no_image():
    assert not encoder.pictures_in(Space.of("observation", Box(-np.inf, np.inf, (16, 17))))


def test_a_huge_image_is_refused():
    with pytest.raises(trodden.InputError, match="limit with images is 250,000"):
        encoder.pictures_in(Space.of("observation", Box(0, 255, (300, 300, 3), np.uint8)))


def test_cloning_from_a_file_of_pixels_reaches_new_goals(cli):
    trodden.record(maze.PIXEL_ID, MazeExpert(), 40, length=40).save("demos.npz")
    stored = np.load("demos.npz")["observations"]
    assert (stored.shape, stored.dtype) == ((1600, 32, 32, 3), np.uint8)
    assert cli("fit bc demos.npz --steps 2000 -o model.trodden").status == 0
    scores = cli(f"evaluate model.trodden --env {maze.PIXEL_ID} --episodes 20 --json").json
    assert scores["success"] >= 0.8
    assert cli("evaluate model.trodden demos.npz --json").json["action_error"] < 0.04


def test_an_image_beside_other_numbers_trains_saves_and_pays(tmp_path, monkeypatch):
    """The right action is the side of the dot, unless a switch says otherwise."""
    monkeypatch.setattr(seeing, "_ROUNDS", 12)

    def draw(random):
        image = np.zeros((1, 16, 16), dtype=np.float32)
        image[0, random.integers(4, 12), random.choice([4, 11])] = 1
        return {"camera": image, "switch": random.integers(2)}

    def expert(seen):
        return int(seen["camera"][..., 8:].any()) ^ int(seen["switch"])

    spaces = Dict(camera=Box(0, 1, (1, 16, 16)), switch=Discrete(2)), Discrete(2)
    world = worlds.signal(*spaces, draw)
    fit = MCTEIL(steps=2048).fit(trodden.record(world, expert, 30), world, workers=2)
    fit.save(tmp_path / "model")
    loaded, random = trodden.load(tmp_path / "model"), np.random.default_rng(1)
    act, tests = loaded.policy.actor(deterministic=True), [draw(random) for _ in range(30)]
    assert [act(seen) for seen in tests] == [expert(seen) for seen in tests]
    assert loaded.reward(tests[0], 1) == fit.reward(tests[0], 1)


def test_a_model_of_other_pixels_is_refused(monkeypatch):
    monkeypatch.setattr(seeing, "_ROUNDS", 1)
    fit = BC(steps=50).fit(trodden.record(maze.PIXEL_ID, MazeExpert(), 1, length=10))
    with pytest.raises(trodden.InputError, match="2 numbers per observation"):
        trodden.evaluate(fit, env=gymnasium.make(maze.ID))
