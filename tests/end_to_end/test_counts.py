"""What 'imk count' counts, corrects and refuses."""

import re
import shutil
from collections import Counter
from xml.etree import ElementTree

import numpy as np
from archives import filled_in, names_in, picked, sheet_of, truth
from tools import IMK, ROOT, SMALL, blob_sets, call, imk, refusal, results, rows, write_manifest, write_sets


def counted(project, tmp_path, *options, **job):
    printed = imk("count", project, "-o", tmp_path / "counts.csv", *options, **job).stdout
    return {(row["sample"], row["class"]): row for row in rows(tmp_path / "counts.csv")}, printed


def test_without_an_audit_the_counts_are_the_models_labels(project, tmp_path):
    imk("predict", project, "-o", tmp_path / "all.csv")
    predicted = rows(tmp_path / "all.csv")
    table, printed = counted(project, tmp_path, "--report-by", "folder")
    assert (
        (tmp_path / "counts.csv").read_text().startswith("sample,class,images,counted,estimate,low,high,unfamiliar\n")
    )
    assert "uncorrected" in printed and not any(row["estimate"] + row["low"] + row["high"] for row in table.values())
    expected = Counter((row["path"].partition("/")[0], row["predicted"]) for row in predicted)
    assert {key: int(row["counted"]) for key, row in table.items()} == expected
    unfamiliar = np.mean([float(row["familiarity"]) < 0.05 for row in predicted if row["path"].startswith("may")])
    assert (table["may", "class-0"]["images"], table["may", "class-0"]["unfamiliar"]) == ("120", f"{unfamiliar:.4f}")
    assert {sample for sample, _ in counted(project, tmp_path)[0]} == {"all"}
    assert "--report-by 'moon'" in refusal("count", project, "-o", tmp_path / "counts.csv", "--report-by", "moon")


def test_an_audit_corrects_the_counts_alike_on_any_ranks(project, tmp_path):
    picked(project, tmp_path / "audit.csv", "-n", 80, "--random")
    options = ["--audit", filled_in(tmp_path / "audit.csv"), "--report-by", "folder"]
    table, printed = counted(project, tmp_path, *options)
    assert counted(project, tmp_path, *options, ranks=3)[0] == table and "an audit of 80 images" in printed
    assert all(int(row["low"]) <= 30 <= int(row["high"]) < int(row["low"]) + 25 for row in table.values())
    assert abs(sum(float(row["estimate"]) for row in table.values()) - 240) < 0.05

    picked(project, tmp_path / "whole.csv", "--random")
    table = counted(project, tmp_path, "--audit", filled_in(tmp_path / "whole.csv"))[0]
    assert {(row["estimate"], row["low"], row["high"]) for row in table.values()} == {("60.00", "60", "60")}


def test_a_bloom_of_an_unknown_class_is_named_and_gets_its_row(run, tmp_path):
    sets, classes = blob_sets(2000, classes=5, dimension=12)
    hostile = "=2+3 <b>&"
    months = [hostile if label == 4 or number % 20 == 0 else "calm" for number, label in enumerate(classes)]
    labels = [label if label < 4 and number < 400 else "" for number, label in enumerate(classes)]
    file = write_sets(tmp_path / "sets.h5", sets, labels)
    sheet = write_manifest(tmp_path / "months.csv", ["path", "month"], enumerate(months))
    imk("run", file, "-o", run, "--with-unlabelled", "--centers", 12, "--labels", sheet, "--no-report")
    names = picked(run, tmp_path / "audit.csv", "--random", "-n", 300)
    audit = write_manifest(tmp_path / "audit.csv", ["path", "label"], [(name, classes[int(name)]) for name in names])
    table, printed = counted(run, tmp_path, "--report-by", "month", "--audit", audit)
    assert re.search(rf"Drifted.*: {re.escape(hostile)} \(\d+%\)\n", printed)
    assert "lacks some classes that have been found: 4\n" in printed
    bloom = table["'" + hostile, "4"]
    assert bloom["counted"] == "0" and 340 < int(bloom["low"]) <= 400 <= int(bloom["high"]) < 460
    assert hostile in [element.text for element in ElementTree.parse(tmp_path / "counts.svg").iter()]


def test_picked_images_and_training_images_are_no_audit(images, trained, project, tmp_path):
    command = ["count", project, "-o", tmp_path / "counts.csv", "--audit"]
    picked(project, tmp_path / "next.csv", "-n", 30)
    assert "30 of its 30 images were not picked at random" in refusal(*command, filled_in(tmp_path / "next.csv"))
    picked(project, tmp_path / "audit.csv", "-n", 40, "--random")
    imk(*command, filled_in(tmp_path / "audit.csv"))
    imk("run", images, "-o", project, "--labels", trained / "labels.csv", "--labels", tmp_path / "audit.csv")
    assert "40 of its 40 images have trained the model" in refusal(*command, tmp_path / "audit.csv", ranks=2)


def test_labelled_images_in_an_audit_speak_for_no_others(images, trained, project, tmp_path):
    names = names_in(images)[::3]
    labelled = {row["path"] for row in rows(trained / "labels.csv")}
    with_them = counted(project, tmp_path, "--audit", sheet_of(tmp_path / "audit.csv", names))[0]
    assert (
        counted(project, tmp_path, "--audit", sheet_of(tmp_path / "audit.csv", set(names) - labelled))[0] == with_them
    )


def test_a_sample_without_audited_images_gets_no_narrow_interval(images, project, tmp_path):
    audit = sheet_of(tmp_path / "audit.csv", names_in(images)[:120:2])
    table, printed = counted(project, tmp_path, "--audit", audit, "--report-by", "folder")
    assert "no image of 1 sample" in printed
    assert all(int(row["high"]) - int(row["low"]) > 60 for (month, _), row in table.items() if month == "may")


def test_bad_audits_are_refused(images, project, tmp_path):
    names = names_in(images)[1::5]
    command = ["count", project, "-o", tmp_path / "counts.csv", "--audit", tmp_path / "audit.csv"]
    for last_row, cause in (
        (("may/absent.jpg", "class-0"), "1 image that the run folder does not have: may/absent.jpg"),
        ((names_in(images)[2], "CLASS-0"), "'CLASS-0' and 'class-0' differ only in capitals"),
        (("may", "class-0"), "needs a row for each image"),
    ):
        write_manifest(tmp_path / "audit.csv", ["path", "label"], [*((name, truth(name)) for name in names), last_row])
        message = refusal(*command, ranks=2)
        assert "audit.csv" in message and cause in message
    picked(project, tmp_path / "other.csv", "--random")
    assert "has no labels" in refusal(*command[:-1], tmp_path / "other.csv")
    assert not (tmp_path / "counts.csv").exists()


def test_the_tutorial_runs_from_an_unlabelled_folder_to_counts(images, tmp_path):
    """A person fills in each sheet of picks before the next command."""
    shutil.copytree(images, tmp_path / "images")
    small = " ".join(SMALL)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/archives.md").read_text(), re.S)
    for line in "".join(blocks).splitlines():
        if "submit.sh" in line:
            line = line.replace("jobs/submit.sh", f"{ROOT}/jobs/submit.sh --dry-run")
        line = line.replace("--network dinov2.onnx", small).replace("-n 200", "-n 40").replace("-n 300", "-n 60")
        line = line.replace("daphnia", "class-1").replace("odd.jpg", "images/" + names_in(images)[0])
        call(["bash", "-ec", re.sub(r"^(mpirun -n \d+ )?imk", IMK, line)], cwd=tmp_path, env={"IMK": IMK})
        if sheet := re.search(r"imk pick .*-o (\S+)", line):
            filled_in(tmp_path / sheet[1])
    assert results(tmp_path / "project")["images"] == 80 and len(rows(tmp_path / "labels.csv")) == 240
    table = rows(tmp_path / "counts.csv")
    assert len(table) == 8 and sum(int(row["low"]) <= 30 <= int(row["high"]) for row in table) >= 7
