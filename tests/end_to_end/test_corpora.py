"""Every way of handing imk a corpus."""

import shutil

import h5py
import numpy as np
import pytest
from tools import (
    QUICK,
    blob_sets,
    images_of,
    imk,
    outputs,
    refusal,
    results,
    rows,
    scores,
    tar_bytes,
    write_manifest,
    write_sets,
)


def write_tar(path, members, mode="w"):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(tar_bytes(members, mode))
    return path


def class_members(corpus, prefix=""):
    return [(f"{prefix}{image.parent.name}/{image.name}", image.read_bytes()) for image in reversed(images_of(corpus))]


@pytest.mark.parametrize("name, mode", [("all.tar", "w"), ("all.tar.gz", "w:gz")])
def test_one_tar_equals_its_folder(corpus, reference, tmp_path, run, name, mode):
    members = class_members(corpus, "./data/" + "längerer name " * 9 + "/") + [
        ("./data/._junk.jpg", b"x"),
        ("README", b"x"),
    ]
    imk("run", write_tar(tmp_path / name, members, mode), "-o", run, *QUICK, "--threads", 2, ranks=2)
    assert results(run) == results(reference) and scores(run) == scores(reference)
    assert rows(run / "images.csv")[0]["path"].startswith(f"{name}/data/längerer")


def test_webdataset_shards_as_a_folder_or_as_arguments(corpus, reference, tmp_path):
    pairs = [
        [(f"{i:04}.cls", image.parent.name.encode() + b"\n"), (f"{i:04}.jpg", image.read_bytes())]
        for i, image in enumerate(images_of(corpus))
    ]
    tars = [write_tar(tmp_path / f"shards/{part}.tar", sum(pairs[part::3], [])) for part in range(3)]
    imk("run", tmp_path / "shards", "-o", tmp_path / "folder", *QUICK)
    imk("run", *reversed(tars), "-o", tmp_path / "arguments", *QUICK)
    assert outputs(tmp_path / "folder") == outputs(tmp_path / "arguments")
    assert results(tmp_path / "folder") == results(reference)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
@pytest.mark.parametrize("end", range(100_100, 104_000, 512))  # in a header, and all along a member
def test_a_cut_tar_is_refused_by_name(corpus, tmp_path, run, mode, end):
    tar = write_tar(tmp_path / "cut.tar", class_members(corpus), mode)
    tar.write_bytes(tar.read_bytes()[:end])
    assert "cut.tar" in refusal("run", tar, "-o", run)


def test_a_sheet_labels_a_flat_tar(corpus, reference, tmp_path, run):
    images = images_of(corpus)
    tar = write_tar(
        tmp_path / "flat.tar", [(f"{i}.jpg", image.read_bytes()) for i, image in enumerate(images)] + [("new.jpg", b"")]
    )
    table = [(f"{i}.jpg" if i % 2 else i, image.parent.name) for i, image in enumerate(images)] + [("lost.jpg", "x")]
    sheet = write_manifest(tmp_path / "sheet.csv", ["id", "species"], table)
    log = imk(
        "run", tar, "-o", run, *QUICK, "--labels", sheet, "--path-column", "id", "--label-column", "Species"
    ).stderr
    assert "unmatched" in log and "lost.jpg" in log
    assert scores(run) == scores(reference) and rows(run / "images.csv")[-1]["status"] == "unlabelled"


def test_a_sheet_name_that_fits_two_images_is_refused(corpus, tmp_path, run):
    assert "matches both" in refusal(
        "run", corpus, "-o", run, "--labels", write_manifest(tmp_path / "s.csv", ["path", "label"], [("00.jpg", "x")])
    )


def test_a_messy_folder_equals_the_clean_one(own_corpus, reference, tmp_path, run):
    first, second, third = images_of(own_corpus)[:3]
    (first.parent / "day 1/晴れ").mkdir(parents=True)
    first.rename(first.parent / "day 1/晴れ/IMG 01.JPG")
    second.symlink_to(second.rename(tmp_path / "elsewhere.jpg"))
    (own_corpus / "class-3").symlink_to((own_corpus / "class-3").rename(tmp_path / "moved"))
    (first.parent / "loop").symlink_to(own_corpus)
    for clutter in (
        ".DS_Store",
        "class-0/._00.jpg",
        "class-1/Thumbs.db",
        "__MACOSX/class-0/00.jpg",
        ".cache/a.jpg",
        "class-2/notes.txt",
    ):
        (own_corpus / clutter).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(third, own_corpus / clutter)
    imk("run", own_corpus, "-o", run, *QUICK)
    assert results(run) == results(reference)


@pytest.mark.parametrize("held_out", ["test", "Val"])
def test_train_and_test_folders_are_a_split(corpus, tmp_path, run, held_out):
    for i, image in enumerate(images_of(corpus)):
        folder = tmp_path / "split" / ("train" if i % 4 else held_out) / image.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(image, folder)
    imk("run", tmp_path / "split", "-o", run, *QUICK)
    assert [item["support"] for item in results(run)["classes"]] == [6] * 4
    assert {(row["path"].split("/")[0], row["fold"]) for row in rows(run / "predictions.csv")} == {(held_out, "0")}


def test_a_sheet_is_taken_as_it_is(corpus, reference, tmp_path, run):
    lines = [
        f' {image.parent.name}\\{image.name} ;"{image.parent.name}";site, {i}'
        for i, image in enumerate(images_of(corpus))
    ]
    text = "\ufeffField survey;;\r\n\r\nFile;Species;site_id\r\n" + "\r\n".join(lines) + "\r\n;;\r\nlater.jpg;;\r\n"
    (tmp_path / "sheet.csv").write_bytes(text.encode())
    log = imk(
        "run",
        tmp_path / "sheet.csv",
        "-o",
        run,
        *QUICK,
        "--path-column",
        "file",
        "--label-column",
        "species",
        "--image-root",
        corpus,
    ).stderr
    assert "unused columns: site_id" in log
    assert scores(run) == scores(reference)
    assert rows(run / "images.csv")[-1]["status"] == "unlabelled"


def test_labels_survive_as_text_and_our_output_reads_back(corpus, tmp_path, run):
    names = dict(zip(sorted(corpus.iterdir()), ["007", "7", "=1+1", 'a, "b"']))
    sheet = write_manifest(
        tmp_path / "s.csv", ["path", "label"], [(image, names[image.parent]) for image in images_of(corpus)]
    )
    imk("run", sheet, "-o", run, *QUICK)
    assert {row["label"] for row in rows(run / "predictions.csv")} == {"007", "7", "'=1+1", 'a, "b"'}
    imk("run", run / "predictions.csv", "-o", tmp_path / "again", *QUICK)
    assert outputs(tmp_path / "again")[1] == outputs(run)[1]


def test_groups_and_copies_stay_in_one_fold(own_corpus, tmp_path, run):
    images = images_of(own_corpus)
    copies = [shutil.copy(image, tmp_path / f"copy{i}.jpg") for i, image in enumerate(images[:8])]
    table = [(image, image.parent.name, i // 3) for i, image in enumerate(images)] + [
        (copy, "class-1", "") for copy in copies
    ]
    log = imk("run", write_manifest(tmp_path / "s.csv", ["path", "label", "group"], table), "-o", run, *QUICK).stderr
    folds = [row["fold"] for row in rows(run / "predictions.csv")]
    assert folds[0:96:3] == folds[1:96:3] == folds[2:96:3] and folds[:8] == folds[96:] and len(set(folds)) == 4
    assert "different labels (8)" in log


def test_copies_across_a_given_split_are_reported(corpus, tmp_path, run):
    table = [(image, image.parent.name, "train" if i % 4 else "test") for i, image in enumerate(images_of(corpus))]
    sheet = write_manifest(tmp_path / "s.csv", ["path", "label", "split"], table + [(*table[0][:2], "train")])
    assert "across the given split" in imk("extract", sheet, "-o", run).stderr


def test_corpora_that_cannot_be_evaluated_are_refused_before_extraction(corpus, tmp_path, run):
    images = images_of(corpus)
    (tmp_path / "empty").mkdir()
    grouped = write_manifest(
        tmp_path / "g.csv", ["path", "label", "group"], [(x, x.parent.name, i % 3) for i, x in enumerate(images)]
    )
    for source, fix in [
        (tmp_path / "empty", "holds no images"),
        (tmp_path / "absent", "no such file"),
        (corpus / "class-0", "subfolder for each class"),
        (grouped, "--folds 3"),
        (write_manifest(tmp_path / "one.csv", ["path", "label"], [(x, "a") for x in images]), "only one class"),
        (write_manifest(tmp_path / "lost.csv", ["path", "label"], [("a.jpg", "a"), ("b.jpg", "b")]), "--image-root"),
    ]:
        assert fix in refusal("run", source, "-o", run, ranks=2)
        assert not (run / "features").exists()


def test_a_rare_class_is_flagged_or_dropped(own_corpus, run):
    (own_corpus / "rare").mkdir()
    images_of(own_corpus)[0].rename(own_corpus / "rare/only.jpg")
    assert "rare (absent" in imk("run", own_corpus, "-o", run, *QUICK).stdout
    assert results(run)["classes"][4]["recall"] == 0
    assert sum(fold["absent_classes"] == ["rare"] for fold in results(run)["folds"]) == 1
    assert "rare" in imk("run", own_corpus, "-o", run, *QUICK, "--min-class-size", 2).stderr
    assert results(run)["dropped_classes"] == ["rare"] and len(results(run)["classes"]) == 4


def test_a_misspelt_config_key_is_an_error(corpus, tmp_path, run):
    (tmp_path / "options.toml").write_text("cost = [1, 10]\ncentres = 8\n")
    assert "line 2: unknown option 'centres'; did you mean 'centers'" in refusal(
        "run", corpus, "-o", run, "--config", tmp_path / "options.toml"
    )


@pytest.mark.parametrize("dimension", [1, 37])
def test_descriptor_sets_of_any_precision(tmp_path, dimension):
    sets, labels = blob_sets(60, dimension=dimension, spread=0.05)
    for dtype in ("f2", "f4", "f8"):
        imk(
            "run",
            write_sets(tmp_path / "sets.h5", [x.astype("f2") for x in sets], labels, dtype),
            "-o",
            tmp_path / dtype,
            *QUICK,
        )
        assert outputs(tmp_path / dtype) == outputs(tmp_path / "f2")
    assert results(tmp_path / "f2")["accuracy"] > 0.6


def test_one_file_of_sets_names_the_preset_for_sets_unless_one_is_given(tmp_path):
    corpus = write_sets(tmp_path / "sets.h5", *blob_sets(30))
    assert "--preset sets" in imk("extract", corpus, "-o", tmp_path / "default", ranks=2).stderr
    assert "--preset sets" not in imk("extract", corpus, "-o", tmp_path / "chosen", "--preset", "fast").stderr


@pytest.mark.parametrize(
    "offsets, expected",
    [
        ([0, 2, 2, 6], "set 1 is empty"),
        ([0, 4, 2, 6], "set 1 has offsets"),
        ([0, 2, 4, 9], "set 2 has offsets"),
        ([0, 2, 6], "3 labels"),
    ],
)
def test_broken_descriptor_sets_are_named(tmp_path, run, offsets, expected):
    with h5py.File(tmp_path / "sets.h5", "w") as file:
        file.update(descriptors=np.ones((6, 2)), offsets=offsets, labels=np.array([b"a", b"bb", b"a"]))
    assert expected in refusal("run", tmp_path / "sets.h5", "-o", run)
