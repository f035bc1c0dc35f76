"""The main job: its outputs, its stages, and its independence of ranks and threads."""

import json
import random
import re

import h5py
import numpy as np
import pytest
from sklearn import metrics
from tools import (
    QUICK,
    SMALL,
    blob_sets,
    call,
    images_of,
    imk,
    outputs,
    refusal,
    results,
    rows,
    shared,
    stamps,
    write_manifest,
    write_sets,
)


def test_outputs_agree_with_each_other(corpus, reference):
    result, predictions = results(reference), rows(reference / "predictions.csv")
    assert [row["path"] for row in predictions] == [str(path.relative_to(corpus)) for path in images_of(corpus)]
    truth, guess = ([row[column] for row in predictions] for column in ("label", "predicted"))
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(truth, guess))
    assert result["accuracy"] > 0.6
    assert result["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(truth, guess))
    assert result["macro_f1"] == pytest.approx(metrics.f1_score(truth, guess, average="macro"))
    confusion = np.sum([fold["confusion"] for fold in result["folds"]], 0)
    assert (confusion == metrics.confusion_matrix(truth, guess)).all()
    assert {row["status"] for row in rows(reference / "images.csv")} == {"ok"}
    timings = json.loads((reference / "timings.json").read_text())
    assert not timings["resumed"]
    assert all(timings["stages"][stage]["seconds"] > 0 for stage in ("extract", "cluster", "select", "gram", "svm"))


@pytest.mark.parametrize("ranks, threads", [(1, 2), (2, 1), (3, 2), (7, 1), (16, 1)])
def test_results_do_not_depend_on_ranks_or_threads(corpus, reference, run, ranks, threads):
    imk("run", corpus, "-o", run, *SMALL, "--threads", threads, ranks=ranks, env={"IMK_MESSAGE_LIMIT": "1000"})
    assert stamps(run / "features").keys() == stamps(reference / "features").keys()
    assert len(stamps(run / "features")) == 15  # so that the largest job has a rank without a shard
    assert outputs(run) == outputs(reference)
    assert (run / "model.h5").read_bytes() == (reference / "model.h5").read_bytes()


@pytest.mark.parametrize("ranks, node_size, nodes", [(2, 1, 2), (5, 2, 3)])
@pytest.mark.parametrize("solver", ["gathered", "distributed", "nystrom"])
def test_results_do_not_depend_on_nodes(corpus, tmp_path, run, solver, ranks, node_size, nodes):
    options = [*SMALL, "--folds", 2, "--solver", solver]
    imk("run", corpus, "-o", run, *options, ranks=ranks, env={"IMK_TEST_NODE_SIZE": str(node_size)})
    assert json.loads((run / "timings.json").read_text())["nodes"] == nodes
    imk("run", corpus, "-o", tmp_path / "alone", *options)
    assert outputs(run) == outputs(tmp_path / "alone")
    assert (run / "model.h5").read_bytes() == (tmp_path / "alone/model.h5").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        "--kernel matching",
        "--centers-from one-vs-rest --cluster-sample all",
        "--centers-from uniform --raw-kernel",
        "--features jets,sift,dense-sift,patches --balance",
        "--local-kernel polynomial --degree 3",
        "--cost inf",
        "--local-kernel linear",
        "--preset accurate",
    ],
)
def test_every_method_learns_and_is_independent_of_ranks(corpus, tmp_path, options):
    for ranks in (1, 3):
        imk("run", corpus, "-o", tmp_path / str(ranks), *QUICK, "--folds", 3, *options.split(), ranks=ranks)
    assert outputs(tmp_path / "1") == outputs(tmp_path / "3")
    assert results(tmp_path / "1")["accuracy"] > 0.4


def test_stage_commands_of_different_sizes_equal_one_run(corpus, reference, run):
    imk("extract", corpus, "-o", run, *SMALL, ranks=3)
    imk("cluster", run, ranks=2)
    assert len(stamps(run / "fits", "centers-*")) == 5 and not stamps(run / "fits", "tuning-*")
    imk("gram", run, ranks=3)
    assert list(run.glob("checkpoints/*/part-*")) and not (run / "results.json").exists()
    assert "waiting" in imk("status", run).stdout
    for stage in ("evaluate", "train", "report"):
        imk(stage, run, ranks=2)
    assert outputs(run) == outputs(reference)
    assert (run / "model.h5").exists() and (run / "report.html").exists()
    assert not list(run.glob("checkpoints/*/*"))
    assert "finished" in imk("status", run).stdout


def test_a_runs_config_repeats_it(corpus, reference, run):
    imk("run", corpus, "-o", run, "--config", reference / "config.toml")
    assert outputs(run) == outputs(reference)


def test_shuffled_labels_score_at_chance(tmp_path, run):
    imk("synth", "-o", tmp_path / "corpus", "--classes", 4, "--per-class", 100, "--size", "48x48")
    images = images_of(tmp_path / "corpus")
    labels = [image.parent.name for image in images]
    random.Random(0).shuffle(labels)
    imk("run", write_manifest(tmp_path / "shuffled.csv", ["path", "label"], zip(images, labels)), "-o", run, *QUICK)
    assert results(run)["accuracy"] == pytest.approx(0.25, abs=0.08)


def test_held_out_images_have_no_say_in_the_model(corpus, tmp_path):
    table = [(image, image.parent.name, "train" if i % 3 else "test") for i, image in enumerate(images_of(corpus))]
    fewer = [row for i, row in enumerate(table) if row[2] == "train" or i % 2]
    for name, part in (("all", table), ("fewer", fewer)):
        imk(
            "run",
            write_manifest(tmp_path / "split.csv", ["path", "label", "split"], part),
            "-o",
            tmp_path / name,
            *SMALL,
        )
    assert (tmp_path / "all/model.h5").read_bytes() == (tmp_path / "fewer/model.h5").read_bytes()


def test_limit_takes_nested_stratified_subsets(corpus, tmp_path):
    chosen = {}
    for limit in (20, 40):
        imk("run", corpus, "-o", tmp_path / str(limit), *QUICK, "--limit", limit)
        assert [item["support"] for item in results(tmp_path / str(limit))["classes"]] == [limit // 4] * 4
        chosen[limit] = {row["path"] for row in rows(tmp_path / str(limit) / "predictions.csv")}
    assert chosen[20] < chosen[40]


def test_a_fuzzifier_that_merges_centers_is_named(corpus, run):
    options = ["run", corpus, "-o", run, *QUICK, "--features", "dense-sift", "--cluster-iterations", 60]
    warning = re.search(
        r"--fuzzifier 2 merges centers.*Use --fuzzifier ([\d.]+)", imk(*options, "--fuzzifier", 2).stderr
    )
    assert "merges" not in imk(*options, "--fuzzifier", warning[1]).stderr


def test_identical_descriptors_give_no_nan(tmp_path, run):
    imk("run", write_sets(tmp_path / "same.h5", [np.ones((1 + i, 3)) for i in range(16)], [0, 1] * 8), "-o", run)
    assert all(np.isfinite(float(row["score"])) for row in rows(run / "predictions.csv"))


def test_a_hard_margin_that_does_not_exist_is_explained(tmp_path, run):
    sets, labels = blob_sets(30)
    sets[1] = sets[0]
    message = refusal(
        "run", write_sets(tmp_path / "sets.h5", sets, labels), "-o", run, *QUICK, "--cost", "inf", ranks=2
    )
    assert "cannot be separated" in message


def test_an_error_on_one_rank_ends_the_job_with_one_message(tmp_path, run):
    sets, labels = blob_sets(900)
    sets[700][1, 2] = np.nan  # only the rank that hashes this set sees it
    assert "set 700" in refusal("run", write_sets(tmp_path / "sets.h5", sets, labels), "-o", run, ranks=4)


@pytest.mark.parametrize(
    "options, expected",
    [
        ("--centers 0", "--centers"),
        ("--centers 2,4", "imk sweep"),
        ("--features surf", "jets2"),
        ("--memory 5", "16G"),
        ("--fuzzifier 0.5", "at least 1"),
        ("--kernel matching --solver nystrom", "indefinite"),
        ("--solver fastest", "nystrom"),
        ("--solver working-set", "distributed"),
        ("--weights grid", "--weights"),
        ("--range per-image", "drop it"),
        ("--solver nystrom --cost inf", "no hard margin"),
        ("--centres 4", "--centres"),
        ("--kernel matching --solver distributed", "indefinite"),
        ("--kernel matching --cost inf", "finite"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(corpus, run, options, expected):
    assert expected in refusal("run", corpus, "-o", run, *options.split())
    assert not run.exists()


def test_help_and_version():
    assert "mpirun" in imk("--help").stdout and "--fuzzifier" in imk("run", "--help").stdout
    assert imk("--version", ranks=2).stdout.count("imk 0.") == 1


def test_svm_train_repeats_the_predictions(reference, tmp_path):
    imk("export", reference, "--fold", 1, "--format", "libsvm", "-o", tmp_path / "fold")
    lines = [line.split(" ", 1) for line in (tmp_path / "fold").read_text().splitlines()]
    kernel = np.array(
        [[float(cell.split(":")[1]) for cell in line.split()[2:]] for line in open(tmp_path / "fold.test")]
    )
    result, decisions = results(reference), []
    for label in range(4):
        (tmp_path / "one").write_text("".join(f"{1 if int(own) == label else -1} {rest}\n" for own, rest in lines))
        call(["svm-train", "-t", 4, "-c", result["folds"][1]["cost"], tmp_path / "one", tmp_path / "model"])
        head, support = (tmp_path / "model").read_text().split("SV\n")
        terms = np.array([line.replace("0:", "").split() for line in support.splitlines()], float)
        decisions.append(kernel[:, terms[:, 1].astype(int) - 1] @ terms[:, 0] - float(re.search(r"rho (\S+)", head)[1]))
    ours = [row for row in rows(reference / "predictions.csv") if row["fold"] == "1"]
    assert [row["predicted"] for row in ours] == [result["classes"][c]["name"] for c in np.argmax(decisions, 0)]
    assert [float(row["score"]) for row in ours] == pytest.approx(np.max(decisions, 0), abs=1e-2)


def test_exported_decisions_give_the_class_figures(corpus, tmp_path, run):
    table = [(image, image.parent.name, "train" if i % 2 else "test") for i, image in enumerate(images_of(corpus))]
    imk("run", write_manifest(tmp_path / "split.csv", ["path", "label", "split"], table), "-o", run, *QUICK)
    imk("export", run, "-o", tmp_path / "fold.h5", ranks=2)
    with h5py.File(tmp_path / "fold.h5") as file:
        labels, decisions = file["labels"][()][file["train"][()] == 0], file["decision"][()]
    for c, item in enumerate(results(run)["classes"]):
        assert item["average_precision"] == pytest.approx(metrics.average_precision_score(labels == c, decisions[:, c]))
        assert item["error_rate"] == pytest.approx(np.mean((decisions[:, c] > 0) != (labels == c)))


@pytest.mark.parametrize(
    "options, flags",
    [
        ("", []),
        ("--centers 40 --cluster-sample all --cluster-iterations 1000", ["--converged"]),
        ("--kernel matching --max-points 60", []),
    ],
)
def test_the_oracle_agrees(run, tmp_path, options, flags):
    imk("extract", shared("corpora/four-objects.csv"), "-o", run, *options.split(), ranks=2)
    imk("export", run, "--fold", 2, "-o", tmp_path / "fold.h5", ranks=2)
    assert "agrees" in call(["/usr/bin/python3", shared("peers/check_export.py"), tmp_path / "fold.h5", *flags]).stdout


@pytest.mark.parametrize("name, least", [("grocery", 0.61), ("flowers", 0.69)])
def test_default_accuracy_on_photographs(run, name, least):
    imk("run", shared(f"corpora/{name}.csv"), "-o", run, "--no-model", ranks=2)
    assert results(run)["accuracy"] >= least
