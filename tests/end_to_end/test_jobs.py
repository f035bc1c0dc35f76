"""Clusters, scaling studies and installation."""

import json
import os
import shlex
import shutil
import signal
import time
from pathlib import Path

import pytest
from interruptions import continue_once_signalled, paused_process, signal_after, traced, until
from networks import write_network
from testbeds import slurm_cluster, two_hosts
from tools import IMK, QUICK, ROOT, SMALL, call, imk, outputs, refusal, results, rows

SUBMIT, SCALING = ROOT / "jobs/submit.sh", ROOT / "jobs/scaling.sh"
AWKWARD = 'it\'s a "run" $(touch x) 100%j'


@pytest.fixture(scope="module")
def slurm():
    with slurm_cluster() as cluster:
        yield cluster


def test_a_dry_run_prints_commands_that_keep_paths_whole(corpus, tmp_path):
    lines = call(
        [
            SUBMIT,
            corpus,
            tmp_path / AWKWARD,
            "--staged",
            "--dry-run",
            "--nodes=8",
            "--account",
            "a b",
            "--",
            "--no-report",
        ]
    )
    commands = [shlex.split(line) for line in lines.stdout.splitlines()]
    assert [words[2:4] for words in commands] == [
        [f"--job-name=imk-{stage}", f"--nodes={nodes}"]
        for stage, nodes in [("extract", 8), ("cluster", 2), ("gram", 8), ("evaluate", 8), ("train", 8)]
    ]
    assert all(str(tmp_path / AWKWARD) in words and "--account=a b" in words for words in commands)
    assert not list(tmp_path.iterdir())


@pytest.mark.testbed
@pytest.mark.parametrize("options", [[], ["--staged"]])
def test_slurm_runs_a_submission(slurm, corpus, reference, tmp_path, options):
    jobs = slurm(SUBMIT, corpus, tmp_path / AWKWARD, "--ranks-per-node", 2, *options, "--", *SMALL).split()
    assert slurm.outcomes(jobs) == ["COMPLETED"] * (6 if options else 1)
    assert outputs(tmp_path / AWKWARD) == outputs(reference) and (tmp_path / AWKWARD / "report.html").exists()
    assert "2 ranks" in "".join(log.read_text() for log in (tmp_path / f"{AWKWARD}.logs").iterdir())


@pytest.mark.testbed
def test_slurm_runs_a_prediction_with_a_site_file(slurm, corpus, reference, tmp_path):
    (tmp_path / "site.sh").write_text(f"touch {tmp_path}/sourced\nlauncher=(mpirun --mca oob_tcp_if_include lo)\n")
    jobs = slurm(
        SUBMIT, corpus, tmp_path / "out.csv", "--predict", reference / "model.h5", "--site", tmp_path / "site.sh"
    ).split()
    assert slurm.outcomes(jobs) == ["COMPLETED"]
    assert len(rows(tmp_path / "out.csv")) == 96 and (tmp_path / "sourced").exists()


@pytest.mark.testbed
def test_a_failed_stage_cancels_the_chain(slurm, corpus, run):
    unreadable = ["--max-pixels", 1]  # which only decoding shows
    jobs = slurm(SUBMIT, corpus, run, "--staged", "--no-check", "--", *unreadable).split()
    assert slurm.outcomes(jobs) == ["FAILED"] + ["CANCELLED"] * 5


@pytest.mark.testbed
@pytest.mark.parametrize("requeues, outcome", [(1, "COMPLETED"), (0, "FAILED")])
def test_a_warned_job_is_requeued_a_bounded_number_of_times(slurm, corpus, tmp_path, run, requeues, outcome):
    submission = [SUBMIT, corpus, run, "--ranks-per-node", 2, "--max-requeues", requeues, "--", *QUICK]
    # A rank pauses at a task that the requeued job, with less left to do, does not reach.
    tasks = len(traced("run", corpus, "-o", tmp_path / "unbroken", *QUICK, "--threads", 2)) * 3 // 4
    (job,) = slurm(*submission, env=signal_after(tasks, signal.SIGSTOP)).split()
    paused = until(lambda: paused_process("-f", str(run)), "the job to pause")
    slurm("scancel", "--batch", "--signal=USR1", job)
    continue_once_signalled(paused, signal.SIGUSR1)
    if requeues:
        until(lambda: slurm.job(job)["JobState"] == "PENDING", "the requeue")
        assert not (run / "results.json").exists()
        time.sleep(3)  # Slurm rejects a credential from the second in which it revoked the last one
        slurm("scontrol", "update", f"jobid={job}", "StartTime=now")
    assert slurm.outcomes([job]) == [outcome]
    if requeues:
        assert outputs(run) == outputs(tmp_path / "unbroken")


@pytest.mark.testbed
@pytest.mark.parametrize("options", [[], ["--threads", 2, "--mem", "2G"]])
def test_a_job_that_is_submitted_from_a_job_inherits_nothing(slurm, corpus, tmp_path, run, options):
    line = shlex.join(map(str, ["srun", SUBMIT, corpus, run, *options, "--", *QUICK]))
    outer = slurm("sbatch", "--parsable", "-c", 1, "--mem-per-cpu=100M", "-o", tmp_path / "outer.log", "--wrap", line)
    assert slurm.outcomes([int(outer), int(outer) + 1]) == ["COMPLETED"] * 2
    assert json.loads((run / "timings.json").read_text())["threads"] == (2 if options else len(os.sched_getaffinity(0)))
    assert not options or slurm.job(int(outer) + 1)["NumCPUs"] == "4"  # two cores, with their hyperthreads


@pytest.mark.testbed
def test_the_limits_are_those_of_the_partition_that_the_job_gets(slurm, corpus, run):
    def refused(*options):
        return call([*slurm.prefix, SUBMIT, corpus, run, "--dry-run", *options], status=2).stderr

    assert "limit of 300 minutes in main" in refused("--time", "2-00")
    assert "limit of 1 in main" in refused("--nodes", 2)
    for named in (["--partition", "long"], ["--sbatch", "-plong"]):
        assert "sbatch" in slurm(SUBMIT, corpus, run, "--dry-run", "--time", "2-00", *named)


@pytest.mark.testbed
def test_slurm_runs_a_scaling_study(slurm, corpus, tmp_path):
    assert slurm.outcomes(slurm(SCALING, corpus, tmp_path, "--slurm", "--repeats", 1, "--", *SMALL).split()) == [
        "COMPLETED"
    ]
    assert {row["ranks"] for row in rows(tmp_path / "scaling.csv")} == {"1", "2"}


@pytest.mark.parametrize(
    "images, solver",
    # With 4 classes both hosts solve. With 3 and two threads a rank, the second sends its tiles and holds no matrix.
    [
        ("corpus", "gathered"),
        ("corpus", "nystrom"),
        ("noisy_sets", "gathered --threads 2"),
        ("noisy_sets", "distributed"),
    ],
)
def test_two_hosts_over_tcp_equal_one_rank(request, tmp_path, run, images, solver):
    corpus, options = request.getfixturevalue(images), [*QUICK, "--solver", *solver.split(), "--folds", 2]
    with two_hosts(tmp_path) as mpirun:
        call([*mpirun, "-x", "IMK_MESSAGE_LIMIT=99999", IMK, "run", corpus, "-o", run, *options])
    assert json.loads((run / "timings.json").read_text())["nodes"] == 2
    imk("run", corpus, "-o", tmp_path / "alone", *options)
    assert outputs(run) == outputs(tmp_path / "alone")


def test_local_strong_and_weak_studies(corpus, reference, tmp_path):
    call([SCALING, corpus, tmp_path / "strong", "--threads", "1,2", "--repeats", 2, "--", *SMALL])
    assert len(list(tmp_path.glob("strong/runs/*/timings.json"))) == 8 and len(list(tmp_path.glob("strong/*.svg"))) == 7
    assert "never reuses" in call([SCALING, corpus, tmp_path / "strong"], status=2).stderr
    call(
        [
            SCALING,
            corpus,
            tmp_path / "weak",
            "--ranks",
            "1,4",
            "--repeats",
            1,
            "--weak",
            "gram",
            "--images",
            40,
            "--",
            *SMALL,
        ]
    )
    assert [row["images"] for row in rows(tmp_path / "weak/scaling.csv") if row["stage"] == "gram"] == ["40", "80"]

    strong, weak = (
        sorted(path.parent for path in tmp_path.glob(f"{kind}/runs/*/timings.json")) for kind in ("strong", "weak")
    )
    assert "images differ" in refusal("scaling", *weak, "-o", tmp_path)
    assert "options or solvers differ" in refusal("scaling", *strong, reference, "-o", tmp_path)
    imk("run", corpus, "-o", shutil.copytree(reference, tmp_path / "again"), *SMALL)
    assert "resumed" in refusal("scaling", reference, tmp_path / "again", "-o", tmp_path)


def test_scaling_measures_match_hand_worked_values(reference, tmp_path):
    timings = json.loads((reference / "timings.json").read_text())
    for name, ranks, seconds in (("base", 2, 90), ("fast", 8, 20), ("usual", 8, 30), ("slow", 8, 70)):
        timings["stages"]["gram"].update(
            seconds=seconds, communication_seconds=6, mean_work_seconds=24, max_work_seconds=30
        )
        (tmp_path / name).mkdir()
        (tmp_path / name / "timings.json").write_text(json.dumps({**timings, "ranks": ranks}))
    imk("scaling", *tmp_path.iterdir(), "-o", tmp_path / "study")
    row = [row for row in rows(tmp_path / "study/scaling.csv") if row["stage"] == "gram"][1]
    expected = dict(
        seconds=30,
        speedup=3,
        efficiency=0.75,
        serial_fraction=1 / 9,
        load_imbalance=0.25,
        communication_share=0.2,
        core_hours=1 / 15,
    )
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, rel=1e-4)


@pytest.mark.testbed
def test_the_package_runs_outside_the_checkout(tmp_path):
    if not shutil.which("dpkg-deb"):
        pytest.skip("dpkg is not installed")
    call(["cpack", "--config", Path(IMK).parent / "CPackConfig.cmake", "-B", tmp_path])
    (package,) = tmp_path.glob("*.deb")
    assert "libhdf5" in call(["dpkg-deb", "--field", package, "Depends"]).stdout
    call(["dpkg-deb", "--extract", package, tmp_path / "root"])
    call([tmp_path / "root/usr/share/imk/jobs/quickstart.sh"], cwd=tmp_path, env={"IMK": ""})
    assert results(tmp_path / "quickstart/run")["accuracy"] > 0.7

    installed = tmp_path / "root/usr/bin/imk"
    assert str(ROOT) not in call(["ldd", installed]).stdout
    network = write_network(tmp_path / "tiny.onnx")
    call([installed, "run", tmp_path / "quickstart/corpus", "-o", tmp_path / "cells", *QUICK, "--network", network])
    assert "network:map" in results(tmp_path / "cells")["folds"][0]["weights"]
