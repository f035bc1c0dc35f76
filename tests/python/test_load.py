"""imk.load gives the program's answers."""

import multiprocessing
import pickle
import shutil
import signal
import sys
import tarfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import imk
import numpy as np
import pytest
import tifffile
import tools
from networks import NORMALIZATION, write_network
from PIL import Image
from releases import RELEASES
from tools import SMALL, blob_sets, call, rows, write_manifest, write_sets


@pytest.fixture(scope="module")
def model(reference):
    return imk.load(reference / "model.h5")


def programs_answers(model, files, folder):
    sheet = write_manifest(folder / "files.csv", ["path"], [[file] for file in files])
    tools.imk("predict", model, sheet, "-o", folder / "out.csv")
    return rows(folder / "out.csv")


def column(table, name):
    return pytest.approx([float(row[name]) for row in table], abs=1e-6)


def test_images_of_another_kind_are_named(model, pixels):
    with pytest.warns(UserWarning, match="2 of images are gray"):
        model.predict(pixels[:2, ..., :1].repeat(3, axis=-1))


def test_paths_pillow_images_and_arrays_give_the_programs_answers(model, reference, paths, pixels, tmp_path):
    table = programs_answers(reference, paths, tmp_path)
    for images in (paths, np.array(list(map(str, paths))), list(map(Image.open, paths)), pixels):
        assert list(model.predict(images)) == [row["predicted"] for row in table]
        assert model.decision_function(images).max(axis=1) == column(table, "score")
    assert model.predict_proba(iter(pixels)).max(axis=1) == column(table, "probability")
    assert model.familiarity(pixels) == column(table, "familiarity")
    assert model.predict([]).shape == (0,) and model.predict_proba([]).shape == (0, 4)


def test_layout_and_depth_do_not_matter(model, pixels):
    image = pixels[0]
    forms = [
        np.asfortranarray(image),
        image[::-1, ::-1, ::-1].copy()[::-1, ::-1, ::-1],
        image.repeat(2, axis=1)[:, ::2],
        np.dstack([image, np.full(image.shape[:2], 255, "u1")]),
        Image.fromarray(image).convert("RGBA"),
        (257 * image.astype("u2")).astype(">u2"),
        image.tolist(),
        image / 255,
    ]
    assert model.decision_function(forms) == pytest.approx(model.decision_function([image] * len(forms)), abs=1e-3)


def test_pillow_images_of_any_mode_are_read_as_their_files_are(model, paths, tmp_path):
    image, turned = Image.open(paths[0]), Image.Exif()
    turned[0x0112] = 6
    for mode in ("1", "L", "LA", "P"):
        image.convert(mode).save(tmp_path / f"{mode}.png")
    image.save(tmp_path / "turned.jpg", exif=turned)
    Image.fromarray(np.asarray(image)[..., 0].astype("u2") * 200).save(tmp_path / "deep.png")
    image.convert("F").save(tmp_path / "floats.tif")
    files = sorted(tmp_path.iterdir())
    assert model.decision_function(map(Image.open, files)) == pytest.approx(model.decision_function(files), abs=1e-6)


def test_bands_and_the_models_range(pixels, labels, tmp_path, run):
    deep = np.concatenate([pixels, pixels[..., :2] // 2], axis=-1).astype("u2") * 30 + 500
    files = [tmp_path / f"{number}.tif" for number in range(len(deep))]
    for file, image in zip(files, deep):
        tifffile.imwrite(file, image, photometric="minisblack", planarconfig="contig")
    sheet = write_manifest(tmp_path / "all.csv", ["path", "label"], zip(files, labels))
    tools.imk("run", sheet, "-o", run, *SMALL, "--features", "spectral,jets", "--bands", "4,3,2", "--folds", 2)
    model = imk.load(run)
    assert model.decision_function(deep).max(axis=1) == column(programs_answers(run, files, tmp_path), "score")
    with pytest.warns(UserWarning) as caught:
        model.predict(deep[:2] * 100.0)
    assert "outside the model's range" in str(caught[0].message) and "no points" in str(caught[-1].message)
    with pytest.raises(ValueError, match=r"images\[0\]: it has 3 bands"):
        model.predict(pixels[:1])


def test_a_model_of_descriptors_takes_sets(tmp_path, run):
    sets, labels = blob_sets(90)
    tools.imk("run", write_sets(tmp_path / "sets.h5", sets, labels), "-o", run, *SMALL)
    tools.imk("predict", run, tmp_path / "sets.h5", "-o", tmp_path / "out.csv")
    assert imk.load(run).decision_function(sets).max(axis=1) == column(rows(tmp_path / "out.csv"), "score")
    with pytest.raises(ValueError, match=r"images\[0\].*\(descriptors, 4\)"):
        imk.load(run).predict([np.ones((3, 5))])


def test_a_released_model_loads(tmp_path):
    with tarfile.open(RELEASES / "a87548b.tar.xz") as tar:
        tar.extractall(tmp_path)
    model, table = imk.load(tmp_path / "one-vs-rest"), rows(tmp_path / "one-vs-rest.csv")
    files = sorted(tmp_path.glob("corpus/*/*.jpg"))
    assert list(model.predict(files)) == [row["predicted"] for row in table]
    assert model.explain(files[0]).shares.shape[1] == 3
    with pytest.raises(ValueError, match="too old"):
        model.familiarity(files)


def test_an_explanation_adds_up_for_every_class(model, paths):
    why = model.explain(paths[5])
    assert why.points.shape == (len(why.shares), 2) and 0 < why.points.min() and why.points.max() < 1
    total = why.shares.sum(axis=0) + why.pooled + why.bias
    assert total == pytest.approx(model.decision_function(paths[5:6])[0], abs=1e-3)


BESIDE_OTHERS = """
import sys
{imports}
model, file, scratch = sys.argv[1:]
with h5py.File(scratch, "w") as other:
    print(imk.load(model).decision_function([cv2.imread(file)[..., ::-1]]).max())
    other["still works"] = cv2.resize(cv2.imread(file), (8, 8))
"""


def test_a_network_runs_beside_other_builds_of_its_libraries(corpus, paths, tmp_path, run):
    network = ["--network", write_network(tmp_path / "net.onnx"), *NORMALIZATION, "--features", "network"]
    tools.imk("run", corpus, "-o", run, *SMALL, "--folds", 2, *network)
    for imports in ("import cv2, h5py, onnx, sklearn.svm, imk", "import imk; imk.load; import cv2, h5py"):
        printed = call([sys.executable, "-c", BESIDE_OTHERS.format(imports=imports), run, paths[0], tmp_path / "x.h5"])
        assert [float(printed.stdout)] == column(programs_answers(run, paths[:1], tmp_path), "score")


def test_threads_processes_and_pickles_share_a_model(model, reference, pixels):
    expected, parts = model.decision_function(pixels), np.split(pixels, 4)
    assert (pickle.loads(pickle.dumps(imk.load(reference, threads=3))).decision_function(pixels) == expected).all()
    for pool in (ThreadPoolExecutor(4), ProcessPoolExecutor(2, multiprocessing.get_context("fork"))):
        with pool:
            assert (np.vstack(list(pool.map(model.decision_function, parts, timeout=300))) == expected).all()


def test_the_lock_is_released_and_ctrl_c_is_answered(model, pixels):
    """The other thread could not interrupt the native call if that held the lock."""
    working, large = threading.Event(), pixels[0].repeat(8, axis=0).repeat(8, axis=1)

    def images():
        yield from [large] * 500
        working.set()

    def interrupt():
        working.wait()
        time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        model.predict(images())


@pytest.mark.parametrize(
    "images, error, words",
    [
        (None, TypeError, "images must be a sequence"),
        ("a.jpg", TypeError, "in a list"),
        (np.zeros((9, 9, 3)), ValueError, "one color image"),
        (np.zeros((9, 9)), ValueError, r"images\[0\] has the shape \(9,\)"),
        ([np.zeros((0, 9))], ValueError, r"images\[0\]"),
        ([np.zeros((3, 20, 20))], ValueError, "bands come last"),
        ([np.zeros((9, 9, 600))], ValueError, "bands come last"),
        ([np.zeros((9, 9, 2))], ValueError, r"images\[0\]: it has 2 bands"),
        ([np.zeros((9, 9)), np.full((9, 9), np.nan)], ValueError, r"images\[1\] holds NaN"),
        ([np.full((9, 9), 1e300)], ValueError, "too large"),
        ([np.zeros((9, 9), complex)], TypeError, r"images\[0\] must hold real numbers"),
        ([None], TypeError, r"images\[0\]"),
        ([[[1, 2], [3]]], ValueError, r"images\[0\]"),
        ([__file__], ValueError, r"images\[0\], .*test_load.py"),
        (["/"], ValueError, r"images\[0\]"),
        (["gone.jpg"], FileNotFoundError, r"images\[0\].*gone.jpg"),
    ],
)
def test_bad_images_are_named(model, images, error, words):
    with pytest.raises(error, match=words):
        model.predict(images)


def test_bad_models_are_named(reference, pixels):
    for path, error in [(3, TypeError), ("gone.h5", FileNotFoundError), (reference / "index.h5", ValueError)]:
        with pytest.raises(error, match="path|.h5"):
            imk.load(path)
    with pytest.raises(ValueError, match="^threads"):
        imk.load(reference, threads=-2).predict(pixels)


def test_a_pickle_stays_the_model_that_it_was(reference, corpus, pixels, run):
    loaded = imk.load(shutil.copytree(reference, run))
    expected, early = loaded.decision_function(pixels), pickle.dumps(loaded)
    tools.imk("train", run, "--centers", 4)
    for stored in (early, pickle.dumps(loaded)):
        assert (pickle.loads(stored).decision_function(pixels) == expected).all()
    assert (imk.load(run).decision_function(pixels) != expected).any()


def test_transparent_pillow_images_are_seen_as_their_files(model, pixels, tmp_path):
    opacity = np.broadcast_to(np.linspace(0, 255, pixels.shape[2]).astype("u1"), pixels.shape[1:3])
    image = Image.fromarray(np.dstack([pixels[0], opacity]))
    image.save(tmp_path / "clear.png")
    of_image, of_file, opaque = model.decision_function([image, tmp_path / "clear.png", pixels[0]])
    assert (of_image == of_file).all() and (of_image != opaque).all()
