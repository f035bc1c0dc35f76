"""The steps between the products, as ONNX functions. imk has quicker kernels for them, and others run their bodies."""

from typing import Any

from onnx import AttributeProto, helper
from onnx_graph import ENGINE_DOMAIN, Model, Node

OWN_DOMAIN = "imk"  # as in pipeline/features/own_operators.cpp
FUNCTIONS_SINCE = 8  # the version of the file format
SPLIT_COUNTS_SINCE = 18  # the opset in which Split must be told its number of outputs


def own_node(operator: str, inputs: list[str], output: str, **attributes: Any) -> Node:
    return helper.make_node(operator, inputs, [output], domain=OWN_DOMAIN, **attributes)


def passing_on(node: Node, name: str, kind: Any, of_function: str) -> Node:
    node.attribute.append(AttributeProto(name=name, type=kind, ref_attr_name=of_function))
    return node


def bodies(opset: int) -> dict[str, list[Node]]:
    """The first node of each takes all of the function's inputs."""
    thirds = ["queries", "keys", "values"]
    count: dict[str, Any] = {"num_outputs": len(thirds)} if opset >= SPLIT_COUNTS_SINCE else {}
    attention = helper.make_node("MultiHeadAttention", thirds, ["result"], domain=ENGINE_DOMAIN)
    passing_on(attention, "num_heads", AttributeProto.INT, of_function="heads")
    passing_on(attention, "scale", AttributeProto.FLOAT, of_function="scale")
    norm = helper.make_node("LayerNormalization", ["tokens", "gain", "offset"], ["result"])
    return {
        "Attention": [helper.make_node("Split", ["projected"], thirds, axis=2, **count), attention],
        "LayerNorm": [passing_on(norm, "epsilon", AttributeProto.FLOAT, of_function="epsilon")],
        "Gelu": [helper.make_node("FastGelu", ["values"], ["result"], domain=ENGINE_DOMAIN)],
    }


def define_own_operators(model: Model) -> None:
    model.ir_version = max(model.ir_version, FUNCTIONS_SINCE)
    opset = next(entry.version for entry in model.opset_import if entry.domain == "")
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(ENGINE_DOMAIN, 1)]
    used = {node.op_type for node in model.graph.node if node.domain == OWN_DOMAIN}
    for name, nodes in bodies(opset).items():
        if name in used:
            attributes = [entry.ref_attr_name for entry in nodes[-1].attribute]
            function = helper.make_function(OWN_DOMAIN, name, nodes[0].input, ["result"], nodes, opsets, attributes)
            model.functions.append(function)
