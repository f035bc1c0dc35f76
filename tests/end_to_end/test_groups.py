"""Groups and bags as people write them, and the copies that tie them together."""

import collections
import json

import h5py
import numpy as np
import pytest
from test_near_copies import picture, save
from tools import QUICK, blob_sets, imk, refusal, results, rows, write_manifest, write_sets

BARE = ["--centers", 4, "--no-model", "--no-report"]


@pytest.fixture
def slides(tmp_path):
    """48 sets in f/, of which each two are a patient's."""
    random = np.random.default_rng(0)
    (tmp_path / "f").mkdir()
    for number in range(48):
        np.save(tmp_path / f"f/s{number}.npy", random.normal(size=(12, 8)).astype("f4"))
    return tmp_path / "f"


def run_with(slides, header, cells_of, *options, ranks=0):
    table = [(f"s{number}", number // 2 % 2, cells_of(number)) for number in range(48)]
    sheet = write_manifest(slides.parent / "sheet.csv", ["filename", "label", header], table)
    return imk("run", slides, "--labels", sheet, "-o", slides.parent / "run", *options, ranks=ranks)


@pytest.mark.parametrize(
    "names, groups",
    [
        (["NA", "EU", "APAC", "SA", "AF", "OC"], 6),
        (["NA", "Europe", "Asia", "Africa", "Oceania", "Antarctica"], 6),
        (["NA", "p1", "p2", "p3", "p4", "p5"], 13),
        (["N/A", "EU", "APAC", "SA", "AF", "OC"], 13),
        (["NA", "NA", "NA", "NA", "north", "south"], 34),
    ],
)
def test_na_is_a_group_among_names_and_none_among_ids(slides, run, names, groups):
    run_with(slides, "group", lambda number: names[number // 8], *BARE, ranks=2)
    assert results(run)["groups"] == groups


@pytest.mark.parametrize("spellings", [("P-{}", "p-{}"), ("P_{}", "p {}"), ("{}", "{:03}"), ("{}", "{}.0")])
@pytest.mark.parametrize("bags", [[], ["--bag-column", "Patient_ID"]])
def test_the_spellings_of_a_patient_are_one(slides, run, spellings, bags):
    done = run_with(slides, "Patient_ID", lambda n: spellings[n % 2].format(n // 2), *BARE, *bags, ranks=3)
    assert (results(run)["groups"], results(run)["images"]) == (24, 24 if bags else 48)
    assert "taken for one group" in done.stderr


def test_a_bag_is_skipped_for_a_missing_member_and_not_for_an_excluded_one(slides, run, tmp_path):
    options = ["--bag-column", "case_id", "--exclude", "s2.npy"]
    (slides / "s0.npy").unlink()
    run_with(slides, "case_id", lambda number: f"p{number // 2}", *options, "--centers", 4, "--no-report", ranks=2)
    imk("predict", run, slides, "--labels", tmp_path / "sheet.csv", *options, "-o", tmp_path / "new.csv")
    for table in (rows(run / "images.csv"), rows(tmp_path / "new.csv")):
        (skipped,) = [row for row in table if row["status"] != "ok"]
        assert len(table) == 24 and skipped["path"] == "p0" and "lacks s0" in skipped["reason"]


def test_run_and_predict_fill_merged_cells_alike(slides, run, tmp_path):
    table = [(f"f/s{n}.npy", *(("", "") if n % 2 else (n // 2 % 2, f"p{n // 2}"))) for n in range(48)]
    arguments = [write_manifest(tmp_path / "merged.csv", ["path", "label", "bag"], table), "--bag-column", "bag"]
    imk("run", *arguments, "-o", run, "--centers", 4, "--no-report")
    imk("predict", run, *arguments, "-o", tmp_path / "new.csv")
    assert [row["path"] for row in rows(tmp_path / "new.csv")] == [row["path"] for row in rows(run / "images.csv")]


def as_bfloat16(values):
    bits = values.view("u4")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).astype("u4").view("f4")


@pytest.mark.parametrize("bags", [[], ["--bag-column", "bag"]])
def test_a_set_in_another_order_or_precision_is_a_copy(slides, run, tmp_path, bags):
    changes = [lambda own: own[::-1], lambda own: own[::-1].astype("f2"), as_bfloat16, lambda own: own + 0.01]
    for number in range(24):
        np.save(slides / f"s{24 + number}.npy", changes[number % 4](np.load(slides / f"s{number}.npy")))
    table = [(f"f/s{number}.npy", number % 2, f"b{number}") for number in range(48)]
    imk("run", write_manifest(tmp_path / "s.csv", ["path", "label", "bag"], table), "-o", run, *BARE, *bags, ranks=2)
    groups = [row["copy_group"] for row in rows(run / "images.csv")]
    assert groups[:24] == groups[24:] and [bool(group) for group in groups] == [True, True, True, False] * 12
    assert (results(run)["groups"], results(run)["leaked"]) == (30, 0)


def write_sources(folder, extra, header="group"):
    """16 sources of 4 pictures. `extra` gives the seeds of a source's further pictures, which have its own size."""
    table = []
    for source in range(16):
        for seed in [*range(100 + 4 * source, 104 + 4 * source), *extra(source)]:
            size = (128, 96) if seed == 0 else (128 - 4 * (source % 3), 96 - 3 * (source % 3))
            save(picture(seed).resize(size), folder / f"{source}/{seed}.jpg")
            table.append((f"{source}/{seed}.jpg", source % 2, f"source-{source}"))
    return write_manifest(folder / "sheet.csv", ["path", "label", header], table)


def fold_sizes(run):
    return [fold["test_images"] for fold in results(run)["folds"]]


@pytest.mark.parametrize("placeholder", [0, 1])
def test_a_placeholder_merges_no_groups_and_leaks_only_itself(run, tmp_path, placeholder):
    sheet = write_sources(tmp_path, lambda source: [placeholder] * (source < 13))
    done = imk("run", sheet, "-o", run, *QUICK, ranks=2)
    assert (results(run)["groups"], results(run)["leaked"]) == (16, 13) and max(fold_sizes(run)) <= 20
    assert "would merge many groups" in done.stderr and f"/{placeholder}.jpg" in done.stderr


def test_a_chain_of_copies_does_not_fill_one_fold(run, tmp_path):
    imk("run", write_sources(tmp_path, lambda source: [1 + source, 2 + source]), "-o", run, *QUICK)
    assert max(fold_sizes(run)) <= 48 and 0 < results(run)["leaked"] <= 12


def test_bags_share_a_fold_for_a_near_copy_and_not_for_a_blank_tile(run, tmp_path):
    sheet = write_sources(tmp_path, lambda source: [0, 1 + source % 8], header="bag")
    assert "would merge many" in imk("run", sheet, "-o", run, "--bag-column", "bag", *QUICK, ranks=3).stderr
    folds = collections.defaultdict(set)
    for row in rows(run / "predictions.csv"):
        folds[int(row["path"].split("-")[1]) % 8].add(row["fold"])
    assert all(len(own) == 1 for own in folds.values())
    assert (results(run)["groups"], results(run)["leaked"]) == (8, 0)


def test_an_image_leaks_for_its_own_copy_and_not_for_that_of_its_group(run, tmp_path):
    table = [tuple(row.values()) for row in rows(write_sources(tmp_path, lambda source: [1] * (source in (0, 14))))]
    table = [(*row, "test" if row[2] in ("source-14", "source-15") else "train") for row in table]
    imk("run", write_manifest(tmp_path / "s.csv", ["path", "label", "group", "split"], table), "-o", run, *QUICK)
    assert results(run)["leaked"] == 1


@pytest.mark.parametrize(
    "options", ["--label-column species", "--path-column file", "--image-root .", "--class-level 3", "--degree 3"]
)
def test_an_option_that_cannot_apply_is_refused(corpus, run, options):
    assert options.split()[0] in refusal("run", corpus, "-o", run, *options.split())
    assert not list(run.glob("features/*"))


def test_a_plan_counts_only_the_rows_that_a_run_uses(slides, tmp_path):
    table = [(f"f/s{number}.npy", number % 2 if number < 20 else "") for number in range(48)]
    sheet = write_manifest(tmp_path / "s.csv", ["path", "label"], table)
    assert json.loads(imk("plan", sheet, "--json").stdout)["images"] == 20
    write_manifest(sheet, ["path", "label"], table[20:])
    assert "no usable labelled" in refusal("run", sheet, "-o", tmp_path / "run", "--preset", "sets")


@pytest.mark.parametrize("first, dtype", [(2**60, "i8"), (2**63, "u8")])
def test_long_numbers_of_groups_in_a_file_of_sets_stay_apart(run, tmp_path, first, dtype):
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(24))
    with h5py.File(sets, "r+") as file:
        file["groups"] = np.array([first + number // 2 for number in range(24)], dtype)
    imk("run", sets, "-o", run, *QUICK)
    assert results(run)["groups"] == 12
