"""Sweeps and the report."""

import re
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser

import pytest
from tools import QUICK, SMALL, blob_sets, imk, results, rows, shared, stamps, write_sets

SWEEP = ["--max-points", "40", "--centers", "2,12", "--kernel", "im,matching", "--sigma", "0.5,1", "--cost", "1,100"]
HOSTILE = ["<script>alert(1)</script>", "=1+1", 'a&b "c", {{d}} 100%_\\', "猫"]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_every_figure_has_its_data(reference):
    page = Page(reference / "report.html")
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert f"{100 * results(reference)['accuracy']:.1f}%" in page.text
    names = {path.stem for path in (reference / "figures").glob("*.svg")}
    assert names == {
        "calibration",
        "curves",
        "similarity",
        "class_errors",
        "confusion",
        "coverage",
        "grid",
        "gram",
        "decision_values",
        "support_vectors",
        "fcm_convergence",
        "stage_times",
    }
    assert all(rows(reference / "figures" / f"{name}.csv") for name in names)
    assert float(rows(reference / "figures/coverage.csv")[-1]["accuracy"]) == pytest.approx(
        results(reference)["accuracy"], abs=1e-4
    )


def test_class_names_stay_text(corpus, tmp_path, run):
    sheet = "".join(
        '{},"{}"\n'.format(image, name.replace('"', '""'))
        for folder, name in zip(sorted(corpus.iterdir()), HOSTILE)
        for image in folder.iterdir()
    )
    (tmp_path / "sheet.csv").write_text("path,label\n" + sheet)
    imk("sweep", tmp_path / "sheet.csv", "-o", run, *SWEEP)
    page = Page(run / "report.html")
    assert "script" not in page.tags and all(name in page.text for name in HOSTILE)
    for figure in (run / "figures").glob("*.svg"):
        assert not [element for element in ElementTree.parse(figure).iter() if "script" in element.tag]
    for table in [*run.glob("*.csv"), *run.glob("figures/*.csv")]:
        assert not re.search(r'(^|,)"?=', table.read_text(), re.M), table
    assert r'a\&b "c", \{\{d\}\} 100\%\_\textbackslash{}' in (run / "figures/table1.tex").read_text()


def test_the_confusion_matrix_numbers_its_fullest_cells(run, tmp_path):
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(40 * 101, classes=40, dimension=16, spread=0.01))
    imk("run", sets, "-o", run, *SMALL, "--folds", 2, "--sigma", 1, "--cost", 10, "--no-model")
    fullest = max(sum(fold["confusion"][c][c] for fold in results(run)["folds"]) for c in range(40))
    assert fullest >= 100 and f">{fullest}</text>" in (run / "figures/confusion.svg").read_text()


def test_a_sweep_agrees_with_single_runs_and_shares_their_work(corpus, tmp_path, run):
    imk("sweep", corpus, "-o", run, *SWEEP, "--neighbors", "1,3", "--no-model", ranks=3)
    table = rows(run / "sweep.csv")
    assert len(table) == (2 * 2 + 1) * 4 * 4
    assert len(stamps(run / "fits", "centers-*")) == 3 * 4  # whatever the neighbors
    chosen = [
        row for row in table if (row["centers"], row["neighbors"], row["sigma"], row["cost"]) == ("12", "3", "1", "100")
    ]
    single = ["run", corpus, "-o", tmp_path / "single", *SWEEP, "--centers", 12, "--kernel", "im", "--neighbors", 3]
    for column, options in (("nested_error_rate", []), ("error_rate", ["--sigma", 1, "--cost", 100])):
        imk(*single, *options, "--no-model", "--no-report")
        expected = [item["error_rate"] for item in results(tmp_path / "single")["classes"]]
        assert [float(row[column]) for row in chosen] == pytest.approx(expected, abs=1e-5)
    assert all(
        1 <= float(row["selected_points"]) <= 2 for row in table if (row["centers"], row["neighbors"]) == ("2", "1")
    )

    imk("sweep", corpus, "-o", tmp_path / "alone", *SWEEP, "--neighbors", "1,3", "--no-model", "--no-report")
    assert (tmp_path / "alone/sweep.csv").read_bytes() == (run / "sweep.csv").read_bytes()
    (run / "report.html").unlink()
    imk("report", run)
    assert all(
        part in Page(run / "report.html").text for part in ("Fig. 7", "Fig. 8", "Fig. 9", "Table I", "eigenvalue")
    )


def test_a_report_needs_no_corpus(own_corpus, run):
    imk("run", own_corpus, "-o", run, *QUICK)
    own_corpus.rename(own_corpus.with_name("gone"))
    assert "no picture" in imk("report", run).stderr
    assert "Confusion matrix" in Page(run / "report.html").text


def test_the_papers_error_falls_with_its_centers(run):
    imk(
        "sweep",
        shared("corpora/four-objects.csv"),
        "-o",
        run,
        "--preset",
        "paper",
        "--centers",
        "2,80",
        "--kernel",
        "im",
        "--no-model",
        "--no-report",
        ranks=2,
    )
    table = rows(run / "sweep.csv")
    few, many = (
        sum(
            min(float(row["error_rate"]) for row in table if (row["centers"], row["class"]) == (centers, name))
            for name in {row["class"] for row in table}
        )
        / 4
        for centers in ("2", "80")
    )
    assert many < min(0.04, few / 3)
