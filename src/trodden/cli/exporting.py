"""The command that writes a policy for other programs to run."""

from pathlib import Path

import trodden
from trodden._core.files import ONNX
from trodden.cli.options import Json, Output, check_output, check_suffix
from trodden.cli.output import print_facts, print_json


def export(model: Path, /, *, output: Output, to: str | None = None, json: Json = False) -> None:
    """Write the policy as an ONNX file: from observations to actions, in your own units.

    Args:
        model: A model file.
        output: The file to write, such as policy.onnx.
        to: On a graph, the destination.
    """
    check_output(output, model, kind=ONNX)
    check_suffix(output, ".onnx")
    with trodden.show_progress():
        ports = trodden.export(model, output, to=to)
    (print_json if json else print_facts)(ports)
