"""The work of get-network.sh. Usage: get_network.py ready|export NAME FILE.onnx"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, NoReturn

import huggingface_hub
import numpy as np
import onnx
import onnx.reference
import onnxruntime

BAD_INPUT, NO_READY_FILE = 2, 3
USUAL_SIDE = 224
TOLERANCE = 1e-3  # of an output's largest value
FETCH_ERRORS = (OSError, ValueError)  # which the hub's own errors derive from

Array = Any


@dataclass
class Network:
    model: Any  # an onnx.ModelProto
    outputs: list[str]
    mean: list[float]
    std: list[float]
    shape: tuple[int, ...]  # of its input
    reference: Callable[[Array], list[Array]]  # those outputs, by other means than ONNX Runtime


def refuse(message: str) -> NoReturn:
    print(f"get-network.sh: {message}", file=sys.stderr)
    sys.exit(BAD_INPUT)


def fetch(name: str, file: str) -> Path:
    """One of the model's files. Raises one of FETCH_ERRORS if it cannot be had."""
    if Path(name).is_dir():
        return Path(name, file).resolve(strict=True)
    return Path(huggingface_hub.hf_hub_download(name, file))


def read_json(name: str, file: str) -> Any:
    try:
        return json.loads(fetch(name, file).read_text(encoding="utf-8"))
    except FETCH_ERRORS as error:
        refuse(
            f"cannot get {file} of {name}: {error}\n"
            "Name a vision model of transformers or timm, on a machine that reaches huggingface.co"
        )


def preprocessing(name: str) -> tuple[list[float], list[float], tuple[int, ...]]:
    """The mean, deviation and input shape that the model's publishers give."""
    if timm_settings := read_json(name, "config.json").get("pretrained_cfg"):
        return timm_settings["mean"], timm_settings["std"], (1, *timm_settings["input_size"])
    settings = read_json(name, "preprocessor_config.json")
    size = settings.get("crop_size") or settings.get("size") or USUAL_SIDE
    if isinstance(size, int):
        size = {"shortest_edge": size}
    side = size.get("shortest_edge", USUAL_SIDE)
    shape = (1, 3, size.get("height", side), size.get("width", side))
    if not settings.get("do_normalize", True):
        return [0.0], [1.0], shape
    return settings["image_mean"], settings["image_std"], shape


def ready(name: str) -> Network:
    mean, std, shape = preprocessing(name)
    try:
        path = fetch(name, "onnx/model.onnx")
    except FETCH_ERRORS:
        sys.exit(NO_READY_FILE)
    model = onnx.load(path)
    if len(model.graph.input) != 1:
        sys.exit(NO_READY_FILE)  # it also takes text or masks, so its image part has to be exported
    image = model.graph.input[0]
    for dimension, length in zip(image.type.tensor_type.shape.dim, shape):
        dimension.dim_value = dimension.dim_value or length
    shape = tuple(dimension.dim_value for dimension in image.type.tensor_type.shape.dim)
    outputs = [output.name for output in model.graph.output]
    evaluator = onnx.reference.ReferenceEvaluator(model)

    def reference(pixels: Array) -> list[Array]:
        return list(evaluator.run(outputs, {image.name: pixels}))

    return Network(model, outputs, mean, std, shape, reference)


def exported(name: str) -> Network:
    import torch_export  # only now is PyTorch there

    mean, std, shape = preprocessing(name)
    module = torch_export.load(name, is_timm="pretrained_cfg" in read_json(name, "config.json"))
    model = torch_export.to_onnx(module, shape)
    return Network(model, torch_export.OUTPUTS, mean, std, shape, lambda pixels: torch_export.run(module, pixels))


def largest_error(network: Network, stored: bytes) -> float:
    pixels = np.random.default_rng(0).normal(size=network.shape).astype(np.float32)
    session = onnxruntime.InferenceSession(stored)
    ours = session.run(network.outputs, {session.get_inputs()[0].name: pixels})
    errors = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(ours, network.reference(pixels))]
    return float(np.max(errors))


def save(network: Network, name: str, path: Path) -> None:
    metadata = {entry.key: entry.value for entry in network.model.metadata_props}
    metadata["imk.outputs"] = ",".join(network.outputs)
    metadata["imk.mean"] = ",".join(map(str, network.mean))
    metadata["imk.std"] = ",".join(map(str, network.std))
    onnx.helper.set_model_props(network.model, metadata)
    stored = network.model.SerializeToString()
    error = largest_error(network, stored)
    if not error <= TOLERANCE:
        refuse(f"the ONNX file of {name} is off its reference output by {error:.2g}, so it is not written")
    unfinished = path.with_name(path.name + ".part")
    unfinished.write_bytes(stored)
    unfinished.replace(path)
    print(f"Wrote {path}: {len(stored) / 2**20:.0f} MB, with the outputs {', '.join(network.outputs)}.")
    print(f"They are within {error:.1e} of the reference. Use it with: imk run CORPUS -o RUN --network FILE")


if __name__ == "__main__":
    source, model_name, output_file = sys.argv[1:]
    save(ready(model_name) if source == "ready" else exported(model_name), model_name, Path(output_file))
