"""--whitening, against NumPy."""

import h5py
import numpy as np
import pytest
from tools import SMALL, images_of, imk, refusal, rows, write_manifest

OPTIONS = [*SMALL, "--features", "dense-sift", "--components", 12, "--neighbors", 1, "--no-report"]


def exported(corpus, run, *options):
    imk("extract", corpus, "-o", run, *OPTIONS, *options)
    imk("export", run, "-o", run / "fold.h5", ranks=2)
    with h5py.File(run / "fold.h5") as file:
        fold = {name: file[name][()] for name in file} | dict(file.attrs)
    return fold | {"sets": np.split(fold["descriptors"], fold["offsets"][1:-1])}


def squared_distances(a, b):
    return ((a[:, None] - b[None]) ** 2).sum(-1)


@pytest.mark.parametrize("strength", [0.5, 1])
def test_the_kernel_sees_whitened_selections_of_plain_descriptors(corpus, run, strength):
    fold = exported(corpus, run, "--whitening", strength)
    variances = np.vstack([points for points, train in zip(fold["sets"], fold["train"]) if train]).var(0)[:-2]
    gains = (variances / variances.mean() + 0.01) ** (-strength / 2)
    gains = np.append(gains / np.sqrt(variances @ gains**2), [1, 1])
    assert fold["gains"] == pytest.approx(gains, rel=1e-3) and gains.max() > 1.1

    selected = [points[squared_distances(fold["centers"], points).argmin(1)] * gains for points in fold["sets"]]
    terms = np.exp(-squared_distances(np.array(selected), np.array(selected)) / (2 * fold["sigma"] ** 2))
    assert fold["gram"] == pytest.approx(terms.mean(-1), abs=1e-3)


def test_the_matching_kernel_sees_whitened_descriptors(corpus, run):
    fold = exported(corpus, run, "--whitening", 1, "--kernel", "matching")
    first, second = (points * fold["gains"] for points in fold["sets"][:2])
    terms = np.exp(-squared_distances(first, second) / (2 * fold["sigma"] ** 2))
    assert fold["gram"][0, 1] == pytest.approx((terms.max(0).mean() + terms.max(1).mean()) / 2, abs=1e-4)


def test_the_model_whitens_as_its_run_did_on_any_ranks(corpus, tmp_path, run):
    table = [(image, image.parent.name, "train" if i % 2 else "test") for i, image in enumerate(images_of(corpus))]
    write_manifest(tmp_path / "split.csv", ["path", "label", "split"], table)
    arguments = ["run", tmp_path / "split.csv", *OPTIONS, "--whitening", 1, "--model-precision", 32]
    imk(*arguments, "-o", run)
    imk(*arguments, "-o", tmp_path / "three", ranks=3)
    assert (run / "model.h5").read_bytes() == (tmp_path / "three/model.h5").read_bytes()
    imk("predict", run, tmp_path / "split.csv", "-o", tmp_path / "out.csv")
    predicted = {row["path"]: float(row["score"]) for row in rows(tmp_path / "out.csv")}
    for row in rows(run / "predictions.csv"):
        assert predicted[row["path"]] == pytest.approx(float(row["score"]), abs=1e-3)


def test_a_strength_above_one_is_refused(corpus, run):
    assert "from 0 to 1" in refusal("run", corpus, "-o", run, "--whitening", 2)
