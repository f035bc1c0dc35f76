"""An input is never known by its name alone, and names go nowhere that they should not."""

import json
import shutil

import h5py
import pytest
from tools import QUICK, SMALL, blob_sets, images_of, imk, results, rows, write_sets


def test_sets_of_one_name_keep_their_own_rows(run, tmp_path):
    named, numbered = (write_sets(tmp_path / name, *blob_sets(96, spread=2)) for name in ("named.h5", "numbered.h5"))
    with h5py.File(named, "a") as file:
        file["paths"] = ["patient"] * 96
    imk("run", named, "-o", run, *SMALL, "--no-report")
    for sets in (named, numbered):
        imk("predict", run, sets, "-o", sets.with_suffix(".csv"))
    ours, theirs = ([row["score"] for row in rows(sets.with_suffix(".csv"))] for sets in (named, numbered))
    assert ours == theirs and len(set(ours)) > 48

    imk("run", numbered, "-o", tmp_path / "other", *QUICK)
    comparison = json.loads(imk("compare", run, tmp_path / "other", "--json").stdout)
    assert (comparison["images"], comparison["groups"], comparison["p_value"]) == (96, 96, 1)
    assert comparison["accuracies"] == pytest.approx([results(run)["accuracy"]] * 2)


def test_a_model_names_its_images_only_if_asked(reference, corpus, run, tmp_path):
    def nearest(model):
        imk("predict", model, corpus, "-o", tmp_path / "new.csv", "--nearest", 1, ranks=2)
        return [row["nearest_1"] for row in rows(tmp_path / "new.csv")]

    assert b".jpg" not in (reference / "model.h5").read_bytes()
    with h5py.File(reference / "index.h5") as index:
        path_of = {f"{content:016x}": path for content, path in zip(index["content"], index["path"].asstr())}
    paths = nearest(reference)
    assert [path_of[content] for content in nearest(shutil.copy(reference / "model.h5", tmp_path))] == paths
    shutil.copytree(reference, run)
    imk("train", run, "--keep-paths")
    assert nearest(shutil.copy(run / "model.h5", tmp_path)) == paths


def test_a_resumed_explanation_is_whole_and_no_input(reference, corpus, tmp_path):
    images = shutil.copytree(corpus / "class-0", tmp_path / "new")
    why, table = images / "why", tmp_path / "new.csv"
    arguments = ["predict", reference, images, "-o", table, "--explain", why, "--threads", 1]
    imk(*arguments, env={"IMK_TEST_SIGNAL": "4,10"}, status=75)
    next(why.iterdir()).unlink()
    (why / ".0123456789abcdef.imk-tmp").write_text("as a kill leaves it")
    imk(*arguments)
    assert len(rows(table)) == 24
    pictures = {why / row["explanation"] for row in rows(table)}
    assert pictures | {picture.with_suffix(".csv") for picture in pictures} == set(why.iterdir())


def test_control_bytes_in_names_do_not_reach_the_terminal(own_corpus, run, tmp_path):
    images_of(own_corpus)[-1].with_name("b\x1b]0;title\x07.jpg").write_text("no image")
    (own_corpus / "class-0").rename(own_corpus / "a\x1b[2J\u009b")
    commands = [
        ["run", own_corpus, "-o", run, *SMALL, "--folds", 2, "--no-report"],
        ["compare", run, run],
        ["status", run],
        ["predict", run, own_corpus, "-o", tmp_path / "new.csv"],
    ]
    done = [imk(*command) for command in commands] + [imk("status", "no\x1brun", status=2)]
    text = "".join(item.stdout + item.stderr for item in done)
    assert "a\\u001b[2J" in text and "title" in text and not set(text) & {"\x1b", "\x07", "\u009b"}
