"""The compare command."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

import trodden
from trodden.cli import options
from trodden.cli.fitting import NOT_CONVERGED
from trodden.cli.options import Columns, Json, Repair, Scheduler, World
from trodden.cli.output import print_json, say
from trodden.cli.settings import Settings, is_exact, methods_with

_NO_WORLD, _NO_SETTINGS = World(), Settings()


def compare(
    demos: Path,
    /,
    *,
    methods: tuple[str, ...] | None = None,
    seeds: int = 5,
    unlabeled: Path | None = None,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    episodes: int = 20,
    world: World = _NO_WORLD,
    settings: Settings = _NO_SETTINGS,
    repair: Repair = False,
    columns: Columns = (),
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Score several methods on held-out episodes, in one table.

    Each seed holds out another part of the episodes. The options of fit go to
    every method that takes them.

    Args:
        demos: A table or a data set of episodes.
        methods: Separated by commas. Default: causal, sparse and maxent for discrete states; or
            else bc, and with --env also mcteil and gail. causal+prior and sparse+prior have
            --ridge prior.
        seeds: How many fits of each method.
        unlabeled: More episodes, of unknown quality.
        output: A folder for runs.csv. A comparison that was stopped goes on from what is there.
        episodes: With --env, how many to run for each return.
    """
    from trodden.comparison import usual_methods

    trips = world.graph is not None
    with trodden.show_progress(), trodden.using_scheduler(scheduler):
        with options.using(columns):
            read, pile = options.episodes(demos, unlabeled, settings.cluster, world, world.is_table)
            usual = usual_methods(read, trips, world.env is not None, pile is not None)
            chosen = methods_with(options.items(methods) if methods else usual, settings, world)
            exact = any(map(is_exact, chosen.values()))
            known: Any = world.read(read, pile) if exact else None
        found = trodden.compare(
            read,
            known,
            chosen,
            seeds=seeds,
            unlabeled=pile,
            cluster=settings.cluster,
            repair=repair,
            env=world.env,
            episodes=episodes,
            folder=output,
        )
    if json:
        print_json(found.to_dict())
    else:
        say(repr(found))
    return 0 if all(run["converged"] for run in found.runs) else NOT_CONVERGED
