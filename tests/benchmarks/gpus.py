"""What imk itself costs beside a GPU, and how a device agrees with the CPU and keeps up with PyTorch."""

import json
import os
import random
import re
import resource
import shutil
import subprocess

import numpy as np
import onnx
from harness import DINOV2_FLOATS, IMK, ROOT, SHARED, imk, median_row, row, timed
from in_use import read_table
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

DINOV2_HALVES = ROOT / "build/dinov2-16.onnx"


def photos(folder, count):
    """Different crops of the flower photos, at 500x375."""
    folder.mkdir()
    originals = [Image.open(SHARED / "corpora" / line["path"]) for line in read_table(SHARED / "corpora/flowers.csv")]
    for number in range(count):
        original, draw = originals[number % len(originals)].convert("RGB"), random.Random(number)
        box = (draw.uniform(0, 20), draw.uniform(0, 20), *original.size)
        original.resize((500, 375), Image.Resampling.LANCZOS, box).save(folder / f"{number}.jpg", quality=90)
    return folder


def write_stand_in(path):
    """It has DINOv2-small's input and outputs, and only adds one pixel to constants."""
    names = ("early", "middle", "last")
    constants = {name + ".tokens": np.random.default_rng(0).normal(size=(1, 257, 384)).astype("f4") for name in names}
    constants |= {"from": np.zeros(4, int), "to": np.ones(4, int), "flat": np.array([1])}
    nodes = [helper.make_node("Slice", ["image", "from", "to"], ["corner"])]
    nodes += [helper.make_node("Reshape", ["corner", "flat"], ["pixel"])]
    nodes += [helper.make_node("Add", [name + ".tokens", "pixel"], [name]) for name in names]
    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, [1, 3, 224, 224])
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 257, 384]) for name in names]
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "stand-in", [image], outputs, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), str(path))
    return path


def feeding(scratch):
    """The difference between two sizes of a corpus leaves out the start, and the fit of the bases."""
    network = write_stand_in(scratch / "stand-in.onnx")
    small, large = photos(scratch / "small", 500), photos(scratch / "large", 4500)

    def core_seconds(corpus):
        shutil.rmtree(scratch / "run", ignore_errors=True)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        timed(IMK, "extract", corpus, "-o", scratch / "run", "--network", network, "--with-unlabelled", "--threads", 1)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    costs = [1000 * (core_seconds(large) - core_seconds(small)) / 4000 for _ in range(3)]
    median_row("ms of a core from a JPEG to its shard, beside the network", costs, "<= 4")


def gpu_agreement(scratch):
    """On the GPU that the environment gives, which may be a software device, so the batches are small."""
    model = onnx.load(str(DINOV2_FLOATS))
    helper.set_model_props(model, {**{entry.key: entry.value for entry in model.metadata_props}, "imk.batch": "2"})
    onnx.save(model, str(scratch / "net.onnx"))
    corpus, vectors = photos(scratch / "photos", 3), {}
    for device in ("cpu", "gpu"):
        options = ["--network", scratch / "net.onnx", "--with-unlabelled", "--descriptor-bits", 32, "--centers", 8]
        imk("extract", corpus, "-o", scratch / device, *options, "--device", device, ranks=1, threads=2)
        imk("export", scratch / device, "--format", "vectors", "-o", scratch / "vectors.npy", ranks=1)
        vectors[device] = np.load(scratch / "vectors.npy")
    error = np.abs(vectors["gpu"] - vectors["cpu"]).max() / np.abs(vectors["cpu"]).max()
    name = json.loads((scratch / "gpu/timings.json").read_text())["gpu"]
    row("largest difference from the CPU, in millionths", 1e6 * error, "<= 100", name)


PYTORCH = """
import time, torch, transformers
model = transformers.AutoModel.from_pretrained("facebook/dinov2-small").half().cuda().eval()
images = torch.rand(32, 3, 224, 224).half()
with torch.inference_mode():
    for repeats in (20, 200):
        start = time.perf_counter()
        for _ in range(repeats):
            layers = model(pixel_values=images.cuda(), output_hidden_states=True).hidden_states
            outputs = [layers[depth].cpu() for depth in (6, 9, 12)]
print(32 * repeats / (time.perf_counter() - start))
"""


def gpu_speed(scratch):
    """It needs a real GPU. PyTorch gets ready tensors, and imk gets JPEG files and all cores."""
    corpus = photos(scratch / "photos", 20_000)
    options = ["--network", DINOV2_HALVES, "--with-unlabelled", "--device", "gpu"]
    log = subprocess.run(
        [IMK, "extract", corpus, "-o", scratch / "run", *options], capture_output=True, text=True
    ).stderr
    alone = re.search(r"at about (\S+) images a second", log)
    if not alone:
        return print(f"gpu_speed: skipped, because the GPU did not start: {log.splitlines()[-1]}")
    ours = 20_000 / json.loads((scratch / "run/timings.json").read_text())["stages"]["extract"]["seconds"]
    theirs = float(timed(os.environ["PROBE_PYTHON"], "-c", PYTORCH)[1])
    detail = f"{ours:.0f} against {theirs:.0f}; imk's batches alone {alone[1]}"
    row("images a second over PyTorch's, in half floats", ours / theirs, ">= 0.5", detail)
