"""Sweeps over feature types and position weights."""

import signal

import pytest
from interruptions import traced
from networks import NORMALIZATION, write_network
from tools import SMALL, images_of, imk, refusal, results, rows

OPTIONS = [*SMALL, "--sigma", "0.5,1", "--cost", "10", "--folds", "3"]
LISTS = ["--features", "patches/jets2/jets2,patches", "--position-weight", "0,1"]


@pytest.fixture(scope="module")
def swept(corpus, tmp_path_factory):
    run = tmp_path_factory.mktemp("swept") / "run"
    imk("sweep", corpus, "-o", run, *OPTIONS, *LISTS, ranks=3)
    return run


@pytest.mark.parametrize("features, weight", [("patches", "0"), ("jets2", "1"), ("jets2+patches", "1")])
def test_a_setting_has_the_errors_of_its_own_run(corpus, swept, run, features, weight):
    table = rows(swept / "sweep.csv")
    assert len({(row["features"], row["position_weight"]) for row in table}) == 6
    chosen = [
        row for row in table if (row["features"], row["position_weight"], row["sigma"]) == (features, weight, "1")
    ]
    own = ["--features", features.replace("+", ","), "--position-weight", weight, "--no-model", "--no-report"]
    imk("run", corpus, "-o", run, *OPTIONS, *own)
    expected = [item["error_rate"] for item in results(run)["classes"]]
    assert [float(row["nested_error_rate"]) for row in chosen] == pytest.approx(expected, abs=1e-5)


def test_a_killed_sweep_resumes_with_the_same_bytes_and_extracts_once(corpus, swept, run):
    arguments = ["sweep", corpus, "-o", run, *OPTIONS, *LISTS, "--threads", 1]
    before = traced(*arguments, stop=(60, signal.SIGKILL))
    after = traced(*arguments)
    assert any(kind == "shard" for kind, _ in before) and not any(kind == "shard" for kind, _ in after)
    for name in ("sweep.csv", "results.json", "predictions.csv", "model.h5"):
        assert (run / name).read_bytes() == (swept / name).read_bytes(), name


def test_the_report_names_only_what_varies(corpus, swept, run):
    assert "jets2+patches, position 1" in (swept / "report.html").read_text()
    imk("sweep", corpus, "-o", run, *OPTIONS, "--position-weight", "0,1", "--no-model")
    assert ">position 1<" in (run / "report.html").read_text()


def test_the_model_predicts_and_takes_an_update(own_corpus, tmp_path, run):
    images = images_of(own_corpus)
    late = images[0].rename(tmp_path / images[0].name)
    imk("sweep", own_corpus, "-o", run, *OPTIONS, "--features", "patches/jets2", "--no-report")
    late.rename(images[0])
    assert "1 training image" in imk("train", run, "--from", run).stderr
    imk("predict", run, own_corpus, "-o", tmp_path / "out.csv")
    table = rows(tmp_path / "out.csv")
    assert sum(row["predicted"] in row["path"] for row in table) > 0.8 * len(table)


def test_a_network_can_be_one_of_the_alternatives(corpus, tmp_path, run):
    network = ["--network", write_network(tmp_path / "tiny.onnx", ["map", "vector"]), *NORMALIZATION]
    imk("sweep", corpus, "-o", run, *OPTIONS, *network, "--features", "jets2/network", ranks=2)
    assert {row["features"] for row in rows(run / "sweep.csv")} == {"jets2", "network"}
    imk("predict", run, corpus, "-o", tmp_path / "out.csv")
    assert len(rows(tmp_path / "out.csv")) == results(run)["images"]
    unused = refusal("sweep", corpus, "-o", tmp_path / "other", *OPTIONS, *network, "--features", "jets2/patches")
    assert "--features" in unused


@pytest.mark.parametrize("option, values", [("--features", "jets2/patches"), ("--position-weight", "0,1")])
def test_a_run_sends_lists_to_the_sweep(corpus, run, option, values):
    assert "imk sweep" in refusal("run", corpus, "-o", run, option, values)
