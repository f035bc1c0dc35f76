"""Tiny ONNX networks. All start from the mean color of each 8 x 8 block of a 32 x 32 image, mixed into 6 channels."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from tools import ROOT

SIDE, BLOCK, CHANNELS = 32, 8, 6
GRID = SIDE // BLOCK
MIXING = np.random.default_rng(0).normal(size=(CHANNELS, 3)).astype("f4")
LARGE_WEIGHTS = np.tile([127, 20, -128, 60], (CHANNELS, 1))
NORMALIZATION = ["--network-mean", "0.5", "--network-std", "0.25"]
# WebGPU on Chromium's software device.
SOFTWARE_GPU = {
    "IMK_GPU_PROVIDER": str(ROOT / "build-engine/lib/libonnxruntime_providers_webgpu.so"),
    "VK_ICD_FILENAMES": "/usr/lib/chromium/vk_swiftshader_icd.json",
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1",
}


def node(operator, inputs, output, **attributes):
    return helper.make_node(operator, inputs.split(), [output], **attributes)


CONSTANTS = {
    "mixing": MIXING[..., None, None],
    "as_rows": np.array([1, CHANNELS, -1]),
    "as_five": np.array([1, CHANNELS, 2, 2, -1]),
    "as_fixed": np.array([1, GRID * GRID, CHANNELS]),
    "zero": np.float32(0),
    "dark": np.float32(1.9),
    "hundred": np.float32(100),
    "yes": np.array(True),
    "top": np.float32(255),
    "large_weights": LARGE_WEIGHTS.astype("i1"),
    "zero_byte": np.uint8(0),
    "zero_weight": np.int8(0),
}
LAYERS = [
    node("AveragePool", "pixels", "blocks", kernel_shape=[BLOCK] * 2, strides=[BLOCK] * 2),
    node("Conv", "blocks mixing", "map"),
    node("Identity", "map", "/layer.1/Out"),
    node("Transpose", "map", "map_last", perm=[0, 2, 3, 1]),
    node("Reshape", "map as_rows", "rows"),
    node("Transpose", "rows", "patches", perm=[0, 2, 1]),
    node("ReduceMax", "patches", "class_token", axes=[1]),
    node("Concat", "class_token patches", "tokens", axis=1),
    node("ReduceMin", "patches", "vector", axes=[1], keepdims=0),
    node("Mul", "map zero", "blank"),
    node("Reshape", "map as_five", "volume"),
    node("ArgMax", "map", "winner", axis=1),
    node("ReduceMax", "pixels", "brightest"),
    node("Add", "brightest dark", "above_dark"),
    node("Sqrt", "above_dark", "root"),
    node("Mul", "map root", "nan_if_black"),
]


def branch(name):
    return helper.make_graph([node("Neg", "negated", name)], name, [], [helper.make_empty_tensor_value_info(name)])


def product_of_bytes(name, zero_points):
    return [
        node("Max", "vector top", "tops"),
        node("Cast", "tops", "bytes", to=TensorProto.UINT8),
        node("MatMulInteger", f"bytes large_weights {zero_points}", "sums"),
        node("Cast", "sums", name, to=TensorProto.FLOAT),
    ]


# Only the networks that have these outputs get their nodes.
FURTHER_LAYERS = {
    "noisy": [node("RandomNormalLike", "map", "draws"), node("Add", "map draws", "noisy")],
    "product": product_of_bytes("product", "zero_byte zero_weight"),
    "product_without_zero": product_of_bytes("product_without_zero", ""),
    "fixed": [node("Reshape", "patches as_fixed", "fixed")],
    "map_by_branch": [
        node("Neg", "map", "negated"),
        node("If", "yes", "map_by_branch", then_branch=branch("then"), else_branch=branch("else")),
    ],
    "fails_if_bright": [
        node("Mul", "brightest hundred", "far"),
        node("Cast", "far", "indices", to=TensorProto.INT64),
        node("Gather", "map indices", "fails_if_bright"),
    ],
}


def write_network(path, outputs=("map",), shape=(1, 3, SIDE, SIDE), metadata=None, half=False, inputs=1, beside=False):
    """`shape` may be channels last. With `beside`, the weights go into a file of their own, as PyTorch puts them."""
    order = [0, 3, 1, 2] if shape[-1] == 3 else list(range(len(shape)))
    entry = [node("Cast", "image", "floats", to=TensorProto.FLOAT), node("Transpose", "floats", "pixels", perm=order)]
    element = TensorProto.FLOAT16 if half else TensorProto.FLOAT
    graph = helper.make_graph(
        entry + LAYERS + [layer for name in outputs for layer in FURTHER_LAYERS.get(name, [])],
        "tiny",
        [helper.make_tensor_value_info(name, element, shape) for name in ("image", "mask")[:inputs]],
        [
            helper.make_tensor_value_info(name, TensorProto.INT64 if name == "winner" else TensorProto.FLOAT, None)
            for name in outputs
        ],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in CONSTANTS.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, str(path), save_as_external_data=beside, location=path.name + ".data", size_threshold=100)
    return path


def cells_of(rgb):
    """The map of a SIDE x SIDE image under NORMALIZATION, as cells x channels, in double precision."""
    blocks = (rgb / 255 - 0.5).reshape(GRID, BLOCK, GRID, BLOCK, 3).mean((1, 3)) / 0.25
    return blocks.reshape(-1, 3) @ MIXING.T
