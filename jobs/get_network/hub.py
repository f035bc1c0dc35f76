"""A model's files, from huggingface.co or from a folder."""

import json
from pathlib import Path, PurePosixPath
from typing import Any, Optional

import huggingface_hub
import onnx
from onnx import external_data_helper
from onnx_graph import Model


class Refusal(Exception):
    """Why no file is written, with the fix."""


def fetch(name: str, file: str) -> Path:
    try:
        if Path(name).is_dir():
            return Path(name, file).resolve(strict=True)
        return Path(huggingface_hub.hf_hub_download(name, file)).resolve()
    except (OSError, ValueError) as error:  # which the hub's own errors derive from
        raise Refusal(
            f"cannot get {file} of {name}: {error}\n"
            "Name a vision model of transformers or timm, on a machine that reaches huggingface.co"
        ) from error


def fetch_if_there(name: str, file: str) -> Optional[Path]:
    try:
        return fetch(name, file)
    except Refusal:
        return None


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise Refusal(f"{path} is not JSON ({error}); get it again") from error


def ready_model(name: str) -> Optional[Model]:
    """The ONNX file that it comes with, and the weights that lie beside that."""
    if not (path := fetch_if_there(name, "onnx/model.onnx")):
        return None
    model = onnx.load(path, format="protobuf", load_external_data=False)
    in_nodes = [attribute.t for node in model.graph.node for attribute in node.attribute]
    for tensor in [*model.graph.initializer, *in_nodes]:
        if not external_data_helper.uses_external_data(tensor):
            continue
        location = next(entry for entry in tensor.external_data if entry.key == "location")
        if PurePosixPath(location.value).is_absolute() or ".." in PurePosixPath(location.value).parts:
            raise Refusal(f"{path} keeps weights in '{location.value}', outside its own folder; export it again")
        weights = fetch(name, f"onnx/{location.value}")
        location.value = weights.name
        external_data_helper.load_external_data_for_tensor(tensor, str(weights.parent))
    return model
