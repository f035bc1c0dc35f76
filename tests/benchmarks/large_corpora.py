"""The benchmarks of the solvers and the planner."""

import csv
import json
import shutil
import statistics
import tarfile
from collections import Counter

import h5py
from harness import GB, IMK, MB, MOBILENET, RELEASE, ROOT, SHARED, Run, imk, row, synthetic, timed

MILLION = "--features jets2 --max-points 32 --centers 32 --solver nystrom --landmarks 1000 --no-report".split()
TEN_MILLION = "--features jets2 --max-points 16 --centers 16 --solver nystrom --landmarks 100".split()
QUARTER_MILLION = "--features jets2 --max-points 32 --centers 16 --no-report".split()
MANY_CLASSES = "--features jets2 --max-points 32 --centers 32 --folds 2".split()
WITH_20000_TO_TRAIN = ["--limit", 23333]


def fashion_options(scratch):
    timed(ROOT / "jobs/fashion-mnist.sh", scratch, "--limit", 100)
    return [scratch / "shards", "--config", ROOT / "jobs/tiny-images.toml"]


def planned_run(scratch, name, corpus, *options):
    plan = json.loads(imk("plan", corpus, *options, "--ranks-per-node", 2, "--json", ranks=1)[1])
    run = Run(scratch, corpus, *options)
    print(
        f"{name}: {plan['solver']}, accuracy {run.accuracy:.4f}, {run.seconds:.0f} s, {run.memory / GB:.2f} GB",
        flush=True,
    )
    row("  planned memory over peak", plan["memory_bytes"] / run.memory, ">= 1")
    times = [
        ("time", plan["seconds"], run.seconds, 2),
        ("SVM time", plan["stages"]["svm"], run.stages["svm"]["seconds"], 3),
    ]
    for what, planned, real, most in times:
        ratio = max(planned / real, real / planned)
        row(
            f"  planned and real {what}, the larger over the smaller",
            ratio,
            f"<= {most}",
            f"{planned:.1f} s planned, {real:.1f} s",
        )
    return run


def probabilities(run, scratch):
    imk("predict", run.folder, *sorted(scratch.glob("shards/test-*")), "-o", scratch / "test.csv", "--reject", 0.05)
    with open(scratch / "test.csv") as new, open(run.folder / "predictions.csv") as held_out:
        pairs = list(zip(csv.DictReader(new), csv.DictReader(held_out)))
    gaps = Counter()
    for ours, known in pairs:
        probability = float(ours["probability"])
        gaps[min(14, int(15 * probability))] += probability - (known["label"] == known["predicted"])
    row("  calibration error", sum(map(abs, gaps.values())) / len(pairs), "<= 0.015")
    dropped = 100 * sum(ours["status"] == "unknown" for ours, _ in pairs) / len(pairs)
    row("  points from 5% that --reject 0.05 drops", abs(dropped - 5), "<= 1", f"{dropped:.1f}%")


def fashion(scratch):
    options = fashion_options(scratch)
    exact = planned_run(scratch, "Fashion-MNIST", *options)
    row("  accuracy", exact.accuracy, ">= 0.94")
    row("  minutes", exact.seconds / 60, "<= 15")
    row("  GB over all ranks", exact.memory / GB, "<= 20")
    probabilities(exact, scratch)
    probabilities(Run(scratch, options[0]), scratch)
    nystrom = planned_run(scratch, "Fashion-MNIST", *options, "--solver", "nystrom")
    row("  accuracy", nystrom.accuracy, ">= 0.935")
    probabilities(nystrom, scratch)
    row("  minutes", nystrom.seconds / 60, "<= 5")
    row("  GB over all ranks", nystrom.memory / GB, "<= 4")


def landmarks(scratch):
    """With ten a class, or fewer."""
    for corpus, count in (("signs", 430), ("caltech101", 500)):
        exact = Run(scratch, SHARED / f"corpora/{corpus}.csv", *MOBILENET, "--no-model", "--no-report")
        imk("evaluate", exact.folder, "--solver", "nystrom", "--landmarks", count)
        accuracy = json.loads((exact.folder / "results.json").read_text())["accuracy"]
        detail = f"{accuracy:.4f} against {exact.accuracy:.4f}"
        row(f"{corpus}, {count} landmarks: points below exact", 100 * (exact.accuracy - accuracy), "<= 1", detail)


def small_cache(scratch):
    """A plan with ample memory has room for every column, so all but a tenth of those in use are taken off it."""
    options = [*fashion_options(scratch), *WITH_20000_TO_TRAIN, "--no-model", "--no-report"]
    roomy = Run(scratch, *options, ranks=1)
    with h5py.File(next(roomy.folder.glob("fits/svms-*"))) as svms:
        used = 4 * 20_000 * len(svms["svms/0/support"])
    plan = json.loads(imk("plan", *options, "--json", ranks=1)[1])
    memory = plan["memory_bytes"] - 1.01 * (4 * 20_000**2 - used / 10)
    cramped = Run(scratch, *options, "--memory", f"{memory / MB:.0f}M", ranks=1)
    detail = f"{cramped.seconds:.0f} s in {memory / MB:.0f} MB, against {roomy.seconds:.0f} s"
    row("time with room for a tenth of the columns", cramped.seconds / roomy.seconds, "<= 3", detail)
    row("  share of that memory in use", cramped.memory / memory, "<= 1")
    first, second = (next(run.folder.glob("fits/svms-*")).read_bytes() for run in (roomy, cramped))
    row("  the same SVMs", first == second, ">= 1")


def solvers(scratch):
    """Against the first release."""
    options = fashion_options(scratch)
    for name, limit in (("20,000", WITH_20000_TO_TRAIN), ("60,000", [])):
        ours = Run(scratch, *options, *limit)
        theirs = Run(scratch, *options, *limit, "--solver", "working-set", program=RELEASE)
        detail = f"{ours.seconds:.0f} s against {theirs.seconds:.0f} s; accuracy {ours.accuracy:.4f}"
        row(f"whole run over working-set's, {name} Fashion-MNIST", theirs.seconds / ours.seconds, ">= 2", detail)
        if limit:
            theirs = Run(scratch, *options, *limit, "--solver", "gathered", program=RELEASE)
            now, then = (run.stages["svm"]["seconds"] for run in (ours, theirs))
            row("  SVM stage over gathered's", then / now, ">= 8", f"{now:.1f} s against {then:.1f} s")


def classes(scratch):
    for count, per_class in ((300, 12), (300, 30), (1000, 10), (3000, 4)):
        corpus = scratch / f"{count}x{per_class}"
        imk("synth", "-o", corpus, "--classes", count, "--per-class", per_class, "--size", "32x32", "--tar")
        planned_run(scratch, f"{count} classes of {per_class}", corpus, *MANY_CLASSES)


def capacity(scratch):
    corpus, runs = synthetic(scratch, 27778, "32x32"), []  # a tenth is held out
    for limit in ("24G", "4G"):
        runs.append(
            planned_run(scratch, f"250,000 training images in {limit}", corpus, *QUARTER_MILLION, "--memory", limit)
        )
        row("  GB over all ranks", runs[-1].memory / GB, f"<= {limit[:-1]}")
    first, second = ((run.folder / "model.h5").read_bytes() for run in runs)
    row("  the same model", first == second, ">= 1")


def simulated(scratch):
    def efficiencies(name, corpus, options, targets):
        study = scratch / "study"
        timed(ROOT / "jobs/simulate.sh", corpus, study, "--ranks", ",".join(map(str, [1, *targets])), "--", *options)
        seconds = {
            timings["ranks"]: timings["seconds"]
            for timings in (json.loads(path.read_text()) for path in study.glob("runs/*/timings.json"))
        }
        for ranks, least in targets.items():
            detail = f"{seconds[ranks]:.2f} s against {seconds[1]:.0f} s"
            row(
                f"simulated whole run, {name}, {ranks} ranks",
                seconds[1] / seconds[ranks] / ranks,
                f">= {least}",
                detail,
            )
        print((study / "scaling.txt").read_text(), flush=True)
        shutil.rmtree(study)

    corpus = scratch / "synthetic"
    imk("synth", "-o", corpus, *"--classes 10 --per-class 2000 --test-per-class 500 --size 400x300 --tar".split())
    efficiencies("20,000 synthetic", corpus, [], {256: 0.5, 1024: 0.2})
    shards, *options = fashion_options(scratch)
    efficiencies("Fashion-MNIST", shards, options, {256: 0.45})
    efficiencies("a million synthetic", synthetic(scratch, 10**5, "32x32"), MILLION[:-1], {256: 0.7, 1024: 0.4})


def names_by_class(shards):
    """For each split and class."""
    names = {}
    for tar in sorted(shards.glob("*.tar")):
        with tarfile.open(tar) as shard:
            for name in shard.getnames():
                names.setdefault(tuple(name.split("/")[:2]), []).append(name)
    return names


def balance(scratch):
    options = [*fashion_options(scratch), "--labels", scratch / "cut.csv"]
    by_class = names_by_class(scratch / "shards")
    sizes = dict(zip(sorted({label for _, label in by_class}), (2000, 1000, 400, 200, 80, 40, 20, 16, 10, 8)))
    table = [
        f"{name},{label},{split}\n"
        for (split, label), names in by_class.items()
        for name in names[: sizes[label] if split == "train" else 200]
    ]
    (scratch / "cut.csv").write_text("path,label,split\n" + "".join(table))
    plain, balanced = Run(scratch, *options).accuracy, Run(scratch, *options, "--balance").accuracy
    row("--balance, points gained", 100 * (balanced - plain), ">= 0", f"{balanced:.3f} against {plain:.3f}")


def million(scratch):
    small, large = (
        planned_run(scratch, f"{10 * count} images", synthetic(scratch, count, "32x32"), *MILLION)
        for count in (10**4, 10**5)
    )
    row("  GB over all ranks", large.memory / GB, "<= 16")
    row("  GB of disk, with the corpus, at the end", int(timed("du", "-sb", scratch)[1].split()[0]) / GB, "<= 20")
    row("  accuracy gained over 100,000", large.accuracy - small.accuracy, ">= 0")
    row("  time over 100,000's", large.seconds / small.seconds, "<= 12")


def ten_million(scratch):
    small, large = (
        planned_run(scratch, f"{10 * count} images", synthetic(scratch, count, "32x32"), *TEN_MILLION)
        for count in (10**5, 10**6)
    )
    row("  GB over all ranks", large.memory / GB, "<= 20")
    row("  time over a million's", large.seconds / small.seconds, "<= 12")
    for name, stage in large.stages.items():
        print(f"  {name}: {stage['seconds']:.1f} s against {small.stages[name]['seconds']:.1f} s")


def owners(scratch):
    """Whether the first rank holds more of a million images, or does more for them, than any other."""
    corpus = synthetic(scratch, 10**5, "32x32")
    measured = f'exec /usr/bin/time -f %M -o "{scratch}/peak-$OMPI_COMM_WORLD_RANK" "$@"'
    job = ["mpirun", "-n", 8, "-x", "IMK_TEST_NODE_SIZE=1", "sh", "-c", measured, "sh", IMK]
    timed(*job, "run", corpus, "-o", scratch / "run", *TEN_MILLION, "--threads", 1)
    peaks = [1024 * int((scratch / f"peak-{rank}").read_text()) for rank in range(8)]
    ratio = peaks[0] / statistics.median(peaks)
    row("the first of 8 nodes' peak over the median", ratio, "<= 1.25", f"{peaks[0] / MB:.0f} MB")

    def index_seconds(ranks):
        run = scratch / f"simulated-{ranks}"
        command = ["extract", corpus, "-o", run, *TEN_MILLION, "--threads", 1, "--checkpoint-seconds", 1e9]
        timed(ROOT / "jobs/simulate.sh", "-n", ranks, ROOT / "build-simgrid/imk", *command)
        return json.loads((run / "timings.json").read_text())["stages"]["index"]["seconds"]

    one, many = index_seconds(1), index_seconds(256)
    row("simulated index, 256 ranks against one", one / many, ">= 50", f"{many:.2f} s against {one:.1f} s")
