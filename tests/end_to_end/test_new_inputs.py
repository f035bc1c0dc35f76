"""imk predict knows what trained its model, and says when inputs are unlike that."""

import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from slides import write_slide
from tools import QUICK, SMALL, images_of, imk, write_manifest


def write_slides(folder, name, numbers, encoder="uni", scale=1):
    """Slide n is of patient n // 4."""
    for number in numbers:
        values = np.random.default_rng(number).normal(number // 4 % 2, size=(10, 8))
        with h5py.File(write_slide(folder / name / f"s{number}.h5", scale * values), "a") as file:
            file["features"].attrs["encoder"] = encoder
    table = [(f"P{number // 4}", f"s{number}", number // 4 % 2) for number in numbers]
    return [folder / name, "--labels", write_manifest(folder / f"{name}.csv", ["case_id", "slide_id", "label"], table)]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """A model of 16 patients' bags, each of the first two of their slides."""
    folder = tmp_path_factory.mktemp("cohort")
    slides = write_slides(folder, "train", [number for number in range(64) if number % 4 < 2])
    imk("run", *slides, "--bag-column", "case_id", "-o", folder / "run", "--centers", 4, "--no-report")
    return folder / "run"


def test_members_and_patients_are_looked_up_in_the_run_folder(cohort, tmp_path):
    slides = write_slides(tmp_path, "new", range(56, 80))
    text = imk("predict", cohort, *slides, "-o", tmp_path / "p.csv", ranks=2).stdout
    assert "4 of the 24 files that were scored trained the model, and 4 more share a group" in text
    assert "On the 16 unseen" in text and "cannot tell" not in text
    text = imk("predict", cohort, *slides, "--bag-column", "case_id", "-o", tmp_path / "p.csv").stdout
    assert "2 of the 6 files that were scored trained the model" in text

    text = imk("predict", shutil.copy(cohort / "model.h5", tmp_path), *slides, "-o", tmp_path / "p.csv").stdout
    assert "cannot tell" in text and "None of the files" not in text


def test_files_without_groups_may_be_of_training_patients(cohort, tmp_path):
    folder = write_slides(tmp_path, "new", [2, 3, 6, 7])[0]
    sheet = write_manifest(tmp_path / "plain.csv", ["path", "label"], [("s2", 0), ("s3", 0), ("s6", 1), ("s7", "one")])
    done = imk("predict", cohort, folder, "--labels", sheet, "-o", tmp_path / "p.csv")
    assert "Of files without a group, imk cannot tell" in done.stdout
    assert "1 images are not scored, since the model lacks their labels, such as 'one'" in done.stderr


@pytest.mark.parametrize(
    "change, words",
    [
        ({}, None),
        ({"encoder": "resnet"}, "name the encoder resnet, and the training sets uni"),
        ({"encoder": np.bytes_("resnet")}, "name the encoder resnet"),
        ({"scale": 255}, "far larger values"),
        ({"scale": 0.1}, "far smaller values"),
    ],
)
def test_sets_of_another_kind_are_named_by_predict_and_by_run(cohort, run, tmp_path, change, words):
    write_slides(tmp_path, "new", range(100, 124))
    write_slides(tmp_path, "new", [107], **change)
    slides = [tmp_path / "new", "--labels", write_slides(tmp_path, "sheet", range(100, 124))[2]]
    predicted = imk("predict", cohort, *slides, "-o", tmp_path / "p.csv", ranks=2).stderr
    trained = imk("extract", *slides, "-o", run, ranks=2).stderr
    assert all(("s107.h5" in log) == bool(words) for log in (predicted, trained)) and (words or "") in predicted


@pytest.fixture(scope="module")
def photos(corpus, tmp_path_factory):
    """A model of color photos, and of one gray stray."""
    folder = tmp_path_factory.mktemp("photos")
    stray = images_of(shutil.copytree(corpus, folder / "photos"))[0]
    Image.open(stray).convert("L").save(stray)
    assert "most images are color, and 1 are gray" in imk("run", folder / "photos", "-o", folder / "run", *SMALL).stderr
    return folder


@pytest.mark.parametrize(
    "change, words",
    [
        (lambda image: image.resize((64, 52)), None),
        (lambda image: image.convert("L").convert("RGB"), "are gray, and the training images color"),
        (lambda image: image.resize((24, 20)), "are far smaller than the training images"),
    ],
)
def test_images_of_another_kind_are_named(photos, run, tmp_path, change, words):
    for path in images_of(shutil.copytree(photos / "photos", tmp_path / "new"))[::3]:
        change(Image.open(path)).save(path)
    log = imk("predict", photos / "run", tmp_path / "new", "-o", tmp_path / "p.csv").stderr
    assert ("unlike" in log) == bool(words) and (words or "") in log
    log = imk("extract", tmp_path / "new", "-o", run, *QUICK).stderr
    assert ("far smaller or larger than the others" in log) == ("smaller" in (words or ""))
