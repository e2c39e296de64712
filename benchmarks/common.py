"""What the benchmark scripts share: peers' environments, timing, and a file of results."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

HERE = Path(__file__).parent
RESULTS = HERE / "results"
DATA = Path(os.environ.get("TRODDEN_DATA", HERE.parent.parent / "shared" / "data"))
# Every side may keep its compiled bytecode, as it would for a user.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}


def peer_python(name, version, *others):
    """The interpreter of an environment that holds one peer, made on first use."""
    folder = HERE / ".peers" / name
    python = folder / "bin" / "python"
    packages = f"{name}=={version}", *others
    if not python.exists():
        subprocess.run(["uv", "venv", "--clear", "--python", "3.11", folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "-p", python, *packages], check=True)
    return python


def run(*command):
    """The seconds that a whole process took, and the JSON on its last line."""
    began = time.perf_counter()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=ENVIRONMENT)
    seconds = time.perf_counter() - began
    if done.returncode:
        sys.exit(done.stderr)
    return seconds, json.loads(done.stdout.splitlines()[-1])


def measured(*command):
    """Seconds, peak gigabytes and the JSON of one process."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, env=ENVIRONMENT) as run:
        output, usage = run.stdout.read(), os.wait4(run.pid, 0)[2]
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e9, json.loads(output)


def process_map(function, items):
    """Always in other processes, whose peak memory is then their own."""
    from joblib import Parallel, delayed

    return Parallel(n_jobs=-1, return_as="generator", batch_size=1)(map(delayed(function), items))


def timed(function):
    began = time.perf_counter()
    result = function()
    return time.perf_counter() - began, result


def spread(seconds):
    return {"median": statistics.median(seconds), "least": min(seconds), "most": max(seconds)}


def recorder(name, append=False):
    """A function that prints a result and adds it to `results/NAME.jsonl`."""
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / f"{name}.jsonl"
    if not append:
        path.write_text("")

    def record(**result):
        print(json.dumps(result), flush=True)
        with path.open("a") as file:
            print(json.dumps(result), file=file)

    return record
