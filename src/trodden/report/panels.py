"""For each figure, the form that suits a model and what to say of it; None if none does."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, PowerNorm

from trodden._core.arrays import Floats
from trodden._core.errors import DivergenceError
from trodden.exact.weights import LinearFit
from trodden.report import charts, road_maps
from trodden.report.modes import components
from trodden.report.neural_checks import has_reusable_reward
from trodden.report.observations import View
from trodden.report.page import LARGE, SIZE, Panel
from trodden.report.reviews import Review
from trodden.report.routes import RouteReview
from trodden.report.state_maps import StateMap
from trodden.report.style import REWARDS, SHOWN, colour_bar, root_ticks, shortened
from trodden.report.tabular import TabularReview

_MEASURES = {  # of training, each with its caption and how to read it
    "distance": ("Distance to the demonstrations", "In standard deviations. It should end low."),
    "held_out_loss": (
        "Loss on held-out episodes",
        "From a rehearsal, which set how long to train.",
    ),
    "loss": ("Loss", "It should level off."),
    "gradient_norm": ("Length of the gradient", "It should fall towards 0."),
    "discriminator_loss": (
        "Discriminator's loss",
        "It is low while the two are easily told apart.",
    ),
    "reward": ("Reward per step", "Under the learned reward. It should rise."),
    "entropy": ("Entropy", "How widely the policy spreads its actions."),
}


def _view(review: Any) -> View | None:
    """For a neural model that has observations to be shown at."""
    is_neural = not isinstance(review.fit, LinearFit)
    return View(review) if is_neural and len(review.sample.observations) > 1 else None


def _state_map(review: Review[Any]) -> StateMap | None:
    if isinstance(review, TabularReview) and review.positions is not None:
        return StateMap(review.fit.mdp.dynamics, review.positions)
    return None


def weights(review: Review[Any]) -> Panel | None:
    if not isinstance(fit := review.fit, LinearFit):
        return None
    notes = []
    if (charts.feature_scales(fit) != 1).any():
        notes.append(
            "Each weight is multiplied by a typical change in its feature, to compare them."
        )
    if found := fit.diagnostics:
        if len(found.with_errors):
            notes.append("Lines are 95% intervals.")
        if len(found.with_errors) < len(fit.theta):
            notes.append("A hollow dot has no standard error.")
        notes.append(f"Standard errors: {found.errors}.")
    size = SIZE[0], charts.height_for(len(fit.theta))
    return Panel("Weights", partial(charts.weights, fit=fit), " ".join(notes), size)


def reward(review: Review[Any]) -> Panel | None:
    fit = review.fit
    if isinstance(review, RouteReview):
        if (positions := review.positions) is None:
            return None
        values = fit.policy.alpha * fit.policy.rewards
        draw = partial(road_maps.rewards, graph=fit.graph, positions=positions, values=values)
        return Panel("Reward", draw, "Darker roads cost more.", LARGE)
    if isinstance(review, TabularReview):
        return _reward_of_states(review)
    if not has_reusable_reward(fit) or (view := _view(review)) is None:
        return None
    note = "It was learned only near where the demonstrator and the learner went."
    return Panel("Reward", view.reward, note)


def _reward_of_states(review: TabularReview) -> Panel | None:
    mdp, values = review.fit.mdp, review.rewards
    note = "" if mdp.features.by_state else "For the actions that the policy takes in each state. "
    if where := _state_map(review):

        def draw(axes: Axes) -> None:
            painted = where.paint(axes, values - values.mean(), REWARDS, CenteredNorm())
            colour_bar(axes, painted, "Reward")

        return Panel("Reward", draw, f"{note}Drawn about its mean.")
    if review.action_table.is_along_an_axis:
        return Panel(
            "Reward", partial(charts.rewards_along, fit=review.fit, table=review.action_table)
        )
    if mdp.features.indicators:  # whose weights are the rewards
        return None
    names = mdp.dynamics.states.values
    return Panel(
        "Reward by state", lambda axes: charts.ranking(axes, names, values, None, "Reward"), note
    )


def policy(review: Review[Any]) -> Panel | None:
    if isinstance(review, RouteReview):
        return _policy_on_roads(review)
    table, steps = review.action_table, ""
    if isinstance(review, TabularReview):
        steps = " Averaged over the steps." if review.fit.mdp.horizon else ""
        if where := _state_map(review):
            return _policy_on_a_map(review, where, steps)
    if table and table.is_along_an_axis:
        note = "Dots are the demonstrated shares, larger for more decisions."
        note = note if table.taken.any() else ""
        return Panel("Policy", partial(charts.chances_along, table=table), note + steps)
    if table:
        note = "In the most visited states. The thin bars are what was demonstrated."
        note = note if table.taken.any() else "In the first few states."
        return Panel("Policy", partial(charts.chances_by_state, table=table), note + steps)
    if (view := _view(review)) is None:
        return None
    note = "The likeliest action at some observations"
    note += ", by the two entries that say most about it." if view.space.size > 2 else "."
    return Panel("Policy", view.policy, note)


def _policy_on_a_map(review: TabularReview, where: StateMap, steps: str) -> Panel:
    if not where.suits_arrows:
        return Panel("Likeliest action", partial(where.likeliest, table=review.action_table), steps)
    note = "A wedge's area is the probability of that move."
    if (review.chances == 0).any():
        note += " A red dot is a move with probability 0."
    return Panel("Policy", partial(where.arrows, chances=review.chances), note + steps)


def _policy_on_roads(review: RouteReview) -> Panel | None:
    if (positions := review.positions) is None:
        return None
    try:
        graph, flows = review.fit.graph, review.towards_busiest()
    except DivergenceError:  # by a cheap cycle that no trip could reach
        return None

    def draw(axes: Axes) -> None:
        road_maps.flows(axes, graph, positions, flows)
        axes.plot(*positions[review.busiest], "*", color=SHOWN, ms=13, mec="white", mew=0.6)

    name = shortened(graph.nodes[review.busiest], 40)
    return Panel(
        "Policy", draw, f"One trip from every node to the star, which is node {name}.", LARGE
    )


def visits(review: Review[Any], demonstrated: bool = False) -> Panel | None:
    if isinstance(review, RouteReview):
        return _trips_on_roads(review, demonstrated)
    if not isinstance(review, TabularReview) or (where := _state_map(review)) is None:
        return None
    if (both := review.visits) is None:
        return None

    def paint(axes: Axes, values: Floats, colours: str) -> None:
        most = float(np.max(both))
        painted = where.paint(axes, values, colours, PowerNorm(0.5, 0, most))
        colour_bar(axes, painted, "Decisions", root_ticks(most))

    if demonstrated:
        draw = partial(paint, values=both[0], colours="Oranges")
        return Panel("Demonstrated visits", draw, "", SIZE)
    draw = partial(paint, values=both[1], colours="Blues")
    return Panel("Learned visits", draw, "Expected, from the same starts.", SIZE)


def _trips_on_roads(review: RouteReview, demonstrated: bool) -> Panel | None:
    if (positions := review.positions) is None or review.flows is None:
        return None
    graph, learned, shown, least = review.fit.graph, review.flows, [], 0
    if both := review.visits:
        shown, learned = [both[0]], both[1]
        least = both[0][both[0] > 0].min() / 2  # a trickle would colour every road
    largest = road_maps.busiest_road(graph, positions, *shown, learned)
    draw = partial(road_maps.flows, graph=graph, positions=positions, largest=largest)
    if not demonstrated:
        note = "Expected, for the same origins and destinations."
        return Panel(
            "Learned trips", partial(draw, values=learned * (learned >= least)), note, LARGE
        )
    if both is None:
        return None
    return Panel("Demonstrated trips", partial(draw, values=both[0], colour=SHOWN), "", LARGE)


def behaviour(review: Any) -> Panel | None:
    if isinstance(review.fit, LinearFit):
        if (both := review.visits) is None:
            return None
        what, each = ("trips", "edge") if isinstance(review, RouteReview) else ("visits", "state")
        draw = partial(charts.against, shown=both[0], learned=both[1], what=what)
        return Panel(f"Each {each}'s {what}", draw, "A dot on the line matches exactly.")
    if review.runs is None:
        return None
    return Panel("Episodes", View(review).behaviour, "Where the policy went when it was run.")


def actions(review: Any) -> Panel | None:
    if review.forecast is None or not review.forecast.calibration.is_of_intervals:
        return None
    note = "At the demonstrated observations."
    if review.fit.policy.action_space.size > 1:
        note += " The entry that is predicted worst."
    return Panel("Actions", View(review).actions, note)


def baselines(review: Review[Any]) -> Panel | None:
    if (found := review.forecast) is None:
        return None
    errors = {name: found.mean(losses) for name, losses in found.rivals.items()}
    errors["this model"], note = found.mean(found.losses), "Lower is better."
    if found.missed is not None:
        errors["within reach"] = max(errors["this model"] - max(found.mean(found.missed), 0), 0)
        note += " What is within reach is estimated from the surprises that recur."
    label = "CRPS, in standard deviations" if found.calibration.is_of_intervals else "Brier score"
    draw = partial(charts.bars, values=errors, label=label, own="this model")
    return Panel("Error against simple rivals", draw, note)


def calibration(review: Review[Any]) -> Panel | None:
    if review.forecast is None:
        return None
    found = review.forecast.calibration
    note = "Dots should lie on the line, give or take their bars."
    if found.is_of_intervals:
        note += " Below it, the model is too sure of itself."
    return Panel("Calibration", partial(charts.calibration, found=found), note)


def training(review: Review[Any], measure: str | None = None) -> Panel | None:
    history = review.fit.history
    measure = measure or next(iter(measures(review)), "")
    if np.ndim(history.get(measure, 0)) != 1:
        return None
    unit = "Iteration" if isinstance(review.fit, LinearFit) else "Round of updates"
    unit = "Steps" if "steps" in history else unit
    caption, note = _MEASURES.get(measure, (measure, ""))
    return Panel(caption, partial(charts.curve, history=history, measure=measure, unit=unit), note)


def measures(review: Review[Any]) -> list[str]:
    """Those of training that are worth a figure."""
    return [name for name in _MEASURES if len(review.fit.history.get(name, ())) > 1][:3]


def modes(review: Any) -> Panel | None:
    head = getattr(review.fit.policy, "head", None)
    if not (head and head.action.reals and head.components * head.codes > 1):
        return None
    if _view(review) is None:
        return None
    note = "At an observation where they lie far apart, with their weights"
    note += ", and the demonstrated actions nearest to it." if review.forecast else "."
    return Panel("Modes", partial(components, review=review), note)


def trust(review: Review[Any], groups: Sequence[Any] | None = None) -> Panel | None:
    borrowing = review.fit.borrowing
    if not borrowing or borrowing.weights is None or not len(borrowing.weights):
        return None
    draw = partial(charts.trust, weights=borrowing.weights, groups=groups)
    return Panel("How far each was trusted", draw, "A labelled episode counts 1.")
