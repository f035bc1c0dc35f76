"""Running imk as a user does, and reading what it wrote."""

import csv
import io
import json
import os
import subprocess
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
IMK = os.environ.get("IMK", str(ROOT / "build" / "imk"))
SMALL = ["--image-size", "large", "--centers", "24", "--max-points", "40", "--cluster-iterations", "8"]
QUICK = [*SMALL, "--no-model", "--no-report"]


def shared(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is absent")
    return path


def command(*arguments, ranks=0):
    ranks = ranks or int(os.environ.get("IMK_TEST_RANKS", 0))
    return [*(["mpirun", "-n", str(ranks)] if ranks else []), IMK, *map(str, arguments)]


def call(words, status=0, env=None, timeout=900, **options):
    done = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        stdin=subprocess.DEVNULL,
        env={**os.environ, **(env or {})},
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def imk(*arguments, ranks=0, **options):
    return call(command(*arguments, ranks=ranks), **options)


def refusal(*arguments, status=2, **options):
    """The one error message of a command that must fail."""
    errors = [
        line for line in imk(*arguments, status=status, **options).stderr.splitlines() if line.startswith("imk: ")
    ]
    assert len(errors) == 1, errors
    return errors[0]


def start(*arguments, ranks=0, env=None, **options):
    return subprocess.Popen(
        command(*arguments, ranks=ranks),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        env={**os.environ, **(env or {})},
        **options,
    )


def results(run):
    return json.loads((run / "results.json").read_text())


def outputs(run):
    return (run / "results.json").read_bytes(), (run / "predictions.csv").read_bytes()


def decisions(run):
    """Of each fold in turn."""
    paths = sorted(run.glob("fits/decisions-*"), key=lambda path: path.stat().st_mtime_ns)
    return [h5py.File(path)["decisions"][()] for path in paths]


def rows(path):
    with open(path, newline="", encoding="utf-8") as text:
        return list(csv.DictReader(text))


def scores(run):
    """Every held-out image's result, whatever its name and place."""
    return sorted((row["fold"], row["score"]) for row in rows(run / "predictions.csv"))


def stamps(folder, pattern="*.h5"):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def images_of(corpus):
    return sorted(corpus.glob("*/*.jpg"))


def write_manifest(path, header, table):
    with open(path, "w", newline="", encoding="utf-8") as text:
        csv.writer(text).writerows([header, *table])
    return path


def extract(files, folder, *options):
    """Each file's row of images.csv, with its descriptors."""
    sheet = write_manifest(folder / "files.csv", ["path", "label"], [(file, i % 2) for i, file in enumerate(files)])
    imk("extract", sheet, "-o", folder / "run", "--max-skipped", 1, "--folds", 2, "--image-size", "large", *options)
    stored = {}
    for path in (folder / "run/features").glob("*.h5"):
        with h5py.File(path) as shard:
            offsets = shard["jets2/offsets"][1:-1].astype(int)
            stored.update(zip(shard["content"], np.split(shard["jets2/descriptors"][()], offsets)))
    with h5py.File(folder / "run/index.h5") as index:
        return {
            file.name: {**row, "jets": stored.get(content)}
            for file, row, content in zip(files, rows(folder / "run/images.csv"), index["content"])
        }


def tar_bytes(members, mode="w"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as tar:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def write_sets(path, sets, labels, dtype="f4"):
    with h5py.File(path, "w") as file:
        file["descriptors"] = np.vstack(sets).astype(dtype)
        file["offsets"] = np.cumsum([0, *map(len, sets)])
        file["labels"] = [str(label) for label in labels]
    return path


def blob_sets(count, classes=3, dimension=4, spread=1.0):
    """Descriptor sets around a few places that each class has for itself."""
    random = np.random.default_rng(0)
    places = random.normal(size=(classes, 3, dimension))
    labels = np.arange(count) % classes
    sizes = random.integers(3, 9, count)
    return [
        places[label, random.integers(3, size=size)] + spread * random.normal(size=(size, dimension))
        for label, size in zip(labels, sizes)
    ], labels
