"""The commands that make a model. Their docstrings are the help text."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import trodden
from trodden._core.errors import InputError
from trodden.cli import options
from trodden.cli.options import Columns, Env, Json, Output, Repair, Scheduler, World, check_output
from trodden.cli.output import print_json, say, warn
from trodden.cli.settings import Learners, Method, Settings, is_exact, methods_with

NOT_CONVERGED = 3
_NO_WORLD, _NO_SETTINGS = World(), Settings()
_NEURAL, _UNLABELED = Parameter(group="Neural methods"), Parameter(group="Unlabeled episodes")


def fit(
    method: Method,
    demos: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    world: World = _NO_WORLD,
    settings: Settings = _NO_SETTINGS,
    unlabeled: Annotated[Path | None, _UNLABELED] = None,
    episode_weights: Annotated[Path | None, _UNLABELED] = None,
    workers: Annotated[int | None, _NEURAL] = None,
    resume: Annotated[bool, _NEURAL] = False,
    tensorboard: Annotated[Path | None, _NEURAL] = None,
    repair: Repair = False,
    columns: Columns = (),
    scheduler: Scheduler = None,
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
        demos: A table or a data set of episodes.
        output: The model file to write, such as model.trodden.
        unlabeled: A table of more episodes, of unknown quality.
        episode_weights: A CSV file to write, with how far each of them was trusted.
        workers: Processes that run the environment. Default: one for each core, if that pays.
        resume: Go on with an interrupted fit, from the checkpoint beside the output.
        tensorboard: A folder to write the training history to.
        seed: The same seed gives the same fit.
    """
    inputs = demos, unlabeled, world.mdp, world.graph, world.features
    check_output(output, *inputs)
    if episode_weights:
        options.check_table_output(episode_weights, *inputs, option="--episode-weights")
        if not unlabeled or method in ("messi", "ssirl"):
            raise InputError(
                "--episode-weights needs --unlabeled, and a method other than messi or ssirl"
            )
        if output and output.resolve() == episode_weights.resolve():
            raise InputError(f"{output} cannot be both the model and --episode-weights")
    chosen = methods_with([method], settings, world)[method]
    exact = is_exact(chosen)
    running: dict[str, Any] = {
        "workers": workers,
        "resume": resume or None,
        "tensorboard": tensorboard,
    }
    running |= {"repair": repair or None, "scheduler": scheduler}
    neural = ("resume", "tensorboard") + ("workers",) * (method != "bc")
    options.check_apply(
        options.given(running), ("repair", "scheduler") if exact else neural, method
    )
    with trodden.show_progress(), trodden.using_scheduler(scheduler):
        with options.using(columns):
            read, pile = options.episodes(demos, unlabeled, chosen.cluster, world, exact)
            known = world.read(read, pile) if exact else world.env
        # A file without a decision goes on as an empty table, so that the fit says so.
        given: dict[str, Any] = {"unlabeled": pile or (unlabeled and {}), "seed": seed}
        given |= {"repair": repair} if exact else {"callback": _logging(tensorboard)}
        if exact or method == "bc":  # which takes seconds, so resuming is starting again
            result = chosen.fit(read, known, **given)
        else:
            result = _trained(chosen, read, known, output, resume, workers=workers, **given)
    checkpoint = _checkpoint_of(output) if getattr(result, "fingerprint", None) else None
    if checkpoint and output and output.exists() and not result.converged:
        warn(f"warning: {output} is left as it was; the last good policy is in {checkpoint}")
        output = None
    _finish(result, output, json)
    if episode_weights and (borrowing := getattr(result, "borrowing", None)):
        borrowing.write_csv(episode_weights)
    if checkpoint and result.converged:
        checkpoint.unlink(missing_ok=True)
    return 0 if result.converged else NOT_CONVERGED


def _logging(folder: Path | None) -> Any:
    return folder and trodden.neural.TensorBoard(folder)


def _trained(
    method: Any, demos: Any, env: Any, output: Path | None, resume: bool, **given: Any
) -> Any:
    checkpoint = _checkpoint_of(output)
    # With no checkpoint left, the model itself says whether this fit has finished already.
    source = output if resume and checkpoint and not checkpoint.exists() else resume
    try:
        return method.fit(demos, env, checkpoint=checkpoint, resume=source, **given)
    except KeyboardInterrupt as stop:
        if checkpoint and checkpoint.exists():
            stop.add_note(f"add --resume to the same command to go on from {checkpoint}")
        raise


def _checkpoint_of(output: Path | None) -> Path | None:
    if output is None or (output.exists() and not output.is_file()):
        return None
    return output.with_name(f"{output.name}.checkpoint")


def plan(
    *,
    weights: tuple[str, ...],
    output: Output,
    world: World = _NO_WORLD,
    entropy: Literal["shannon", "tsallis"] = "shannon",
    alpha: float = 1.0,
    columns: Columns = (),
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
        with options.using(columns):
            known = world.read()
        result = trodden.plan(known, named, entropy=entropy, alpha=alpha)
    _finish(result, output, json)


def retrain(
    model: Path,
    /,
    *,
    env: Env,
    output: Output,
    steps: int | None = None,
    learner: Learners | None = None,
    workers: int | None = None,
    tensorboard: Path | None = None,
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
        tensorboard: A folder to write the training history to.
        seed: The same seed gives the same policy.
    """
    check_output(output, model)
    with trodden.show_progress():
        result = trodden.neural.retrain(
            trodden.load(model),
            env,
            steps=steps,
            learner=learner,
            seed=seed,
            workers=workers,
            callback=_logging(tensorboard),
        )
    _finish(result, output if result.converged else None, json)
    return 0 if result.converged else NOT_CONVERGED


def _finish(result: "trodden.Fit", output: Path | None, json: bool) -> None:
    try:
        if output:
            result.save(output)
    finally:  # a long fit is still shown if its file cannot be written
        if json:
            print_json(result.to_dict())
        else:
            say(result.summary())
