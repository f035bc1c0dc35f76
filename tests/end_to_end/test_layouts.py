"""Archives, splits and sheets as people really have them."""

import io
import json
import os
import shutil
import tarfile
import unicodedata
import zipfile

import h5py
import pytest
from PIL import Image
from tools import (
    QUICK,
    blob_sets,
    call,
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


def zip_bytes(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members:
            archive.writestr(name, data)
    return buffer.getvalue()


def put(folder, files):
    for name, data in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


@pytest.fixture(scope="module")
def photos(corpus):
    """(a key that no other has, the label, the bytes)"""
    return [(f"{i:03}", image.parent.name, image.read_bytes()) for i, image in enumerate(images_of(corpus))]


def by_class(photos, prefix=""):
    return [(f"{prefix}{label}/{key}.jpg", data) for key, label, data in photos]


def flat(photos, prefix=""):
    return [(f"{prefix}{key}.jpg", data) for key, _, data in photos]


def samples(photos, more=lambda key, label: []):
    return [
        m
        for key, label, data in photos
        for m in [(f"{key}.cls", label.encode()), (f"{key}.jpg", data), *more(key, label)]
    ]


def class_archives(photos, pack, suffix):
    return [(label + suffix, pack(flat([p for p in photos if p[1] == label]))) for label in {p[1] for p in photos}]


def with_json(photos):
    notes = [(f"{key}.json", json.dumps({"Species": label, "size": [1, 2]}).encode()) for key, label, _ in photos]
    return sorted(flat(photos) + notes + [(f"{key}.txt", b"a photo") for key, _, _ in photos])


def metadata_csv(photos, prefix=""):
    return ("file_name,label\n" + "".join(f"{prefix}{key}.jpg,{label}\n" for key, label, _ in photos)).encode()


def metadata_lines(photos):
    lines = [json.dumps({"file_name": f"{key}.jpg", "text": 'a\n"b"', "label": label}) for key, label, _ in photos]
    return "\r\n".join(lines).encode()


def gz(members):
    return tar_bytes(members, "w:gz")


def mask(key, _):
    return [(f"{key}.seg.png", b"a mask"), (f"{key}.png", b"another"), (f"{key}.a.jpg", b"a second view")]


def repeated(photos):
    return [(f"{int(key) % 5}", label, data) for key, label, data in photos]


SAME_AS_THE_FOLDER = {
    "joined tars": lambda p: [("c.tar", tar_bytes(samples(p[:40])) + tar_bytes(samples(p[40:])))],
    "joined compressed tars": lambda p: [("c.tgz", gz(samples(p[:40])) + gz(samples(p[40:])))],
    "repeated keys": lambda p: [("c.tar", tar_bytes(samples(repeated(p))))],
    "one key throughout": lambda p: [("c.tar", tar_bytes(samples([("x", *photo[1:]) for photo in p])))],
    "masks and views": lambda p: [("c.tar", tar_bytes(samples(p, mask)))],
    "members far apart": lambda p: [("c.tar", tar_bytes(sorted(samples(p, mask), key=lambda m: m[0][4:])))],
    "dots in names": lambda p: [("c.tar", tar_bytes((f"{label}/pet.{key}.jpg", data) for key, label, data in p))],
    "dots in keys": lambda p: [("c.tar", tar_bytes(samples([(f"pet.{photo[0]}", *photo[1:]) for photo in p])))],
    "zip": lambda p: [("c.zip", zip_bytes(by_class(p, "données/")))],
    "zip with metadata": lambda p: [("c.zip", zip_bytes([*flat(p, "x/"), ("metadata.csv", metadata_csv(p, "x/"))]))],
    "a tar for each class": lambda p: class_archives(p, tar_bytes, ".tar"),
    "a zip for each class": lambda p: class_archives(p, zip_bytes, ".zip"),
    "tar of tars": lambda p: [("c.tar", tar_bytes(class_archives(p, tar_bytes, ".tar")))],
    "tar of compressed tars": lambda p: [("c.tar", tar_bytes(class_archives(p, gz, ".tar.gz")))],
    "zip of tars": lambda p: [("c.zip", zip_bytes(class_archives(p, tar_bytes, ".tar")))],
    "a picture beside shards": lambda p: [("c.tar", tar_bytes(samples(p))), ("preview.jpg", p[0][2])],
    "wrapped folders": lambda p: by_class(p, "data/v2/"),
    "metadata.csv": lambda p: [*flat(p, "images/"), ("metadata.csv", metadata_csv(p, "images/"))],
    "metadata in words": lambda p: [*flat(p), ("metadata.csv", metadata_csv(p).replace(b"file_name", b"File Name"))],
    "metadata.jsonl": lambda p: [*flat(p), ("metadata.jsonl", metadata_lines(p))],
    "metadata without labels": lambda p: [*by_class(p), ("metadata.csv", b"file_name,text\nx.jpg,a photo\n")],
    "unlabelled test images": lambda p: by_class(p, "train/") + [("test/new.jpg", b"unread")],
}


@pytest.mark.parametrize("layout", SAME_AS_THE_FOLDER)
def test_a_layout_scores_as_its_class_folders_do(photos, reference, tmp_path, run, layout):
    corpus = put(tmp_path / "corpus", SAME_AS_THE_FOLDER[layout](photos))
    log = imk("run", corpus, "-o", run, *QUICK, "--threads", 2, ranks=2).stderr
    assert scores(run) == scores(reference) and results(run)["classes"] == results(reference)["classes"]
    assert len({row["path"] for row in rows(run / "predictions.csv")}) == 96
    assert "layout: " in log and "end marker" not in log


def test_streamed_archives_predict_as_their_folder_does(corpus, photos, reference, tmp_path):
    put(tmp_path, [("a.zip", zip_bytes(reversed(by_class(photos)))), ("b.tgz", gz(class_archives(photos, gz, ".tgz")))])
    predicted = []
    for images in (corpus, tmp_path / "a.zip", tmp_path / "b.tgz"):
        assert "Accuracy" in imk("predict", reference, images, "-o", tmp_path / "out.csv", ranks=2).stdout
        predicted.append([row["score"] for row in rows(tmp_path / "out.csv")])
    assert predicted[0] == predicted[1] == predicted[2]


def test_labels_in_json_and_brace_patterns(photos, reference, tmp_path, run):
    put(tmp_path, [(f"part-{8 + i:02}.tar", tar_bytes(with_json(photos[i::3]))) for i in range(3)])
    log = imk("run", tmp_path / "part-{08..10}.tar", "-o", run, *QUICK, status=2).stderr
    assert "Species" in log and "--label-column" in log
    imk("run", tmp_path / "part-{08..10}.tar", "-o", run, *QUICK, "--label-column", "species")
    assert scores(run) == scores(reference)
    assert "part-11.tar" in refusal("run", tmp_path / "part-{08,11}.tar", "-o", run)


def test_numbered_shards_are_no_classes(photos, tmp_path, run):
    for pattern in ("shard-{}.tar", "{:05}.tar"):
        corpus = put(tmp_path / pattern, [(pattern.format(i), tar_bytes(flat(photos[i::2]))) for i in range(2)])
        assert "no usable labelled image" in refusal("run", corpus, "-o", run)


@pytest.mark.parametrize("form", ["gnu", "pax"])
def test_sparse_members_equal_their_files(corpus, tmp_path, run, form):
    for image in images_of(corpus):
        path = tmp_path / "files" / image.parent.name / f"{image.stem}.pgm"
        put(path.parent, [(path.name, b"P5 80 320 255\n")])
        with open(path, "r+b") as file:
            file.seek(80 * 128, os.SEEK_END)  # black rows above and below, stored as holes
            file.write(Image.open(image).convert("L").tobytes())
            file.truncate(file.tell() + 80 * 128)
    call(
        [
            "tar",
            "--sparse",
            "--hole-detection=raw",
            f"--format={form}",
            "-cf",
            tmp_path / "c.tar",
            "-C",
            tmp_path,
            "files",
        ]
    )
    assert all(member.issparse() for member in tarfile.open(tmp_path / "c.tar") if member.isfile())
    imk("run", tmp_path / "c.tar", "-o", run, *QUICK)
    imk("run", tmp_path / "files", "-o", tmp_path / "loose", *QUICK)
    assert scores(run) == scores(tmp_path / "loose")


def test_a_tar_without_its_end_or_with_more_after_it_is_named(photos, tmp_path, run):
    whole = tar_bytes(samples(photos))
    cut = whole[: tarfile.open(fileobj=io.BytesIO(whole)).getmembers()[160].offset]
    put(tmp_path, [("cut.tar", cut), ("outer.tar", tar_bytes([("cut.tar", cut)])), ("more.tar", whole + b"x" * 2000)])
    for name, images in (("cut.tar", 80), ("outer.tar", 80), ("more.tar", 96)):
        log = imk("extract", tmp_path / name, "-o", run, *QUICK).stderr
        assert any("warning" in line and name in line and "end marker" in line for line in log.splitlines())
        assert len(rows(run / "images.csv")) == images


SPLITS = {
    "shards": lambda a, b: [
        ("x-train-0000.tar", tar_bytes(samples(a))),
        ("x-validation-0000.tar", tar_bytes(samples(b))),
    ],
    "zips": lambda a, b: [
        ("train2017.zip", zip_bytes(by_class(a, "train2017/"))),
        ("val2017.zip", zip_bytes(by_class(b))),
    ],
    "doubled": lambda a, b: by_class(a, "seg_train/seg_train/")
    + by_class(b, "seg_test/seg_test/")
    + flat(b, "seg_pred/"),
    "capitals": lambda a, b: by_class(a, "all/TrainingSet/") + by_class(b, "all/TestSet/"),
    "validation": lambda a, b: by_class(a, "train/") + by_class(b, "val/") + flat(b, "test/test/"),
    "joins": lambda a, b: by_class(a[::2], "train/") + by_class(a[1::2], "valid/") + by_class(b, "test/"),
    "below classes": lambda a, b: [
        (f"{c}/{side}/{k}.jpg", x) for side, p in (("train", a), ("test", b)) for k, c, x in p
    ],
    "in one name": lambda a, b: [
        (f"{c[-1]}x_{side}/{k}.jpg", x) for side, p in (("train", a), ("test", b)) for k, c, x in p
    ],
    "metadata": lambda a, b: [
        member
        for side, p in (("train/", a), ("test/", b))
        for member in [*flat(p, side), (side + "metadata.csv", metadata_csv(p))]
    ],
}


@pytest.fixture(scope="module")
def sides(photos, tmp_path_factory):
    """Training and test photos, and their scores."""
    folder, held_out = tmp_path_factory.mktemp("sides"), photos[::4]
    trained = [photo for photo in photos if photo not in held_out]
    imk(
        "run",
        put(folder / "c", by_class(trained, "train/") + by_class(held_out, "test/")),
        "-o",
        folder / "run",
        *QUICK,
    )
    assert len(scores(folder / "run")) == 24
    return trained, held_out, scores(folder / "run")


@pytest.mark.parametrize("layout", SPLITS)
def test_a_split_word_in_a_name_makes_a_split(sides, tmp_path, run, layout):
    log = imk("run", put(tmp_path / "corpus", SPLITS[layout](*sides[:2])), "-o", run, *QUICK).stderr
    assert scores(run) == sides[2] and "24 held out, by the names" in log


def test_two_arguments_make_a_split_and_a_sheet_may_label_it(sides, photos, tmp_path, run):
    trained, held_out, expected = sides
    put(tmp_path, by_class(trained, "my_train/images/") + by_class(held_out, "my_test/images/"))
    put(tmp_path, flat(trained, "flat/train/") + flat(held_out, "flat/test/") + [("all.csv", metadata_csv(photos))])
    put(
        tmp_path,
        [("train.csv", metadata_csv(trained, "flat/train/")), ("val.csv", metadata_csv(held_out, "flat/test/"))],
    )
    for arguments in (
        ["my_train/images", "my_test/images/"],
        ["val.csv", "train.csv"],
        ["flat", "--labels", "all.csv"],
    ):
        imk("run", *arguments, "-o", run, *QUICK, cwd=tmp_path)
        assert scores(run) == expected
    assert "sides of a split" in refusal("extract", tmp_path / "flat", "-o", run, "--labels", "")


def test_classes_that_only_sound_like_a_split_stay_classes(photos, tmp_path, run):
    names = dict(zip(sorted({photo[1] for photo in photos}), ["bullet_train", "test_tube", "train", "truck"]))
    corpus = put(tmp_path / "corpus", [(f"{names[label]}/day/{key}.jpg", data) for key, label, data in photos])
    imk("run", corpus, "-o", run, *QUICK)
    assert [item["name"] for item in results(run)["classes"]] == list(names.values())


def test_a_folder_named_images_is_no_class_without_a_word(photos, reference, tmp_path, run):
    put(
        tmp_path / "a",
        [(f"train/{label}/images/{key}.jpg", data) for key, label, data in photos] + flat(photos[:8], "val/images/"),
    )
    put(tmp_path / "b", by_class(photos) + flat(photos[:8], "images/"))
    assert "--exclude images" in refusal("run", tmp_path / "b", "-o", run, *QUICK)
    assert "'images' is no class" in imk("run", tmp_path / "a", "-o", run, *QUICK).stderr
    assert scores(run) == scores(reference)
    imk("run", tmp_path / "b", "-o", run, "--exclude", "images")
    assert scores(run) == scores(reference)


def test_composed_and_decomposed_names_are_the_same(photos, tmp_path, run):
    def spelt(text, turn):
        return unicodedata.normalize(("NFC", "NFD")[turn % 2], text)

    corpus = put(
        tmp_path / "corpus", [(spelt(f"é{label}/ü{key}.jpg", i), data) for i, (key, label, data) in enumerate(photos)]
    )
    table = [
        (spelt(f"é{label}/ü{key}.jpg", i // 2), spelt(f"é{label}", i // 4)) for i, (key, label, _) in enumerate(photos)
    ]
    sheet = write_manifest(tmp_path / "sheet.csv", ["path", "label"], table)
    for arguments in ([corpus], [sheet, "--image-root", corpus], [corpus, "--labels", sheet]):
        imk("run", *arguments, "-o", run, *QUICK)
        assert [(item["name"], item["support"]) for item in results(run)["classes"]] == [
            (f"éclass-{c}", 24) for c in range(4)
        ]


@pytest.mark.parametrize("pattern", ["{}", "images/{}.jpg", "/elsewhere/images/{}", "D:\\data\\images\\{}.jpg"])
def test_ids_and_longer_paths_find_their_images(photos, reference, tmp_path, run, pattern):
    put(tmp_path, [*flat(photos, "images/"), ("images.tar", tar_bytes(flat(photos)))])
    sheet = write_manifest(
        tmp_path / "sheet.csv", ["path", "label"], [(pattern.format(key), label) for key, label, _ in photos]
    )
    for arguments in (
        [sheet, "--image-root", "images"],
        ["images", "--labels", sheet],
        ["images.tar", "--labels", sheet],
    ):
        imk("run", *arguments, "-o", run, *QUICK, cwd=tmp_path)
        assert scores(run) == scores(reference)


def test_a_row_never_labels_another_folders_image(photos, reference, tmp_path, run):
    put(tmp_path, flat(photos, "mine/"))
    table = [
        (f"{folder}/{key}.jpg", label if folder == "mine" else "x")
        for key, label, _ in photos
        for folder in ("other", "mine")
    ]
    sheet = write_manifest(tmp_path / "sheet.csv", ["path", "label"], table)
    assert "96 unmatched" in imk("run", tmp_path / "mine", "--labels", sheet, "-o", run, *QUICK).stderr
    assert scores(run) == scores(reference)
    assert "missing" in refusal("run", sheet, "--image-root", tmp_path / "mine", "-o", run)

    shutil.copy(tmp_path / "mine/000.jpg", tmp_path / "mine/000.png")
    sheet = write_manifest(
        tmp_path / "ids.csv", ["path", "label"], [(f"mine/{key}", label) for key, label, _ in photos]
    )
    imk("extract", sheet, "-o", run, *QUICK)
    assert "000.jpg or 000.png" in rows(run / "images.csv")[0]["reason"]


@pytest.mark.parametrize(
    "labels, expected",
    [
        (["Été", "été", "x"], "'Été' and 'été'"),
        (["red fox", "red  fox", "x"], "'red  fox' and 'red fox'"),
        (["7", "007", "x"], "'007' and '7'"),
        ([f"{i / 7:.2f}" for i in range(12)], "measurement"),
        ([str(20 + i) for i in range(48)], "measurement"),
        (["sea", "sky", "sea|sky"], "lists"),
        (["sea", "sky", "sky sea"], "lists"),
        (["sea; sky", "sky; sun", "sea; sun"], "lists"),
        (["['sea']", "['sea', 'sky']"], "lists"),
        ([str(i) for i in range(12)], None),
        (["red apple", "green apple", "red pepper", "green pepper", "tench, Tinca tinca"], None),
    ],
)
def test_doubtful_labels_are_named(corpus, tmp_path, run, labels, expected):
    table = [(image, labels[i % len(labels)]) for i, image in enumerate(images_of(corpus))]
    log = imk("extract", write_manifest(tmp_path / "s.csv", ["path", "label"], table), "-o", run, *QUICK).stderr
    assert expected in log if expected else "warning" not in log
    assert {row["label"] for row in rows(run / "images.csv")} == set(labels)


def test_descriptor_sets_take_a_manifests_columns_and_components(tmp_path, run):
    path = write_sets(tmp_path / "sets.h5", *blob_sets(60, dimension=9))

    def with_datasets(**datasets):
        with h5py.File(path, "a") as file:
            file.update(datasets)
        return imk("run", path, "-o", run, *QUICK).stderr

    log = with_datasets(paths=[f"scan {i}" for i in range(60)], groups=[i // 5 for i in range(60)], notes=[1])
    table = rows(run / "predictions.csv")
    assert "unused datasets: notes" in log and table[7]["path"] == "scan 7"
    assert all(len({row["fold"] for row in table[i : i + 5]}) == 1 for i in range(0, 60, 5))
    with_datasets(folds=[i // 30 for i in range(60)])
    assert [row["fold"] for row in rows(run / "predictions.csv")] == ["0"] * 30 + ["1"] * 30
    assert "unused datasets: folds" in with_datasets(split=["train"] * 45 + ["test"] * 15)
    assert len(rows(run / "predictions.csv")) == 15

    before = outputs(run)
    imk("train", run, "--components", 3)
    imk("evaluate", run)
    assert h5py.File(run / "model.h5")["parts/0/vocabularies/0/centers"].shape[1] == 3 and outputs(run) != before
    with h5py.File(path, "a") as file:
        file["split"][3] = "maybe"
    assert "set 3: split 'maybe'" in refusal("run", path, "-o", run)
