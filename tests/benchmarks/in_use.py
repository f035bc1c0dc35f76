"""The benchmarks of a model in use: wrong labels, unknown images, evidence, updates and several labels."""

import csv
import json
import os
import random
import shutil
import statistics
import tempfile
from pathlib import Path

from harness import DINOV2_FLOATS, MOBILENET, SHARED, Run, imk, row, timed
from large_corpora import fashion_options, names_by_class
from PIL import Image

CORPORA = SHARED / "corpora"


def read_table(path):
    with open(path, newline="", encoding="utf-8") as text:
        return list(csv.DictReader(text))


def write_table(path, table):
    with open(path, "w", newline="", encoding="utf-8") as text:
        writer = csv.DictWriter(text, table[0])
        writer.writeheader()
        writer.writerows(table)
    return path


def suspects(scratch):
    found = []
    for seed in range(5):
        table, draw = read_table(CORPORA / "flowers.csv"), random.Random(seed)
        names, changed = sorted({line["label"] for line in table}), draw.sample(table, 25)
        for line in changed:
            line["label"] = draw.choice([name for name in names if name != line["label"]])
        sheet = write_table(scratch / "changed.csv", table)
        imk("run", sheet, "-o", scratch / "run", "--image-root", CORPORA, *MOBILENET, "--no-model", "--no-report")
        first = read_table(scratch / "run/suspects.csv")[:25]
        found.append(len({line["path"] for line in first} & {line["path"] for line in changed}))
    row("of 25 changed labels among the first 25 suspects", statistics.median(found), ">= 21", f"5 draws: {found}")


def points_at_its_mask(line, why):
    """Whether the strongest evidence lies within a sixteenth of the image's sides of the defect."""
    points = read_table((why / line["explanation"]).with_suffix(".csv"))
    strongest = max(points, key=lambda point: float(point["share"]))
    image = Path(line["path"])
    mask = Image.open(CORPORA / "tile-masks" / image.parent.name / f"{image.stem}.png").convert("L")
    x, y, across, down = float(strongest["x"]), float(strongest["y"]), mask.width / 16, mask.height / 16
    return mask.crop((x - across, y - down, x + across, y + down)).getextrema()[1] > 127


def mean_auc(answers):
    """Over the classes, from lines that have each one's probability."""
    from sklearn.metrics import roc_auc_score  # not before a peer has pinned the thread counts

    names = sorted({line["label"] for line in answers})
    places = ["", *(f"_{place}" for place in range(2, len(names) + 1))]
    shares = [{line[f"predicted{at}"]: float(line[f"probability{at}"]) for at in places} for line in answers]
    return statistics.mean(
        roc_auc_score([line["label"] == name for line in answers], [own[name] for own in shares]) for name in names
    )


class Tiles:
    """Over the tiles' folds: accuracy, mean AUC, and the share of the defects found whose evidence is in place."""

    def __init__(self, scratch, *options):
        table, folder = read_table(CORPORA / "tiles.csv"), Path(tempfile.mkdtemp(dir=scratch))
        answers, hits, why = [], [], folder / "why"
        for fold in sorted({line["fold"] for line in table}):
            sides = [{**line, "split": "test" if line["fold"] == fold else "train"} for line in table]
            sheet = write_table(folder / "sides.csv", [{k: v for k, v in own.items() if k != "fold"} for own in sides])
            imk("run", sheet, "-o", folder / "run", "--image-root", CORPORA, *options, "--no-report")
            labels = {str(CORPORA / line["path"]): line["label"] for line in table if line["fold"] == fold}
            imk("predict", folder / "run", *labels, "-o", folder / "out.csv", "--top", 6, "--explain", why)
            held_out = [{**line, "label": labels[line["path"]]} for line in read_table(folder / "out.csv")]
            found = [line for line in held_out if "free" not in (line["label"], line["predicted"])]
            hits += [points_at_its_mask(line, why) for line in found]
            answers += held_out
        self.accuracy = statistics.mean(line["label"] == line["predicted"] for line in answers)
        self.auc, self.pointing = mean_auc(answers), statistics.mean(hits)


def attentive(scratch):
    network = ["--network", DINOV2_FLOATS]
    plain = [*network, "--network-outputs", "middle,last", "--also-discriminative", "none"]
    plain += ["--whitening", 0, "--sigma", "0.5,1", "--cluster-sample", 65536]
    for corpus, least in (("signs", 0.97), ("tiles", 0.865)):
        manifest = CORPORA / f"{corpus}.csv"
        ours, without = Run(scratch, manifest, *network), Run(scratch, manifest, *plain)
        row(f"DINOv2-small, {corpus}", ours.accuracy, f">= {least}", f"without its twins: {without.accuracy:.4f}")
        row("  time over that without its twins and `early`", ours.seconds / without.seconds, "<= 1.3")
        probes = json.loads(timed(os.environ["PROBE_PYTHON"], SHARED / "peers/token_probe.py", manifest, network[1])[1])
        best = max(figures["accuracy"] for name, figures in probes.items() if name.startswith("attentive"))
        row("  points above its best attentive probe", 100 * (ours.accuracy - best), ">= 0", json.dumps(probes))
    tiles = Tiles(scratch, *network)
    row("  mean AUC over the classes", tiles.auc, ">= 0.945")
    row("  share of the defects that the evidence points at", tiles.pointing, ">= 0.7")


def unknown(scratch):
    from sklearn.metrics import roc_auc_score  # not before a peer has pinned the thread counts

    for corpus, least in (("caltech101", 0.89), ("grocery", 0.5), ("eurosat", 0.5)):
        table = read_table(CORPORA / f"{corpus}.csv")
        names = sorted({line["label"] for line in table})[::2]
        sheet = write_table(scratch / "known.csv", [line for line in table if line["label"] in names])
        run = Run(scratch, sheet, "--image-root", CORPORA, *MOBILENET, "--no-report")
        tested = [line for line in table if line["split"] == "test"]
        sheet = write_table(scratch / "tested.csv", tested)
        imk("predict", run.folder, sheet, "--image-root", CORPORA, "-o", scratch / "out.csv", "--reject", 0.05)
        known, answers = [line["label"] in names for line in tested], read_table(scratch / "out.csv")
        dropped = [
            statistics.mean(line["status"] == "unknown" for line, own in zip(answers, known) if own == side)
            for side in (True, False)
        ]
        area = roc_auc_score(known, [float(line["familiarity"]) for line in answers])
        detail = "--reject 0.05 drops {:.1%} of known images, {:.1%} of others".format(*dropped)
        row(f"AUROC of familiarity, every second class of {corpus}", area, f">= {least}", detail)


def update(scratch):
    sheet = scratch / "labels.csv"
    options, names = [*fashion_options(scratch), "--labels", sheet], names_by_class(scratch / "shards")

    def label(per_class):
        table = [
            {"path": path, "label": name, "split": split}
            for (split, name), paths in names.items()
            for path in paths[: per_class if split == "train" else None]
        ]
        write_table(sheet, table)

    def accuracy(run):
        imk("predict", run, scratch / "shards", "-o", scratch / "out.csv")
        labels = {path: name for (split, name), paths in names.items() if split == "test" for path in paths}
        answers = [line for line in read_table(scratch / "out.csv") if "/test/" in "/" + line["path"]]
        return statistics.mean(
            labels[line["path"][line["path"].rindex("test/") :]] == line["predicted"] for line in answers
        )

    def trained(run):
        return imk("extract", *options, "-o", run)[0] + imk("train", run)[0]

    label(2000)
    trained(scratch / "run")
    shutil.copy(scratch / "run/model.h5", scratch / "first.h5")
    label(2100)
    seconds = imk("train", scratch / "run", "--from", scratch / "first.h5")[0]
    fresh = trained(scratch / "fresh")
    row(
        "update with 5% more over a fresh training",
        seconds / fresh,
        "<= 0.5",
        f"{seconds:.1f} s against {fresh:.1f} s",
    )
    ours, fresh = accuracy(scratch / "run"), accuracy(scratch / "fresh")
    row("  points from a fresh model", 100 * abs(ours - fresh), "<= 0.3", f"{ours:.4f} against {fresh:.4f}")


def several(scratch):
    run = Run(scratch, CORPORA / "scenes.csv", "--multi-label", *MOBILENET)
    found = json.loads((run.folder / "results.json").read_text())
    detail = f"all labels right: {run.accuracy:.3f}; {run.seconds:.0f} s"
    row("mean average precision, scenes", found["mean_average_precision"], ">= 0.955", detail)
