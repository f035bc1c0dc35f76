"""AUC, curves, the baseline, thresholds and figures by a column, each against an independent computation."""

import re

import h5py
import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tools import SMALL, blob_sets, imk, refusal, results, rows, stamps, write_manifest, write_sets

OPTIONS = ["--centers", 8, "--cluster-iterations", 5]
FLAGGING = ["--positive", "1,2", "--sensitivity", 0.9]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """900 sets in groups of two at three sites, and 600 that are new."""
    folder = tmp_path_factory.mktemp("study")
    sets, labels = blob_sets(1500, spread=2.5)
    for name, part in (("old", slice(900)), ("new", slice(900, None))):
        with h5py.File(write_sets(folder / f"{name}.h5", sets[part], labels[part]), "r+") as file:
            file["paths"] = [str(number) for number in range(1500)[part]]
    table = [(n, labels[n], n // 6 * 3 + n % 3, ("north", "=south", "")[n // 300]) for n in range(900)]
    sheet = write_manifest(folder / "sheet.csv", ["path", "label", "group", "site"], table)
    arguments = ["run", folder / "old.h5", "--labels", sheet, "--report-by", "site", *OPTIONS, *FLAGGING]
    summary = imk(*arguments, "-o", folder / "run").stdout
    held_out = rows(folder / "run/probabilities.csv")
    return dict(
        folder=folder,
        run=folder / "run",
        arguments=arguments,
        summary=summary,
        sets=sets[:900],
        labels=labels[:900],
        new_labels=labels[900:],
        groups=np.array([row[2] for row in table]),
        folds=np.array([int(row["fold"]) for row in held_out]),
        shares=np.array([[float(row[name]) for name in "012"] for row in held_out]),
    )


def mean_over_folds(figure, is_member, scores, folds):
    """Each fold weighs as its pairs of a member and another image."""
    parts = [folds == fold for fold in np.unique(folds)]
    pairs = [is_member[part].sum() * (~is_member[part]).sum() for part in parts]
    return np.average([figure(is_member[part], scores[part]) for part in parts], axis=0, weights=pairs)


def auc_in_folds(labels, shares, folds):
    return np.mean([mean_over_folds(metrics.roc_auc_score, labels == c, shares[:, c], folds) for c in range(3)])


def curve_by_recall(is_member, scores):
    wrong, recall, cuts = metrics.roc_curve(is_member, scores, drop_intermediate=False)
    steps = np.searchsorted(recall, np.arange(1, 101) / 100 - 1e-9)
    return [[cuts[at], recall[at], wrong[at], np.mean(is_member[scores >= cuts[at]])] for at in steps]


def test_the_figures_are_scikit_learns(study):
    found, labels, shares, folds = results(study["run"]), study["labels"], study["shares"], study["folds"]
    assert list(rows(study["run"] / "probabilities.csv")[0]) == ["path", "label", "fold", "0", "1", "2"]
    assert found["auc"] == pytest.approx(auc_in_folds(labels, shares, folds))
    assert found["auc"] < 0.99
    curves = rows(study["run"] / "figures/curves.csv")
    for c, own in enumerate(found["classes"]):
        assert own["auc"] == pytest.approx(mean_over_folds(metrics.roc_auc_score, labels == c, shares[:, c], folds))
        assert own["specificity"] == pytest.approx(metrics.recall_score(labels != c, shares.argmax(axis=1) != c))
        columns = ("threshold", "recall", "false_positive_rate", "precision")
        stated = np.array([[float(row[name]) for name in columns] for row in curves if row["class"] == str(c)])
        steps = mean_over_folds(curve_by_recall, labels == c, shares[:, c], folds)
        assert stated == pytest.approx(np.unique(steps, axis=0)[::-1], abs=1e-6)

    right, stated = calibration_curve(shares.argmax(axis=1) == labels, shares.max(axis=1), n_bins=10)
    bins = np.array([list(map(float, row.values())) for row in rows(study["run"] / "figures/calibration.csv")])
    assert bins[:, :2] == pytest.approx(np.c_[stated, right], abs=1e-6)
    assert found["calibration_error"] == pytest.approx(np.abs(right - stated) @ bins[:, 2] / 900, abs=1e-6)


def test_intervals_are_those_of_resampled_groups(study):
    found, labels, shares = results(study["run"]), study["labels"], study["shares"]
    members = np.argsort(study["groups"], kind="stable").reshape(-1, 2)
    figures = []
    for drawn in np.random.default_rng(0).integers(450, size=(1000, 450)):
        truth, own = labels[members[drawn].ravel()], shares[members[drawn].ravel()]
        ranks, sizes = stats.rankdata(own, axis=0), np.bincount(truth)
        aucs = [(ranks[truth == c, c].mean() - (sizes[c] + 1) / 2) / (900 - sizes[c]) for c in range(3)]
        recalls = [np.mean(own[truth == c].argmax(axis=1) == c) for c in range(3)]
        figures.append([np.mean(aucs), aucs[0], np.mean(recalls), np.mean(own[truth != 0].argmax(axis=1) != 0)])
    first = found["classes"][0]
    stated = [found["auc_interval"], first["auc_interval"], found["balanced_accuracy_interval"]]
    for interval, resampled in zip([*stated, first["specificity_interval"]], np.percentile(figures, [2.5, 97.5], 0).T):
        assert interval == pytest.approx(resampled, abs=0.12 * np.ptp(resampled))


def test_the_baseline_is_logistic_regression_in_the_same_folds(study):
    pooled = np.array([np.r_[own.mean(axis=0), own.std(axis=0)] for own in study["sets"]])
    labels, shares = study["labels"], np.zeros((900, 3))
    for fold in range(4):
        test = study["folds"] == fold
        probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(pooled[~test], labels[~test])
        shares[test] = probe.predict_proba(pooled[test])
    found = results(study["run"])
    baseline = found["baseline"]
    assert baseline["accuracy"] == pytest.approx(np.mean(shares.argmax(axis=1) == labels), abs=0.005)
    assert baseline["auc"] == pytest.approx(auc_in_folds(labels, shares, study["folds"]), abs=0.001)
    assert baseline["auc_difference"] == pytest.approx(found["auc"] - baseline["auc"])
    assert baseline["difference"] == pytest.approx(found["accuracy"] - baseline["accuracy"])
    assert baseline["interval"][0] < 0 < baseline["interval"][1] and "imk is no better" in study["summary"]


def test_the_summary_says_when_imk_is_better(run, tmp_path):
    """Both classes have the same means and deviations, and only the signs of their descriptors differ."""
    random = np.random.default_rng(0)
    sets = [random.normal(size=(20, 1)) * [1, (-1) ** n] for n in range(60)]
    done = imk("run", write_sets(tmp_path / "s.h5", sets, np.arange(60) % 2), "-o", run, *OPTIONS, "--no-model")
    assert results(run)["baseline"]["interval"][0] > 0.2 and "imk is better" in done.stdout


def test_the_summary_says_when_imk_is_worse(run, tmp_path):
    """The classes differ in one of many dimensions, which a narrow kernel drowns."""
    random = np.random.default_rng(0)
    sets = [random.normal(size=(20, 40)) + np.eye(40)[0] * (n % 2) for n in range(200)]
    corpus = write_sets(tmp_path / "s.h5", sets, np.arange(200) % 2)
    done = imk("run", corpus, "-o", run, "--centers", 1, "--neighbors", 1, "--cost", 1, "--no-model")
    assert results(run)["baseline"]["auc_difference_interval"][1] < 0 and "but worse" in done.stdout


def run_on_noise(folder, labels, folds, *options):
    sets = np.random.default_rng(0).normal(size=(len(labels), 6, 4))
    with h5py.File(write_sets(folder / "s.h5", list(sets), labels), "r+") as file:
        file["paths"] = [str(number) for number in range(len(labels))]
    sheet = write_manifest(folder / "s.csv", ["path", "label", "fold"], zip(range(len(labels)), labels, folds))
    return imk("run", folder / "s.h5", "--labels", sheet, "-o", folder / "run", *OPTIONS, "--no-model", *options)


def test_noise_at_unlike_sites_has_the_auc_of_chance(tmp_path):
    sites = np.arange(1200) % 3
    labels = (np.random.default_rng(1).random(1200) < np.array([0.1, 0.5, 0.9])[sites]).astype(int)
    run_on_noise(tmp_path, labels, sites, "--no-report")
    found = results(tmp_path / "run")
    assert [found["auc"], found["baseline"]["auc"]] == pytest.approx([0.5, 0.5], abs=0.06)


def test_a_class_in_one_fold_is_named_and_its_images_are_no_suspects(tmp_path):
    labels, folds = np.r_[np.arange(300) % 2, [2] * 30], np.r_[np.arange(300) // 100, [0] * 30]
    assert "where they were held out: 2." in run_on_noise(tmp_path, labels, folds).stdout
    found = results(tmp_path / "run")
    assert found["classes"][2]["auc"] is None
    assert found["auc"] == pytest.approx(np.mean([own["auc"] for own in found["classes"][:2]]))
    assert "2" not in {row["label"] for row in rows(tmp_path / "run/suspects.csv")}


def test_a_small_class_widens_the_interval_of_a_mean(run, tmp_path):
    """All four images of one class are found, which a recall of a half would do one time in 16."""
    labels = (np.arange(600) < 4).astype(int)
    sets = np.random.default_rng(0).normal(size=(600, 6, 4)) + 8 * labels[:, None, None]
    imk("run", write_sets(tmp_path / "s.h5", list(sets), labels), "-o", run, *OPTIONS, "--balance", "--no-model")
    found = results(run)
    assert found["balanced_accuracy"] == 1 and found["balanced_accuracy_interval"][0] < 0.8
    assert found["auc"] == 1 and found["auc_interval"][0] < 0.9


def test_a_threshold_finds_its_share_of_held_out_and_of_new_images(study, tmp_path):
    point, positive = results(study["run"])["operating_point"], study["labels"] > 0
    scores = study["shares"][:, 1:].sum(axis=1)
    flagged = scores >= np.array(point["thresholds"])[study["folds"]]
    stated = [point[name] for name in ("sensitivity", "specificity", "auc")]
    auc = mean_over_folds(metrics.roc_auc_score, positive, scores, study["folds"])
    assert stated == pytest.approx([flagged[positive].mean(), 1 - flagged[~positive].mean(), auc], abs=1e-4)
    assert 0.86 < point["sensitivity"] < 0.95 and point["specificity"] > 0.2

    new = study["folder"] / "new.h5"
    done = imk("predict", study["run"], new, "-o", tmp_path / "p.csv", "--probabilities", ranks=2)
    table, labels = rows(tmp_path / "p.csv"), study["new_labels"]
    assert list(table[0])[-5:] == ["familiarity", "flagged", "p_0", "p_1", "p_2"]
    shares = np.array([[float(row[f"p_{c}"]) for c in range(3)] for row in table])
    flagged = np.array([row["flagged"] == "1" for row in table])
    with h5py.File(study["run"] / "model.h5") as model:
        assert (flagged == (shares[:, 1:].sum(axis=1) >= model["operating_point/threshold"][0])).all()
    assert 0.85 < flagged[labels > 0].mean() < 0.96
    assert f"sensitivity {flagged[labels > 0].mean():.3f} (" in done.stdout
    assert f"AUC {metrics.roc_auc_score(labels, shares, multi_class='ovr'):.3f} (" in done.stdout
    assert "None of the files that were scored trained the model" in done.stdout


def test_a_threshold_is_the_same_whenever_and_wherever_it_is_set(study, run):
    plain = study["arguments"][: -len(FLAGGING)]
    imk(*plain, "-o", run, "--threads", 2, ranks=3)
    solved = stamps(run / "fits", "svms-*")
    imk(*study["arguments"], "-o", run, ranks=2)
    assert stamps(run / "fits", "svms-*") == solved
    for name in ("results.json", "probabilities.csv", "model.h5", "figures/flagging.csv"):
        assert (run / name).read_bytes() == (study["run"] / name).read_bytes()

    def threshold(*options):
        imk("train", run, *options)
        with h5py.File(run / "model.h5") as model:
            return model["operating_point/threshold"][0]

    usual = threshold()
    assert threshold("--from", study["run"]) == usual and threshold("--sensitivity", 0.5) > usual
    assert 0 < threshold("--from", study["run"], "--positive", "0") < 1


@pytest.mark.parametrize(
    "options, words",
    [
        (["--positive", "1,seven"], "no class is named 'seven'; choose among 0, 1, 2"),
        (["--positive", "0,1,2"], "names every class"),
        (["--sensitivity", 0.9], "name those with --positive"),
        (["--positive", 1, "--sensitivity", 95], "such as 0.95"),
        (["--report-by", "ward"], "--report-by 'ward': no sheet"),
    ],
)
def test_options_that_cannot_work_are_refused_before_any_work(study, run, options, words):
    assert words in refusal("run", study["folder"] / "old.h5", "-o", run, *options)
    assert not list(run.glob("features/*"))


def test_figures_by_a_column(study):
    found, labels, shares = results(study["run"]), study["labels"], study["shares"]
    assert [own["value"] for own in found["by"]] == ["", "=south", "north"] and found["by_warning"] is None
    for own, first in zip(found["by"], (600, 300, 0)):
        part = slice(first, first + 300)
        assert (own["images"], own["groups"]) == (300, 150)
        assert own["accuracy"] == pytest.approx(np.mean(shares[part].argmax(axis=1) == labels[part]))
        assert own["auc"] == pytest.approx(auc_in_folds(labels[part], shares[part], study["folds"][part]))
    assert re.search(r"300  \(blank\)\n.*300  =south\n", study["summary"])


def test_a_column_that_gives_the_label_away_is_named(study, run, tmp_path):
    """Each hospital has one class. A visit has one too, but no second patient."""
    table = [(n, label, n // 6 * 3 + label, n % 12, n // 6 * 3 + label) for n, label in enumerate(study["labels"])]
    sheet = write_manifest(tmp_path / "s.csv", ["path", "label", "group", "hospital", "visit"], table)
    arguments = ["run", study["folder"] / "old.h5", "--labels", sheet, "-o", run, *OPTIONS, "--no-model"]
    log = imk(*arguments, "--check").stderr
    assert "'hospital' nearly gives the label away: it alone tells 100.0%" in log and "'visit' nearly" not in log
    assert "'hospital' nearly gives the label away" in imk(*arguments, "--report-by", "hospital").stdout
    assert "nearly gives the label away" in (run / "report.html").read_text()
    assert all(own["auc"] is None for own in results(run)["by"])
    assert "gives the label" not in imk(*arguments, "--group-column", "hospital", "--no-report").stdout


def test_predict_counts_the_files_that_trained_the_model(corpus, run, tmp_path):
    imk("run", corpus, "-o", run, *SMALL, "--limit", 60, "--no-report", "--solver", "nystrom")
    used = {row["path"] for row in rows(run / "predictions.csv")}
    done = imk("predict", run, corpus, "-o", tmp_path / "p.csv")
    unseen = [row for row in rows(tmp_path / "p.csv") if row["path"] not in used]
    right = [row["path"].split("/")[0] == row["predicted"] for row in unseen]
    assert "60 of the 96 files that were scored trained the model" in done.stdout
    assert f"on the other 36, accuracy is {np.mean(right):.4f}" in done.stdout and "On the 36 unseen" in done.stdout


def test_the_report_leads_with_figures_and_states_only_what_applied(study):
    page = (study["run"] / "report.html").read_text()
    order = ["results", "flagging", "curves", "calibration", "groups", "mistakes", "methods", "fitting", "gram"]
    places = [page.index(f'id="{name}"') for name in order]
    assert places == sorted(places)
    assert "sensitivity = 0.9" in page and "a threshold for a sensitivity of 0.9" in page
    assert not re.search(r"degree =|landmarks =|network-mean|max-side|features =|Nyström", page)
