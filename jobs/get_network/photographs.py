"""Real pictures, which scikit-image's package holds. Some set the scales of 8 bits, and the others check the result."""

import importlib.metadata

from PIL import Image

FOR_SCALES = "astronaut.png brick.png coffee.png coins.png ihc.png motorcycle_left.png retina.jpg rocket.jpg".split()
FOR_CHECKS = ["chelsea.png", "hubble_deep_field.jpg"]


def photographs(names: list[str]) -> list[Image.Image]:
    package = importlib.metadata.distribution("scikit-image")
    return [Image.open(str(package.locate_file(f"skimage/data/{name}"))).convert("RGB") for name in names]
