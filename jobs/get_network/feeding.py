"""How imk must feed a network, measured from what its makers' processor does to real pictures."""

from dataclasses import dataclass

import numpy as np
from hub import Refusal
from onnx import helper, numpy_helper
from onnx_graph import Array, Model
from PIL import Image
from processors import Processor

WHITE = 255
LARGEST_ERROR = 0.1 / WHITE
DIGITS = 6  # of a mean or a deviation


def shares_of(picture: Image.Image, channels: int) -> Array:
    return np.atleast_3d(picture.convert("L") if channels == 1 else picture).transpose(2, 0, 1) / WHITE


@dataclass
class Feeding:
    """imk gives (pixel - mean) / std in the order RGB. The network's channels are those in `order`."""

    mean: list[float]
    std: list[float]
    order: list[int]

    def pixels(self, picture: Image.Image) -> Array:
        shares = shares_of(picture, len(self.order)).transpose(1, 2, 0)
        return ((shares - self.mean) / self.std).transpose(2, 0, 1)[None].astype(np.float32)

    def write_into(self, model: Model) -> None:
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        metadata["imk.outputs"] = ",".join(output.name for output in model.graph.output)
        metadata["imk.mean"] = ",".join(map(str, self.mean))
        metadata["imk.std"] = ",".join(map(str, self.std))
        helper.set_model_props(model, metadata)
        if self.order == sorted(self.order):
            return
        image = model.graph.input[0]
        model.graph.initializer.append(numpy_helper.from_array(np.array(self.order), "imk.order"))
        model.graph.node.insert(0, helper.make_node("Gather", ["imk.rgb", "imk.order"], [image.name], axis=1))
        image.name = "imk.rgb"


def measured_feeding(processor: Processor, pictures: list[Image.Image]) -> Feeding:
    """A line through each channel's values, over all the pictures. Any other processor is refused."""
    made = [processor.values(picture) for picture in pictures]
    channels = len(made[0])
    given = [shares_of(picture, channels) for picture in pictures]
    if made[0].shape != given[0].shape:
        raise Refusal(f"its processor turns a picture of {given[0].shape} into {made[0].shape}, which imk cannot do")
    targets, sources = (np.hstack([part.reshape(channels, -1) for part in parts]) for parts in (made, given))
    feeding = Feeding(mean=[0.0] * channels, std=[1.0] * channels, order=[])
    for target in targets.astype(float):
        source = int(np.argmax([np.corrcoef(target, own)[0, 1] for own in sources]))
        std, mean = np.polyfit(target, sources[source], deg=1)
        error = np.abs(mean + std * target - sources[source]).max()
        if source in feeding.order or not (error <= LARGEST_ERROR and std > 0):
            raise Refusal("its processor does more than shift, scale and order the channels, which imk cannot do")
        feeding.order.append(source)
        feeding.mean[source], feeding.std[source] = round(float(mean), DIGITS) + 0.0, float(f"{std:.{DIGITS}g}")
    return feeding
