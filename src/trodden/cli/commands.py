"""The commands. Their docstrings are the help text."""

from inspect import signature
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import trodden
from trodden._core.errors import InputError
from trodden.cli import options
from trodden.cli.exporting import export
from trodden.cli.fitting import (
    ExactOptions,
    Learners,
    Method,
    NeuralOptions,
    UnlabeledOptions,
    checkpoint_of,
    fitted,
)
from trodden.cli.options import (
    Code,
    Deterministic,
    EditedGraph,
    Env,
    Json,
    MujocoOptions,
    Output,
    Repair,
    Terminal,
    World,
    check_output,
)
from trodden.cli.output import print_columns, print_facts, print_json, print_table, say, warn
from trodden.cli.predicting import RouteOptions, on_graph, predicted
from trodden.cli.reporting import report

NOT_CONVERGED = 3
_NO_WORLD, _NO_EXACT, _NO_NEURAL = World(), ExactOptions(), NeuralOptions()
_NO_UNLABELED, _NO_ROUTES, _NO_MUJOCO = UnlabeledOptions(), RouteOptions(), MujocoOptions()

app = App(
    name="trodden",
    help="Learn a reward and a policy from recorded behaviour.",
    version=trodden.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


@app.command
def demo(
    name: str = "all",
    /,
    *,
    output: Output = Path("trodden-demo"),
    seed: int = 0,
    json: Json = False,
) -> None:
    """Learn from demonstrations of built-in tasks, and draw the results.

    Args:
        name: grid, routes, unlabeled (logs of mixed quality), multi-goal (a policy), or all.
        output: The folder for its inputs, the models and report.html.
        seed: For the simulated demonstrations.
    """
    from trodden.demo import run_demo

    with trodden.show_progress():
        result = run_demo(name, output, seed=seed)
    if json:
        print_json({"report": str(result.page), "scores": result.scores})
    else:
        for table in result.tables:
            print_table(table)
            say("")
        say(f"Open {result.page} to see what was learned. The inputs are beside it.")


@app.command
def inspect(demos: Path, /, *, world: World = _NO_WORLD, json: Json = False) -> None:
    """Show what was read from demonstrations, and anything suspicious.

    With --mdp, --graph or --env, also check every move and report the coverage.

    Args:
        demos: A table or an .npz file of episodes.
    """
    with trodden.show_progress():
        discrete, trips = bool(world.mdp or world.graph), bool(world.graph)
        read = trodden.Demonstrations.read(demos, discrete=discrete, trips=trips)
        tabular = read.are_discrete and (discrete or world.env)
        report = trodden.inspect(read, world.read() if tabular else world.env)
    if json:
        print_json(report)
        return
    warnings = report.pop("warnings")
    print_facts(report)
    say("\n" + ("\n".join(f"Check: {text}." for text in warnings) or "Nothing looks suspicious."))


@app.command
def fit(
    method: Method,
    demos: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    world: World = _NO_WORLD,
    exact: ExactOptions = _NO_EXACT,
    unlabeled: Annotated[Path | None, Parameter(group="Unlabeled episodes")] = None,
    episode_weights: Annotated[Path | None, Parameter(group="Unlabeled episodes")] = None,
    semi: UnlabeledOptions = _NO_UNLABELED,
    neural: NeuralOptions = _NO_NEURAL,
    entropy: Literal["shannon", "tsallis", "tsallis-sampled", "shannon-sampled"] | None = None,
    alpha: float | None = None,
    cluster: str | None = None,
    repair: Repair = False,
    resume: Annotated[bool, Parameter(group="Neural methods")] = False,
    seed: int = 0,
    json: Json = False,
) -> int:
    """Learn a reward or a policy from demonstrations.

    The exact methods learn both, from discrete states and actions: causal has
    softmax choices, sparse has sparsemax choices, and maxent is a baseline.
    They take trips on a --graph too. With no world at all, the dynamics are
    counted from the demonstrations.

    Given --unlabeled, causal, sparse and the neural methods find the episodes
    that behave like the demonstrations, and learn from those too. messi instead
    asks that similar episodes have similar returns; em and ssirl are its baselines.

    The neural methods learn a policy. bc needs no simulator. mcteil improves
    on it by acting in --env; gail, soft-gail and infogail are its baselines,
    and airl also learns a reward to reuse. Those five can do without actions.

    Args:
        method: One of the above.
        demos: A table or an .npz file of episodes.
        output: The model file to write, such as model.trodden.
        unlabeled: A table of more episodes, of unknown quality.
        episode_weights: A CSV file to write, with how far each of them was trusted.
        entropy: For messi, shannon (the default) or tsallis. For mcteil it is tsallis, and for
            the other adversarial methods shannon-sampled.
        alpha: The weight of the entropy. Default: 0.1 for mcteil and soft-gail, 0 for gail and
            infogail, and otherwise 1.
        cluster: A column whose rows belong together, such as a driver. Default: the episode.
        resume: Go on with an interrupted fit, from the checkpoint beside the output.
        seed: The same seed gives the same fit.
    """
    inputs = demos, unlabeled, world.mdp, world.graph, world.features
    check_output(output, *inputs)
    if episode_weights:
        check_output(episode_weights, *inputs, option="--episode-weights")
        if not unlabeled or method in ("messi", "ssirl"):
            raise InputError(
                "--episode-weights needs --unlabeled, and a method other than messi or ssirl"
            )
        if output and output.resolve() == episode_weights.resolve():
            raise InputError(f"{output} cannot be both the model and --episode-weights")
    settings = vars(exact) | vars(semi) | vars(neural)
    settings |= {"entropy": entropy, "alpha": alpha, "cluster": cluster}
    with trodden.show_progress():
        result = fitted(method, demos, unlabeled, world, settings, seed, output, resume, repair)
    checkpoint = checkpoint_of(output) if getattr(result, "fingerprint", None) else None
    if checkpoint and output and output.exists() and not result.converged:
        warn(f"warning: {output} is left as it was; the last good policy is in {checkpoint}")
        output = None
    _finish(result, output, json)
    if episode_weights and (borrowing := getattr(result, "borrowing", None)):
        borrowing.write_csv(episode_weights)
    if checkpoint and result.converged:
        checkpoint.unlink(missing_ok=True)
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
    check_output(output, world.mdp, world.graph, world.features)
    named = options.named_numbers(weights)
    with trodden.show_progress():
        result = trodden.plan(world.read(), named, entropy=entropy, alpha=alpha)
    _finish(result, output, json)


def _finish(result: "trodden.Fit", output: Path | None, json: bool) -> None:
    try:
        if output:
            result.save(output)
    finally:  # a long fit is still shown if its file cannot be written
        if json:
            print_json(result.to_dict())
        else:
            say(result.summary())


@app.command
def retrain(
    model: Path,
    /,
    *,
    env: Env,
    output: Output,
    steps: int | None = None,
    learner: Learners | None = None,
    workers: int | None = None,
    seed: int = 0,
    json: Json = False,
) -> int:
    """Train a new policy in a changed environment, under the reward that airl learned.

    Args:
        model: A model file.
        env: A Gymnasium id, with the same spaces as the model's.
        output: The model file to write.
        steps: In the environment. Default: as for the model.
        learner: Default: as for the model.
        workers: Processes that run the environment. Default: one for each core, if that pays.
        seed: The same seed gives the same policy.
    """
    check_output(output, model)
    with trodden.show_progress():
        result = trodden.neural.retrain(
            trodden.load(model), env, steps=steps, learner=learner, seed=seed, workers=workers
        )
    _finish(result, output if result.converged else None, json)
    return 0 if result.converged else NOT_CONVERGED


@app.command
def predict(
    model: Path,
    /,
    *,
    mdp: Path | None = None,
    features: Path | None = None,
    terminal: Terminal = (),
    routes: RouteOptions = _NO_ROUTES,
    json: Json = False,
) -> None:
    """Print the policy as CSV: state, action, probability and the state's value.

    On a graph, give --to for that table (the action is the next node), --demand for
    the flow on each edge, --to and --start for routes, or --trip for destinations.

    Args:
        model: A model file.
        mdp: Changed transitions, to which the learned reward is applied.
        features: Changed features, matched by name. Default: the model's own.
    """
    with trodden.show_progress():
        columns, warnings = predicted(model, mdp, features, terminal, routes)
    for warning in warnings:
        warn(f"warning: {warning}")
    print_columns(columns, warnings, json)


@app.command
def sample(
    model: Path,
    /,
    *,
    episodes: int,
    output: Output,
    start: str | None = None,
    to: str | None = None,
    demand: Path | None = None,
    graph: EditedGraph = None,
    length: int | None = None,
    env: Env = None,
    deterministic: Deterministic = False,
    code: Code = None,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Simulate demonstrations from a model.

    Args:
        model: A model file.
        episodes: How many.
        output: The file to write: .npz, or else CSV.
        start: The first state. Default: where the demonstrations started, or anywhere.
        to: On a graph, the destination.
        demand: On a graph, a table of origin, destination and trips to draw from.
        length: The most decisions in an episode. Default: to its end, or as in the demonstrations.
        env: A Gymnasium id, for a neural model. Default: the one it was trained in.
        seed: The same seed gives the same episodes.
    """
    check_output(output, model, demand, graph)
    with trodden.show_progress():
        loaded = on_graph(trodden.load(model), graph)
        given = options.given(
            {"start": start, "env": env, "deterministic": deterministic or None, "code": code}
        )
        given |= options.given({"length": length, "to": to, "demand": demand})
        options.check_apply(given, signature(loaded.sample).parameters, str(model))
        demos = loaded.sample(episodes, seed=seed, **given)
        demos.save(output)
    (print_json if json else print_facts)(demos.totals())


@app.command
def evaluate(
    model: Path,
    demos: Path | None = None,
    /,
    *,
    env: Env = None,
    episodes: int = 100,
    length: int | None = None,
    deterministic: Deterministic = False,
    code: Code = None,
    graph: EditedGraph = None,
    repair: Repair = False,
    seed: int = 0,
    json: Json = False,
) -> None:
    """Score a model on demonstrations, or by its return in an environment.

    Args:
        model: A model file.
        demos: A table or an .npz file of episodes.
        env: A Gymnasium id.
        episodes: How many to run in the environment.
        length: The most steps in one. Default: the environment's limit, or else at least 1,000.
        seed: For the environment and the policy's draws.
    """
    with trodden.show_progress():
        scores = trodden.evaluate(
            on_graph(trodden.load(model), graph),
            demos,
            env=env,
            episodes=episodes,
            length=length,
            seed=seed,
            deterministic=deterministic,
            code=code,
            repair=repair,
        )
    (print_json if json else print_facts)(scores)


app.command(report)


@app.command
def reproduce(
    name: str,
    /,
    *,
    output: Output = Path("trodden-study"),
    quick: bool = False,
    seeds: int | None = None,
    mujoco: MujocoOptions = _NO_MUJOCO,
    json: Json = False,
) -> None:
    """Run a paper's experiment on every core, and draw its figures.

    Args:
        name: multi-goal or messi, which take about ten minutes on two cores; or mujoco, whose whole
            grid takes hours, and goes on where it stopped.
        output: The folder for runs.csv, curves.csv, report.html and overview.png.
        quick: Fewer settings, and shorter runs.
        seeds: How many. Default: 5, 50 or 3 by the study, or 2 with --quick.
    """
    with trodden.show_progress():
        result = trodden.reproduce(name, output, quick=quick, seeds=seeds, **mujoco.given())
    if json:
        print_json({"report": str(result.page), "runs": result.study.runs})
    else:
        print_table(result.table)
        say(f"\nOpen {result.page} for the figures. Each seed's results are beside it.")


app.command(export)
