"""The options that are a method's settings, and the step from them to methods."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from cyclopts import Parameter

from trodden.cli import options
from trodden.cli.options import World

Method = Literal[
    "causal",
    "sparse",
    "maxent",
    "messi",
    "em",
    "ssirl",
    "bc",
    "gail",
    "soft-gail",
    "infogail",
    "mcteil",
    "airl",
]
Learners = Literal["auto", "ppo", "trpo", "off-policy"]
Errors = Literal["jackknife", "cluster", "robust", "hessian", "opg", "bootstrap", "none"]
_WORDS = {"ridge": ("auto", "prior"), "bandwidth": ("auto",), "lambda0": ("auto",)}


@Parameter(name="*", group="Exact methods")
@dataclass(frozen=True, kw_only=True)
class ExactOptions:
    objective: Literal["decisions", "features"] | None = None
    """Fit each decision (the default) or match feature counts (maxent's default)."""
    ridge: str | None = None
    """auto (the default) is maximum likelihood where that has a finite optimum; prior puts a prior
    on every weight; a number is a fixed penalty on standardised weights."""
    errors: Errors | None = None
    """The kind of standard errors. Default: jackknife, for up to 256 features."""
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
    cold: bool | None = None
    """Start from an untrained policy, not from behaviour cloning."""
    thin: int | None = None
    """Use only every so many decisions."""
    ends: Literal["terminated", "cut"] | None = None
    """How episodes that stop before the time limit ended. Default: work it out."""


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Settings:
    entropy: Literal["shannon", "tsallis", "tsallis-sampled", "shannon-sampled"] | None = None
    """For messi, shannon (the default) or tsallis. For mcteil it is tsallis, and for the other
    adversarial methods shannon-sampled."""
    alpha: float | None = None
    """The weight of the entropy. Default: 0.1 for mcteil and soft-gail, 0 for gail and infogail,
    and otherwise 1."""
    cluster: str | None = None
    """A column whose rows belong together, such as a driver. Default: the episode."""
    exact: ExactOptions = field(default_factory=ExactOptions)
    semi: UnlabeledOptions = field(default_factory=UnlabeledOptions)
    neural: NeuralOptions = field(default_factory=NeuralOptions)

    def given(self) -> dict[str, Any]:
        own = {"entropy": self.entropy, "alpha": self.alpha, "cluster": self.cluster}
        found = options.given(own | vars(self.exact) | vars(self.semi) | vars(self.neural))
        for option, words in _WORDS.items():
            if found.get(option, "auto") not in words:
                name = f"--{option}, unless it is {' or '.join(words)},"
                found[option] = options.number(name, found[option])
        if ":" in found.get("similarity", ""):
            found["similarity"] = options.function("--similarity", found["similarity"])
        return found


def is_exact(method: Any) -> bool:
    return hasattr(method, "planner")


def methods_with(names: Sequence[str], settings: Settings, world: World) -> dict[str, Any]:
    """Each with the settings that it takes. An option that none of them takes is an error."""
    from trodden.naming import method_named, settings_in

    kinds = {name: method_named(settings_in(name)[0]) for name in names}
    takes = {name: {f.name for f in fields(kind) if f.init} for name, kind in kinds.items()}
    given = settings.given()
    # Without an exact method, the only part of a world that means anything is the discount.
    of_the_world = options.given(vars(world) | {"env": None})
    asked = given if any(map(is_exact, kinds.values())) else given | of_the_world
    options.check_apply(asked, set().union(*takes.values()), " or ".join(names))
    return {
        name: kind(
            **{k: v for k, v in (given | of_the_world).items() if k in takes[name]}
            | settings_in(name)[1]
        )
        for name, kind in kinds.items()
    }
