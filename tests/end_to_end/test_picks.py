"""Which images 'imk pick' chooses."""

import shutil
from collections import Counter

import numpy as np
import pytest
from archives import ARCHIVE, filled_in, names_in, picked, sheet_of, truth
from tools import images_of, imk, refusal, results, rows, write_manifest, write_sets


@pytest.mark.parametrize("way", [[], ["--random"], ["--class", "class-1"], ["--like", "june/class-0@1.jpg"]])
def test_picks_are_unlabelled_and_the_same_on_any_ranks(trained, project, tmp_path, way):
    (tmp_path / "many").mkdir()
    names = picked(project, tmp_path / "next.csv", "-n", 25, *way, "--threads", 2)
    shutil.rmtree(project / "checkpoints", ignore_errors=True)
    picked(project, tmp_path / "many/next.csv", "-n", 25, *way, "--threads", 1, ranks=3)
    for name in ("next.csv", "next.html"):
        assert (tmp_path / name).read_bytes() == (tmp_path / "many" / name).read_bytes()
    assert len(set(names) - {row["path"] for row in rows(trained / "labels.csv")}) == 25
    assert (tmp_path / "next.csv").read_text().startswith("path,label,proposed,probability\n")
    assert all(row["proposed"] and not row["label"] for row in rows(tmp_path / "next.csv"))


def clumps(tmp_path, sizes):
    """Sets in tight clumps of these sizes, each named after its clump."""
    random = np.random.default_rng(0)
    places = random.normal(size=(len(sizes), 16))
    clump_of = np.repeat(np.arange(len(sizes)), sizes)
    (tmp_path / "sets").mkdir()
    for number, clump in enumerate(clump_of):
        np.save(tmp_path / f"sets/{clump}@{number}.npy", places[clump] + 0.02 * random.normal(size=(20, 16)))
    imk("extract", tmp_path / "sets", "-o", tmp_path / "run", "--with-unlabelled", "--centers", 4, "--no-report")
    return tmp_path / "run"


def test_without_a_model_the_picks_cover_what_no_label_covers(tmp_path):
    run = clumps(tmp_path, [60, 40, 10, 10, 10, 10])
    first = picked(run, tmp_path / "first.csv", "-n", 3)
    imk("extract", tmp_path / "sets", "-o", run, "--labels", filled_in(tmp_path / "first.csv"))
    assert sorted(map(truth, first + picked(run, tmp_path / "second.csv", "-n", 3))) == list("012345")


def test_like_finds_a_rare_kind_from_a_path_or_a_file(tmp_path):
    run = clumps(tmp_path, [60, 40, 5, 4])
    outside = shutil.copy(tmp_path / "sets/3@106.npy", tmp_path / "outside.npy")
    found = picked(run, tmp_path / "next.csv", "-n", 9, "--like", "2@100.npy", "--like", outside)
    assert Counter(map(truth, found)) == {"2": 5, "3": 4}
    assert "--like absent.npy: " in refusal("pick", run, "-o", tmp_path / "next.csv", "--like", "absent.npy")


def test_with_a_model_the_picks_are_doubtful_and_unlike_each_other(run, tmp_path):
    """Two clumps lie between the classes, and the larger one is the more doubtful."""
    random = np.random.default_rng(0)
    places = {"a": (-1, 0), "b": (1, 0), "larger": (0, 0.5), "smaller": (0.15, -0.5)}
    kinds = ["a"] * 100 + ["b"] * 100 + ["larger"] * 8 + ["smaller"] * 4
    sets = [np.tile(places[kind] + random.normal(size=2) * (0.1 if kind in "ab" else 0.005), (4, 1)) for kind in kinds]
    file = write_sets(
        tmp_path / "sets.h5", sets, [kind if kind in "ab" and n % 4 == 0 else "" for n, kind in enumerate(kinds)]
    )
    imk("run", file, "-o", run, "--with-unlabelled", "--centers", 2, "--no-report")
    assert sorted(kinds[int(path)] for path in picked(run, tmp_path / "next.csv", "-n", 2)) == ["larger", "smaller"]


def test_class_gives_the_likeliest_first(trained, project, tmp_path):
    imk("predict", project, "-o", tmp_path / "all.csv", "--probabilities")
    labelled = {row["path"] for row in rows(trained / "labels.csv")}
    likeliest = sorted(rows(tmp_path / "all.csv"), key=lambda row: -float(row["p_class-2"]))
    expected = [row["path"] for row in likeliest if row["path"] not in labelled][:60]
    assert picked(project, tmp_path / "next.csv", "-n", 60, "--class", "class-2") == expected
    assert "class-0, class-1" in refusal("pick", project, "-o", tmp_path / "next.csv", "--class", "Class-2")
    assert "only one of" in refusal("pick", project, "-o", tmp_path / "next.csv", "--class", "a", "--random")


def test_a_seed_draws_an_audit_in_which_every_image_has_its_chance(project, tmp_path):
    draws = [picked(project, tmp_path / "audit.csv", "-n", 96, "--random", "--seed", seed) for seed in range(12)]
    times = Counter(name for draw in draws for name in draw)
    assert len(times) == 192 and 2 < np.var(list(times.values())) < 4  # 3 for twelve fair coins


def test_copies_and_the_test_side_are_picked_only_for_an_audit(images, run, tmp_path):
    own = shutil.copytree(images, tmp_path / "images")
    originals = names_in(own)
    for path in images_of(own)[:40]:
        shutil.copy(path, path.with_stem(path.stem + " copy"))
    table = [(name, "test" if name.startswith("may") else "train") for name in names_in(own)]
    manifest = write_manifest(own / "all.csv", ["path", "split"], table)
    imk("run", manifest, "-o", run, *ARCHIVE, "--labels", sheet_of(tmp_path / "labels.csv", originals[:120:4]))
    names = picked(run, tmp_path / "next.csv", "-n", 1000)
    assert sorted(name.replace(" copy", "") for name in names) == sorted(set(originals[:120]) - set(originals[::4]))
    assert len(picked(run, tmp_path / "audit.csv", "-n", 1000, "--random")) == 280 - 30


def test_a_proposal_or_a_label_above_is_no_label(images, trained, project, tmp_path):
    names = picked(project, tmp_path / "next.csv", "-n", 12)
    lines = (tmp_path / "next.csv").read_text().splitlines()
    for line, label in ((1, "class-0"), (5, "class-1")):  # as if their cells were merged with those below
        lines[line] = lines[line].replace(",,", f",{label},")
    (tmp_path / "next.csv").write_text("\n".join(lines))
    log = imk("extract", images, "-o", project, "--labels", tmp_path / "next.csv").stderr
    assert {row["path"] for row in rows(project / "images.csv") if row["label"]} == {names[0], names[4]}
    assert "warning" not in log.replace("warning: classes are absent", "")


def test_a_sheet_of_picks_without_any_answer_is_refused(images, trained, project, tmp_path):
    before, sheet = (project / "config.toml").read_bytes(), tmp_path / "next.csv"
    name = picked(project, sheet, "-n", 4)[0]
    command = ["extract", images, "-o", project, "--labels", trained / "labels.csv", "--labels", sheet]
    assert "next.csv has no labels yet" in refusal(*command, ranks=2)
    assert (project / "config.toml").read_bytes() == before
    sheet.write_text(f"path,label,proposed,probability,unsure,hash\n{name},,,,yes,x1\n")
    imk(*command)


def test_labels_are_never_overwritten(trained, project, tmp_path):
    picked(project, tmp_path / "next.csv", "-n", 5)
    labels = filled_in(tmp_path / "next.csv").read_bytes()
    assert "holds labels" in refusal("pick", project, "-o", tmp_path / "next.csv", ranks=2)
    assert (tmp_path / "next.csv").read_bytes() == labels
    for command in ("pick", "count", "predict"):
        assert "labels.csv" in refusal(command, project, "-o", trained / "labels.csv")
        assert "images.csv" in refusal(command, project, "-o", project / "images.csv")


def test_several_labels_are_proposed_and_counted(images, run, tmp_path):
    def labels_of(name):
        return f"{truth(name)}|{'even' if truth(name)[-1] in '02' else 'odd'}"

    def sheet(path, names):
        return write_manifest(path, ["path", "label"], [(name, labels_of(name)) for name in names])

    imk(
        "run",
        images,
        "-o",
        run,
        *ARCHIVE,
        "--multi-label",
        "--labels",
        sheet(tmp_path / "a.csv", names_in(images)[::3]),
    )
    assert results(run)["multi_label"]
    picked(run, tmp_path / "next.csv", "-n", 40)
    assert any("|" in row["proposed"] for row in rows(tmp_path / "next.csv"))
    audit = sheet(tmp_path / "audit.csv", picked(run, tmp_path / "audit.csv", "-n", 80, "--random"))
    imk("count", run, "--audit", audit, "-o", tmp_path / "counts.csv")
    expected = [60, 60, 60, 60, 120, 120]
    assert all(
        int(row["low"]) <= count <= int(row["high"])
        for row, count in zip(rows(tmp_path / "counts.csv"), expected, strict=True)
    )
