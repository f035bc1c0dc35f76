"""get-network.sh, on models that come with an ONNX file."""

import platform

import numpy as np
import onnx
import pytest
from networks import SIDE, SOFTWARE_GPU, cells_of, write_network
from test_networks import first_image, noise, rooted  # noqa: F401
from tools import IMK, ROOT, call, imk, refusal, rows
from transformer import write_for_gpu, write_settings, write_transformer

SCRIPT = ROOT / "jobs/get-network.sh"
HALVES = {"image_mean": [0.5] * 3, "image_std": [0.25] * 3}


@pytest.fixture(scope="module")
def get(tmp_path_factory):
    """Runs the script once, and keeps its Python environment for the other tests, which would each take a minute."""
    folder = tmp_path_factory.mktemp("get")
    (folder / "bin").mkdir()
    (folder / "bin/rm").write_text("#!/bin/sh\n")
    (folder / "bin/rm").chmod(0o755)
    write_transformer(folder / "model/onnx/model.onnx")
    keeping = f'TMPDIR="{folder}" PATH="{folder}/bin:$PATH" "$@"'
    arguments = [SCRIPT, write_settings(folder / "model", **HALVES), "-o", folder / "8.onnx"]
    assert "in 8 bits" in call(["bash", "-c", keeping, "bash", *arguments]).stdout
    (python,) = folder.glob("tmp.*/bin/python")

    def get(model, output, precision=32, *options, status=0):
        words = ["--name", model, "--output", output, "--precision", precision, *options]
        return call([python, "-B", ROOT / "jobs/get_network/main.py", *words], status=status)

    get.folder = folder
    return get


def test_eight_bits_are_fused_and_close_to_floats(get, noise, tmp_path):  # noqa: F811
    quick = onnx.load(str(get.folder / "8.onnx"))
    operators = [node.op_type for node in quick.graph.node]
    assert {"Attention", "DynamicQuantizeMatMul", "LayerNorm", "Gelu"} <= set(operators)
    assert not {"MatMul", "Softmax", "LayerNormalization"} & set(operators)
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in quick.graph.initializer]
    assert {own.key: own.value for own in quick.metadata_props}["imk.grid"] == "4,4"
    assert max(np.abs(own).max() for own in weights if own.dtype == "i1") == 63

    get(get.folder / "model", tmp_path / "32.onnx")
    rounded = first_image(noise[0], tmp_path / "a", get.folder / "8.onnx")["network:last"][0]
    exact = first_image(noise[0], tmp_path / "b", tmp_path / "32.onnx")["network:last"][0]
    assert 0 < np.linalg.norm(rounded - exact, axis=1).max() < 0.08


@pytest.mark.parametrize("precision, tolerance", [(32, 1e-5), (16, 5e-3)])
def test_files_for_gpus_are_fused_and_run_on_a_cpu(get, noise, tmp_path, precision, tolerance):  # noqa: F811
    assert "in batches of 8" in get(get.folder / "model", tmp_path / "net.onnx", precision, "--batch", 8).stdout
    model = onnx.load(str(tmp_path / "net.onnx"))
    operators = {node.op_type for node in model.graph.node}
    assert "MultiHeadAttention" in operators and not {"Softmax", "IsNaN", "Where", "Cast"} & operators
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer]
    assert {8 * own.itemsize for own in weights if own.dtype.kind == "f"} == {precision}
    exact = ["--cell-components", "all", "--descriptor-bits", 32]
    ours = first_image(noise[0], tmp_path / "a", tmp_path / "net.onnx", *exact)
    theirs = first_image(noise[0], tmp_path / "b", write_for_gpu(tmp_path / "plain/net.onnx"), *exact)
    assert ours["network:last:mean"][0] == pytest.approx(theirs["network:last:mean"][0], abs=tolerance)


def test_fused_attention_is_defined_for_other_engines(get, noise, tmp_path):  # noqa: F811
    get(get.folder / "model", tmp_path / "fused.onnx")
    model = onnx.load(str(tmp_path / "fused.onnx"))
    for part in (*model.graph.node, *model.functions, *model.opset_import):
        part.domain = part.domain.replace("com.microsoft", "unknown")
    onnx.save(model, str(tmp_path / "plain.onnx"))
    fused, plain = (
        first_image(noise[0], tmp_path / name, tmp_path / f"{name}.onnx", "--descriptor-bits", 32)["network:last:mean"]
        for name in ("fused", "plain")
    )
    assert plain[0] == pytest.approx(fused[0], abs=1e-5)


def test_half_floats_are_refused_where_they_would_overflow(get, tmp_path):
    model = onnx.load(str(write_transformer(tmp_path / "model/onnx/model.onnx")))
    place = [tensor.name for tensor in model.graph.initializer].index("positions")
    large = 1e4 * onnx.numpy_helper.to_array(model.graph.initializer[place])
    model.graph.initializer[place].CopyFrom(onnx.numpy_helper.from_array(large, "positions"))
    onnx.save(model, str(tmp_path / "model/onnx/model.onnx"))
    refused = get(write_settings(tmp_path / "model", **HALVES), tmp_path / "net.onnx", 16, status=2)
    assert "too much for half floats" in refused.stderr


def test_a_file_of_the_script_lies_wholly_on_a_gpu(get, corpus, run, tmp_path):
    get(get.folder / "model", tmp_path / "net.onnx")
    command = ["extract", corpus, "-o", run, "--device", "gpu", "--network"]
    assert "in batches of 32" in imk(*command, tmp_path / "net.onnx", env=SOFTWARE_GPU).stderr
    message = refusal(*command, get.folder / "8.onnx", "--check")
    assert "8.onnx: it multiplies in 8 bits" in message and "get-network.sh NAME --precision 16" in message


def test_a_device_whose_fused_attention_is_wrong_runs_it_plainly(get, noise, tmp_path):  # noqa: F811
    """SwiftShader's is wrong from 32 tokens on."""
    write_transformer(tmp_path / "model/onnx/model.onnx", grid=8)
    sizes = {"height": 2 * SIDE, "width": 2 * SIDE}
    get(write_settings(tmp_path / "model", **HALVES, size=sizes), tmp_path / "net.onnx", 32, "--batch", 2)
    options = ["--network", tmp_path / "net.onnx", "--descriptor-bits", 32]
    log = imk("extract", noise[0], "-o", tmp_path / "gpu", *options, "--device", "gpu", env=SOFTWARE_GPU).stderr
    assert "without fused attention" in log
    imk("extract", noise[0], "-o", tmp_path / "cpu", *options)
    for device in ("cpu", "gpu"):
        imk("export", tmp_path / device, "--format", "vectors", "-o", tmp_path / f"{device}.npy")
    assert np.load(tmp_path / "gpu.npy") == pytest.approx(np.load(tmp_path / "cpu.npy"), abs=1e-5)


@pytest.mark.parametrize("opset", [17, 20])
def test_own_kernels_give_what_the_functions_in_the_file_do(get, noise, tmp_path, opset):  # noqa: F811
    write_transformer(tmp_path / "model/onnx/model.onnx", opset)
    assert "in 8 bits" in get(write_settings(tmp_path / "model", **HALVES), tmp_path / "own.onnx", 8).stdout
    model = onnx.load(str(tmp_path / "own.onnx"))
    for part in (*model.graph.node, *model.functions, *model.opset_import):
        part.domain = part.domain.replace("imk", "unknown")
    onnx.save(model, str(tmp_path / "bodies.onnx"))
    own, bodies = (
        first_image(noise[0], tmp_path / name, tmp_path / f"{name}.onnx")["network:last"][0]
        for name in ("own", "bodies")
    )
    assert 0 < np.linalg.norm(own - bodies, axis=1).max() < 0.04


@pytest.mark.parametrize("heads", [0, 5])
def test_attention_whose_heads_do_not_fit_is_refused(get, corpus, tmp_path, heads):
    model = onnx.load(str(get.folder / "8.onnx"))
    (attention,) = (node for node in model.graph.node if node.op_type == "Attention")
    next(own for own in attention.attribute if own.name == "heads").i = heads
    onnx.save(model, str(tmp_path / "bad.onnx"))
    refused = call([IMK, "extract", corpus, "-o", tmp_path / "run", "--network", tmp_path / "bad.onnx"], status=2)
    assert "bad.onnx" in refused.stderr and "head" in refused.stderr


@pytest.mark.testbed
@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 saturates")
@pytest.mark.parametrize("cpu", ["Haswell", "Nehalem"])
def test_a_cpu_without_vnni_gives_the_same_labels(get, corpus, tmp_path, cpu):
    run = get.folder / "run"
    call([IMK, "run", corpus, "-o", run, "--features", "network", "--network", get.folder / "8.onnx", "--centers", 8])
    for name, emulator in (("here", []), ("there", ["qemu-x86_64", "-cpu", cpu])):
        words = [*emulator, IMK, "predict", run, corpus, "-o", tmp_path / f"{name}.csv", "--threads", 1]
        call(words, env={"OMPI_MCA_ess_singleton_isolated": "1"})
    for here, there in zip(rows(tmp_path / "here.csv"), rows(tmp_path / "there.csv")):
        assert here["predicted"] == there["predicted"]
        assert float(here["score"]) == pytest.approx(float(there["score"]), abs=0.05)


@pytest.mark.parametrize(
    "file, settings, pixels_of",
    [
        ("preprocessor_config.json", HALVES, lambda rgb: rgb),
        ("processor_config.json", {"image_processor_type": "BeitImageProcessor", **HALVES}, lambda rgb: rgb),
        ("preprocessor_config.json", {"do_flip_channels": True, **HALVES}, lambda rgb: rgb[..., ::-1]),
        (
            "preprocessor_config.json",
            {"image_processor_type": "MobileViTImageProcessor", "size": {"shortest_edge": SIDE}},
            lambda rgb: 255 * (rgb[..., ::-1] / 255 * 0.25 + 0.5),
        ),
        (  # it divides by the deviation twice, and has a size to crop to that it does not use
            "preprocessor_config.json",
            {"image_processor_type": "EfficientNetImageProcessor", "crop_size": 289, "include_top": True}
            | {"image_mean": [0.5] * 3, "image_std": [0.5] * 3},
            lambda rgb: rgb,
        ),
    ],
)
def test_a_network_is_fed_as_its_processor_does(get, noise, tmp_path, run, file, settings, pixels_of):  # noqa: F811
    write_network(tmp_path / "model/onnx/model.onnx", shape=("batch", "channels", "height", "width"), beside=True)
    get(write_settings(tmp_path / "model", file, **settings), tmp_path / "ready.onnx")
    found = first_image(noise[0], run, tmp_path / "ready.onnx")
    assert found["network:map"][0] == pytest.approx(rooted(cells_of(pixels_of(noise[1]))), abs=0.01)


def test_size_sets_the_input(get, tmp_path):
    write_network(tmp_path / "model/onnx/model.onnx", shape=("batch", "channels", "height", "width"))
    assert "48x48" in get(write_settings(tmp_path / "model"), tmp_path / "net.onnx", 8, "--size", 48).stdout
    shape = onnx.load(str(tmp_path / "net.onnx")).graph.input[0].type.tensor_type.shape
    assert [dimension.dim_value for dimension in shape.dim] == [1, 3, 48, 48]


def test_what_cannot_be_reproduced_is_refused(get, tmp_path):
    network = write_network(tmp_path / "model/onnx/model.onnx", beside=True)
    refused = get(write_settings(tmp_path / "model", do_color_quantize=True), tmp_path / "net.onnx", status=2)
    assert "do_color_quantize" in refused.stderr
    write_settings(tmp_path / "model")
    network.write_bytes(network.read_bytes().replace(b"model.onnx.data", b"../../onnx.data"))
    assert "outside its own folder" in get(tmp_path / "model", tmp_path / "net.onnx", status=2).stderr
    assert not (tmp_path / "net.onnx").exists()

    assert "name the file" in call([SCRIPT], status=2).stderr
    assert "8, 16 or 32" in call([SCRIPT, "-o", tmp_path / "net.onnx", "--precision=4"], status=2).stderr


def test_a_processor_that_looks_at_the_picture_is_refused(get):
    check = """
import numpy, feeding, photographs, processors
by_own_mean = processors.Processor((8, 8), lambda picture: numpy.transpose(picture, (2, 0, 1)) - numpy.mean(picture))
feeding.measured_feeding(by_own_mean, photographs.photographs(photographs.FOR_CHECKS))
"""
    python = next(get.folder.glob("tmp.*/bin/python"))
    assert "does more than shift" in call([python, "-Bc", check], status=1, cwd=ROOT / "jobs/get_network").stderr
