"""Features see what a viewer shows, and every band that a file has."""

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from tools import extract, images_of, imk, write_manifest


@pytest.fixture
def pictures(corpus):
    return [np.asarray(Image.open(path)) for path in images_of(corpus)[:4]]


def same_jets(found, first, second):
    return np.array_equal(found[first]["jets"], found[second]["jets"])


@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
def test_clear_pixels_are_mid_gray(pictures, tmp_path, suffix):
    opaque = np.zeros(pictures[0].shape[:2], bool)
    opaque[12:50, 15:65] = True
    Image.fromarray(np.where(opaque[..., None], pictures[0], np.uint8(128))).save(tmp_path / "shown.png")
    for name, beneath in (("kept", pictures[0]), ("other", pictures[1])):
        colors = np.where(opaque[..., None], pictures[0], beneath)
        cut_out = Image.fromarray(np.dstack([colors, opaque * np.uint8(255)]))
        cut_out.save(tmp_path / f"{name}.{suffix}", lossless=True, exact=True)
    files = sorted(tmp_path.iterdir())
    found = extract(files, tmp_path)
    assert same_jets(found, "shown.png", f"kept.{suffix}") and same_jets(found, "shown.png", f"other.{suffix}")


@pytest.mark.parametrize(
    "axis, options",
    [
        (2, {"photometric": "rgb", "extrasamples": ["unassalpha"]}),
        (0, {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}}),
        (0, {"imagej": True, "metadata": {"axes": "CYX"}}),
        (0, {"photometric": "minisblack", "metadata": None}),
    ],
)
def test_bands_reach_alpha_and_pages(pictures, tmp_path, axis, options):
    planes = [picture[..., 1] for picture in pictures]
    tifffile.imwrite(tmp_path / "all.tif", np.stack(planes, axis), **options)
    for name, order in (("plain.tif", planes), ("turned.tif", planes[::-1])):
        tifffile.imwrite(tmp_path / name, np.stack(order, 2), photometric="minisblack", planarconfig="contig")
    found = extract(sorted(tmp_path.iterdir()), tmp_path, "--bands", "4,2,1")
    assert same_jets(found, "all.tif", "plain.tif") and not same_jets(found, "all.tif", "turned.tif")


def test_missing_tiles_have_no_say_in_the_range(pictures, run, tmp_path):
    for number, picture in enumerate(pictures):
        heights = picture[:64, :64, 1].astype("f4") + 5000
        tiles = [None, heights[:32, 32:], heights[32:, :32], heights[32:, 32:]]
        tifffile.imwrite(tmp_path / f"{number}.tif", iter(tiles), shape=(64, 64), dtype="f4", tile=(32, 32))
    sheet = write_manifest(tmp_path / "c.csv", ["path", "label"], [(f"{i}.tif", i % 2) for i in range(4)])
    assert "black is 50" in imk("extract", sheet, "-o", run, "--folds", 2).stderr


def test_a_few_deep_images_among_many_share_one_scale(pictures, run, tmp_path):
    random = np.random.default_rng(0)
    for number in range(1500):
        Image.fromarray(random.integers(0, 255, (2, 2), "u1")).save(tmp_path / f"{number}.png")
    dim, bright = (pictures[0][..., 1].astype("u2") * gain for gain in (1, 16))
    for name, pixels in (("dim", dim), ("bright", bright)):
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    table = [(path, number % 2) for number, path in enumerate(sorted(tmp_path.iterdir()))]
    sheet = write_manifest(tmp_path / "c.csv", ["path", "label"], table)
    log = imk("extract", sheet, "-o", run, "--max-points", 4, ranks=2).stderr
    with h5py.File(run / "index.h5") as index:
        assert index["deep"][()].sum() == 2
    assert float(log.partition("and white ")[2].split()[0]) > 8 * dim.max()
