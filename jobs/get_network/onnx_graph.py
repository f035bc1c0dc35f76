"""An ONNX graph that is easy to follow and to change, and the engine that runs it."""

import collections
import tempfile
from pathlib import Path
from typing import Any, Iterable, Optional, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Array = Any
Model = Any  # an onnx.ModelProto
Node = Any  # an onnx.NodeProto

MOST_INLINE_BYTES = 2**31 - 2**26  # one file holds 2 GB, with the graph
ENGINE_DOMAIN = "com.microsoft"  # of ONNX Runtime's own operators


def weights_beside(path: Path) -> Path:
    return path.with_name(path.name + ".data")


def save(model: Model, path: Path) -> None:
    """The weights of a large one go into a second file, and are then read back into `model`."""
    is_large = sum(len(tensor.raw_data) for tensor in model.graph.initializer) > MOST_INLINE_BYTES
    onnx.save(model, path, format="protobuf", save_as_external_data=is_large, location=weights_beside(path).name)
    onnx.load_external_data_for_model(model, str(path.parent))


def session_for(path: Path, options: Any = None, **settings: Any) -> Any:
    onnxruntime.disable_telemetry_events()
    options = options or onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors arrive as exceptions
    options.add_session_config_entry("session.x64quantprecision", "1")  # as in imk
    return onnxruntime.InferenceSession(path, options, **settings)


def with_folded_constants(model: Model) -> Model:
    """As the engine's first pass leaves it, which is still plain ONNX for any CPU."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = f"{folder}/folded.onnx"
        options.add_session_config_entry("session.optimized_model_external_initializers_file_name", "folded.data")
        save(model, Path(folder, "given.onnx"))
        session_for(Path(folder, "given.onnx"), options, disabled_optimizers=["MatMulAddFusion"])
        return onnx.load(options.optimized_model_filepath)


def values_inside(model: Model, names: Sequence[str], images: Iterable[Array]) -> Iterable[dict[str, Array]]:
    """For each image, the tensors of those names."""
    outputs = model.graph.output
    count = len(outputs)
    outputs.extend(map(helper.make_empty_tensor_value_info, sorted({*names} - {output.name for output in outputs})))
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder, "open.onnx"))
        del outputs[count:]
        session = session_for(Path(folder, "open.onnx"))
        for image in images:
            yield dict(zip(names, session.run(names, {model.graph.input[0].name: image})))


def has_branches(model: Model) -> bool:
    return any(attribute.HasField("g") for node in model.graph.node for attribute in node.attribute)


class Graph:
    """Of a model without branches. It answers as the model was given, until `rewritten` makes the changes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.nodes = list(model.graph.node)
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self.makers = {name: node for node in self.nodes for name in node.output}
        self.outputs = [output.name for output in model.graph.output]
        self.users: dict[str, list[Node]] = collections.defaultdict(list)
        for node in self.nodes:
            for name in node.input:
                self.users[name].append(node)
        self.replacements: dict[str, list[Node]] = {}

    def maker(self, name: str, *operators: str) -> Optional[Node]:
        node = self.makers.get(name)
        return node if node is not None and node.op_type in operators else None

    def only_user(self, name: str, *operators: str) -> Optional[Node]:
        users = self.users[name]
        return users[0] if len(users) == 1 and users[0].op_type in operators and name not in self.outputs else None

    def constant_operand(self, node: Node) -> Optional[Array]:
        return next((self.constants[name] for name in node.input if name in self.constants), None)

    def variable_operand(self, node: Node) -> str:
        return str(next(name for name in node.input if name not in self.constants))

    def constant(self, value: Array) -> str:
        name = f"imk.constant.{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def replace(self, result: str, nodes: list[Node]) -> None:
        """These make `result` from now on. What only served its old maker goes."""
        self.replacements[result] = nodes

    def rewritten(self) -> Model:
        nodes = [new for node in self.nodes for new in self.replacements.get(node.output[0], [node])]
        needed, kept = set(self.outputs), []
        for node in reversed(nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        weights = [numpy_helper.from_array(value, name) for name, value in self.constants.items() if name in needed]
        old = self.model.graph
        graph = helper.make_graph(kept[::-1], old.name, old.input[:1], old.output)
        versions = {opset.domain: opset.version for opset in self.model.opset_import}
        domains = sorted({"", ENGINE_DOMAIN, *(node.domain for node in kept)})
        opsets = [helper.make_opsetid(domain, versions.get(domain, 1)) for domain in domains]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=self.model.ir_version)
        for tensor in weights:  # one by one, since a message that is copied whole cannot pass 2 GB
            model.graph.initializer.append(tensor)
        return model
