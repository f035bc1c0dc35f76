"""A vision model of transformers or timm as ONNX, with outputs at a half, three quarters and all of its depth."""

import inspect
from pathlib import Path
from typing import Any, Sequence

import timm
import torch
import transformers
from hub import Refusal

OUTPUTS = ["early", "middle", "last"]


def inner_layers(layers: Sequence[Any]) -> tuple[Any, Any]:
    return layers[(len(layers) - 1) // 2], layers[(3 * len(layers) - 1) // 4]


class ThreeLayers(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, is_timm: bool, **settings: bool) -> None:
        super().__init__()
        self.model, self.is_timm, self.settings = model, is_timm, settings

    def forward(self, image: Any) -> tuple[Any, Any, Any]:
        if self.is_timm:
            last, layers = self.model.forward_intermediates(image)
            return *inner_layers(layers), last
        result = self.model(pixel_values=image, output_hidden_states=True, **self.settings)
        return *inner_layers(result.hidden_states), result.last_hidden_state


def load(name: str, is_timm: bool, size: tuple[int, int]) -> Any:
    if is_timm:
        source = "local-dir" if Path(name).is_dir() else "hf-hub"
        model = timm.create_model(f"{source}:{name}", pretrained=True)
        if hasattr(model, "set_input_size"):
            model.set_input_size(img_size=size)
        return ThreeLayers(model.float(), is_timm).eval()
    model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
    model = getattr(model, "vision_model", model)  # of one that also reads text
    side = getattr(model.config, "image_size", None)
    stretches = size != (side, side) and "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
    settings = {"interpolate_pos_encoding": True} if stretches else {}
    return ThreeLayers(model.float(), is_timm, **settings).eval()


def try_out(module: Any, shape: tuple[int, ...]) -> None:
    pixels = torch.rand(shape).numpy()
    try:
        first, second = run(module, pixels), run(module, pixels)
    except (AssertionError, AttributeError, RuntimeError, TypeError, ValueError) as error:
        raise Refusal(f"it gives no layers for {shape[3]}x{shape[2]} pixels ({error}); try another --size or model")
    if not all((one == other).all() for one, other in zip(first, second)):
        raise Refusal("it answers the same image differently twice, as one with random masks does; choose another")


def program_of(module: Any, shape: tuple[int, ...], batched: bool) -> Any:
    """PyTorch would fix a dimension whose example is 1."""
    example = (torch.zeros(2 if batched else 1, *shape[1:]),)
    names = {"input_names": ["image"], "output_names": OUTPUTS}
    free = ({0: "batch"},) if batched else None
    return torch.onnx.export(module, example, dynamic_shapes=free, dynamo=True, verbose=False, **names)


def to_onnx(module: Any, shape: tuple[int, ...], batched: bool) -> Any:
    try:
        try:
            model = program_of(module, shape, batched).model_proto
        except torch.onnx.OnnxExporterError:
            if module.is_timm:
                raise
            module.model.set_attn_implementation("eager")  # PyTorch cannot export its own where that has a bias
            model = program_of(module, shape, batched).model_proto
    except torch.onnx.OnnxExporterError as error:
        raise Refusal(f"PyTorch cannot export it ({str(error.__cause__ or error).splitlines()[0]}); choose another")
    for node in model.graph.node:
        del node.metadata_props[:]  # stack traces, whose temporary paths would make each export another file
    return model


def run(module: Any, pixels: Any) -> list[Any]:
    with torch.no_grad():
        return [output.numpy() for output in module(torch.from_numpy(pixels))]
