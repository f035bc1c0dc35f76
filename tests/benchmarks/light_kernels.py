"""The size of shards and models, and the time of all stages after extraction, against the release f26ee82."""

import json
import shutil
import statistics

from harness import DINOV2, IMK, LAST_RELEASE, MOBILENET, ROOT, SHARED, Run, imk, median_row, row, timed

SEVEN_CORPORA = ("caltech101", "grocery", "flowers", "eurosat", "signs", "tiles", "plankton")
AFTER_EXTRACTION = ("cluster", "select", "gram", "svm", "baseline", "report")


def head_seconds(run, program):
    """Fits the run again from its shards."""
    shutil.rmtree(run.folder / "fits")
    imk("run", run.corpus, "-o", run.folder, program=program)
    return seconds_after_extraction(run)


def seconds_after_extraction(run):
    stages = json.loads((run.folder / "timings.json").read_text())["stages"]
    return sum(stages[name]["seconds"] for name in AFTER_EXTRACTION)


def shard_bytes_per_image(run):
    images = json.loads((run.folder / "results.json").read_text())["images"]
    return sum(path.stat().st_size for path in run.folder.glob("features/*")) / images


def light_accuracy(scratch):
    losses = []
    for corpus in SEVEN_CORPORA:
        manifest = SHARED / f"corpora/{corpus}.csv"
        theirs, ours = (Run(scratch, manifest, "--network", DINOV2, program=program) for program in (LAST_RELEASE, IMK))
        losses.append(100 * (theirs.accuracy - ours.accuracy))
        row(f"points lost, {corpus}", losses[-1], "<= 0.8", f"{ours.accuracy:.4f} against {theirs.accuracy:.4f}")
        row("  KB of shards an image", shard_bytes_per_image(ours) / 1000, "<= 70")
        if corpus == "plankton":
            ratios = [head_seconds(theirs, LAST_RELEASE) / head_seconds(ours, IMK) for _ in range(3)]
            median_row("  speed-up of all stages after extraction", ratios, ">= 2.5")
        for run in (theirs, ours):
            shutil.rmtree(run.folder)
    row("points lost on average", statistics.mean(losses), "<= 0.2")


def light_plan(_):
    """The least memory of a node is what remains without the solver's cache, which shrinks to fit."""
    arguments = ["plan", SHARED / "corpora/plankton.csv", "--network", DINOV2, "--images", 500_000, "--json"]

    def plan(program, gigabytes):
        return json.loads(timed(program, *arguments, "--nodes", 8, "--memory", f"{gigabytes}G")[1])

    theirs, ours = plan(LAST_RELEASE, 128), plan(IMK, 128)
    row("planned time of gram, over the release's", ours["stages"]["gram"] / theirs["stages"]["gram"], "<= 0.25")
    third = plan(IMK, 36)  # fails if the run does not fit
    row("planned memory under --memory 36G, over the release's", third["memory_bytes"] / 109 / 2**30, "<= 0.333")


def light_fashion(scratch):
    timed(ROOT / "jobs/fashion-mnist.sh", scratch, "--limit", 100)
    options = [*MOBILENET, "--limit", 20_000]
    theirs, ours = (Run(scratch, scratch / "shards", *options, program=program) for program in (LAST_RELEASE, IMK))
    row("Fashion-MNIST, points lost", 100 * (theirs.accuracy - ours.accuracy), "<= 0.8", f"{ours.accuracy:.4f}")
    old, new = seconds_after_extraction(theirs), seconds_after_extraction(ours)
    row("  speed-up of all stages after extraction", old / new, ">= 3", f"{new:.0f} s against {old:.0f} s")
    network = MOBILENET[1].stat().st_size
    old, new = ((run.folder / "model.h5").stat().st_size - network for run in (theirs, ours))
    row("  model without its network, over the release's", new / old, "<= 0.333", f"{new / 1e6:.0f} MB")


def small_sets(scratch):
    import numpy as np  # not before a peer has pinned the thread counts

    random = np.random.default_rng(0)
    for number in range(1800):
        (scratch / f"sets/{number % 2}").mkdir(parents=True, exist_ok=True)
        np.save(scratch / f"sets/{number % 2}/{number}.npy", random.normal(0.3 * (number % 2), size=(2, 8)))
    alone = ["--set-mean=false", "--also-discriminative", "none"]
    ratios = [Run(scratch, scratch / "sets").seconds / Run(scratch, scratch / "sets", *alone).seconds for _ in range(3)]
    median_row("1,800 sets of 2 x 8: three kernels over one", ratios, "<= 4")
