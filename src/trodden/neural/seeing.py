"""Training the image encoder on the demonstrations. It is fixed before anything else is learned."""

from dataclasses import replace
from typing import Any

import numpy as np

from trodden._core.arrays import Bools
from trodden._core.progress import task
from trodden.envs.pairs import Pairs
from trodden.envs.spaces import Space
from trodden.neural.compiling import compiled, jax, jnp
from trodden.neural.descent import Trained
from trodden.neural.encoder import Encoder, keypoints, new_filters, pictures_in
from trodden.neural.networks import Array, forward, new_weights
from trodden.neural.units import Units, layout_of

_ROUNDS, _ROUND, _MINIBATCH, _RATE = 40, 25, 32, 5e-3
_MOST_FRAMES, _SKETCH, _HIDDEN = 8192, 8, 128


def trained_encoder(
    pairs: Pairs, usable: Bools, seen: Space, done: Space, random: np.random.Generator
) -> Encoder | None:
    """None if there are no images. Its features should give the action, and a sketch of the image.

    The sketch keeps what the demonstrator's own states do not call for, and serves without actions.
    """
    if not (pictures := pictures_in(seen)):
        return None
    chosen = random.permutation(np.flatnonzero(usable))[:_MOST_FRAMES]
    rows, actions = pairs.observations[chosen], pairs.actions[chosen]
    samples = [picture.pixels(rows[:256]) for picture in pictures]
    colours = [
        np.stack([s.mean(axis=(0, 1, 2)), s.std(axis=(0, 1, 2)) + s.std() / 4 + 1e-6])
        for s in samples
    ]
    encoder = Encoder(seen, [new_filters(s.shape[-1], random) for s in samples], colours)
    images, encoded = encoder.images(rows), encoder(rows)
    others = layout_of(encoder.space).features(Units.of(encoder.space, encoded).standard(encoded))
    others = others[:, encoder.space.size - len(encoder.others) :]
    wanted = [_sketch(each) for each in images]
    if pairs.acted:
        units = Units.of(done, actions.clip(done.low, done.high))
        wanted.append(layout_of(done).features(units.standard(actions)))
    wanted = [part - part.mean(axis=0) for part in wanted]
    targets = np.hstack([part / np.sqrt((part**2).sum(axis=1).mean() + 1e-9) for part in wanted])
    sizes = [layout_of(encoder.space).width, _HIDDEN, _HIDDEN, targets.shape[1]]
    state = Trained.start((encoder.filters, new_weights(sizes, random, 0.1)))
    with task("Learning to see", _ROUNDS) as advance:
        for number in range(_ROUNDS):
            some = random.integers(len(rows), size=(_ROUND, _MINIBATCH))
            minibatches = [each[some] for each in images], others[some], targets[some]
            state, loss = _round(state, minibatches, np.float32(_RATE * (1 - number / _ROUNDS)))
            advance(f"loss {loss:.3f}")
    return replace(encoder, filters=jax.device_get(state.weights[0]))


def _sketch(images: Array) -> Array:
    """Each colour's mean in the cells of a coarse grid."""
    for axis in (1, 2):
        cuts = np.arange(_SKETCH) * images.shape[axis] // _SKETCH
        images = np.add.reduceat(images, cuts, axis=axis)
    return images.reshape(len(images), -1)


@compiled()
def _round(state: Trained, minibatches: Any, rate: Array) -> tuple[Trained, Array]:
    def loss(weights: Any, minibatch: Any) -> Array:
        (filters, decoder), (images, others, targets) = weights, minibatch
        features = jnp.concatenate([*map(keypoints, filters, images), others], axis=1)
        return ((forward(decoder, features) - targets) ** 2).sum(axis=1).mean()

    return state.descend(loss, minibatches, rate)
