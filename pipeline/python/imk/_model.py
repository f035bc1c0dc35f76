"""A trained model in this process."""

import os
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._inputs import AnyImage, AnyPath, Input, as_image, as_path, as_set_input, each_image, each_of
from ._options import in_keywords, naming_keywords, settings_of

BATCH_BYTES = 2**29  # of arrays that are converted and held at one time
MOST_WITHOUT_POINTS = 0.1


@dataclass(frozen=True)
class Explanation:
    """For each class, `shares.sum(axis=0) + pooled + bias` is the decision value."""

    points: NDArray[np.float32]  # points x 2: across and down, as fractions of an image; NaN for a set
    shares: NDArray[np.float32]  # points x classes
    pooled: NDArray[np.float64]  # what has no place
    bias: NDArray[np.float64]
    # For each descriptor of a set or a bag:
    sources: NDArray[np.intp] | None = None  # its file's place in the bag
    rows: NDArray[np.intp] | None = None  # its row in that file
    coordinates: NDArray[np.float64] | None = None  # x and y, or NaN where the file has none


def layout_of(item: Input) -> NDArray[np.float64]:
    """The coordinates of a set's descriptors."""
    count, coordinates = _core.layout_of_set(item) if isinstance(item, bytes) else (len(item), [])
    return np.array(coordinates) if coordinates else np.full((count, 2), np.nan)


def explanation_of_sets(given: Input, order: list[int], explanation: Explanation) -> Explanation:
    """With the descriptors in the order of the files that were given."""
    layouts = [layout_of(item) for item in (given if isinstance(given, list) else [given])]
    as_described = np.concatenate([np.full(len(layouts[place]), place) for place in order or [0]])
    turns = np.argsort(as_described, kind="stable")
    return replace(
        explanation,
        points=np.full((len(turns), 2), np.nan, np.float32),
        shares=explanation.shares[turns],
        sources=as_described[turns],
        rows=np.concatenate([np.arange(len(layout)) for layout in layouts]),
        coordinates=np.concatenate(layouts),
    )


def batches(inputs: Iterator[tuple[str, Input]]) -> Iterator[dict[str, Input]]:
    batch, size = {}, 0
    for name, item in inputs:
        batch[name] = item
        size += item.nbytes if isinstance(item, np.ndarray) else len(item)
        if size > BATCH_BYTES:
            yield batch
            batch, size = {}, 0
    yield batch


class Model:
    """What `imk.load` returns. Its methods release the interpreter's lock, and are for any thread."""

    def __init__(self, source: Path | bytes, threads: int | None = None, device: str | None = None) -> None:
        self.threads, self.device = threads, device or "cpu"
        if isinstance(source, Path):
            self._native = _core.Model(os.fsencode(source), self.device)
            self._file_bytes = source.read_bytes()  # the file may be another model by the time of a pickle
        else:
            with tempfile.NamedTemporaryFile(prefix="imk-", suffix=".h5") as file:
                Path(file.name).write_bytes(source)
                self._native = _core.Model(os.fsencode(file.name), self.device)
            self._file_bytes = source
        self.classes_: NDArray[np.str_] = np.array(self._native.classes())

    def __reduce__(self) -> tuple[type["Model"], tuple[bytes, int | None, str]]:
        return Model, (self._file_bytes, self.threads, self.device)

    def __repr__(self) -> str:
        return f"<imk model of {len(self.classes_)} classes>"

    def decision_function(self, images: Iterable[AnyImage]) -> NDArray[np.float32]:
        """Images x classes."""
        return self._values(images, "images")

    def predict(self, images: Iterable[AnyImage]) -> NDArray[Any]:
        """A class name for each image; or for a model of several labels, images x classes of 0 and 1."""
        chosen = self._chosen(self._values(images, "images"))
        return self.classes_[chosen.argmax(axis=1)] if self._native.exclusive() else chosen

    def predict_proba(self, images: Iterable[AnyImage]) -> NDArray[np.float64]:
        """Images x classes."""
        return self._probabilities(self._values(images, "images"))

    def familiarity(self, images: Iterable[AnyImage]) -> NDArray[np.float64]:
        """For each image, the share of held-out images of the known classes that looked less familiar."""
        if not self._native.knows_familiarity():
            raise ValueError("this model is too old to hold held-out scores; write it again with 'imk train RUN'")
        return np.array(self._native.familiarity(self._values(images, "images")))

    def flagged(self, images: Iterable[AnyImage]) -> NDArray[np.bool_]:
        """For each image, whether it reaches the threshold for the positive classes."""
        if not self._native.has_threshold():
            raise ValueError("this model has no threshold; train it with the option positive")
        return np.array(self._native.flags(self._values(images, "images")), bool)

    def explain(self, image: AnyImage) -> Explanation:
        """The image's points, and each one's share of each class's decision value."""
        width = self._native.imported_dimension()
        given = as_set_input(image, "image", width) if width else as_image(image, "image")
        try:
            of_classes, order = self._native.explain(given)
        except ValueError as error:
            raise ValueError(f"image: {in_keywords(str(error))}") from None
        across, down, shares, pooled, bias = zip(*of_classes)
        points = np.array([across[0], down[0]], np.float32).T
        explanation = Explanation(points, np.array(shares, np.float32).T, np.array(pooled), np.array(bias))
        return explanation_of_sets(given, order, explanation) if width else explanation

    def _values(self, images: Any, name: str) -> NDArray[np.float32]:
        with naming_keywords():
            threads = _core.thread_count(settings_of({"threads": self.threads})) or _core.usual_threads()
        if width := self._native.imported_dimension():
            inputs: Iterator[tuple[str, Input]] = (
                (own, as_set_input(item, own, width)) for own, item in each_of(images, name)
            )
        else:
            inputs = each_image(images, name)
        parts, without_points, far_from_range = [], 0, 0
        unlike: Counter[str] = Counter()
        for batch in batches(inputs):
            values, problems, differences, blank, far = self._native.decide(list(batch.values()), threads)
            for (own, item), problem in zip(batch.items(), problems):
                if problem:
                    file = f", {os.fsdecode(item)}" if isinstance(item, bytes) else ""
                    raise ValueError(f"{own}{file}: {in_keywords(problem)}")
            parts.append(values)
            unlike.update(filter(None, differences))
            without_points += blank
            far_from_range += far
        values = np.concatenate(parts)
        if far_from_range:
            advice = "convert them to the units of its training images"
            warnings.warn(f"{far_from_range} of {name} lie far outside the model's range; {advice}", stacklevel=3)
        for difference, count in unlike.items():
            warnings.warn(f"{count} of {name} {difference}, so their labels are doubtful", stacklevel=3)
        if without_points > MOST_WITHOUT_POINTS * len(values):
            warnings.warn(f"no points were found in {without_points} of {name}; are they blank or tiny?", stacklevel=3)
        return values

    def _chosen(self, values: NDArray[np.float32]) -> NDArray[np.int64]:
        chosen = np.zeros(values.shape, np.int64)
        for row, labels in zip(chosen, self._native.labels(values)):
            row[labels] = 1
        return chosen

    def _probabilities(self, values: NDArray[np.float32]) -> NDArray[np.float64]:
        return np.array(self._native.probabilities(values)).reshape(values.shape)


def load(path: AnyPath, *, threads: int | None = None, device: str = "cpu") -> Model:
    """The model in a model.h5 or a run folder. By default it uses all cores, or OMP_NUM_THREADS."""
    file = as_path(path, "path")
    if file.is_dir():
        file /= "model.h5"
    if not file.exists():
        raise FileNotFoundError(f"there is no model {file}; 'imk train RUN' writes one")
    return Model(file, threads, device)
