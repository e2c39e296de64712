"""Learn why (a reward) and how (a policy) from recorded behaviour.

The public names are imported on first use, so `import trodden` loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trodden._core import VERSION
from trodden._core.errors import DivergenceError, InputError
from trodden._core.progress import show_progress

if TYPE_CHECKING:
    from trodden._core.cluster import using_scheduler
    from trodden.comparison import compare
    from trodden.data.demonstrations import Demonstrations
    from trodden.data.graph import Graph
    from trodden.data.links import link_graph
    from trodden.data.mdp import MDP
    from trodden.data.renaming import using_columns
    from trodden.envs.rollouts import record
    from trodden.evaluation import evaluate
    from trodden.exact import (
        MESSI,
        SSIRL,
        CausalIRL,
        Entropy,
        EtaEM,
        ExactFit,
        ExactIRL,
        MaxEntIRL,
        SparseIRL,
        plan,
    )
    from trodden.exact.routes.fit import RouteFit
    from trodden.exporting import export
    from trodden.inspection import inspect
    from trodden.loading import load
    from trodden.model.fit import Fit
    from trodden.model.registry import register
    from trodden.reproduction import reproduce

__version__ = VERSION
__all__ = [
    "MDP",
    "MESSI",
    "SSIRL",
    "CausalIRL",
    "Demonstrations",
    "DivergenceError",
    "Entropy",
    "EtaEM",
    "ExactFit",
    "ExactIRL",
    "Fit",
    "Graph",
    "InputError",
    "MaxEntIRL",
    "RouteFit",
    "SparseIRL",
    "compare",
    "evaluate",
    "export",
    "inspect",
    "link_graph",
    "load",
    "plan",
    "record",
    "register",
    "reproduce",
    "show_progress",
    "using_columns",
    "using_scheduler",
]

_HOMES = {
    "Demonstrations": "data.demonstrations",
    "MDP": "data.mdp",
    "Graph": "data.graph",
    "link_graph": "data.links",
    "using_scheduler": "_core.cluster",
    "compare": "comparison",
    "using_columns": "data.renaming",
    "RouteFit": "exact.routes.fit",
    "inspect": "inspection",
    "Fit": "model.fit",
    "register": "model.registry",
    "record": "envs.rollouts",
    "evaluate": "evaluation",
    "export": "exporting",
    "load": "loading",
    "reproduce": "reproduction",
}


def __getattr__(name: str) -> Any:
    if name in ("experiments", "neural", "report", "tasks"):
        return import_module(f"trodden.{name}")
    if name not in __all__:
        raise AttributeError(f"module 'trodden' has no attribute {name!r}")
    return getattr(import_module(f"trodden.{_HOMES.get(name, 'exact')}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
