"""Presets that fit the images' size."""

import json
import tomllib

import numpy as np
import pytest
from PIL import Image
from tools import images_of, imk, results, rows, scores, shared, tar_bytes, write_manifest

BRIEF = ["--folds", 2, "--centers", 32, "--no-model", "--no-report"]


def config(run):
    return tomllib.loads((run / "config.toml").read_text())


@pytest.mark.parametrize("preset, features", [("fast", "upright-jets"), ("accurate", "dense-jets,dense-sift")])
def test_small_images_get_dense_features_alike_on_any_ranks_and_from_a_tar(corpus, tmp_path, run, preset, features):
    assert f"--features {features}" in imk("run", corpus, "-o", run, "--preset", preset, *BRIEF).stderr
    assert (config(run)["image-size"], config(run)["features"], config(run)["centers"]) == ("small", features, 32)
    members = [(f"{image.parent.name}/{image.name}", image.read_bytes()) for image in reversed(images_of(corpus))]
    (tmp_path / "all.tar").write_bytes(tar_bytes(members))
    imk("run", tmp_path / "all.tar", "-o", tmp_path / "tar", "--preset", preset, *BRIEF, ranks=3)
    assert scores(run) == scores(tmp_path / "tar")
    planned = imk("plan", corpus, "--preset", preset, "--json")
    assert features in planned.stderr and json.loads(planned.stdout)["images"] == 96


def test_explicit_features_win_and_bring_the_usual_values(corpus, run):
    imk("extract", corpus, "-o", run, "--features", "jets2")
    assert (config(run)["features"], config(run)["neighbors"]) == ("jets2", 5)


def test_a_run_keeps_its_choice_when_large_images_join(own_corpus, tmp_path, run):
    imk("extract", own_corpus, "-o", run)
    imk("synth", "-o", tmp_path / "large", "--per-class", 60, "--size", "200x150")
    for image in images_of(tmp_path / "large"):
        image.rename(own_corpus / image.parent.name / f"large-{image.name}")
    for folder in (run, tmp_path / "new"):
        imk("extract", own_corpus, "-o", folder)
    assert (config(run)["features"], config(tmp_path / "new")["features"]) == ("upright-jets", "jets2")
    imk("cluster", run, "--preset", "accurate", *BRIEF)
    assert config(run)["features"] == "dense-jets,dense-sift"


def test_any_shape_has_points(corpus, tmp_path, run):
    files = images_of(corpus)[::6]
    for shape in ((1, 1), (2, 300), (9, 1), (40, 40)):
        files.append(tmp_path / f"{shape}.png")
        Image.fromarray(np.zeros(shape, "u1")).save(files[-1])
    sheet = write_manifest(tmp_path / "all.csv", ["path", "label"], [(file, i % 2) for i, file in enumerate(files)])
    imk("run", sheet, "-o", run, "--features", "dense-jets,upright-jets", *BRIEF)
    assert {row["status"] for row in rows(run / "images.csv")} == {"ok"}
    assert all(np.isfinite(float(score)) for _, score in scores(run))


def test_the_default_learns_satellite_tiles(tmp_path):
    arguments = [shared("corpora/eurosat.csv"), "--limit", 900, "--no-model", "--no-report"]
    imk("run", *arguments, "-o", tmp_path / "fitted")
    imk("run", *arguments, "-o", tmp_path / "corners", "--image-size", "large")
    assert results(tmp_path / "fitted")["accuracy"] > results(tmp_path / "corners")["accuracy"] + 0.05
