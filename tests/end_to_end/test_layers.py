import re

from tools import ROOT


def pipeline(*names):
    return [f"pipeline/{name}" for name in names]


MATHEMATICS = pipeline("features", "cluster", "kernels", "svm", "evaluation", "synthetic")
BELOW_ROWS = ["io", "mpi", *MATHEMATICS, *pipeline("arrays", "options", "report", "model", "runtime")]
MAY_INCLUDE = {
    "mpi": [],
    "io": [],
    "pipeline/arrays": [],
    **{layer: pipeline("arrays") for layer in MATHEMATICS},
    "pipeline/options": ["io", *pipeline("features", "kernels")],
    "pipeline/report": ["io", *pipeline("evaluation")],
    "pipeline/model": ["io", *pipeline("arrays", "features", "kernels", "svm", "options")],
    "pipeline/runtime": ["io", "mpi", *pipeline("arrays", "options")],
    "pipeline/rows": BELOW_ROWS,
    "pipeline/training": BELOW_ROWS + pipeline("rows"),
    "pipeline/planning": BELOW_ROWS + pipeline("rows", "training"),
    "pipeline/outputs": BELOW_ROWS + pipeline("rows", "training"),
    "pipeline/commands": BELOW_ROWS + pipeline("rows", "training", "planning", "outputs"),
    "pipeline/python": ["io", *pipeline("arrays", "cluster", "kernels", "options", "model")],
    "pipeline/cli": ["io", "mpi", *pipeline("options", "report", "runtime", "rows", "training", "outputs", "commands")],
}
NEVER_INCLUDES = {"pipeline/model": ["io/run_folder/run_directory.hpp"]}
CONFINED = {"mpi.h": "mpi", "hdf5.h": "io", "svm.h": "pipeline/svm", "onnxruntime_cxx_api.h": "pipeline/features"}


def layer_of(path):
    """A new folder of pipeline/ is a new layer, which MAY_INCLUDE must list."""
    folders = path.split("/")[:-1]
    depth = 2 if path.startswith("pipeline/") else 1
    return "/".join(folders[:depth])


def test_includes_go_one_way():
    sources = [path for top in ("mpi", "io", "pipeline") for path in (ROOT / top).rglob("*.?pp")]
    assert {layer_of(str(source.relative_to(ROOT))) for source in sources} == MAY_INCLUDE.keys()
    for source in sources:
        layer, text = layer_of(str(source.relative_to(ROOT))), source.read_text()
        for header in re.findall(r'#include "(.+\.hpp)"', text):
            assert layer_of(header) in [layer, *MAY_INCLUDE[layer]], f"{source} includes {header}"
            assert header not in NEVER_INCLUDES.get(layer, []), f"{source} includes {header}"
        for header in re.findall(r"#include <(.+)>", text):
            assert CONFINED.get(header, layer) == layer, f"{source} includes <{header}>"
