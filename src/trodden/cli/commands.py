"""The commands. Their docstrings are the help text."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import trodden
from trodden._core.errors import InputError
from trodden.cli import options
from trodden.cli.options import Json, Output, Terminal, World, check_output
from trodden.cli.output import print_facts, print_json, print_table, say, warn

NOT_CONVERGED = 3
_NO_WORLD = World()

app = App(
    name="trodden",
    help="Learn a reward and a policy from recorded behaviour.",
    version=trodden.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


@app.command
def demo(
    name: str = "grid",
    /,
    *,
    output: Output = Path("trodden-demo"),
    seed: int = 0,
    json: Json = False,
) -> None:
    """Learn a built-in task's reward with both entropies, and draw the result.

    Args:
        name: The task.
        output: The folder for its inputs, the models and report.html.
        seed: For the simulated demonstrations.
    """
    from trodden.demo import run_demo

    with trodden.show_progress():
        result = run_demo(name, output, seed=seed)
    if json:
        print_json({"report": str(result.page), "scores": result.scores})
    else:
        print_table(result.table())
        say(f"\nOpen {result.page} to see the rewards and policies. The inputs are beside it.")


@app.command
def inspect(demos: Path, /, *, world: World = _NO_WORLD, json: Json = False) -> None:
    """Show what was read from demonstrations, and anything suspicious.

    With --mdp or --env, also check every move and report the coverage.

    Args:
        demos: Table of episode, state, action.
    """
    with trodden.show_progress():
        read = trodden.Demonstrations.read(demos)
        report = trodden.inspect(read, world.read() if world.mdp or world.env else None)
    if json:
        print_json(report)
        return
    warnings = report.pop("warnings")
    print_facts(report)
    say("\n" + ("\n".join(f"Check: {text}." for text in warnings) or "Nothing looks suspicious."))


@app.command
def fit(
    method: Literal["causal", "sparse", "maxent"],
    demos: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    world: World = _NO_WORLD,
    objective: Literal["decisions", "features"] | None = None,
    ridge: str = "auto",
    errors: Literal["cluster", "hessian", "opg", "bootstrap", "none"] | None = None,
    cluster: str | None = None,
    alpha: float = 1.0,
    max_iterations: int | None = None,
    seed: int = 0,
    json: Json = False,
) -> int:
    """Learn a reward and its policy from demonstrations.

    Without --mdp or --env, the dynamics are counted from the demonstrations.

    Args:
        method: causal has softmax choices, sparse has sparsemax choices, maxent is a baseline.
        demos: Table of episode, state, action.
        output: The model file to write, such as model.trodden.
        objective: Fit each decision (the default) or match feature counts (maxent's default).
        ridge: The penalty on standardised weights, or auto.
        errors: The kind of standard errors. Default: cluster, for up to 256 features.
        cluster: A column whose rows belong together, such as a driver. Default: the episode.
        alpha: The weight of the entropy, which sets the units of the reward.
        max_iterations: The limit for each run of the optimiser. Default: 200.
        seed: For the bootstrap.
    """
    check_output(output, demos, world.mdp, world.features)
    given: dict[str, Any] = {"objective": objective, "max_iterations": max_iterations}
    methods = {
        "causal": trodden.CausalIRL,
        "sparse": trodden.SparseIRL,
        "maxent": trodden.MaxEntIRL,
    }
    chosen = methods[method](
        ridge="auto" if ridge == "auto" else options.number("--ridge, unless it is auto,", ridge),
        errors=errors,
        cluster=cluster,
        alpha=alpha,
        **{name: value for name, value in given.items() if value is not None},
    )
    with trodden.show_progress():
        read = trodden.Demonstrations.read(demos, cluster=cluster)
        result = chosen.fit(read, world.read(read), seed=seed)
    _finish(result, output, json)
    return 0 if result.converged else NOT_CONVERGED


@app.command
def plan(
    *,
    weights: tuple[str, ...],
    output: Output,
    world: World = _NO_WORLD,
    entropy: Literal["shannon", "tsallis"] = "shannon",
    alpha: float = 1.0,
    json: Json = False,
) -> None:
    """Make a model from known weights.

    Args:
        weights: As in time=-1,toll=-0.5. Without --features the names are states, and the rest 0.
        output: The model file to write, such as model.trodden.
        entropy: shannon gives softmax choices, tsallis gives sparsemax choices.
        alpha: The weight of the entropy.
    """
    check_output(output, world.mdp, world.features)
    named = options.named_numbers(weights)
    with trodden.show_progress():
        result = trodden.plan(world.read(), named, entropy=entropy, alpha=alpha)
    _finish(result, output, json)


def _finish(result: "trodden.ExactFit", output: Path | None, json: bool) -> None:
    try:
        if output:
            result.save(output)
    finally:  # a long fit is still shown if its file cannot be written
        if json:
            print_json(result.to_dict())
        else:
            say(result.summary())


@app.command
def predict(
    model: Path,
    /,
    *,
    mdp: Path | None = None,
    features: Path | None = None,
    terminal: Terminal = (),
    json: Json = False,
) -> None:
    """Print the policy as CSV: state, action, probability and the state's value.

    Args:
        model: A model file.
        mdp: Changed transitions, to which the learned reward is applied.
        features: Changed features, matched by name. Default: the model's own.
    """
    with trodden.show_progress():
        result = trodden.load(model)
        if mdp or features:
            result = result.on(result.mdp.changed(mdp, features, terminal=options.items(terminal)))
        elif terminal:
            raise InputError("--terminal describes changed transitions, so it needs --mdp")
    for caveat in result.caveats:
        warn(f"warning: {caveat}")
    if json:
        columns = {name: cells.tolist() for name, cells in result.policy.to_dict().items()}
        print_json(columns | {"warnings": result.caveats})
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as every table is read, whatever the locale
    result.policy.write_csv(sys.stdout)


@app.command
def sample(
    model: Path,
    /,
    *,
    episodes: int,
    output: Output,
    start: str | None = None,
    length: int | None = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Simulate demonstrations from a model.

    Args:
        model: A model file.
        episodes: How many.
        output: The CSV file to write.
        start: The first state. Default: where the demonstrations started, or anywhere.
        length: The most decisions in an episode. Default: to its end, or as in the demonstrations.
        seed: The same seed gives the same episodes.
    """
    check_output(output, model)
    with trodden.show_progress():
        demos = trodden.load(model).sample(episodes, start=start, length=length, seed=seed)
        demos.save(output)
    (print_json if json else print_facts)(demos.totals())


@app.command
def evaluate(
    model: Path,
    demos: Path | None = None,
    /,
    *,
    env: str | None = None,
    episodes: int = 100,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Score a model on demonstrations, or by its return in an environment.

    Args:
        model: A model file.
        demos: Table of episode, state, action.
        env: A Gymnasium id.
        episodes: How many to run in the environment.
        seed: For the environment and the policy's draws.
    """
    with trodden.show_progress():
        scores = trodden.evaluate(model, demos, env=env, episodes=episodes, seed=seed)
    (print_json if json else print_facts)(scores)
