"""The report's figures, to draw on your own axes.

Each takes the axes and then `model`, `demos` and `nodes` as `review` does. Give a review as the
model to share its work between figures, or to name an environment.
"""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from trodden._core.errors import InputError, listing
from trodden.report import panels, road_maps
from trodden.report.opening import review
from trodden.report.page import Panel
from trodden.report.routes import RouteReview

_ACTIONS = "demonstrations with actions"


def _draw(axes: Axes, panel: Panel | None, needs: str) -> None:
    if panel is None:
        raise InputError(f"this figure needs {needs}")
    panel.draw(axes)


def draw_weights(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """Each weight times a typical change in its feature, with its 95% interval."""
    _draw(axes, panels.weights(review(model, demos, nodes)), "an exact model")


def draw_reward(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """On the map if there are nodes; otherwise by state, or for AIRL over the observations."""
    needs = "an exact model and its nodes, or an airl model"
    _draw(axes, panels.reward(review(model, demos, nodes)), needs)


def draw_policy(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """On the map if there are nodes; otherwise by state, or over the observations."""
    needs = "nodes for a route model, and demonstrations for one that sees images"
    _draw(axes, panels.policy(review(model, demos, nodes)), needs)


def draw_visits(
    axes: Axes, model: Any, demos: Any = None, nodes: Any = None, *, demonstrated: bool = False
) -> None:
    """A map of where the policy goes from the demonstrations' starts, or of where they went."""
    needs = "an exact model, demonstrations and nodes"
    _draw(axes, panels.visits(review(model, demos, nodes), demonstrated), needs)


def draw_flows(axes: Axes, model: Any, demos: Any = None, nodes: Any = None, *, flows: Any) -> None:
    """A route model's map with any `flows(...).values`, or the difference between two."""
    found = review(model, demos, nodes)
    if not isinstance(found, RouteReview) or found.positions is None:
        raise InputError("this figure needs a route model and its nodes")
    if len(flows) != len(graph := found.fit.graph):
        raise InputError(f"flows must have a number for each of the {len(graph):,} edges")
    road_maps.flows(axes, graph, found.positions, flows)


def draw_behaviour(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """Learned against demonstrated: the visits to each state or edge, or a neural model's paths."""
    needs = "demonstrations for an exact model, and an environment for a neural one"
    _draw(axes, panels.behaviour(review(model, demos, nodes)), needs)


def draw_actions(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """The likeliest against the demonstrated action."""
    _draw(axes, panels.actions(review(model, demos, nodes)), f"{_ACTIONS} that are real numbers")


def draw_baselines(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """The error of its predictions beside those of simple rivals."""
    _draw(axes, panels.baselines(review(model, demos, nodes)), _ACTIONS)


def draw_calibration(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """How often things happened against the probability that the model gave them."""
    _draw(axes, panels.calibration(review(model, demos, nodes)), _ACTIONS)


def draw_training(
    axes: Axes, model: Any, demos: Any = None, nodes: Any = None, *, measure: str | None = None
) -> None:
    """One measure of `fit.history`. Default: the most telling."""
    found = review(model, demos, nodes)
    needs = (
        f"a measure of the model's history, which has {listing(found.fit.history, 20) or 'none'}"
    )
    _draw(axes, panels.training(found, measure), needs)


def draw_modes(axes: Axes, model: Any, demos: Any = None, nodes: Any = None) -> None:
    """A mixture's components, at an observation where they lie far apart."""
    needs = "a neural model with several components or codes over real-valued actions"
    _draw(axes, panels.modes(review(model, demos, nodes)), needs)


def draw_trust(
    axes: Axes,
    model: Any,
    demos: Any = None,
    nodes: Any = None,
    *,
    groups: Sequence[Any] | None = None,
) -> None:
    """The weight of each unlabeled episode. `groups` has a name for each, to sort them by."""
    found = review(model, demos, nodes)
    if groups is not None and len(groups) != (count := len(found.fit.unlabeled_weights)):
        raise InputError(f"groups must have a name for each of the {count:,} unlabeled episodes")
    _draw(axes, panels.trust(found, groups), "a model that weighed unlabeled episodes")
