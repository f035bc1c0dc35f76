"""A tiny vision transformer, laid out as PyTorch exports one, and a model's folder around it."""

import json

import numpy as np
import onnx
from networks import BLOCK, GRID, SIDE, node
from onnx import TensorProto, helper, numpy_helper

WIDTH, HEADS = 64, 4
GELU_SINCE = 20


def write_transformer(path, opset=20, grid=GRID):
    random = np.random.default_rng(0)
    constants = {
        "patches": random.normal(size=(WIDTH, 3, BLOCK, BLOCK)) / BLOCK,
        "positions": random.normal(size=(1, grid * grid, WIDTH)),
        "gain": np.where(np.arange(WIDTH) == 5, 40, 1.0),  # a channel that would leave the others few of 256 steps
        "offset": random.normal(size=WIDTH),
        "root": np.array(0.5),
        "zero": np.array(0),
        "layer_scale": random.uniform(0.5, 2, size=WIDTH),
    }
    shapes = {"as_rows": [0, WIDTH, -1], "as_heads": [0, -1, HEADS, WIDTH // HEADS], "as_tokens": [0, -1, WIDTH]}

    def linear(source, name):
        constants[f"{name}.weights"] = random.normal(size=(WIDTH, WIDTH)) / np.sqrt(WIDTH)
        if source == "normed":
            constants[f"{name}.weights"] /= constants["gain"][:, None]
        constants[f"{name}.bias"] = random.normal(size=WIDTH) / 4
        return [node("MatMul", f"{source} {name}.weights", f"{name}.0"), node("Add", f"{name}.0 {name}.bias", name)]

    def heads(name, order):
        split = node("Reshape", f"{name} as_heads", f"{name}.1")
        return [*linear("normed", name), split, node("Transpose", f"{name}.1", f"{name}.heads", perm=order)]

    nodes = [
        node("Conv", "image patches", "map", strides=[BLOCK] * 2),
        node("Reshape", "map as_rows", "rows"),
        node("Transpose", "rows", "placeless", perm=[0, 2, 1]),
        node("Add", "placeless positions", "tokens"),
        node("LayerNormalization", "tokens gain offset", "normed"),
        *heads("query", [0, 2, 1, 3]),
        *heads("key", [0, 2, 3, 1]),
        *heads("value", [0, 2, 1, 3]),
        node("Mul", "query.heads root", "queries"),
        node("Mul", "key.heads root", "keys"),
        node("MatMul", "queries keys", "scores"),
        node("Softmax", "scores", "unguarded", axis=-1),
        node("IsNaN", "unguarded", "masked"),
        node("Where", "masked zero unguarded", "shares"),
        node("MatMul", "shares value.heads", "mixed"),
        node("Transpose", "mixed", "by_token", perm=[0, 2, 1, 3]),
        node("Reshape", "by_token as_tokens", "attended"),
        *linear("attended", "projected"),
        node("Mul", "projected layer_scale", "scaled"),
        node("Gelu" if opset >= GELU_SINCE else "Relu", "scaled", "last"),
    ]
    tensors = [numpy_helper.from_array(np.asarray(value, "f4"), name) for name, value in constants.items()]
    tensors += [numpy_helper.from_array(np.array(value), name) for name, value in shapes.items()]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, "height", "width"])
    last = helper.make_tensor_value_info("last", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "tiny", [image], [last], tensors)
    path.parent.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    onnx.save(model, str(path), save_as_external_data=True, location="weights.data", size_threshold=1000)
    return path


def write_for_gpu(path, batch=5, then=()):
    """Without the guard against NaN, which a GPU lacks. The nodes `then` turn the tensor `tokens_out` into `last`."""
    model = onnx.load(str(write_transformer(path)))
    nodes = [own for own in model.graph.node if own.op_type not in ("IsNaN", "Where")]
    next(own for own in nodes if own.op_type == "Softmax").output[0] = "shares"
    nodes[-1].output[0] = "tokens_out" if then else "last"
    graph = helper.make_graph([*nodes, *then], "tiny", model.graph.input, model.graph.output, model.graph.initializer)
    for dimension in graph.input[0].type.tensor_type.shape.dim[2:]:
        dimension.dim_value = SIDE
    model.graph.CopyFrom(graph)
    helper.set_model_props(model, {"imk.batch": str(batch), "imk.mean": "0.5", "imk.std": "0.25"})
    onnx.save(model, str(path))
    return path


def write_settings(folder, file="preprocessor_config.json", **settings):
    sizes = {"size": {"height": SIDE, "width": SIDE}, "do_center_crop": False}
    own = {**sizes, **settings}
    (folder / "config.json").write_text("{}")
    (folder / file).write_text(json.dumps({"image_processor": own} if file == "processor_config.json" else own))
    return folder
