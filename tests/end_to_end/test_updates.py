"""imk train --from: new images, corrected labels and new classes."""

import shutil
import signal

import h5py
import numpy as np
import pytest
from interruptions import traced
from tools import SMALL, blob_sets, images_of, imk, refusal, results, rows, tar_bytes, write_manifest, write_sets

OPTIONS = [*SMALL, "--folds", 2, "--no-report"]


class Growing:
    """Sets of 8 classes, of which a run has seen the first 2,000."""

    def __init__(self, folder, *options):
        self.folder, self.model = folder, folder / "first/model.h5"
        self.sets, self.labels = blob_sets(4000, classes=8, dimension=6, spread=0.7)
        imk("run", self.written("old", range(2000)), "-o", folder / "first", *OPTIONS, *options)
        self.held_out = self.written("held-out", range(3000, 4000))

    def written(self, name, chosen, labels=None):
        labels = self.labels if labels is None else labels
        return write_sets(self.folder / f"{name}.h5", [self.sets[i] for i in chosen], labels[list(chosen)])

    def update(self, run, corpus, *options, **job):
        imk("extract", corpus, "-o", run, *OPTIONS, *options)
        return imk("train", run, "--from", self.model, **job).stderr

    def predictions(self, model):
        imk("predict", model, self.held_out, "-o", self.folder / "out.csv")
        table = rows(self.folder / "out.csv")
        return np.array([row["predicted"] for row in table]), np.array([float(row["score"]) for row in table])


@pytest.fixture(scope="module")
def growing(tmp_path_factory):
    return Growing(tmp_path_factory.mktemp("growing"))


def centers_of(model):
    with h5py.File(model) as file:
        return file["parts/0/vocabularies/0/centers"][()].tobytes()


@pytest.mark.parametrize("chosen", [range(2100), range(100, 2100)])
def test_a_warm_start_gives_libsvms_solution_on_any_ranks(growing, tmp_path, chosen):
    corpus = growing.written("more", chosen)
    assert "100 training images are new" in growing.update(tmp_path / "one", corpus, "--solver", "distributed")
    growing.update(tmp_path / "three", corpus, "--solver", "distributed", ranks=3)
    assert (tmp_path / "one/model.h5").read_bytes() == (tmp_path / "three/model.h5").read_bytes()
    assert centers_of(tmp_path / "one/model.h5") == centers_of(growing.model)

    growing.update(tmp_path / "libsvm", corpus)  # whose own tolerance, and a model's 8 bits, leave a small difference
    before, updated = (growing.predictions(model) for model in (growing.model, tmp_path / "one"))
    assert updated[1] == pytest.approx(growing.predictions(tmp_path / "libsvm")[1], abs=0.04)
    assert np.abs(updated[1] - before[1]).mean() > 0.01


def test_an_unchanged_corpus_gives_the_same_predictions(growing, run):
    growing.update(run, growing.written("reversed", range(1999, -1, -1)))
    assert growing.predictions(run)[1] == pytest.approx(growing.predictions(growing.model)[1], abs=1e-4)


def test_a_corrected_label_takes_its_image_along(growing, tmp_path, run):
    imk("predict", growing.model, growing.folder / "old.h5", "-o", tmp_path / "before.csv")
    doubtful = np.argsort([float(row["score"]) for row in rows(tmp_path / "before.csv")])[:20]
    labels = growing.labels.copy()
    labels[doubtful] = (labels[doubtful] + 1) % 8
    corpus = growing.written("corrected", range(2000), labels)
    assert "20 training images are new or relabelled" in growing.update(run, corpus)
    imk("predict", run, corpus, "-o", tmp_path / "after.csv")
    before, after = ([int(row["predicted"]) for row in rows(tmp_path / name)] for name in ("before.csv", "after.csv"))
    assert sum(after[i] == labels[i] for i in doubtful) >= 5 + sum(before[i] == labels[i] for i in doubtful)


@pytest.mark.parametrize(
    "options", ["", "--solver distributed", "--solver nystrom", "--kernel matching", "--preset paper", "--balance"]
)
def test_a_new_class_is_learned_in_the_same_folder(corpus, tmp_path, run, options):
    def write_tar(name, images):
        members = [(f"{image.parent.name}/{image.name}", image.read_bytes()) for image in images]
        (tmp_path / "shards" / name).write_bytes(tar_bytes(members))

    (tmp_path / "shards").mkdir()
    write_tar("first.tar", images_of(corpus)[24:])
    imk("run", tmp_path / "shards", "-o", run, *OPTIONS, *options.split())
    write_tar("second.tar", images_of(corpus)[:24])
    imk("train", run, "--from", run / "model.h5", ranks=2)
    imk("predict", run, corpus, "-o", tmp_path / "out.csv")
    right = [row["predicted"] in row["path"] for row in rows(tmp_path / "out.csv")]
    assert np.mean(right[:24]) > 0.7 and np.mean(right[24:]) > 0.7
    assert "earlier" in imk("status", run).stdout  # the results do not know the new class


def test_the_test_split_stays_out_of_an_update(corpus, tmp_path, run):
    table = [(image, image.parent.name, "train" if i % 3 else "test") for i, image in enumerate(images_of(corpus))]
    sheet = write_manifest(tmp_path / "all.csv", ["path", "label", "split"], table[6:])
    imk("run", sheet, "-o", run, *OPTIONS)
    write_manifest(sheet, ["path", "label", "split"], table)
    assert "4 training images are new" in imk("train", run, "--from", run).stderr
    imk("predict", run, corpus, "-o", tmp_path / "out.csv", "--nearest", 96)
    support = {path for name, path in rows(tmp_path / "out.csv")[0].items() if name.startswith("nearest") and path}
    assert support and support <= {str(image) for image, _, split in table if split == "train"}
    assert results(run)["images"] == 90


def test_a_killed_update_resumes_with_the_same_bytes(growing, tmp_path, run):
    imk("extract", growing.written("more", range(2100)), "-o", run, *OPTIONS, "--solver", "distributed")
    twin = shutil.copytree(run, tmp_path / "twin")
    arguments = ["--from", growing.model, "--threads", 1, "--checkpoint-seconds", 0]
    unbroken = traced("train", twin, *arguments)
    traced("train", run, *arguments, stop=(len(unbroken) - 4, signal.SIGKILL))
    assert not (run / "model.h5").exists()
    assert len(traced("train", run, *arguments)) < len(unbroken)
    assert (run / "model.h5").read_bytes() == (twin / "model.h5").read_bytes()


def test_a_model_that_does_not_fit_is_refused(corpus, reference, growing, run):
    imk("run", corpus, "-o", run, *OPTIONS, "--features", "patches")
    model = (run / "model.h5").read_bytes()
    assert "--features jets2" in refusal("train", run, "--from", reference)
    assert "descriptors of 6 dimensions" in refusal("train", run, "--from", growing.model, "--drop-classes")
    assert "--centers cannot be changed" in refusal("train", run, "--from", run, "--centers", 9)
    assert "gone.h5" in refusal("train", run, "--from", run / "gone.h5")
    assert (run / "model.h5").read_bytes() == model
