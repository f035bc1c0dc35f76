"""Intervals, and imk compare."""

import json

import h5py
import numpy as np
import pytest
from scipy.stats import binomtest
from tools import QUICK, blob_sets, imk, refusal, results, rows, write_sets


def right_in(run):
    return np.array([row["label"] == row["predicted"] for row in rows(run / "predictions.csv")])


def test_intervals_are_wilsons_without_groups(corpus, run):
    summary = imk("run", corpus, "-o", run, *QUICK).stdout
    right, found = right_in(run), results(run)
    interval = binomtest(right.sum(), len(right)).proportion_ci(method="wilson")
    assert found["accuracy_interval"] == pytest.approx(interval, abs=1e-6)
    assert f"{interval.low:.4f} to {interval.high:.4f}" in summary
    for item, own in zip(found["classes"], np.split(right, 4)):
        assert item["recall_interval"] == pytest.approx(binomtest(own.sum(), 24).proportion_ci(method="wilson"))


def test_an_interval_is_as_wide_as_resampling_the_groups_makes_it(tmp_path, run):
    sets, labels = blob_sets(150, spread=2)
    random = np.random.default_rng(0)
    views = [points + 0.01 * random.normal(size=points.shape) for points in sets for _ in range(6)]
    corpus = write_sets(tmp_path / "sets.h5", views, labels.repeat(6))
    with h5py.File(corpus, "r+") as file:
        file["groups"] = [str(group) for group in np.arange(150).repeat(6)]
    imk("run", corpus, "-o", run, *QUICK)
    resampled = random.choice(right_in(run).reshape(150, 6).mean(1), (20000, 150)).mean(1)
    assert results(run)["accuracy_interval"] == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.012)


def test_runs_are_paired_by_image_and_tested_as_mcnemar_does(tmp_path):
    sets, labels = blob_sets(600, spread=1.5)
    weak, strong = tmp_path / "weak", tmp_path / "strong"
    imk("run", write_sets(tmp_path / "all.h5", sets, labels), "-o", weak, *QUICK, "--centers", 2, "--neighbors", 1)
    imk("run", write_sets(tmp_path / "turned.h5", sets[:59:-1], labels[:59:-1]), "-o", strong, *QUICK)
    gains = right_in(strong)[::-1].astype(int) - right_in(weak)[60:]

    found = json.loads(imk("compare", weak, strong, "--json", ranks=2).stdout)
    assert found["unpaired"] == [60, 0]
    for item, own in [(found, gains), *((item, gains[labels[60:] == int(item["name"])]) for item in found["classes"])]:
        half_width = 1.96 * own.std() / np.sqrt(len(own))
        assert item["difference"] == pytest.approx(own.mean())
        assert item["interval"] == pytest.approx([own.mean() - half_width, own.mean() + half_width], abs=0.003)
        assert item["p_value"] == pytest.approx(binomtest((own > 0).sum(), (own != 0).sum()).pvalue)
    assert "The second is more accurate" in imk("compare", weak, strong).stdout
    assert "do not tell the runs apart" in imk("compare", weak, weak).stdout


def test_runs_without_common_results_are_refused(corpus, reference, tmp_path, run):
    imk("extract", write_sets(tmp_path / "sets.h5", *blob_sets(60)), "-o", run, *QUICK)
    assert "imk evaluate" in refusal("compare", reference, run)
    imk("evaluate", run)
    assert "share no held-out image" in refusal("compare", reference, run)
    assert str(corpus) in refusal("compare", reference, corpus)
