"""The solvers past the gather limit, and planning."""

import json

import h5py
import numpy as np
import pytest
from tools import QUICK, SMALL, blob_sets, decisions, imk, outputs, refusal, results, write_sets

ONE_SETTING = [*QUICK, "--sigma", "1", "--cost", "10", "--folds", "2"]


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    return write_sets(tmp_path_factory.mktemp("sets") / "sets.h5", *blob_sets(6000, spread=0.6))


@pytest.fixture(scope="module")
def gathered(sets, tmp_path_factory):
    run = tmp_path_factory.mktemp("gathered")
    imk("run", sets, "-o", run, *ONE_SETTING, "--tune-sample", 500, "--solver", "gathered")
    return run


def test_any_job_gets_the_same_decisions(noisy_sets, tmp_path):
    for ranks, threads in ((1, 1), (3, 2), (7, 1)):
        run = tmp_path / str(ranks)
        imk("run", noisy_sets, "-o", run, *ONE_SETTING, "--threads", threads, ranks=ranks)
        assert all(map(np.array_equal, decisions(run), decisions(tmp_path / "1"))) and len(decisions(run)) == 2
    assert all(len(h5py.File(path)["svms/0/support"]) > 768 for path in run.glob("fits/svms-*"))  # several runs


def test_the_solver_takes_its_matrix_from_tuning(noisy_sets, tmp_path):
    def stored_values(name, *options):
        imk("extract", noisy_sets, "-o", tmp_path / name, *QUICK, "--folds", 2, *options)
        imk("gram", tmp_path / name)
        parts = tmp_path.glob(f"{name}/checkpoints/*/part-*")
        return sum(part.stat().st_size for part in parts)

    one = stored_values("one", "--sigma", 1, "--cost", 10)
    assert stored_values("three", "--sigma", "0.5,1,2", "--cost", 10) / one == pytest.approx(3, abs=0.1)


def test_nystrom_comes_close_on_any_ranks(sets, gathered, tmp_path):
    for ranks in (1, 3, 7):
        run = tmp_path / str(ranks)
        imk(
            "run",
            sets,
            "-o",
            run,
            *ONE_SETTING,
            "--solver",
            "nystrom",
            "--landmarks",
            200,
            ranks=ranks,
            env={"IMK_MESSAGE_LIMIT": "999"},
        )
        assert outputs(run) == outputs(tmp_path / "1")
    assert (results(run)["exact"], results(run)["landmarks"]) == (False, 200)
    assert results(run)["accuracy"] == pytest.approx(results(gathered)["accuracy"], abs=0.01)


def test_nystrom_gives_pooled_vectors_more_landmarks_and_its_model_does_not_grow(sets, tmp_path):
    def model(name, *options):
        imk("run", sets, "-o", tmp_path / name, *SMALL, "--folds", 2, "--no-report", "--solver", "nystrom", *options)
        with h5py.File(tmp_path / name / "model.h5") as file:
            arrays = ("linear/0/bytes", "support/0/bytes", "machines/coefficients/values")
            return list(file["parts/0/machines/reach"]), [file["parts/0"][array].size for array in arrays]

    options = ["--landmarks", 30, "--tune-sample", 200]
    small, large = (model(str(limit), *options, "--limit", limit) for limit in (1000, 6000))
    assert small == large and small[0] == [30]
    assert model("pooled", *options, "--limit", 1000, "--centers", 1)[0] == [300]


def test_the_report_says_what_the_approximation_costs(tmp_path):
    """Six patches on a ring belong to two classes in turn, which neither a line nor one landmark separates."""
    patches = np.arange(900) % 6
    angles = patches * np.pi / 3
    points = np.c_[np.cos(angles), np.sin(angles)] + np.random.default_rng(0).normal(0, 0.05, (len(patches), 2))
    corpus = write_sets(tmp_path / "ring.h5", list(points[:, None].astype("f4")), patches % 2)
    found = {}
    for landmarks in (1, 200):
        run = tmp_path / str(landmarks)
        imk("run", corpus, "-o", run, "--centers", 2, "--folds", 2, "--solver", "nystrom", "--landmarks", landmarks)
        found[landmarks] = json.loads((run / "details.json").read_text())["approximation"]
        assert (results(run)["accuracy"] > 0.9) == (landmarks > 1)
    cost = 100 * (found[1]["exact"] - found[1]["approximate"])
    assert cost > 10 and f"cost {cost:.1f} points of accuracy" in (tmp_path / "1/report.html").read_text()
    assert found[200]["approximate"] > 0.99 and found[200]["landmarks"] == 134


@pytest.mark.parametrize(
    "options",
    [
        "--solver gathered --local-kernel linear --centers 1 --cost 1e9 --limit 60",
        "--solver distributed --local-kernel linear --centers 1 --cost 1e12 --limit 60",
    ],
)
def test_a_solver_that_stops_at_its_cap_says_so(noisy_sets, gathered, run, options):
    assert results(gathered)["converged"] is True
    arguments = ["run", noisy_sets, "-o", run, *ONE_SETTING, *options.split()]
    for _ in ("computed", "loaded"):
        done = imk(*arguments, "--threads", 1, ranks=0 if "distributed" in options else 2)
        assert "before it converged" in done.stderr and "before it converged" in done.stdout
        assert results(run)["converged"] is False


def test_a_resumed_run_keeps_its_solver(sets, run):
    imk("extract", sets, "-o", run, *ONE_SETTING)
    imk("gram", run, "--memory", "120M", "--threads", 1)
    imk("evaluate", run, "--memory", "8G")
    assert results(run)["solver"] == "distributed"


def test_a_run_that_cannot_fit_is_refused_at_once(sets, run):
    message = refusal("run", sets, "-o", run, "--solver", "gathered", "--memory", "200M")
    assert "needs about" in message and "--solver distributed" in message
    assert "needs about" in refusal("run", sets, "-o", run, env={"SLURM_MEM_PER_NODE": "10"})
    assert "disk space" in refusal(
        "run", sets, "-o", run, "--centers", 10**11, "--centers-from", "uniform", "--memory", "100000T"
    )
    assert not (run / "features").exists()


def plan(corpus, *options, **job):
    return json.loads(imk("plan", corpus, "--json", *options, **job).stdout)


def test_plan_moves_from_solver_to_solver_as_the_corpus_grows(corpus):
    plans = [plan(corpus, "--memory", "32G", "--images", images, "--nodes", 2) for images in (4000, 100_000, 2_000_000)]
    assert [own["solver"] for own in plans] == ["gathered", "distributed", "nystrom"]
    assert plans[0]["seconds"] < plans[1]["seconds"] and plans[1]["disk_bytes"] < plans[2]["disk_bytes"]
    assert all(own["memory_bytes"] <= 32 * 2**30 and own["files"] < 10_000 for own in plans)


@pytest.mark.parametrize("images", [3000, 20_000, 600_000])
def test_the_job_has_no_say_in_the_plan(corpus, images):
    jobs = [("--nodes 1", "600000"), ("--nodes 64 --ranks-per-node 2", "4000"), ("--ranks-per-node 8", "600000")]
    plans = [
        plan(corpus, *SMALL, "--images", images, *job.split(), "--no-model", env={"SLURM_MEM_PER_NODE": megabytes})
        for job, megabytes in jobs
    ]
    assert len({(own["solver"], own["landmarks"]) for own in plans}) == 1


def test_a_job_with_little_memory_is_refused_rather_than_answered_otherwise(sets, run):
    options = [*ONE_SETTING, "--limit", 4000, "--folds", 4, "--threads", 1]
    message = refusal("run", sets, "-o", run, *options, env={"SLURM_MEM_PER_NODE": "120"})
    assert "gathered solver" in message and "--solver distributed" in message


def test_a_lack_of_shared_memory_is_foreseen_and_never_hangs(corpus, run):
    no_room = {"OMPI_MCA_osc_sm_backing_directory": "/proc"}
    assert plan(corpus, "--ranks-per-node", 1, env=no_room)["fits"]
    assert "/dev/shm" in refusal("plan", corpus, "--ranks-per-node", 2, env=no_room)
    assert "/dev/shm" in refusal("run", corpus, "-o", run, ranks=2, status=1, env=no_room)
