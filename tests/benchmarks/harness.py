"""Running imk for a benchmark, and printing a figure beside its target."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
IMK = os.environ.get("IMK", str(ROOT / "build/imk"))
RELEASE = ROOT / "build-release-a87548b/imk"
LAST_RELEASE = os.environ.get("LAST_RELEASE", str(ROOT / "build-release-f26ee82/imk"))
DINOV2, DINOV2_FLOATS = ROOT / "build/dinov2-8.onnx", ROOT / "build/dinov2-32.onnx"
SHARED = ROOT.parent / "shared"
MOBILENET = [
    *("--network", SHARED / "networks/mobilenet_v2.onnx", "--network-outputs", "map14,map7"),
    *("--network-mean", 0.5, "--network-std", 0.5),
]
PEER_SETTINGS = "--fuzzifier 1.15 --sigma 0.7 --cost 30 --no-model --no-report".split()
MB, GB = 2**20, 2**30


def row(work, figure, target, detail=""):
    sign, limit = target.split()
    met = figure >= float(limit) if sign == ">=" else figure <= float(limit)
    print(f"{work:<58}{figure:8.3f}  {target:<9}{'met   ' if met else 'MISSED'}  {detail}", flush=True)


def timed(*words):
    start = time.perf_counter()
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def best_of(repeats, function, *arguments):
    def once():
        start = time.perf_counter()
        function(*arguments)
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def imk(*arguments, ranks=2, threads=1, program=IMK):
    binding = ["--bind-to", "none"] if threads > 1 else []
    return timed("mpirun", "-n", ranks, *binding, program, *arguments, "--threads", threads)


class Run:
    def __init__(self, scratch, corpus, *options, **job):
        self.corpus, self.folder = corpus, Path(tempfile.mkdtemp(dir=scratch))
        self.seconds = imk("run", corpus, "-o", self.folder, *options, **job)[0]
        self.accuracy = json.loads((self.folder / "results.json").read_text())["accuracy"]
        timings = json.loads((self.folder / "timings.json").read_text())
        self.stages = timings["stages"]
        self.memory = max(stage["total_memory_bytes"] for stage in self.stages.values())


def in_turns(scratch, *runs, count=3):
    """Rounds of the runs, one after another, since the machine's speed drifts."""
    rounds = []
    for _ in range(count):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            rounds.append([Run(folder, *arguments, **job) for arguments, job in runs])
    return rounds


def median_row(work, figures, target, detail=""):
    row(work, statistics.median(figures), target, f"{min(figures):.2f} to {max(figures):.2f}{detail}")


def synthetic(scratch, per_class, size):
    corpus = Path(tempfile.mkdtemp(dir=scratch))
    imk(
        "synth",
        "-o",
        corpus,
        "--classes",
        10,
        "--per-class",
        per_class,
        "--test-per-class",
        per_class // 10,
        "--size",
        size,
        "--tar",
    )
    return corpus
