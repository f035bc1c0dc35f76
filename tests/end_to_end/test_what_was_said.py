"""A run folder keeps its options and its updates, and follows corrected labels."""

import shutil
import tomllib

import h5py
import pytest
from tools import QUICK, SMALL, blob_sets, images_of, imk, outputs, refusal, results, rows, write_manifest, write_sets


def config(run):
    return tomllib.loads((run / "config.toml").read_text())


def in_model(run, name):
    with h5py.File(run / "model.h5") as model:
        return model[name][()].tolist()


def test_a_command_without_options_repeats_the_last(corpus, run):
    imk("run", corpus, "-o", run, *SMALL, "--features", "jets", "--seed", 3, "--limit", 60, "--no-report")
    before = outputs(run), (run / "model.h5").read_bytes(), config(run)
    assert "keeps --centers 24 " in imk("run", corpus, "-o", run, ranks=2).stderr
    assert (outputs(run), (run / "model.h5").read_bytes(), config(run)) == before
    imk("extract", corpus, "-o", run, "--limit", "all", "--no-report=false")
    assert config(run) == before[2] | {"limit": "all", "no-report": False}


def test_a_preset_starts_afresh_but_a_stage_keeps_its_corpus(corpus, run):
    imk("extract", corpus, "-o", run, *SMALL, "--seed", 3, "--limit", 60)
    assert "no longer has --centers 24 " in imk("cluster", run, "--preset", "fast", "--cluster-iterations", 1).stderr
    assert [config(run)[name] for name in ("centers", "seed", "limit", "image-size")] == [256, 0, 60, "large"]
    imk("extract", corpus, "-o", run, "--preset", "fast")
    assert config(run)["limit"] == "all"


def test_features_that_were_typed_stay_even_if_they_are_the_presets(corpus, run):
    for options in (["--features", "jets2"], []):
        imk("extract", corpus, "-o", run, *options)  # of small images
        assert config(run)["features"] == "jets2"


def test_a_refusal_says_that_an_option_was_kept(corpus, run):
    imk("sweep", corpus, "-o", run, *QUICK, "--centers", "4,8", "--folds", 2)
    assert "keeps --centers 4,8" in refusal("run", corpus, "-o", run)
    imk("run", corpus, "-o", run, "--centers", 4)
    (run / "config.toml").write_text("centers = = 4")
    assert "--preset" in refusal("run", corpus, "-o", run)
    imk("extract", corpus, "-o", run, "--preset", "fast")


@pytest.mark.parametrize("source", ["manifest", "labels", "metadata", "folders", "sets"])
def test_stages_use_corrected_labels(own_corpus, run, tmp_path, source):
    names = [str(path.relative_to(own_corpus)) for path in images_of(own_corpus)]
    sheet = own_corpus / ("metadata.csv" if source == "metadata" else "sheet.csv")
    sets = tmp_path / "sets.h5"

    def label(first):
        labels = [name.split("/")[0].replace("class-0", first) for name in names]
        if source == "folders":
            sorted(own_corpus.iterdir())[0].rename(own_corpus / first)
        elif source == "sets":
            write_sets(sets, blob_sets(len(labels))[0], labels)
        else:
            write_manifest(sheet, ["path", "label"], zip(names, labels))

    label("a-typo")
    corpus = {"manifest": [sheet], "labels": [own_corpus, "--labels", sheet], "sets": [sets]}.get(source, [own_corpus])
    imk("extract", *corpus, "-o", run, *SMALL, "--folds", 2)
    label("b-right")
    imk("train", run, ranks=2)
    assert in_model(run, "classes")[0] == b"b-right"
    label("c-again")
    imk("evaluate", run)
    assert results(run)["classes"][0]["name"] == "c-again"


def test_stages_do_without_images_that_have_gone(own_corpus, run):
    table = [[path, path.parent.name] for path in images_of(own_corpus)]
    sheet = write_manifest(own_corpus / "sheet.csv", ["path", "label"], table)
    imk("run", sheet, "-o", run, *QUICK, "--folds", 2)
    before = outputs(run)
    shutil.rmtree(own_corpus / "class-1")
    imk("evaluate", run)
    assert outputs(run) == before
    table[0][1] = "class-1"
    write_manifest(sheet, ["path", "label"], table)
    imk("evaluate", run)
    assert [item["support"] for item in results(run)["classes"]] == [23, 25, 24, 24]


def test_an_update_loses_a_class_only_if_asked(own_corpus, run):
    imk("run", own_corpus, "-o", run, *SMALL, "--folds", 2, "--no-report")
    model = (run / "model.h5").read_bytes()
    for image in own_corpus.glob("class-2/*"):
        image.write_bytes(b"no image " + image.name.encode())
    message = refusal("train", run, "--from", run, "--max-skipped", 1)
    assert "'class-2'" in message and "--drop-classes" in message
    shutil.rmtree(own_corpus / "class-2")
    assert "'class-2'" in refusal("train", run, "--from", run) and (run / "model.h5").read_bytes() == model
    imk("train", run, "--from", run, "--drop-classes")
    assert len(in_model(run, "classes")) == 3


def test_writing_an_update_again_keeps_it(own_corpus, run, tmp_path):
    later = images_of(own_corpus)[0]
    later.rename(tmp_path / "later.jpg")
    imk("run", own_corpus, "-o", run, *SMALL, "--folds", 2, "--no-report")
    (tmp_path / "later.jpg").rename(later)
    imk("train", run, "--from", run)
    names = ("parts/0/vocabularies/0/centers", "parts/0/machines/coefficients/values", "calibration/slopes")
    update = [in_model(run, name) for name in names]
    for options in (["--model-precision", 32], ["--keep-paths"]):
        imk("train", run, *options, ranks=2)
        assert [in_model(run, name) for name in names] == update
    assert in_model(run, "parts/0/support/0/values") and in_model(run, "parts/0/paths")
    assert "trained afresh" in imk("run", own_corpus, "-o", run).stderr and in_model(run, names[0]) != update[0]


def test_outputs_that_are_left_out_change_no_result(tmp_path):
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(4100, classes=2, dimension=2))
    options = [sets, *SMALL, "--sigma", 1, "--cost", 1, "--tune-sample", 100, "--folds", 2, "--no-report"]
    imk("run", *options, "-o", tmp_path / "whole")
    imk("run", *options, "-o", tmp_path / "bare", "--no-model")
    assert outputs(tmp_path / "bare") == outputs(tmp_path / "whole")
    assert rows(tmp_path / "bare/suspects.csv") == rows(tmp_path / "whole/suspects.csv")


def test_an_index_that_lists_no_sheets_still_sees_a_corrected_one(own_corpus, run):
    table = [[path, path.parent.name] for path in images_of(own_corpus)]
    sheet = write_manifest(own_corpus / "sheet.csv", ["path", "label"], table)
    imk("extract", sheet, "-o", run, *QUICK, "--folds", 2)
    with h5py.File(run / "index.h5", "r+") as index:
        index.attrs["format_version"] = 3
    assert "layout:" not in imk("evaluate", run).stderr
    table[0][1] = "class-1"
    write_manifest(sheet, ["path", "label"], table)
    imk("evaluate", run)
    assert [item["support"] for item in results(run)["classes"]] == [23, 25, 24, 24]
