"""imk.Classifier and imk.IntermediateMatchingKernel, as scikit-learn uses them."""

import enum
import os
import pickle

import imk
import numpy as np
import pytest
import tools
from slides import coordinates_of, planted_sets, write_slide
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted, validate_data
from tools import blob_sets, rows

SMALL = dict(image_size="large", centers=24, max_points=40, cluster_iterations=8)
Color = enum.Enum("Color", "RED GREEN")


@pytest.mark.parametrize("estimator", [imk.Classifier("accurate", centers=9), imk.IntermediateMatchingKernel(9)])
@pytest.mark.parametrize(
    "check",
    "estimator_cloneable estimator_repr no_attributes_set_in_init parameters_default_constructible set_params "
    "get_params_invariance do_not_raise_errors_in_init_or_set_params mixin_order valid_tag_types".split(),
)
def test_the_checks_that_need_no_data(estimator, check):
    getattr(estimator_checks, f"check_{check}")(type(estimator).__name__, estimator)


class OnRows(imk.IntermediateMatchingKernel):
    """Takes each row of a table for a set of one descriptor, so that scikit-learn's own data fits."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        return tags

    def fit(self, X, y=None):
        return super().fit(validate_data(self, X)[:, None], y)

    def transform(self, X):
        check_is_fitted(self)
        return super().transform(validate_data(self, X, reset=False)[:, None])


@estimator_checks.parametrize_with_checks([OnRows(centers=3)])
def test_the_kernel_passes_all_checks(estimator, check):
    check(estimator)


def test_the_kernel_is_the_papers_sum():
    sets, _ = blob_sets(430, dimension=5)  # more than one tile
    kernel = imk.IntermediateMatchingKernel(centers=7, neighbors=1, sigma=0.5).fit(sets)
    pooled = np.vstack(sets)
    normalized = [(points - pooled.mean(0)) / np.sqrt(pooled.var(0).sum()) for points in sets]
    nearest = np.array([x[((x[:, None] - kernel.centers_) ** 2).sum(2).argmin(0)] for x in normalized])
    squares = ((nearest[:, None] - nearest) ** 2).sum(3)
    assert kernel.sigma_ == pytest.approx(0.5 * np.sqrt(squares.mean()), rel=0.01)
    gram = kernel.transform(sets)
    np.testing.assert_allclose(gram, np.exp(-squares / (2 * kernel.sigma_**2)).mean(2), atol=1e-5)
    assert (clone(kernel).set_params(threads=3).fit(sets).transform(sets[::-7]) == gram[::-7]).all()


def test_the_kernel_in_a_search_over_ragged_sets():
    sets, labels = blob_sets(150, spread=0.7)
    pipeline = make_pipeline(imk.IntermediateMatchingKernel(centers=12), SVC(kernel="precomputed", C=10))
    search = GridSearchCV(pipeline, {"intermediatematchingkernel__sigma": [0.001, 0.7]}, cv=3, n_jobs=2)
    search.fit(sets[:90], labels[:90])
    assert search.best_params_ == {"intermediatematchingkernel__sigma": 0.7}
    assert pickle.loads(pickle.dumps(search)).score(sets[90:], labels[90:]) > 0.8


@pytest.mark.parametrize(
    "options, sets, error, words",
    [
        ({}, [], ValueError, "X holds no set"),
        ({}, np.ones((5, 3)), ValueError, r"X\[0\] has the shape \(3,\)"),
        ({}, [np.ones((2, 3)), np.ones((2, 4))], ValueError, r"X\[1\]"),
        ({}, [np.ones((2, 3)), np.ones((0, 3))], ValueError, r"X\[1\]"),
        ({}, [np.ones((2, 3)), np.full((2, 3), np.nan)], ValueError, r"X\[1\] holds NaN"),
        ({}, ["ab"], TypeError, r"X\[0\]"),
        ({"centers": 0}, [np.eye(3)], ValueError, "^centers"),
        ({"centers": 10**9}, [np.eye(3)], ValueError, "^centers"),
        ({"sigma": [1, 2]}, [np.eye(3)], ValueError, "^sigma"),
        ({"sigma": float("nan")}, [np.eye(3)], ValueError, "^sigma"),
        ({"neighbors": {}}, [np.eye(3)], TypeError, "^neighbors"),
    ],
)
def test_the_kernel_names_what_is_wrong(options, sets, error, words):
    with pytest.raises(error, match=words):
        imk.IntermediateMatchingKernel(**options).fit(sets)


def test_a_classifier_is_the_programs_model(reference, paths, pixels, labels, tmp_path):
    fitted = imk.Classifier(**SMALL, ranks=2, keep_paths=True).fit(paths, labels)
    assert (fitted.decision_function(pixels) == imk.load(reference).decision_function(paths)).all()
    pickle.loads(pickle.dumps(fitted)).save(tmp_path / "model.h5")
    tools.imk("predict", tmp_path / "model.h5", *paths, "-o", tmp_path / "out.csv", "--nearest", 1)
    assert [row["predicted"] for row in rows(tmp_path / "out.csv")] == list(fitted.predict(paths))
    assert {row["nearest_1"] for row in rows(tmp_path / "out.csv")} <= set(map(str, paths))


def test_a_classifier_with_views_knows_turned_images():
    random = np.random.default_rng(0)
    patterns = [random.permutation(16).reshape(4, 4).repeat(8, 0).repeat(8, 1) * 14 for _ in range(4)]
    labels = np.arange(24) % 4
    upright = np.array([patterns[label] + random.uniform(0, 40, (32, 32)) for label in labels], dtype="u1")
    turned = np.rot90(upright, axes=(1, 2))
    options = dict(features="upright-jets", centers=16, max_points=64, near_copies="ignore")
    assert imk.Classifier(**options).fit(upright, labels).score(turned, labels) < 0.7
    assert imk.Classifier(**options, views="turned").fit(upright, labels).score(turned, labels) == 1


def test_a_classifier_in_searches_and_pipelines(pixels, labels):
    pipeline = make_pipeline(FunctionTransformer(lambda images: images / 255), imk.Classifier(**SMALL))
    assert cross_val_score(pipeline, pixels, labels, cv=2, scoring="roc_auc_ovr").min() > 0.85
    search = GridSearchCV(imk.Classifier(**SMALL), {"sigma": [0.001, 0.7]}, cv=2, refit=False, n_jobs=2)
    assert search.fit(pixels, labels).best_params_ == {"sigma": 0.7}


@pytest.mark.parametrize("classes", [(9, 10), (False, True), ("a", "a "), tuple(Color), ((1, "x"), (2, "y")), (1, "1")])
def test_labels_of_any_type(pixels, classes):
    y = [classes[0]] * 24 + [classes[1]] * 24
    fitted = imk.Classifier(**SMALL).fit(pixels[:48], y)
    assert set(fitted.classes_) == set(classes) and fitted.score(pixels[:48], y) > 0.9
    predicted = list(fitted.predict(pixels))
    assert predicted == list(fitted.classes_[(fitted.decision_function(pixels) > 0).astype(int)])
    assert predicted == list(fitted.classes_[fitted.predict_proba(pixels).argmax(axis=1)])


def test_several_labels_groups_and_awkward_inputs(paths, pixels, tmp_path):
    odd = tmp_path / os.fsdecode(b"back\\slash \xe9.jpg")
    odd.write_bytes(paths[0].read_bytes())
    opaque = np.dstack([pixels[2], np.full(pixels.shape[1:3], 255, "u1")])
    images = [odd, pixels[1, ..., 0], opaque, *paths[3:-1], paths[-2]]
    y = np.array([[1, 0], [1, 1], [0, 1], [0, 0]]).repeat(24, axis=0)
    fitted = imk.Classifier(**SMALL).fit(images, y, groups=np.arange(96) // 2)
    assert fitted.predict(images).shape == fitted.predict_proba(images).shape == y.shape
    assert fitted.score(images, y) > 0.8


def test_a_classifier_names_what_is_wrong(paths, labels):
    for options, images, y, words in [
        ({}, paths, labels[1:], "X has 96 images, and y has 95"),
        ({}, paths, np.linspace(0, 1, 96), "continuous"),
        ({}, paths, [np.nan, *range(95)], "y holds NaN"),
        ({}, paths, [1] * 96, "y has 1 class"),
        ({}, np.ones((96, 64)), labels, r"X\[0\] has the shape"),
        ({}, [__file__, *paths[1:]], labels, "test_estimators.py"),
        ({"max_points": -1}, paths, labels, "^max_points"),
    ]:
        with pytest.raises(ValueError, match=words):
            imk.Classifier(**options).fit(images, y)
    with pytest.raises(TypeError, match="did you mean 'centers'"):
        imk.Classifier(centres=3)
    with pytest.raises(NotFittedError):
        imk.Classifier().predict(paths)


def test_the_classifier_takes_sets_and_says_which_patch_mattered(tmp_path):
    sets, labels, planted = planted_sets(50, patches=100)
    files = [write_slide(tmp_path / f"{number}.h5", values) for number, values in enumerate(sets)]
    classifier = imk.Classifier(inputs="sets", positive="tumor").fit(sets[:30] + files[30:40], labels[:40])
    assert classifier.score(sets[40:], labels[40:]) == 1 and clone(classifier).inputs == "sets"
    assert np.array_equal(classifier.predict_proba(files[40:]), classifier.predict_proba(sets[40:]))
    model = classifier.model_
    assert model.flagged(sets[40:])[1::2].sum() >= 4 and not model.flagged(sets[40:])[::2].any()

    why = model.explain(sets[41])
    assert why.shares[:, 1].argmax() == planted[41][0] and np.isnan(why.coordinates).all()
    total = why.shares.sum(axis=0) + why.pooled + why.bias
    assert total == pytest.approx(model.decision_function(sets[41:42])[0], abs=1e-4)
    for place, bag in enumerate(([files[41], files[42]], [files[42], files[41]])):
        why = model.explain(bag)
        best = why.shares[:, 1].argmax()
        assert (why.sources[best], why.rows[best]) == (place, planted[41][0])
        assert np.array_equal(why.coordinates[best], coordinates_of(100)[planted[41][0]])
    with pytest.raises(ValueError, match=r"X\[3\].*width is 39"):
        classifier.fit([*sets[:3], sets[3][:, 1:], *sets[4:]], labels)
