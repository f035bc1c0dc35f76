"""An archive that is read once: labelling from shards, picks, counts, drift, and how a round grows and scales."""

import csv
import json
import random
import re
import shutil
import statistics
from collections import Counter

from harness import DINOV2, GB, IMK, ROOT, SHARED, imk, median_row, row, timed
from in_use import read_table

PLANKTON = SHARED / "corpora/plankton.csv"
DINOV2_AT_112 = ROOT / "build/dinov2-112.onnx"


def write_table(path, header, lines):
    with open(path, "w", newline="") as text:
        csv.writer(text).writerows([header, *lines])
    return path


class Plankton:
    """A project of all plankton images, which knows only the labels of the sheets that it is given."""

    def __init__(self, scratch, network):
        self.scratch, self.folder = scratch, scratch / "project"
        self.images = {line["path"]: line for line in read_table(PLANKTON)}
        header = ["path", "group", "month", "split"]
        lines = ([image[name] for name in header] for image in self.images.values())
        self.manifest = write_table(scratch / "images.csv", header, lines)
        root = ["--image-root", PLANKTON.parent]
        imk("extract", self.manifest, "-o", self.folder, *root, "--network", network, "--with-unlabelled")

    def paths(self, **cells):
        return [path for path, image in self.images.items() if cells.items() <= image.items()]

    def sheet(self, name, paths):
        return write_table(
            self.scratch / name, ["path", "label"], ((path, self.images[path]["label"]) for path in paths)
        )

    def train(self, paths):
        imk("run", self.manifest, "-o", self.folder, "--labels", self.sheet("labels.csv", paths), "--no-report")
        return json.loads((self.folder / "results.json").read_text())["accuracy"]


def from_shards(scratch):
    project = Plankton(scratch, DINOV2)
    project.train(project.paths())
    files = imk("predict", project.folder, PLANKTON, "-o", scratch / "files.csv")[0]
    ratios = []
    for _ in range(3):
        shutil.rmtree(project.folder / "checkpoints", ignore_errors=True)
        ratios.append(files / imk("predict", project.folder, "-o", scratch / "shards.csv")[0])
    median_row("labelling from shards, against from files", ratios, ">= 30", f"; the files take {files:.0f} s")
    row("  the same table", (scratch / "files.csv").read_bytes() == (scratch / "shards.csv").read_bytes(), ">= 1")
    drift = imk("count", project.folder, "--report-by", "month", "-o", scratch / "counts.csv")[1].splitlines()[-1]
    row("October 2019 has drifted, and May 2020 has not", "2019-10" in drift and "2020-05" not in drift, ">= 1", drift)


def picks(scratch):
    project = Plankton(scratch, DINOV2_AT_112)
    training, test = project.paths(split="train"), project.paths(split="test")
    picked, drawn = [], []
    for start in range(3):
        order = random.Random(start).sample(training, len(training))
        labelled = order[:100]
        for _ in range(4):
            project.train(labelled + test)
            imk("pick", project.folder, "-n", 100, "-o", scratch / "round.csv")
            labelled += [line["path"] for line in read_table(scratch / "round.csv")]
        picked.append(project.train(labelled + test))
        drawn.append([project.train(order[:count] + test) for count in (500, 1000)])
    at_500, at_1000 = (statistics.mean(accuracies) for accuracies in zip(*drawn))
    detail = f"{', '.join(f'{accuracy:.3f}' for accuracy in picked)}; 500 random labels give {at_500:.3f}"
    row(
        "accuracy of 500 labels by picks, against 1,000 at random", statistics.mean(picked), f">= {at_1000:.3f}", detail
    )


def audits(scratch):
    project = Plankton(scratch, DINOV2_AT_112)
    project.train(project.paths(split="train"))
    months = {image["month"] for image in project.images.values() if image["split"] == "test"}
    months = {month: project.paths(month=month) for month in sorted(months) if len(project.paths(month=month)) >= 180}
    truth = Counter((image["month"], image["label"]) for image in project.images.values() if image["month"] in months)
    held, ours, alone = Counter(), Counter(), Counter()
    draws = 200
    for draw in range(draws):
        audited = {month: random.Random(draw).sample(paths, len(paths) // 4) for month, paths in months.items()}
        audit = project.sheet("audit.csv", sum(audited.values(), []))
        timed(IMK, "count", project.folder, "--report-by", "month", "--audit", audit, "-o", scratch / "counts.csv")
        lines = {(line["sample"], line["class"]): line for line in read_table(scratch / "counts.csv")}
        for month, name in {key for key in [*lines, *truth] if key[0] in months}:
            line = lines.get((month, name), {"estimate": 0, "low": 0, "high": 0})
            share = statistics.mean(project.images[path]["label"] == name for path in audited[month])
            ours[month] += (float(line["estimate"]) - truth[month, name]) ** 2
            alone[month] += (share * len(months[month]) - truth[month, name]) ** 2
            if truth[month, name] >= 10:
                held[month, name] += int(line["low"]) <= truth[month, name] <= int(line["high"])
    detail = f"{len(held)} classes of months; the worst has {min(held.values()) / draws:.3f}"
    row("intervals that hold the true count", statistics.mean(held.values()) / draws, ">= 0.9", detail)
    detail = ", ".join(f"{month} {ours[month] / alone[month]:.2f}" for month in months)
    row("squared error over that of the audit alone", ours.total() / alone.total(), "<= 0.5", detail)


def synthetic_project(scratch, images, labelled=1000):
    """Extracts that many synthetic images, and returns their folder, the project, and a sheet of some labels."""
    corpus, folder = scratch / f"images-{images}", scratch / f"project-{images}"
    imk("synth", "-o", corpus, "--classes", 10, "--per-class", images // 10, "--size", "32x32", "--tar")
    imk("extract", corpus, "-o", folder, "--with-unlabelled", "--class-level", "none", "--memory", "2G")
    paths = random.Random(0).sample([line["path"] for line in read_table(folder / "images.csv")], labelled)
    labels = ((path, path.split("/")[-2]) for path in paths)
    return corpus, folder, write_table(scratch / f"labels-{images}.csv", ["path", "label"], labels)


def round_of(scratch, corpus, folder, sheet):
    """The seconds and the peak memory of each command, over both ranks."""
    commands = {
        "run": [corpus, "-o", folder, "--labels", sheet],
        "predict": [folder, "-o", scratch / "predicted.csv"],
        "pick": [folder, "-o", scratch / "round.csv"],
    }
    seconds, peaks = {}, {}
    for name, arguments in commands.items():
        (log := scratch / "peaks.txt").unlink(missing_ok=True)
        measured = ["/usr/bin/time", "--append", "-o", log, "-f", "%M", IMK]
        seconds[name] = timed("mpirun", "-n", 2, *measured, name, *arguments, "--memory", "2G", "--threads", 1)[0]
        peaks[name] = 1024 * sum(map(int, log.read_text().split()))
    return seconds, peaks


def archive_round(scratch):
    small, _ = round_of(scratch, *synthetic_project(scratch, 10**5))
    corpus, folder, sheet = synthetic_project(scratch, 10**6)
    shards = set(folder.glob("features/*"))
    large, peaks = round_of(scratch, corpus, folder, sheet)
    detail = ", ".join(f"{name} {large[name]:.0f} s against {small[name]:.1f} s" for name in large)
    row("a round on a million images, over a tenth of them", sum(large.values()) / sum(small.values()), "<= 11", detail)
    detail = ", ".join(f"{name} {peak / GB:.2f}" for name, peak in peaks.items())
    row("  GB of memory", max(peaks.values()) / GB, "<= 2", detail)
    row("  new shards", len(set(folder.glob("features/*")) - shards), "<= 0")


def simulated_labelling(scratch):
    corpus, folder, sheet = synthetic_project(scratch, 10**6, labelled=17_000)
    imk("run", corpus, "-o", folder, "--labels", sheet, "--memory", "8G")

    def seconds(ranks):
        shutil.rmtree(folder / "checkpoints", ignore_errors=True)
        command = ["predict", folder, "-o", scratch / "predicted.csv", "--threads", 1, "--checkpoint-seconds", 1e9]
        command += ["--memory", "64G"]
        printed = timed(ROOT / "jobs/simulate.sh", "-n", ranks, ROOT / "build-simgrid/imk", *command)[1]
        return 10**6 / int(re.search(r"\((\d+) a second\)", printed)[1])

    one, many = seconds(1), seconds(256)
    row("simulated labelling from shards, 256 ranks", one / many / 256, ">= 0.8", f"{many:.2f} s against {one:.0f} s")
