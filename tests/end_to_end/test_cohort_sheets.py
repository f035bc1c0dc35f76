"""Sheets whose rows name folders or patients, several sheets, and columns that are known by their values."""

import collections
import shutil

import numpy as np
import pytest
from PIL import Image
from slides import write_slide
from tools import QUICK, images_of, imk, outputs, refusal, results, rows, tar_bytes, write_manifest

BARE = ["--centers", 4, "--no-model", "--no-report"]
PATIENTS = {f"P{number}": ("wild", "mutant")[number % 2] for number in range(1, 17)}
SLIDES = {f"{patient}-DX{turn}.0A1B": patient for patient in PATIENTS for turn in (1, 2)}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write_slides(folder, pattern):
    for seed, slide in enumerate(SLIDES):
        write_slide(folder / pattern.format(slide=slide, number=seed), np.random.default_rng(seed).normal(size=(9, 8)))


def sheet(name, header, table):
    return write_manifest(name, header.split(","), table)


def labels_and_folds(run):
    """For each patient, those of the files whose paths hold the name of one of their slides."""
    found = collections.defaultdict(set)
    for row in rows(run / "predictions.csv"):
        (patient,) = {own for slide, own in SLIDES.items() if "/" + slide in "/" + row["path"]}
        found[patient].add((row["label"], row["fold"]))
    return found


def assert_labelled_by_patient(run):
    found = labels_and_folds(run)
    assert {patient: [label for label, _ in own] for patient, own in found.items()} == {
        patient: [label] for patient, label in PATIENTS.items()
    }
    assert (results(run)["images"], results(run)["groups"]) == (32, 16)


@pytest.mark.parametrize("header", ["path", "PATIENT"])
@pytest.mark.parametrize("pattern, ranks", [("f/{slide}.h5", 0), ("f/site/{slide}.svs/features.npy", 3)])
def test_a_barcode_labels_the_files_that_it_begins(folder, run, header, pattern, ranks):
    write_slides(folder, pattern)
    clinical = sheet(folder / "c.csv", f"{header},label", [*PATIENTS.items(), ("P99", "wild")])
    assert "1 unmatched" in imk("run", "f", "--labels", clinical, "-o", run, *BARE, ranks=ranks).stderr
    assert_labelled_by_patient(run)


@pytest.mark.parametrize("written", ["{}.svs", "{}", "/data/f/{}.svs/", "f\\{}.ndpi"])
def test_a_row_labels_its_folder_in_a_tar_too(folder, run, written):
    write_slides(folder, "f/{slide}.svs/features.npy")
    table = [(patient, written.format(slide), PATIENTS[patient]) for slide, patient in SLIDES.items()]
    slides = sheet(folder / "s.csv", "case_id,slide_id,label", table)
    imk("run", "f", "--labels", slides, "-o", run, *BARE)
    assert_labelled_by_patient(run)
    members = [(str(path.relative_to(folder / "f")), path.read_bytes()) for path in sorted(folder.glob("f/*/*"))]
    (folder / "f.tar").write_bytes(tar_bytes(members))
    imk("run", "f.tar", "--labels", slides, "-o", folder / "packed", *BARE, ranks=2)
    assert_labelled_by_patient(folder / "packed")


def test_a_manifest_of_folders_is_sent_to_labels(folder, run):
    write_slides(folder, "{slide}/features.npy")
    manifest = sheet(folder / "s.csv", "path,label", [(slide, PATIENTS[own]) for slide, own in SLIDES.items()])
    assert "this as --labels" in refusal("run", manifest, "-o", run)


def test_the_narrowest_row_wins_and_class_folders_are_no_groups(corpus, folder, run):
    first = images_of(corpus)[0].relative_to(corpus)
    table = [(first, "b"), *((f"class-{number}", "aabc"[number]) for number in range(4))]
    imk("run", corpus, "--labels", sheet(folder / "s.csv", "path,label", table), "-o", run, *QUICK)
    assert {own["name"]: own["support"] for own in results(run)["classes"]} == {"a": 47, "b": 25, "c": 24}
    assert len({row["fold"] for row in rows(run / "predictions.csv") if row["label"] == "c"}) == 4


def test_the_row_of_a_missing_file_labels_no_other(corpus, folder, run):
    (folder / "f/7").mkdir(parents=True)
    images = images_of(corpus)
    for image, name in zip(images, ["7/a", "7_flipped", *range(8, 48)]):
        shutil.copy(image, folder / f"f/{name}.jpg")
    sheet(folder / "s.csv", "path,label", [(number, number % 2) for number in range(7, 48)])
    imk("run", "f", "--labels", "s.csv", "-o", run, *QUICK)
    assert (results(run)["images"], results(run)["unlabelled"]) == (40, 2)


def test_two_labels_for_one_patient_are_refused(folder, run):
    write_slides(folder, "f/{slide}.h5")
    clinical = sheet(folder / "c.csv", "patient,label", [*PATIENTS.items(), ("P1", "mutant"), ("P2", "mutant")])
    assert "lines 3 and 19 label P2-DX" in refusal("run", "f", "--labels", clinical, "-o", run, ranks=2)


@pytest.mark.parametrize("column", ["PATIENT", "subject"])
@pytest.mark.parametrize(
    "arguments",
    ["s.csv --image-root f --labels c.csv", "f --labels s.csv --labels c.csv", "f --labels c.csv --labels s.csv"],
)
def test_a_sheet_of_patients_joins_one_of_slides(folder, run, column, arguments):
    write_slides(folder, "f/{number}.h5")
    sheet(folder / "s.csv", f"{column},FILENAME", [(own, f"{number}.h5") for number, own in enumerate(SLIDES.values())])
    sheet(folder / "c.csv", f"{column},age,isMSIH", [(name.lower(), 50, label) for name, label in PATIENTS.items()])
    imk("run", *arguments.split(), "--label-column", "isMSIH", "-o", run, *BARE, ranks=2)
    found = {row["path"]: row["label"] for row in rows(run / "predictions.csv")}
    assert found == {f"{number}.h5": PATIENTS[own] for number, own in enumerate(SLIDES.values())}
    assert results(run)["groups"] == 16


def test_later_sheets_win_and_the_folder_keeps_them_all(folder, run):
    write_slides(folder, "f/{slide}.h5")
    sheet(folder / "c.csv", "patient,status", PATIENTS.items())
    first, second, third, *_ = SLIDES
    sheet(folder / "mended.csv", "path,label", [(first, "wild"), (second, ""), (third, "NA")])
    imk("run", "f", "--labels", "c.csv", "--labels", "mended.csv", "--label-column", "status", "-o", run, *BARE)

    def labels():
        found = {row["path"]: row["label"] for row in rows(run / "predictions.csv")}
        return [found[f"{slide}.h5"] for slide in (first, second, third)]

    assert labels() == ["wild", "mutant", "wild"]
    sheet(folder / "mended.csv", "path,label", [(third, "mutant")])
    imk("evaluate", run, cwd="/")
    assert labels() == ["mutant", "mutant", "mutant"]
    assert "overwrite an input" in refusal("export", run, "-o", "mended.csv")


def test_blanks_below_a_correction_are_no_merged_cells(folder, run):
    write_slides(folder, "f/{slide}.h5")
    sheet(folder / "c.csv", "patient,label", PATIENTS.items())
    sheet(folder / "mended.csv", "path,label", [(slide, "" if row else "mutant") for row, slide in enumerate(SLIDES)])
    imk("run", "f", "--labels", "c.csv", "--labels", "mended.csv", "-o", run, *BARE)
    assert_labelled_by_patient(run)


def test_previews_never_train_in_the_place_of_named_sets(folder, run):
    write_slides(folder, "f/{slide}.h5")
    table = [(patient, f"{slide}.h5", PATIENTS[patient]) for slide, patient in SLIDES.items()]
    arguments = ["f", "--labels", sheet(folder / "s.csv", "PATIENT,FILENAME,label", table)]
    imk("run", *arguments, "-o", folder / "plain", *BARE)
    for slide in SLIDES:
        Image.new("RGB", (32, 32), "pink").save(folder / f"f/{slide}.jpg")
    imk("run", *arguments, "-o", run, *BARE, ranks=2)
    assert outputs(run) == outputs(folder / "plain")


def test_a_named_file_is_no_mask(corpus, folder, run):
    (folder / "f").mkdir()
    table = []
    for number, image in enumerate(images_of(corpus)[:48]):
        shutil.copy(image, folder / f"f/{number}.jpg")
        Image.new("L", (64, 64), number % 2).save(folder / f"f/{number}_mask.png")
        table.append((f"{number}.jpg", image.parent.name))
    sheet(folder / "s.csv", "path,label", [*table, ("3_mask.png", "class-0")])
    imk("extract", "f", "--labels", "s.csv", "-o", run)
    assert [row["path"] for row in rows(run / "images.csv") if "mask" in row["path"]] == ["3_mask.png"]


def sided(corpus, folder, header, cells_of):
    table = [(path, path.parent.name, *cells_of(number)) for number, path in enumerate(images_of(corpus))]
    return sheet(folder / "s.csv", f"path,label,{header}", table)


@pytest.mark.parametrize("header", ["fold", "Subset"])
def test_a_column_of_sides_is_a_split_under_any_header(corpus, folder, run, header):
    manifest = sided(corpus, folder, header, lambda number: [("Train", "train", "val", "test")[number % 4]])
    imk("run", manifest, "-o", run, *QUICK)
    assert [fold["test_images"] for fold in results(run)["folds"]] == [24]
    imk("run", manifest, "-o", run, "--split-column", "none")
    assert len(results(run)["folds"]) == 4


def test_several_splits_need_a_choice(corpus, reference, folder, run):
    manifest = sided(corpus, folder, "s0,s1", lambda n: ["test" if n % step == 0 else "train" for step in (3, 8)])
    assert "s0, s1 each hold a split" in refusal("run", manifest, "-o", run)
    assert "check its spelling" in refusal("run", manifest, "-o", run, "--split-column", "s2")
    imk("run", manifest, "-o", run, *QUICK, "--split-column", "s1")
    assert [fold["test_images"] for fold in results(run)["folds"]] == [12]
    imk("predict", reference, manifest, "-o", "p.csv")


@pytest.mark.parametrize("options", [[], ["--label-column", "class-0,class-1,class-2,class-3,UNK"]])
def test_flags_with_one_1_in_every_row_are_one_label(corpus, reference, folder, run, options):
    names = [*(f"class-{number}" for number in range(4)), "UNK"]
    table = [[path, *(float(name == path.parent.name) for name in names)] for path in images_of(corpus)]
    imk("run", write_manifest(folder / "s.csv", ["path", *names], table), "-o", run, *QUICK, *options)
    assert results(run)["accuracy"] == results(reference)["accuracy"] and not results(run)["multi_label"]
    table[5][-1] = 1.0
    message = refusal("run", write_manifest(folder / "s.csv", ["path", *names], table), "-o", folder / "two", *options)
    assert ("line 7: 2 of" if options else "no column is named 'label'") in message


def test_classes_under_their_initials_are_not_guessed(corpus, folder, run):
    for number, name in enumerate(["a/airfield", "a/alley", "b/bakery", "b/bar"]):
        shutil.copytree(corpus / f"class-{number}", folder / "f" / name)
    assert "--class-level 2 for airfield" in refusal("run", "f", "-o", run)
    imk("run", "f", "-o", run, *QUICK, "--class-level", 2)
    assert len(results(run)["classes"]) == 4
