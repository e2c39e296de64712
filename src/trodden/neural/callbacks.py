"""Watching a fit while it runs."""

import os
import time
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from trodden._core.extras import optional
from trodden._core.files import PathLike, check_writable
from trodden.neural.policy import NeuralPolicy


@dataclass(frozen=True)
class Update:
    """What a callback gets after each update; in cloning, after each round of them."""

    steps: int  # so far, counted as the fit's are
    measures: Mapping[str, float]  # the latest of `Fit.history`
    policy: NeuralPolicy


Callback: TypeAlias = Callable[[Update], object]


class TensorBoard:
    """A callback that writes each measure as a scalar, for `tensorboard --logdir FOLDER`.

    Each update is on disk before the next begins, so an interrupted fit loses none.
    """

    def __init__(self, folder: PathLike) -> None:
        self._library = optional("tensorboardX", "tensorboard", "TensorBoard")
        self._prefix = Path(folder).resolve() / "events"
        check_writable(self._prefix)

    @cached_property
    def _file(self) -> Any:
        """The library's usual writer queues events for a thread, and must be closed."""
        self._prefix.parent.mkdir(parents=True, exist_ok=True)
        unique = f".{os.urandom(4).hex()}"  # its own names differ only from second to second
        file = self._library.event_file_writer.EventsWriter(str(self._prefix), unique)
        weakref.finalize(self, file.close)
        return file

    def __call__(self, update: Update) -> None:
        event = self._library.proto.event_pb2.Event(wall_time=time.time(), step=update.steps)
        for name, value in update.measures.items():
            if name != "steps":
                event.summary.value.add(tag=name, simple_value=value)
        self._file.write_event(event)
        self._file.flush()
