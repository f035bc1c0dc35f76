"""Image files as they come."""

import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from tools import QUICK, extract, images_of, imk, refusal, results, rows, shared


def test_the_same_pixels_give_the_same_descriptors_in_any_file(corpus, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    picture = Image.open(images_of(corpus)[0]).quantize(200)
    rgb, turned = picture.convert("RGB"), Image.Exif()
    turned[0x0112] = 6
    picture.save(folder / "palette.png")
    rgb.convert("RGBA").save(folder / "alpha.png")
    for name in ("plain.png", "a.bmp", "a.ppm", "a.tif", "a.webp"):
        rgb.save(folder / name, lossless=True)
    for name in ("turned.tif", "turned.webp"):
        rgb.rotate(90, expand=True).save(folder / name, lossless=True, exif=turned)
    deep = np.asarray(rgb)[..., ::-1].astype("u2")
    for name in ("deep.png", "deep.tif", "deep.ppm"):
        cv2.imwrite(str(folder / name), deep * 257)
    shutil.copy(folder / "plain.png", folder / "misnamed.jpg")
    exact = sorted(folder.iterdir())
    rgb.convert("CMYK").save(folder / "cmyk.jpg", quality=100)
    rgb.rotate(90, expand=True).save(folder / "turned.jpg", quality=100, subsampling=0, exif=turned)
    found = extract(sorted(folder.iterdir()), tmp_path)
    for file in exact:
        assert np.array_equal(found[file.name]["jets"], found["plain.png"]["jets"]), file.name
    for name in ("cmyk.jpg", "turned.jpg"):
        assert found[name]["jets"][0] == pytest.approx(found["plain.png"]["jets"][0], abs=0.01), name


def test_extreme_sizes_and_unusable_files(corpus, tmp_path):
    photo = images_of(corpus)[0]
    Image.new("L", (1, 1), 9).save(tmp_path / "dot.png")
    Image.open(photo).resize((8000, 6300)).save(tmp_path / "huge.jpg")
    Image.open(photo).save(tmp_path / "a.gif")
    (tmp_path / "cut.jpg").write_bytes(photo.read_bytes()[:1500])
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "headless.png").write_bytes((tmp_path / "dot.png").read_bytes()[:30])
    # Headers alone, so that these can only be refused before they are decoded.
    (tmp_path / "vast.pgm").write_bytes(b"P5\n# comment\n30000 30000\n255\n")
    (tmp_path / "vast.png").write_bytes(
        (tmp_path / "dot.png").read_bytes()[:16] + (30000).to_bytes(4, "big") * 2 + b"\x08\x00"
    )
    reasons = {
        "a.gif": "unsupported",
        "cut.jpg": "cut short",
        "empty.jpg": "empty",
        "headless.png": "cut short",
        "missing.jpg": "missing",
        "vast.pgm": "--max-pixels",
        "vast.png": "--max-pixels",
    }
    found = extract([tmp_path / name for name in ["dot.png", "huge.jpg", *reasons]], tmp_path)
    assert (found["dot.png"]["status"], found["dot.png"]["points"], found["huge.jpg"]["status"]) == (
        "no-points",
        "1",
        "ok",
    )
    for name, reason in reasons.items():
        assert found[name]["status"] == "skipped" and reason in found[name]["reason"]


def test_the_warnings_of_libpng_stay_off_the_terminal(corpus, reference, tmp_path):
    Image.open(images_of(corpus)[0]).save(tmp_path / "a.png", icc_profile=b"no profile at all")
    done = imk("predict", reference, tmp_path / "a.png", "-o", tmp_path / "p.csv")
    assert "libpng" not in done.stderr and rows(tmp_path / "p.csv")[0]["predicted"]


def test_a_run_goes_on_past_a_few_bad_images_and_stops_at_many(own_corpus, run):
    for i in range(7):
        (own_corpus / f"class-0/bad{i}.jpg").write_bytes(b"\xff\xd8 no image %d" % i)
        if i == 3:
            imk("run", own_corpus, "-o", run, *QUICK)
            assert (results(run)["images"], results(run)["skipped"]) == (96, 4)
    assert "7 of 103" in refusal("run", own_corpus, "-o", run, *QUICK)
    assert sum(row["status"] == "skipped" for row in rows(run / "images.csv")) == 7
    imk("run", own_corpus, "-o", run, *QUICK, "--max-skipped", "10%")


def test_public_sample_files(tmp_path):
    files = [file for file in sorted(shared("image-formats").glob("*/*")) if file.parent.name != "licences"]
    found = extract(files, tmp_path)
    skipped = {name for name, row in found.items() if row["status"] == "skipped"}
    assert skipped == {name for name in found if name.startswith("half")} | {"hopper.avif", "hopper.gif"}
    for a, b in [
        ("tiff_strip_planar_16bit_RGB.tiff", "tiff_16bit_RGB.tiff"),
        ("g4_orientation_6.tif", "g4_orientation_1.tif"),
        ("hopper_bigtiff.tif", "hopper.tif"),
    ]:
        assert found[a]["jets"][:, :6].mean(0) == pytest.approx(found[b]["jets"][:, :6].mean(0), abs=0.01), a
    for name in ("rgb_float32.tif", "rgb_12bit_range_in_16.tif"):  # each on the scale of a corpus of its own
        pair = [shared("image-formats/derived") / file for file in (name, "png_named_as.jpg")]
        (tmp_path / name).mkdir()
        deep, plain = extract(pair, tmp_path / name).values()
        assert deep["jets"][:, :6].mean(0) == pytest.approx(plain["jets"][:, :6].mean(0), abs=0.01), name
