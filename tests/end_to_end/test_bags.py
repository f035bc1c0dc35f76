"""Several sets or images as one example."""

import json
import tarfile

import numpy as np
import pytest
from networks import NORMALIZATION, write_network
from slides import planted_sets, write_folders, write_slide
from tools import SMALL, images_of, imk, outputs, refusal, results, rows, write_manifest

BY_PATIENT = ["--bag-column", "patient", "--folds", 2]
HEADER = ["path", "label", "patient"]


@pytest.fixture
def patients(tmp_path):
    """Each has three slides, and in a tumor's only one shows it."""
    sets, labels, planted = planted_sets(40, patches=90)
    table = []
    for number, values in enumerate(sets):
        for part in range(3):
            write_slide(tmp_path / f"slides/{number}-{part}.h5", values[30 * part:30 * part + 30])
            table.append((f"slides/{number}-{part}.h5", labels[number], f"p{number}"))
    return table, sets, labels, planted


def test_a_bag_is_one_example_and_its_evidence_names_the_member(patients, tmp_path, run):
    table, sets, labels, planted = patients
    sheet = write_manifest(tmp_path / "all.csv", HEADER, table)
    imk("run", sheet, "-o", run, *BY_PATIENT, "--threads", 1)
    assert [row["path"] for row in rows(run / "images.csv")] == [f"p{number}" for number in range(40)]
    assert {row["points"] for row in rows(run / "images.csv")} == {"91"} and results(run)["auc"] > 0.95

    options = ["--bag-column", "patient", "--explain", tmp_path / "why", "--nearest", 1]
    imk("predict", run, sheet, "-o", tmp_path / "bags.csv", *options, ranks=2)
    imk("predict", run, write_folders(tmp_path / "joined", sets, labels), "-o", tmp_path / "joined.csv")
    joined = {int(row["path"][-7:-4]): float(row["score"]) for row in rows(tmp_path / "joined.csv")}
    for number, row in enumerate(rows(tmp_path / "bags.csv")):
        assert float(row["score"]) == pytest.approx(joined[number], abs=1e-4) and row["nearest_1"].startswith("p")
        if labels[number] == "tumor":
            shares = rows((tmp_path / "why" / row["explanation"]).with_suffix(".csv"))
            best, (part, index) = max(shares, key=lambda own: float(own["share"])), divmod(planted[number][0], 30)
            assert (best["source"], int(best["index"])) == (f"slides/{number}-{part}.h5", index)


def test_neither_ranks_nor_the_order_of_members_nor_an_archive_matters(patients, tmp_path, run):
    table = patients[0]
    quick = [*BY_PATIENT, "--centers", 8, "--no-model"]
    imk("run", write_manifest(tmp_path / "all.csv", HEADER, table), "-o", run, *quick)
    turned = [(path, "", bag) for path, _, bag in table[2::3]] + table[::3] + table[1::3]
    sheet = write_manifest(tmp_path / "turned.csv", HEADER, turned)
    imk("run", sheet, "-o", tmp_path / "turned", *quick, ranks=3)
    assert outputs(tmp_path / "turned") == outputs(run)
    imk("evaluate", tmp_path / "turned", ranks=2)
    assert outputs(tmp_path / "turned") == outputs(run)

    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar:
        tar.add(tmp_path / "slides", "slides")
    imk("run", tmp_path / "all.tar.gz", "--labels", sheet, "-o", tmp_path / "tar", *quick, "--threads", 2)
    by_path = [sorted(rows(own / "predictions.csv"), key=lambda row: row["path"]) for own in (tmp_path / "tar", run)]
    assert by_path[0] == by_path[1]
    paired = json.loads(imk("compare", run, tmp_path / "tar", "--json").stdout)
    assert (paired["images"], paired["difference"]) == (40, 0)
    assert json.loads(imk("plan", sheet, "--bag-column", "patient", "--json").stdout)["images"] == 40
    imk("extract", sheet, "-o", tmp_path / "some", *BY_PATIENT, "--limit", 10)
    assert [row["points"] for row in rows(tmp_path / "some/images.csv")] == ["91"] * 10


def test_members_that_disagree_are_refused_and_a_missing_one_skips_its_bag(patients, tmp_path, run):
    table = patients[0]
    sheet = write_manifest(tmp_path / "all.csv", HEADER, [*table[:4], (table[4][0], "normal", "p1"), *table[5:]])
    rows_named = "'p1' has the labels 'tumor' (slides/1-0.h5 on line 5) and 'normal' (slides/1-1.h5 on line 6)"
    assert rows_named in refusal("run", sheet, "-o", run, *BY_PATIENT, ranks=2)
    write_manifest(sheet, [*HEADER, "fold"], [(*row, number % 2) for number, row in enumerate(table)])
    assert "folds or sides '0' (slides/0-0.h5 on line 2)" in refusal("run", sheet, "-o", run, *BY_PATIENT)
    assert "--bag-column 'case'" in refusal("run", sheet, "-o", run, "--bag-column", "case")

    (tmp_path / "slides/3-1.h5").unlink()
    imk("extract", write_manifest(sheet, HEADER, table), "-o", run, *BY_PATIENT)
    assert rows(run / "images.csv")[3]["reason"] == "slides/3-1.h5: the file is missing"


def test_bags_that_hold_the_same_set_share_a_fold(patients, tmp_path, run):
    table = [(path, label, f"{bag}{twin}") for path, label, bag in patients[0][::3] for twin in "ab"]
    table += [(path, label, f"{bag}a") for path, label, bag in patients[0][1::3]]
    sheet = write_manifest(tmp_path / "all.csv", HEADER, table)
    imk("run", sheet, "-o", run, "--bag-column", "patient", "--centers", 8, "--no-model", "--no-report", ranks=2)
    assert len({(row["path"][:-1], row["fold"]) for row in rows(run / "predictions.csv")}) == 40


def test_a_burst_of_images_joins_their_descriptors(corpus, tmp_path, run):
    images = images_of(corpus)
    table = [(image, image.parent.name, f"burst {number // 2}") for number, image in enumerate(images)]
    sheet = write_manifest(tmp_path / "all.csv", HEADER, table)
    network = ["--network", write_network(tmp_path / "tiny.onnx", ["map"]), *NORMALIZATION]
    imk("run", sheet, "-o", run, *BY_PATIENT, *SMALL, *network, ranks=2)
    assert results(run)["images"] == 48 and results(run)["accuracy"] > 0.6

    write_manifest(sheet, HEADER, table[:2])
    imk("predict", run, sheet, "-o", tmp_path / "bag.csv", "--bag-column", "patient", "--explain", tmp_path / "why")
    (row,) = rows(tmp_path / "bag.csv")
    shares = rows((tmp_path / "why" / row["explanation"]).with_suffix(".csv"))
    assert {own["source"] for own in shares} == {str(image) for image in images[:2]}
    assert np.sum([float(own["share"]) for own in shares]) == pytest.approx(float(row["points_share"]), abs=1e-3)
    assert all(0 <= float(own["x"]) <= 80 and 0 <= float(own["y"]) <= 64 for own in shares)
