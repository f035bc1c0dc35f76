"""The whole pipeline as a scikit-learn estimator."""

import csv
import inspect
import os
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ._inputs import AnyImage, AnyPath, Input, as_path, as_set_input, each_image, each_of
from ._job import run_program
from ._model import Model
from ._options import ABOUT_THE_CORPUS, ALL, in_keywords, require_known
from ._targets import Targets, as_array, is_plain

NOT_FOR_A_FIT = {*ABOUT_THE_CORPUS, "preset", "checkpoint_seconds", "no_model", "no_report"} - {"near_copies"}
OPTIONS = sorted(set(ALL) - NOT_FOR_A_FIT)


def as_listed(file: bytes, spare: Path) -> str:
    """A path that a manifest can hold. `spare` becomes a link if its own will not do."""
    path = os.fsdecode(file)
    if is_plain(path) and "\\" not in path:
        return path
    spare.symlink_to(path)
    return spare.name


def image_file(image: Input, spare: Path) -> str:
    if isinstance(image, bytes):
        return as_listed(image, spare)
    if isinstance(image, bytearray):
        spare = spare.with_suffix(".png")
        spare.write_bytes(image)
        return spare.name
    pixels = np.asarray(image)
    if pixels.shape[2] == 1:
        tifffile.imwrite(spare, pixels[..., 0], photometric="minisblack")
    elif pixels.shape[2] in (3, 4):
        tifffile.imwrite(spare, pixels, photometric="rgb", extrasamples=["unspecified"] * (pixels.shape[2] - 3))
    else:
        tifffile.imwrite(spare, pixels, photometric="minisblack", planarconfig="contig")
    return spare.name


def set_file(item: Any, name: str, spare: Path) -> str:
    given = as_set_input(item, name)
    if isinstance(given, list):
        raise TypeError(f"{name} is a bag; join its sets into one array, or train with imk.run and bag_column")
    if isinstance(given, bytes):
        return as_listed(given, spare)
    np.save(spare, np.asarray(given)[..., 0])
    return spare.name


def files_of(items: Any, inputs: str, folder: Path) -> list[str]:
    if inputs == "sets":
        return [set_file(item, name, folder / f"{name}.npy") for name, item in each_of(items, "X")]
    if inputs != "images":
        raise ValueError(f"inputs must be 'images' or 'sets', not {inputs!r}")
    return [image_file(image, folder / f"{name}.tif") for name, image in each_image(items, "X")]


def write_corpus(folder: Path, files: list[str], targets: Targets, groups: Any) -> Path:
    columns = {"path": files, "label": targets.cells}
    if groups is not None:
        numbers: dict[object, int] = {}
        columns["group"] = [str(numbers.setdefault(group, len(numbers))) for _, group in each_of(groups, "groups")]
    for name, column in zip(("X", "y", "groups"), columns.values()):
        if len(column) != len(columns["path"]):
            raise ValueError(f"X has {len(columns['path'])} images, and {name} has {len(column)} values")
    with open(folder / "images.csv", "w", newline="", encoding="utf-8") as text:
        csv.writer(text, quoting=csv.QUOTE_ALL).writerows([list(columns), *zip(*columns.values())])
    return folder / "images.csv"


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classifies images: paths, Pillow images or arrays. With `inputs="sets"`, it takes 2-D arrays or their files.

    Its parameters are the program's options, as `centers=512` for `--centers 512`, and None leaves one to the preset.
    `fit` starts the program on `ranks` ranks. `model_` is then what `imk.load` would return.
    """

    def __init__(self, preset: str | None = None, *, ranks: int = 1, inputs: str = "images", **options: object) -> None:
        require_known(options, OPTIONS)
        self.preset, self.ranks, self.inputs = preset, ranks, inputs
        for name in OPTIONS:
            setattr(self, name, options.get(name))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array, tags.input_tags.string = False, True, True
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Iterable[AnyImage], y: Any, groups: Any = None) -> "Classifier":
        """`y` may be a table of 0 and 1, for several labels. Images of one group stay in one inner fold."""
        targets, log = Targets(y), list[str]()
        options = {name: getattr(self, name) for name in ("preset", *OPTIONS)}
        options.update(multi_label=targets.several, max_skipped=0, folds=2)
        if options["positive"] is not None:
            options["positive"] = targets.names_of(options["positive"], "positive")
        with tempfile.TemporaryDirectory(prefix="imk-") as name:
            folder = Path(name)
            corpus, run = write_corpus(folder, files_of(X, self.inputs, folder), targets, groups), folder / "run"
            try:
                run_program(["extract", corpus, "-o", run], options, self.ranks, log.append)
                run_program(["train", run], {}, self.ranks, log.append)
            except ValueError as error:
                raise ValueError(str(error).replace(f"; {run}/images.csv lists them all", "")) from None
            model = (run / "model.h5").read_bytes()
        for warning in dict.fromkeys(line.partition("] warning: ")[2].strip() for line in log):
            if warning:
                warnings.warn(in_keywords(warning), stacklevel=2)
        self.model_ = Model(model, options["threads"], options["device"])
        self.classes_ = targets.classes
        places = {name: place for place, name in enumerate(self.model_.classes_)}
        self._columns = [places[name] for name in targets.names]
        self._several = targets.several
        return self

    def _values(self, X: Iterable[AnyImage]) -> NDArray[np.float32]:
        check_is_fitted(self)
        return self.model_._values(X, "X")

    def decision_function(self, X: Iterable[AnyImage]) -> NDArray[np.float32]:
        """Images x classes; or with two classes, one value for each image, which is positive for the second."""
        values = self._values(X)[:, self._columns]
        return (values[:, 1] - values[:, 0]) / 2 if len(self.classes_) == 2 and not self._several else values

    def predict_proba(self, X: Iterable[AnyImage]) -> NDArray[np.float64]:
        values = self._values(X)
        return self.model_._probabilities(values)[:, self._columns]

    def predict(self, X: Iterable[AnyImage]) -> NDArray[Any]:
        values = self._values(X)
        chosen = self.model_._chosen(values)[:, self._columns]
        return chosen if self._several else self.classes_[chosen.argmax(axis=1)]

    def score(self, X: Iterable[AnyImage], y: Any, sample_weight: Any = None) -> float:
        """The accuracy, also for labels that scikit-learn's metrics do not take."""
        predicted, labels = self.predict(X), as_array(y)
        if predicted.shape != labels.shape:
            raise ValueError(f"y has the shape {labels.shape}, and the predictions {predicted.shape}")
        return float(np.average((predicted == labels).reshape(len(labels), -1).all(axis=1), weights=sample_weight))

    def save(self, path: AnyPath) -> None:
        """Writes a model.h5, for `imk predict` and `imk.load`."""
        check_is_fitted(self)
        file = as_path(path, "path")
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=".imk-") as folder:
            whole = Path(folder) / file.name
            whole.write_bytes(self.model_._file_bytes)
            whole.replace(file)


def signature_with_options() -> inspect.Signature:
    *named, _ = inspect.signature(Classifier.__init__).parameters.values()
    options = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in OPTIONS]
    return inspect.Signature([*named, *options])


# scikit-learn finds an estimator's parameters in this signature.
Classifier.__init__.__signature__ = signature_with_options()  # type: ignore[attr-defined]
