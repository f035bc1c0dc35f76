"""One file a set, and the patches that mattered."""

import base64
import io
import json
import re
import shutil
import signal
import sys
import tarfile

import h5py
import numpy as np
import pytest
from interruptions import traced
from PIL import Image
from slides import coordinates_of, planted_sets, write_folders, write_slide
from tools import IMK, ROOT, call, images_of, imk, outputs, refusal, results, rows, scores, stamps, write_manifest

FEW = ["--folds", 2, "--centers", 8]
A_USER_OF_THE_TUTORIAL = """
import pathlib
torch.manual_seed(0)
network = torch.nn.Sequential(torch.nn.Conv2d(3, 12, 4, stride=4), torch.nn.Tanh(), torch.nn.Flatten())
pathlib.Path("features").mkdir()
sheet = "case_id,slide_id,label\\n"
for number in range(32):
    label = ("normal", "tumor")[number // 2 % 2]
    patches = torch.rand(36, 3, 8, 8)
    patches[:4, 0] *= 1 + 3 * (label == "tumor")
    places = 256 * torch.cartesian_prod(torch.arange(6), torch.arange(6))
    write_slide(f"features/{number}.h5", network, zip(patches.split(16), places.split(16)))
    sheet += f"patient {number // 2},{number}.svs,{label}\\n"
    pathlib.Path("it's pickled", label).mkdir(parents=True, exist_ok=True)
    torch.save(network(patches).bfloat16(), f"it's pickled/{label}/{number}.pt")
pathlib.Path("slides.csv").write_text(sheet)
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cohort")
    sets, labels, _ = planted_sets(80)
    imk("run", write_folders(folder / "slides", sets, labels, ".h5"), "-o", folder / "run", "--folds", 2)
    return folder


@pytest.fixture
def small(tmp_path):
    return write_folders(tmp_path / "sets", *planted_sets(24, patches=30, rare=5)[:2])


def test_a_patch_in_500_is_found_and_shown(cohort, tmp_path):
    assert results(cohort / "run")["auc"] >= 0.98 and results(cohort / "run")["baseline"]["auc"] < 0.8
    sets, labels, planted = planted_sets(10, seed=1)
    new = write_folders(tmp_path / "new", sets, labels, ".h5")
    imk("predict", cohort / "run", new, "-o", tmp_path / "out.csv", "--explain", tmp_path / "why", ranks=2)
    for row in rows(tmp_path / "out.csv"):
        number, table = int(row["path"][-6:-3]), rows((tmp_path / "why" / row["explanation"]).with_suffix(".csv"))
        assert row["predicted"] == labels[number] and {own["source"] for own in table} == {row["path"]}
        total = sum(float(own["share"]) for own in table) + float(row["pooled_share"]) + float(row["bias"])
        assert total == pytest.approx(float(row["score"]), abs=1e-3)
        if labels[number] == "tumor":
            best = max(table, key=lambda own: float(own["share"]))
            assert int(best["index"]) == planted[number][0]
            assert [int(best["x"]), int(best["y"])] == list(coordinates_of(500)[planted[number][0]])
            picture = np.asarray(Image.open(tmp_path / "why" / row["explanation"]), int)
            across = np.unravel_index((picture[..., 0] - picture[..., 2]).argmax(), picture.shape[:2])[1]
            assert across / picture.shape[1] == pytest.approx((planted[number][0] % 25 + 0.5) / 25, abs=0.04)


def test_the_report_draws_and_names_the_patch(cohort):
    examples = json.loads((cohort / "run/details.json").read_text())["examples"]
    (tumor,) = [example for example in examples if example["label"] == "tumor"]
    evidence = tumor["evidence"][0]
    assert evidence["strongest"][0]["index"] == planted_sets(80)[2][int(tumor["path"][-6:-3])][0]
    assert Image.open(io.BytesIO(base64.b64decode(evidence["jpeg"]))).size == (200, 200)
    assert f"row {evidence['strongest'][0]['index']} at " in (cohort / "run/report.html").read_text()


def test_the_mean_is_shared_out_among_the_patches(tmp_path, run):
    random = np.random.default_rng(0)
    sets = [random.normal(size=(200, 12)) + 0.3 * (number % 2) * np.eye(12)[0] for number in range(60)]
    imk("run", write_folders(tmp_path / "sets", sets, "ab" * 30), "-o", run, *FEW, "--no-report")
    assert results(run)["folds"][0]["weights"]["imported:mean"] > 0.3
    imk("predict", run, tmp_path / "sets/b/001.npy", "-o", tmp_path / "out.csv", "--explain", tmp_path / "why")
    table = rows(tmp_path / "why" / rows(tmp_path / "out.csv")[0]["explanation"])
    assert len(table) == 200 and table[0]["x"] == "" and not list((tmp_path / "why").glob("*.png"))
    ranks = np.argsort(np.argsort([float(row["share"]) for row in table]))
    assert np.corrcoef(ranks, sets[1][:, 0])[0, 1] > 0.4


def test_every_form_of_a_set_is_the_same_set(tmp_path, run):
    values = np.random.default_rng(0).integers(-99, 99, size=(30, 7))
    forms = [values.astype(kind) for kind in ("f2", "f4", "f8", ">f4", ">f2", "i1", "i2", "i8")]
    forms += [np.asfortranarray(values), values[None]]
    files = [write_slide(tmp_path / f"{n}{end}", own) for n, own in enumerate(forms) for end in (".npy", ".h5")]
    files.append(write_slide(tmp_path / "stamp.HDF5", values.astype("f2"), "feats", compression="gzip", chunks=(1, 7)))
    other = write_slide(tmp_path / "other.npy", values[::-1])
    sheet = write_manifest(tmp_path / "all.csv", ["path", "label"], [(other, "b"), *((file, "a") for file in files)])
    imk("extract", sheet, "-o", run, "--folds", 2)
    with h5py.File(run / "index.h5") as index:
        assert len(set(index["content"][1:])) == 1 and index["content"][0] != index["content"][1]


@pytest.mark.parametrize("dtype", ["<f4", "<f2", ">f4", "<f8"])
def test_a_chunk_for_each_row_gives_the_same_set(small, tmp_path, run, dtype):
    for path in small.glob("*/*"):
        values = np.load(path).astype(dtype)
        chunked = tmp_path / "chunked" / path.relative_to(small).with_suffix(".h5")
        write_slide(chunked, values, chunks=(1, values.shape[1]), maxshape=(None, values.shape[1]))
    imk("run", small, "-o", tmp_path / "plain", *FEW, "--no-model", "--no-report")
    imk("run", tmp_path / "chunked", "-o", run, *FEW, "--no-model", "--no-report", "--threads", 2)
    assert scores(run) == scores(tmp_path / "plain")


def test_the_same_bytes_on_any_ranks_from_archives_and_after_a_kill(tmp_path, run):
    sets, labels, _ = planted_sets(24, patches=30, rare=5)
    sets[1] = planted_sets(2, patches=9000, rare=5)[0][1]  # which is selected in pieces
    folder = write_folders(tmp_path / "npy", sets, labels)
    unbroken = traced("run", folder, "-o", run, *FEW, "--threads", 1)
    eager = ["run", folder, "-o", tmp_path / "killed", *FEW, "--threads", 1, "--checkpoint-seconds", 0]
    count = 1 + [kind for kind, _ in unbroken].index("shard")
    assert traced(*eager, stop=(count, signal.SIGKILL)) + traced(*eager) == unbroken
    imk("run", folder, "-o", tmp_path / "ranks", *FEW, "--threads", 2, ranks=3, env={"IMK_TEST_NODE_SIZE": "2"})
    for other in (tmp_path / "killed", tmp_path / "ranks"):
        assert outputs(other) == outputs(run) and (other / "model.h5").read_bytes() == (run / "model.h5").read_bytes()
    hdf5 = write_folders(tmp_path / "h5", sets, labels, ".h5")
    for source, mode in ((folder, "w"), (hdf5, "w"), (folder, "w:gz")):
        with tarfile.open(tmp_path / "all.tar", mode) as tar:
            tar.add(source, "sets")
        shutil.rmtree(tmp_path / "tar", ignore_errors=True)
        imk("run", tmp_path / "all.tar", "-o", tmp_path / "tar", *FEW, "--threads", 2, "--no-model")
        assert scores(tmp_path / "tar") == scores(run)


@pytest.mark.parametrize(
    "words",
    ["run --solver nystrom --landmarks 6", "run --solver distributed --set-components all",
     "sweep --kernel im,matching"],
)
def test_sets_work_with_the_other_solvers_and_kernels(small, tmp_path, run, words):
    name, *options = words.split()
    imk(name, small, "-o", run, *FEW, *options)
    imk("predict", run, small, "-o", tmp_path / "out.csv", "--explain", tmp_path / "why")
    for row in rows(tmp_path / "out.csv"):
        total = sum(float(row[part]) for part in ("points_share", "pooled_share", "bias"))
        assert row["path"].startswith(row["predicted"]) and total == pytest.approx(float(row["score"]), abs=1e-3)


@pytest.mark.parametrize(
    "header, ending", [("slide_id,case_id", ""), ("slide_id,case_id", ".svs"), ("FILENAME,PATIENT", ".h5")]
)
def test_the_sheets_of_pathology_tools_work_as_they_are(tmp_path, run, header, ending):
    sets, labels, _ = planted_sets(24, patches=30, rare=5)
    names = [f"TCGA-{number:02}-DX1.9f{number}c" for number in range(24)]
    for name, values in zip(names, sets):
        write_slide(tmp_path / f"clam/h5_files/{name}.h5", values)
        write_slide(tmp_path / f"clam/pt_files/{name}.npy", values).rename(tmp_path / f"clam/pt_files/{name}.pt")
    table = [(name + ending, f"patient {number % 8}", labels[number]) for number, name in enumerate(names)]
    sheet = write_manifest(tmp_path / "sheet.csv", [*header.split(","), "label"], table)
    for corpus in ([tmp_path / "clam", "--labels", sheet], [sheet, "--image-root", tmp_path / "clam/h5_files"]):
        shutil.rmtree(run, ignore_errors=True)
        assert "24 images in 2 classes, stratified 4-fold by group" in imk("extract", *corpus, "-o", run).stderr


def spoil(path, how):
    values = np.load(path)
    if how == "coordinates":
        path.unlink()
        with h5py.File(write_slide(path.with_suffix(".h5"), values), "a") as file:
            del file["coords"]
            file["coords"] = coordinates_of(29)
    elif how in ("patches", "unwritten"):
        path.unlink()
        with h5py.File(path.with_suffix(".h5"), "w") as file:
            file.create_dataset("coords" if how == "patches" else "features", shape=values.shape, dtype="f4")
    elif how in ("cut", "twice"):
        path.write_bytes(path.read_bytes()[:-9] if how == "cut" else 2 * path.read_bytes())
    else:
        values[17, 3] = np.nan if how == "NaN" else 0
        changed = {"width": values[:, 1:], "empty": values[:0], "objects": {"features": values}, "grid": [values] * 2}
        np.save(path, changed.get(how, values))


@pytest.mark.parametrize(
    "how, cause",
    [
        ("width", "width is 39"),
        ("NaN", "NaN or infinity in row 17"),
        ("empty", "is empty"),
        ("coordinates", "/coords is 29 x 2, and /features has 30 rows"),
        ("objects", "Python objects"),
        ("grid", "(2, 30, 40)"),
        ("cut", "cut short"),
        ("twice", "several are saved"),
        ("patches", "no /features or /feats, only: coords"),
        ("unwritten", "never filled"),
    ],
)
def test_a_bad_set_is_named_with_its_cause(small, cohort, tmp_path, run, how, cause):
    spoil(small / "tumor/007.npy", how)
    message = refusal("run", small, "-o", run)
    assert "tumor/007." in message and cause in message
    imk("predict", cohort / "run", small, "-o", tmp_path / "out.csv")
    (skipped,) = [row for row in rows(tmp_path / "out.csv") if row["status"] == "skipped"]
    assert "tumor/007." in skipped["path"] and cause in skipped["reason"]


def test_sets_and_images_do_not_mix_but_arrays_may_lie_beside_images(small, corpus, tmp_path, run):
    shutil.copy(images_of(corpus)[0], small / "tumor/photo.jpg")
    assert re.search(r"mixes sets \(normal/000.npy.* images \(tumor/photo.jpg\)", refusal("run", small, "-o", run))
    assert "24 images" in imk("extract", small, "-o", small / "run", "--exclude", "*.jpg").stderr
    assert "extracting" not in imk("extract", small, "-o", small / "run").stderr  # its own files are no sets

    photos = shutil.copytree(corpus, tmp_path / "photos")
    for image in images_of(photos):
        np.save(image.with_suffix(".npy"), np.zeros(3))
    shutil.copy(small / "run/index.h5", photos / "weights.h5")
    assert "96 inputs" in imk("run", photos, "-o", run, "--check").stderr
    assert "holds images" in refusal("run", photos, "-o", run, "--preset", "sets")


def test_wide_sets_are_not_copied_and_added_ones_leave_the_shards(tmp_path, run):
    sets, labels, _ = planted_sets(26, patches=100, width=1024, rare=5)
    folder = write_folders(tmp_path / "sets", sets[:24], labels)
    (folder / "backup.zip").touch()
    imk("extract", folder, "-o", run, *FEW, "--limit", 8)
    assert "extracting 24 of 24" in imk("extract", folder, "-o", run, "--limit", "all").stderr  # in a better basis
    imk("train", run)
    shards = stamps(run / "features")
    assert sum(file.stat().st_size for file in run.glob("features/*")) < 0.12 * np.vstack(sets).nbytes
    assert json.loads(imk("plan", folder, "--json").stdout)["fits"]

    write_folders(folder, sets, labels)
    assert "extracting 2 of 26" in imk("extract", folder, "-o", run).stderr
    assert shards.items() <= stamps(run / "features").items()
    imk("extract", folder, "-o", tmp_path / "anew", *FEW)
    imk("train", tmp_path / "anew", "--from", run / "model.h5")
    with h5py.File(run / "model.h5") as earlier, h5py.File(tmp_path / "anew/model.h5") as updated:
        assert np.array_equal(earlier["bases/0/axes"], updated["bases/0/axes"])
    assert "Accuracy 1.0" in imk("predict", tmp_path / "anew", folder, "-o", tmp_path / "out.csv").stdout


def test_test_sets_have_no_say_in_the_basis(small, tmp_path, run):
    files = sorted(small.glob("*/*.npy"))

    def model_with(sides, folder):
        table = [(file, file.parent.name, side) for file, side in zip(files, sides)]
        imk("extract", write_manifest(tmp_path / "all.csv", ["path", "label", "split"], table), "-o", folder, *FEW)
        imk("train", folder)
        return (folder / "model.h5").read_bytes()

    model_with(["test"] + ["train"] * 23, run)
    sides = ["test", "train", "train"] * 8
    after_more_were_held_out = model_with(sides, run)
    np.save(files[3], 50 * np.load(files[3]))
    assert model_with(sides, tmp_path / "fresh") == after_more_were_held_out


def test_the_tutorial_runs_and_so_does_the_line_for_pickles(tmp_path):
    page = (ROOT / "docs/sets.md").read_text()
    (writer,) = re.findall(r"```python\n(.*?)```", page, re.S)
    (tmp_path / "write.py").write_text(writer + A_USER_OF_THE_TUTORIAL)
    call([sys.executable, "write.py"], cwd=tmp_path)
    program = f"imk() {{ {IMK} \"$@\"; }}\n"
    commands = re.findall(r"```sh\n(.*?)```", page, re.S)[0].replace("mpirun -n 8 ", "")
    assert "AUC" in call(["bash", "-ec", program + commands], cwd=tmp_path).stdout
    assert results(tmp_path / "run")["images"] == 16 and results(tmp_path / "run")["auc"] > 0.9
    assert len(list((tmp_path / "why").glob("*.png"))) == 16

    write_slide(tmp_path / "it's pickled/normal/0.npy", np.ones((3, 48)))  # as if one had been converted
    line = refusal("run", tmp_path / "it's pickled", "-o", tmp_path / "other").partition("beside each: ")[2]
    call(["bash", "-ec", line.replace("python3", sys.executable)])
    assert "32 inputs" in imk("run", tmp_path / "it's pickled", "-o", tmp_path / "other", "--check").stderr
