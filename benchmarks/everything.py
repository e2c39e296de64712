"""Times every command and public call at three sizes, with peak memory, and prints the tables.

`everything.py [FAMILY [JOB...]]` runs some. A command's time is its whole process's. A call's is
that of its second run if it is quick, so without imports and compiling. Memory needs Linux.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

from common import ENVIRONMENT, recorder, run, timed

TRODDEN = Path(sys.executable).with_name("trodden")
QUICK = 3.0  # seconds


def chosen(family, names):
    """The jobs asked for, and those that make what they need."""
    from workloads import FAMILIES

    jobs = FAMILIES[family][1]
    return [
        job
        for job in jobs
        if not names or job[0] in (*names, "save") or re.match(r"[\w, ]+ = ", job[2])
    ]


def prepare(family, size):
    from workloads import FAMILIES

    FAMILIES[family][0](int(size))
    return {}


def calls(family, size, *names):
    import trodden

    from workloads import filled

    space, found = {"trodden": trodden}, {}
    for name, _, call in chosen(family, names):
        code = compile(filled(call, int(size)), name, "exec")
        for _ in range(2):
            Path("/proc/self/clear_refs").write_text("5")  # which resets the peak
            before = memory("VmRSS")
            seconds = timed(lambda code=code: exec(code, space))[0]
            if seconds > QUICK:
                break
        if name == "actor":
            seconds = min(timeit.repeat("act(seen)", number=1000, repeat=5, globals=space)) / 1000
        found[name] = {"call_seconds": seconds, "call_megabytes": memory("VmHWM") - before}
    return found


def memory(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3


def command(words):
    def whole():
        with subprocess.Popen([TRODDEN, *words], stdout=subprocess.DEVNULL, env=ENVIRONMENT) as job:
            return os.wait4(job.pid, 0)[1:]

    seconds, (status, usage) = timed(whole)
    if status:
        sys.exit(f"trodden {' '.join(words)} failed")
    return {"seconds": seconds, "megabytes": usage.ru_maxrss / 1e3}


def measure(family, size, jobs, names):
    here = sys.executable, Path(__file__).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        run(*here, "prepare", family, size)
        found = run(*here, "calls", family, size, *names)[1]
        for name, text in jobs:
            yield name, found[name] | (command(text.split()) if text else {})
        os.chdir(here[1].parent)


def listed(family, *names):
    """From another process, so that this one stays small: a child inherits its peak memory."""
    from workloads import FAMILIES, filled

    return {
        size: [(name, text and filled(text, size)) for name, text, _ in chosen(family, names)]
        for size in FAMILIES[family][2]
    }


def cell(found):
    seconds = found["call_seconds"]
    call = f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else rounded(seconds)
    if "seconds" not in found:
        return call + f" (+{found['call_megabytes']:,.0f} MB)" * (found["call_megabytes"] > 10)
    return f"{call} ({rounded(found['seconds'])}, {found['megabytes']:,.0f} MB)"


def rounded(number):
    return f"{float(f'{number:.2g}'):g}"


def main(family=None, *names):
    record, script = recorder("everything"), Path(__file__).resolve()
    for words in () if family else ("--help", "demo -o", "reproduce messi --quick -o"):
        with tempfile.TemporaryDirectory() as folder:
            record(
                job=words.removesuffix(" -o"),
                **command([*words.split(), *[folder] * ("-o" in words)]),
            )
    for each in [family] if family else ("inventory", "town", "hill"):
        sizes, rows = run(sys.executable, script, "listed", each, *names)[1], {}
        for size, jobs in sizes.items():
            for name, found in measure(each, size, jobs, names):
                record(family=each, size=int(size), job=name, **found)
                rows.setdefault(name, []).append(found)
        print(f"\n| {each} | " + " | ".join(f"{int(size):,}" for size in sizes) + " | Growth |")
        print("|---" * (len(sizes) + 2) + "|")
        for name, found in rows.items():
            growth = found[-1]["call_seconds"] / found[-2]["call_seconds"]
            print(f"| {name} | {' | '.join(map(cell, found))} | {rounded(growth)} |", flush=True)


if __name__ == "__main__":
    steps = {"prepare": prepare, "calls": calls, "listed": listed}
    if sys.argv[1:2] and sys.argv[1] in steps:
        print(json.dumps(steps[sys.argv[1]](*sys.argv[2:])))
    else:
        main(*sys.argv[1:])
