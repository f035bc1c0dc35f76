"""A vision model of transformers or timm as ONNX, with outputs at a half, three quarters and all of its depth."""

from pathlib import Path
from typing import Any, Sequence

import timm
import torch
import transformers

OUTPUTS = ["early", "middle", "last"]


def inner_layers(layers: Sequence[Any]) -> tuple[Any, Any]:
    return layers[(len(layers) - 1) // 2], layers[(3 * len(layers) - 1) // 4]


class ThreeLayers(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, is_timm: bool) -> None:
        super().__init__()
        self.model, self.is_timm = model, is_timm

    def forward(self, image: Any) -> tuple[Any, Any, Any]:
        if self.is_timm:
            last, layers = self.model.forward_intermediates(image)
            return *inner_layers(layers), last
        result = self.model(pixel_values=image, output_hidden_states=True)
        return *inner_layers(result.hidden_states), result.last_hidden_state


def load(name: str, is_timm: bool) -> Any:
    transformers.logging.set_verbosity_error()
    if is_timm:
        source = "local-dir" if Path(name).is_dir() else "hf-hub"
        model = timm.create_model(f"{source}:{name}", pretrained=True)
    else:
        model = transformers.AutoModel.from_pretrained(name)
        model = getattr(model, "vision_model", model)  # of one that also reads text
    return ThreeLayers(model.float(), is_timm).eval()


def to_onnx(module: Any, shape: tuple[int, ...]) -> Any:
    example = (torch.zeros(shape),)
    program = torch.onnx.export(
        module, example, input_names=["image"], output_names=OUTPUTS, dynamo=True, verbose=False
    )
    model = program.model_proto
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, whose temporary paths would make each export another file
    return model


def run(module: Any, pixels: Any) -> list[Any]:
    with torch.no_grad():
        return [output.numpy() for output in module(torch.from_numpy(pixels))]
