"""--device gpu, through WebGPU on a software device."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from interruptions import traced
from networks import SIDE, SOFTWARE_GPU, node, write_network
from onnx import TensorProto
from PIL import Image
from tools import IMK, ROOT, call, images_of, imk, outputs, refusal, rows, stamps, tar_bytes, write_manifest
from transformer import write_for_gpu

OPTIONS = ["--centers", 8, "--max-points", 40, "--cell-components", 32]
NO_GPU = {**SOFTWARE_GPU, "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "0", "VK_ICD_FILENAMES": "/dev/null"}


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    """Its batches of 5 do not divide the corpus's 96 images."""
    return write_for_gpu(tmp_path_factory.mktemp("network") / "net.onnx")


@pytest.fixture(scope="module")
def on_gpu(corpus, network, tmp_path_factory):
    run = tmp_path_factory.mktemp("gpu")
    imk("run", corpus, "-o", run, "--network", network, *OPTIONS, "--device", "gpu", "--threads", 1, env=SOFTWARE_GPU)
    return run


def labels_in(table):
    return [row["predicted"] for row in rows(table)]


def test_a_run_on_a_gpu_gives_the_cpus_labels_and_its_model_predicts_anywhere(corpus, network, on_gpu, run, tmp_path):
    imk("run", corpus, "-o", run, "--network", network, *OPTIONS)
    assert labels_in(on_gpu / "predictions.csv") == labels_in(run / "predictions.csv")
    assert [json.loads((folder / "timings.json").read_text())["device"] for folder in (run, on_gpu)] == ["cpu", "gpu"]
    imk("predict", on_gpu, corpus, "-o", tmp_path / "cpu.csv", env=NO_GPU)
    log = imk(
        "predict", on_gpu, corpus, "-o", tmp_path / "gpu.csv", "--device", "gpu", env=SOFTWARE_GPU, ranks=2
    ).stderr
    assert "a software device of WebGpuExecutionProvider, in batches of 5" in log
    assert labels_in(tmp_path / "cpu.csv") == labels_in(tmp_path / "gpu.csv")
    imk("predict", on_gpu, "-o", tmp_path / "shards.csv", env=NO_GPU)
    assert (tmp_path / "shards.csv").read_bytes() == (tmp_path / "gpu.csv").read_bytes()


def test_any_ranks_a_tar_and_a_kill_give_the_same_bytes(corpus, network, on_gpu, run, tmp_path):
    options = ["--network", network, *OPTIONS, "--device", "gpu", "--no-report"]
    before = traced("run", corpus, "-o", run, *options, stop=(9, signal.SIGKILL), env=SOFTWARE_GPU)
    assert "shard" in dict(before) and not (run / "results.json").exists()
    imk("run", corpus, "-o", run, "--threads", 2, env=SOFTWARE_GPU, ranks=2)
    assert outputs(run) == outputs(on_gpu)

    members = [(str(path.relative_to(corpus)), path.read_bytes()) for path in images_of(corpus)]
    (tmp_path / "all.tgz").write_bytes(tar_bytes(members[::-1], "w:gz"))
    imk("run", tmp_path / "all.tgz", "-o", tmp_path / "tar", *options, env=SOFTWARE_GPU, ranks=3)
    assert outputs(tmp_path / "tar")[0] == outputs(on_gpu)[0]


def test_only_new_images_need_the_gpu_that_a_folder_keeps(own_corpus, on_gpu, run):
    shutil.copytree(on_gpu, run)
    imk("run", own_corpus, "-o", run, "--centers", 6, env=NO_GPU)
    shards, before = stamps(run / "features"), outputs(run)
    Image.open(images_of(own_corpus)[0]).rotate(30).save(own_corpus / "class-0/new.jpg")
    assert "give --device cpu" in refusal("run", own_corpus, "-o", run, env=NO_GPU, ranks=2)
    assert (stamps(run / "features"), outputs(run)) == (shards, before)
    assert "on different devices" in imk("extract", own_corpus, "-o", run, "--device", "cpu").stderr


def test_bags_and_broken_images_pass_through_batches(corpus, network, run, tmp_path):
    (tmp_path / "broken.jpg").write_bytes(b"no picture")
    table = [(path, path.parent.name, number // 3) for number, path in enumerate(images_of(corpus))]
    manifest = write_manifest(tmp_path / "bags.csv", ["path", "label", "bag"], [*table, ("broken.jpg", "class-0", "x")])
    for folder, device in ((run, "gpu"), (tmp_path / "cpu", "cpu")):
        options = ["--network", network, *OPTIONS, "--bag-column", "bag", "--device", device]
        imk("run", manifest, "-o", folder, *options, env=SOFTWARE_GPU)
    assert labels_in(run / "predictions.csv") == labels_in(tmp_path / "cpu/predictions.csv")
    assert rows(run / "images.csv")[-1]["status"] == "skipped"


def refusal_of(corpus, run, network, env=SOFTWARE_GPU):
    message = refusal("extract", corpus, "-o", run, "--network", network, "--device", "gpu", env=env)
    assert not (run / "index.h5").exists()  # so it came before the hashing
    return message


def test_a_network_that_would_fall_back_or_mix_its_images_is_refused(corpus, run, tmp_path):
    guarded = [node("IsNaN", "tokens_out", "bad"), node("Cast", "bad", "ones", to=TensorProto.FLOAT)]
    guarded.append(node("Add", "tokens_out ones", "last"))
    message = refusal_of(corpus, run, write_for_gpu(tmp_path / "a/net.onnx", then=guarded))
    assert "would run on the CPU" in message and "--precision 16" in message
    mixing = [node("Softmax", "tokens_out", "last", axis=0)]
    assert "is off the CPU's" in refusal_of(corpus, run, write_for_gpu(tmp_path / "b/net.onnx", then=mixing))


def test_too_little_device_memory_is_named_with_the_fix(corpus, run, tmp_path):
    """A batch takes 3 GB, and the software device's buffers hold 1 GB."""
    large = [node("Constant", "", "repeats", value_ints=[1, 3000, 1]), node("Tile", "tokens_out repeats", "large")]
    large.append(node("Slice", "large no_cell all_cells by_cell", "last"))
    large[:0] = [
        node("Constant", "", name, value_ints=[value])
        for name, value in (("no_cell", 0), ("all_cells", 16), ("by_cell", 1))
    ]
    assert "too little memory" in refusal_of(corpus, run, write_for_gpu(tmp_path / "net.onnx", batch=256, then=large))


def test_a_missing_provider_or_device_is_named_with_the_fix(corpus, network, run, tmp_path):
    assert "finds no device" in refusal_of(corpus, run, network, env=NO_GPU)
    assert "IMK_GPU_PROVIDER names" in refusal_of(corpus, run, network, env={"IMK_GPU_PROVIDER": "absent.so"})
    assert "cannot be loaded" in refusal_of(corpus, run, network, env={"IMK_GPU_PROVIDER": str(network)})
    shutil.copy(ROOT / "build-engine/lib/libonnxruntime.so.1", tmp_path)
    message = refusal_of(corpus, run, network, env={"LD_LIBRARY_PATH": str(tmp_path)})
    assert f"'get-engine.sh {tmp_path} --gpu cuda'" in message


def test_a_file_for_single_images_runs_with_a_warning_and_skips_what_the_cpu_skips(own_corpus, run, tmp_path):
    Image.fromarray(np.zeros((SIDE, SIDE, 3), "u1")).save(own_corpus / "class-0/black.png")
    network = write_network(tmp_path / "net.onnx", ["nan_if_black"], metadata={"imk.mean": "0.5", "imk.std": "0.25"})
    log = imk("extract", own_corpus, "-o", run, "--network", network, "--device", "gpu", env=SOFTWARE_GPU).stderr
    assert "takes one image at a time" in log
    assert [row["path"] for row in rows(run / "images.csv") if row["status"] == "skipped"] == ["class-0/black.png"]


def test_without_a_network_the_option_is_said_to_do_nothing(corpus, reference, run, tmp_path):
    for words in (["extract", corpus, "-o", run], ["predict", reference, corpus, "-o", tmp_path / "all.csv"]):
        assert "--device gpu has no effect" in imk(*words, "--device", "gpu").stderr


def test_plan_times_the_device(corpus, network):
    words = ["plan", corpus, "--network", network, "--device", "gpu", "--images", 10**6, "--ranks-per-node", 2]
    facts = json.loads(imk(*words, "--threads", 1000, "--memory", "900G", "--json", env=SOFTWARE_GPU).stdout)
    assert facts["stages"]["extract"] == pytest.approx(10**6 / 2 / facts["gpu"]["images_per_second"])
    assert "--gpus-per-node 2" in facts["submit"]


def test_submit_asks_for_gpus_only_where_a_network_runs(corpus, network, on_gpu, run, tmp_path):
    def submitted(*words, status=0):
        done = call([ROOT / "jobs/submit.sh", "--dry-run", *words], env={"IMK": IMK, **NO_GPU}, status=status)
        return done.stdout.splitlines() if status == 0 else done.stderr

    gpus = ["--gpus-per-node", 4, "--gpu-partition", "gpu", "--partition", "cpu"]
    first, *later = submitted(corpus, run, *gpus, "--staged", "--", "--network", network)
    whole = submitted(corpus, run, *gpus, "--", "--network", network)
    labelling = submitted(corpus, tmp_path / "all.csv", "--predict", on_gpu, *gpus)
    for line in (first, *whole, *labelling):
        assert "--ntasks-per-node=4" in line and "--gpus-per-node=4 --partition=gpu" in line and "--device gpu" in line
    assert len(later) == 5
    assert all("--ntasks-per-node=1" in line and "gpu" not in line.replace(str(run), "") for line in later)
    assert "--gpus-per-node" in submitted(corpus, run, "--", "--network", network, "--device", "gpu", status=2)
    eight_bits = write_network(tmp_path / "8.onnx", ["product"])
    assert "multiplies in 8 bits" in submitted(corpus, run, *gpus, "--", "--network", eight_bits, status=2)


@pytest.mark.testbed
def test_the_cuda_provider_loads_beside_an_installed_engine_and_finds_no_device(corpus, network, run, tmp_path):
    stubs = list(Path("/usr/local").glob("cuda/lib64/stubs/libcuda.so"))
    if not stubs or subprocess.run("nvidia-smi", shell=True, capture_output=True).returncode == 0:
        pytest.skip("this needs CUDA's toolkit, and no GPU")
    call(["cmake", "--install", Path(IMK).parent, "--prefix", tmp_path / "usr"])
    call([tmp_path / "usr/share/imk/jobs/get-engine.sh", tmp_path / "usr", "--gpu", "cuda"])
    words = [tmp_path / "usr/bin/imk", "extract", corpus, "-o", run, "--network", network, "--device", "gpu"]
    assert "has no NVIDIA driver" in call(words, status=2).stderr
    (tmp_path / "libcuda.so.1").symlink_to(stubs[0])
    assert "providers_cuda.so finds no device" in call(words, status=2, env={"LD_LIBRARY_PATH": str(tmp_path)}).stderr
