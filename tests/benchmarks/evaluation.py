"""Near-copies, the baseline and the operating point."""

import collections
import csv
import json

from harness import DINOV2, SHARED, Run, in_turns, median_row, row
from in_use import read_table


def results_of(run):
    return json.loads((run.folder / "results.json").read_text())


def evaluation(scratch):
    for corpus in ("eurosat", "caltech101"):
        manifest = SHARED / f"corpora/{corpus}.csv"
        rounds = in_turns(scratch, ([manifest], {}), ([manifest, "--near-copies", "ignore"], {}))
        median_row(f"with near-copies over without, {corpus}", [a.seconds / b.seconds for a, b in rounds], "<= 1.1")
        median_row("  the baseline's share", [a.stages["baseline"]["seconds"] / a.seconds for a, _ in rounds], "<= 0.1")
    images = read_table(Run(scratch, SHARED / "corpora/eurosat.csv").folder / "images.csv")
    largest = max(collections.Counter(line["copy_group"] for line in images if line["copy_group"]).values(), default=0)
    row("largest group of copies over its class, eurosat", largest / 300, "<= 0.01")


def tiles(scratch):
    manifest, options = SHARED / "corpora/tiles.csv", ["--network", DINOV2]
    table = [(manifest.parent / line["path"], line["label"]) for line in read_table(manifest)]
    with open(scratch / "plain.csv", "w", newline="") as text:
        csv.writer(text).writerows([("path", "label"), *table])
    good = collections.Counter(label for _, label in table).most_common(1)[0][0]
    grouped = Run(scratch, manifest, *options, "--positive", ",".join({label for _, label in table} - {good}))
    plain = Run(scratch, scratch / "plain.csv", *options)
    row("tiles without groups and folds, points above", 100 * (plain.accuracy - grouped.accuracy), "<= 6")
    found = results_of(grouped)["operating_point"]
    for bound in (">= 0.9", "<= 0.99"):
        row("defects found when 0.95 is asked", found["sensitivity"], bound, f"specificity {found['specificity']:.3f}")
