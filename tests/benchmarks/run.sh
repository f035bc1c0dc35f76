#!/usr/bin/env bash
# Usage: tests/benchmarks/run.sh [GROUP...]
#
# Builds, and measures each target beside its peer. Run it on an idle machine.
# Groups: whole, kernels and scaling (the default); accuracy, balance, fashion, million, ten_million, owners, classes,
# landmarks, small_cache, capacity, simulated, small, mobilenet, dinov2, precision, attentive, suspects, unknown,
# update, several and python; and release and solvers, which build the first release beside this one.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=jobs/common.sh
source jobs/common.sh

install_packages libgtest-dev libbenchmark-dev librapidcheck-dev python3-opencv python3-sklearn python3-pil \
  libopenblas0-pthread time
build_imk build -DIMK_TESTS=ON >/dev/null
permit_local_mpirun
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # the peers get their fastest kernels
if [[ " $* " =~ \ (dinov2|attentive|python)\  ]]; then make_python_environment; fi
if [[ " $* " == *" python "* ]]; then
  pip_install . opencv-python-headless
  export PACKAGE_PYTHON=$scratch/bin/python
fi
if [[ " $* " =~ \ (dinov2|attentive)\  ]]; then
  [[ -f build/dinov2.onnx ]] || jobs/get-network.sh -o build/dinov2.onnx
  pip_install "onnxruntime==$(build/imk --version | grep -oP 'ONNX Runtime \K[0-9.]+')" scikit-learn opencv-python-headless jax
  export PROBE_PYTHON=$scratch/bin/python
fi
if [[ " $* " == *" owners "* ]]; then
  install_packages libsimgrid-dev
  build_imk build-simgrid -DIMK_SIMGRID=ON >/dev/null
fi
if [[ " $* " =~ \ (release|solvers)\  && ! -f build-release/imk ]]; then
  mkdir -p build-release/source
  git archive a87548b | tar -x -C build-release/source
  cmake -S build-release/source -B build-release >/dev/null
  cmake --build build-release --parallel "$(nproc)" >/dev/null
fi
/usr/bin/python3 tests/benchmarks/run.py "$@"
