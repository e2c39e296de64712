"""Policies as ONNX graphs, to run without trodden."""

import json
from typing import Any

import numpy as np

from trodden._core import VERSION
from trodden._core.errors import InputError
from trodden._core.extras import optional
from trodden._core.files import ONNX, PathLike, replacing
from trodden.data.labels import Label
from trodden.exporting import graphs
from trodden.exporting.tracing import Node, Traced
from trodden.loading import as_fit

__all__ = ["export"]

_OPSETS, _IR_VERSION = {"": 17, "ai.onnx.ml": 2}, 8  # old enough for most runtimes
_MOST_BYTES = 2 * 10**9  # of a protocol buffer, less room for the labels


def export(model: Any, path: PathLike, *, to: Label | None = None) -> dict[str, dict[str, str]]:
    """Write a policy as an ONNX file, which acts as `policy.actor(deterministic=True)` does.

    It takes a batch named `observation`. Its first output is `action`, and the others are the
    distribution of actions. All are in your own units and labels.

    Args:
        model: A fit, or the path of a model file.
        path: The file to write.
        to: For a route model, the destination.

    Returns:
        The type and shape of each of its `inputs` and `outputs`, by name.
    """
    onnx = optional("onnx", "onnx", "export")
    recording = _recorded(as_fit(model).policy, to)
    content = _model(onnx, recording).SerializeToString()
    with replacing(path, ONNX) as draft:
        draft.write_bytes(content)
    return {
        "inputs": {each.name: _form(each) for each in recording.tape.inputs},
        "outputs": {name: _form(each) for name, each in recording.outputs.items()},
    }


def _recorded(policy: Any, to: Label | None) -> graphs.Recording:
    if hasattr(policy, "graph"):
        return graphs.tabular(policy.columns(to))
    if to is not None:
        raise InputError("only a route model has a destination (--to)")
    return graphs.tabular(policy.columns()) if hasattr(policy, "mdp") else graphs.neural(policy)


def _form(array: Traced) -> str:
    kind = "string" if array.dtype == object else array.dtype.name
    return f"{kind}[{', '.join(['batch', *map(str, array.shape[1:])])}]"


def _model(onnx: Any, recording: graphs.Recording) -> Any:
    tape, outputs, helper = recording.tape, recording.outputs, onnx.helper
    named = [Node("Identity", [each.name], name, {}) for name, each in outputs.items()]
    needed, nodes = set(outputs), []
    for node in reversed(tape.nodes + named):
        if node.output in needed:
            needed.update(node.inputs)
            nodes.append(_node(helper, node))
    constants = {name: value for name, value in tape.constants.items() if name in needed}
    if (size := sum(value.nbytes for value in constants.values())) > _MOST_BYTES:
        raise InputError(f"this policy takes {size / 1e9:.1f} GB, and an ONNX file holds 2")

    def port(name: str, array: Traced) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, kind, ["batch", *array.shape[1:]])

    graph = helper.make_graph(
        nodes[::-1],
        "policy",
        [port(each.name, each) for each in tape.inputs],
        [port(name, each) for name, each in outputs.items()],
        [onnx.numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    domains = sorted({node.domain for node in nodes})
    model = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
        ir_version=_IR_VERSION,
        producer_name="trodden",
        producer_version=VERSION,
    )
    helper.set_model_props(model, {key: json.dumps(v) for key, v in recording.metadata.items()})
    return model


def _node(helper: Any, node: Node) -> Any:
    attributes = {
        name: helper.np_dtype_to_tensor_dtype(value) if isinstance(value, np.dtype) else value
        for name, value in node.attributes.items()
    }
    unused = [f"{node.output}_places"] if node.op == "TopK" else []
    return helper.make_node(node.op, node.inputs, [node.output, *unused], **attributes)
