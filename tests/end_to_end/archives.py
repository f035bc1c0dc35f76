"""A small archive without labels, and the sheets that a person would fill in for it."""

import shutil

import pytest
from tools import SMALL, images_of, imk, rows, write_manifest

ARCHIVE = [*SMALL, "--with-unlabelled", "--class-level", "none", "--no-report"]


def truth(path):
    """The class is in the file's name."""
    return path.rpartition("/")[2].partition("@")[0]


def filled_in(sheet, to=None):
    table = [(row["path"], truth(row["path"]), row["proposed"], row["probability"]) for row in rows(sheet)]
    return write_manifest(to or sheet, ["path", "label", "proposed", "probability"], table)


def sheet_of(path, names):
    return write_manifest(path, ["path", "label"], [(name, truth(name)) for name in names])


def picked(folder, sheet, *options, **job):
    imk("pick", folder, "-o", sheet, *options, **job)
    return [row["path"] for row in rows(sheet)]


def draw_archive(folder, per_class=60, seed=0):
    """4 classes, in the folders may and june."""
    imk("synth", "-o", folder / "drawn", "--classes", 4, "--per-class", per_class, "--size", "80x64", "--seed", seed)
    for number, image in enumerate(images_of(folder / "drawn")):
        month = folder / "images" / ("may", "june")[number % 2]
        month.mkdir(parents=True, exist_ok=True)
        image.rename(month / f"{image.parent.name}@{number}.jpg")
    return folder / "images"


def names_in(images):
    return [str(path.relative_to(images)) for path in images_of(images)]


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Read only."""
    return draw_archive(tmp_path_factory.mktemp("archive"))


@pytest.fixture(scope="session")
def trained(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    labels = sheet_of(folder / "labels.csv", names_in(images)[::5])
    imk("run", images, "-o", folder / "project", "--labels", labels, *ARCHIVE)
    return folder


@pytest.fixture
def project(trained, tmp_path):
    """A copy of a folder with all images, and a model of every fifth."""
    return shutil.copytree(trained / "project", tmp_path / "project")
