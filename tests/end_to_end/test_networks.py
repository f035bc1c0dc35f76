"""Networks as local features."""

import json
import platform
import shutil
import signal
import tarfile

import h5py
import numpy as np
import onnx
import pytest
from interruptions import traced
from networks import CHANNELS, GRID, LARGE_WEIGHTS, NORMALIZATION, SIDE, cells_of, write_network
from PIL import Image
from tools import (
    IMK,
    SMALL,
    blob_sets,
    call,
    images_of,
    imk,
    outputs,
    refusal,
    results,
    rows,
    scores,
    shared,
    stamps,
    write_manifest,
    write_sets,
)


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path / "networks/tiny.onnx", ["map", "tokens", "vector"])


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    """Four images of the networks' own size, and the pixels of the first."""
    folder = tmp_path_factory.mktemp("noise")
    blocks = np.random.default_rng(1).integers(256, size=(4, GRID, GRID, 3), dtype="u1")
    images = blocks.repeat(SIDE // GRID, 1).repeat(SIDE // GRID, 2)
    for number, pixels in enumerate(images):
        (folder / "ab"[number // 2]).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(folder / "ab"[number // 2] / f"{number}.png")
    return folder, images[0]


def first_image(corpus, run, network, *options):
    """Its descriptors and their positions, by feature type."""
    imk("extract", corpus, "-o", run, "--folds", 2, "--features", "network", "--network", network, *options)
    with h5py.File(run / "index.h5") as index:
        content = index["content"][0]
    for path in run.glob("features/*"):
        with h5py.File(path) as shard:
            for slot in np.flatnonzero(shard["content"][()] == content):
                found = {}
                for name in (name for name in shard if name.startswith("network:")):
                    own = slice(*shard[name]["offsets"][slot : slot + 2])
                    step = shard.attrs[f"{name}_quantum"] or 1
                    positions = shard[name]["grid"][()] if "grid" in shard[name] else shard[name]["positions"][own]
                    found[name] = shard[name]["descriptors"][own].astype("f4") * step, positions
                return found


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def rooted(vectors):
    return unit(np.sign(vectors) * np.sqrt(abs(vectors)))


def test_descriptors_are_the_networks_cells_and_pooled_vectors(noise, network, run):
    folder, pixels = noise
    cells = cells_of(pixels)
    expected = {
        "network:map": rooted(cells),
        "network:map:mean": rooted(cells.mean(0, keepdims=True)),
        "network:tokens": unit(cells),
        "network:tokens:mean": unit(cells.mean(0, keepdims=True)),
        "network:tokens:class": unit(cells.max(0, keepdims=True)),
        "network:vector": unit(cells.min(0, keepdims=True)),
    }
    found = first_image(folder, run, network, *NORMALIZATION)
    assert found.keys() == expected.keys()
    for name, descriptors in expected.items():
        assert found[name][0] == pytest.approx(descriptors, abs=0.005), name
    middles = (np.arange(GRID) + 0.5) / GRID - 0.5
    for name in ("network:map", "network:tokens"):
        assert found[name][1] == pytest.approx(np.array([(x, y) for y in middles for x in middles]))
    with h5py.File(next(run.glob("features/*"))) as shard:
        assert shard["network:map/descriptors"].dtype == "i1"


@pytest.mark.parametrize(
    "form, options",
    [
        (dict(shape=("batch", 3, SIDE, SIDE)), NORMALIZATION),
        (dict(shape=(1, SIDE, SIDE, 3), outputs=["map_last"]), NORMALIZATION),
        (dict(outputs=["map_last"]), NORMALIZATION),
        (dict(half=True), NORMALIZATION),
        (dict(beside=True), NORMALIZATION),
        (dict(outputs=["winner", "volume", "map"]), NORMALIZATION),
        (dict(outputs=["vector", "/layer.1/Out"]), [*NORMALIZATION, "--network-outputs", " /layer.1/Out"]),
        (dict(outputs=["vector", "map"], metadata={"imk.outputs": "map", "imk.mean": "0.5", "imk.std": "0.25"}), []),
        (dict(metadata={"imk.mean": "0.1,0.2,0.3", "imk.std": "0.1,0.2,0.3"}), NORMALIZATION),
    ],
)
def test_every_form_of_a_network_gives_the_same_cells(noise, tmp_path, run, form, options):
    folder, pixels = noise
    found = first_image(folder, run, write_network(tmp_path / "tiny.onnx", **form), *options)
    assert len(found) == 2
    assert found[min(found)][0] == pytest.approx(rooted(cells_of(pixels)), abs=0.01)


def test_free_sizes_become_224_and_max_points_thins_the_cells(noise, tmp_path):
    network = write_network(tmp_path / "free.onnx", shape=("batch", "channels", "height", "width"))
    for most, count in ((1000, 28 * 28), (50, 50)):
        cells, positions = first_image(noise[0], tmp_path / str(most), network, "--max-points", most)["network:map"]
        assert cells.shape == (count, CHANNELS) and np.ptp(positions, axis=0).min() > 0.9


@pytest.mark.parametrize("beside", [False, True])
def test_a_network_runs_only_as_far_as_its_outputs_in_use_need(noise, tmp_path, run, beside):
    network = write_network(tmp_path / "net.onnx", ["map_by_branch", "fails_if_bright"], beside=beside)
    found = first_image(noise[0], run, network, *NORMALIZATION, "--network-outputs", "map_by_branch")
    assert np.allclose(found["network:map_by_branch"][0], rooted(cells_of(noise[1])), atol=0.01)


def test_a_guessed_normalization_is_a_warning(corpus, network, run):
    arguments = ["extract", corpus, "-o", run, "--network", network]
    assert "ImageNet" in imk(*arguments).stderr
    log = imk(*arguments, *NORMALIZATION).stderr
    assert "ImageNet" not in log and "tokens is 4x4 cells of 6 and a class token" in log


def test_the_same_bytes_on_any_ranks_from_a_tar_and_after_a_kill(corpus, network, tmp_path, run):
    options = [*SMALL, "--folds", 2, "--preset", "network", "--network", network, *NORMALIZATION]
    unbroken = traced("run", corpus, "-o", run, *options, "--threads", 1)
    assert results(run)["accuracy"] > 0.6 and len(results(run)["folds"][0]["weights"]) == 9

    count = 1 + [kind for kind, _ in unbroken].index("kernel weights")
    eager = ["run", corpus, "-o", tmp_path / "killed", *options, "--threads", 1, "--checkpoint-seconds", 0]
    assert traced(*eager, stop=(count, signal.SIGKILL)) + traced(*eager) == unbroken
    imk("run", corpus, "-o", tmp_path / "ranks", *options, "--threads", 2, ranks=3, env={"IMK_TEST_NODE_SIZE": "2"})
    for other in (tmp_path / "killed", tmp_path / "ranks"):
        assert outputs(other) == outputs(run)
        assert (other / "model.h5").read_bytes() == (run / "model.h5").read_bytes()

    with tarfile.open(tmp_path / "all.tar", "w") as tar:
        tar.add(corpus, "images")
    imk("run", tmp_path / "all.tar", "-o", tmp_path / "tar", *options, ranks=2)
    assert scores(tmp_path / "tar") == scores(run)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--solver distributed",
        "--solver nystrom --landmarks 5",
        "--kernel matching",
        "--centers-from one-vs-rest",
        "--also-discriminative network --position-weight 1:discriminative=0",
        "--also-discriminative network --solver nystrom --landmarks 5",
    ],
)
def test_the_model_holds_the_network(corpus, tmp_path, run, options):
    network = write_network(tmp_path / "networks/tiny.onnx", ["map", "tokens"], beside=True)
    table = [(image, image.parent.name, "train" if i % 3 else "test") for i, image in enumerate(images_of(corpus))]
    sheet = write_manifest(tmp_path / "all.csv", ["path", "label", "split"], table)
    chosen = ["--features", "network", "--network", network, *NORMALIZATION, "--model-precision", 32, *options.split()]
    imk("run", sheet, "-o", run, *SMALL, *chosen)
    shutil.rmtree(network.parent)
    assert str(tmp_path).encode() not in (run / "model.h5").read_bytes()
    imk("predict", run / "model.h5", sheet, "-o", tmp_path / "out.csv", ranks=2)
    ours = {row["path"]: (row["predicted"], row["score"]) for row in rows(tmp_path / "out.csv")}
    assert all(ours[row["path"]] == (row["predicted"], row["score"]) for row in rows(run / "predictions.csv"))


def test_a_network_without_weight_is_left_out_of_the_model(corpus, tmp_path, run):
    network = write_network(tmp_path / "blank.onnx", ["blank"])
    imk("run", corpus, "-o", run, *SMALL, "--network", network, *NORMALIZATION, "--folds", 2, "--fixed-weight", 0)
    idle = {f"network:blank{part}": 0 for part in ("", ":mean", ":discriminative")}
    assert results(run)["folds"][0]["weights"] == {**idle, "opponent-jets": 1}
    with h5py.File(run / "model.h5") as model:
        assert "network" not in model and list(model["types"]) == [b"opponent-jets"]
        assert model["parts/0/support/count"][0] == model["parts/0/vocabularies/count"][0] == 1
    assert "Accuracy 1.0" in imk("predict", run / "model.h5", corpus, "-o", tmp_path / "out.csv").stdout


def test_the_networks_bytes_name_its_results_and_its_path_does_not(corpus, network, tmp_path, run):
    imk("run", corpus, "-o", run, *SMALL, "--folds", 2, "--network", network, "--no-report")
    before = stamps(run, "*/*.h5")
    moved = network.rename(tmp_path / "moved.onnx")
    assert "tiny.onnx: the file is missing" in refusal("evaluate", run)
    imk("evaluate", run, "--network", moved)
    assert stamps(run, "*/*.h5") == before and (run / "model.h5").exists()
    write_network(moved, ["map"])
    assert "extracting 96" in imk("evaluate", run).stderr
    assert "model.h5" in (run / "earlier-outputs.json").read_text()


def test_nan_skips_that_image_with_the_reason(own_corpus, tmp_path, run):
    Image.new("RGB", (40, 40)).save(own_corpus / "class-0/black.png")
    network = write_network(tmp_path / "nan.onnx", ["nan_if_black"])
    imk("run", own_corpus, "-o", run, *SMALL, "--features", "jets,network", "--network", network, *NORMALIZATION)
    assert (results(run)["images"], results(run)["skipped"]) == (96, 1)
    imk("run", own_corpus, "-o", run, *SMALL, "--features", "network", "--network", network, *NORMALIZATION)
    imk("predict", run / "model.h5", own_corpus, "-o", tmp_path / "out.csv")
    for table in (run / "images.csv", tmp_path / "out.csv"):
        (skipped,) = [row for row in rows(table) if row["status"] == "skipped"]
        assert skipped["path"].endswith("black.png") and "'nan_if_black' holds NaN" in skipped["reason"]


@pytest.mark.parametrize(
    "form, options, cause",
    [
        (dict(), ["--network-outputs", "Map"], "no output 'Map'"),
        (dict(outputs=["map", "volume"]), ["--network-outputs", "volume"], "is 1x6x2x2x4"),
        (dict(outputs=["map", "winner"]), ["--network-outputs", "winner"], "not floats"),
        (dict(outputs=["volume"]), [], "none of its outputs"),
        (dict(shape=(8, 3, SIDE, SIDE)), [], "one image"),
        (dict(inputs=2), [], "one image"),
        (dict(outputs=["map", "fixed"], shape=(1, 3, "height", "width")), [], "fails on an image"),
    ],
)
def test_an_unusable_network_is_refused_with_its_inputs_and_outputs(corpus, tmp_path, run, form, options, cause):
    network = write_network(tmp_path / "tiny.onnx", **form)
    message = refusal("run", corpus, "-o", run, "--network", network, *options)
    assert f"{network}: " in message and cause in message
    assert "Its inputs: image (" in message and f"Its outputs: {form.get('outputs', ['map'])[0]} (" in message
    assert not run.exists()


def test_files_and_options_that_are_no_network_are_refused(corpus, network, tmp_path, run):
    (tmp_path / "page.onnx").write_text("<html>Not found</html>")
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "cut.onnx").write_bytes(network.read_bytes()[:300])
    write_network(tmp_path / "alone.onnx", beside=True).with_suffix(".onnx.data").unlink()
    write_network(tmp_path / "odd.onnx", metadata={"imk.std": "wide"})
    for options, expected in [
        *((["--network", tmp_path / f"{name}.onnx"], "not an ONNX network") for name in ("page", "empty", "cut")),
        (["--network", tmp_path / "alone.onnx"], "alone.onnx.data: the file is missing"),
        (["--network", tmp_path / "odd.onnx"], "imk.std = 'wide'"),
        (["--network", tmp_path], "not a regular file"),
        (["--preset", "network"], "get-network.sh"),
        (["--preset", "accurate", "--network", network], "would be ignored"),
        (["--network", network, "--network-std", "0"], "positive"),
        (["--network", network, "--network-mean", "0.5,0.5"], "one or three"),
    ]:
        assert expected in refusal("run", corpus, "-o", run, *options)
        assert not run.exists()
    assert "needs images" in refusal(
        "run", write_sets(tmp_path / "s.h5", *blob_sets(9)), "-o", run, "--network", network
    )
    assert "no output" in refusal("run", corpus, "-o", run, "--network", network, "--network-outputs", "x", ranks=2)


def test_the_plan_counts_the_network(corpus):
    network = shared("networks/mobilenet_v2.onnx")
    plain, ours = (
        json.loads(imk("plan", corpus, "--json", *options).stdout)
        for options in (["--features", "opponent-jets"], ["--network", network, "--network-outputs", "map7"])
    )
    for field in ("memory_bytes", "disk_bytes"):
        assert ours[field] > plain[field] + network.stat().st_size


def test_a_real_network_learns_photographs(run):
    network = ["--network", shared("networks/mobilenet_v2.onnx"), "--network-outputs", "map14,map7"]
    normalization = ["--network-mean", 0.5, "--network-std", 0.5]
    imk("run", shared("corpora/flowers.csv"), "-o", run, *network, *normalization, "--no-model", ranks=2)
    assert results(run)["accuracy"] >= 0.89


@pytest.mark.parametrize(
    "form, options, cause",
    [
        (dict(outputs=["noisy"]), NORMALIZATION, "'noisy' differs when it is given the same image twice"),
        (dict(), ["--network-mean", 127.5, "--network-std", 127.5], "as in --network-mean 0.5,0.5,0.5"),
        (dict(metadata={"imk.mean": "0.5", "imk.std": "58.4"}), [], "meant for bytes"),
        (dict(outputs=["product_without_zero"]), NORMALIZATION, "can saturate"),
    ],
)
def test_a_network_that_cannot_be_right_is_refused(corpus, tmp_path, run, form, options, cause):
    network = write_network(tmp_path / "tiny.onnx", **form)
    assert cause in refusal("run", corpus, "-o", run, "--network", network, *options, ranks=2)


def test_weights_are_never_read_from_the_current_folder(corpus, tmp_path, run):
    model = onnx.load(str(write_network(tmp_path / "net.onnx", ["map_by_branch"])))
    hidden = onnx.numpy_helper.from_array(np.zeros(1, "f4"), "hidden")
    onnx.external_data_helper.set_external_data(hidden, "secret")
    hidden.ClearField("raw_data")
    model.graph.node[-1].attribute[0].g.initializer.append(hidden)
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    (tmp_path / "secret").write_bytes(bytes(4))
    assert "current folder" in refusal("run", corpus, "-o", run, "--network", "net.onnx", cwd=tmp_path)


def test_a_stated_grid_tells_registers_from_cells(noise, tmp_path, run):
    """Its 17 tokens look like a class token and 4 x 4 cells."""
    words = ["extract", noise[0], "-o", run, "--folds", 2, "--network"]
    network = write_network(tmp_path / "a.onnx", ["tokens", "map"], metadata={"imk.grid": "3,3"})
    log = imk(*words, network).stderr
    assert "3x3 cells of 6 and a class token, without the next 7" in log and "4x4 cells" in log
    assert "imk.grid = '3'" in refusal(*words, write_network(tmp_path / "b.onnx", metadata={"imk.grid": "3"}))


@pytest.mark.parametrize("size, is_told", [((64, 32), False), ((400, 32), True), ((32, 200), True)])
def test_very_long_images_are_said_to_be_squeezed(noise, network, tmp_path, run, size, is_told):
    for path in shutil.copytree(noise[0], tmp_path / "long").glob("*/*"):
        Image.open(path).resize(size).save(path)
    log = imk("extract", tmp_path / "long", "-o", run, "--folds", 2, "--network", network).stderr
    assert ("are squeezed" in log) == is_told


@pytest.mark.testbed
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 saturates")
def test_weights_of_all_eight_bits_do_not_saturate_without_vnni(noise, tmp_path, run):
    network = write_network(tmp_path / "net.onnx", ["product"])
    options = ["--features", "network", "--network", network, *NORMALIZATION, "--folds", 2, "--threads", 1]
    emulated = ["qemu-x86_64", "-cpu", "Haswell", IMK]
    call([*emulated, "extract", noise[0], "-o", run, *options], env={"OMPI_MCA_ess_singleton_isolated": "1"})
    with h5py.File(next(run.glob("features/*"))) as shard:
        assert shard["network:product/descriptors"][0] == pytest.approx(unit(LARGE_WEIGHTS.sum(0)[None])[0], abs=0.005)
