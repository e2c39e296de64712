"""Many independent runs, each kept on disk as it ends, so that a stopped sweep can go on."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from inspect import getclosurevars
from operator import call
from pathlib import Path
from types import FunctionType
from typing import Any

from trodden._core import VERSION
from trodden._core.cluster import Shared
from trodden._core.errors import InputError
from trodden._core.files import replacing
from trodden._core.parallel import Local, as_finished
from trodden._core.progress import task


def settings_text(value: Any) -> str:
    """What an object is and holds, without the addresses that differ from run to run."""
    parts = [value, getattr(value, "__dict__", None)]
    if isinstance(value, FunctionType):
        code = value.__code__
        parts += [getclosurevars(value).nonlocals, value.__defaults__, code.co_code, code.co_consts]
    return re.sub(" at 0x[0-9a-f]+", "", repr(parts))


def key_of(*parts: Any) -> str:
    """A name for a run, from the plain values and arrays that decide its result."""
    from joblib import hash as digest

    return str(digest((VERSION, parts)))[:16]


def kept_result(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path} is damaged ({error}); delete it to run it again") from error


def sweep(
    jobs: Mapping[str, Callable[[], Any]],
    folder: Path | None,
    local: Local = "processes",
    shared: Shared | None = None,
) -> Iterator[tuple[str, Any]]:
    """Each job's key and result, which is plain JSON, in the order that they are found.

    This process writes the folder's files, so workers need not see it.
    """
    paths = {key: folder / f"{key}.json" for key in jobs} if folder else {}
    done = {key: path for key, path in paths.items() if path.exists()}
    yield from ((key, kept_result(path)) for key, path in done.items())
    keys = [key for key in jobs if key not in done]
    with task("Running", len(keys)) as advance:
        for place, result in as_finished(call, [jobs[key] for key in keys], local, shared):
            if folder:
                with replacing(paths[keys[place]]) as draft:
                    draft.write_text(json.dumps(result), encoding="utf-8")
            yield keys[place], result
            advance("")


def forget(jobs: Mapping[str, Any], folder: Path) -> None:
    """Once a sweep is whole, so that running it again measures again."""
    for key in jobs:
        (folder / f"{key}.json").unlink(missing_ok=True)
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
