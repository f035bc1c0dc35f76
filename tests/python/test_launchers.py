"""The program that Python starts is a job of its own, within its parent's limits."""

import json
import sys

import imk
import pytest
from threadpoolctl import threadpool_limits
from tools import call

OPTIONS = {"centers": 8, "max_points": 20, "folds": 2, "no_report": True}
FIT = """
import imk, pathlib, sys
paths = sorted(pathlib.Path(sys.argv[1]).glob("*/*"))[::4]
fitted = imk.Classifier(centers=8, max_points=20, ranks=int(sys.argv[2])).fit(paths, [p.parent.name for p in paths])
sys.stdout.write(f"{len(fitted.classes_)} classes\\n")
"""


@pytest.mark.parametrize("ranks", [1, 2])
def test_each_rank_of_a_parent_job_fits_its_own_model(corpus, ranks):
    done = call(["mpirun", "-n", 2, sys.executable, "-c", FIT, corpus, ranks])
    assert done.stdout.splitlines() == ["4 classes"] * 2


def test_a_slurm_step_does_not_pass_its_identity_on(corpus):
    step = {"STEP_ID": 0, "STEPID": 0, "JOBID": 7, "JOB_ID": 7, "PROCID": 1, "NTASKS": 2, "NODELIST": "localhost"}
    environment = {f"SLURM_{name}": str(value) for name, value in step.items()}
    assert call([sys.executable, "-c", FIT, corpus, 1], env=environment).stdout == "4 classes\n"


def test_a_workers_thread_limit_holds(corpus, run):
    with threadpool_limits(1):
        imk.run(corpus, run, quiet=True, **OPTIONS)
    assert json.loads((run / "timings.json").read_text())["threads"] == 1


def test_globs_repeat_and_an_empty_value_drops_them(corpus, run):
    assert imk.run(corpus, run, quiet=True, exclude=["class-0", "class-1"], **OPTIONS).images == 48
    assert imk.run(corpus, run, quiet=True, exclude=[]).images == 96


@pytest.mark.parametrize("names", [["NA", "EU"], ["null", "full"], ["7", "7.0"], ["None", "1"]])
def test_labels_that_a_sheet_would_lose_are_classes(paths, names):
    fitted = imk.Classifier(centers=8, max_points=20).fit(paths[:48], [names[0]] * 24 + [names[1]] * 24)
    assert set(fitted.predict(paths[:48])) == set(names)
