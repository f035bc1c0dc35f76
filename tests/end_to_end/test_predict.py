"""Models, and prediction from them alone."""

import shutil
import signal

import h5py
import numpy as np
import pytest
from interruptions import traced
from tools import QUICK, SMALL, blob_sets, images_of, imk, refusal, results, rows, write_manifest, write_sets


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--preset paper",
        "--preset accurate",
        "--kernel matching",
        "--solver distributed",
        "--solver nystrom --landmarks 30",
        "--balance --local-kernel linear",
    ],
)
def test_a_copied_model_repeats_the_runs_predictions(corpus, tmp_path, run, options):
    table = [(image, image.parent.name, "train" if i % 3 else "test") for i, image in enumerate(images_of(corpus))]
    imk(
        "run",
        write_manifest(tmp_path / "all.csv", ["path", "label", "split"], table),
        "-o",
        run,
        *SMALL,
        *options.split(),
        "--model-precision",
        32,
    )
    expected, accuracy = rows(run / "predictions.csv"), results(run)["accuracy"]
    shutil.copy(run / "model.h5", tmp_path)
    shutil.rmtree(run)
    tested = write_manifest(tmp_path / "test.csv", ["path", "label"], [row[:2] for row in table if row[2] == "test"])
    assert (
        f"Accuracy {accuracy:.4f}"
        in imk("predict", tmp_path / "model.h5", tested, "-o", tmp_path / "out.csv", ranks=2).stdout
    )
    columns = ("path", "predicted", "score")
    assert [[row[c] for c in columns] for row in rows(tmp_path / "out.csv")] == [
        [row[c] for c in columns] for row in expected
    ]


@pytest.mark.parametrize("options", ["--centers 200", "--kernel matching", "--raw-kernel --local-kernel polynomial"])
def test_the_default_model_has_a_byte_for_each_value_and_nearly_the_same_scores(corpus, tmp_path, run, options):
    imk("run", corpus, "-o", run, *SMALL, "--folds", 2, "--no-report", *options.split())
    small = shutil.copy(run / "model.h5", tmp_path / "small.h5")
    imk("train", run, "--model-precision", 32)
    assert small.stat().st_size < 0.45 * (run / "model.h5").stat().st_size
    imk("synth", "-o", tmp_path / "new", "--per-class", 75, "--size", "80x64")
    imk("predict", run / "model.h5", tmp_path / "new", "-o", tmp_path / "exact.csv")
    for ranks in (1, 3):
        imk("predict", small, tmp_path / "new", "-o", tmp_path / f"{ranks}.csv", ranks=ranks)
    assert (tmp_path / "1.csv").read_bytes() == (tmp_path / "3.csv").read_bytes()
    exact, rounded = ([float(row["score"]) for row in rows(tmp_path / name)] for name in ("exact.csv", "1.csv"))
    assert rounded == pytest.approx(exact, abs=0.05) and rounded != exact


def test_top_classes_and_unreadable_images(corpus, reference, tmp_path):
    (tmp_path / "bad.jpg").write_text("not an image")
    imk(
        "predict",
        reference / "model.h5",
        tmp_path / "bad.jpg",
        corpus / "class-1",
        tmp_path / "gone.png",
        "-o",
        tmp_path / "out.csv",
        "--top",
        9,
    )
    bad, *good, gone = rows(tmp_path / "out.csv")
    assert (bad["status"], bad["predicted"], gone["status"]) == ("skipped", "", "skipped") and "missing" in gone[
        "reason"
    ]
    assert len(good) == 24
    for row in good:
        shares = [float(row[column]) for column in ("probability", "probability_2", "probability_3", "probability_4")]
        assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1, abs=1e-5)
    assert not (tmp_path / "out.csv.parts").exists()


def test_probabilities_are_calibrated_on_new_sets(tmp_path, run):
    sets, labels = blob_sets(4000, spread=1.6)
    imk("run", write_sets(tmp_path / "old.h5", sets[:1500], labels[:1500]), "-o", run, *SMALL, "--folds", 2)
    imk(
        "predict",
        run / "model.h5",
        write_sets(tmp_path / "new.h5", sets[1500:], labels[1500:]),
        "-o",
        tmp_path / "out.csv",
    )
    table = rows(tmp_path / "out.csv")
    sure = np.array([float(row["probability"]) for row in table])
    right = np.array([int(row["predicted"]) for row in table]) == labels[1500:]
    for half in np.array_split(np.argsort(sure), 2):
        assert sure[half].mean() == pytest.approx(right[half].mean(), abs=0.06)


def test_a_wild_descriptor_gives_no_nan(tmp_path, run):
    sets, labels = blob_sets(60)
    imk("run", write_sets(tmp_path / "old.h5", sets, labels), "-o", run, *SMALL)
    wild = write_sets(tmp_path / "new.h5", [1e36 * points for points in sets], labels)
    imk("predict", run / "model.h5", wild, "-o", tmp_path / "out.csv")
    assert all(0.3 < float(row["probability"]) <= 1 for row in rows(tmp_path / "out.csv"))


def test_balance_helps_rare_classes(tmp_path):
    sets, labels = blob_sets(3000, spread=1.8)
    kept = [i for i in range(3000) if labels[i] == 0 or i < 120]
    corpus = write_sets(tmp_path / "sets.h5", [sets[i] for i in kept], labels[kept])
    imk("run", corpus, "-o", tmp_path / "plain", *QUICK)
    imk("run", corpus, "-o", tmp_path / "balanced", *QUICK, "--balance")
    assert results(tmp_path / "balanced")["balanced_accuracy"] > results(tmp_path / "plain")["balanced_accuracy"] + 0.1


@pytest.mark.parametrize("stop, seconds", [(signal.SIGUSR1, 1000), (signal.SIGKILL, 0)])
def test_a_stopped_prediction_resumes_with_the_chunks_that_it_lacks(corpus, reference, tmp_path, stop, seconds):
    arguments = ["predict", reference / "model.h5", corpus, "--threads", 1, "--checkpoint-seconds", seconds, "-o"]
    unbroken = traced(*arguments, tmp_path / "unbroken.csv")
    before = traced(*arguments, tmp_path / "out.csv", stop=(5, stop))
    assert before == unbroken[:5] and not (tmp_path / "out.csv").exists()
    assert sorted(traced(*arguments, tmp_path / "out.csv", ranks=3)) == sorted(unbroken[5:])
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()


def test_unusable_models_and_requests_are_refused(corpus, reference, tmp_path):
    model = tmp_path / "model.h5"
    arguments = ["predict", model, corpus, "-o", tmp_path / "out.csv"]
    model.write_bytes((reference / "model.h5").read_bytes()[:-2000])
    assert "damaged" in refusal(*arguments)
    shutil.copy(reference / "model.h5", model)
    assert "trained on images" in refusal(
        "predict", model, write_sets(tmp_path / "sets.h5", *blob_sets(6)), "-o", tmp_path / "out.csv"
    )
    assert "overwrite" in refusal("predict", model, corpus, "-o", model)
    with h5py.File(model, "r+") as file:
        file["parts/0/machines/coefficients/values"][0] += 1
    assert "damaged" in refusal(*arguments, ranks=2)
    with h5py.File(model, "r+") as file:
        file.attrs["format_version"] += 1
    assert "newer" in refusal(*arguments)
    assert not (tmp_path / "out.csv").exists()


def test_a_model_of_many_classes_holds_few_coefficients(tmp_path, run):
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(900, classes=150, spread=0.2))
    imk("run", sets, "-o", run, *SMALL, "--folds", 2, "--sigma", 1, "--cost", 10, "--no-report")
    with h5py.File(run / "model.h5") as model:
        machines = model["parts/0/machines"]
        starts, classes, values = (machines["coefficients"][name][()] for name in ("starts", "rows", "values"))
        assert len(starts) == len(machines["support"]) + 1 and starts[-1] == len(classes) == len(values)
    assert values.all() and len(values) < 150 * len(starts) / 4
    assert np.bincount(classes, values) == pytest.approx(np.zeros(150), abs=1e-3)
