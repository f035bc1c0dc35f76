"""Images of more than 8 bits or 3 bands, and every ordinary TIFF."""

import json
import shutil

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from tools import QUICK, SMALL, extract, images_of, imk, outputs, refusal, results, rows, scores, stamps


def pixels_of(image, mode="RGB"):
    return np.asarray(Image.open(image).convert(mode))


def converted(corpus, folder, convert, mode="L", **options):
    """The corpus as TIFF files of `convert(pixels from 0 to 1, the image's number)`."""
    for number, image in enumerate(images_of(corpus)):
        path = folder / image.parent.name / f"{image.stem}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        values = convert(pixels_of(image, mode) / 255, number)
        tifffile.imwrite(path, values, **{"photometric": "minisblack", "planarconfig": "contig", **options})
    return folder


def stored_range(run):
    return json.loads((run / "scale.json").read_text())["range"]


def same_jets(found, name, expected):
    assert found[name]["status"] == "ok", found[name]
    assert found[name]["jets"][:10] == pytest.approx(found[expected]["jets"][:10], abs=2e-3), name


def test_every_layout_of_a_tiff_gives_the_same_descriptors(corpus, tmp_path):
    rgb, gray = (pixels_of(images_of(corpus)[0], mode)[:61, :75] for mode in ("RGB", "L"))
    folder, expected = tmp_path / "files", {}
    folder.mkdir()
    Image.fromarray(rgb).save(folder / "rgb.png")
    Image.fromarray(gray).save(folder / "gray.png")

    def add(like, values, photometric, **options):
        name = f"{len(expected)}.tif"
        if options.get("planarconfig") == "separate":
            values = np.moveaxis(values, -1, 0)
        tifffile.imwrite(folder / name, values, photometric=photometric, **options)
        expected[name] = like

    layouts = [{}, dict(rowsperstrip=7, compression="zlib"), dict(tile=(32, 48)), dict(byteorder=">", bigtiff=True)]
    for layout in layouts:
        for dtype in ("u1", "u2", "u4", "u8", "i2", "i4", "i8", "f2", "f4", "f8"):
            add("gray.png", gray.astype(dtype), "minisblack", **layout)
            for planar in ("contig", "separate"):
                add("rgb.png", rgb.astype(dtype), "rgb", planarconfig=planar, **layout)
    for dtype, full in (("u1", 255), ("u2", 65535)):
        add("gray.png", full - gray.astype(dtype), "miniswhite")
        opaque = np.full(gray.shape, full, dtype)
        add("gray.png", np.dstack([gray, opaque]), "minisblack", extrasamples=["unassalpha"])
        add("rgb.png", np.dstack([rgb, opaque]), "rgb", extrasamples=["unassalpha"])
        add("rgb.png", np.dstack([rgb, 0 * gray + 255]).astype(dtype), "rgb", extrasamples=["unspecified"])
        add("rgb.png", np.dstack([full - rgb.astype(dtype), 0 * gray]), "separated")
    add("gray.png", 255 - gray, "palette", colormap=np.tile(257 * np.arange(255, -1, -1, dtype="u2"), (3, 1)))

    found = extract(sorted(folder.iterdir()), tmp_path, "--range", "0,255")
    for name, like in expected.items():
        same_jets(found, name, like)


def test_a_pnms_maxval_is_its_white(corpus, tmp_path):
    levels = pixels_of(images_of(corpus)[0], "L") // 17  # from 0 to 15
    header = "{} {} {} {}\n".format
    Image.fromarray(17 * levels).save(tmp_path / "plain.png")
    files = [tmp_path / "plain.png"]
    for maxval in (15, 255, 1020, 4095, 65535):
        values = levels.astype(int) * (maxval // 15)
        files += [tmp_path / f"binary{maxval}.pgm", tmp_path / f"text{maxval}.pgm"]
        binary = values.astype(">u2" if maxval > 255 else "u1").tobytes()
        files[-2].write_bytes(header("P5", *levels.shape[::-1], maxval).encode() + binary)
        files[-1].write_text(header("P2", *levels.shape[::-1], maxval) + " ".join(map(str, values.ravel())) + "\n")
    found = extract(files, tmp_path)
    for file in files:
        same_jets(found, file.name, "plain.png")


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_and_nothing_else(corpus, tmp_path, progressive):
    Image.open(images_of(corpus)[0]).save(tmp_path / "whole.jpg", progressive=progressive)
    whole = (tmp_path / "whole.jpg").read_bytes()
    cuts = {"no-marker.jpg": -2, "half-marker.jpg": -1, "cut.jpg": -40, "no-last-scan.jpg": whole.rindex(b"\xff\xda")}
    for name, end in cuts.items():
        (tmp_path / name).write_bytes(whole[:end])
    found = extract([tmp_path / name for name in ["whole.jpg", *cuts]], tmp_path)
    for name in ("no-marker.jpg", "half-marker.jpg"):
        assert np.array_equal(found[name]["jets"], found["whole.jpg"]["jets"])
    for name in ("cut.jpg", "no-last-scan.jpg"):
        assert "cut short" in found[name]["reason"]


def test_reasons_name_the_real_cause(corpus, tmp_path):
    gray = pixels_of(images_of(corpus)[0], "L")
    np.save(tmp_path / "array.npy", gray)
    tifffile.imwrite(tmp_path / "complex.tif", gray.astype("c8"))
    tifffile.imwrite(tmp_path / "bands.tif", np.dstack([gray] * 5), photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(tmp_path / "cut.tif", gray)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "cut.tif").read_bytes()[:-900])
    (tmp_path / "page.jpg").write_text("<!DOCTYPE html>")
    reasons = {"array.npy": "NumPy", "complex.tif": "complex", "bands.tif": "5 bands", "cut.tif": "cut short"}
    reasons["page.jpg"] = "web page"
    found = extract([*images_of(corpus)[:4], *(tmp_path / name for name in reasons)], tmp_path)
    for name, reason in reasons.items():
        assert reason in found[name]["reason"]
    assert "is a NumPy array" in refusal("run", tmp_path / "array.npy", "-o", tmp_path / "never")


def with_pixels(value, where):
    def spoil(values):
        values[where] = value
        return values

    return spoil


@pytest.mark.parametrize(
    "spoil, tags",
    [
        (with_pixels(60000, np.s_[5::17, 3::13]), []),
        (with_pixels(0, np.s_[5::17, 3::13]), []),
        (with_pixels(np.nan, np.s_[:20]), []),
        (with_pixels(np.inf, np.s_[:20]), []),
        (with_pixels(-9999, np.s_[:20]), []),
        (with_pixels(-3.4e38, np.s_[:20]), []),
        (with_pixels(65535, np.s_[:20]), []),
        (with_pixels(4321, np.s_[:20]), [(42113, "s", 0, "4321")]),
    ],
)
def test_hot_pixels_and_no_data_do_not_move_the_range(corpus, tmp_path, spoil, tags):
    def counts(values, _):
        return (3000 + 900 * np.tile(values, (2, 1))).astype("f4")

    converted(corpus, tmp_path / "clean", counts)
    converted(corpus, tmp_path / "spoilt", lambda *image: spoil(counts(*image)), extratags=tags)
    for name in ("clean", "spoilt"):
        imk("extract", tmp_path / name, "-o", tmp_path / f"{name}.run", *SMALL)
    assert stored_range(tmp_path / "spoilt.run") == pytest.approx(stored_range(tmp_path / "clean.run"), abs=10)
    assert 3000 <= stored_range(tmp_path / "clean.run")[0] < 3300 < 3600 < stored_range(tmp_path / "clean.run")[1]


def test_a_corpus_and_its_twin_of_16_bits_score_the_same(corpus, tmp_path):
    for name, factor in (("u1", 1), ("u2", 257)):
        converted(corpus, tmp_path / name, lambda x, _: (np.round(x * 255) // 3 * factor).astype(name), "RGB")
        imk("run", tmp_path / name, "-o", tmp_path / f"{name}.run", *QUICK, "--max-side", 50, "--folds", 2)
    narrow, wide = (
        sorted(
            bytes(h5py.File(path)["jets2/descriptors"][()].sum(1)) for path in tmp_path.glob(f"{name}.run/features/*")
        )
        for name in ("u1", "u2")
    )
    assert narrow == wide


def test_brightness_and_negative_values_tell_classes_apart_on_any_ranks(corpus, tmp_path):
    def decibels(values, number):
        return (2 * values - 10 * (1 + number // 24)).astype("f4")

    folder = converted(corpus, tmp_path / "corpus", decibels)
    for image in folder.glob("*/*"):  # which leaves brightness as the only difference between the classes
        offset = 10 * int(image.parent.name[-1])
        if offset:
            tifffile.imwrite(image, tifffile.imread(folder / "class-0" / image.name) - offset)
    for ranks in (1, 3):
        imk("run", folder, "-o", tmp_path / str(ranks), *QUICK, ranks=ranks)
    assert outputs(tmp_path / "1") == outputs(tmp_path / "3")
    assert stored_range(tmp_path / "1") == pytest.approx([-40, -8], abs=1) and results(tmp_path / "1")["accuracy"] > 0.9


def test_the_range_stays_with_the_run_and_its_model(corpus, tmp_path, run):
    folder = converted(corpus, tmp_path / "corpus", lambda values, _: (300 + 900 * values).astype("u2"))
    assert "black is" in imk("run", folder, "-o", run, *SMALL, "--no-report").stderr
    first, shards = stored_range(run), stamps(run / "features")
    brighter = converted(corpus, tmp_path / "brighter", lambda values, _: (40000 * values).astype("u2"))
    assert "far outside" not in imk("predict", run, folder, "-o", tmp_path / "out.csv").stderr
    assert "96 of 96 images lie far outside" in imk("predict", run, brighter, "-o", tmp_path / "out.csv").stderr
    with h5py.File(run / "model.h5") as model:
        assert f'range = "{first[0]:g},{first[1]:g}"' in model["options"].asstr()[0]

    shutil.copytree(brighter / "class-0", folder / "class-0/more")
    log = imk("run", folder, "-o", run, *QUICK).stderr
    assert "extracting 24 of 120" in log and "far from this run's range" in log
    assert stored_range(run) == first and shards.items() <= stamps(run / "features").items()
    assert "black is -5, and white 40000" in imk("run", folder, "-o", run, *QUICK, "--range", "-5,40000").stderr
    assert "greater white" in refusal("run", folder, "-o", run, "--range", "9,1")


def test_the_first_deep_images_of_a_run_get_a_range_and_spare_the_others(own_corpus, tmp_path, run):
    imk("run", own_corpus, "-o", run, *QUICK)
    deep = converted(own_corpus, tmp_path / "deep", lambda values, _: (300 + 900 * values).astype("u2"))
    shutil.copytree(deep / "class-0", own_corpus / "class-0/deep")
    assert "extracting 24 of 120" in imk("run", own_corpus, "-o", run, *QUICK).stderr
    imk("run", own_corpus, "-o", tmp_path / "fresh", *QUICK)
    assert outputs(run) == outputs(tmp_path / "fresh")


def test_bands_are_chosen_or_all_used_and_never_dropped_in_silence(corpus, tmp_path, run):
    def scene(values, _):
        bands = np.full((*values.shape[:2], 7), 900, "u2")
        bands[..., [5, 3, 4]] = 3000 * values
        return bands

    many = converted(corpus, tmp_path / "many", scene, "RGB")
    three = converted(corpus, tmp_path / "three", lambda values, _: (3000 * values).astype("u2"), "RGB")
    message = refusal("run", many, "-o", run, ranks=2)
    assert "7 bands" in message and "--bands" in message and "--features spectral" in message
    assert "--bands" in refusal("run", many, "-o", run, "--features", "spectral,jets")
    assert "later one" in refusal("run", many, "-o", run, "--bands", 8)
    assert "one band or three" in refusal("run", many, "-o", run, "--bands", "1,2")

    chosen, plain = (
        extract(sorted(folder.glob("class-0/*")), folder, *options)
        for folder, options in ((many, ["--bands", "6,4,5"]), (three, []))
    )
    assert all(np.array_equal(chosen[name]["jets"], plain[name]["jets"]) for name in plain)
    for folder in (many, three):
        shutil.rmtree(folder / "run")

    options = [*SMALL, "--features", "spectral", "--model-precision", 32]
    imk("run", many, "-o", run, *options)
    imk("run", many, "-o", tmp_path / "ranks", *options, ranks=3)
    assert scores(run) == scores(tmp_path / "ranks") and results(run)["accuracy"] > 0.5
    assert h5py.File(next(run.glob("features/*")))["spectral/descriptors"].shape[1] == 3 * 7
    assert json.loads(imk("plan", many, "--json", *options).stdout)["images"] == 96
    imk("predict", run, many / "class-1/00.tif", three / "class-1/00.tif", "-o", tmp_path / "out.csv")
    right, other = rows(tmp_path / "out.csv")
    assert right["predicted"] == "class-1" and "3 bands" in other["reason"]
    shutil.rmtree(many)
    imk("evaluate", run)
    assert scores(run) == scores(tmp_path / "ranks")


def test_blank_images_and_further_pages_are_warnings(corpus, reference, tmp_path, run):
    blank = converted(
        corpus, tmp_path / "blank", lambda values, number: np.full((2, 40, 40), number, "u1"), planarconfig=None
    )
    log = imk("run", blank, "-o", run, *QUICK).stderr
    assert "no points in 96 of 96" in log and "only the first page" in log
    assert "no points in 96 of 96" in imk("predict", reference, blank, "-o", tmp_path / "out.csv").stderr
