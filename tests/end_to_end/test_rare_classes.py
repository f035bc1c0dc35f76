"""Classes that are rare, or that lie in one group."""

import numpy as np
import pytest
from slides import write_folders, write_slide
from tools import imk, outputs, refusal, results, rows, write_manifest, write_sets

QUICKLY = ["--no-model", "--no-report"]


def weak_sets(count, share, shift=0.4):
    """The mean of a positive set is shifted by about its own deviation."""
    random = np.random.default_rng(0)
    labels = (np.arange(count) < share * count).astype(int)
    means = 0.3 * random.normal(size=(count, 12)) + shift * np.outer(labels, np.eye(12)[0])
    return [mean + random.normal(size=(30, 12)) for mean in means], labels


def test_a_rare_class_with_a_weak_signal_is_ranked_as_well_as_by_the_baseline(tmp_path, run):
    sets, labels = weak_sets(1200, share=0.08)
    folder = write_folders(tmp_path / "sets", sets, map(str, labels))
    imk("run", folder, "-o", run, *QUICKLY, "--rare-cost", 0)
    with_one_cost = results(run)["auc"]
    imk("run", folder, "-o", run, *QUICKLY, "--rare-cost", 3)
    imk("run", folder, "-o", tmp_path / "default", *QUICKLY, ranks=3)
    assert outputs(run) == outputs(tmp_path / "default")
    found, baseline = results(run), results(run)["baseline"]
    assert found["auc"] > baseline["auc"] - 0.02 and found["auc"] > with_one_cost + 0.02
    assert found["accuracy"] > baseline["accuracy"] - 0.01 and found["calibration_error"] < 0.03


def test_the_exact_solvers_agree_on_unequal_costs(tmp_path):
    sets = write_sets(tmp_path / "sets.h5", *weak_sets(600, share=0.15, shift=1))
    values = []
    for solver in ("gathered", "distributed"):
        options = ["--centers", 8, "--folds", 2, "--sigma", 0.7, "--cost", 0.5, "--rare-cost", 2, "--solver", solver]
        imk("run", sets, "-o", tmp_path / solver, *options, *QUICKLY, ranks=2)
        values.append([float(row["score"]) for row in rows(tmp_path / solver / "predictions.csv")])
    assert values[0] == pytest.approx(values[1], abs=0.01)
    assert "--rare-cost 0" in refusal("export", tmp_path / "gathered", "-o", tmp_path / "gram.h5")


def test_balance_finds_a_class_whose_training_images_are_one_group(tmp_path):
    random, table = np.random.default_rng(0), []
    for label, trained in enumerate([150, 60, 15, 15]):
        for number in range(trained + 20):
            values = random.normal(size=(20, 8)) + 0.8 * np.eye(8)[label]
            path = write_slide(tmp_path / f"sets/{label}-{number}.npy", values)
            is_of_one_day = label == 3 and number < trained
            table.append((path, label, "train" if number < trained else "test", "day" if is_of_one_day else path.stem))
    found = []
    for columns in (3, 4):
        header, cells = ["path", "label", "split", "group"][:columns], [row[:columns] for row in table]
        run = tmp_path / f"run-{columns}"
        imk("run", write_manifest(tmp_path / "all.csv", header, cells), "-o", run, "--balance", *QUICKLY)
        found.append(results(run)["folds"][0]["confusion"][3][3])
    without_groups, with_groups = found
    assert without_groups >= 15 and with_groups >= without_groups - 2
