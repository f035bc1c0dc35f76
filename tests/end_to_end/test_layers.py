"""Includes go one way, as docs/architecture.md lists them."""

import re

from tools import ROOT

MATHEMATICS = ["features", "cluster", "kernels", "svm", "evaluation", "synthetic"]
# A layer may include the layers that it rests on, and all that those may include.
RESTS_ON = {
    "communicator": [],
    "world": ["communicator"],
    "io": ["communicator"],
    "arrays": [],
    **{layer: ["arrays"] for layer in MATHEMATICS},
    "options": ["io", "features", "kernels"],
    "report": ["io", "evaluation"],
    "model": ["options", "svm"],
    "python": ["model", "cluster"],
    "runtime": ["options", "world"],
    "dataset": ["model", "runtime", "evaluation"],
    "shards": ["dataset"],
    "ingest": ["shards"],
    "costs": ["ingest"],
    "archive": ["ingest", "cluster", "report"],
    "gram": ["costs"],
    "results": ["shards"],
    "training": ["gram", "results", "cluster"],
    "planning": ["training"],
    "outputs": ["results", "report"],
    "commands": ["planning", "outputs", "archive", "synthetic"],
    "cli": ["commands"],
}
NEVER_INCLUDES = {"model": ["io/run_folder/run_directory.hpp"]}
CONFINED = {"mpi.h": "world", "hdf5.h": "io", "svm.h": "svm", "onnxruntime_cxx_api.h": "features"}


def layer_of(path):
    """A new folder of pipeline/ or mpi/ is a new layer, which RESTS_ON must list."""
    top, folder = path.split("/")[:2]
    return top if top == "io" else folder


def allowed(layer):
    return {layer}.union(*map(allowed, RESTS_ON[layer]))


def test_includes_go_one_way():
    sources = [path for top in ("mpi", "io", "pipeline") for path in (ROOT / top).rglob("*.?pp")]
    assert {layer_of(str(source.relative_to(ROOT))) for source in sources} == RESTS_ON.keys()
    for source in sources:
        layer, text = layer_of(str(source.relative_to(ROOT))), source.read_text()
        for header in re.findall(r'#include "(.+\.hpp)"', text):
            assert layer_of(header) in allowed(layer), f"{source} includes {header}"
            assert header not in NEVER_INCLUDES.get(layer, []), f"{source} includes {header}"
        for header in re.findall(r"#include <(.+)>", text):
            assert CONFINED.get(header, layer) == layer, f"{source} includes <{header}>"


def test_writers_cannot_train_and_a_model_needs_no_mpi():
    assert not allowed("outputs") & {"training", "gram"}
    assert "world" not in allowed("python")
