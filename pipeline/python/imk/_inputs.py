"""Checking what the caller passed, and bringing it to the few forms that the native code takes."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageOps

AnyPath = Union[str, "os.PathLike[str]"]
AnyImage = Union[AnyPath, Image.Image, ArrayLike]
# A path, a PNG file's contents, contiguous rows x columns x bands, or the paths of a bag.
Input = Union[bytes, bytearray, NDArray[Any], list[bytes]]

MOST_BANDS = 512  # OpenCV's limit
MOST_PIXELS = 2**31 - 1
ALPHA_MODES = ("RGBA", "RGBa", "LA", "La", "PA", "P")


def as_path(path: object, name: str) -> Path:
    if not isinstance(path, (str, os.PathLike)):
        raise TypeError(f"{name} must be a path, not {type(path).__name__}")
    return Path(path).absolute()


def each_of(items: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each item with its own name, as X[3]."""
    single = isinstance(items, (str, bytes, os.PathLike, Image.Image))
    table = isinstance(items, Mapping) or hasattr(items, "columns") or hasattr(items, "toarray")
    if single or table or not isinstance(items, Iterable):
        hint = "; put a single one in a list" if single else ", such as a list or a dense array"
        raise TypeError(f"{name} must be a sequence, not {type(items).__name__}{hint}")
    return ((f"{name}[{place}]", item) for place, item in enumerate(items))


def one_or_each_of(paths: Any, name: str) -> Iterable[tuple[str, Any]]:
    return [(name, paths)] if isinstance(paths, (str, os.PathLike)) else each_of(paths, name)


def as_paths(paths: Any, name: str) -> list[Path]:
    """One path, or several."""
    return [as_path(path, own) for own, path in one_or_each_of(paths, name)]


def each_image(images: Any, name: str) -> Iterator[tuple[str, Input]]:
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if len(shape) == 3 and shape[2] in (3, 4):
        raise ValueError(f"{name} has the shape {tuple(shape)} of one color image; put it in a list")
    return ((own, as_image(image, own)) for own, image in each_of(images, name))


def numbers_in(values: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"{name} is not a regular array: {error}") from None
    if array.dtype.kind not in "buif":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype if array.ndim else type(values).__name__}")
    return array


def finite_floats(array: NDArray[Any], name: str) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        floats = np.ascontiguousarray(array, np.float32)
    if not np.isfinite(floats).all():
        raise ValueError(f"{name} holds NaN or infinity, or a value too large for single precision")
    return floats


def is_transparent(image: Image.Image) -> bool:
    has_alpha = image.mode in ALPHA_MODES or "transparency" in image.info
    return has_alpha and not is_deep(image) and bool(np.asarray(with_alpha(image))[..., 3].min() < 255)


def is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


def with_alpha(image: Image.Image) -> Image.Image:
    return (image.convert("LA") if image.mode == "La" else image).convert("RGBA")


def as_png(image: Image.Image) -> bytearray:
    """So that the model's own rule for transparency applies."""
    file = io.BytesIO()
    with_alpha(image).save(file, "PNG", compress_level=0)
    return bytearray(file.getvalue())


def pixels_of(image: Image.Image) -> NDArray[Any]:
    if image.mode in ("L", "RGB") or is_deep(image):
        return np.asarray(image)
    return np.asarray(with_alpha(image))[..., :3]


def is_path(item: object) -> bool:
    return isinstance(item, (str, os.PathLike))


def existing_file(path: AnyPath, name: str) -> bytes:
    if not os.path.exists(path):
        raise FileNotFoundError(f"{name}: there is no file {os.fspath(path)!r}")
    return os.fsencode(as_path(path, name))


def as_image(image: Any, name: str) -> Input:
    if is_path(image):
        return existing_file(image, name)
    if isinstance(image, Image.Image):
        image = ImageOps.exif_transpose(image) or image
        if image.width * image.height > 0 and is_transparent(image):
            return as_png(image)
    pixels = pixels_of(image) if isinstance(image, Image.Image) else numbers_in(image, name)
    if pixels.ndim not in (2, 3) or pixels.size == 0:
        raise ValueError(f"{name} has the shape {pixels.shape}; an image is (height, width) or (height, width, bands)")
    height, width, bands = np.atleast_3d(pixels).shape
    if bands > MOST_BANDS or (height in (1, 3) and bands > 4):
        raise ValueError(
            f"{name} has the shape {pixels.shape}; bands come last, as np.moveaxis(image, 0, -1) puts them"
        )
    if pixels.size > MOST_PIXELS:
        raise ValueError(f"{name} has more than {MOST_PIXELS} values; shrink it")
    pixels = pixels.reshape(height, width, bands)
    if pixels.dtype.kind == "b":
        return np.ascontiguousarray(np.where(pixels, np.uint8(255), np.uint8(0)))
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize <= 2:
        return np.require(pixels, pixels.dtype.newbyteorder("="), ["C", "A"])
    return finite_floats(pixels, name)


def as_set(descriptors: Any, name: str, dimension: int = 0) -> NDArray[Any]:
    """Of that dimension, or of any for 0. Its values are not looked at."""
    array = numbers_in(descriptors, name)
    if array.ndim != 2 or array.size == 0 or dimension not in (0, array.shape[1]):
        wanted = f"(descriptors, {dimension or 'dimensions'})"
        raise ValueError(f"{name} has the shape {array.shape}; a set is {wanted}, and not empty")
    return array


def as_set_input(item: Any, name: str, dimension: int = 0) -> Input:
    """An array, a set's file, or a list of such files as a bag."""
    if is_path(item):
        return existing_file(item, name)
    if isinstance(item, (list, tuple)) and item and all(map(is_path, item)):
        return [existing_file(path, own) for own, path in each_of(item, name)]
    return finite_floats(as_set(item, name, dimension), name)[..., None]


def joined_sets(sets: Any, name: str, dimension: int = 0) -> tuple[NDArray[np.float32], list[int]]:
    """All descriptors, and where each set's start and the last one's end."""
    arrays, offsets = [], [0]
    for own, descriptors in each_of(sets, name):
        arrays.append(as_set(descriptors, own, dimension))
        offsets.append(offsets[-1] + len(arrays[-1]))
        dimension = arrays[-1].shape[1]
    if not arrays:
        raise ValueError(f"{name} holds no set")
    try:
        return finite_floats(np.concatenate(arrays), name), offsets
    except ValueError:
        for own, array in each_of(arrays, name):  # to name the set
            finite_floats(array, own)
        raise
