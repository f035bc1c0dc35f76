"""No interruption loses work, and no change leaves stale work."""

import os
import random
import resource
import shutil
import signal
import subprocess
import time

import h5py
import pytest
from tools import QUICK, SMALL, images_of, imk, outputs, refusal, rows, stamps, start, wait_for

EAGER = [*SMALL, "--checkpoint-seconds", "0"]


def kill(job):
    subprocess.run(["pkill", "-KILL", "-s", str(job.pid)])
    job.wait()


MOMENTS = [
    ("imk-run.txt", 1),
    ("config.toml", 1),
    ("index.h5", 1),
    *(("features/*.h5", n) for n in (1, 5, 12)),
    ("checkpoints/*/state-*", 1),
    *((f"fits/{kind}-*", n) for n in (1, 3) for kind in ("centers", "tuning", "svms")),
    *(("checkpoints/*/part-*", n) for n in (1, 9, 25)),
    ("fits/decisions-*", 2),
    ("fits/decisions-*", 4),
    ("results.json", 1),
    ("fits/centers-*", 5),
    ("fits/svms-*", 5),
    ("model.h5", 1),
    ("details.json", 1),
    ("figures/*", 3),
]


@pytest.mark.parametrize("moment", range(len(MOMENTS)))
def test_a_killed_run_finishes_the_same_on_other_ranks(corpus, reference, run, moment):
    choice = random.Random(moment)
    job = start("run", corpus, "-o", run, *EAGER, ranks=choice.choice([0, 2]))
    wait_for(job, run, *MOMENTS[moment])
    time.sleep(choice.uniform(0, 0.004))
    kill(job)
    finished = stamps(run / "features") | stamps(run / "fits")
    imk("run", corpus, "-o", run, *SMALL, ranks=choice.choice([1, 2, 3]))
    assert outputs(run) == outputs(reference)
    assert (run / "model.h5").read_bytes() == (reference / "model.h5").read_bytes()
    assert finished.items() <= (stamps(run / "features") | stamps(run / "fits")).items()
    assert not list(run.rglob("*.imk-tmp"))


@pytest.mark.parametrize("solver, pattern", [("working-set", "part-*"), ("nystrom", "state-*")])
def test_the_large_solvers_resume(corpus, tmp_path, run, solver, pattern):
    options = [*QUICK, "--solver", solver, "--sigma", 1, "--cost", 10, "--folds", 2]
    imk("run", corpus, "-o", tmp_path / "unbroken", *options)
    job = start("run", corpus, "-o", run, *options, "--checkpoint-seconds", 0, ranks=2)
    wait_for(job, run, f"checkpoints/*/{pattern}", 2 if solver == "nystrom" else 14)
    kill(job)
    imk("run", corpus, "-o", run, *options, ranks=3)
    assert outputs(run) == outputs(tmp_path / "unbroken")


def test_stored_blocks_are_loaded_unless_damaged(corpus, reference, run):
    imk("extract", corpus, "-o", run, *SMALL)
    imk("gram", run)
    before = stamps(run / "checkpoints", "*/part-*")
    imk("gram", run, ranks=2)
    assert stamps(run / "checkpoints", "*/part-*") == before
    for part in run.glob("checkpoints/*/part-*"):
        with h5py.File(part, "r+") as file:
            for entry in file["entries"].values():
                entry[8:] = 0
    imk("evaluate", run)
    assert outputs(run) == outputs(reference)


@pytest.mark.parametrize(
    "stop, ranks", [(signal.SIGUSR1, 0), (signal.SIGUSR1, 2), (signal.SIGTERM, 0), (signal.SIGINT, 0)]
)
def test_a_signal_stops_with_75_and_the_run_resumes(corpus, reference, run, stop, ranks):
    job = start("run", corpus, "-o", run, *EAGER, ranks=ranks)
    wait_for(job, run, "features/*.h5")
    job.send_signal(stop)
    assert job.wait() == 75
    assert "stopped" in imk("status", run).stdout
    imk("run", corpus, "-o", run, *SMALL)
    assert outputs(run) == outputs(reference)


def test_a_second_job_is_refused_while_the_first_lives(corpus, reference, run):
    job = start("run", corpus, "-o", run, *EAGER)
    wait_for(job, run, "index.h5")
    job.send_signal(signal.SIGSTOP)
    try:
        assert "in use" in refusal("run", corpus, "-o", run, *SMALL, "--cost", 1)
        assert "running" in imk("status", run).stdout
    finally:
        job.send_signal(signal.SIGCONT)
    assert job.wait() == 0 and outputs(run) == outputs(reference)


@pytest.mark.parametrize(
    "change, kept",
    [
        ("--cost 7", ["features/*", "fits/centers-*"]),
        ("--neighbors 2", ["features/*", "fits/centers-*"]),
        ("--centers 9", ["features/*"]),
        ("--threads 2", ["features/*", "fits/*"]),
        ("--max-points 9", []),
    ],
)
def test_a_changed_option_redoes_only_what_depends_on_it(corpus, reference, tmp_path, run, change, kept):
    shutil.copytree(reference, run)  # which also shows that a run folder can be moved
    before = [stamps(run, pattern) for pattern in kept]
    for folder in (run, tmp_path / "fresh"):
        imk("run", corpus, "-o", folder, *SMALL, *change.split())
    assert outputs(run) == outputs(tmp_path / "fresh")
    assert [stamps(run, pattern) for pattern in kept] == before


def test_changed_images_are_noticed_and_only_they_are_extracted(own_corpus, reference, tmp_path, run):
    imk("synth", "-o", tmp_path / "more", "--size", "80x64", "--per-class", 2, "--seed", 5)
    new, images = images_of(tmp_path / "more"), images_of(own_corpus)
    original, state = images[5].read_bytes(), images[5].stat()

    def extracted(name):
        before = stamps(run / "features")
        for folder in (run, tmp_path / name):
            imk("run", own_corpus, "-o", folder, *QUICK)
        assert outputs(run) == outputs(tmp_path / name)
        return sum(
            len(h5py.File(run / "features" / shard)["content"])
            for shard, _ in stamps(run / "features").items() - before.items()
        )

    def overwrite(data):  # with the size and the time that the file had before
        images[5].write_bytes(data[: len(original)].ljust(len(original), b"\0"))
        os.utime(images[5], ns=(state.st_atime_ns, state.st_mtime_ns))

    assert extracted("first") == 96
    overwrite(min((image.read_bytes() for image in new), key=len))
    assert extracted("replaced") == 1 and outputs(run) != outputs(reference)
    overwrite(original)
    assert extracted("restored") == 0 and outputs(run) == outputs(reference)
    shutil.copy(max(new, key=lambda image: image.stat().st_size), own_corpus / "class-0/00a.jpg")
    assert extracted("added") == 1
    images[0].rename(own_corpus / "class-1/corrected.jpg")
    assert extracted("relabelled") == 0


def test_damaged_and_missing_files_are_rebuilt(corpus, reference, run):
    shutil.copytree(reference, run)
    missing, cut, zeroed = sorted(run.glob("features/*"))[:3]
    missing.unlink()
    os.truncate(cut, 3000)
    with h5py.File(zeroed, "r+") as shard:
        shard["jets2/descriptors"][5:] = 0
    for path in [*run.glob("fits/*"), run / "index.h5", run / "plan.json"]:
        os.truncate(path, 100)
    assert imk("evaluate", run, ranks=2).stderr.count("is damaged, and is rebuilt") == 2
    assert outputs(run) == outputs(reference)
    assert all(
        shard.read_bytes() == (reference / "features" / shard.name).read_bytes() for shard in (missing, cut, zeroed)
    )


@pytest.mark.parametrize("room", [500, 20_000])
def test_a_full_disk_is_a_clear_error_and_the_run_resumes(corpus, reference, run, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    message = refusal("run", corpus, "-o", run, *SMALL, status=1, preexec_fn=limit)
    assert "cannot write" in message and "disk or quota is full" in message
    imk("run", corpus, "-o", run, *SMALL)
    assert outputs(run) == outputs(reference)


def test_a_folder_that_is_not_a_run_is_left_alone(corpus, run):
    run.mkdir()
    (run / "config.toml").write_text("mine")
    assert "not an imk run" in refusal("run", corpus, "-o", run) and "not an imk run" in refusal("evaluate", run)
    assert [(path.name, path.read_text()) for path in run.iterdir()] == [("config.toml", "mine")]


def test_files_of_a_later_release_are_refused_and_kept(corpus, reference, run):
    shutil.copytree(reference, run)
    shard = next(run.glob("features/*"))
    with h5py.File(shard, "r+") as file:
        file.attrs["format_version"] = 99
    assert "upgrade imk" in refusal("run", corpus, "-o", run, *SMALL)
    assert shard.exists() and rows(run / "predictions.csv")
