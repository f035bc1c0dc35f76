"""A network whose linear layers multiply in 8 bits, with fused attention and folded constants.

The engine brings each image's values to 8 bits by their own range, so nothing is clipped, and no other image has a say.
"""

from dataclasses import dataclass, replace
from typing import Optional

import numpy as np
from layers import Linear, Norm, confirmed_attentions, linear_layers, norm_at
from onnx import helper
from onnx_graph import ENGINE_DOMAIN, Array, Graph, Model, Node, has_branches, values_inside, with_folded_constants
from own_operators import define_own_operators, own_node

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


class Quantizer:
    def __init__(self, graph: Graph, linears: dict[str, Linear], images: list[Array]) -> None:
        self.graph = graph
        self.attentions = confirmed_attentions(graph, linears, images[0])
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
            layer = attention.projection
            mixing = own_node("Attention", [layer.result], result, heads=attention.heads, scale=attention.scale)
            self.graph.replace(result, [*self.entries[layer.result], *self.product(layer), mixing])
        for node in self.graph.nodes:
            result = node.output[0]
            if node.op_type == "Gelu":  # its approximation is far finer than 8 bits
                self.graph.replace(result, [own_node("Gelu", [node.input[0]], result)])
            elif norm := norm_at(self.graph, result):
                self.graph.replace(result, [self.normalizing(norm, result)])
        model = self.graph.rewritten()
        define_own_operators(model)
        return model

    def normalizing(self, norm: Norm, result: str) -> Node:
        inputs = [norm.source, self.graph.constant(norm.gain), self.graph.constant(norm.offset)]
        return own_node("LayerNorm", inputs, result, epsilon=norm.epsilon)

    def smooth(self, layer: Linear) -> None:
        """The shift and the scale are free where what makes the source can take them. Elsewhere they must pay."""
        graph, sample = self.graph, self.samples[layer.result]
        norm = norm_at(graph, layer.source)
        attention = self.attentions.get(layer.source) if graph.only_user(layer.source, "MatMul") else None
        shift = (sample.lows.min(axis=0) + sample.highs.max(axis=0)) / 2
        if not (norm or attention):
            shift = np.zeros_like(shift)
        scale = smoothing_scale(layer, sample, shift)
        smoothed = replace(layer, weights=layer.weights * scale[:, None], bias=layer.bias + shift @ layer.weights)
        source = layer.result + ".smoothed"
        if attention:  # whose result is a weighted mean of its values
            source, values = layer.source, slice(-len(scale), None)
            attention.projection.weights[:, values] /= scale
            attention.projection.bias[values] = (attention.projection.bias[values] - shift) / scale
        elif norm:
            norm = replace(norm, gain=norm.gain / scale, offset=(norm.offset - shift) / scale)
            self.entries[layer.result].append(self.normalizing(norm, source))
        elif noise_of(smoothed, sample.changed(shift, scale)) < noise_of(layer, sample) / 2:
            inputs = [layer.source, graph.constant(1 / scale)]
            self.entries[layer.result].append(helper.make_node("Mul", inputs, [source]))
        else:
            return
        layer.source, layer.weights, layer.bias = source, smoothed.weights, smoothed.bias
        self.samples[layer.result] = sample.changed(shift, scale)

    def product(self, layer: Linear) -> list[Node]:
        constant, sample = self.graph.constant, self.samples[layer.result]
        if noise_of(layer, sample) <= LARGEST_NOISE:
            counts, steps = rounded_weights(layer)
            mean_error = sample.rows.mean(axis=(0, 1)) @ (counts * steps - layer.weights)
            zeros = np.zeros(len(steps), np.int8)
            inputs = [layer.source, *map(constant, (counts, steps, zeros, layer.bias - mean_error))]
            return [helper.make_node("DynamicQuantizeMatMul", inputs, [layer.result], domain=ENGINE_DOMAIN)]
        unbiased = layer.result + ".unbiased"
        return [
            helper.make_node("MatMul", [layer.source, constant(layer.weights)], [unbiased]),
            helper.make_node("Add", [unbiased, constant(layer.bias)], [layer.result]),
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
