"""--centers-from discriminative, and --also-discriminative."""

import json
import signal

import h5py
import numpy as np
import pytest
from interruptions import traced
from networks import NORMALIZATION, write_network
from tools import SMALL, imk, outputs, refusal, results, rows, stamps, write_sets

CHOSEN = ["--centers-from", "discriminative", "--neighbors", 1, "--folds", 2]
TWINNED = ["--also-discriminative", "imported", "--neighbors", "5:discriminative=1", "--folds", 2]
DIMENSION = 12


def sets_with_marks(labels, clutter):
    """Much clutter, and for each of a set's labels one descriptor near that label's own place."""
    places = np.random.default_rng(0).normal(size=(400, DIMENSION))
    places *= 5 / np.linalg.norm(places, axis=1, keepdims=True)
    random = np.random.default_rng(1)
    marks = [places[own].reshape(-1, DIMENSION) for own in labels]
    return [
        np.vstack([random.normal(size=(clutter, DIMENSION)), own + 0.2 * random.normal(size=own.shape)])
        for own in marks
    ]


def marked(path, labels, clutter):
    return write_sets(path, sets_with_marks(labels, clutter), labels)


def predictions(run, sets):
    imk("predict", run, sets, "-o", run / "new.csv")
    return rows(run / "new.csv")


def inner_scores(run):
    return [max(h5py.File(path)["tuning/scores"]) for path in run.glob("fits/tuning-*")]


def test_they_find_rare_evidence_that_fuzzy_c_means_misses(tmp_path):
    sets = marked(tmp_path / "sets.h5", np.arange(120) % 4, clutter=300)
    common = ["--centers", 8, "--no-model", "--no-report"]
    imk("extract", sets, "-o", tmp_path / "chosen", *CHOSEN, *common)
    imk("cluster", tmp_path / "chosen")
    searched = stamps(tmp_path / "chosen/fits", "search-*")
    imk("evaluate", tmp_path / "chosen")
    assert len(searched) == 2 and searched == stamps(tmp_path / "chosen/fits", "search-*")
    imk("run", sets, "-o", tmp_path / "clustered", *CHOSEN[2:], *common)
    assert results(tmp_path / "clustered")["accuracy"] < 0.5 and results(tmp_path / "chosen")["accuracy"] > 0.95


def test_beside_clustered_ones_each_kind_gets_the_weight_where_it_helps(tmp_path):
    labels, random = np.arange(160) % 4, np.random.default_rng(2)
    rare = marked(tmp_path / "rare.h5", labels, clutter=300)
    shifted = [random.normal(size=(300, DIMENSION)) + 0.8 * np.eye(DIMENSION)[label] for label in labels]
    common = write_sets(tmp_path / "common.h5", shifted, labels)
    runs = {"imported:discriminative": tmp_path / "rare", "imported": tmp_path / "common"}
    for sets, (winner, run) in zip((rare, common), runs.items()):
        imk("run", sets, "-o", run, *TWINNED, "--centers", "64:discriminative=8")
        assert all(fold["weights"][winner] > 0.6 for fold in results(run)["folds"]) and results(run)["accuracy"] > 0.7
        assert np.mean([row["predicted"] == str(own) for row, own in zip(predictions(run, sets), labels)]) > 0.9
    assert h5py.File(tmp_path / "rare/model.h5")["types"][-1] == b"imported:discriminative"

    imk("extract", marked(tmp_path / "more.h5", np.arange(200) % 4, clutter=300), "-o", tmp_path / "update")
    imk("train", tmp_path / "update", "--from", tmp_path / "rare")
    updated = predictions(tmp_path / "update", tmp_path / "more.h5")
    assert [row["predicted"] for row in updated] == [str(i % 4) for i in range(200)]


@pytest.mark.parametrize("solver", ["gathered", "distributed"])
def test_a_type_that_a_small_sample_shows_to_be_useless_costs_no_more(tmp_path, solver):
    sets = marked(tmp_path / "sets.h5", np.arange(1700) % 4, clutter=100)
    arguments = ["run", sets, *TWINNED, "--centers", 8, "--solver", solver, "--no-model", "--no-report"]
    kinds = [task[0] for task in traced(*arguments, "-o", tmp_path / "one", "--sigma", 1, "--threads", 1)]
    # Weights are learned once in each fold, on the small sample. That leaves one type, which needs none.
    assert kinds.count("kernel weights") == 2 and results(tmp_path / "one")["accuracy"] > 0.95
    for path in (tmp_path / "one").glob("fits/tuning-*"):
        assert list(h5py.File(path)["tuning/weights"]) == [0, 1]
    imk(*arguments, "-o", tmp_path / "three", "--sigma", 1, ranks=3)
    assert outputs(tmp_path / "three") == outputs(tmp_path / "one")


def test_options_that_twins_share_with_their_originals_are_refused_for_them(corpus, run):
    message = refusal("run", corpus, "-o", run, "--components", "8:discriminative=4")
    assert "--components '8:discriminative=4'" in message


def noise(path, count, seed=0):
    """Random words under random labels. Among so many words, some go with a label by chance, and look like evidence."""
    words, random = np.random.default_rng(0).normal(size=(1500, DIMENSION)), np.random.default_rng(seed + 1)
    return write_sets(path, [random.permutation(words)[:100] for _ in range(count)], np.arange(count) % 2)


def sureness_on_new_noise(run):
    return np.mean([float(row["probability"]) for row in predictions(run, noise(run / "new.h5", 100, seed=1))])


@pytest.mark.parametrize("options", ["", "--solver distributed --tune-sample 150", "--solver nystrom --landmarks 40"])
def test_with_random_labels_nothing_is_above_chance_or_confident(tmp_path, run, options):
    imk("run", noise(tmp_path / "noise.h5", 300), "-o", run, *CHOSEN, "--centers", 128, *options.split())
    assert 0.4 < results(run)["accuracy"] < 0.6 and np.mean(inner_scores(run)) < 0.59
    assert sureness_on_new_noise(run) < 0.62  # two standard errors of a calibration on 60 images
    approximations = [h5py.File(path)["approximation/approximate"][0] for path in run.glob("fits/approximation-*")]
    assert len(approximations) == ("nystrom" in options) and all(score < 0.59 for score in approximations)


@pytest.mark.parametrize("solver", ["gathered", "distributed"])
def test_they_are_the_same_on_any_job_and_after_a_stop(corpus, tmp_path, solver):
    network = ["--network", write_network(tmp_path / "net.onnx", ("map", "tokens")), *NORMALIZATION]
    arguments = ["run", corpus, *SMALL, *CHOSEN, *network, "--solver", solver, "--no-report"]
    alone, shared = tmp_path / "alone", tmp_path / "shared"
    kinds = [task[0] for task in traced(*arguments, "-o", alone, "--threads", 1)]
    traced(*arguments, "-o", shared, "--threads", 1, stop=(kinds.index("trying centers") + 2, signal.SIGUSR1))
    assert not list(shared.glob("fits/search-*"))
    imk(*arguments, "-o", shared, "--threads", 2, ranks=2)
    assert outputs(alone) == outputs(shared) and (alone / "model.h5").read_bytes() == (shared / "model.h5").read_bytes()


def test_several_labels_each_get_their_centers(tmp_path, run):
    shown = [np.flatnonzero(row) for row in np.random.default_rng(0).random((160, 3)) < 0.4]
    labels = ["|".join(map(str, own)) or "|" for own in shown]
    sets = write_sets(tmp_path / "sets.h5", sets_with_marks(shown, clutter=100), labels)
    imk("run", sets, "-o", run, *CHOSEN, "--centers", 9, "--multi-label", "--no-model")
    assert results(run)["accuracy"] > 0.85


def test_more_classes_than_are_searched(tmp_path, run):
    sets = marked(tmp_path / "sets.h5", np.arange(1800) % 300, clutter=3)
    options = [*CHOSEN, "--centers", 64, "--sigma", 1, "--cost", 10, "--no-model", "--no-report"]
    assert json.loads(imk("plan", sets, *options, "--json").stdout)["stages"]["cluster"] > 0
    imk("run", sets, "-o", run, *options)
    assert results(run)["accuracy"] > 0.2  # where chance is 1 in 300
    assert {h5py.File(path)["search/centers/0/3"].shape for path in run.glob("fits/search-*")} == {(64, DIMENSION)}


def test_an_update_keeps_them_and_is_not_flattered_by_them(tmp_path, run):
    imk("run", noise(tmp_path / "old.h5", 400), "-o", tmp_path / "old", *CHOSEN, "--centers", 256, "--no-report")
    imk("extract", noise(tmp_path / "all.h5", 700), "-o", run)
    imk("train", run, "--from", tmp_path / "old")
    before, after = (h5py.File(folder / "model.h5") for folder in (tmp_path / "old", run))
    for name in ("parts/0/vocabularies/0/centers", "lineage/choosers"):
        assert np.array_equal(before[name], after[name])
    assert len(after["lineage/choosers"]) == 400
    assert sureness_on_new_noise(run) < 0.65


def test_a_sweep_compares_them_with_clustered_ones(tmp_path, run):
    sets = marked(tmp_path / "sets.h5", np.arange(90) % 3, clutter=300)
    imk("sweep", sets, "-o", run, *TWINNED, "--centers", 6, "--centers-from", "pooled,discriminative")
    assert {row["centers_from"] for row in rows(run / "sweep.csv")} == {"pooled", "discriminative"}
    assert results(run)["accuracy"] > 0.95
