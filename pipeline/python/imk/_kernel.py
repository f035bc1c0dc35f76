"""The kernel alone, as a scikit-learn transformer."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from . import _core
from ._inputs import joined_sets
from ._options import naming_keywords, settings_of


class IntermediateMatchingKernel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns sets of descriptors into rows of the Gram matrix, for `SVC(kernel="precomputed")`.

    A set is an array of (descriptors, dimensions), and sets may differ in size. The parameters are the program's
    options of those names, so `sigma` is a multiple of the typical distance between matched descriptors.
    """

    def __init__(
        self,
        centers: int = 256,
        *,
        neighbors: int = 5,
        sigma: float = 0.7,
        local_kernel: str = "gaussian",
        degree: int = 2,
        components: int | None = None,
        fuzzifier: float | None = None,
        cluster_sample: int | None = None,
        cluster_iterations: int | None = None,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.centers = centers
        self.neighbors = neighbors
        self.sigma = sigma
        self.local_kernel = local_kernel
        self.degree = degree
        self.components = components
        self.fuzzifier = fuzzifier
        self.cluster_sample = cluster_sample
        self.cluster_iterations = cluster_iterations
        self.seed = seed
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Iterable[ArrayLike], y: object = None) -> "IntermediateMatchingKernel":
        """Finds `centers_`, in the space of the normalized descriptors, and the absolute `sigma_`."""
        descriptors, offsets = joined_sets(X, "X")
        # Parameters that change later must not meet the old selections.
        settings = settings_of({name: getattr(self, name) for name in IntermediateMatchingKernel._get_param_names()})
        with naming_keywords():
            kernel = _core.SetKernel(settings, descriptors.shape[1])
            self._vocabulary, self._items, self.sigma_ = kernel.fit(descriptors, offsets)
        self._settings = settings
        self.centers_ = self._vocabulary[-1]
        self.n_features_in_: int = descriptors.shape[1]
        return self

    def transform(self, X: Iterable[ArrayLike]) -> NDArray[np.float32]:
        """These sets x the training sets."""
        check_is_fitted(self)
        descriptors, offsets = joined_sets(X, "X", self.n_features_in_)
        gram = np.zeros((len(offsets) - 1, len(self._items)), np.float32)
        settings = {**self._settings, **settings_of({"threads": self.threads or "auto"})}
        with naming_keywords():
            kernel = _core.SetKernel(settings, self.n_features_in_)
            kernel.add_gram(self._vocabulary, self._items, self.sigma_, descriptors, offsets, gram)
        return gram
