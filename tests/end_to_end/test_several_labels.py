"""--multi-label."""

import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score
from tools import QUICK, SMALL, images_of, imk, outputs, refusal, results, rows, scores, tar_bytes
from tools import write_manifest, write_sets

NAMES = np.array(["boat", "sea", "sky", "tree"])


def scenes(count):
    """Descriptor sets with a few points for each thing that they show, and a table of those things."""
    random = np.random.default_rng(0)
    places = 2 * random.normal(size=(5, 5))
    shown = random.random((count, 4)) < [0.1, 0.4, 0.5, 0.3]
    sets = [places[[*np.flatnonzero(row), 4]].repeat(2, axis=0) for row in shown]
    return [points + 0.8 * random.normal(size=points.shape) for points in sets], shown


def write_scenes(path, sets, shown):
    return write_sets(path, sets, ["|".join(NAMES[row]) or "|" for row in shown])


def table_of(cells):
    return np.array([np.isin(NAMES, cell.split("|")) for cell in cells])


@pytest.mark.parametrize(
    "options", ["", "--solver distributed", "--solver nystrom --landmarks 200"]
)
def test_labels_are_found_and_calibrated_on_any_ranks(tmp_path, run, options):
    sets, shown = scenes(3000)
    arguments = [write_scenes(tmp_path / "old.h5", sets[:900], shown[:900]), "--multi-label", *SMALL, *options.split()]
    assert "average precision" in imk("run", *arguments, "-o", run).stdout
    imk("run", *arguments, "-o", tmp_path / "three", ranks=3)
    assert outputs(run) == outputs(tmp_path / "three")
    table, found = rows(run / "predictions.csv"), results(run)
    assert (table_of(row["label"] for row in table) == shown[:900]).all()
    assert found["accuracy"] == pytest.approx(np.mean([row["label"] == row["predicted"] for row in table]))
    assert found["mean_average_precision"] == pytest.approx(np.mean([c["average_precision"] for c in found["classes"]]))
    assert np.ptp(np.bincount([int(row["fold"]) for row in table], shown[:900, 0])) <= 1

    imk("predict", run, write_scenes(tmp_path / "new.h5", sets[900:], shown[900:]), "-o", run / "new.csv", "--top", 4)
    table = rows(run / "new.csv")
    assert np.mean(table_of(row["predicted"] for row in table) == shown[900:]) > 0.93
    for row in table:
        row.update({row[f"predicted_{place}"]: row.get(f"probability_{place}", row["probability"]) for place in "1234"})
    probabilities = np.array([[float(row[name]) for name in NAMES] for row in table])
    assert probabilities.mean(0) == pytest.approx(shown[900:].mean(0), abs=0.03)
    assert average_precision_score(shown[900:], probabilities) == pytest.approx(
        found["mean_average_precision"], abs=0.04
    )


@pytest.fixture(scope="module")
def tagged(corpus):
    """Each image has one or two of three labels."""
    lists = [["red"], ["red", "round"], ["round", "tall"], ["tall"]]
    return [(image, lists[int(image.parent.name[-1])]) for image in images_of(corpus)]


def test_every_way_to_write_labels_gives_the_same_result(tagged, tmp_path):
    names = ["red", "round", "tall"]
    sheets = {
        "bars": [(image, " | ".join(reversed(labels))) for image, labels in tagged],
        "lists": [(image, str(labels)) for image, labels in tagged],
        "rows": [(image, name) for name in names for image, labels in tagged if name in labels],
    }
    corpora = [[write_manifest(tmp_path / f"{name}.csv", ["path", "label"], table)] for name, table in sheets.items()]
    flags = [(image, *(int(name in labels) for name in names)) for image, labels in tagged]
    corpora.append([write_manifest(tmp_path / "flags.csv", ["path", *names], flags), "--label-column", ",".join(names)])
    members = []
    for number, (image, labels) in enumerate(tagged):
        members += [(f"{number}.jpg", image.read_bytes()), (f"{number}.json", json.dumps({"tags": labels}).encode())]
    (tmp_path / "samples.tar").write_bytes(tar_bytes(members))
    corpora.append([tmp_path / "samples.tar", "--label-column", "tags"])

    for number, corpus in enumerate(corpora):
        imk("run", *corpus, "-o", tmp_path / str(number), "--multi-label", *QUICK)
        assert [item["name"] for item in results(tmp_path / str(number))["classes"]] == names
        assert scores(tmp_path / str(number)) == scores(tmp_path / "0")


@pytest.mark.parametrize("options", ["", "--preset paper", "--preset accurate", "--kernel matching"])
def test_the_other_commands_follow(tagged, tmp_path, run, options):
    table = [(image, "|".join(labels)) for image, labels in tagged]
    sheet = write_manifest(tmp_path / "tags.csv", ["path", "label"], table[4:])
    arguments = [sheet, "--multi-label", *SMALL, "--folds", 2, *options.split()]
    assert json.loads(imk("plan", *arguments, "--json").stdout)["images"] == 92
    imk("run", *arguments, "-o", run)
    assert "average precision" in (run / "report.html").read_text()
    assert len(json.loads(imk("compare", run, run, "--json").stdout)["classes"]) == 3
    write_manifest(sheet, ["path", "label"], table)
    imk("train", run, "--from", run)
    imk("predict", run, sheet, "-o", tmp_path / "out.csv", "--explain", tmp_path / "why")
    assert np.mean([row["predicted"] == cell for row, (_, cell) in zip(rows(tmp_path / "out.csv"), table)]) > 0.6


def test_what_cannot_be_meant_is_refused(tagged, reference, tmp_path, run):
    flags = [(image, number % 2, 2 if number == 5 else 1) for number, (image, _) in enumerate(tagged)]
    sheet = write_manifest(tmp_path / "flags.csv", ["path", "a", "b"], flags)
    message = refusal("run", sheet, "-o", run, "--multi-label", "--label-column", "a,b")
    assert "flags.csv" in message and "line 7" in message and "0 or 1" in message
    assert "--multi-label" in refusal("run", sheet, "-o", run, "--label-column", "a,b")
    assert "--balance" in refusal("run", sheet, "-o", run, "--multi-label", "--balance", "--label-column", "a")
    imk("extract", tagged[0][0].parents[1], "-o", run, "--multi-label", *SMALL)
    assert "without --multi-label" in refusal("train", run, "--from", reference)
