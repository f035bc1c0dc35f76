"""What each release offered still works, and what it stored still opens."""

import json
import re
import shutil
import tarfile

import h5py
import numpy as np
import pytest
from interruptions import traced
from releases import RELEASES, arguments_of, corpus_of, interface, make_runs
from tools import ROOT, imk, refusal, results, rows, stamps

OFFERED = {path.stem: json.loads(path.read_text()) for path in sorted(RELEASES.glob("*.json"))}
RUNS = [(commit, name) for commit, offered in OFFERED.items() for name in offered["runs"]]
WITH_FALSE_COPIES = ("f26ee82", "transparent")  # whose folds follow look-alikes
WITH_COARSER_NYSTROM = {("a87548b", "nystrom"), ("8236bf3", "nystrom")}
RENAMED = {"working-set": "distributed"}
SETTINGS_FILES = {"config.toml", "imk-run.txt", "scale.json"}
REMOVED_FLAGS = {"--weights", "--pixel-rules"}  # as the changelog says
first_release = pytest.mark.parametrize("commit", ["a87548b"])
# Another CPU rounds otherwise, and libsvm then stops at another point within its tolerance.
CLOSE = 1e-2
# These follow from held-out values, ranking within folds, and copies among sets, once a command computes them anew.
MENDED = {"auc", "auc_interval", "balanced_accuracy_interval", "calibration_error", "operating_point", "near_copies"}


@pytest.fixture(params=OFFERED)
def commit(request):
    return request.param


@pytest.fixture
def old(commit, tmp_path):
    with tarfile.open(RELEASES / f"{commit}.tar.xz") as tar:
        tar.extractall(tmp_path / "old")
    return tmp_path / "old"


@pytest.fixture
def new(commit, old, tmp_path):
    """The same inputs, without the release's runs."""
    return shutil.copytree(old, tmp_path / "new", ignore=lambda folder, names: OFFERED[commit]["runs"])


def holds(ours, theirs):
    """Whether one JSON value is the other, but for further fields and mended ones."""
    if isinstance(theirs, dict):
        if "weights" in theirs:  # which another factorization rounds otherwise
            theirs = {**theirs, "weights": pytest.approx(theirs["weights"], abs=1e-3)}
        return all(name in MENDED or holds(ours[name], value) for name, value in theirs.items())
    if isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(holds, ours, theirs))
    return ours == (RENAMED.get(theirs, theirs) if isinstance(theirs, str) else theirs)


def assert_same_table(ours, theirs):
    assert len(ours) == len(theirs) > 0
    for our_row, their_row in zip(ours, theirs):
        for column, cell in their_row.items():
            if column.startswith(("score", "probability", "familiarity")):
                assert float(our_row[column]) == pytest.approx(float(cell), abs=CLOSE)
            else:
                assert our_row[column] == cell


def without_confidence(table, name):
    confidence = ("probability", "familiarity", "flagged")
    if name == "several-labels":  # which are ranked by their probabilities
        confidence += ("score", "predicted_")
    return [{column: cell for column, cell in row.items() if not column.startswith(confidence)} for row in table]


@pytest.mark.parametrize("commit, name", RUNS)
def test_an_old_model_predicts_the_same(old, name):
    imk("predict", f"{name}/model.h5", corpus_of(name), "-o", "now.csv", "--top", 2, cwd=old, ranks=2)
    assert_same_table(rows(old / "now.csv"), rows(old / f"{name}.csv"))


def contents_of(run):
    return {path: path.read_bytes() for path in run.rglob("*.*")}


@pytest.mark.parametrize("commit, name", RUNS)
def test_an_old_run_stays_as_it_is_until_it_is_evaluated_from_its_shards(commit, old, name):
    run = old / name
    before, stored = contents_of(run), stamps(run / "features") | stamps(run / "fits")
    their_results, their_predictions = results(run), rows(run / "predictions.csv")
    assert "finished" in imk("status", run).stdout
    assert "stay as they are" in imk("report", name, cwd=old).stderr
    assert before.items() - {(run / "outputs.json", before.get(run / "outputs.json"))} <= contents_of(run).items()
    assert f"{their_results['images']} images" in (run / "report.html").read_text()

    assert "tuned again from its shards" in imk("evaluate", name, cwd=old).stderr
    computed = dict(traced(*arguments_of(name, name), cwd=old))
    now = stamps(run / "features") | stamps(run / "fits")
    assert "shard" not in computed and stored.items() <= now.items()
    assert stamps(run / "features").keys() <= stored.keys()
    if (commit, name) == WITH_FALSE_COPIES:
        assert (their_results["groups"], results(run)["groups"]) == (15, 18)
    elif len(their_results["folds"][0].get("weights", [])) > 1:  # which had no prior
        assert [row["fold"] for row in rows(run / "predictions.csv")] == [row["fold"] for row in their_predictions]
        assert results(run)["folds"][0]["weights"].keys() == their_results["folds"][0]["weights"].keys()
    elif (commit, name) not in WITH_COARSER_NYSTROM:
        our_predictions = rows(run / "predictions.csv")
        assert_same_table(without_confidence(our_predictions, name), without_confidence(their_predictions, name))
        assert holds(results(run), their_results)
        imk("predict", run, corpus_of(name), "-o", "now.csv", "--top", 2, cwd=old)
        theirs = without_confidence(rows(old / f"{name}.csv"), name)
        for row in theirs:  # a support vector's other classes tie at the margin
            row.pop("predicted_2", None)
        assert_same_table(rows(old / "now.csv"), theirs)


def test_an_old_report_stays_until_the_run_is_evaluated(old):
    run = old / "gathered"
    before = contents_of(run)
    imk("report", "gathered", "--threads", 1, cwd=old, ranks=2)
    imk("compare", "gathered", "matching", cwd=old)
    imk("predict", "gathered", "corpus", "-o", "now.csv", cwd=old)
    assert contents_of(run) == before
    for command in ("evaluate", "report"):
        imk(command, "gathered", cwd=old)
    assert (run / "report.html").read_bytes() != before[run / "report.html"]


@first_release
@pytest.mark.parametrize("name", ["gathered", "working-set", "nystrom"])
def test_an_old_stopped_run_goes_on_from_its_shards_and_fits(old, name):
    run = old / f"stopped-{name}"
    assert "shard" not in dict(traced(*arguments_of(name, run), cwd=old)) and not (run / "checkpoints").exists()
    if name == "nystrom":  # whose unfinished folds get today's, closer approximation
        assert results(run)["accuracy"] >= results(old / name)["accuracy"]
    else:
        assert_same_table(rows(run / "predictions.csv"), rows(old / name / "predictions.csv"))


@first_release
def test_a_retired_value_stays_with_its_folder_and_goes_no_further(old):
    arguments = arguments_of("two-features", "two-features")
    kinds = dict(traced(*arguments, "--cost", 7, cwd=old))
    assert "kernel weights" in kinds and "shard" not in kinds and "centers" not in kinds
    assert "shard" in dict(traced(*arguments, "--range", "auto", cwd=old))
    imk("extract", "corpus", "-o", "fresh", "--config", "working-set/config.toml", cwd=old)
    assert not re.search("working-set|grid|per-image", (old / "fresh/config.toml").read_text())


def test_a_preset_does_not_change_how_an_old_folder_reads_pixels(old):
    assert "shard" not in dict(traced(*arguments_of("gathered", "gathered"), "--preset", "fast", cwd=old))
    imk("extract", "corpus", "-o", "gathered", "--max-points", 9, cwd=old)
    assert "pixel-rules = 4" in (old / "gathered/config.toml").read_text()


def arrays_of(path):
    arrays = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: arrays.update({name: item[()]}) if isinstance(item, h5py.Dataset) else None)
    return arrays


def test_a_key_still_names_the_same_result(commit, old, new):
    """If this fails, an algorithm has changed: raise its revision, so that old results are not loaded for it."""
    for name in OFFERED[commit]["runs"]:
        shutil.copytree(old / name, new / name, ignore=lambda _, files: set(files) - SETTINGS_FILES)
        imk(*arguments_of(name, name), cwd=new)
    stored = [path for name in OFFERED[commit]["runs"] for path in (old / name).glob("f*/*.h5")]
    if commit == "a87548b":  # whose weights came from a grid, and would now be learned
        stored = [path for path in stored if path.parts[-3:-1] != ("two-features", "fits")]
    twins = [(path, new / path.relative_to(old)) for path in stored]
    twins = [(theirs, ours) for theirs, ours in twins if ours.exists()]
    assert {theirs.parent.name for theirs, _ in twins} == {"features", "fits"}
    for theirs, ours in twins:
        our_arrays = arrays_of(ours)
        for name, values in arrays_of(theirs).items():
            if name.startswith("svms"):  # libsvm's solution is not unique, but the decisions that follow from it are
                continue
            if values.size == 0:  # sets had no signatures
                continue
            if re.search("tuning/(familiarity|operating_point)", name):  # now in the calibration's record
                continue
            if name == "checksum":  # of descriptors, which another CPU may round otherwise
                continue
            if values.dtype.kind == "S":
                assert np.array_equal(our_arrays[name], values)
            else:
                allowed = 1 if values.dtype == "i1" and name.endswith("descriptors") else 0.05  # a step of a byte
                assert our_arrays[name] == pytest.approx(values, abs=allowed, nan_ok=True), f"{theirs}: {name}"


def test_every_flag_field_and_column_is_still_there(commit, old, new):
    # The fields of `weights` are named for the features, which follow the size.
    size = re.search(r'image-size = "(.*)"|$', (old / "gathered/config.toml").read_text())[1] or "large"
    make_runs(new, ["gathered", "sweep"], "--image-size", size)
    theirs, ours = OFFERED[commit], interface(new, ROOT)
    for kind in ("flags", "fields"):
        for owner, names in theirs[kind].items():
            assert set(names) - REMOVED_FLAGS <= set(ours[kind][owner]), owner
    for table, columns in theirs["columns"].items():
        assert ours["columns"][table][: len(columns)] == columns, table


@first_release
def test_an_old_model_refuses_only_what_it_lacks_the_data_for(old):
    arguments = ["predict", "gathered", "corpus", "-o", "now.csv"]
    for option in (["--reject", 0.1], ["--nearest", 1]):
        assert "imk train RUN" in refusal(*arguments, *option, cwd=old)
    imk(*arguments, "--explain", "why", cwd=old)
    assert {row["familiarity"] for row in rows(old / "now.csv")} == {""} and len(list(old.glob("why/*.png"))) == 36

    imk("train", "nystrom", "--from", "gathered", "--solver", "gathered", cwd=old)
    imk("predict", "nystrom", "corpus", "-o", "now.csv", "--top", 2, "--nearest", 1, cwd=old)
    assert_same_table(rows(old / "now.csv"), rows(old / "gathered.csv"))
    assert "36 held-out images" in imk("compare", "gathered", "matching", cwd=old).stdout
    imk("train", "gathered", cwd=old)
    imk(*arguments, "--reject", 0.1, "--nearest", 1, cwd=old)


@pytest.mark.parametrize("commit", ["8236bf3"])
def test_an_old_update_opens_and_stays_an_update(old):
    arguments = ["predict", "update", "corpus", "-o", "now.csv", "--top", 2, "--nearest", 1]
    columns = ("predicted", "score", "probability", "nearest_1")
    for commands in ([], [["--from", "update"], ["--model-precision", 32], ["--model-precision", 8]]):
        for options in commands:
            imk("train", "update", *options, cwd=old)
        imk(*arguments, cwd=old)
        tables = [[{name: row[name] for name in columns} for row in rows(old / f)] for f in ("now.csv", "update.csv")]
        assert_same_table(*tables)
