"""Options that several commands share, and the step from their text to the API's values."""

import os
import sys
from collections.abc import Callable, Container, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import trodden
from trodden._core import files
from trodden._core.errors import InputError


def _find_local_modules(_: Any, env: str | None) -> None:
    """So that module:Id finds a module in the working folder, as `python` would."""
    if env and ":" in env:
        sys.path.append(os.getcwd())


Env = Annotated[str | None, Parameter(validator=_find_local_modules)]
Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(help="Print one JSON object.")]
Columns = Annotated[
    tuple[str, ...],
    Parameter(
        help="Your own column names, as in episode=trip_id,state=link or obs=x+y.",
        show_default=False,
    ),
]
Scheduler = Annotated[
    str | None,
    Parameter(help="A Dask scheduler's address, to use in place of this machine's cores."),
]
Deterministic = Annotated[bool, Parameter(help="Take the likeliest action, not a drawn one.")]
Code = Annotated[int | None, Parameter(help="An infogail model's code, from 0. Default: drawn.")]
EditedGraph = Annotated[Path | None, Parameter(help="An edited network to apply the weights to.")]
NewWeights = Annotated[
    tuple[str, ...],
    Parameter(help="For a changed world's new features, as in toll=-0.5.", show_default=False),
]
Repair = Annotated[
    bool, Parameter(help="Drop trips' repeated and unknown nodes, and take a break for a gap.")
]
Terminal = Annotated[
    tuple[str, ...],
    Parameter(help="States where episodes end, separated by commas.", show_default=False),
]


@Parameter(name="*", group="World")
@dataclass(frozen=True, kw_only=True)
class World:
    mdp: Path | None = None
    """Table of state, action, next_state, probability."""
    graph: Path | None = None
    """Table of source, target and each edge's features. A trip's last node is its destination."""
    env: Env = None
    """A Gymnasium id, or module:Id. The exact methods take toy-text ones, such as FrozenLake-v1."""
    features: Path | None = None
    """Table of state, optionally action, and the features. Default: an indicator per state."""
    use: tuple[str, ...] | None = None
    """The features to keep, separated by commas."""
    terminal: Terminal = ()
    discount: float | Literal["estimate"] | None = None
    """From 0 to 1, or estimate. Default: 1 on a graph or with --horizon; otherwise a fit estimates
    it and a plan takes 0.99; if neural, by the lengths."""
    horizon: int | None = None
    """The number of decisions in a whole episode, if that is fixed."""

    @property
    def is_table(self) -> bool:
        return bool(self.mdp or self.graph)

    def read(self, demonstrations: Any = None, unlabeled: Any = None) -> Any:
        """The graph or the MDP, counted from the demonstrations if no dynamics were given."""
        if self.graph:
            check_apply(given(vars(self)), ("graph", "use", "discount"), "a graph")
            use = self.use and items(self.use)
            return trodden.Graph.read(self.graph, use=use, discount=self.discount)
        if self.mdp and self.env:
            raise InputError("give --mdp or --env, not both")
        build: Callable[..., trodden.MDP]
        source: Any
        if self.mdp:
            build, source = trodden.MDP.read, self.mdp
        elif self.env:
            build, source = trodden.MDP.from_env, self.env
        elif demonstrations is not None:
            build, source = partial(trodden.MDP.count, unlabeled=unlabeled), demonstrations
        else:
            raise InputError("give the dynamics with --mdp, --graph or --env")
        return build(
            source,
            self.features,
            use=self.use and items(self.use),
            terminal=items(self.terminal),
            discount=self.discount,
            horizon=self.horizon,
        )


def episodes(
    demos: Path, unlabeled: Path | None, cluster: str | None, world: World, discrete: bool
) -> tuple[Any, Any]:
    """Both kinds, read once for the world and the methods. The second may be None."""
    from trodden.data.demonstrations import read_unlabeled

    trips = world.graph is not None
    read = trodden.Demonstrations.read(demos, cluster=cluster, discrete=discrete, trips=trips)
    return read, read_unlabeled(unlabeled, cluster, discrete=discrete, trips=trips)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """Without the options that were left out."""
    return {name: value for name, value in settings.items() if value not in (None, ())}


def check_apply(names: Iterable[str], known: Container[str], subject: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {subject}")


def items(values: tuple[str, ...]) -> list[str]:
    """The items of an option that may be repeated and may hold commas."""
    return [item.strip() for value in values for item in value.split(",")]


def number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"{name} must be a number; got {text!r}") from None


def function(name: str, text: str) -> Any:
    _find_local_modules(None, text)
    try:
        return resolve_name(text)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{name} {text}: {error}") from error


def named_numbers(values: tuple[str, ...]) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for item in items(values):
        name, equals, text = (part.strip() for part in item.rpartition("="))
        if not equals or name in numbers:
            raise InputError(f"--weights takes name=number once for each feature; got {item!r}")
        numbers[name] = number(f"the weight of {name!r}", text)
    return numbers


def using(columns: tuple[str, ...]) -> AbstractContextManager[None]:
    """The block in which files are read by the names of --columns."""
    names: dict[str, list[str]] = {}
    for item in items(columns):
        ours, equals, theirs = (part.strip() for part in item.partition("="))
        if not (ours and equals and theirs) or ours in names:
            raise InputError(f"--columns takes ours=yours, once for each of ours; got {item!r}")
        names[ours] = theirs.split("+")
    return trodden.using_columns(names)


def check_output(
    output: Path | None, *inputs: Path | None, kind: files.Output = files.MODEL, option: str = "-o"
) -> None:
    """Refuse, before any work is done, to write where we cannot, or over a folder or an input."""
    if output is None:
        return
    if os.path.isdir(output):
        raise InputError(f"{output} is a folder; {option} takes the name of a file")
    books = (Path(str(path).rpartition("#")[0] or path) for path in inputs if path)  # of sheets
    if os.path.exists(output) and any(
        path and path.exists() and path.samefile(output) for path in (*inputs, *books)
    ):
        raise InputError(f"{output} is also an input; choose another name for {option}")
    files.check_writable(output, kind)


def check_suffix(output: Path, *suffixes: str) -> None:
    """So that a slip cannot put a page in the place of a model, say."""
    if output.suffix.lower() not in ("", *suffixes):
        raise InputError(f"{output}: the name after -o must end in {suffixes[0]}")


def check_table_output(
    output: Path, *inputs: Path | None, option: str = "-o", others: tuple[str, ...] = ()
) -> None:
    """`others` are suffixes that are no table's, but that this command writes too."""
    from trodden.data.writing import check_table_name

    check_output(output, *inputs, kind=files.TABLE, option=option)
    check_table_name(output, others)
