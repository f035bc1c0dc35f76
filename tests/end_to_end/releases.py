"""What a release stored and offered. To record one: IMK=ITS_BINARY python3 releases.py ITS_COMMIT ITS_CHECKOUT"""

import csv
import json
import re
import shutil
import signal
import sys
import tarfile
import tempfile
import time
from pathlib import Path

from tools import IMK, call, imk, start

RELEASES = Path(__file__).parent / "released"
# A run stores its corpus's absolute path. This one holds wherever the fixtures are unpacked.
CORPUS = "/proc/self/cwd/corpus"
TINY = "--centers 6 --max-points 12 --cluster-iterations 4 --components 8 --folds 2".split()
FINISHED = {
    "gathered": "run",
    "working-set": "run --solver working-set --no-report",
    "nystrom": "run --solver nystrom --landmarks 12 --no-report",
    "matching": "run --kernel matching --no-report",
    "two-features": "run --features opponent-jets,dense-sift --no-report",
    "one-vs-rest": "run --centers-from one-vs-rest --balance --no-report",
    "sweep": "sweep --neighbors 1,3 --no-report",
}
STOPPED = {"gathered": "part-*", "working-set": "state-*", "nystrom": "state-*"}


def arguments_of(name, run):
    command, *options = FINISHED[name].split()
    return [command, CORPUS, "-o", run, *TINY, *options]


def stop_inside_the_solver(folder, name):
    """Lets the job go on in short steps, until its first solver has written a checkpoint."""
    run = folder / f"stopped-{name}"
    job = start(*arguments_of(name, run.name), "--checkpoint-seconds", 0, "--threads", 1, cwd=folder)
    while not list(run.glob("fits/tuning-*")):
        step(job)
    earlier = set(run.glob(f"checkpoints/*/{STOPPED[name]}"))
    while set(run.glob(f"checkpoints/*/{STOPPED[name]}")) <= earlier:
        step(job)
    job.send_signal(signal.SIGUSR1)
    job.send_signal(signal.SIGCONT)
    assert job.wait() == 75 and not list(run.glob("fits/svms-*")), "the job was stopped too late; try again"


def step(job):
    assert job.poll() is None
    job.send_signal(signal.SIGCONT)
    time.sleep(1e-5)
    job.send_signal(signal.SIGSTOP)


def make_runs(folder, *options):
    for name in FINISHED:
        imk(*arguments_of(name, name), *options, cwd=folder)
        imk("predict", f"{name}/model.h5", "corpus", "-o", f"{name}.csv", "--top", 2, cwd=folder)


def fields_of(value, prefix=""):
    if isinstance(value, list):
        return {field for item in value for field in fields_of(item, prefix)}
    if not isinstance(value, dict):
        return set()
    return {field for name, item in value.items() for field in {prefix + name, *fields_of(item, f"{prefix}{name}.")}}


def flags_of(*command):
    """Those that the help lists. One that it only mentions does not count."""
    listed = re.findall(r"^ +(-.*?)(?:  |$)", call([*command, "--help"]).stdout, re.M)
    return sorted(set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", " ".join(listed))))


def interface(folder, checkout):
    """Commands' and scripts' flags, JSON fields and CSV columns. `folder` holds the runs of `make_runs`."""
    commands = re.findall(r"^  ([a-z]+)  ", imk("--help").stdout, re.M)
    flags = {f"imk {name}": flags_of(IMK, name) for name in commands}
    for script in sorted(checkout.glob("jobs/*.sh")):
        if "# Usage:" in script.read_text() and script.name != "slurm-job.sh":
            flags[script.name] = flags_of(script)

    run = folder / "gathered"
    documents = {name: (run / name).read_text() for name in ("results.json", "timings.json", "plan.json")}
    documents["imk plan"] = imk("plan", folder / "corpus", "--json").stdout
    fields = {name: sorted(fields_of(json.loads(text))) for name, text in documents.items()}

    twin = shutil.copytree(run, folder / "study/twin")
    (twin / "timings.json").write_text(json.dumps({**json.loads(documents["timings.json"]), "ranks": 9}))
    imk("scaling", run, twin, "-o", folder / "study")
    tables = {name: run / name for name in ("predictions.csv", "images.csv")}
    tables.update({f"figures/{path.name}": path for path in sorted(run.glob("figures/*.csv"))})
    tables.update({"sweep.csv": folder / "sweep/sweep.csv", "scaling.csv": folder / "study/scaling.csv"})
    tables["imk predict --top 2"] = folder / "gathered.csv"
    columns = {name: next(csv.reader(path.read_text().splitlines())) for name, path in tables.items()}
    shutil.rmtree(folder / "study")
    return {"flags": flags, "fields": fields, "columns": columns}


def anonymous(member):
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def record(commit, checkout):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        imk("synth", "-o", folder / "corpus", "--classes", 3, "--per-class", 12, "--size", "64x48")
        make_runs(folder)
        for solver in STOPPED:
            stop_inside_the_solver(folder, solver)
        (RELEASES / f"{commit}.json").write_text(json.dumps(interface(folder, checkout), indent=1) + "\n")
        with tarfile.open(RELEASES / f"{commit}.tar.xz", "w:xz") as tar:
            for path in sorted(folder.iterdir()):
                tar.add(path, path.name, filter=anonymous)


if __name__ == "__main__":
    record(sys.argv[1], Path(sys.argv[2]))
