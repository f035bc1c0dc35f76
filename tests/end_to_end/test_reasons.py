"""What a model says besides a label: evidence, similar images, doubts about labels, and unknown images."""

import h5py
import numpy as np
import pytest
from networks import NORMALIZATION, write_network
from PIL import Image
from tools import QUICK, SMALL, blob_sets, images_of, imk, refusal, rows, tar_bytes, write_manifest, write_sets


def predicted(model, images, folder, *options, **job):
    imk("predict", model, images, "-o", folder / "out.csv", *options, **job)
    return rows(folder / "out.csv")


def points_of(row, folder):
    return rows((folder / "why" / row["explanation"]).with_suffix(".csv"))


def strongest_place(row, folder):
    point = max(points_of(row, folder), key=lambda point: float(point["share"]))
    return float(point["x"]), float(point["y"])


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--preset paper",
        "--preset accurate",
        "--kernel matching",
        "--centers-from discriminative",
        "--solver distributed --balance",
        "--solver nystrom --landmarks 30",
        "--raw-kernel --local-kernel polynomial --model-precision 32",
        "--features network --network",
        "--solver nystrom --landmarks 5 --features network --network",
    ],
)
def test_the_shares_add_up_to_the_decision_value(corpus, tmp_path, run, options):
    network = [write_network(tmp_path / "net.onnx", ("map", "vector")), *NORMALIZATION] if "network" in options else []
    imk("run", corpus, "-o", run, *SMALL, "--folds", 2, *options.split(), *network)
    table = predicted(run, corpus / "class-2", tmp_path, "--explain", tmp_path / "why", "--nearest", 1)
    assert sorted(row["explanation"] for row in table) == sorted(path.name for path in tmp_path.glob("why/*.png"))
    for row in table:
        points, pooled, bias = (float(row[name]) for name in ("points_share", "pooled_share", "bias"))
        assert points + pooled + bias == pytest.approx(float(row["score"]), abs=2e-3)
        assert points + pooled != 0 and (network or pooled == 0)
        assert sum(float(point["share"]) for point in points_of(row, tmp_path)) == pytest.approx(points, abs=1e-3)
    assert bool(network) == any(float(row["pooled_share"]) != 0 for row in table)


def write_objects(folder, count, seed):
    """A patch of stripes or of checks on a random part of the same clutter. Returns each one's place, in fractions."""
    side, size, random, boxes = 128, 40, np.random.default_rng(seed), {}
    y, x = np.mgrid[:size, :size] // 5
    for name, pattern in {"checks": (x + y) % 2, "dots": (x % 2) * (y % 2)}.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            pixels = np.kron(random.integers(70, 190, (side // 16, side // 16, 3)), np.ones((16, 16, 1)))
            top, left = random.integers(4, side - size - 4, 2)
            pixels[top:, left:][:size, :size] = 40 + 170 * pattern[..., None]
            Image.fromarray(pixels.astype("u1")).save(folder / name / f"{name}{number}.png")
            boxes[f"{name}{number}"] = np.array([top, top + size, left, left + size]) / side
    return boxes


def test_the_evidence_lies_on_the_object(tmp_path, run):
    write_objects(tmp_path / "old", 30, seed=1)
    boxes = write_objects(tmp_path / "new", 6, seed=2)
    imk("run", tmp_path / "old", "-o", run, "--centers", 32, "--position-weight", 0, "--folds", 2, "--no-report")
    inside = []
    for row in predicted(run, tmp_path / "new", tmp_path, "--explain", tmp_path / "why"):
        picture = np.asarray(Image.open(tmp_path / "why" / row["explanation"])).astype(int)
        side = picture.shape[1]
        orange = picture[:side, :, 0] - picture[:side, :, 2]
        strong = orange > orange.max() / 2
        top, bottom, left, right = (side * boxes[row["explanation"].split("-")[0]]).astype(int)
        inside.append(strong[top:bottom, left:right].sum() / strong.sum())
    assert len(inside) == 12 and np.mean(inside) > 0.8 and min(inside) > 0.5  # on a tenth of the area


def test_the_table_is_in_the_upright_pixels_of_a_large_turned_photo(corpus, reference, tmp_path):
    upright = Image.open(images_of(corpus)[0]).resize((2400, 1600))
    turned = Image.Exif()
    turned[0x0112] = 6
    (tmp_path / "new").mkdir()
    upright.save(tmp_path / "new/a.png")
    upright.rotate(90, expand=True).save(tmp_path / "new/b.jpg", exif=turned, quality=95)
    for row in predicted(reference, tmp_path / "new", tmp_path, "--explain", tmp_path / "why"):
        points = points_of(row, tmp_path)
        assert list(points[0]) == ["source", "index", "x", "y", "share"] and points[0]["source"] == row["path"]
        x, y = (np.array([float(point[name]) for point in points]) for name in "xy")
        assert 0 < x.min() and 1600 < x.max() < 2400 and 0 < y.min() and 1000 < y.max() < 1600


def write_blocks(folder, count, seed):
    """One of a gray image's 4 x 4 blocks has its class's color. Returns the middle of that block."""
    random, middles = np.random.default_rng(seed), {}
    for name, color in {"red": (230, 60, 60), "blue": (60, 60, 230)}.items():
        (folder / name).mkdir(parents=True)
        for number in range(count):
            blocks = random.integers(150, 200, (4, 4, 1)) + random.integers(-4, 4, (4, 4, 3))
            down, across = random.integers(4, size=2)
            blocks[down, across] = color
            pixels = np.kron(blocks, np.ones((8, 8, 1)))
            Image.fromarray(pixels.astype("u1")).save(folder / name / f"{name}{number}.png")
            middles[f"{name}{number}"] = (8 * across + 4, 8 * down + 4)
    return middles


@pytest.mark.parametrize("solver", ["gathered", "nystrom"])
def test_a_kernel_on_the_mean_of_cells_points_at_the_cell_that_moved_it(tmp_path, run, solver):
    write_blocks(tmp_path / "old", 20, seed=1)
    middles = write_blocks(tmp_path / "new", 4, seed=2)
    network = ["--features", "network", "--network", write_network(tmp_path / "net.onnx", ("patches",)), *NORMALIZATION]
    blind_cells = ["--max-points", 16, "--centers", 1, "--neighbors", 1, "--position-weight", 100]
    imk("run", tmp_path / "old", "-o", run, *network, *blind_cells, "--folds", 2, "--no-report", "--solver", solver)
    with h5py.File(run / "model.h5") as model:
        assert list(model["types"]) == [b"network:patches:mean"]
    for row in predicted(run, tmp_path / "new", tmp_path, "--explain", tmp_path / "why"):
        assert strongest_place(row, tmp_path) == middles[row["explanation"].split("-")[0]]
        assert float(row["points_share"]) > float(row["score"]) / 3


def test_a_model_without_places_says_so(corpus, tmp_path, run):
    network = ["--features", "network", "--network", write_network(tmp_path / "net.onnx", ("vector",)), *NORMALIZATION]
    imk("run", corpus, "-o", run, *network, "--folds", 2)
    assert "no kernel in use has places to draw" in (run / "report.html").read_text()
    (row,) = predicted(run, images_of(corpus)[0], tmp_path, "--explain", tmp_path / "why")
    assert points_of(row, tmp_path) == [] and float(row["points_share"]) == 0


def test_extras_are_the_same_on_any_ranks_and_from_a_tar(corpus, reference, tmp_path):
    tar = tmp_path / "images.tar.gz"
    images = images_of(corpus)[::4]
    tar.write_bytes(tar_bytes([(f"{image.parent.name}/{image.name}", image.read_bytes()) for image in images], "w:gz"))
    sheet = write_manifest(tmp_path / "images.csv", ["path"], [[image] for image in images])
    seen = []
    for number, (source, ranks) in enumerate([(sheet, 0), (tar, 3)]):
        why = tmp_path / f"why{number}"
        table = predicted(reference, source, tmp_path, "--explain", why, "--nearest", 2, "--reject", 0.1, ranks=ranks)
        seen.append([{**row, "path": "", "explanation": (why / row["explanation"]).read_bytes()} for row in table])
    assert seen[0] == seen[1] and len(seen[0]) == len(images)


def test_a_support_image_is_its_own_nearest(corpus, reference, tmp_path):
    table = predicted(reference, corpus, tmp_path, "--nearest", 3)
    support = {row[f"nearest_{place}"] for row in table for place in (1, 2, 3)}
    assert len(support) > 20 and support <= {row["path"] for row in table}
    for row in table:
        similarities = [float(row[f"similarity_{place}"]) for place in (1, 2, 3)]
        assert similarities == sorted(similarities, reverse=True) and similarities[1] < 0.99
        if row["path"] in support:
            assert row["nearest_1"] == row["path"] and similarities[0] == pytest.approx(1, abs=1e-3)


def test_wrong_labels_are_the_first_suspects(tmp_path, run):
    sets, labels = blob_sets(600, spread=0.5)
    changed = np.arange(7, 600, 40)
    labels[changed] = (labels[changed] + 1) % 3
    imk("run", write_sets(tmp_path / "sets.h5", sets, labels), "-o", run, *QUICK)
    suspects, paths = rows(run / "suspects.csv"), [row["path"] for row in rows(run / "predictions.csv")]
    assert list(suspects[0]) == ["path", "label", "predicted", "label_probability"] and len(suspects) == 600
    probabilities = [float(row["label_probability"]) for row in suspects]
    assert probabilities == sorted(probabilities)
    assert len({row["path"] for row in suspects[:20]} & {paths[i] for i in changed}) >= 13  # of 15


@pytest.mark.parametrize("solver", ["gathered", "distributed", "nystrom"])
def test_reject_drops_its_share_of_known_images_and_most_strangers(tmp_path, run, solver):
    sets, labels = blob_sets(6000, classes=12, dimension=8, spread=0.6)
    known, strange = np.flatnonzero(labels < 8), np.flatnonzero(labels >= 8)

    def written(name, chosen):
        return write_sets(tmp_path / name, [sets[i] for i in chosen], labels[chosen])

    imk("run", written("old.h5", known[:1600]), "-o", run, *SMALL, "--folds", 2, "--no-report", "--solver", solver)
    table = predicted(run, written("known.h5", known[1600:]), tmp_path, "--reject", 0.1)
    for row in table:
        assert (row["status"] == "unknown") == (row["predicted"] == "") == (float(row["familiarity"]) < 0.1)
    assert 0.06 < np.mean([row["status"] == "unknown" for row in table]) < 0.13
    table = predicted(run, written("strange.h5", strange), tmp_path, "--reject", 0.1)
    assert np.mean([row["status"] == "unknown" for row in table]) > 0.6


def test_unusable_extras_are_refused(corpus, reference, tmp_path):
    arguments = ["predict", reference, corpus, "-o", tmp_path / "out.csv"]
    assert "--reject" in refusal(*arguments, "--reject", 5)
    assert "--reject" in refusal(*arguments, "--reject", "nan")
    assert "--nearest" in refusal(*arguments, "--nearest", 10**6)
    assert "is a file" in refusal(*arguments, "--explain", reference / "config.toml")
    assert not (tmp_path / "out.csv").exists()
