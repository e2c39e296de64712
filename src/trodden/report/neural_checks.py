"""The findings about a neural model. What it does when it is run counts for most."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from trodden._core.errors import counted
from trodden.report.checks import AS_FITTED, UNRECOGNISED, of_predictions
from trodden.report.reviews import Review
from trodden.report.verdict import Finding, graded, percent

_FEW_DECISIONS, _FEW_EPISODES = 200, 3


@dataclass(frozen=True)
class Trial:
    """Episodes of the policy against the demonstrations. Distances are in standard deviations."""

    episodes: int
    distance: float
    aimless_distance: float  # of random actions
    noise: float  # the distance that the demonstrator itself would have
    length: float
    shown_length: float

    @property
    def shortfall(self) -> float:
        """From 0, as near as the demonstrator, to 1, as far as random actions."""
        return max(self.distance - self.noise, 0) / max(self.aimless_distance - self.noise, 1e-9)


def of_neural_fit(review: Review[Any], trial: Trial | None) -> Iterator[Finding]:
    fit, forecast = review.fit, review.forecast
    running = list(_of_trial(trial) if trial else _of_no_trial(review))
    acts_well = all(finding.level == "pass" for finding in running)
    yield from running
    yield from _of_training(fit, acts_well)
    if forecast is None:
        return
    if review.in_sample:
        text = f"{AS_FITTED} A network can learn those by heart, so check it on others."
        yield Finding("caution", "held out", text)
    else:
        yield UNRECOGNISED
    for finding in of_predictions(forecast, review.scores["zero_probability"]):
        # A policy that was trained by acting may reach the same states by other actions.
        excused = acts_well and finding.level == "fail" and "learner" in fit.facts
        yield replace(finding, level="caution") if excused else finding


def _of_trial(trial: Trial) -> Iterator[Finding]:
    distances = (
        f"its distance from the demonstrations is {trial.distance:.2f}, against about "
        f"{trial.noise:.2f} for the demonstrator and {trial.aimless_distance:.2f} for random "
        "actions"
    )
    opening = f"In {counted(trial.episodes, 'episode')} of its own"
    if trial.aimless_distance < 1.5 * trial.noise and trial.distance < 2 * trial.noise:
        text = f"{opening} it could not be told from random actions, nor could the demonstrator"
        yield Finding("unchecked", "behaviour", f"{text}: {distances}.")
    else:
        level = graded(trial.shortfall, 0.12, 0.35)
        how = {"pass": "like", "caution": "only partly like", "fail": "unlike"}[level]
        text = f"{opening} it behaved {how} the demonstrator"
        yield Finding(level, "behaviour", f"{text}: {distances}.")
    ratio = trial.length / trial.shown_length
    if (level := graded(max(ratio, 1 / ratio), 1.2, 1.6)) != "pass":
        text = (
            f"Its episodes last {trial.length:,.0f} steps on average, and the demonstrator's "
            f"{trial.shown_length:,.0f}."
        )
        yield Finding(level, "length", text)


def _of_no_trial(review: Any) -> Iterator[Finding]:
    given = {"demonstrations (--demos)": review.demos, "an environment (--env)": review.runs}
    needs = [name for name, value in given.items() if value is None]
    text = "Small errors add up when a policy acts, and that was not checked. Give"
    yield Finding("unchecked", "behaviour", f"{text} {' and '.join(needs)}.")
    facts = review.fit.facts
    distance = facts.get("warm_start_distance" if facts.get("kept_warm_start") else "distance")
    if distance is not None:
        level = graded(distance, 0.3, 0.8)
        text = f"After training it lay {distance:.2f} standard deviations from the demonstrations."
        yield Finding("note" if level == "pass" else level, "distance", text)


def _of_training(fit: Any, acts_well: bool) -> Iterator[Finding]:
    facts = fit.facts
    if not fit.converged:
        yield Finding("fail", "convergence", f"Training did not finish: {fit.message}.")
    elif facts.get("kept_warm_start"):
        text = "Training in the environment made it worse, so this is the clone that it began as."
        yield Finding("caution", "convergence", text)
    elif "learner" not in facts and fit.steps >= fit.method.steps:
        text = f"Cloning was still improving when it reached its limit of {fit.steps:,} updates."
        yield Finding("note" if acts_well else "caution", "convergence", text)
    else:
        yield Finding("note", "convergence", f"It {fit.message}.")
    data = f"{counted(facts['decisions'], 'decision')} in {counted(facts['episodes'], 'episode')}"
    if facts["decisions"] < _FEW_DECISIONS or facts["episodes"] < _FEW_EPISODES:
        yield Finding("caution", "data", f"It learned from only {data}.")
    else:
        yield Finding("note", "data", f"It learned from {data}.")
    own, repeating = facts["action_error"], facts["repeat_error"]
    if own is not None and repeating is not None:
        errors = f"on held-out actions: its error was {own:.3g} against {repeating:.3g}."
        if own < repeating:
            yield Finding("pass", "cloning", f"Cloning beat repeating the last action {errors}")
        else:
            text = f"Cloning did no better than repeating the last action {errors}"
            yield Finding("note" if acts_well else "caution", "cloning", text)
    if facts["clipped"] >= 0.05:
        text = f"{percent(facts['clipped'])} of the demonstrated actions lay outside the bounds."
        yield Finding("note" if acts_well else "caution", "bounds", text)
    if fit.message.startswith("retrained"):
        text = "It was retrained under a learned reward, so only demonstrations in its own"
        yield Finding("note", "reward", f"{text} environment can judge it.")
    elif has_reusable_reward(fit):
        text = "These checks are of the policy. Test the reward by training on it, with retrain."
        if 2 * fit.steps < fit.method.learner.steps:
            usual = f"The reward had {fit.steps:,} of the usual {fit.method.learner.steps:,} steps."
            yield Finding("caution", "reward", f"{usual} {text}")
        else:
            yield Finding("note", "reward", text)


def has_reusable_reward(fit: Any) -> bool:
    """As AIRL's is. The others' says only what their last policy still did differently."""
    return fit.learned_reward is not None and not fit.learned_reward.network.is_logit
