"""Probabilities and familiarity fit the model that gives them, however small its tuning sample was."""

import h5py
import numpy as np
import pytest
from tools import SMALL, blob_sets, imk, refusal, rows, write_sets

OPTIONS = [*SMALL, "--sigma", 0.7, "--cost", 3, "--tune-sample", 60, "--no-report"]
TRAIN, TEST = 5000, 2000


@pytest.fixture(scope="module")
def split_sets(tmp_path_factory):
    sets = write_sets(tmp_path_factory.mktemp("split") / "sets.h5", *blob_sets(TRAIN + TEST, classes=6, spread=1.2))
    with h5py.File(sets, "a") as file:
        file["split"] = ["train"] * TRAIN + ["test"] * TEST
    return sets


@pytest.mark.parametrize("options", [[], ["--solver", "nystrom", "--landmarks", 200], ["--balance"]])
def test_a_model_is_calibrated_at_its_own_size(split_sets, run, tmp_path, options):
    imk("run", split_sets, "-o", run, *OPTIONS, *options, ranks=2)
    imk("predict", run, split_sets, "-o", tmp_path / "new.csv")
    new, held_out = rows(tmp_path / "new.csv")[TRAIN:], rows(run / "predictions.csv")
    accuracy = np.mean([row["label"] == row["predicted"] for row in held_out])
    assert np.mean([float(row["probability"]) for row in new]) == pytest.approx(accuracy, abs=0.04)
    for share, within in ((0.05, 0.025), (0.5, 0.06)):  # three standard errors
        assert np.mean([float(row["familiarity"]) < share for row in new]) == pytest.approx(share, abs=within)


def test_the_model_depends_on_neither_the_job_nor_the_test_images(split_sets, tmp_path):
    sets, labels = blob_sets(TRAIN + TEST, classes=6, spread=1.2)
    fewer = write_sets(tmp_path / "fewer.h5", sets[: TRAIN + 10], labels[: TRAIN + 10])
    with h5py.File(fewer, "a") as file:
        file["split"] = ["train"] * TRAIN + ["test"] * 10
    imk("run", split_sets, "-o", tmp_path / "a", *OPTIONS, ranks=3)
    imk("extract", fewer, "-o", tmp_path / "b", *OPTIONS)
    imk("train", tmp_path / "b")
    assert (tmp_path / "a/model.h5").read_bytes() == (tmp_path / "b/model.h5").read_bytes()


def test_two_classes_refuse_to_reject(run, tmp_path):
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(40, classes=2))
    imk("run", sets, "-o", run, *SMALL, "--folds", 2, "--no-report")
    assert "third class" in refusal("predict", run, sets, "-o", tmp_path / "new.csv", "--reject", 0.05)
