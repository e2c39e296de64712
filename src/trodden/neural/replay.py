"""The learner's earlier steps, kept on the host."""

import numpy as np

from trodden.neural.experience import Experience


class Replay:
    """A ring of time steps by copies, from which runs of consecutive steps are drawn."""

    def __init__(self, capacity: int, span: int, count: int) -> None:
        """Holds `capacity` time steps. A sample has `count` runs of `span` steps each."""
        self._capacity, self._span, self._count = capacity, span, count
        self._ring: Experience | None = None
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, experience: Experience) -> None:
        if self._ring is None:
            self._ring = Experience(
                *(np.zeros((self._capacity, *a.shape[1:]), a.dtype) for a in experience)
            )
        times = (self._added + np.arange(len(experience.stopped))) % self._capacity
        for ring, array in zip(self._ring, experience, strict=True):
            ring[times] = array
        self._added += len(times)

    def held(self) -> Experience | None:
        """All of it, oldest first, with the latest episodes cut off so that others can follow."""
        if self._ring is None:
            return None
        times = np.arange(self._added - len(self), self._added) % self._capacity
        held = Experience(*(ring[times] for ring in self._ring))
        held.stopped[-1] = True
        return held

    def sample(self, random: np.random.Generator) -> Experience:
        """Steps x runs. A run may pass the end of an episode, which `stopped` shows."""
        return self._runs(random, self._span, self._count)

    def rows(self, random: np.random.Generator, count: int) -> Experience:
        return self._runs(random, 1, count).flat()

    def _runs(self, random: np.random.Generator, span: int, count: int) -> Experience:
        assert self._ring is not None
        copies = self._ring.stopped.shape[1]
        starts = random.integers(
            (self._added - len(self)) * copies, (self._added - span + 1) * copies, count
        )
        rows = (starts + copies * np.arange(span)[:, None]) % (self._capacity * copies)
        return Experience(*(ring.take(rows, axis=0) for ring in self._ring.flat()))
