"""One run folder holds labelled and unlabelled images, and labels them from its shards."""

import json
import shutil
import signal

import h5py
import numpy as np
import pytest
from archives import ARCHIVE, filled_in, names_in, picked, sheet_of, truth
from interruptions import traced
from networks import write_network
from PIL import Image
from tools import (
    IMK,
    ROOT,
    SMALL,
    blob_sets,
    call,
    images_of,
    imk,
    outputs,
    refusal,
    results,
    rows,
    stamps,
    tar_bytes,
    write_manifest,
    write_sets,
)


def opened_images(tmp_path, *arguments):
    log = tmp_path / "opened.txt"
    call(["strace", "--follow-forks", "--trace=openat", "--output", log, IMK, *arguments])
    return {line.split('"')[1] for line in log.read_text().splitlines() if '.png"' in line and "AT_FDCWD" in line}


def test_new_labels_classes_and_options_open_no_image(images, run, tmp_path):
    own = tmp_path / "pngs"
    own.mkdir()
    for path in images_of(images)[::3]:
        Image.open(path).save(own / f"{path.stem}.png")
    names = sorted(path.name for path in own.iterdir())
    network = write_network(tmp_path / "net.onnx")
    options = ["--network", network, "--centers", 8, "--with-unlabelled", "--no-report", "--near-copies", "ignore"]
    assert len(opened_images(tmp_path, "extract", own, "-o", run, *options)) == len(names)
    shards = stamps(run / "features")
    for count, more in ((40, []), (80, []), (80, ["--seed", 1, "--centers", 6])):
        sheet = sheet_of(tmp_path / "labels.csv", names[:count:2])
        assert not opened_images(tmp_path, "run", own, "-o", run, "--labels", sheet, *more)
        assert (results(run)["images"], len(results(run)["classes"])) == (count // 2, count // 20)
    assert not opened_images(tmp_path, "predict", run, "-o", tmp_path / "all.csv")
    assert not opened_images(tmp_path, "count", run, "-o", tmp_path / "counts.csv")
    assert len(opened_images(tmp_path, "pick", run, "-n", 7, "-o", tmp_path / "next.csv")) == 7  # for the page
    assert stamps(run / "features") == shards

    Image.open(images_of(images)[1]).save(own / "a-new-one.png")
    tasks = traced("extract", own, "-o", run)
    assert [kind for kind, _ in tasks].count("shard") == 1 and stamps(run / "features").items() > shards.items()
    assert "earlier" not in imk("predict", run, "-o", tmp_path / "all.csv").stderr
    imk("predict", run, own, "-o", tmp_path / "files.csv")
    assert (tmp_path / "all.csv").read_bytes() == (tmp_path / "files.csv").read_bytes()


def test_unlabelled_images_change_no_result(images, trained, run):
    imk("run", images, "-o", run, "--labels", trained / "labels.csv", *SMALL, "--no-report")
    assert outputs(run) == outputs(trained / "project")


@pytest.mark.parametrize("ranks, threads", [(0, 2), (3, 1)])
def test_shards_give_the_table_that_files_give(images, project, tmp_path, ranks, threads):
    extras = ["--top", 3, "--probabilities", "--nearest", 2, "--reject", 0.05]
    imk("predict", project, images, "-o", tmp_path / "files.csv", *extras, "--explain", tmp_path / "files")
    extras += ["--explain", tmp_path / "shards", "--threads", threads]
    imk("predict", project, "-o", tmp_path / "shards.csv", *extras, ranks=ranks)
    assert (tmp_path / "shards.csv").read_bytes() == (tmp_path / "files.csv").read_bytes()
    assert all(path.read_bytes() == (tmp_path / "files" / path.name).read_bytes() for path in tmp_path.glob("shards/*"))
    assert np.mean([row["predicted"] == truth(row["path"]) for row in rows(tmp_path / "shards.csv")]) > 0.5


def test_broken_blank_and_odd_images_are_reported_as_from_files(images, trained, run, tmp_path):
    own = shutil.copytree(images, tmp_path / "images")
    (own / "may/broken.jpg").write_bytes(b"no picture")
    Image.new("RGB", (80, 64), "white").save(own / "june/blank.jpg")
    for number, path in enumerate(images_of(images)[:9]):
        Image.open(path).convert("L").save(own / f"june/gray-{number}.jpg")
    log = imk("run", own, "-o", run, "--labels", trained / "labels.csv", *ARCHIVE).stderr
    assert "skipped unlabelled images (1): may/broken.jpg" in log
    from_files = imk("predict", run, own, "-o", tmp_path / "files.csv", "--class-level", "none").stderr
    shutil.rmtree(own)
    from_shards = imk("predict", run, "-o", tmp_path / "shards.csv", ranks=2).stderr
    assert (tmp_path / "shards.csv").read_bytes() == (tmp_path / "files.csv").read_bytes()
    assert {row["status"] for row in rows(tmp_path / "shards.csv")} == {"ok", "skipped", "no-points"}
    for warning in ("10 of 251 inputs, such as june/blank.jpg, are unlike", "skipped images (1), such as may/broken"):
        assert warning in from_files and warning in from_shards
    assert "the page has no picture of 200" in imk("pick", run, "-o", tmp_path / "next.csv").stderr
    imk("export", run, "--format", "vectors", "-o", tmp_path / "vectors.npy", ranks=2)
    skipped = [row["status"] == "skipped" for row in rows(tmp_path / "shards.csv")]
    assert np.isnan(np.load(tmp_path / "vectors.npy")).any(axis=1).tolist() == skipped


def test_an_archive_of_broken_images_is_refused(images, run, tmp_path):
    own = shutil.copytree(images, tmp_path / "images")
    for path in images_of(own)[:30]:
        path.write_bytes(path.name.encode())
    assert "30 of 240 unlabelled images were skipped" in refusal("extract", own, "-o", run, *ARCHIVE)


def test_labelling_resumes_and_the_three_commands_share_it(project, tmp_path):
    command = ["predict", project, "-o", tmp_path / "all.csv", "--threads", 1, "--checkpoint-seconds", 0]
    whole = traced(*command)
    expected = (tmp_path / "all.csv").read_bytes()
    assert not traced("count", project, "-o", tmp_path / "counts.csv")
    assert not traced("pick", project, "-o", tmp_path / "next.csv")
    shutil.rmtree(project / "checkpoints")
    before = traced(*command, stop=(11, signal.SIGKILL))
    after = traced(*command, ranks=2)
    assert sorted(before + after) == sorted(whole) and (tmp_path / "all.csv").read_bytes() == expected

    imk("train", project, "--centers", 12)
    assert len(traced("count", project, "-o", tmp_path / "counts.csv")) == len(whole) // 2
    assert len(list(project.glob("checkpoints/decisions/*"))) == 1


def test_a_damaged_shard_is_rebuilt(project, tmp_path):
    imk("predict", project, "-o", tmp_path / "before.csv")
    shard = sorted(project.glob("features/*"))[0]
    with h5py.File(shard) as file:
        address = file["jets2/descriptors"].id.get_offset()
    with open(shard, "r+b") as file:
        file.seek(address)
        file.write(b"damage")
    assert "is damaged, and is rebuilt" in imk("predict", project, "-o", tmp_path / "after.csv", ranks=2).stderr
    assert (tmp_path / "after.csv").read_bytes() == (tmp_path / "before.csv").read_bytes()


def test_a_model_of_other_features_is_refused(images, project, tmp_path):
    imk("extract", images, "-o", project, "--max-points", 30)
    assert "it was trained with --max-points 40" in refusal("predict", project, "-o", tmp_path / "all.csv")


def test_a_folder_without_its_unlabelled_images_is_refused_with_the_command_that_adds_them(
    images, trained, run, tmp_path
):
    imk("run", images, "-o", run, "--labels", trained / "labels.csv", *SMALL, "--no-report")
    before = outputs(run)
    for command in ("predict", "pick", "count"):
        message = refusal(command, run, "-o", tmp_path / "out.csv")
        assert "without its 192 unlabelled images" in message
    call(["bash", "-ec", message.partition("this adds them: ")[2].replace("imk", IMK, 1)])
    imk("predict", run, "-o", tmp_path / "out.csv")
    assert len(rows(tmp_path / "out.csv")) == 240 and outputs(run) == before


def test_commands_that_need_labels_say_how_to_get_them(images, run, tmp_path):
    assert "'imk pick'" in refusal("run", images, "-o", run, *ARCHIVE)
    imk("extract", images, "-o", run, *SMALL, "--with-unlabelled")
    assert "--class-level none" in refusal("pick", run, "-o", tmp_path / "out.csv")  # may and june are classes
    for command in (["predict"], ["count"], ["pick", "--class", "may"]):
        assert "has no model yet" in refusal(*command, run, "-o", tmp_path / "out.csv")


def labels_after(run, *arguments):
    imk("extract", *arguments, "-o", run, *SMALL, "--with-unlabelled")
    return {row["path"]: row["label"] for row in rows(run / "images.csv") if row["label"]}


def test_sheets_add_to_a_corpus_that_is_labelled_in_part(images, corpus, run, tmp_path):
    names = names_in(images)
    own = {name: truth(name) for name in names[::4]}
    manifest = write_manifest(tmp_path / "all.csv", ["path", "label"], [(name, own.get(name)) for name in names])
    sheet = write_manifest(tmp_path / "more.csv", ["path", "label"], [(names[0], "mended"), (names[1], "new")])
    expected = {**own, names[0]: "mended", names[1]: "new"}
    assert labels_after(run, manifest, "--image-root", images, "--labels", sheet) == expected

    folders = shutil.copytree(corpus, tmp_path / "folders")
    shutil.copytree(images / "may", folders / "unlabelled")
    new = names[-1].replace("may", "unlabelled")
    assert len(labels_after(tmp_path / "second", folders, "--labels", sheet_of(sheet, [new]))) == 96 + 1


def test_folders_that_are_no_classes_never_mix_with_labels(images, trained, run, tmp_path):
    options = ["--labels", trained / "labels.csv"]
    assert len(labels_after(run, images, *options)) == 48
    own = shutil.copytree(images, tmp_path / "images")
    shutil.copy(images_of(images)[0], own / "stray.jpg")
    assert "--class-level none" in refusal("extract", own, "-o", run, *options)
    assert len(labels_after(run, own, *options, "--class-level", "none")) == 48


def test_a_class_in_other_capitals_and_a_foreign_sheet_are_refused_and_lose_nothing(images, trained, project, tmp_path):
    before = (project / "config.toml").read_bytes(), outputs(project)
    name = names_in(images)[1]
    command = ["run", images, "-o", project, "--labels", trained / "labels.csv", "--labels", tmp_path / "more.csv"]
    write_manifest(tmp_path / "more.csv", ["path", "label"], [(name, truth(name).upper())])
    assert "differ only in capitals" in refusal(*command) and "more.csv" in refusal(*command)
    sheet_of(tmp_path / "more.csv", ["lake/a@1.jpg", "lake/b@2.jpg"])
    assert "more.csv: 2 of its 2 rows name no image" in refusal(*command, ranks=2)
    assert ((project / "config.toml").read_bytes(), outputs(project)) == before


def test_limit_takes_that_many_with_a_label_and_as_many_without(images, trained, run):
    imk("extract", images, "-o", run, "--labels", trained / "labels.csv", *ARCHIVE, "--limit", 20, ranks=2)
    assert sorted(row["status"] for row in rows(run / "images.csv")) == ["ok"] * 20 + ["unlabelled"] * 20


def test_a_tar_gives_the_picks_and_labels_of_its_folder(images, trained, project, run, tmp_path):
    members = [(name, (images / name).read_bytes()) for name in reversed(names_in(images))]
    (tmp_path / "all.tar.gz").write_bytes(tar_bytes(members, "w:gz"))
    imk("run", tmp_path / "all.tar.gz", "-o", run, "--labels", trained / "labels.csv", *ARCHIVE, ranks=2)
    for command in (["pick", "-n", 30], ["pick", "--random", "-n", 30], ["predict"]):
        imk(*command, run, "-o", tmp_path / "tar.csv", ranks=2)
        imk(*command, project, "-o", tmp_path / "folder.csv")
        assert (tmp_path / "tar.csv").read_text().replace("all.tar.gz/", "") == (tmp_path / "folder.csv").read_text()


def test_sets_without_labels_go_through_a_round(run, tmp_path):
    sets, classes = blob_sets(150)
    file = write_sets(tmp_path / "sets.h5", sets, classes)
    with h5py.File(file, "r+") as stored:
        del stored["labels"]
        stored["paths"] = [f"{label}@{number}" for number, label in enumerate(classes)]
    imk("extract", file, "-o", run, "--with-unlabelled", "--centers", 6, "--no-report")
    picked(run, tmp_path / "first.csv", "-n", 40)
    imk("run", file, "-o", run, "--labels", filled_in(tmp_path / "first.csv"))
    imk("predict", run, "-o", tmp_path / "shards.csv", ranks=2)
    imk("predict", run, file, "-o", tmp_path / "files.csv")
    assert (tmp_path / "shards.csv").read_bytes() == (tmp_path / "files.csv").read_bytes()
    imk("export", run, "--format", "vectors", "-o", tmp_path / "vectors.npy")
    expected = [np.concatenate([points.mean(axis=0), points.std(axis=0)]) for points in sets]
    np.testing.assert_allclose(np.load(tmp_path / "vectors.npy"), expected, atol=1e-5)


def test_bags_are_picked_labelled_and_counted_by_their_names(images, run, tmp_path):
    names = sorted(names_in(images), key=truth)
    table = [(name, f"{truth(name)}@bag {number // 3}", f"site {number // 3 % 2}") for number, name in enumerate(names)]
    manifest = write_manifest(tmp_path / "bags.csv", ["path", "bag", "site"], table)
    imk("extract", manifest, "-o", run, *ARCHIVE, "--image-root", images, "--bag-column", "bag")
    assert set(picked(run, tmp_path / "first.csv", "-n", 32)) < {bag for _, bag, _ in table}
    imk("run", manifest, "-o", run, "--labels", filled_in(tmp_path / "first.csv"), ranks=2)
    assert results(run)["images"] == 32
    imk("predict", run, "-o", tmp_path / "shards.csv", ranks=2)
    imk("predict", run, manifest, "-o", tmp_path / "files.csv", "--image-root", images, "--bag-column", "bag")
    assert (tmp_path / "shards.csv").read_bytes() == (tmp_path / "files.csv").read_bytes()
    assert len(picked(run, tmp_path / "audit.csv", "--random")) == 48
    imk(
        "count", run, "--audit", filled_in(tmp_path / "audit.csv"), "--report-by", "site", "-o", tmp_path / "counts.csv"
    )
    assert [(row["images"], row["low"], row["high"]) for row in rows(tmp_path / "counts.csv")] == [
        ("40", "10", "10")
    ] * 8


def test_plan_and_submit_cover_the_archives_pass(images, trained, project, tmp_path):
    def plan(*options):
        return json.loads(imk("plan", images, *ARCHIVE, "--json", *options).stdout)

    labels = ["--labels", trained / "labels.csv"]
    small, large, bare = plan(*labels), plan(*labels, "--images", 240_000), plan()
    assert [(facts["images"], facts["labelled"]) for facts in (small, large, bare)] == [
        (240, 48),
        (240_000, 48),
        (240, 0),
    ]
    shards = sum(path.stat().st_size for path in project.glob("features/*"))
    assert shards / 2 < small["disk_bytes"] < 4 * shards and large["disk_bytes"] > 300 * shards
    assert large["stages"]["extract"] > 100 * small["stages"]["extract"] and large["labelling_seconds"] > 0
    assert "--extract" in bare["submit"] and "--extract" not in small["submit"]

    def submitted(*words):
        return call([ROOT / "jobs/submit.sh", "--dry-run", *words], env={"IMK": IMK}).stdout

    assert f" extract {images} -o " in submitted(images, tmp_path / "new", "--", *ARCHIVE)
    assert f" run {images} -o " in submitted(images, project)
    assert f" predict {project} -o {tmp_path}/all.csv" in submitted(tmp_path / "all.csv", "--predict", project)
