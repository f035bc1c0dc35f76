"""The distributed solver: exact, and the same in any job."""

import json
import re
import shutil
import signal

import h5py
import numpy as np
import pytest
from interruptions import traced
from tools import QUICK, SMALL, blob_sets, decisions, imk, outputs, refusal, results, write_sets

DISTRIBUTED = [*QUICK, "--folds", 2, "--solver", "distributed"]


def solved(log):
    """For each batch of SVMs, how many it had and how many columns it computed."""
    return [(int(svms), int(columns)) for svms, columns in re.findall(r"(\d+) SVMs? on .* from (\d+) kernel", log)]


def records(run):
    return {path.name: path.read_bytes() for path in run.glob("fits/*")}


def write_split(path, sets, labels):
    """One fit, which holds out every fourth set."""
    write_sets(path, sets, labels)
    with h5py.File(path, "r+") as file:
        file["split"] = ["test" if i // 7 % 4 == 0 else "train" for i in range(len(sets))]
    return path


def assert_optimal(run, cost):
    """The conditions of Karush, Kuhn and Tucker, in float64, from the exported matrix and the stored coefficients."""
    imk("export", run, "--fold", 0, "-o", run / "export.h5")
    with h5py.File(run / "export.h5") as export, h5py.File(run / "index.h5") as index:
        train = np.flatnonzero(export["train"][()])
        train = train[np.argsort(index["content"][()][train], kind="stable")]
        gram, labels = export["gram"][()][np.ix_(train, train)].astype("f8"), export["labels"][()][train]
    with h5py.File(next(run.glob("fits/svms-*"))) as file:
        svms = {name: file["svms/0"][name][()] for name in ("classes", "support", "biases")}
        starts, rows, values = (file["svms/0/coefficients"][name][()] for name in ("starts", "rows", "values"))
    coefficients = np.zeros((len(svms["classes"]), len(train)))
    columns = np.repeat(svms["support"], np.diff(starts).astype(int))
    coefficients[rows if len(rows) else np.arange(len(values)) % len(coefficients), columns] = values
    signs = np.where(labels == svms["classes"][:, None], 1, -1)
    sizes, margins = signs * coefficients, signs * (coefficients @ gram + svms["biases"][:, None])
    slack = 1e-3 + 1e-7 * np.abs(coefficients).sum(axis=1).max()  # the record holds them in single precision
    assert slack < 0.05 and sizes.min() >= 0 and sizes.max() <= np.float32(cost)
    assert np.abs(coefficients.sum(axis=1)).max() < slack
    assert margins[sizes < np.float32(cost)].min() > 1 - slack and margins[sizes > 0].max() < 1 + slack


@pytest.mark.parametrize(
    "classes, shuffled, options",
    [
        (3, True, "--sigma 0.35 --cost 1000"),
        (3, False, "--sigma 0.2 --cost inf"),
        (300, False, "--sigma 0.7 --cost 30"),
        (3, False, "--local-kernel polynomial --sigma 1 --cost 1"),
    ],
)
def test_it_is_optimal_and_agrees_with_libsvm(tmp_path, run, classes, shuffled, options):
    sets, labels = blob_sets(1500, classes, spread=1.5)
    if shuffled:
        labels = np.random.default_rng(1).permutation(labels)
    corpus = write_split(tmp_path / "sets.h5", sets, labels)
    log = imk("run", corpus, "-o", run, *DISTRIBUTED, *options.split(), ranks=2).stderr
    assert solved(log)[-1][0] == classes
    assert (results(run)["solver"], results(run)["exact"], results(run)["converged"]) == ("distributed", True, True)
    assert_optimal(run, float(options.split()[-1]))
    imk("run", corpus, "-o", tmp_path / "libsvm", *QUICK, *options.split())
    assert results(tmp_path / "libsvm")["solver"] == "gathered"
    differences = abs(decisions(run)[0] - decisions(tmp_path / "libsvm")[0])
    # For a class of four images, libsvm's own tolerance leaves a few values 0.01 from the optimum.
    assert (differences.max() if classes < 300 else np.quantile(differences, 0.9999)) < 1e-2


def test_ranks_threads_nodes_and_memory_change_no_byte(noisy_sets, tmp_path):
    jobs = [(0, "--threads 1", {}), (3, "--threads 2", {}), (5, "--threads 1", {"IMK_TEST_NODE_SIZE": "2"})]
    jobs.append((0, "--threads 1 --memory 100M", {}))
    columns = []
    for number, (ranks, job, env) in enumerate(jobs):
        run = tmp_path / str(number)
        arguments = ["run", noisy_sets, "-o", run, *DISTRIBUTED, "--sigma", "0.5,1", "--tune-sample", 600, *job.split()]
        columns.append(solved(imk(*arguments, ranks=ranks, env=env).stderr)[-1][1])
        assert outputs(run) == outputs(tmp_path / "0") and records(run) == records(tmp_path / "0")
    assert columns[0] <= 1500 < columns[-1]  # the last job's cache was too small


@pytest.mark.parametrize(
    "options", ["", "--features jets2,patches", "--centers-from one-vs-rest"]
)
def test_tuning_scores_the_grid_alike_from_columns_and_from_whole_matrices(corpus, tmp_path, options):
    scores = []
    for solver in ("gathered", "distributed"):
        run = tmp_path / solver
        imk("run", corpus, "-o", run, *QUICK, "--folds", 2, "--solver", solver, *options.split(), ranks=2)
        tunings = sorted(run.glob("fits/tuning-*"), key=lambda path: path.stat().st_mtime_ns)
        scores.append(np.array([h5py.File(path)["tuning/scores"][()] for path in tunings]))
    assert scores[0].std() > 0 and abs(scores[0] - scores[1]).max() < 1.5 / 48  # one image at a tie


def test_a_sweep_does_not_depend_on_the_solver(corpus, tmp_path):
    errors = []
    for solver in ("gathered", "distributed"):
        imk("sweep", corpus, "-o", tmp_path / solver, *QUICK, "--centers", "4,16", "--solver", solver, ranks=3)
        errors.append(np.loadtxt(tmp_path / solver / "sweep.csv", delimiter=",", skiprows=1, usecols=8))
    assert errors[0].std() > 0 and abs(errors[0] - errors[1]).max() < 1.5 / 96


def test_a_class_without_a_hard_margin_is_refused(tmp_path, run):
    sets, labels = blob_sets(70)
    corpus = write_split(tmp_path / "sets.h5", sets + sets[7:9], [*labels, *labels[8:10]])
    assert "no hard margin" in refusal("run", corpus, "-o", run, *DISTRIBUTED, "--cost", "inf", "--sigma", 1, ranks=2)


@pytest.mark.parametrize("stop, often", [(signal.SIGKILL, ["--checkpoint-seconds", 0]), (signal.SIGUSR1, [])])
@pytest.mark.parametrize("share", [0.3, 0.95])
def test_it_resumes_between_rounds_in_any_job(noisy_sets, tmp_path, run, stop, often, share):
    options = [*DISTRIBUTED, "--sigma", 1, "--tune-sample", 900, "--threads", 1]
    unbroken = traced("run", noisy_sets, "-o", tmp_path / "unbroken", *options)
    rounds = [number for number, task in enumerate(unbroken, 1) if task[0] == "round"]
    count = rounds[int(share * len(rounds))]
    before = traced("run", noisy_sets, "-o", run, *options, *often, stop=(count, stop))
    elsewhere = shutil.copytree(run, tmp_path / "elsewhere")
    assert before + traced("run", noisy_sets, "-o", run, *options) == unbroken
    imk("run", noisy_sets, "-o", elsewhere, *options, ranks=3, env={"IMK_TEST_NODE_SIZE": "2"})
    assert records(run) == records(elsewhere) == records(tmp_path / "unbroken")


def test_it_is_the_default_above_4000_images_and_tunes_there(tmp_path, run):
    corpus = write_sets(tmp_path / "sets.h5", *blob_sets(4002, spread=0.6))
    log = imk("run", corpus, "-o", run, *SMALL, "--folds", 2, "--tune-sample", 300, "--no-report").stderr
    assert results(run)["solver"] == "distributed" and json.loads((run / "plan.json").read_text())["batched_tuning"]
    assert [svms for svms, _ in solved(log)] == [3 * 3 * 3 * 2, 3, 3] * 3  # tuning, the fit, and its calibration
