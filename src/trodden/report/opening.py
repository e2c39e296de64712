"""From whatever the user has to the review of the right kind."""

from typing import Any

from trodden._core.errors import InputError, check_whole
from trodden.data.demonstrations import Demonstrations
from trodden.data.positions import flattened, read_positions
from trodden.data.trips import Trips
from trodden.exact.fit import ExactFit
from trodden.exact.routes.fit import RouteFit
from trodden.loading import as_fit
from trodden.report.reviews import Review
from trodden.report.routes import RouteReview
from trodden.report.tabular import TabularReview


def review(
    model: Any,
    demos: Any = None,
    nodes: Any = None,
    *,
    env: Any = None,
    repair: bool = False,
    seed: int = 0,
) -> Review[Any]:
    """A model held against demonstrations. Its `verdict` says whether to trust it.

    Args:
        model: A fit, or the path of a model file.
        demos: Demonstrations, best of all some that it was not fitted to.
        nodes: For an exact model, a table of `state`, `x` and `y` by which to draw maps.
        env: Where to run a neural model. Default: where it was trained, if that is registered.
        repair: Mend trips on a graph, as in fitting.
        seed: For runs and samples.
    """
    if isinstance(model, Review):
        if demos is not None or nodes is not None:
            raise InputError("a review has its own demonstrations and nodes; give them to review()")
        return model
    fit, seed, positions = as_fit(model), check_whole("seed", seed, 0), None
    if isinstance(fit, RouteFit):
        if nodes is not None:
            positions = flattened(read_positions(nodes, fit.graph.nodes))
        trips = None if demos is None else Trips.read(demos, fit.graph, repair=repair).demos
        return RouteReview(fit, trips, positions, seed=seed)
    read = None if demos is None else Demonstrations.read(demos, discrete=isinstance(fit, ExactFit))
    if isinstance(fit, ExactFit):
        if nodes is not None:
            dynamics = fit.mdp.dynamics
            positions = flattened(read_positions(nodes, dynamics.states, ~dynamics.terminal))
        return TabularReview(fit, read, positions, seed=seed)
    from trodden.report.neural import NeuralReview

    return NeuralReview(fit, read, env=env, seed=seed)
