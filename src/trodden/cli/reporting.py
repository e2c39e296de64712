"""The report command. Its docstring is the help text."""

from pathlib import Path

import trodden
from trodden._core.files import PAGE
from trodden.cli import options
from trodden.cli.options import Columns, Env, Json, Output, Repair, check_output
from trodden.cli.output import print_json, say


def report(
    models: list[Path],
    /,
    *,
    output: Output,
    demos: Path | None = None,
    nodes: Path | None = None,
    env: Env = None,
    columns: Columns = (),
    repair: Repair = False,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Say whether to trust some models, and draw what they learned on one HTML page.

    Args:
        models: One or more model files, of any kind.
        output: The page to write, such as report.html.
        demos: Demonstrations to check against, best of all some that were not fitted to.
        nodes: A table of state, x and y, by which to draw maps.
        env: A Gymnasium id, to run a neural model in. Default: the one it was trained in.
        seed: For runs and samples.
    """
    check_output(output, *models, demos, nodes, kind=PAGE)
    options.check_suffix(output, ".html", ".htm")
    with trodden.show_progress(), options.using(columns):
        result = trodden.report.write_report(
            output, models, demos, nodes, env=env, repair=repair, seed=seed
        )
    if json:
        print_json(result.to_dict())
        return
    for name, found in result.reviews.items():
        say(f"{name}: {found.verdict}\n")
    say(f"Open {result.page} for the figures.")
