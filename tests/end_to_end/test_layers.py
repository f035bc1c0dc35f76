import re

from tools import ROOT

MATHEMATICS = ["features", "cluster", "kernels", "svm", "evaluation", "synthetic"]
MAY_INCLUDE = {
    "mpi": [],
    "io": [],
    "pipeline/arrays": [],
    **{f"pipeline/{name}": ["pipeline/arrays"] for name in MATHEMATICS},
    "pipeline/options": ["io", "pipeline/features", "pipeline/kernels"],
    "pipeline/report": ["io", "pipeline/evaluation"],
    "pipeline/stages": ["io", "mpi", *(f"pipeline/{name}" for name in [*MATHEMATICS, "arrays", "options", "report"])],
    "pipeline/cli": ["io", "mpi", "pipeline/options", "pipeline/report", "pipeline/stages"],
}
CONFINED = {"mpi.h": "mpi", "hdf5.h": "io", "svm.h": "pipeline/svm"}


def layer_of(path):
    return "/".join(path.split("/")[: 2 if path.startswith("pipeline/") else 1])


def test_includes_go_one_way():
    sources = [path for top in ("mpi", "io", "pipeline") for path in (ROOT / top).rglob("*.?pp")]
    assert sources
    for source in sources:
        layer, text = layer_of(str(source.relative_to(ROOT))), source.read_text()
        for header in re.findall(r'#include "(.+\.hpp)"', text):
            assert layer_of(header) in [layer, *MAY_INCLUDE[layer]], f"{source} includes {header}"
        for header in re.findall(r"#include <(.+)>", text):
            assert CONFINED.get(header, layer) == layer, f"{source} includes <{header}>"
