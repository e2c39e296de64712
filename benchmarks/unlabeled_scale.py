"""Whole commands on growing piles, and the sampled MESSI matrix against the exact one."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from trodden.data.writing import write_table
from trodden.exact.roughness import Trajectories
from trodden.model.similarity import as_similarity
from trodden.tasks import BlockGrid, Highway, Pit

from common import measured, process_map, recorder

GRID = BlockGrid(7)


def write_pile(job):
    path, size = job
    GRID.pile("mu2", size, seed=1).episodes.save(path)


def commands(record, folder):
    moves, features, demo, pile = (folder / f"{name}.csv" for name in "abcd")
    write_table(moves, GRID.transitions())
    write_table(features, GRID.features())
    GRID.demonstrate(1).save(demo)
    inputs = [demo, "--mdp", moves, "--features", features, "--discount", GRID.discount, "--json"]
    for size in (20, 2000, 100_000, 1_000_000):
        list(process_map(write_pile, [(pile, size)]))  # elsewhere: a child inherits our peak memory
        for method in ("causal", "sparse", "messi"):
            command = sys.executable, "-m", "trodden", "fit", method, *inputs, "--unlabeled", pile
            seconds, memory, fit = measured(*command)
            record(unlabeled=size, method=method, seconds=seconds, gb=memory, ok=fit["converged"])


def exact_matrix(found, kernel, bandwidth):
    counts = found.counts(np.arange(len(found)))
    points = found.totals.turns[:, None] if kernel.of_turns else counts * found.units
    squares, matrix = np.sum(points**2, axis=1), 0
    for rows in np.array_split(np.arange(len(found)), 40):
        squared = np.maximum(squares[rows, None] + squares - 2 * points[rows] @ points.T, 0)
        s = np.exp(-kernel.distances(squared) / bandwidth)
        matrix += counts[rows].T @ (s.sum(axis=1)[:, None] * counts[rows] - s @ counts)
    return matrix / len(found)


def estimates(record):
    for task in (Highway(), GRID, Pit()):
        found = Trajectories([task.pile("mu2", 20_000, seed=1).episodes], task.mdp())
        for name in ("gaussian", "exponential", "turns"):
            kernel, randoms = as_similarity(name), np.random.default_rng(0).spawn(5)
            bandwidth = 0.3 * found.typical_distance(kernel, randoms[0])  # the narrowest tried
            exact = exact_matrix(found, kernel, bandwidth)
            errors = [
                np.linalg.norm(found.roughness(kernel, [bandwidth], r) - exact) for r in randoms
            ]
            record(task=repr(task), similarity=name, worst=max(errors) / np.linalg.norm(exact))


if __name__ == "__main__":
    record = recorder("unlabeled_scale")
    with tempfile.TemporaryDirectory() as folder:
        commands(record, Path(folder))
    estimates(record)
