"""No interruption loses work, and no change leaves stale work."""

import os
import random
import resource
import shutil
import signal
from collections import Counter

import h5py
import numpy as np
import pytest
from interruptions import continue_once_signalled, start_paused, traced
from tools import QUICK, SMALL, images_of, imk, outputs, refusal, rows, stamps

ALONE = ["--threads", "1"]
EAGER = [*SMALL, *ALONE, "--checkpoint-seconds", "0"]
KINDS = "hashing,shard,state,centers,Gram blocks,round,tuning,SVMs,svms,kernel rows,decisions".split(",")


@pytest.fixture(scope="module")
def all_tasks(corpus, tmp_path_factory):
    return traced("run", corpus, "-o", tmp_path_factory.mktemp("traced"), *EAGER)


@pytest.fixture(scope="module")
def report_tasks(corpus, reference, tmp_path_factory):
    """What every job computes for the report's picture of the Gram matrix, even in a finished folder."""
    finished = shutil.copytree(reference, tmp_path_factory.mktemp("finished") / "run")
    tasks = {task for task in traced("run", corpus, "-o", finished, *SMALL) if task[0] == "Gram blocks"}
    assert len(tasks) <= 3
    return tasks


def places_of(kind, tasks):
    """How many tasks are done when each of this kind is. The report's are left out, since every job writes it anew."""
    return [number for number, task in enumerate(stored(tasks), 1) if task[0] == kind]


def stored(tasks):
    """Those before the model is written, which only a report follows."""
    last = ("output", "model")
    return tasks[: tasks.index(last) + 1] if last in tasks else tasks


def repeated(before, after):
    """The tasks that both jobs computed. Outputs are always written again, and an iteration's steps share a name."""
    return {task for task in set(before) & set(stored(after)) if task[0] not in ("output", "state", "round")}


def steps(*jobs):
    return Counter(task for tasks in jobs for task in tasks if task[0] == "state")


@pytest.mark.parametrize("ranks", [0, 2])
@pytest.mark.parametrize("kind", [*KINDS, "output"])
def test_a_killed_run_finishes_the_same_on_other_ranks(corpus, reference, all_tasks, report_tasks, run, kind, ranks):
    choice = random.Random(f"{kind} {ranks}")
    count = choice.choice(places_of(kind, all_tasks))
    before = traced("run", corpus, "-o", run, *EAGER, ranks=ranks, stop=(count, signal.SIGKILL))
    finished = stamps(run / "features") | stamps(run / "fits")
    after = traced("run", corpus, "-o", run, *SMALL, ranks=choice.choice([1, 2, 3]))
    assert len(before) >= count and repeated(before, after) <= report_tasks
    assert steps(before, after) == steps(all_tasks)
    assert outputs(run) == outputs(reference)
    assert (run / "model.h5").read_bytes() == (reference / "model.h5").read_bytes()
    assert finished.items() <= (stamps(run / "features") | stamps(run / "fits")).items()
    assert not list(run.rglob("*.imk-tmp"))


def test_what_a_killed_writer_left_is_cleared(corpus, reference, run):
    shutil.copytree(reference, run)
    (run / "features/.0123.imk-tmp").write_text("half a shard")
    imk("run", corpus, "-o", run, *SMALL)
    assert not list(run.rglob("*.imk-tmp")) and outputs(run) == outputs(reference)


def test_nystrom_resumes(corpus, tmp_path, run):
    options = [*QUICK, *ALONE, "--solver", "nystrom", "--sigma", 1, "--cost", 10, "--folds", 2]
    unbroken = traced("run", corpus, "-o", tmp_path / "unbroken", *options)
    count = places_of("state", unbroken)[-4]  # shortly before the last fold's solver ends
    before = traced("run", corpus, "-o", run, *options, "--checkpoint-seconds", 0, stop=(count, signal.SIGKILL))
    on_more_ranks = shutil.copytree(run, tmp_path / "more")
    assert before + traced("run", corpus, "-o", run, *options) == unbroken
    imk("run", corpus, "-o", on_more_ranks, *options, ranks=3)
    assert outputs(run) == outputs(on_more_ranks) == outputs(tmp_path / "unbroken")


def test_stored_blocks_are_loaded_unless_damaged(corpus, reference, run):
    imk("extract", corpus, "-o", run, *SMALL)
    imk("gram", run)
    before = stamps(run / "checkpoints", "*/part-*")
    imk("gram", run, ranks=2)
    assert stamps(run / "checkpoints", "*/part-*") == before
    for number, part in enumerate(run.glob("checkpoints/*/part-*")):
        whole = part.read_bytes()
        middle = len(whole) // 2
        part.write_bytes(whole[:middle] if number % 2 else whole[:middle] + b"damage" + whole[middle + 6:])
    assert "Gram blocks" in dict(traced("evaluate", run))
    assert outputs(run) == outputs(reference)


def test_a_rank_adds_all_its_checkpoints_to_one_file(corpus, run):
    imk("extract", corpus, "-o", run, *EAGER)
    assert Counter(kind for kind, _ in traced("gram", run, ranks=2))["Gram blocks"] >= 10
    assert {len(list(fit.glob("part-*"))) for fit in run.glob("checkpoints/*")} <= {1, 2}


def test_shards_of_large_sets_are_bounded(run, tmp_path):
    with h5py.File(sets := tmp_path / "sets.h5", "w") as file:
        file.create_dataset("descriptors", (8 * 20_000, 128), "f4")[::20_000] = np.arange(8)[:, None]
        file["offsets"], file["labels"] = np.arange(9) * 20_000, np.arange(8) % 2
    imk("extract", sets, "-o", run)
    sizes = [path.stat().st_size for path in run.glob("features/*")]
    assert max(sizes) < 33 * 2**20 < sum(sizes) / 2


@pytest.mark.parametrize(
    "stop, ranks", [(signal.SIGUSR1, 0), (signal.SIGUSR1, 2), (signal.SIGTERM, 0), (signal.SIGINT, 0)]
)
def test_a_signal_stops_with_75_and_the_run_resumes(corpus, reference, all_tasks, run, stop, ranks):
    count = places_of("Gram blocks", all_tasks)[0]  # with results that only the stop itself writes
    before = traced("run", corpus, "-o", run, *SMALL, *ALONE, ranks=ranks, stop=(count, stop))
    assert ranks or before == all_tasks[:count]
    assert "stopped" in imk("status", run).stdout
    assert not repeated(before, traced("run", corpus, "-o", run, *SMALL))
    assert outputs(run) == outputs(reference)


def test_mpirun_passes_a_signal_on(corpus, run):
    job, paused = start_paused("run", corpus, "-o", run, *SMALL, tasks=5, ranks=2)
    job.send_signal(signal.SIGUSR1)
    continue_once_signalled(paused, signal.SIGUSR1)
    assert job.wait() == 75


def test_a_second_job_is_refused_while_the_first_lives(corpus, reference, run):
    job, _ = start_paused("run", corpus, "-o", run, *SMALL, tasks=5)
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


def test_a_shard_that_is_found_damaged_late_is_rebuilt_by_the_same_job(corpus, reference, run):
    shutil.copytree(reference, run)
    with h5py.File(sorted(run.glob("features/*"))[4], "r+") as shard:
        shard["jets2/positions"][-1] = 9
    assert "rebuilt" not in imk("evaluate", run).stderr  # which needs no descriptor
    assert imk("evaluate", run, "--centers", 9, ranks=3).stderr.count("is damaged, and is rebuilt") == 1
    assert all(
        shard.read_bytes() == (run / "features" / shard.name).read_bytes() for shard in reference.glob("features/*")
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
