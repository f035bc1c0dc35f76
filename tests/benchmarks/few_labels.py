"""What views give with few labels, how far a seed moves a result, and how imk stands beside its own baseline."""

import json
import random
import statistics

import numpy as np
from archive import DINOV2_AT_112, PLANKTON, write_table
from harness import DINOV2, SHARED, imk, row
from in_use import read_table

QUICKLY = ["--no-model", "--no-report"]


def results_of(corpus, folder, *options):
    imk("run", corpus, "-o", folder, *options, *QUICKLY)
    return json.loads((folder / "results.json").read_text())


def few_of_plankton(path, seed, per_class=8):
    """The test side keeps the classes that train."""
    lines = read_table(PLANKTON)
    random.Random(seed).shuffle(lines)
    chosen = {}
    for line in lines:
        if line["split"] == "train" and len(chosen.setdefault(line["label"], [])) < per_class:
            chosen[line["label"]].append(line)
    taken = sum(chosen.values(), []) + [line for line in lines if line["split"] == "test" and line["label"] in chosen]
    rows = ((PLANKTON.parent / line["path"], line["label"], line["split"]) for line in taken)
    return write_table(path, ["path", "label", "split"], rows)


def views(scratch):
    found = {"plain": [], "mirrored": [], "turned": []}
    for seed in range(3):
        corpus = few_of_plankton(scratch / "few.csv", seed)
        for name, runs in found.items():
            runs.append(results_of(corpus, scratch / f"views-{seed}", "--network", DINOV2_AT_112, "--views", name))
    means = {name: 100 * statistics.mean(run["accuracy"] for run in runs) for name, runs in found.items()}
    baseline = 100 * statistics.mean(run["baseline"]["accuracy"] for run in found["turned"])
    detail = ", ".join(f"{name} {mean:.1f}" for name, mean in means.items()) + f"; turned baseline {baseline:.1f}"
    row("points that --views turned adds to 8 labels a class", means["turned"] - means["plain"], ">= 7", detail)
