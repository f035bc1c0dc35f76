"""A network that lies wholly on a GPU: with fused attention, without guards against NaN, and perhaps in half floats."""

from typing import Any

import numpy as np
from hub import Refusal
from layers import Attention, confirmed_attentions, linear_layers
from onnx import AttributeProto, helper
from onnx_graph import ENGINE_DOMAIN, Array, Graph, Model, Node, has_branches, values_inside, with_folded_constants
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from own_operators import FUNCTIONS_SINCE, passing_on

FUSED = "MultiHeadAttention"
HEADROOM = 4  # other images may give that many times the largest value of the photographs


def fused(graph: Graph, attention: Attention) -> list[Node]:
    layer, nodes = attention.projection, []
    names = [f"{attention.result}.{part}" for part in ("queries", "keys", "values")]
    for name, weights, bias in zip(names, np.hsplit(layer.weights, 3), np.split(layer.bias, 3)):
        nodes.append(helper.make_node("MatMul", [layer.source, graph.constant(weights)], [name + ".unbiased"]))
        nodes.append(helper.make_node("Add", [name + ".unbiased", graph.constant(bias)], [name]))
    settings = {"num_heads": attention.heads, "scale": attention.scale}
    return [*nodes, helper.make_node(FUSED, names, [attention.result], domain=ENGINE_DOMAIN, **settings)]


def plain_attention(opset: int) -> Any:
    """The fused operator in plain ONNX, for the engines that lack it."""

    def node(operator: str, inputs: str, output: str, **attributes: Any) -> Node:
        return helper.make_node(operator, inputs.split(), [output], **attributes)

    nodes = [
        passing_on(node("Constant", "", "count"), "value_int", AttributeProto.INT, of_function="num_heads"),
        passing_on(node("Constant", "", "factor"), "value_float", AttributeProto.FLOAT, of_function="scale"),
        node("Constant", "", "kept", value_ints=[0, 0]),
        node("Constant", "", "rest", value_ints=[-1]),
        node("Reshape", "count rest", "heads"),
        node("Concat", "kept heads rest", "by_head", axis=0),
        node("Concat", "kept rest", "by_token", axis=0),
    ]
    for name, order in (("queries", [0, 2, 1, 3]), ("keys", [0, 2, 3, 1]), ("values", [0, 2, 1, 3])):
        nodes.append(node("Reshape", f"{name} by_head", f"{name}.split"))
        nodes.append(node("Transpose", f"{name}.split", f"{name}.heads", perm=order))
    nodes += [
        node("MatMul", "queries.heads keys.heads", "products"),
        node("Mul", "products factor", "scores"),
        node("Softmax", "scores", "shares", axis=-1),
        node("MatMul", "shares values.heads", "mixed"),
        node("Transpose", "mixed", "tokens", perm=[0, 2, 1, 3]),
        node("Reshape", "tokens by_token", "result"),
    ]
    inputs, opsets = ["queries", "keys", "values"], [helper.make_opsetid("", opset)]
    return helper.make_function(ENGINE_DOMAIN, FUSED, inputs, ["result"], nodes, opsets, ["num_heads", "scale"])


def for_one_image(model: Model) -> Model:
    """Attention can be recognized only where its masks and shapes are constants. The tensors keep their names."""
    batch = model.graph.input[0].type.tensor_type.shape.dim[0]
    as_given = batch.SerializeToString()
    batch.dim_value = 1
    shapes = list(model.graph.value_info)
    del model.graph.value_info[:]
    folded = with_folded_constants(model)
    model.graph.value_info.extend(shapes)
    batch.ParseFromString(as_given)
    return folded


def with_fused_attention(model: Model, image: Array) -> Model:
    if has_branches(model):
        return model
    graph, of_one_image = Graph(with_folded_constants(model)), Graph(for_one_image(model))
    for result, attention in confirmed_attentions(of_one_image, linear_layers(of_one_image), image).items():
        if {result, attention.projection.source} <= graph.makers.keys():
            graph.replace(result, fused(graph, attention))
    # PyTorch guards each softmax against rows that are masked whole, which no image has.
    for node in graph.nodes:
        if node.op_type == "Where" and graph.maker(node.input[0], "IsNaN") and graph.maker(node.input[2], "Softmax"):
            graph.replace(node.output[0], [helper.make_node("Identity", [node.input[2]], node.output)])
    rewritten = graph.rewritten()
    rewritten.metadata_props.extend(model.metadata_props)
    if any(node.op_type == FUSED for node in rewritten.graph.node):
        rewritten.ir_version = max(rewritten.ir_version, FUNCTIONS_SINCE)
        rewritten.functions.append(plain_attention(next(own.version for own in model.opset_import if own.domain == "")))
    return rewritten


def in_half_floats(model: Model, images: list[Array]) -> Model:
    """A CPU computes such a file mostly in floats, so it would not show the overflows that a GPU has."""
    names = [name for node in model.graph.node for name in node.output if name]
    largest = max(
        np.abs(value).max(initial=0)
        for values in values_inside(model, names, images)
        for value in values.values()
        if getattr(value, "dtype", None) == np.float32
    )
    if not HEADROOM * float(largest) <= float(np.finfo(np.float16).max):
        raise Refusal(f"values inside it reach {largest:.3g}, too much for half floats; use --precision 32")
    if model.functions and model.functions[-1].name == FUSED:
        del model.functions[-1]  # which is in floats
    halved = OnnxModel(convert_float_to_float16(model, keep_io_types=False))
    halved.topological_sort()
    return halved.model
