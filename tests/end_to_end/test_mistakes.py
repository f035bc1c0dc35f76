"""A mistake costs nothing that was finished, and is refused quickly and briefly."""

import json
import os
import shutil
import signal
import subprocess
import time
import zlib

import h5py
import numpy as np
import pytest
from interruptions import traced, until
from tools import QUICK, SMALL, blob_sets, command, images_of, imk, outputs, refusal, results, rows, start
from tools import write_manifest, write_sets

KEPT = ["model.h5", "results.json", "predictions.csv", "report.html", "config.toml", "plan.json"]


def contents(run):
    return [(run / name).read_bytes() for name in KEPT]


def peak_megabytes(*arguments):
    imk(*arguments)
    timings = json.loads((arguments[arguments.index("-o") + 1] / "timings.json").read_text())
    return max(stage["peak_memory_bytes"] for stage in timings["stages"].values()) / 2**20


@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize(
    "change",
    ["--centers 10000000", "--memory 1M --cost 5", "--local-kernel linear --centers 1 --neighbors 1 --cost inf"],
)
def test_a_refused_option_changes_nothing(reference, run, change, ranks):
    shutil.copytree(reference, run)
    refusal("evaluate", run, *change.split(), ranks=ranks)
    assert contents(run) == contents(reference)
    status = imk("status", run).stdout
    assert "finished" in status and "earlier" not in status


def test_a_failed_update_keeps_the_outputs(own_corpus, run):
    imk("run", own_corpus, "-o", run, *SMALL)
    before = contents(run)
    for number in range(9):
        (own_corpus / f"class-0/page{number}.jpg").write_text(f"<html>{number}")
    assert "--max-skipped" in refusal("run", own_corpus, "-o", run, *SMALL)
    assert contents(run) == before


def test_outputs_stay_until_their_successors_are_whole_and_status_says_so(corpus, reference, run):
    shutil.copytree(reference, run)
    traced("run", corpus, "-o", run, *SMALL, "--cost", 0.01, stop=(3, signal.SIGKILL))
    assert contents(run)[:4] == contents(reference)[:4]
    assert imk("status", run).stdout.count("from earlier options") == 3
    assert "From earlier options or images: report.html, model.h5\n" in imk("evaluate", run).stdout
    assert outputs(run) != outputs(reference) and imk("status", run).stdout.count("from earlier options") == 2
    imk("evaluate", run, "--cost", "3,30")
    assert outputs(run) == outputs(reference) and "earlier" not in imk("status", run).stdout


def test_a_shard_that_cannot_be_opened_is_reported_and_kept(reference, run):
    shutil.copytree(reference, run)
    shard = next(run.glob("features/*"))
    shard.unlink()
    shard.symlink_to(shard.name)  # a loop, which fails even for root
    assert f"cannot read {shard}" in refusal("evaluate", run) and shard.is_symlink()


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ("run --threads 100000", "at most 1024"),
        ("run --centers 100000", "descriptors"),
        ("sweep --kernel im,matching --centers 4000 --memory 100M --max-points 50", "needs about"),
        (f"sweep --centers {','.join(map(str, range(1, 99)))} --neighbors {','.join(map(str, range(1, 99)))}", "1000"),
    ],
)
def test_absurd_options_are_refused_before_any_work(corpus, run, arguments, cause):
    name, *options = arguments.split()
    assert cause in refusal(name, corpus, "-o", run, *options)
    assert not (run / "features").exists() and not (run / "config.toml").exists()


def test_more_landmarks_than_images_are_all_images(corpus, run):
    imk("run", corpus, "-o", run, *QUICK, "--solver", "nystrom", "--landmarks", 10**9)
    assert results(run)["accuracy"] > 0.5


@pytest.mark.parametrize(
    "text, cause",
    [
        ("path,label," + "x.jpg,cat," * 300_000, "line 1: longer"),
        (f"path,label\na.jpg,{'x' * 5000}\n", "line 2: a cell"),
    ],
    ids=["line", "cell"],
)
def test_endless_lines_and_cells_get_a_short_refusal(tmp_path, run, text, cause):
    (tmp_path / "m.csv").write_text(text)
    message = refusal("run", tmp_path / "m.csv", "-o", run)
    assert cause in message and len(message) < 500


def test_a_pipe_is_refused(corpus, tmp_path, run):
    for name in ("m.csv", "a.tar", "sets.h5"):
        os.mkfifo(tmp_path / name)
        assert name in refusal("run", tmp_path / name, "-o", run)
    assert "regular file" in refusal("run", corpus, "-o", run, "--labels", tmp_path / "m.csv")
    assert "regular file" in refusal("predict", tmp_path / "sets.h5", corpus, "-o", tmp_path / "labels.csv")


@pytest.mark.parametrize("packed", [False, True])
def test_a_huge_file_is_judged_by_its_first_bytes(own_corpus, tmp_path, run, packed):
    with open(own_corpus / "class-0/video.jpg", "wb") as video:
        video.truncate(400 << 20)
    if packed:
        subprocess.run(["tar", "-cSzf", tmp_path / "all.tar.gz", "-C", own_corpus, "."], check=True)
    assert peak_megabytes("extract", tmp_path / "all.tar.gz" if packed else own_corpus, "-o", run, *SMALL) < 300
    assert ["unsupported" in row["reason"] for row in rows(run / "images.csv") if row["status"] == "skipped"] == [True]


def test_an_image_too_large_for_the_memory_is_named(own_corpus, run):
    def chunk(kind, data):
        return len(data).to_bytes(4, "big") + kind + data + zlib.crc32(kind + data).to_bytes(4, "big")

    header = chunk(b"IHDR", (9000).to_bytes(4, "big") * 2 + bytes([8, 0, 0, 0, 0]))
    (own_corpus / "class-0/wide.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header)
    message = refusal("run", own_corpus, "-o", run, *QUICK, "--memory", "300M")
    assert "class-0/wide.png: decoding it takes" in message and "--max-pixels" in message


def test_one_long_path_does_not_pad_the_index(corpus, tmp_path, run):
    table = [(image, image.parent.name) for image in images_of(corpus)] * 20 + [("x" * 4000 + ".jpg", "class-0")]
    imk("extract", write_manifest(tmp_path / "m.csv", ["path", "label"], table), "-o", run, *SMALL)
    assert (run / "index.h5").stat().st_size < 1000 * len(table)
    listed = (run / "images.csv").read_bytes()
    imk("cluster", run)  # from the stored index
    assert (run / "images.csv").read_bytes() == listed and b"x" * 4000 in listed


def test_a_linked_folder_is_visited_once_and_under_its_own_name(own_corpus, reference, tmp_path, run):
    (own_corpus / "a-link").symlink_to("class-1")
    (own_corpus / "class-2/up").symlink_to("..")
    shutil.move(own_corpus / "class-3", tmp_path / "elsewhere")
    (own_corpus / "class-3").symlink_to(tmp_path / "elsewhere")
    assert "a-link/" in imk("run", own_corpus, "-o", run, *QUICK).stderr
    assert outputs(run) == outputs(reference)


def test_names_that_are_not_utf8_stay_distinct(own_corpus, tmp_path, run):
    for old, new in ((b"class-0", b"caf\xe9"), (b"class-1", b"caf\xe8")):
        os.rename(os.fsencode(own_corpus) + b"/" + old, os.fsencode(own_corpus) + b"/" + new)
    imk("run", own_corpus, "-o", run, *SMALL)
    assert [item["name"] for item in results(run)["classes"]][:2] == ["caf\\xE8", "caf\\xE9"]
    assert all(page.read_text(encoding="utf-8") for page in [run / "report.html", *run.glob("figures/*")])
    assert "on the 96 images" in imk("predict", run, own_corpus, "-o", tmp_path / "labels.csv").stdout


@pytest.mark.parametrize("log", ["full", "closed"])
def test_a_log_that_cannot_be_written_does_not_end_the_job(corpus, reference, run, log):
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        stream = full if log == "full" else closed
        assert subprocess.run(command("run", corpus, "-o", run, *QUICK), stdout=stream, stderr=stream).returncode == 0
    assert outputs(run) == outputs(reference)


def test_sigterm_ends_a_solve_that_would_take_minutes(tmp_path, run):
    sets, labels = blob_sets(3000)
    corpus = write_sets(tmp_path / "sets.h5", sets, np.random.default_rng(0).permutation(labels))
    options = [*QUICK, "--local-kernel", "linear", "--cost", 1e9, "--checkpoint-seconds", 0]
    job = start("run", corpus, "-o", run, *options)
    until(lambda: list(run.glob("fits/centers-*")), "the solver to start")
    time.sleep(1)
    job.terminate()
    assert job.wait() == 75 and not list(run.glob("fits/svms-*"))


@pytest.mark.parametrize("tune_by, figure", [("accuracy", "scores"), ("loss", "likelihoods")])
def test_a_sweep_chooses_inside_each_fold(corpus, tmp_path, run, tune_by, figure):
    def inner_scores(folder):
        paths = sorted(folder.glob("fits/tuning-*"), key=lambda path: path.stat().st_mtime_ns)
        return [h5py.File(path)[f"tuning/{figure}"][()].max() for path in paths]

    counts, options = (10, 11, 12, 13), [*QUICK, "--sigma", "0.5,1", "--cost", 10, "--tune-by", tune_by]
    for count in counts:
        imk("run", corpus, "-o", tmp_path / str(count), *options, "--centers", count)
    chosen = np.argmax([inner_scores(tmp_path / str(count)) for count in counts], axis=0)
    assert len(set(chosen)) > 1, "the folds agree, so this corpus shows nothing"
    imk("sweep", corpus, "-o", run, *options, "--centers", ",".join(map(str, counts)))
    for fold, best in enumerate(chosen):
        assert results(run)["folds"][fold] == results(tmp_path / str(counts[best]))["folds"][fold]
