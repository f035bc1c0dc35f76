"""Images that are nearly the same stay in one fold, and are counted where a given split parts them."""

import collections
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps
from tools import QUICK, SMALL, imk, outputs, results, rows, shared, write_manifest

CHANGES = {
    "smaller": lambda image: ImageOps.scale(image, 0.6),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "reshot": lambda image: ImageEnhance.Brightness(image.crop((2, 1, image.width, image.height))).enhance(1.2),
    **{way.name: lambda image, way=way: image.transpose(way) for way in Image.Transpose},
}


def picture(seed):
    noise = np.random.default_rng(seed).integers(0, 256, (15, 20, 3), np.uint8)
    return Image.fromarray(noise).resize((128, 96), Image.Resampling.BICUBIC).filter(ImageFilter.GaussianBlur(1))


def save(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, quality=75)


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    """Of 40 pictures, each of the first 20 has a copy."""
    folder = tmp_path_factory.mktemp("copied")
    for seed in range(40):
        save(picture(seed), folder / f"class{seed % 2}/{seed}-own.jpg")
    for seed, (name, change) in enumerate(2 * list(CHANGES.items())):
        save(change(picture(seed)), folder / f"class{seed % 2}/{seed}-{name}.jpg")
    return folder


def by_picture(table, column):
    values = collections.defaultdict(set)
    for row in table:
        values[int(row["path"].split("/")[-1].split("-")[0])].add(row[column])
    return values


def test_every_kind_of_copy_shares_a_fold_on_any_ranks(copied, run, tmp_path):
    imk("run", copied, "-o", run, *QUICK)
    groups = by_picture(rows(run / "images.csv"), "copy_group")
    assert sorted(int(name) for seed in range(20) for name in groups[seed]) == list(range(1, 21))
    assert all(groups[seed] == {""} for seed in range(20, 40))
    assert all(len(folds) == 1 for folds in by_picture(rows(run / "predictions.csv"), "fold").values())
    assert [results(run)[name] for name in ("near_copies", "copy_groups", "groups", "leaked")] == [40, 20, 40, 0]
    imk("run", copied, "-o", tmp_path / "three", *QUICK, "--threads", 2, ranks=3)
    for name in ("images.csv", "results.json", "probabilities.csv"):
        assert (tmp_path / "three" / name).read_bytes() == (run / name).read_bytes()

    assert "extracting" not in imk("evaluate", run, "--near-copies", "ignore").stderr
    assert any(len(folds) > 1 for folds in by_picture(rows(run / "predictions.csv"), "fold").values())
    assert results(run)["near_copies"] is None


def test_a_later_command_finds_the_same_copies_without_a_search(copied, run):
    imk("run", copied, "-o", run, *QUICK, ranks=3)
    (stored,) = run.glob("fits/neighbors-*")
    listed, written = (run / "images.csv").read_bytes(), stored.stat().st_mtime_ns
    imk("evaluate", run, ranks=2)
    assert (run / "images.csv").read_bytes() == listed and stored.stat().st_mtime_ns == written
    stored.write_bytes(stored.read_bytes()[:-100])
    imk("evaluate", run)
    assert (run / "images.csv").read_bytes() == listed and stored.stat().st_mtime_ns > written


def test_near_copies_join_the_given_groups(copied, run, tmp_path):
    """Picture 0 is grouped with the copy of picture 2, and so with that picture."""
    tied = {"0-own.jpg", "2-reshot.jpg"}
    table = [(path, path.parent.name, "a" if path.name in tied else path.name) for path in sorted(copied.glob("*/*"))]
    imk("run", write_manifest(tmp_path / "c.csv", ["path", "label", "group"], table), "-o", run, *QUICK)
    folds = by_picture(rows(run / "predictions.csv"), "fold")
    assert len(folds[0] | folds[2]) == 1 and results(run)["groups"] == 39


def test_a_split_counts_what_leaked_and_its_test_images_have_no_say(copied, run, tmp_path):
    def is_test(path):
        return int(path.name.split("-")[0]) >= 34 or path.name in ("0-smaller.jpg", "3-FLIP_LEFT_RIGHT.jpg")

    table = [(path, path.parent.name, "test" if is_test(path) else "train") for path in sorted(copied.glob("*/*"))]
    done = imk("run", write_manifest(tmp_path / "c.csv", ["path", "label", "split"], table), "-o", run, *SMALL)
    clean = [row["label"] == row["predicted"] for row in rows(run / "predictions.csv") if "own" in row["path"]]
    assert results(run)["leaked"] == 2 and results(run)["accuracy_without_leaked"] == pytest.approx(np.mean(clean))
    assert "Leaked: 2 held-out images" in done.stdout and f"accuracy is {np.mean(clean):.3f}" in done.stdout
    nearest = rows(run / "figures/similarity.csv")
    assert nearest[0]["nearest training image"].endswith("to 1.0") and nearest[0]["held-out images"] == "2"
    assert (run / "report.html").read_text().count("copy group ") == 12

    fewer = [row for row in table if row[2] == "train" or "own" in row[0].name]
    imk("run", write_manifest(tmp_path / "d.csv", ["path", "label", "split"], fewer), "-o", tmp_path / "fewer", *SMALL)
    assert (tmp_path / "fewer/model.h5").read_bytes() == (run / "model.h5").read_bytes()


def test_a_long_burst_is_one_group_unless_it_is_most_of_its_class(run, tmp_path):
    random = np.random.default_rng(0)
    for seed in range(1000, 1500):
        save(picture(seed).resize((32, 24)), tmp_path / f"c/many/{seed}-own.jpg")
    for label, seed in (("many", 0), ("still", 1)):
        for frame in range(50):
            noisy = np.array(picture(seed)) + random.normal(0, 2, (96, 128, 3))
            save(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), tmp_path / f"c/{label}/{seed}-{frame}.jpg")
    done = imk("run", tmp_path / "c", "-o", run, *QUICK, ranks=2)
    folds = by_picture(rows(run / "predictions.csv"), "fold")
    assert len(folds[0]) == 1 and len(folds[1]) == 4
    assert results(run)["near_copies"] == 100 and results(run)["leaked"] == 50
    assert "most of a class are near-copies" in done.stderr


def test_flat_images_are_no_copies_and_too_few_pictures_lie_across_folds(run, tmp_path):
    for number in range(8):
        save(Image.new("RGB", (64, 64), (30 * number, 0, 200)), tmp_path / f"flat/{number % 2}/{number}.png")
        save(ImageOps.scale(picture(number % 2), 1 - number / 20), tmp_path / f"few/{number % 2}/{number}.png")
    imk("run", tmp_path / "flat", "-o", run, *QUICK)
    assert results(run)["near_copies"] == 0
    assert "flatters accuracy" in imk("run", tmp_path / "few", "-o", run, *QUICK).stderr
    assert results(run)["leaked"] == 8


def test_shards_without_signatures_keep_their_features(copied, run, tmp_path):
    imk("run", copied, "-o", run, *QUICK)
    old = shutil.copytree(run, tmp_path / "old")
    shards = sorted(old.glob("features/*"))
    for path in shards:
        with h5py.File(path, "r+") as shard:
            del shard["signature"]
            shard.attrs.modify("format_version", 2)
    before = [path.read_bytes() for path in shards]
    imk("evaluate", old, ranks=2)
    assert outputs(old) == outputs(run) and [path.read_bytes() for path in shards] == before
    assert "extracting" not in imk("evaluate", old).stderr


def test_candidates_count_unconfirmed_once_their_files_are_gone(copied, run, tmp_path):
    corpus = shutil.copytree(copied, tmp_path / "corpus")
    imk("run", corpus, "-o", run, *QUICK)
    before = outputs(run)
    shutil.rmtree(corpus)
    assert "unconfirmed" not in imk("evaluate", run).stderr and outputs(run) == before
    shutil.rmtree(run / "fits")
    assert "count unconfirmed" in imk("evaluate", run).stderr and outputs(run) == before


def page_of_a_form(seed):
    page = Image.new("L", (256, 256), 255)
    pen, random = ImageDraw.Draw(page), np.random.default_rng(seed)
    pen.rectangle((10, 10, 246, 60), fill=60)
    for top in range(80, 240, 32):
        pen.rectangle((10, top, 246, top + 26), outline=0)
        pen.text((20, top + 8), "".join(random.choice(list("abcdefgh 0123"), random.integers(10, 36))), fill=0)
    return page


def frame_of_a_fixed_camera(seed):
    frame = picture(seed=1000)
    frame.paste(picture(seed).resize((40, 40)), tuple(np.random.default_rng(seed).integers(0, 56, 2).tolist()))
    return frame


@pytest.mark.parametrize("look_alike", [page_of_a_form, frame_of_a_fixed_camera])
def test_look_alikes_are_no_copies_and_their_copies_are(run, tmp_path, look_alike):
    for seed in range(30):
        save(look_alike(seed), tmp_path / f"corpus/alike/{seed}-own.jpg")
        save(picture(100 + seed), tmp_path / f"corpus/other/{100 + seed}-own.jpg")
    save(CHANGES["smaller"](look_alike(0)), tmp_path / "corpus/alike/0-smaller.jpg")
    imk("extract", tmp_path / "corpus", "-o", run, *SMALL)
    copies = {row["path"] for row in rows(run / "images.csv") if row["copy_group"]}
    assert copies >= {"alike/0-own.jpg", "alike/0-smaller.jpg"}
    assert len(copies) <= 4  # two pages may have lines of the same lengths, whose letters a thumbnail does not show


def test_different_animals_on_different_days_do_not_leak(run):
    imk("run", shared("corpora/plankton.csv"), "-o", run, *QUICK)
    assert results(run)["leaked"] < 0.01 * len(rows(run / "predictions.csv"))


def test_the_exposures_of_a_tile_are_found_and_satellite_tiles_do_not_chain(tmp_path):
    tiles = rows(shared("corpora/tiles.csv"))
    for name in ("tiles", "eurosat"):
        table = [(row["path"], row["label"]) for row in rows(shared(f"corpora/{name}.csv"))]
        sheet = write_manifest(tmp_path / f"{name}.csv", ["path", "label"], table)
        imk("extract", sheet, "-o", tmp_path / name, "--image-root", shared("corpora"), "--features", "patches")
    found = collections.defaultdict(list)
    for given, row in zip(tiles, rows(tmp_path / "tiles/images.csv")):
        found[given["group"]].append(row["copy_group"] or row["path"])
    assert np.mean([len(set(groups)) == 1 for groups in found.values() if len(groups) == 6]) > 0.85
    sizes = collections.Counter(row["copy_group"] for row in rows(tmp_path / "eurosat/images.csv"))
    assert sizes.pop("") > 2970 and max(sizes.values(), default=0) <= 3
