"""A command reads what it needs, and no more."""

import json
import os
from pathlib import Path

from tools import SMALL, images_of, imk, rows, tar_bytes


def read_by(*arguments):
    """The bytes that the kernel counts for a command, beyond those of starting the program."""

    def counted(*words):
        def so_far():
            return int(Path("/proc/self/io").read_text().split()[1])

        before = so_far()
        imk(*words)
        return so_far() - before

    return counted(*arguments) - counted("--version")


def recorded(run):
    return {
        name: stage["bytes_read"] for name, stage in json.loads((run / "timings.json").read_text())["stages"].items()
    }


def size_of(files):
    return sum(path.stat().st_size for path in files)


def test_a_report_reads_little_of_the_store(tmp_path, run):
    imk("synth", "-o", tmp_path / "corpus", "--classes", 2, "--per-class", 4000, "--size", "48x48", "--tar")
    options = "--features patches --centers 4 --cluster-iterations 2 --sigma 1 --cost 1 --tune-sample 100 --folds 2"
    imk("run", tmp_path / "corpus", "-o", run, *options.split(), "--no-model", ranks=2)
    store, first = size_of(run.glob("features/*")), recorded(run)
    assert first["cluster"] > 0.8 * store
    others = size_of([run / "index.h5", *run.glob("fits/*"), *run.glob("*.json"), run / "images.csv"])
    assert read_by("report", run) - 2 * others < 0.07 * store
    assert 0 < sum(recorded(run).values()) - sum(first.values()) < 0.05 * store


def test_the_corpus_is_counted_once_to_hash_and_once_to_extract(corpus, run):
    imk("extract", corpus, "-o", run, *SMALL, ranks=2)
    size = size_of(images_of(corpus))
    assert size == recorded(run)["extract"] and size <= recorded(run)["index"] <= 2 * size


def test_predict_passes_once_through_a_compressed_tar_in_any_order(corpus, reference, tmp_path):
    members = [(f"{i:03}.jpg", path.read_bytes() + os.urandom(50_000)) for i, path in enumerate(images_of(corpus))]
    for name, order in (("forwards", members), ("backwards", members[::-1])):
        tar = tmp_path / name / "images.tar.gz"
        tar.parent.mkdir()
        tar.write_bytes(tar_bytes(order, "w:gz"))
        read = read_by("predict", reference, tar, "-o", tmp_path / f"{name}.csv", "--threads", 1)
        assert read < 2.5 * tar.stat().st_size  # to list it, and to label it
    forwards, backwards = (rows(tmp_path / f"{name}.csv") for name in ("forwards", "backwards"))
    assert [row["score"] for row in forwards] == [row["score"] for row in backwards] and len(forwards) == len(members)
