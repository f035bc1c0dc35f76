"""DINOv2-small in 8 bits, against floats, the release 8236bf3 and a linear probe. Most speeds need VNNI."""

import json
import os
import statistics
import tempfile
from pathlib import Path

from harness import DINOV2, DINOV2_FLOATS, IMK, PEER_SETTINGS, ROOT, SHARED, Run, imk, in_turns, median_row, row, timed

SIX_CORPORA = ("signs", "tiles", "caltech101", "grocery", "flowers", "eurosat")


def network_speed(scratch):
    has_vnni = "vnni" in Path("/proc/cpuinfo").read_text()

    def extraction(program, network):
        options = ["--features", "network", "--network", network]
        run = tempfile.mkdtemp(dir=scratch)
        return imk("extract", SHARED / "corpora/flowers.csv", "-o", run, *options, program=program)[0]

    release = ROOT / "build-release-8236bf3/imk"
    for corpus in ("grocery", "caltech101"):
        plain = [SHARED / f"corpora/{corpus}.csv", *PEER_SETTINGS]
        rounds = in_turns(scratch, (plain, {"program": release}), (plain, {}), count=9)
        ratios = [theirs.seconds / ours.seconds for theirs, ours in rounds]
        median_row(f"run without a network against the release, {corpus}", ratios, ">= 1")
    ratios = [extraction(release, DINOV2_FLOATS) / extraction(IMK, DINOV2) for _ in range(3)]
    median_row("extraction against the release", ratios, ">= 2.5" if has_vnni else ">= 1")
    for corpus in ("caltech101", "signs"):
        manifest = SHARED / f"corpora/{corpus}.csv"
        probe = [os.environ["PROBE_PYTHON"], SHARED / "peers/token_probe.py", manifest, DINOV2_FLOATS, "--linear-only"]
        theirs = json.loads(timed(*probe)[1])["linear_seconds"]
        ours = Run(scratch, manifest, "--network", DINOV2).seconds
        row(f"run against the linear probe, {corpus}", theirs / ours, ">= 1.6", f"{ours:.0f} s and {theirs:.0f} s")


def network_accuracy(scratch):
    losses = []
    for corpus in SIX_CORPORA:
        manifest = SHARED / f"corpora/{corpus}.csv"
        rounded, exact = (100 * Run(scratch, manifest, "--network", own).accuracy for own in (DINOV2, DINOV2_FLOATS))
        losses.append(exact - rounded)
        row(f"points lost in 8 bits, {corpus}", losses[-1], "<= 0.6", f"{rounded:.1f} against {exact:.1f}")
    row("  on average", statistics.mean(losses), "<= 0.2")
