"""The work of get-network.sh, which checks the options."""

import argparse
import importlib.util
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Optional

import hub
import numpy as np
import onnx.reference
import onnx_graph
from eight_bits import in_eight_bits
from feeding import measured_feeding
from for_gpus import in_half_floats, with_fused_attention
from hub import Refusal
from onnx_graph import Array, Model
from photographs import FOR_CHECKS, FOR_SCALES, photographs
from PIL import Image
from processors import processor_of

BAD_INPUT, NEEDS_PYTORCH = 2, 3
LARGEST_ERROR = 1e-3  # in floats, as a share of an output's largest value
LARGEST_HALF_ERROR = 2e-2
LEAST_PATCH = 4  # pixels a side
LEAST_COSINE = 0.97  # in 8 bits, for the mean over an output's cells or tokens

Size = tuple[int, int]  # height and width
Outputs = list[Array]


@dataclass
class Network:
    model: Model
    size: Size
    reference: Callable[[Array], Outputs]  # by other means than ONNX Runtime


def ready(name: str, usual: Size, asked: Optional[Size], batched: bool) -> Optional[Network]:
    """None unless it comes with a file that takes just one image, of the size that was asked for."""
    model = hub.ready_model(name)
    if model is None or len(model.graph.input) != 1:
        return None
    image = model.graph.input[0]
    dimensions = image.type.tensor_type.shape.dim
    takes_batches = batched and len(dimensions) > 0 and not dimensions[0].dim_value
    for dimension, length in zip(dimensions, (1, 3, *(asked or usual))):
        dimension.dim_value = dimension.dim_value or length
    shape = [dimension.dim_value for dimension in dimensions]
    if len(shape) != 4 or shape[1] not in (1, 3) or asked not in (None, (shape[2], shape[3])):
        return None
    if takes_batches:
        dimensions[0].dim_param = "batch"
    evaluator, image_name = onnx.reference.ReferenceEvaluator(model), image.name
    return Network(model, (shape[2], shape[3]), lambda pixels: list(evaluator.run(None, {image_name: pixels})))


def exported(name: str, is_timm: bool, shape: tuple[int, int, int, int], batched: bool) -> Network:
    import torch_export

    module = torch_export.load(name, is_timm, size=shape[2:])
    torch_export.try_out(module, shape)
    model = torch_export.to_onnx(module, shape, batched)
    return Network(model, shape[2:], lambda pixels: torch_export.run(module, pixels))


def stretched(names: list[str], size: Size) -> list[Image.Image]:
    return [picture.resize(size[::-1], Image.Resampling.BICUBIC) for picture in photographs(names)]


def outputs_for(model: Model, images: list[Array]) -> Outputs:
    names = [output.name for output in model.graph.output]
    return [values[name] for values in onnx_graph.values_inside(model, names, images) for name in names]


def largest_error(ours: Outputs, theirs: Outputs) -> float:
    return float(np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in zip(ours, theirs, strict=True)]))


def state_grid(model: Model, size: Size) -> None:
    """The number of tokens alone may not tell registers from cells. A transformer's first layer cuts the patches."""
    first = next((node for node in model.graph.node if node.op_type == "Conv"), None)
    settings = {own.name: list(own.ints) for own in first.attribute} if first else {}
    strides = settings.get("strides", [])
    if len(strides) == 2 and min(strides) >= LEAST_PATCH and not any(settings.get("pads", [])):
        patch = settings.get("kernel_shape", strides)
        sides = [(length - side) // stride + 1 for length, side, stride in zip(size, patch, strides)]
        model.metadata_props.add(key="imk.grid", value=",".join(map(str, sides)))


def mean_cosine(ours: Array, theirs: Array) -> float:
    channels = 1 if ours.ndim == 4 and ours.shape[2] == ours.shape[3] else -1
    lengths = np.linalg.norm(ours, axis=channels) * np.linalg.norm(theirs, axis=channels)
    return float(np.mean((ours * theirs).sum(axis=channels)[lengths > 0] / lengths[lengths > 0]))


def batch_verdict(model: Model, images: list[Array], batch: int) -> str:
    """Stores the size of a batch, if the model gives its images the outputs that they get alone."""
    first = model.graph.input[0].type.tensor_type.shape.dim[0]
    alone, count = outputs_for(model, images), len(model.graph.output)
    together = [np.vstack(alone[output::count]) for output in range(count)]
    try:
        takes_batches = largest_error(outputs_for(model, [np.vstack(images)]), together) <= LARGEST_ERROR
    except Exception:  # the engine's errors share no other base
        takes_batches = False
    if takes_batches:
        model.metadata_props.add(key="imk.batch", value=str(batch))
        return f" A GPU takes it in batches of {batch}."
    first.dim_value = 1
    return " It takes one image at a time, which is slow on a GPU."


def write(model: Model, path: Path) -> None:
    """Its weights' own file, if it is large enough to have one, arrives first."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".get-network-") as folder:
        onnx_graph.save(model, Path(folder, path.name))
        files = sorted(Path(folder).iterdir(), reverse=True)
        megabytes = sum(file.stat().st_size for file in files) / 2**20
        written = [str(file.replace(path.with_name(file.name))) for file in files]
    outputs = ", ".join(output.name for output in model.graph.output)
    print(f"Wrote {' and '.join(written[::-1])}: {megabytes:.0f} MB, with the outputs {outputs}.")


def get_network(name: str, path: Path, precision: int, side: Optional[int], batch: int) -> None:
    config = hub.read_json(hub.fetch(name, "config.json"))
    processor = processor_of(name, config)
    asked = (side, side) if side else None
    feeding = measured_feeding(processor, stretched(FOR_SCALES, processor.size))
    shape = (1, len(feeding.order), *(asked or processor.size))
    for_gpus = precision > 8
    network = ready(name, processor.size, asked, for_gpus) or exported(
        name, "pretrained_cfg" in config, shape, for_gpus
    )

    pictures = stretched(FOR_CHECKS, network.size)
    theirs = [out for picture in pictures for out in network.reference(processor.values(picture)[None].astype("f4"))]
    model, images = network.model, [feeding.pixels(picture) for picture in pictures]
    feeding.write_into(model)
    state_grid(model, network.size)
    if for_gpus:
        model = with_fused_attention(model, images[0])
    batches = batch_verdict(model, images, batch) if for_gpus else ""
    error = largest_error(outputs_for(model, images), theirs)
    if not error <= LARGEST_ERROR:
        raise Refusal(f"on photographs, the ONNX file of {name} is off its makers' outputs by {error:.2g}")
    verdict = f"It is in floats, and on photographs within {error:.1e} of its makers' outputs."

    for_scales = [feeding.pixels(picture) for picture in stretched(FOR_SCALES, network.size)]
    if precision == 8 and (quick := in_eight_bits(model, for_scales)):
        cosine = float(np.min(list(map(mean_cosine, outputs_for(quick, images), theirs))))
        if cosine >= LEAST_COSINE:
            model = quick
            verdict = f"It is in 8 bits, and on photographs has a cosine of {cosine:.3f} with its makers' outputs."
        else:
            verdict += f" In 8 bits, its cosine with them would be only {cosine:.3f}."
    if precision == 16:
        model = in_half_floats(model, for_scales[:2] + images)
        error = largest_error(outputs_for(model, [image.astype(np.float16) for image in images]), theirs)
        if not error <= LARGEST_HALF_ERROR:
            raise Refusal(f"in half floats, it is off its makers' outputs by {error:.2g}; use --precision 32")
        verdict = f"It is in half floats, and on photographs within {error:.1e} of its makers' outputs."
    write(model, path)
    print(verdict + batches)
    print("Both saw whole photographs, stretched as imk does it, so this leaves out any crop of its makers' processor.")
    print(f"It takes {network.size[1]}x{network.size[0]} pixels. Use it with: imk run CORPUS -o RUN --network FILE")


def main(arguments: Any) -> int:
    try:
        get_network(arguments.name, arguments.output, arguments.precision, arguments.size, arguments.batch)
    except (Refusal, ImportError, OSError, ValueError) as error:  # transformers refuses with the last three
        if not isinstance(error, Refusal) and not importlib.util.find_spec("torch"):
            return NEEDS_PYTORCH
        print(f"get-network.sh: {arguments.name}: {error}\nNothing was written.", file=sys.stderr)
        return BAD_INPUT
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--name", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--precision", type=int, required=True)
    parser.add_argument("--size", type=int)
    parser.add_argument("--batch", type=int, default=32)
    sys.exit(main(parser.parse_args()))
