"""Finds a network's linear layers, its normalizations and its attention, however they were exported."""

from dataclasses import dataclass, replace
from typing import Optional

import numpy as np
from onnx import helper
from onnx_graph import Array, Graph, Node, values_inside

LAYOUT_OPERATORS = ("Reshape", "Transpose", "Squeeze", "Unsqueeze", "Split", "Slice", "Gather", "Identity")
NORM_DEFAULTS = {"axis": -1, "epsilon": 1e-5}


@dataclass
class Linear:
    """result = source @ weights + bias"""

    source: str
    weights: Array
    bias: Array
    result: str


@dataclass
class Norm:
    """Layer normalization along the last axis, with a gain and an offset for each channel."""

    source: str
    gain: Array
    offset: Array
    epsilon: float


@dataclass
class Attention:
    """Its queries, keys and values are the three thirds of `projection`'s columns."""

    projection: Linear
    scores: str  # 1 x heads x tokens x tokens
    scale: float
    bias: Array  # that is added to the scores
    result: str  # 1 x tokens x channels
    parts: list[str]  # the results of the layers that `projection` joins
    heads: int = 0  # which only a run shows

    def computed(self, source: Array) -> Array:
        projected = source[0] @ self.projection.weights + self.projection.bias
        queries, keys, values = projected.reshape(len(projected), 3, self.heads, -1).transpose(1, 2, 0, 3)
        scores = self.scale * queries @ keys.transpose(0, 2, 1)
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed = (shares / shares.sum(axis=-1, keepdims=True)) @ values
        return mixed.transpose(1, 0, 2).reshape(1, len(projected), -1)


def linear_at(graph: Graph, node: Node) -> Optional[Linear]:
    """With the biases and the scales that follow it."""
    weights = graph.constants.get(node.input[1]) if node.op_type == "MatMul" else None
    if weights is None or weights.ndim != 2 or weights.dtype != np.float32:
        return None
    layer = Linear(node.input[0], weights, np.zeros(weights.shape[1], np.float32), node.output[0])
    while step := graph.only_user(layer.result, "Add", "Mul"):
        operand = graph.constant_operand(step)
        if operand is None or operand.shape not in ((), (1,), layer.bias.shape):
            break
        if step.op_type == "Mul":
            layer.weights, layer.bias = layer.weights * operand, layer.bias * operand
        else:
            layer.bias = layer.bias + operand
        layer.result = step.output[0]
    return layer


def linear_layers(graph: Graph) -> dict[str, Linear]:
    """By their results."""
    return {layer.result: layer for node in graph.nodes if (layer := linear_at(graph, node))}


def norm_at(graph: Graph, result: str) -> Optional[Norm]:
    node = graph.maker(result, "LayerNormalization")
    if node is None or list(node.output) != [result] or not set(node.input[1:]) <= set(graph.constants):
        return None
    settings = NORM_DEFAULTS | {own.name: helper.get_attribute_value(own) for own in node.attribute}
    gain = graph.constants[node.input[1]]
    offset = graph.constants[node.input[2]] if len(node.input) > 2 else np.zeros_like(gain)
    is_usual = settings["axis"] == -1 and gain.dtype == np.float32 and gain.shape == offset.shape == (gain.size,)
    return Norm(node.input[0], gain, offset, settings["epsilon"]) if is_usual and gain.size > 1 else None


def traced_back(graph: Graph, name: str, linears: dict[str, Linear]) -> tuple[str, float, Array]:
    """Through changes of layout and constants: where a tensor comes from, its factor, and what was added to it."""
    factor, offset = 1.0, np.float32(0)
    while name not in linears and (node := graph.maker(name, "Mul", "Div", "Add", *LAYOUT_OPERATORS)):
        if node.op_type not in LAYOUT_OPERATORS:
            operand = graph.constant_operand(node)
            if operand is None or (node.op_type != "Add" and operand.size > 1):
                break
            if node.op_type == "Add":
                offset = offset + factor * operand
            else:
                factor *= operand.item() if node.op_type == "Mul" else 1 / operand.item()
        name = graph.variable_operand(node)
    return name, factor, offset


def attention_at(graph: Graph, mixing: Node, linears: dict[str, Linear]) -> Optional[Attention]:
    """A guess from the graph around a product. Only its values can confirm it."""
    guard = graph.maker(mixing.input[0], "Where")  # against rows that are masked whole
    softmax = graph.maker(guard.input[2] if guard else mixing.input[0], "Softmax")
    turn = graph.only_user(mixing.output[0], "Transpose")
    joining = turn and graph.only_user(turn.output[0], "Reshape")
    if not softmax or not joining:
        return None
    scores, scale, bias = traced_back(graph, softmax.input[0], linears)
    if not (comparing := graph.maker(scores, "MatMul")):
        return None
    names, factors, _ = zip(*(traced_back(graph, name, linears) for name in (*comparing.input, mixing.input[1])))
    parts = [linears[name] for name in dict.fromkeys(names) if name in linears]
    if not set(names) <= set(linears) or len({(part.source, part.weights.shape) for part in parts}) > 1:
        return None
    weights, biases = np.hstack([part.weights for part in parts]), np.hstack([part.bias for part in parts])
    projection = Linear(parts[0].source, weights, biases, result=joining.output[0] + ".projected")
    scale *= factors[0] * factors[1]
    return Attention(projection, scores, scale, bias, joining.output[0], parts=list(names))


def confirmed_attentions(graph: Graph, linears: dict[str, Linear], image: Array) -> dict[str, Attention]:
    """The guesses that give what the graph does, by their results."""
    products = [node for node in graph.nodes if node.op_type == "MatMul"]
    guesses = [found for node in products if (found := attention_at(graph, node, linears))]
    guesses = [guess for guess in guesses if not np.any(guess.bias) and guess.projection.weights.shape[1] % 3 == 0]
    names = sorted({name for guess in guesses for name in (guess.projection.source, guess.scores, guess.result)})
    confirmed = {}
    for values in values_inside(graph.model, names, [image] if guesses else []):
        for guess in guesses:
            source, scores, result = values[guess.projection.source], values[guess.scores], values[guess.result]
            width = guess.projection.weights.shape[1] // 3
            if guess.scale <= 0 or scores.ndim != 4 or source.ndim != 3 or result.shape != (1, source.shape[1], width):
                continue
            attention = replace(guess, heads=scores.shape[1])
            if np.abs(attention.computed(source) - result).max() <= 1e-3 * np.abs(result).max():
                confirmed[guess.result] = attention
    return confirmed
