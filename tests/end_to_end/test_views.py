"""--views: training on each image's mirrors and turns."""

import json
import shutil
import signal
import tarfile

import numpy as np
import pytest
from archives import ARCHIVE, names_in, sheet_of
from interruptions import traced
from networks import NORMALIZATION, write_network
from PIL import Image
from test_discriminative import inner_scores
from test_light_kernels import stored_images, with_split
from tools import SMALL, images_of, imk, outputs, refusal, results, rows, scores, write_manifest

UPRIGHT = ["--features", "upright-jets", "--centers", 16, "--max-points", 64, "--cluster-iterations", 5]
TURNED = [*SMALL, "--views", "turned", "--folds", 2, "--no-report"]


def view_of(pixels, view):
    return np.rot90(pixels[:, ::-1] if view % 2 else pixels, view // 2)


def write_patterns(folder, views_of_tests):
    """Four arrangements of the same 16 shades. The training images are upright, and the test images are not."""
    random = np.random.default_rng(0)
    patterns = [random.permutation(16).reshape(4, 4).repeat(8, 0).repeat(8, 1) * 14 for _ in range(4)]
    folder.mkdir()
    table = []
    for number in range(24 + 56):
        label, trains = number % 4, number < 24
        pixels = (patterns[label] + random.uniform(0, 40, (32, 32))).astype("u1")
        view = 0 if trains else views_of_tests[number // 4 % len(views_of_tests)]
        Image.fromarray(view_of(pixels, view)).save(folder / f"{number}.png")
        table.append((f"{number}.png", label, "train" if trains else "test"))
    return write_manifest(folder / "all.csv", ["path", "label", "split"], table)


@pytest.mark.parametrize("enough, too_few, views", [("mirrored", "plain", [1]), ("turned", "mirrored", range(1, 8))])
def test_a_model_knows_the_views_that_it_trained_on(tmp_path, run, enough, too_few, views):
    sheet = write_patterns(tmp_path / "patterns", views)
    options = [*UPRIGHT, "--near-copies", "ignore", "--no-report"]
    imk("run", sheet, "-o", run, *options, "--views", too_few)
    assert results(run)["accuracy"] < 0.7
    imk("run", sheet, "-o", run, *options, "--views", enough)
    assert results(run)["accuracy"] == 1


def test_held_out_images_are_extracted_and_counted_once(corpus, tmp_path, run):
    sheet = with_split(corpus, tmp_path / "all.csv")
    imk("run", sheet, "-o", run, *SMALL, "--views", "turned")
    fold = results(run)["folds"][0]
    assert stored_images(run) == 8 * 64 + 32 and len(rows(run / "images.csv")) == 96
    assert (fold["train_images"], fold["tuning_images"], fold["test_images"]) == (64, 64, 32)
    assert np.sum(fold["confusion"]) == len(rows(run / "predictions.csv")) == 32
    assert "quarter turns and mirrors" in (run / "report.html").read_text()
    assert not [task for task in traced("run", sheet, "-o", run, *SMALL, "--views", "mirrored") if task[0] == "shard"]


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--centers-from discriminative",
        "--solver distributed --tune-sample 24",
        "--solver nystrom --landmarks 40",
        "--positive b --sensitivity 0.8",
    ],
)
def test_views_of_noise_flatter_no_figure(tmp_path, run, options):
    """Jets do not change with a turn, so a view in another fold would give its image's label away."""
    random = np.random.default_rng(0)
    for number in range(120):
        folder = tmp_path / "noise" / "ab"[number % 2]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(256, size=(12, 12, 3), dtype="u1")
        Image.fromarray(pixels).resize((48, 48), Image.BICUBIC).save(folder / f"{number}.png")
    imk("run", tmp_path / "noise", "-o", run, *TURNED, "--position-weight", 0, "--no-model", *options.split())
    assert results(run)["accuracy"] < 0.65 and results(run)["baseline"]["accuracy"] < 0.65
    assert max(inner_scores(run)) < 0.8
    assert np.mean([max(float(row["a"]), float(row["b"])) for row in rows(run / "probabilities.csv")]) < 0.72


def test_the_same_bytes_on_any_ranks_from_a_tar_and_after_a_kill(corpus, tmp_path, run):
    options = [*TURNED, "--network", write_network(tmp_path / "tiny.onnx", ["map", "tokens"]), *NORMALIZATION]
    unbroken = traced("run", corpus, "-o", run, *options, "--threads", 1)
    shards = [number for number, task in enumerate(unbroken) if task[0] == "shard"]
    killed = ["run", corpus, "-o", tmp_path / "killed", *options, "--threads", 1]
    traced(*killed, stop=(shards[len(shards) // 2], signal.SIGKILL))
    assert 0 < sum(task[0] == "shard" for task in traced(*killed)) < len(shards)
    imk("run", corpus, "-o", tmp_path / "ranks", *options, "--threads", 2, ranks=3, env={"IMK_TEST_NODE_SIZE": "2"})
    for other in ("killed", "ranks"):
        assert outputs(tmp_path / other) == outputs(run)
        assert (tmp_path / other / "model.h5").read_bytes() == (run / "model.h5").read_bytes()
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar:
        tar.add(corpus, "images")
    imk("run", tmp_path / "all.tar.gz", "-o", tmp_path / "tar", *options, ranks=2)
    assert scores(tmp_path / "tar") == scores(run)


def test_explanations_add_up_and_name_each_neighbor_once(corpus, tmp_path, run):
    sheet = with_split(corpus, tmp_path / "all.csv")
    imk("run", sheet, "-o", run, *SMALL, "--views", "turned", "--model-precision", 32)
    imk("predict", run, sheet, "-o", tmp_path / "out.csv", "--explain", tmp_path / "why", "--nearest", 3, ranks=2)
    ours = {row["path"]: row for row in rows(tmp_path / "out.csv")}
    training = {row["path"] for row in rows(sheet) if row["split"] == "train"}
    for held_out in rows(run / "predictions.csv"):
        row = ours[held_out["path"]]
        parts = sum(float(row[name]) for name in ("points_share", "pooled_share", "bias"))
        assert row["score"] == held_out["score"] and parts == pytest.approx(float(row["score"]), abs=1e-3)
        assert len({row[f"nearest_{place}"] for place in (1, 2, 3)} & training) == 3


def test_an_update_keeps_the_views_and_extracts_those_of_new_images(own_corpus, tmp_path, run):
    later = {image: shutil.move(image, tmp_path / f"{i}.jpg") for i, image in enumerate(images_of(own_corpus)[::12])}
    imk("run", own_corpus, "-o", run, *TURNED, "--solver", "distributed")
    first = shutil.copy(run / "model.h5", tmp_path / "first.h5")
    for image, kept in later.items():
        shutil.move(kept, image)
    imk("extract", own_corpus, "-o", run)
    assert stored_images(run) == 8 * 96
    assert "8 training images are new" in imk("train", run, "--from", first).stderr

    imk("extract", own_corpus, "-o", tmp_path / "plain", *SMALL, "--folds", 2, "--solver", "distributed")
    imk("train", tmp_path / "plain", "--from", first, "--no-report", ranks=2)
    for folder in (run, tmp_path / "plain"):
        imk("predict", folder / "model.h5", own_corpus, "-o", folder / "out.csv")
    assert (run / "out.csv").read_bytes() == (tmp_path / "plain/out.csv").read_bytes()


def test_an_archive_turns_only_its_labelled_images(images, tmp_path, run):
    labels = sheet_of(tmp_path / "labels.csv", names_in(images)[::5])
    imk("run", images, "-o", run, "--labels", labels, *ARCHIVE, "--views", "turned")
    assert stored_images(run) == 240 + 7 * 48
    imk("predict", run, "-o", tmp_path / "all.csv")
    assert len(rows(tmp_path / "all.csv")) == 240


def test_each_member_of_a_bag_is_turned(tmp_path, run):
    sheet = write_patterns(tmp_path / "patterns", range(1, 8))
    table = [(*row.values(), f"{int(row['path'][:-4]) // 8}-{row['label']}") for row in rows(sheet)]
    write_manifest(sheet, ["path", "label", "split", "bag"], table)
    imk("run", sheet, "-o", run, *UPRIGHT, "--near-copies", "ignore", "--bag-column", "bag", "--views", "turned")
    assert results(run)["images"] == 40 and results(run)["accuracy"] > 0.9


def test_a_sweep_trains_each_setting_on_the_views(tmp_path, run):
    sheet = write_patterns(tmp_path / "patterns", range(1, 8))
    imk("sweep", sheet, "-o", run, *UPRIGHT, "--near-copies", "ignore", "--views", "turned", "--neighbors", "2,5")
    table = rows(run / "sweep.csv")
    assert {row["neighbors"] for row in table} == {"2", "5"} and results(run)["accuracy"] == 1
    assert max(float(row["nested_error_rate"]) for row in table) < 0.1


def test_a_plan_counts_the_views(corpus):
    options = [*SMALL, "--images", 3000, "--solver", "distributed", "--json"]
    plain, turned = (json.loads(imk("plan", corpus, *options, "--views", name).stdout) for name in ("plain", "turned"))
    assert plain["images"] == turned["images"] == 3000
    assert turned["disk_bytes"] > 4 * plain["disk_bytes"] and turned["memory_bytes"] > plain["memory_bytes"]


def test_what_has_no_views_is_refused(corpus, noisy_sets, tmp_path, run):
    assert "holds descriptors; drop it" in refusal("run", noisy_sets, "-o", tmp_path / "sets", "--views", "mirrored")
    imk("run", corpus, "-o", run, *TURNED, "--no-model")
    assert "--views plain" in refusal("export", run, "-o", tmp_path / "gram.h5")
