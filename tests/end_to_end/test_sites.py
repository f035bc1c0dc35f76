"""The habits of real clusters: binding, forced components, weak locks and mixed CPUs."""

import json
import os
import shlex
import shutil
import signal
import threading

import pytest
from interruptions import start_paused
from tools import IMK, QUICK, ROOT, SMALL, call, imk, outputs, refusal

SUBMIT, SCALING = ROOT / "jobs/submit.sh", ROOT / "jobs/scaling.sh"


def printed(script, *arguments):
    return [shlex.split(line) for line in call([script, "--dry-run", *arguments], env={"IMK": IMK}).stdout.splitlines()]


@pytest.mark.parametrize("binding", [{"OMP_PLACES": "threads"}, {"OMP_PROC_BIND": "true"}])
def test_openmp_binding_keeps_the_threads(corpus, run, binding):
    imk("extract", corpus, "-o", run, *SMALL, env=binding)
    assert json.loads((run / "timings.json").read_text())["threads"] == len(os.sched_getaffinity(0))


def test_idle_cores_get_a_warning(corpus, run):
    arguments = ["extract", corpus, "-o", run, *SMALL, "--threads", 1]
    assert "uses 1 of the 512 cores" in imk(*arguments, env={"SLURM_CPUS_PER_TASK": "512"}).stderr


def test_a_forced_one_sided_component_does_no_harm(corpus, reference, run):
    imk("run", corpus, "-o", run, *QUICK, ranks=2, env={"OMPI_MCA_osc": "pt2pt"})
    assert outputs(run) == outputs(reference)


def test_a_job_is_kept_out_by_the_lock_files_text_alone(corpus, run):
    """As under Lustre's localflock: the kernel grants the lock, and another node holds the folder."""
    imk("extract", corpus, "-o", run, *SMALL)
    lock, unfinished, stop = run / ".imk-lock", run / "features/.0123.imk-tmp", threading.Event()
    unfinished.write_text("half a shard")

    def beat():
        for count in range(10**6):
            with open(lock, "r+") as file:
                file.write(f"node17 4242 99 {lock.stat().st_ino} {count}\n")
            if stop.wait(0.2):
                return

    holder = threading.Thread(target=beat)
    holder.start()
    try:
        assert "running imk job on node17" in refusal("cluster", run) and "running" in imk("status", run).stdout
    finally:
        stop.set()
        holder.join()
    imk("cluster", run)  # once it has fallen silent, though it may only be paused
    assert unfinished.exists()


def test_a_copy_of_a_running_jobs_folder_is_free(corpus, reference, tmp_path, run):
    job, _ = start_paused("run", corpus, "-o", run, *SMALL, tasks=5)
    try:
        imk("run", corpus, "-o", shutil.copytree(run, tmp_path / "copy"), *SMALL)
    finally:
        job.send_signal(signal.SIGCONT)
    assert job.wait() == 0 and outputs(tmp_path / "copy") == outputs(reference)


def test_mixed_cpus_get_a_warning(corpus, tmp_path, run):
    older = "OPENCV_CPU_DISABLE=AVX2,AVX512-SKX,NEON"
    arguments = [IMK, "extract", corpus, "-o", run, *SMALL]
    assert (
        "different instruction sets"
        in call(["mpirun", "-n", 1, *arguments, ":", "-n", 1, "env", older, *arguments]).stderr
    )
    arguments[4] = tmp_path / "resumed"
    assert "instruction sets" not in call([*arguments, "--limit", 40]).stderr
    assert "different instruction sets" in call(["env", older, *arguments, "--limit", "all"]).stderr


def test_submit_passes_threads_site_options_and_several_corpora_on(corpus, run):
    site = ["--qos", "high", "--constraint", "a&b", "--sbatch", "--mail-type=END", "--sbatch=--comment=two words"]
    [words] = printed(SUBMIT, corpus / "class-0", corpus / "class-1", run, "--threads", 8, *site)
    assert {"--qos=high", "--constraint=a&b", "--mail-type=END", "--comment=two words"} <= set(words)
    assert words[-7:] == ["run", str(corpus / "class-0"), str(corpus / "class-1"), "-o", str(run), "--threads", "8"]
    assert printed(SUBMIT, corpus, run, "--threads", 8, "--", "--threads", 2)[0][-3:] == [str(run), "--threads", "2"]
    assert not run.exists()


@pytest.mark.parametrize("folder, options, cause", [("", "--preset acurate", "acurate"), ("class-0", "", "label")])
def test_submit_queues_no_mistake(corpus, run, folder, options, cause):
    done = call([SUBMIT, corpus / folder, run, "--dry-run", "--", *options.split()], status=2, env={"IMK": IMK})
    assert cause in done.stderr and "sbatch" not in done.stdout


@pytest.mark.parametrize(
    "launcher, expected",
    [("srun", "8: imk"), ("mpirun", ": --bind-to none imk"), ("mpirun --map-by socket", ": --map-by socket imk")],
)
def test_each_launcher_gets_the_cores_in_its_own_way(tmp_path, launcher, expected):
    stand_in = tmp_path / launcher.split()[0]
    stand_in.write_text('#!/bin/sh\necho "$SRUN_CPUS_PER_TASK: $*"\n')
    stand_in.chmod(0o755)
    (tmp_path / "site.sh").write_text(f"launcher=({tmp_path}/{launcher})\n")
    done = call([ROOT / "jobs/slurm-job.sh", tmp_path / "site.sh", 0, "imk"], env={"SLURM_CPUS_PER_TASK": "8"})
    assert done.stdout.strip() == expected


@pytest.mark.parametrize("count", ["SLURM_STEP_NUM_TASKS", "PMI_SIZE"])
def test_ranks_that_mpi_has_not_joined_are_refused(corpus, run, count):
    arguments = [IMK, "extract", corpus, "-o", run, *SMALL]
    assert "started 4 ranks" in call(arguments, env={count: "4"}, status=2).stderr and not run.exists()
    call(["mpirun", "-n", 1, *arguments], env={count: "4"})
    call(arguments, env={count: "4", "SLURM_PTY_PORT": "1"})
    call(arguments, env={count: "4", "SLURM_PTY_PORT": "1", "OMPI_COMM_WORLD_SIZE": "4"}, status=2)


def test_a_python_that_is_too_old_is_named(tmp_path):
    for name in ("python3", *(f"python3.{minor}" for minor in range(10, 15))):
        (tmp_path / name).symlink_to(shutil.which("false"))
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "Python 3.10 or later" in call([ROOT / "jobs/get-engine.sh", tmp_path / "engine"], env=path, status=2).stderr


def test_a_dry_study_prints_its_commands_and_one_size_is_no_study(corpus, tmp_path):
    study = tmp_path / "study"
    *runs, analysis = printed(SCALING, corpus, study, "--slurm", "--repeats", 2, "--qos", "high")
    assert (
        len(runs) == 4 and all({"--exclusive", "--qos=high"} <= set(words) for words in runs) and "scaling" in analysis
    )
    assert [words[2] for words in printed(SCALING, corpus, study, "--repeats", 1)] == ["1", "2", "1"]
    assert "two sizes" in call([SCALING, corpus, study, "--ranks", 4], status=2).stderr and not study.exists()
