"""What would not fit the memory is refused before it is read, with advice that works."""

import gzip
import re
import tarfile

import h5py
import numpy as np
import pytest
from PIL import Image
from tools import SMALL, blob_sets, images_of, imk, refusal, tar_bytes, write_sets

TINY = [*SMALL, "--folds", 2, "--cluster-sample", 2000, "--no-report", "--threads", 1]


def test_one_huge_set(run, tmp_path):
    sizes = [20] * 39 + [150_000]
    with h5py.File(sets := tmp_path / "sets.h5", "w") as file:
        file.create_dataset("descriptors", (sum(sizes), 64), "f4")[:800] = np.random.default_rng(0).random((800, 64))
        file["offsets"], file["labels"] = np.cumsum([0, *sizes]), np.arange(40) % 2
    assert "--memory" in refusal("extract", sets, "-o", run, *TINY, "--memory", "200M")
    advice = re.search(r"Give it --memory (\w+)", refusal("run", sets, "-o", run, *TINY, "--memory", "200M"))[1]
    imk("run", sets, "-o", run, *TINY, "--memory", advice)

    predict = ["predict", run, sets, "-o", tmp_path / "new.csv", "--threads", 1]
    imk(*predict, "--memory", re.search(r"give it --memory (\w+)", refusal(*predict, "--memory", "200M"))[1])


def test_every_way_out_that_a_refusal_names_works(tmp_path):
    sets = write_sets(tmp_path / "sets.h5", *blob_sets(3600))
    arguments = ["plan", sets, *TINY, "--solver", "gathered", "--memory", "250M"]
    ways = re.findall(r"(--[a-z-]+) (\w+)", refusal(*arguments).partition("Give it")[2])
    assert len(ways) >= 2
    for way in ways:
        imk(*arguments, *way)


def test_a_huge_sheet_in_an_archive(corpus, run, tmp_path):
    sheet, rows = tarfile.TarInfo("metadata.csv"), b"file_name,label\n" * 2**16
    sheet.size = 300 * len(rows)
    start = gzip.compress(sheet.tobuf()) + gzip.compress(rows) * 300
    rest = gzip.compress(tar_bytes([("a.jpg", images_of(corpus)[0].read_bytes())]))
    (tmp_path / "c.tar.gz").write_bytes(start + rest)
    message = refusal("extract", tmp_path / "c.tar.gz", "-o", run, "--memory", "300M")
    assert "metadata.csv" in message and "--memory" in message


def test_deeply_nested_json(corpus, run, tmp_path):
    image, nested = images_of(corpus)[0], "[" * 200_000 + "]" * 200_000
    (tmp_path / "c.jsonl").write_text(f'{{"path": "{image}", "label": {nested}}}\n')
    assert "c.jsonl" in refusal("extract", tmp_path / "c.jsonl", "-o", run)


@pytest.mark.parametrize("size, word", [(3 << 30, "2 GB"), (1 << 30, "--memory")])
def test_a_huge_network(corpus, run, tmp_path, size, word):
    with open(network := tmp_path / "net.onnx", "wb") as file:
        file.truncate(size)
    message = refusal("extract", corpus, "-o", run, "--network", network, "--memory", "1G")
    assert "net.onnx" in message and word in message


def test_large_pictures_give_their_memory_back(run, tmp_path):
    """Each of them takes a tenth of what the job has for decoding."""
    for i in range(24):
        (folder := tmp_path / "c" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (2000, 1600), (i, 0, 0)).save(folder / f"{i}.png")
    imk("extract", tmp_path / "c", "-o", run, *TINY, "--memory", "300M", "--near-copies", "ignore", timeout=120)
    assert sum(len(h5py.File(shard)["content"]) for shard in run.glob("features/*.h5")) == 24
