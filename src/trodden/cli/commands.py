"""The program and its commands."""

from typing import Any

from cyclopts import App, Parameter

import trodden
from trodden.cli.comparing import compare
from trodden.cli.exporting import export
from trodden.cli.fitting import fit, plan, retrain
from trodden.cli.inspecting import inspect
from trodden.cli.predicting import evaluate, predict, sample
from trodden.cli.reporting import report
from trodden.cli.studies import demo, reproduce

app = App(
    name="trodden",
    help="Learn a reward and a policy from recorded behaviour.",
    version=trodden.__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)
_IN_ORDER: tuple[Any, ...] = demo, inspect, fit, compare, report, evaluate, predict, sample, plan
for _place, _command in enumerate((*_IN_ORDER, retrain, export, reproduce)):
    app.command(_command, sort_key=_place)
