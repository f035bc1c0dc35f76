"""A network whose linear layers multiply in 8 bits, with fused attention and folded constants.

The engine brings each image's values to 8 bits by their own range, so nothing is clipped, and no other image has a say.
"""

from dataclasses import dataclass, replace
from typing import Any, Optional

import numpy as np
from layers import Attention, Linear, likely_attentions, linear_layers
from onnx import helper
from onnx_graph import ENGINE_DOMAIN, Array, Graph, Model, Node, has_branches, values_inside, with_folded_constants

LARGEST_WEIGHT = 63  # without VNNI, two products with a byte are added in 16 bits, and more would saturate those
STEPS = 255
SAMPLED_ROWS = 64  # of each picture
LARGEST_NOISE = 4e-3  # as a share of the power of a layer's result. A layer with more stays in floats.


@dataclass
class Sample:
    """Of a layer's source."""

    rows: Array  # pictures x rows x channels
    lows: Array  # pictures x channels
    highs: Array

    def changed(self, shift: Array, scale: Array) -> "Sample":
        return Sample(*((values - shift) / scale for values in (self.rows, self.lows, self.highs)))

    def rounded_rows(self) -> Array:
        spans = np.maximum(self.highs.max(axis=1), 0) - np.minimum(self.lows.min(axis=1), 0)
        steps = np.maximum(spans / STEPS, np.finfo(np.float32).tiny)[:, None, None]
        return np.round(self.rows / steps) * steps


def samples_of(model: Model, names: list[str], images: list[Array]) -> dict[str, Sample]:
    parts: dict[str, list[tuple[Array, Array, Array]]] = {name: [] for name in names}
    for values in values_inside(model, names, images):
        for name, value in values.items():
            rows = value.reshape(-1, value.shape[-1])
            chosen = np.linspace(0, len(rows) - 1, SAMPLED_ROWS, dtype=int)
            parts[name].append((rows[chosen], rows.min(axis=0), rows.max(axis=0)))
    return {name: Sample(*map(np.stack, zip(*own))) for name, own in parts.items()}


def rounded_weights(layer: Linear) -> tuple[Array, Array]:
    """Whole numbers, and each column's step."""
    steps = np.maximum(np.abs(layer.weights).max(axis=0) / LARGEST_WEIGHT, np.finfo(np.float32).tiny)
    return np.round(layer.weights / steps).astype(np.int8), steps


def noise_of(layer: Linear, sample: Sample) -> float:
    counts, steps = rounded_weights(layer)
    exact = sample.rows @ layer.weights
    errors = sample.rounded_rows() @ (counts * steps) - exact
    power = np.median(np.square(exact + layer.bias).sum(axis=-1))  # a few huge tokens must not hide the others' noise
    return float(np.square(errors).sum(axis=-1).mean() / max(power, np.finfo(np.float32).tiny))


def smoothing_scale(layer: Linear, sample: Sample, shift: Array) -> Array:
    """It hands half of a wide channel's range to its weights, as SmoothQuant does (Xiao and colleagues, 2023)."""
    reach = np.maximum(sample.highs - shift, shift - sample.lows).max(axis=0)
    size = np.sqrt(np.square(layer.weights).mean(axis=1))
    reach, size = (values + 1e-3 * values.max() + np.finfo(np.float32).tiny for values in (reach, size))
    return np.sqrt(reach / reach.mean() / (size / size.mean()))


def confirmed_attentions(graph: Graph, guesses: list[Attention], image: Array) -> dict[str, Attention]:
    """Those that give what the graph does, by their results."""
    guesses = [guess for guess in guesses if not np.any(guess.bias) and guess.projection.weights.shape[1] % 3 == 0]
    names = sorted({name for guess in guesses for name in (guess.projection.source, guess.scores, guess.result)})
    confirmed = {}
    for values in values_inside(graph.model, names, [image] if guesses else []):
        for guess in guesses:
            source, scores, result = values[guess.projection.source], values[guess.scores], values[guess.result]
            width = guess.projection.weights.shape[1] // 3
            if scores.ndim != 4 or source.ndim != 3 or result.shape != (1, source.shape[1], width):
                continue
            attention = replace(guess, heads=scores.shape[1])
            if np.abs(attention.computed(source) - result).max() <= 1e-3 * np.abs(result).max():
                confirmed[guess.result] = attention
    return confirmed


def engine_node(operator: str, inputs: list[str], output: str, **attributes: Any) -> Node:
    return helper.make_node(operator, inputs, [output], domain=ENGINE_DOMAIN, **attributes)


class Quantizer:
    def __init__(self, graph: Graph, linears: dict[str, Linear], images: list[Array]) -> None:
        self.graph = graph
        self.attentions = confirmed_attentions(graph, likely_attentions(graph, linears), images[0])
        fused = {part for attention in self.attentions.values() for part in attention.parts}
        self.linears = [layer for layer in linears.values() if layer.result not in fused]
        self.layers = self.linears + [attention.projection for attention in self.attentions.values()]
        of_sources = samples_of(graph.model, sorted({layer.source for layer in self.layers}), images)
        # By the layers' results:
        self.samples = {layer.result: of_sources[layer.source] for layer in self.layers}
        self.entries: dict[str, list[Node]] = {layer.result: [] for layer in self.layers}  # make a smoothed source

    def rewritten(self) -> Model:
        for layer in self.layers:
            self.smooth(layer)
        for layer in self.linears:
            self.graph.replace(layer.result, self.entries[layer.result] + self.product(layer))
        for result, attention in self.attentions.items():
            self.graph.replace(result, self.entries[attention.projection.result] + self.fused(attention))
        for node in self.graph.nodes:
            if node.op_type == "Gelu":  # its approximation is far finer than 8 bits
                self.graph.replace(node.output[0], [engine_node("FastGelu", [node.input[0]], node.output[0])])
        return self.graph.rewritten()

    def smooth(self, layer: Linear) -> None:
        """The shift and the scale are free where what makes the source can take them. Elsewhere they must pay."""
        graph, sample = self.graph, self.samples[layer.result]
        norm = graph.maker(layer.source, "LayerNormalization")
        affine: list[Array] = [graph.constants.get(name) for name in norm.input[1:]] if norm else []
        is_norm = [np.shape(part) for part in affine] == [layer.weights.shape[:1]] * 2
        attention = self.attentions.get(layer.source) if graph.only_user(layer.source, "MatMul") else None
        shift = (sample.lows.min(axis=0) + sample.highs.max(axis=0)) / 2
        if not (is_norm or attention):
            shift = np.zeros_like(shift)
        scale = smoothing_scale(layer, sample, shift)
        smoothed = replace(layer, weights=layer.weights * scale[:, None], bias=layer.bias + shift @ layer.weights)
        source = layer.result + ".smoothed"
        if attention:  # whose result is a weighted mean of its values
            source, values = layer.source, slice(-len(scale), None)
            attention.projection.weights[:, values] /= scale
            attention.projection.bias[values] = (attention.projection.bias[values] - shift) / scale
        elif norm and is_norm:
            gain, offset = affine
            inputs = [norm.input[0], graph.constant(gain / scale), graph.constant((offset - shift) / scale)]
            self.entries[layer.result].append(helper.make_node(norm.op_type, inputs, [source]))
            self.entries[layer.result][0].attribute.extend(norm.attribute)
        elif noise_of(smoothed, sample.changed(shift, scale)) < noise_of(layer, sample) / 2:
            inputs = [layer.source, graph.constant(1 / scale)]
            self.entries[layer.result].append(helper.make_node("Mul", inputs, [source]))
        else:
            return
        layer.source, layer.weights, layer.bias = source, smoothed.weights, smoothed.bias
        self.samples[layer.result] = sample.changed(shift, scale)

    def rounded(self, layer: Linear) -> Optional[list[str]]:
        """Its weights, their steps, their zeros, and its bias less the mean error of those; if they are good enough."""
        sample = self.samples[layer.result]
        if not noise_of(layer, sample) <= LARGEST_NOISE:
            return None
        counts, steps = rounded_weights(layer)
        bias = layer.bias + sample.rows.mean(axis=(0, 1)) @ (layer.weights - counts * steps)
        return [self.graph.constant(part) for part in (counts, steps, np.zeros(len(steps), np.int8), bias)]

    def product(self, layer: Linear) -> list[Node]:
        if constants := self.rounded(layer):
            return [engine_node("DynamicQuantizeMatMul", [layer.source, *constants], layer.result)]
        unbiased = layer.result + ".unbiased"
        return [
            helper.make_node("MatMul", [layer.source, self.graph.constant(layer.weights)], [unbiased]),
            helper.make_node("Add", [unbiased, self.graph.constant(layer.bias)], [layer.result]),
        ]

    def fused(self, attention: Attention) -> list[Node]:
        layer, result = attention.projection, attention.result
        settings = {"num_heads": attention.heads, "scale": attention.scale}
        if not (constants := self.rounded(layer)):
            inputs = [layer.source, self.graph.constant(layer.weights), self.graph.constant(layer.bias)]
            return [engine_node("Attention", inputs, result, **settings)]
        weights, steps, zeros, bias = constants
        counts, step, zero = (f"{result}.{part}" for part in ("counts", "step", "zero"))
        return [
            helper.make_node("DynamicQuantizeLinear", [layer.source], [counts, step, zero]),
            engine_node("QAttention", [counts, weights, bias, step, steps, "", zero, zeros], result, **settings),
        ]


def in_eight_bits(model: Model, images: list[Array]) -> Optional[Model]:
    """None for a network that has nothing to gain, as one of convolutions alone."""
    if has_branches(model):
        return None
    graph = Graph(with_folded_constants(model))
    linears = linear_layers(graph)
    if not linears:
        return None
    quick = Quantizer(graph, linears, images).rewritten()
    quick.metadata_props.extend(model.metadata_props)
    return quick
