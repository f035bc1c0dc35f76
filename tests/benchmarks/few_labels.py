"""What views give with few labels, how far a seed moves a result, and how imk stands beside its own baseline."""

import json
import random
import statistics

from archive import DINOV2_AT_112, PLANKTON, write_table
from harness import DINOV2, SHARED, imk, row
from in_use import read_table

QUICKLY = ["--no-model", "--no-report"]
PHOTOGRAPHS = ("caltech101", "grocery", "four-objects", "flowers", "eurosat", "scenes", "signs", "tiles", "plankton")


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


def over_seeds(corpus, folder, *options, seeds=3):
    return [results_of(corpus, folder, *options, "--seed", seed) for seed in range(seeds)]


def spread(scratch):
    for name, most in (("flowers", 0.24), ("tiles", 0.2), ("caltech101", 0.09)):
        runs = over_seeds(SHARED / f"corpora/{name}.csv", scratch / name, "--network", DINOV2, seeds=5)
        points = [100 * run["accuracy"] for run in runs]
        detail = f"mean {statistics.mean(points):.2f}"
        row(f"deviation of accuracy over five seeds, {name}", statistics.stdev(points), f"<= {most}", detail)


def rows_beside_baseline(name, runs):
    for figure, scale, least in (("accuracy", 100, -0.5), ("auc", 1, -0.01)):
        ours = scale * statistics.mean(run[figure] for run in runs)
        theirs = scale * statistics.mean(run["baseline"][figure] for run in runs)
        row(f"{figure} above the baseline, {name}", ours - theirs, f">= {least}", f"{ours:.3f} against {theirs:.3f}")


def own_baseline(scratch):
    for name in PHOTOGRAPHS:
        corpus, labels = SHARED / f"corpora/{name}.csv", ["--multi-label"] * (name == "scenes")
        for preset, options in (("fast", []), ("network", ["--network", DINOV2])):
            runs = over_seeds(corpus, scratch / f"{name}-{preset}", *labels, *options)
            rows_beside_baseline(f"{name}, {preset}", runs)
    rows_beside_baseline("lung", over_seeds(SHARED / "corpora/lung.csv", scratch / "lung"))


def write_weak_sets(folder, share, width, seed):
    """700 sets, each around its own mean. A positive set's mean is shifted by about 1.3 of the means' deviations."""
    import numpy as np  # not before a peer has pinned the thread counts

    generator = np.random.default_rng([width, seed])
    direction = generator.normal(size=width)
    for number in range(700):
        label = int(number < 700 * share)
        mean = 0.25 * generator.normal(size=width) + 0.4 * label * direction / np.linalg.norm(direction)
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        np.save(folder / f"{label}/{number}.npy", (mean + generator.normal(size=(40, width))).astype("f4"))
    return folder


def weak_sets(scratch):
    for share in (0.1, 0.5):
        for width in (8, 32, 128):
            folders = [write_weak_sets(scratch / f"{share}-{width}-{seed}", share, width, seed) for seed in range(3)]
            runs = [results_of(folder, scratch / f"run-{folder.name}") for folder in folders]
            rows_beside_baseline(f"{share:.0%} positive, width {width}", runs)


def balance_with_groups(scratch):
    lines = ((PLANKTON.parent / line["path"], line["label"], line["split"]) for line in read_table(PLANKTON))
    without_groups = write_table(scratch / "no-groups.csv", ["path", "label", "split"], lines)
    found = []
    for corpus in (PLANKTON, without_groups):
        runs = over_seeds(corpus, scratch / "run", "--network", DINOV2, "--balance")
        found.append(100 * statistics.mean(run["balanced_accuracy"] for run in runs))
    detail = "{:.1f} against {:.1f}".format(*found)
    row("balanced accuracy that plankton's groups cost, points", found[1] - found[0], "<= 1", detail)
