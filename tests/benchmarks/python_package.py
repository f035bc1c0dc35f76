"""The installed Python package beside the program and the peer. It runs in the package's own environment."""

import importlib
import sys
import tempfile
from pathlib import Path

from commands import CORPORA
from harness import MOBILENET, SHARED, Run, best_of, row
from harness import imk as program
from in_use import read_table

sys.path.insert(0, str(SHARED / "peers"))
numpy_imk = importlib.import_module("numpy_imk")  # before NumPy, since it pins the thread counts
MOBILENET_KEYWORDS = {flag[2:].replace("-", "_"): value for flag, value in zip(MOBILENET[::2], MOBILENET[1::2])}


def arrays(scratch):
    import imk
    import numpy as np
    from PIL import Image

    manifest = SHARED / "corpora/grocery.csv"
    run = Run(scratch, manifest, "--no-report")
    pixels = [np.asarray(Image.open(manifest.parent / line["path"])) for line in read_table(manifest)]
    ours = best_of(3, lambda: imk.load(run.folder, threads=2).predict(pixels))
    theirs = best_of(3, program, "predict", run.folder, manifest, "-o", scratch / "out.csv")
    row("imk.load on arrays over imk predict on files", theirs / ours, ">= 1", f"{ours:.2f} s against {theirs:.2f} s")


def calls(scratch):
    """Every call of the package, beside the command that does the same work."""
    import imk

    for size, manifest in CORPORA.items():
        for features, options in (("no network", {}), ("MobileNetV2", MOBILENET_KEYWORDS)):
            options = {**options, "multi_label": True} if manifest.stem == "scenes" else options
            paths = [manifest.parent / line["path"] for line in read_table(manifest)]
            folder = Path(tempfile.mkdtemp(dir=scratch))
            seconds = {"run": best_of(1, lambda: imk.run(manifest, folder, ranks=2, quiet=True, **options))}
            seconds["load"] = best_of(3, imk.load, folder)
            model = imk.load(folder, threads=2)
            for name in ("predict", "predict_proba", "decision_function", "familiarity"):
                seconds[f"{name}, one image"] = best_of(3, getattr(model, name), paths[:1])
            seconds["explain, one image"] = best_of(3, model.explain, paths[0])
            seconds["predict"] = best_of(1, model.predict, paths)
            if size == "small":
                labels = [line["label"] for line in read_table(manifest)]
                seconds["Classifier.fit"] = best_of(1, imk.Classifier(ranks=2, **options).fit, paths, labels)
            command = best_of(1, program, "predict", folder, manifest, "-o", folder / "out.csv")
            detail = "; ".join(f"{name} {1000 * value:.0f} ms" for name, value in seconds.items())
            row(f"predict over imk predict, {size} corpus, {features}", command / seconds["predict"], ">= 0.9", detail)


def kernel():
    import imk
    import numpy as np

    random = np.random.default_rng(0)
    for dimension in (8, 19):
        sets = [random.normal(size=(random.integers(20, 100), dimension)).astype("f4") for _ in range(5000)]
        fitted = imk.IntermediateMatchingKernel(centers=80, threads=1).fit(sets)
        selected = np.array([numpy_imk.select(points, fitted.centers_) for points in sets])
        ours, theirs = best_of(3, fitted.transform, sets), best_of(3, numpy_imk.im_gram, selected, 3.0, 1)
        detail = f"{ours:.2f} s with selection, against {theirs:.2f} s without"
        row(f"transform over im_gram, 5,000 sets, d = {dimension}", theirs / ours, ">= 4", detail)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="imk-benchmark-") as folder:
        arrays(Path(folder))
        calls(Path(folder))
    kernel()
