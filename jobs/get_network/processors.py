"""What a model's makers do to a picture before their network sees it."""

from dataclasses import dataclass
from typing import Any, Callable

import hub
import numpy as np
from hub import Refusal
from onnx_graph import Array
from PIL import Image

USUAL_SIDE = 224
FLIPS = {"do_flip_channel_order", "do_flip_channels"}
KNOWN_STEPS = {"do_resize", "do_center_crop", "do_convert_rgb", "do_rescale", "do_normalize", *FLIPS}


@dataclass
class Processor:
    size: tuple[int, int]  # the height and width of what it makes
    values: Callable[[Image.Image], Array]  # channels x height x width, of a picture that it neither resizes nor crops


def of_timm(settings: dict[str, Any]) -> Processor:
    import timm

    config = timm.data.resolve_data_config(pretrained_cfg=settings)
    channels, height, width = config["input_size"]

    def values(picture: Image.Image) -> Array:
        whole = {"input_size": (channels, picture.height, picture.width), "crop_pct": 1.0, "crop_mode": "squash"}
        transform = timm.data.create_transform(**config | whole)
        return transform(picture.convert("L") if channels == 1 else picture).numpy()

    return Processor((height, width), values)


def of_transformers(name: str) -> Processor:
    import transformers

    processor = transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)

    def pixel_values(picture: Image.Image, **steps: bool) -> Array:
        values = np.asarray(processor(picture, **steps)["pixel_values"][0])
        if values.ndim != 3:
            raise Refusal(f"the processor of {name} cuts a picture into pieces, which imk does not; choose another")
        return values

    _, height, width = pixel_values(Image.new("RGB", (USUAL_SIDE, USUAL_SIDE))).shape
    geometry = {step: False for step in ("do_resize", "do_center_crop", "do_pad") if getattr(processor, step, False)}
    return Processor((height, width), lambda picture: pixel_values(picture, **geometry))


def of_settings(name: str, settings: dict[str, Any]) -> Processor:
    """For settings that name no processor."""
    steps = {step for step, is_on in settings.items() if step.startswith("do_") and is_on}
    if unknown := steps - KNOWN_STEPS or {step for step in ("rescale_offset", "include_top") if settings.get(step)}:
        raise Refusal(f"{name} asks for {', '.join(sorted(unknown))}, and names no image_processor_type that does it")
    if settings.get("do_normalize") and not {"image_mean", "image_std"} <= settings.keys():
        raise Refusal(f"{name} asks for do_normalize, without image_mean and image_std; add them to its settings")
    size = settings.get("do_center_crop", True) and settings.get("crop_size") or settings.get("size") or USUAL_SIDE
    sides = size if isinstance(size, dict) else {"shortest_edge": size}
    side = sides.get("shortest_edge", USUAL_SIDE)

    def values(picture: Image.Image) -> Array:
        pixels = np.asarray(picture, float)
        if settings.get("do_rescale", True):
            pixels = pixels * settings.get("rescale_factor", 1 / 255)
        if settings.get("do_normalize", True):
            pixels = (pixels - settings.get("image_mean", 0)) / settings.get("image_std", 1)
        return pixels.transpose(2, 0, 1)[:: -1 if steps & FLIPS else 1]

    return Processor((sides.get("height", side), sides.get("width", side)), values)


def settings_of(name: str) -> Any:
    joint = hub.fetch_if_there(name, "processor_config.json")
    own = joint and hub.read_json(joint).get("image_processor")
    return own or hub.read_json(hub.fetch(name, "preprocessor_config.json"))


def processor_of(name: str, config: dict[str, Any]) -> Processor:
    if "pretrained_cfg" in config:
        return of_timm(config["pretrained_cfg"])
    settings = settings_of(name)
    is_named = "model_type" in config or {"image_processor_type", "feature_extractor_type"} & settings.keys()
    return of_transformers(name) if is_named else of_settings(name, settings)
