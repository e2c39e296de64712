"""From the fit command's options to a method, and its fit."""

from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args

from cyclopts import Parameter

import trodden
from trodden.cli import options
from trodden.cli.options import World
from trodden.cli.output import warn

Exact = Literal["causal", "sparse", "maxent", "messi", "em", "ssirl"]
Method = Literal[Exact, "bc", "gail", "soft-gail", "infogail", "mcteil", "airl"]
Learners = Literal["auto", "ppo", "trpo", "off-policy"]


@Parameter(name="*", group="Exact methods")
@dataclass(frozen=True, kw_only=True)
class ExactOptions:
    objective: Literal["decisions", "features"] | None = None
    """Fit each decision (the default) or match feature counts (maxent's default)."""
    ridge: str | None = None
    """The penalty on standardised weights, or auto (the default)."""
    errors: Literal["cluster", "hessian", "opg", "bootstrap", "none"] | None = None
    """The kind of standard errors. Default: cluster, for up to 256 features."""
    max_iterations: int | None = None
    """The limit for each run of the optimiser. Default: 200."""


@Parameter(name="*", group="Unlabeled episodes")
@dataclass(frozen=True, kw_only=True)
class UnlabeledOptions:
    similarity: str | None = None
    """For messi: gaussian (the default), exponential, turns, or your own module:function."""
    bandwidth: str | None = None
    """Of the similarity, or auto (the default)."""
    lambda0: str | None = None
    """The weight of messi's penalty, or auto (the default). As published, auto is 0.05."""
    as_published: bool | None = None
    """Take the MESSI paper's fixed steps, and do not solve to convergence."""
    theta_max: float | None = None
    """The largest weight for --as-published, em and ssirl. Default: 500."""
    iterations: int | None = None
    """The number of steps for those three. Default: 100."""
    eta: int | None = None
    """The steps that em takes between two weighings. Default: 10."""


@Parameter(name="*", group="Neural methods")
@dataclass(frozen=True, kw_only=True)
class NeuralOptions:
    steps: int | None = None
    """In the environment. Default: 300,000, or 400,000 if off-policy. For bc, the most updates."""
    components: int | None = None
    """Gaussians in the mixture. Default: 4, or 1 for gail, infogail and airl."""
    codes: int | None = None
    """For infogail. Default: 4."""
    gate: Literal["softmax", "sparsemax"] | None = None
    """Over components and discrete actions. Default: sparsemax for mcteil only."""
    learner: Learners | None = None
    """Default: off-policy for real-valued actions in episodes of 500 steps or more, else ppo."""
    workers: int | None = None
    """Processes that run the environment. Default: one for each core, if that pays."""
    cold: bool | None = None
    """Start from an untrained policy, not from behaviour cloning."""
    thin: int | None = None
    """Use only every so many decisions."""
    ends: Literal["terminated", "cut"] | None = None
    """How episodes that stop before the time limit ended. Default: work it out."""


def fitted(
    name: str,
    demos: Path,
    unlabeled: Path | None,
    world: World,
    settings: dict[str, Any],
    seed: int,
    output: Path | None,
    resume: bool,
    repair: bool,
) -> "trodden.Fit":
    """`settings` has None for each option that was not given."""
    from trodden.model.registry import lookup

    exact = name in get_args(Exact)
    import_module("trodden.exact" if exact else "trodden.neural")  # which registers its methods
    kind, given = lookup("method", name), options.given(settings)
    workers = None if exact or name == "bc" else given.pop("workers", None)
    if not exact:
        given |= options.given(vars(world) | {"env": None, "repair": repair or None})
    elif resume:
        given["resume"] = True
    options.check_apply(given, {field.name for field in fields(kind) if field.init}, name)
    for option in ("ridge", "bandwidth", "lambda0"):
        if given.get(option, "auto") != "auto":
            given[option] = options.number(f"--{option}, unless it is auto,", given[option])
    if ":" in given.get("similarity", ""):
        given["similarity"] = options.function("--similarity", given["similarity"])
    method = kind(**given)
    if exact:
        read = trodden.Demonstrations.read(
            demos, cluster=method.cluster, discrete=True, trips=world.graph is not None
        )
        known = world.read(read, unlabeled)
        return method.fit(read, known, unlabeled=unlabeled, repair=repair, seed=seed)
    if name == "bc":  # it takes seconds, so resuming is starting again
        return method.fit(demos, world.env, unlabeled=unlabeled, seed=seed)
    checkpoint = checkpoint_of(output)
    # With no checkpoint left, the model itself says whether this fit has finished already.
    source = output if resume and checkpoint and not checkpoint.exists() else resume
    try:
        return method.fit(
            demos,
            world.env,
            unlabeled=unlabeled,
            seed=seed,
            workers=workers,
            checkpoint=checkpoint,
            resume=source,
        )
    except KeyboardInterrupt:
        if checkpoint and checkpoint.exists():
            warn(f"interrupted; add --resume to the same command to go on from {checkpoint}")
        raise


def checkpoint_of(output: Path | None) -> Path | None:
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.with_name(f"{output.name}.checkpoint")
