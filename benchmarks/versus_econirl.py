"""`causal` against econirl 0.1.1's maximum-likelihood estimators, on Rust's bus data.

Both sides give standard errors. A peer's estimator counts if it reaches the published weights to
1%. Its JAX compilation cache is on, and each side runs once before it is timed.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import trodden

from common import DATA, ENVIRONMENT, HERE, peer_python, recorder, run, spread, timed

BUS = DATA / "rust_bus"
PUBLISHED = [10.075, 2.293]
ESTIMATORS = ("nfxp-bhhh", "nfxp-bhhh-nk", "nfxp-lbfgs", "npl", "mpec")
RUNS = 5


def time_peer(name):
    command = peer_python("econirl", "0.1.1"), HERE / "peers/run_econirl.py", BUS, name
    _, result = run(*command, 1 + RUNS)
    result["repeated"] = spread(result.pop("seconds")[1:])
    result["counts"] = bool(np.allclose(result["weights"], PUBLISHED, rtol=0.01))
    if result["counts"]:
        result["process"] = spread([run(*command, 1)[0] for _ in range(RUNS)])
    return result


def time_trodden(folder):
    files = BUS / "group4_decisions.csv", BUS / "group4_transitions.csv", BUS / "features.csv"
    command = [Path(sys.executable).with_name("trodden"), "fit", "causal", files[0], "--json"]
    command += ["--mdp", files[1], "--features", files[2], "--discount", 0.9999]
    processes = [run(*command, "-o", Path(folder, "bus.trodden")) for _ in range(1 + RUNS)]
    demos = trodden.Demonstrations.read(files[0])
    mdp = trodden.MDP.read(*files[1:], discount=0.9999)
    fits = [timed(lambda: trodden.CausalIRL().fit(demos, mdp))[0] for _ in range(1 + RUNS)]
    return {
        "weights": processes[0][1]["weights"],
        "repeated": spread(fits[1:]),
        "process": spread([seconds for seconds, _ in processes[1:]]),
    }


if __name__ == "__main__":
    record, peers = recorder("versus_econirl"), []
    with tempfile.TemporaryDirectory() as folder:
        ENVIRONMENT["JAX_COMPILATION_CACHE_DIR"] = folder
        ENVIRONMENT["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        for name in ESTIMATORS:
            peers.append(time_peer(name))
            record(side="econirl", estimator=name, **peers[-1])
        ours = time_trodden(folder)
    record(side="trodden", **ours)
    for measure in ("process", "repeated"):
        fastest = min(peer[measure]["median"] for peer in peers if peer["counts"])
        record(measure=measure, times_faster=fastest / ours[measure]["median"])
