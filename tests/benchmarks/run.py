"""Measures each speed target beside its peer, and prints the ratios. Start it with tests/benchmarks/run.sh."""

import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from archive import archive_round, audits, from_shards, picks, simulated_labelling
from commands import commands
from eight_bits import network_accuracy, network_speed
from evaluation import evaluation, tiles
from few_labels import balance_with_groups, own_baseline, spread, views, weak_sets
from gpus import feeding, gpu_agreement, gpu_speed
from harness import (
    DINOV2,
    DINOV2_FLOATS,
    IMK,
    MB,
    MOBILENET,
    PEER_SETTINGS,
    RELEASE,
    ROOT,
    SHARED,
    Run,
    best_of,
    imk,
    in_turns,
    median_row,
    row,
    synthetic,
    timed,
)
from in_use import attentive, read_table, several, suspects, unknown, update
from large_corpora import (
    balance,
    capacity,
    classes,
    fashion,
    landmarks,
    million,
    owners,
    simulated,
    small_cache,
    solvers,
    ten_million,
)
from light_kernels import light_accuracy, light_fashion, light_plan, small_sets
from sets import large_sets, lung, rare_patches, row_chunks

FIVE_SIGMAS = "0.175,0.35,0.7,1.4,2.8"
CORPORA = ("caltech101", "grocery", "flowers", "eurosat")


def peer(script, corpus):
    seconds, printed = timed(sys.executable, SHARED / "peers" / script, SHARED / f"corpora/{corpus}.csv", 2)
    return seconds, json.loads(printed)


def whole(scratch):
    for corpus in ("grocery", "caltech101"):
        seconds, theirs = peer("numpy_imk.py", corpus)
        ours = Run(scratch, SHARED / f"corpora/{corpus}.csv", *PEER_SETTINGS)
        row(f"whole run, {corpus}", seconds / ours.seconds, ">= 5.3", f"{ours.seconds:.1f} s against {seconds:.1f} s")
        row(f"extraction, {corpus}", theirs["stages"]["extract"] / ours.stages["extract"]["seconds"], ">= 3")
        if corpus == "grocery":
            default = Run(scratch, SHARED / "corpora/grocery.csv")
            row(
                "default run with grid, model and report, grocery",
                seconds / default.seconds,
                ">= 1.5",
                f"{default.seconds:.1f} s",
            )
            rate = (
                1745
                / imk(
                    "predict", default.folder / "model.h5", SHARED / "corpora/grocery.csv", "-o", scratch / "out.csv"
                )[0]
            )
            row("prediction, grocery images a second", rate, ">= 200")
            grids = ([SHARED / "corpora/grocery.csv", *PEER_SETTINGS, "--sigma", grid] for grid in (FIVE_SIGMAS, 0.7))
            rounds = in_turns(scratch, *((arguments, {}) for arguments in grids))
            ratios = [five.stages["gram"]["seconds"] / one.stages["gram"]["seconds"] for five, one in rounds]
            median_row("five sigmas over one, Gram stage, grocery", ratios, "<= 1.5")


def kernels(_):
    sys.path.insert(0, str(SHARED / "peers"))
    import numpy_imk  # before NumPy, since it pins the thread counts
    import numpy as np

    printed = timed(
        Path(IMK).parent / "kernel_benchmarks",
        "--benchmark_format=json",
        "--benchmark_repetitions=25",
        "--benchmark_min_time=0.02",
        "--benchmark_enable_random_interleaving=true",
    )[1]
    repeats = [item for item in json.loads(printed)["benchmarks"] if item["run_type"] == "iteration"]
    ours = {
        item["name"]: min(other["real_time"] for other in repeats if other["name"] == item["name"]) / 1e9
        for item in repeats
    }
    peak = next(item["flops"] for item in repeats if item["name"] == "fma_peak") / ours["fma_peak"]
    generator, n = np.random.default_rng(0), 1536
    terms = n * (n + 1) / 2 * 80

    def random(*shape):
        return (generator.uniform(-1, 1, shape) * np.sqrt(3 / shape[-1])).astype("f4")

    for d, target in ((8, 6), (19, 4)):
        seconds = ours[f"gram/im/{n}/80/{d}/1"]
        theirs = best_of(5, numpy_imk.im_gram, random(n, 80, d), 1.0, 1)
        row(f"IM Gram, d = {d}", theirs / seconds, f">= {target}", f"{terms / seconds / 1e9:.2f}e9 terms a second")
    square = random(2048, 2048)
    sgemm, flops = (
        2 * 2048**3 / best_of(5, np.matmul, square, square),
        2 * 128 * terms / ours[f"gram/im/{n}/80/128/1"],
    )
    row(
        "IM Gram, d = 128, share of sgemm",
        flops / sgemm,
        ">= 0.75",
        f"{flops / 1e9:.0f} against {sgemm / 1e9:.0f} GFLOP/s",
    )
    for centers, d in ((256, 19), (80, 19), (80, 8)):
        five, one = (ours[f"gram/im/{n}/{centers}/{d}/{sigmas}"] for sigmas in (5, 1))
        row(f"five sigmas over one, {centers} centers, d = {d}", five / one, "<= 1.5")
    flops = 2 * 8 * 300**2 * 48 * 49 / 2 / ours["gram/matching/48/300/8/1"]
    row(
        "Matching Gram, d = 8, share of FMA peak",
        flops / peak,
        ">= 0.5",
        f"{flops / 1e9:.0f} of {peak / 1e9:.0f} GFLOP/s",
    )

    def clustering(iterations):
        numpy_imk.ITERATIONS = iterations
        return best_of(3, numpy_imk.fuzzy_c_means, random(65536, 19), 1, generator)

    row(
        "FCM iteration",
        (clustering(5) - clustering(0)) / 5 / ours["fcm_iteration"],
        ">= 5",
        f"{ours['fcm_iteration'] * 1e3:.1f} ms",
    )
    sets, centers = random(100, 300, 19), random(256, 19)
    theirs = best_of(5, lambda: [numpy_imk.select(points, centers) for points in sets]) / len(sets)
    row("selection", theirs / ours["selection"], ">= 5", f"{ours['selection'] * 1e6:.0f} us an image")


def scaling(scratch):
    corpus = synthetic(scratch, 1800, "400x300")
    arguments = [corpus, "--no-model", "--no-report", "--solver", "gathered"]
    rounds = in_turns(scratch, *((arguments, job) for job in ({}, dict(ranks=1), dict(ranks=1, threads=2))))
    for name, side in (("2 ranks", 0), ("2 threads", 2)):
        efficiencies = [runs[1].seconds / runs[side].seconds / 2 for runs in rounds]
        median_row(
            f"parallel efficiency, {name}", efficiencies, ">= 0.9", f"; {rounds[0][1].seconds:.0f} s on one core"
        )
    options = [*PEER_SETTINGS, "--solver", "nystrom", "--landmarks", 100, "--tune-sample", 100]
    rounds = in_turns(scratch, *(([corpus, *options, "--limit", images], {}) for images in (1800, 18000)))
    for stage in ("extract", "select"):
        growth = [large.stages[stage]["seconds"] / small.stages[stage]["seconds"] for small, large in rounds]
        small, large = (run.stages[stage]["peak_memory_bytes"] / 2**20 for run in rounds[0])
        detail = f"; peak memory a rank {large:.0f} MB, from {small:.0f} MB"
        median_row(f"ten times the images, {stage} time", growth, "<= 11", detail)


def accuracy(scratch):
    for corpus, least in (("caltech101", 0.72), ("grocery", 0.835), ("flowers", 0.852)):
        seconds, theirs = peer("fisher.py", corpus)
        ours = Run(scratch, SHARED / f"corpora/{corpus}.csv", "--preset", "accurate")
        row(f"--preset accurate, {corpus}", ours.accuracy, f">= {least}", f"fisher.py: {theirs['accuracy']}")
        row(
            "  its time over fisher.py's",
            ours.seconds / seconds,
            "<= 2",
            f"{ours.seconds:.0f} s against {seconds:.0f} s",
        )


def small(scratch):
    for preset, least in (("fast", 0.85), ("accurate", 0.895)):
        run = Run(scratch, SHARED / "corpora/eurosat.csv", "--preset", preset)
        row(f"--preset {preset}, eurosat", run.accuracy, f">= {least}", f"{run.seconds:.0f} s")
        row("  MB of model", (run.folder / "model.h5").stat().st_size / MB, "<= 64")
        shrunk = [SHARED / "corpora/caltech101.csv", "--preset", preset, "--max-side", 32]
        ours, corners = Run(scratch, *shrunk).accuracy, Run(scratch, *shrunk, "--image-size", "large").accuracy
        print(f"  Caltech at 32 pixels: {ours:.3f}, and {corners:.3f} with --image-size large", flush=True)


def python(_):
    print(timed(os.environ["PACKAGE_PYTHON"], ROOT / "tests/benchmarks/python_package.py")[1], end="")


def mobilenet(scratch):
    for corpus, least in zip(CORPORA, (0.905, 0.82, 0.91, 0.95)):
        theirs = peer("network_probe.py", corpus)[1]
        ours = Run(scratch, SHARED / f"corpora/{corpus}.csv", *MOBILENET)
        detail = f"{ours.seconds:.0f} s; network_probe.py: {max(theirs.values())}"
        row(f"MobileNetV2, {corpus}", ours.accuracy, f">= {least}", detail)


def dinov2(scratch):
    probe = [os.environ["PROBE_PYTHON"], ROOT / "tests/benchmarks/linear_probe.py"]
    for corpus, least in zip(CORPORA, (0.94, 0.82, 0.95, 0.955)):
        manifest = SHARED / f"corpora/{corpus}.csv"
        theirs = json.loads(timed(*probe, manifest, DINOV2_FLOATS, 2)[1])
        ours = Run(scratch, manifest, "--network", DINOV2)
        megabytes = (ours.folder / "model.h5").stat().st_size / MB
        row(f"DINOv2-small, {corpus}", ours.accuracy, f">= {least}", f"model {megabytes:.0f} MB")
        gain = 100 * (round(ours.accuracy, 4) - theirs["accuracy"])
        row("  points above its linear probe", gain, ">= 0", f"probe: {theirs['accuracy']}")
        detail = f"{ours.seconds:.0f} s against {theirs['seconds']:.0f} s"
        row("  time over the probe's", ours.seconds / theirs["seconds"], "<= 1.5", detail)
        if corpus == "caltech101":
            row("  MB of model", megabytes, "<= 250")


def labels_in(table):
    return {line["path"]: line["predicted"] for line in read_table(table)}


def precision(scratch):
    for name, options in (("fast", []), ("accurate", ["--preset", "accurate"]), ("MobileNetV2", MOBILENET)):
        for corpus in ("caltech101", "grocery", "eurosat"):
            manifest = SHARED / f"corpora/{corpus}.csv"
            run = Run(scratch, manifest, *options)
            imk("predict", run.folder / "model.h5", manifest, "-o", scratch / "out.csv")
            rounded, exact = labels_in(scratch / "out.csv"), labels_in(run.folder / "predictions.csv")
            kept = statistics.mean(rounded[path] == label for path, label in exact.items())
            detail = f"model {(run.folder / 'model.h5').stat().st_size / MB:.0f} MB"
            row(f"test labels kept in 8 bits, {name}, {corpus}", kept, ">= 0.995", detail)


def release(scratch):
    """The target leaves room for the machine's noise."""
    programs, manifest = (IMK, RELEASE), SHARED / "corpora/grocery.csv"
    for preset in ("fast", "accurate"):
        runs, predictions = [], []
        for _ in range(5 if preset == "fast" else 3):
            ours, theirs = (Run(scratch, manifest, "--preset", preset, program=program) for program in programs)
            runs.append(ours.seconds / theirs.seconds)
            now, then = (
                imk("predict", run.folder, manifest, "-o", scratch / "out.csv", program=program)[0]
                for run, program in zip((ours, theirs), programs)
            )
            predictions.append(now / then)
        median_row(f"time over the first release's, {preset} run, grocery", runs, "<= 1.05")
        median_row("  its prediction", predictions, "<= 1.05")


if __name__ == "__main__":
    with_shared = (
        whole,
        kernels,
        accuracy,
        small,
        python,
        mobilenet,
        dinov2,
        precision,
        release,
        attentive,
        suspects,
        unknown,
        several,
        evaluation,
        tiles,
        network_speed,
        network_accuracy,
        lung,
        commands,
        light_accuracy,
        light_plan,
        light_fashion,
        from_shards,
        picks,
        audits,
        feeding,
        gpu_agreement,
        gpu_speed,
        views,
        spread,
        own_baseline,
        balance_with_groups,
    )
    large = (balance, fashion, million, ten_million, owners, solvers, classes, capacity, simulated, update)
    large += (
        landmarks,
        small_cache,
        rare_patches,
        large_sets,
        row_chunks,
        small_sets,
        archive_round,
        simulated_labelling,
        weak_sets,
    )
    groups = {group.__name__: group for group in (*with_shared, scaling, *large)}
    for chosen in sys.argv[1:] or ["whole", "kernels", "scaling"]:
        if chosen not in groups:
            sys.exit(f"unknown group {chosen}; choose from {', '.join(groups)}")
        if groups[chosen] in with_shared and not SHARED.exists():
            print(f"{chosen}: skipped, because the peers and corpora in ../shared are absent")
            continue
        with tempfile.TemporaryDirectory(prefix="imk-benchmark-") as folder:
            groups[chosen](Path(folder))
