"""Labels of any type, as the class names that the program takes."""

import re
import unicodedata
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from . import _core

LONGEST_NAME = 200
NUMBER = re.compile(r"-?(\d*\.?\d*(e[-+]?\d+)?|inf(inity)?|nan)", re.IGNORECASE)


def as_array(y: Any) -> NDArray[Any]:
    """One label for each image, or a table of 0 and 1. Tuples and mixed types stay the objects that they are."""
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    if hasattr(y, "toarray"):
        y = y.toarray()
    if isinstance(y, (list, tuple)):
        kinds = {isinstance(label, str) for label in y}
        if len(kinds) > 1 or any(isinstance(label, tuple) for label in y):
            return np.fromiter(y, object, len(y))
    try:
        array = np.asarray(y)
    except ValueError:
        raise ValueError("y has rows of different lengths; give several labels as a table of 0 and 1") from None
    if array.ndim == 2 and array.shape[1] > 1 and np.isin(array, (0, 1)).all():
        return array
    flat: NDArray[Any] = column_or_1d(array, warn=True)
    return flat


def is_plain(name: str) -> bool:
    """Whether a manifest keeps it as it is."""
    tidy = unicodedata.normalize("NFC", name.strip())
    return 0 < len(name) <= LONGEST_NAME and name == tidy and name.isprintable() and not name.startswith("'")


def stay_apart(names: list[str]) -> bool:
    """Whether a manifest takes each for a class of its own: not for a missing label, nor 7.0 for 7."""
    if any(_core.is_word_for_missing(name) or not is_plain(name) for name in names):
        return False
    if "None" in names and all(name == "None" or NUMBER.fullmatch(name) for name in names):
        return False
    return len({re.sub(r"(?<=\d)\.0*$", "", name) for name in names}) == len(names)


class Targets:
    """The `classes`, their `names` for the program, and the label cell of each image."""

    def __init__(self, y: Any) -> None:
        array = as_array(y)
        self.several = array.ndim == 2
        if self.several:
            if not array.any(axis=0).all():
                raise ValueError(f"y has no image with the label in column {array.any(axis=0).argmin()}")
            self.classes: NDArray[Any] = np.arange(array.shape[1])
            self.names = [str(column) for column in self.classes]
            self.cells = ["|".join(map(str, np.flatnonzero(row))) or "|" for row in array]
            return
        if any(label is None or label != label for label in array):
            raise ValueError("y holds NaN or None; leave out the images without a label")
        if array.dtype.kind == "f":
            check_classification_targets(array)
        try:
            distinct = sorted(set(array))
        except TypeError:
            distinct = sorted(set(array), key=repr)
        if len(distinct) < 2:
            raise ValueError(f"y has {len(distinct)} class, and needs at least two")
        self.classes = np.fromiter(distinct, array.dtype, len(distinct))
        self.names = [str(label) for label in distinct]
        if not stay_apart(self.names):
            self.names = [f"class-{number}" for number in range(len(distinct))]
        name_of = dict(zip(distinct, self.names))
        self.cells = [name_of[label] for label in array]

    def names_of(self, labels: Any, option: str) -> list[str]:
        """Of one class, or of a list of them."""
        name_of = dict(zip(self.classes, self.names))
        wanted = list(labels) if isinstance(labels, (list, set, np.ndarray)) else [labels]
        for label in wanted:
            if label not in name_of:
                raise ValueError(f"{option} has {label!r}, which is no class of y")
        return [name_of[label] for label in wanted]
