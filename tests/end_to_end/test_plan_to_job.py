"""What imk plan says, what submit.sh makes of it, and what the log says meanwhile."""

import json
import os
import re
import shlex

import pytest
from tools import ROOT, SMALL, call, imk, refusal, results

SUBMIT = ROOT / "jobs/submit.sh"


def with_nodes(folder, megabytes=64000, cores=16, limit="1-00:00:00"):
    """An environment in which sinfo tells of such nodes."""
    script = f'#!/bin/sh\ncase "$*" in *%m) echo {megabytes};; *%c) echo {cores};; *%l) echo {limit};; esac\n'
    (folder / "sinfo").write_text(script)
    (folder / "sinfo").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}


def test_a_plan_adds_up_and_its_line_can_be_submitted(corpus, tmp_path):
    job = ["--nodes", 2, "--ranks-per-node", 2, "--threads", 3, "-o", tmp_path / "it's $HOME"]
    plan = json.loads(imk("plan", corpus, *job, "--centers", 24, "--exclude", "*.png", "--balance", "--json").stdout)
    assert sum(plan["memory"].values()) == pytest.approx(plan["memory_bytes"], abs=20) and len(plan["memory"]) > 4
    assert plan["core_hours"] == pytest.approx(plan["seconds"] * 12 / 3600)
    assert [other["nodes"] for other in plan["other_sizes"]] == [1, 4]
    line = plan["submit"].replace(" -- ", " --dry-run -- ")
    words = shlex.split(call(["bash", "-c", line], env=with_nodes(tmp_path)).stdout)
    assert {"--nodes=2", "--ntasks-per-node=2", "--cpus-per-task=3", "*.png", "--balance", str(job[-1])} <= set(words)


def test_advice_names_the_cause_and_works(corpus):
    job = ["plan", corpus, "--memory", "1G", "--ranks-per-node", 2]
    message = refusal(*job, "--threads", 64)
    assert "for what each thread holds" in message and "--threads 128" not in message
    imk(*job, "--threads", re.search(r"use --threads (\d+)", message)[1])


def test_nodes_are_whole_unless_their_cores_are_named(corpus, run, tmp_path):
    def words(*options):
        return set(shlex.split(call([SUBMIT, corpus, run, "--dry-run", *options], env=with_nodes(tmp_path)).stdout))

    whole = words("--nodes", 4)
    assert {"--nodes=4", "--exclusive", "--mem=0"} <= whole and not {"--threads", "--cpus-per-task=1"} & whole
    assert "--mem=0" not in words("--nodes", 4, "--mem", "8G", "--no-check")
    assert "--exclusive" not in words("--nodes", 4, "--threads", 2, "--no-check")


@pytest.mark.parametrize(
    "options, words",
    [
        (["--mem", "100"], "For submit.sh, that is --mem"),
        (["--mem", "1T"], "more than the 64000M of the largest node"),
        (["--mem", "lots"], "write it as 800M or 64G"),
        (["--mem", "4G", "--", "--memory", "8G"], "Slurm would kill it"),
        (["--time", "2"], "each job would stop as it starts"),
        (["--time", "2-12"], "past the limit of 1440 minutes"),
        (["--time", "soon"], "write it as 90"),
        (["--time", "4", "--threads", 1, "--", "--cluster-iterations", 10**8], "its jobs have 11 in all"),
    ],
)
def test_memory_or_time_that_cannot_work_is_refused(corpus, run, tmp_path, options, words):
    done = call([SUBMIT, corpus, run, "--dry-run", *options], status=2, env=with_nodes(tmp_path))
    assert words in done.stderr and not done.stdout


def test_the_log_gives_each_folds_accuracy_and_the_time_left(corpus, run):
    log = imk("run", corpus, "-o", run, *SMALL, "--no-report").stderr
    stated = re.findall(r"done, with .*: accuracy ([\d.]+); the run, about [\d.]+ s more", log)
    assert stated == [f"{fold['accuracy']:.4f}" for fold in results(run)["folds"]]
