"""imk.open gives what the program writes."""

import numpy as np
import pytest
from archives import filled_in, names_in, picked
from tools import imk as program
from tools import rows, write_manifest

import imk


def test_tables_are_those_of_the_program(project, tmp_path, capsys):
    opened = imk.open(project, ranks=2)
    program("predict", project, "-o", tmp_path / "all.csv", "--probabilities")
    labels = opened.predict(probabilities=True)
    assert [(row["path"], row["predicted"], row["p_class-1"]) for row in labels] == [
        (row["path"], row["predicted"], float(row["p_class-1"])) for row in rows(tmp_path / "all.csv")
    ]
    for keywords, words in (
        ({}, []),
        ({"class_": "class-2"}, ["--class", "class-2"]),
        ({"like": labels["path"][:2]}, ["--like", *labels["path"][:2]]),
        ({"random": True, "seed": 3}, ["--random", "--seed", 3]),
    ):
        picks = opened.pick(50, tmp_path / "audit.csv", **keywords)
        assert list(picks["path"]) == picked(project, tmp_path / "theirs.csv", "-n", 50, *words)
    assert (tmp_path / "audit.html").exists() and np.isnan(opened.count()["estimate"]).all()
    assert "uncorrected" in capsys.readouterr().err
    counts = opened.count(tmp_path / "counts.csv", report_by="folder", audit=filled_in(tmp_path / "audit.csv"))
    assert counts["counted"].sum() == 240 and counts["estimate"].sum() == pytest.approx(240, abs=0.05)
    assert (tmp_path / "counts.svg").exists()


def test_vectors_lie_in_the_order_of_the_labels(project, tmp_path):
    opened = imk.open(project, quiet=True)
    vectors, paths = opened.vectors(), opened.predict()["path"]
    assert vectors.dtype == np.float32 and len(vectors) == 240
    mapped = opened.vectors(tmp_path / "vectors.npy")
    assert isinstance(mapped, np.memmap) and np.array_equal(mapped, vectors)
    directions = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    cosines = directions @ directions[0] / np.linalg.norm(directions, axis=1)
    similar = opened.pick(5, like=paths[0])["path"]
    assert set(similar) <= set(paths[np.argsort(-cosines)[:12]])


def test_names_like_formulas_come_back_as_they_were(images, tmp_path):
    table = [(name, ["-1", "=a"][number % 2]) for number, name in enumerate(names_in(images)[::10])]
    sheet = write_manifest(tmp_path / "labels.csv", ["path", "label"], table)
    imk.run(images, tmp_path / "run", labels=sheet, with_unlabelled=True, centers=8, no_report=True, quiet=True)
    assert list(imk.open(tmp_path / "run", quiet=True).count()["class"]) == ["-1", "=a"]


def test_refusals_are_value_errors(images, tmp_path):
    with pytest.raises(ValueError, match="is not an imk run folder"):
        imk.open(tmp_path)
    project = imk.extract(images, tmp_path / "run", with_unlabelled=True, class_level="none", quiet=True)
    with pytest.raises(ValueError, match="has no model yet"):
        project.predict()
    assert np.isnan(project.pick(3)["probability"]).all()
