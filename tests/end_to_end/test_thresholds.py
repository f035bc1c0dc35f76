"""A threshold finds the share of new positive images that it was set for, however its model came about."""

import h5py
import numpy as np
import pytest
from tools import imk, results, rows, write_sets

OPTIONS = ["--preset", "sets", "--centers", 8, "--no-report", "--threads", 1, "--positive", 1]


def around(random, count, *mean):
    center = np.pad(mean, (0, 8 - len(mean)))
    return [center + 0.4 * random.normal(size=8) + random.normal(size=(6, 8)) for _ in range(count)]


def write_split(path, random, signal, negatives, positives, negative_tests=10):
    """Beside the training sets, it has 400 positive test sets and some others."""
    counts = (negatives, positives, negative_tests, 400)
    sets = [own for side, count in enumerate(counts) for own in around(random, count, signal * (side % 2))]
    with h5py.File(write_sets(path, sets, np.repeat([0, 1, 0, 1], counts)), "a") as file:
        file["split"] = ["train"] * (negatives + positives) + ["test"] * (negative_tests + 400)
    return path


def test_a_weak_signal_is_found_as_often_as_asked(tmp_path):
    """There, tuning's choice flatters its own images most, and the values spread most as images are added."""
    found = []
    for seed in range(24):
        sets = write_split(tmp_path / "sets.h5", np.random.default_rng(seed), 0.2, negatives=60, positives=60)
        imk("run", sets, "-o", tmp_path / str(seed), *OPTIONS, "--no-model")
        found.append(results(tmp_path / str(seed))["operating_point"]["sensitivity"])
    assert 0.938 < np.mean(found) < 0.975


@pytest.mark.parametrize("options", [[], ["--solver", "distributed"], ["--solver", "nystrom", "--landmarks", 60]])
def test_a_large_corpus_uses_all_its_positives_on_any_ranks(tmp_path, options):
    """A threshold from 100 positives scatters by several points, so the sensitivity is the mean of eight corpora."""
    points = []
    for seed in range(8):
        random, run = np.random.default_rng(seed), tmp_path / str(seed)
        sets = write_split(tmp_path / f"{seed}.h5", random, 1.5, negatives=2900, positives=100, negative_tests=200)
        arguments = ["run", sets, *OPTIONS, "--tune-sample", 150, *options]
        imk(*arguments, "-o", run)
        with h5py.File(run / "model.h5") as model:
            assert len(model["operating_point/scores"]) == 100
        points.append(results(run)["operating_point"])
    assert 0.92 < np.mean([point["sensitivity"] for point in points]) < 0.985
    assert np.mean([point["specificity"] for point in points]) > 0.3
    imk(*arguments, "-o", tmp_path / "three", ranks=3)
    assert (tmp_path / "three/model.h5").read_bytes() == (run / "model.h5").read_bytes()


@pytest.mark.parametrize("options", [[], ["--tune-sample", 200]])
def test_an_update_sets_its_threshold_anew(tmp_path, options):
    """A threshold from 150 positives scatters by several points, so the sensitivity is the mean of four corpora."""
    flagged = []
    for seed in range(4):
        random, run, file = np.random.default_rng(seed), tmp_path / str(seed), tmp_path / f"{seed}.h5"
        sets, labels = around(random, 150, 0) + around(random, 150, 2), [0] * 150 + [1] * 150
        new = write_sets(tmp_path / "new.h5", around(random, 500, 2), [1] * 500)
        imk("run", write_sets(file, sets, labels), "-o", run, *OPTIONS, "--folds", 2, *options)
        false_alarms = around(random, 130, 1.6, 0.6)
        write_sets(file, sets + false_alarms, labels + [0] * 130)
        imk("train", run, "--from", run, ranks=2)
        imk("predict", run, new, "-o", tmp_path / "new.csv")
        flagged += [row["flagged"] == "1" for row in rows(tmp_path / "new.csv")]
    assert 0.915 < np.mean(flagged) < 0.985


def test_neither_output_flags_nor_test_labels_change_a_probability(tmp_path):
    def probabilities(name, *flags):
        imk("run", sets, "-o", tmp_path / name, "--centers", 4, "--sigma", 1, "--cost", 3, *flags)
        return [(row["0"], row["1"]) for row in rows(tmp_path / name / "probabilities.csv")]

    sets = write_split(tmp_path / "sets.h5", np.random.default_rng(0), 1, negatives=50, positives=50)
    whole = probabilities("whole")
    with h5py.File(sets, "a") as file:
        file["labels"][100:] = file["labels"][100:][::-1]
    assert probabilities("bare", "--no-model", "--no-report") == whole
    assert results(tmp_path / "bare")["calibration_error"] is not None
