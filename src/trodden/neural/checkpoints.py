"""Checkpoints: model files that also hold the state of an unfinished fit."""

import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trodden._core.errors import InputError, listing
from trodden._core.files import PathLike
from trodden._core.sweeps import settings_text
from trodden.data.archive import damaged, read_archive, write_archive
from trodden.data.making import time_limit
from trodden.model import registry
from trodden.neural.compiling import jax
from trodden.neural.experience import Experience
from trodden.neural.fit import NeuralFit
from trodden.neural.loop import Loop, Progress
from trodden.neural.policy import NeuralPolicy
from trodden.neural.shown import Shown

EVERY = 20.0  # seconds
_LITTLE_WORK = 60.0  # seconds, which a fresh start may write over


def fingerprint(method: Any, seed: int, shown: Shown, env: Any) -> dict[str, str]:
    """All that a resumed fit must share with the interrupted one, by what users call it."""
    data: list[Any] = []
    for pairs in filter(None, (shown.pairs, shown.unlabeled)):
        data += (
            pairs.observations,
            pairs.actions,
            pairs.weights,
            pairs.episodes,
            pairs.demos.endings,
        )
    spaces = env.observation_space, env.action_space
    world = str(env), env.spec and env.spec.kwargs, *spaces, time_limit(env)
    settings = registry.describe(method)["settings"]
    return {
        "the method": registry.name_of(method),
        **{name: json.dumps(value) for name, value in settings.items()},
        "seed": str(seed),
        "the demonstrations": " ".join(_digest(array.tobytes()) for array in data),
        "the environment": _digest(settings_text(world).encode()),
    }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@dataclass(frozen=True)
class Checkpoint:
    path: PathLike
    fit: NeuralFit
    training: dict[str, Any] | None  # None once the fit has finished

    @classmethod
    def read(cls, path: PathLike) -> "Checkpoint":
        content = read_archive(path)
        try:
            return cls(path, NeuralFit.restore(content), content.get("training"))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise damaged(path, error) from error

    def check(self, expected: Mapping[str, str]) -> None:
        found = self.fit.fingerprint
        if changed := [name for name, value in expected.items() if found.get(name) != value]:
            if found.keys() != expected.keys() and "the method" not in changed:
                raise self._from_another_release()
            shown = ["the method"] if "the method" in changed else changed
            raise InputError(
                f"{self.path}: cannot resume, because of a change in {listing(shown)}; go back to "
                "what it was, or start afresh"
            )

    def _from_another_release(self) -> InputError:
        return InputError(f"{self.path}: another release of trodden wrote this; start afresh")

    @property
    def start(self) -> NeuralPolicy:
        """The policy that training began with."""
        assert self.training is not None
        return NeuralPolicy.restore(self.training["start"])

    def progress(self, fresh: Progress, loop: Loop) -> Progress:
        """Also sets the loop's generator and replay buffer to where they were."""
        assert self.training is not None
        templates, structure = jax.tree.flatten(fresh.state)
        saved = self.training["state"]
        if [np.shape(leaf) for leaf in saved] != [np.shape(leaf) for leaf in templates]:
            raise self._from_another_release()
        leaves = [
            np.asarray(leaf, np.result_type(like))
            for leaf, like in zip(saved, templates, strict=True)
        ]
        loop.random.bit_generator.state = self.training["random"]
        if loop.replay is not None and (held := self.training["replay"]):
            loop.replay.add(Experience(*held))
        history = self.fit.history
        log = [dict(zip(history, row, strict=True)) for row in zip(*history.values(), strict=True)]
        return Progress(
            jax.tree.unflatten(structure, leaves), len(log), log, tuple(self.training["earlier"])
        )


def earlier_work(
    path: PathLike | None, resume: bool | PathLike, expected: Mapping[str, str]
) -> Checkpoint | None:
    """What to go on from, if anything. Refuses to mix two fits, or to lose a long one."""
    if resume is True and path is None:
        raise InputError("resume needs the checkpoint's path, which -o gives")
    source = path if isinstance(resume, bool) else resume
    if source is None or not os.path.exists(source):
        return None
    found = Checkpoint.read(source)
    if resume:
        found.check(expected)
        return found
    if found.training is not None and found.fit.seconds > _LITTLE_WORK:
        raise InputError(
            f"{path} holds {found.fit.seconds / 60:.0f} min of an unfinished fit; go on with "
            "--resume (in Python, resume=True), or delete it"
        )
    return None


def write_checkpoint(path: PathLike, fit: NeuralFit, progress: Progress, loop: Loop) -> None:
    training = {
        "state": jax.tree.leaves(progress.state),
        "earlier": progress.earlier,
        "start": loop.start.content(),
        "random": loop.random.bit_generator.state,
        "replay": None if loop.replay is None else loop.replay.held(),
    }
    write_archive(path, fit.content() | {"training": training})
