"""Sets of patches: real slides, a rare kind of patch, and real sizes."""

import collections
import json
import os
import resource
import statistics

from harness import GB, SHARED, Run, imk, median_row, row, timed
from in_use import read_table


def with_cpu_seconds(work):
    def so_far():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return used.ru_utime + used.ru_stime

    start, result = so_far(), work()
    return result, so_far() - start


def mean_auc_of_folds(run):
    from sklearn.metrics import roc_auc_score

    folds = collections.defaultdict(list)
    for line in read_table(run.folder / "probabilities.csv"):
        name = list(line)[-1]
        folds[line["fold"]].append((line["label"] == name, float(line[name])))
    return statistics.mean(roc_auc_score(*zip(*own)) for own in folds.values())


def lung(scratch):
    manifest, peer = SHARED / "corpora/lung.csv", SHARED / "peers/slide_attention.py"
    (_, printed), theirs = with_cpu_seconds(lambda: timed(os.environ["PROBE_PYTHON"], peer, manifest))
    run, ours = with_cpu_seconds(lambda: Run(scratch, manifest))
    row("lung, mean AUC of the folds", mean_auc_of_folds(run), ">= 0.947", printed.strip())
    row("  CPU time over the attention model's", ours / theirs, "<= 0.25", f"{ours:.0f} s against {theirs:.0f} s")


def write_planted(folder, sets, patches, width, seed=0):
    """Sets mix 30 kinds of patch in their own shares. In the odd ones, 1 patch of 500 is of another kind."""
    import numpy as np  # not before a peer has pinned the thread counts

    kinds, random = np.random.default_rng(0).normal(size=(31, width)).astype("f4"), np.random.default_rng(seed + 1)
    planted = {}
    for number in range(sets):
        count, path = patches(number), f"{number % 2}/{number}.npy"
        own = random.choice(30, size=count, p=random.dirichlet(np.ones(30)))
        planted[path] = random.choice(count, size=number % 2 * count // 500, replace=False)
        own[planted[path]] = 30
        values = kinds[own] + random.standard_normal((count, width), "f4") + 0.3 * random.standard_normal(width, "f4")
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        np.save(folder / path, values)
    return planted


def rare_patches(scratch):
    write_planted(scratch / "known", 200, lambda _: 1000, 768)
    run = Run(scratch, scratch / "known")
    row("1 patch in 500, AUC", json.loads((run.folder / "results.json").read_text())["auc"], ">= 0.98")
    planted = write_planted(scratch / "new", 60, lambda _: 1000, 768, seed=1)
    imk("predict", run.folder, scratch / "new", "-o", scratch / "out.csv", "--explain", scratch / "why")
    found = []
    for line in read_table(scratch / "out.csv"):
        best = max(read_table(scratch / "why" / line["explanation"]), key=lambda own: float(own["share"]))
        found += [int(best["index"]) in planted[line["path"]]] if line["path"].startswith("1/") else []
    row("  new sets whose strongest patch is a planted one", statistics.mean(found), ">= 0.9")


def row_chunks(scratch):
    """TRIDENT writes a chunk for each row of its features and of its coordinates."""
    import h5py
    import numpy as np

    random = np.random.default_rng(0)
    for number in range(12):
        values = random.standard_normal((40_000, 1024), "f4") + number % 2
        for name in ("contiguous", "chunked"):
            (scratch / name / str(number % 2)).mkdir(parents=True, exist_ok=True)
            with h5py.File(scratch / name / f"{number % 2}/{number}.h5", "w") as file:
                for key, array in (("features", values), ("coords", values[:, :2].astype("i8"))):
                    file.create_dataset(key, data=array, chunks=(1, array.shape[1]) if name == "chunked" else None)

    def seconds(name, turn):
        return imk("extract", scratch / name, "-o", scratch / f"{name}-{turn}", ranks=1, threads=2)[0]

    ratios = [seconds("chunked", turn) / seconds("contiguous", turn) for turn in range(3)]
    median_row("a chunk for each row over contiguous sets, extraction", ratios, "<= 1.3")


def large_sets(scratch):
    runs = []
    for name, patches in (("few", 2_000), ("many", 20_000)):
        write_planted(scratch / name, 32, lambda _: patches, 1536)
        runs.append(Run(scratch, scratch / name))
    detail = f"{runs[1].seconds:.0f} s against {runs[0].seconds:.0f} s"
    row("ten times the patches, time", runs[1].seconds / runs[0].seconds, "<= 11", detail)
    stored, given = (sum(file.stat().st_size for file in own.glob("*/*")) for own in (runs[1].folder, scratch / "many"))
    row("  the run folder over the features", stored / given, "<= 0.1")

    write_planted(scratch / "huge", 16, lambda number: 200_000 if number == 1 else 500, 1536)
    one, two = (Run(scratch, scratch / "huge", "--memory", "1G", ranks=1, threads=threads) for threads in (1, 2))
    row("a set of 200,000 x 1,536 under --memory 1G, GB", two.memory / GB, "<= 1", f"{two.seconds:.0f} s")
    row("  selection on two threads", one.stages["select"]["seconds"] / two.stages["select"]["seconds"], ">= 1.3")
