"""The inspect command. Its docstring is the help text."""

from pathlib import Path

import trodden
from trodden._core.tables import aligned
from trodden.cli import options
from trodden.cli.options import Columns, Json, World
from trodden.cli.output import print_facts, print_json, say

_NO_WORLD = World()


def inspect(
    demos: Path, /, *, world: World = _NO_WORLD, columns: Columns = (), json: Json = False
) -> None:
    """Show what was read from demonstrations, and anything suspicious.

    With --mdp, --graph or --env, also check every move and report the coverage.

    Args:
        demos: A table or a data set of episodes.
    """
    with trodden.show_progress(), options.using(columns):
        read, _ = options.episodes(demos, None, None, world, world.is_table)
        described = options.given(vars(world))
        if read.are_discrete and described:
            report = trodden.inspect(read, world.read(read))
        else:
            options.check_apply(described, ("env",), "rows of numbers")
            report = trodden.inspect(read, world.env)
    if json:
        print_json(report)
        return
    warnings = report.pop("warnings")
    ranges = report.pop("ranges", {})
    print_facts(report)
    if ranges:
        rows = [
            {"column": n, "least": f"{a:,.4g}", "largest": f"{b:,.4g}"}
            for n, (a, b) in ranges.items()
        ]
        say("\n" + aligned(rows))
    say("\n" + ("\n".join(f"Check: {text}." for text in warnings) or "Nothing looks suspicious."))
