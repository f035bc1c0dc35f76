"""Labels, groups and layouts as people write them give what they meant, or a refusal that says what to type."""

import gzip
import io
import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from tools import blob_sets, images_of, imk, refusal, rows, tar_bytes, write_manifest, write_sets

TINY = ["--image-size", "large", "--max-points", 8, "--folds", 2]


@pytest.fixture
def images(corpus):
    return images_of(corpus)[::8]


def indexed(run, *arguments):
    """The columns of the index that a corpus gets."""
    imk("extract", *arguments, "-o", run, *TINY, "--preset", "fast")
    with h5py.File(run / "index.h5") as index:
        texts = {name: list(index[name].asstr()) for name in ("path", "label", "group")}
        return texts | {name: list(index[name]) for name in ("split", "fold")}


def lay_out(folder, images, name_of):
    for number, image in enumerate(images):
        path = folder / name_of(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(image, path)
    return folder


def mask_bytes(image):
    Image.open(image).convert("L").point(lambda value: 255 * (value > 128)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["[1, 0, 1]", "[0, 1, 0]"], ["0|2", "1"]),
        (["[1. 0. 1.]", "[0. 1. 0.]"], ["0|2", "1"]),
        (["[True, False, True]", "[False, True, False]"], ["0|2", "1"]),
        (["['sea' 'sun set']", "['sea']"], ["sea|sun set", "sea"]),
        (["[3 17]", "[17]"], ["17|3", "17"]),
        (["('a', 'b')", "('b',)"], ["a|b", "b"]),
        (['c("a", "b")', "b"], ["a|b", "b"]),
        (["a;b", "b;c"], ["a|b", "b|c"]),
    ],
)
def test_lists_of_labels(images, run, tmp_path, cells, expected):
    sheet = write_manifest(tmp_path / "c.csv", ["path", "label"], zip(images, cells * 6))
    labels = indexed(run, sheet, "--multi-label")["label"]
    assert [sorted(filter(None, label.split("|"))) for label in labels] == [cell.split("|") for cell in expected] * 6


def test_vectors_that_are_no_flags_are_refused(images, run, tmp_path):
    sheet = write_manifest(tmp_path / "c.csv", ["path", "label"], zip(images, ["[0.9, 0.1]", "[0.2, 0.8]"] * 6))
    assert "vectors" in refusal("extract", sheet, "-o", run, "--multi-label")


@pytest.mark.parametrize("word", ["NA", "NaN", "nan", "null", "#N/A", "<NA>"])
def test_words_for_no_label(images, run, tmp_path, word):
    sheet = write_manifest(tmp_path / "c.csv", ["path", "label"], zip(images, ["cat", "dog", word] * 4))
    assert indexed(run, sheet)["label"] == ["cat", "dog", ""] * 4


def test_missing_labels_in_json(images, run, tmp_path):
    labels = [1, 2.0, None, 1.0, 2, float("nan")] * 2
    lines = [json.dumps({"path": str(image), "label": label}) for image, label in zip(images, labels)]
    (tmp_path / "c.jsonl").write_text("\n".join(lines))
    assert indexed(run, tmp_path / "c.jsonl")["label"] == ["1", "2", ""] * 4


def test_minus_one_is_no_label_only_where_it_fills_a_side(images, run, tmp_path):
    sides = ["train"] * 6 + ["val"] * 3 + ["test"] * 3
    for labels, expected in (([0, 1, 1] * 3 + [-1] * 3, {"0", "1", ""}), ([-1, 1, 1] * 3 + [-1] * 3, {"-1", "1"})):
        sheet = write_manifest(tmp_path / "c.csv", ["path", "label", "split"], zip(images, labels, sides))
        assert set(indexed(run, sheet)["label"]) == expected


def test_merged_cells_take_the_value_above(images, run, tmp_path):
    labels, groups = ["a", *[""] * 5, "b", *[""] * 5], [f"p{i // 3}" if i % 3 == 0 else "" for i in range(12)]
    index = indexed(run, write_manifest(tmp_path / "c.csv", ["path", "label", "group"], zip(images, labels, groups)))
    assert index["label"] == [*"aaaaaabbbbbb"] and index["group"] == [f"p{i // 3}" for i in range(12)]


def test_a_sheet_of_labels_leaves_groups_in_force(images, run, tmp_path):
    groups = [f"p{i // 3}" for i in range(12)]
    folder = lay_out(tmp_path / "c", images, "{}.jpg".format)
    names = [f"{i}.jpg" for i in range(12)]
    manifest = write_manifest(folder / "c.csv", ["path", "label", "group"], zip(names, "ab" * 6, groups))
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(12))
    with h5py.File(sets, "a") as file:
        file["groups"], file["paths"] = groups, names
    sheet = write_manifest(tmp_path / "new.csv", ["path", "label"], zip(names, "xxxyyy" * 2))
    for corpus in (manifest, sets):
        index = indexed(run, corpus, "--labels", sheet)
        assert index["group"] == groups and index["label"] == [*"xxxyyy" * 2]


def test_ids_with_another_extension(images, run, tmp_path):
    folder = lay_out(tmp_path / "c", images, "{:02}.jpg".format)
    sheet = write_manifest(tmp_path / "c.csv", ["path", "label"], [(f"{i:02}.dcm", i % 2) for i in range(12)])
    assert indexed(run, folder, "--labels", sheet)["label"] == ["0", "1"] * 6
    assert indexed(run, sheet, "--image-root", folder)["label"] == ["0", "1"] * 6


def test_a_sample_without_its_label_file_is_unlabelled(images, run, tmp_path):
    members = [(f"samples/{i:02}.jpg", image.read_bytes()) for i, image in enumerate(images)]
    members += [(f"samples/{i:02}.cls", b"%d" % (i % 2)) for i in range(10)]
    (tmp_path / "c.tar").write_bytes(tar_bytes(sorted(members)))
    assert indexed(run, tmp_path / "c.tar")["label"] == ["0", "1"] * 5 + ["", ""]


@pytest.mark.parametrize("form", ["{}/{}_mask.png", "{}/mask_{}.png", "{}/{}.png", "{}/masks/{}.png"])
def test_masks_do_not_train_unless_they_are_included(images, run, tmp_path, form):
    folder = lay_out(tmp_path / "c", images, lambda i: f"{'ab'[i % 2]}/{i}.jpg")
    for i, image in enumerate(images):
        mask = folder / form.format("ab"[i % 2], i)
        mask.parent.mkdir(exist_ok=True)
        mask.write_bytes(mask_bytes(image))
    assert {path[-4:] for path in indexed(run, folder)["path"]} == {".jpg"}
    assert len(indexed(run, folder, "--include", "*")["path"]) == 24


def test_photos_of_people_in_masks_are_no_masks(images, run, tmp_path):
    folder = lay_out(tmp_path / "c", images, lambda i: f"{('mask', 'no_mask', 'scarf')[i % 3]}/{i}.jpg")
    assert len(indexed(run, folder)["path"]) == 12


def test_include_and_exclude_repeat_and_are_kept(images, run, tmp_path):
    folder = lay_out(tmp_path / "c", images, lambda i: f"{'abc'[i % 3]}/{i},x.jpg")
    index = indexed(run, "--exclude", "c/c", "--exclude", "0,x*", folder)
    assert sorted(index["label"]) == [*"aaabbbb"]
    imk("extract", folder, "-o", run, "--include", "[1-7],x.jpg")
    assert sorted(row["path"] for row in rows(run / "images.csv")) == [
        f"{name},x.jpg" for name in ("a/3", "a/6", "b/1", "b/4", "b/7")
    ]


@pytest.mark.parametrize("side", ["dev", "eval"])
def test_hugging_faces_splits(images, run, tmp_path, side):
    folder = lay_out(tmp_path / "c", images, lambda i: f"{'train' if i < 8 else side}/{'ab'[i % 2]}/{i}.jpg")
    assert sorted(indexed(run, folder)["split"]) == [1] * 8 + [2] * 4


def test_repeated_subfolders_are_refused_with_both_ways_out(images, run, tmp_path):
    folder = lay_out(tmp_path / "c", images, lambda i: f"site{i % 3}/{'ab'[i % 2]}/{i}.jpg")
    message = refusal("extract", folder, "-o", run)
    assert "--class-level 1 for site0" in message and "--class-level 2 for a, b" in message
    assert set(indexed(run, folder, "--class-level", 1)["label"]) == {"site0", "site1", "site2"}
    assert set(indexed(run, folder, "--class-level", 2)["label"]) == {"a", "b"}


def test_a_split_without_labels_is_refused(images, run, tmp_path):
    folder = lay_out(tmp_path / "c", images, lambda i: f"{('train', 'test')[i % 2]}/{i}.jpg")
    assert "--labels" in refusal("extract", folder, "-o", run)


def test_a_flipped_bit_in_a_gzip_is_refused(images, run, tmp_path):
    members = [(f"{'ab'[i % 2]}/{i}.jpg", image.read_bytes()) for i, image in enumerate(images)]
    whole = gzip.compress(tar_bytes(members), compresslevel=0)
    (tmp_path / "c.tar.gz").write_bytes(whole)
    assert len(indexed(run, tmp_path / "c.tar.gz")["path"]) == 12
    damaged = np.frombuffer(whole, "u1").copy()
    damaged[whole.index(members[5][1][-200:])] ^= 1
    (tmp_path / "c.tar.gz").write_bytes(damaged.tobytes())
    assert "c.tar.gz" in refusal("extract", tmp_path / "c.tar.gz", "-o", run)
