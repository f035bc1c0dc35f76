"""What a release stored and offered. To record one: IMK=ITS_BINARY python3 releases.py ITS_COMMIT ITS_CHECKOUT"""

import csv
import json
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from networks import NORMALIZATION, write_network
from PIL import Image
from slides import planted_sets, write_slide
from tools import IMK, blob_sets, call, images_of, imk, write_manifest, write_sets
from transformer import write_settings, write_transformer

RELEASES = Path(__file__).parent / "released"
# A run stores its inputs' absolute paths. This folder holds wherever the fixtures are unpacked.
HERE = "/proc/self/cwd"
TINY = "--centers 6 --max-points 12 --cluster-iterations 4 --components 8 --folds 2".split()
# The command, the corpus, and further options.
FINISHED = {
    "gathered": "run corpus",
    "working-set": "run corpus --solver distributed --no-report",  # which has replaced that solver
    "nystrom": "run corpus --solver nystrom --landmarks 12 --no-report",
    "matching": "run corpus --kernel matching --no-report",
    "two-features": "run corpus --features opponent-jets,dense-sift --no-report",
    "one-vs-rest": "run corpus --centers-from one-vs-rest --balance --no-report",
    "sweep": "sweep corpus --neighbors 1,3 --no-report",
    "distributed": "run corpus --solver distributed --no-report",
    "network": f"run corpus --network {HERE}/net.onnx --features network {' '.join(NORMALIZATION)} --no-report",
    "several-labels": "run tags.csv --multi-label --no-report",
    "two-classes": "run pair.csv --no-report",
    "sets": "run sets.h5 --no-report",
    "transparent": "run cut-outs --no-report",
    "pages-and-alpha": "run tiffs --features spectral --no-report",
    "bags": "run slides.csv --bag-column patient --no-report",
    "bags-of-images": "run bursts.csv --bag-column burst --no-report",
    "threshold": "run corpus --positive class-1 --sensitivity 0.8 --no-report",
    "eight-bits": f"run corpus --network {HERE}/eight-bits.onnx --no-report",
}


def corpus_of(name):
    return FINISHED[name].split()[1]


def arguments_of(name, run):
    command, corpus, *options = FINISHED[name].split()
    return [command, f"{HERE}/{corpus}", "-o", run, *TINY, *options]


def write_eight_bit_network(path, checkout):
    with tempfile.TemporaryDirectory() as name:
        write_transformer(Path(name, "onnx/model.onnx"))
        model = write_settings(Path(name), image_mean=[0.5] * 3, image_std=[0.25] * 3)
        assert "in 8 bits" in call([checkout / "jobs/get-network.sh", model, "-o", path]).stdout


def write_bags(folder, files):
    bursts = [(path, label, f"burst-{i // 2}") for i, (path, label) in enumerate(files)]
    write_manifest(folder / "bursts.csv", ["path", "label", "burst"], bursts)
    sets, labels, _ = planted_sets(16, patches=24, width=12, rare=6)
    slides = []
    for patient, (values, label) in enumerate(zip(sets, labels)):
        for part, rows in enumerate(np.split(values, 2)):
            slides.append((f"slides/{patient}-{part}.h5", label, f"p{patient}"))
            write_slide(folder / slides[-1][0], rows)
    write_manifest(folder / "slides.csv", ["path", "label", "patient"], slides)


def write_inputs(folder, checkout):
    imk("synth", "-o", folder / "corpus", "--classes", 3, "--per-class", 12, "--size", "64x48")
    write_network(folder / "net.onnx", outputs=("map", "vector"))
    write_sets(folder / "sets.h5", *blob_sets(36))
    files = [(path.relative_to(folder), path.parent.name) for path in images_of(folder / "corpus")]
    tags = [(path, label + "|even" * (i % 2 == 0)) for i, (path, label) in enumerate(files)]
    write_manifest(folder / "tags.csv", ["path", "label"], tags)
    write_manifest(folder / "pair.csv", ["path", "label"], files[:24])
    write_bags(folder, files)
    write_eight_bit_network(folder / "eight-bits.onnx", checkout)
    for i, (path, label) in enumerate(files[::2]):
        rgb = np.asarray(Image.open(folder / path).resize((24, 18)))
        rgba = np.dstack([rgb, np.tri(18, 24, dtype="u1") * 255])
        for corpus in ("cut-outs", "tiffs"):
            (folder / corpus / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rgba).save(folder / "cut-outs" / label / f"{i}.png")
        pages = np.moveaxis(rgb, 2, 0)
        tiff = folder / "tiffs" / label / f"{i}.tif"
        tifffile.imwrite(tiff, rgba) if i % 2 else tifffile.imwrite(tiff, pages, imagej=True, photometric="minisblack")


def make_update(folder):
    """The model in `update` has come from an earlier one, which had not seen the last image."""
    growing = shutil.copytree(folder / "corpus", folder / "growing")
    last = images_of(growing)[-1]
    last.unlink()
    imk("run", f"{HERE}/growing", "-o", "update", *TINY, "--no-report", cwd=folder)
    shutil.copy(folder / "corpus" / last.relative_to(growing), last)
    imk("train", "update", "--from", "update", cwd=folder)
    imk("predict", "update", "corpus", "-o", "update.csv", "--top", 2, "--nearest", 1, cwd=folder)


def make_runs(folder, names, *options):
    for name in names:
        imk(*arguments_of(name, name), *options, cwd=folder)
        imk("predict", f"{name}/model.h5", corpus_of(name), "-o", f"{name}.csv", "--top", 2, cwd=folder)


def fields_of(value, prefix=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, prefix)}
    if not isinstance(value, dict):
        return set()
    return {field for name, item in value.items() for field in {prefix + name, *fields_of(item, f"{prefix}{name}.")}}


def flags_of(*command):
    """Those that the help lists. One that it only mentions does not count."""
    listed = re.findall(r"^ +(-.*?)(?:  |$)", call([*command, "--help"]).stdout, re.M)
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(listed))))


def interface(folder, checkout):
    """Commands' and scripts' flags, JSON fields and CSV columns. `folder` holds the runs of `make_runs`."""
    commands = re.findall(r"^  ([a-z]+)  ", imk("--help").stdout, re.M)
    flags = {f"imk {name}": flags_of(IMK, name) for name in commands}
    for script in sorted(checkout.glob("jobs/*.sh")):
        if "# Usage:" in script.read_text() and script.name != "slurm-job.sh":
            flags[script.name] = flags_of(script)

    run = folder / "gathered"
    documents = {name: (run / name).read_text() for name in ("results.json", "timings.json", "plan.json")}
    documents["imk plan"] = imk("plan", folder / "corpus", "--json").stdout
    fields = {name: sorted(fields_of(json.loads(text))) for name, text in documents.items()}

    twin = shutil.copytree(run, folder / "study/twin")
    (twin / "timings.json").write_text(json.dumps({**json.loads(documents["timings.json"]), "ranks": 9}))
    imk("scaling", run, twin, "-o", folder / "study")
    tables = {name: run / name for name in ("predictions.csv", "images.csv", "suspects.csv")}
    tables.update({f"figures/{path.name}": path for path in sorted(run.glob("figures/*.csv"))})
    tables.update({"sweep.csv": folder / "sweep/sweep.csv", "scaling.csv": folder / "study/scaling.csv"})
    tables["imk predict --top 2"] = folder / "gathered.csv"
    columns = {name: next(csv.reader(path.read_text().splitlines())) for name, path in tables.items()}
    shutil.rmtree(folder / "study")
    return {"flags": flags, "fields": fields, "columns": columns}


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def record(commit, checkout):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder, checkout)
        names = [name for name in FINISHED if name != "working-set"]  # which only earlier releases have
        make_runs(folder, names)
        make_update(folder)
        offered = {"runs": names, **interface(folder, checkout)}
        (RELEASES / f"{commit}.json").write_text(json.dumps(offered, indent=1) + "\n")
        with tarfile.open(RELEASES / f"{commit}.tar.xz", "w:xz") as tar:
            for path in sorted(folder.iterdir()):
                tar.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]))
