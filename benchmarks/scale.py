"""Time and peak memory against size, with a plot. Each case runs in a process of its own.

With no arguments it runs them all; `scale.py FAMILY SIZE ENTROPY` runs one.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import sparse

import trodden
from trodden.data.decisions import match
from trodden.tasks import GridWorld

from common import HERE, recorder, run, timed

FAMILIES = {
    "grid": ("Grid, 16 features", "states", [1024, 10_000, 99_856, 1_000_000]),
    "random": ("Random successors, 16 features", "states", [1000, 10_000, 100_000, 300_000]),
    "one-hot": ("Grid, 25 decisions per weight", "one-hot features", [256, 1024, 4096]),
    "one-hot-rich": ("Grid, 250 decisions per weight", "one-hot features", [256, 1024, 4096]),
    "reading": ("Reading and counting a CSV file", "decisions", [10**5, 10**6, 10**7]),
}
METHODS = {"shannon": trodden.CausalIRL, "tsallis": trodden.SparseIRL}
DISCOUNT, LENGTH = 0.95, 50


def world(family, size, random):
    """An MDP, its true weights, and how many decisions to draw."""
    if family == "random":
        chances = random.dirichlet(np.ones(5), 4 * size).ravel()  # 4 actions with 5 successors each
        targets, rows = random.integers(size, size=20 * size), np.arange(0, 20 * size + 1, 5)
        moves = sparse.csr_array((chances, targets, rows), (4 * size, size))
        mdp = trodden.MDP.read(moves, random.normal(size=(size, 4, 16)), discount=DISCOUNT)
        return mdp, random.normal(size=16) / 3, 100_000
    grid = GridWorld(round(size**0.5))
    if family == "grid":  # a wider grid has gentler slopes, so its hills are made higher
        heights = np.array(list(grid.weights.values())) * grid.size / 64
        return grid.mdp(discount=DISCOUNT), heights, 100_000
    per_weight = 25 if family == "one-hot" else 250
    mdp = trodden.MDP.read(grid.transitions(), discount=DISCOUNT)
    return mdp, random.normal(size=size) / 4, per_weight * size


def fitting(family, size, entropy):
    random = np.random.default_rng(1)
    building, (mdp, weights, decisions) = timed(lambda: world(family, size, random))
    truth = trodden.plan(mdp, weights, entropy=entropy)
    demos = truth.sample(decisions // LENGTH, length=LENGTH, seed=1)
    seconds, fit = timed(lambda: METHODS[entropy]().fit(demos, mdp))
    correlation = np.corrcoef(fit.theta, weights)[0, 1]
    return {
        "seconds": seconds,
        "building": building,
        "converged": fit.converged,
        "ridge": fit.ridge,
        "correlation": correlation,
    }


def reading(path):
    def read_and_count():
        demos = trodden.Demonstrations.read(path)
        return len(match(demos, trodden.MDP.count(demos)))

    seconds, decisions = timed(read_and_count)
    return {"seconds": seconds, "decisions": decisions}


def write_decisions(size, path):
    truth = trodden.plan(GridWorld(32).transitions(), {})
    truth.sample(size // LENGTH, length=LENGTH, seed=1).save(path)
    return {}


def measure(family, size, entropy, folder):
    if family != "reading":
        return run(sys.executable, __file__, family, size, entropy)[1]
    path = Path(folder, "demos.csv")
    run(sys.executable, __file__, "writing", size, path)
    return run(sys.executable, __file__, family, size, path)[1]


def plot(results, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(14, 5.5), layout="constrained")
    columns = figure.subplots(2, len(FAMILIES), sharex="col", sharey="row").T
    for (family, (title, unit, _)), axes in zip(FAMILIES.items(), columns, strict=True):
        for entropy, name in (("shannon", "causal"), ("tsallis", "sparse")):
            rows = [r for r in results if (r["family"], r["entropy"]) == (family, entropy)]
            for ax, key in zip(axes, ("seconds", "gigabytes"), strict=True):
                colour = {"color": "grey"} if family == "reading" else {}
                ax.loglog(
                    [r["size"] for r in rows], [r[key] for r in rows], "o-", label=name, **colour
                )
                ax.grid(visible=True, alpha=0.3)
        sizes = FAMILIES[family][2]
        axes[1].set_xticks(sizes, [f"{size:,}" for size in sizes], fontsize=8, rotation=30)
        axes[1].set_yticks([0.2, 0.5, 1, 2, 4], ["0.2", "0.5", "1", "2", "4"])
        axes[1].minorticks_off()
        axes[0].set_title(title, fontsize=10)
        axes[1].set_xlabel(unit)
    columns[0][0].set_ylabel("seconds")
    columns[0][1].set_ylabel("peak memory, GB")
    columns[0][0].legend()
    figure.savefig(path, dpi=100)


def main():
    record, results = recorder("scale"), []
    with tempfile.TemporaryDirectory() as folder:
        measure("random", 1000, "shannon", folder)  # fills Numba's cache
        for family, (_, _, sizes) in FAMILIES.items():
            for size in sizes:
                for entropy in ["shannon"] if family == "reading" else METHODS:
                    case = {"family": family, "size": size, "entropy": entropy}
                    results.append(case | measure(**case, folder=folder))
                    record(**results[-1])
    plot(results, HERE.parent / "docs/scale.png")


def one_case(family, size, detail):
    if family == "writing":
        result = write_decisions(int(size), detail)
    else:
        result = reading(detail) if family == "reading" else fitting(family, int(size), detail)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts in KiB
    print(json.dumps(result | {"gigabytes": peak}))


if __name__ == "__main__":
    one_case(*sys.argv[1:]) if sys.argv[1:] else main()
