"""Nothing that imk writes replaces a file that it reads, or another file of a run."""

import os
import shutil

import pytest
from tools import SMALL, images_of, imk, refusal, write_manifest


@pytest.fixture(scope="module")
def project(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(corpus, folder / "photos")
    table = [(path.relative_to(folder / "photos"), path.parent.name) for path in images_of(folder / "photos")]
    write_manifest(folder / "labels.csv", ["path", "label"], table)
    shutil.copy(images_of(folder / "photos")[0], folder / "photos/class-0/first.jpg")
    shutil.copy(folder / "labels.csv", folder / "fold.test")
    os.link(folder / "labels.csv", folder / "same-file.csv")
    (folder / "shortcut").symlink_to("run")
    imk("run", "photos", "--labels", "fold.test", "-o", "run", *SMALL, "--folds", 2, cwd=folder)
    return folder


def contents_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".imk-lock"}


@pytest.mark.parametrize(
    "words, ranks",
    [
        ("predict run photos --labels labels.csv -o labels.csv", 2),
        ("predict run photos --labels labels.csv -o photos/../same-file.csv", 0),
        ("predict run labels.csv --image-root photos -o labels.csv", 0),
        ("predict run photos -o photos/class-0/first.jpg", 3),
        ("predict run photos -o shortcut/predictions.csv", 0),
        ("predict run photos -o run/sweep.csv", 0),
        ("predict run photos -o new.csv --explain run/figures", 0),
        ("export run -o run/model.h5", 2),
        ("export run -o run/fits/fold.h5", 0),
        ("export run -o photos/class-0/first.jpg", 0),
        ("export run --format libsvm -o fold", 0),
        ("run photos --labels run/suspects.csv -o run", 0),
        ("evaluate run --labels shortcut/predictions.csv", 2),
        ("extract photos -o run/checkpoints", 0),
        ("scaling run -o run/figures", 0),
        ("synth -o run/checkpoints", 0),
    ],
)
def test_a_command_that_would_is_refused(project, words, ranks):
    before = contents_of(project)
    assert "choose another name" in refusal(*words.split(), cwd=project, ranks=ranks)
    assert contents_of(project) == before


def test_other_names_in_a_run_folder_or_a_corpus_are_the_users(project):
    for _ in range(2):
        imk("predict", "run", "photos", "-o", "run/mine.csv", "--explain", "photos", cwd=project)
        imk("export", "run", "-o", "run/fold.h5", cwd=project)
    shutil.copy(project / "labels.csv", project / "run/labels.csv")
    imk("evaluate", "run", "--labels", "run/labels.csv", "--config", "run/config.toml", cwd=project)
    assert (project / "run/labels.csv").read_bytes() == (project / "labels.csv").read_bytes()
