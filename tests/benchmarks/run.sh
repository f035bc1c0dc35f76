#!/usr/bin/env bash
# Usage: tests/benchmarks/run.sh [GROUP...]
#
# Builds, and measures each target beside its peer. Run it on an idle machine.
# Groups: whole, kernels and scaling (the default); accuracy, balance, fashion, million, ten_million, owners, classes,
# landmarks, small_cache, capacity, simulated, small, mobilenet, dinov2, precision, attentive, suspects, unknown,
# update, several, python, evaluation, tiles, network_accuracy, lung, rare_patches, large_sets, small_sets, row_chunks,
# from_shards, picks, audits, archive_round, simulated_labelling, feeding, views, spread, own_baseline, weak_sets and
# balance_with_groups; gpu_agreement and gpu_speed, which need a provider of get-engine.sh --gpu; and release, solvers,
# network_speed, commands, light_accuracy, light_plan and light_fashion, which build a release beside this one.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=jobs/common.sh
source jobs/common.sh

install_packages libgtest-dev libbenchmark-dev librapidcheck-dev python3-opencv python3-sklearn python3-pil python3-onnx \
  libopenblas0-pthread time
build_imk build -DIMK_TESTS=ON >/dev/null
permit_local_mpirun
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # the peers get their fastest kernels
export ORT_DISABLE_TELEMETRY=1
groups=" $* "
wants() { [[ $groups =~ \ ($1)\  ]]; }

build_release() {
  [[ ! -f build-release-$1/imk ]] || return 0
  mkdir -p "build-release-$1/source"
  git archive "$1" | tar -x -C "build-release-$1/source"
  cmake -S "build-release-$1/source" -B "build-release-$1" -DIMK_ENGINE_DIR="$PWD/build-engine" >/dev/null
  cmake --build "build-release-$1" --parallel "$(nproc)" >/dev/null
}

if wants 'dinov2|attentive|network_speed|lung|python|gpu_speed'; then make_python_environment; fi
if wants python; then
  pip_install . opencv-python-headless
  export PACKAGE_PYTHON=$scratch/bin/python
fi
if wants 'dinov2|attentive|tiles|network_speed|network_accuracy|light_accuracy|light_plan|from_shards|gpu_agreement' ||
  wants 'spread|own_baseline|balance_with_groups'; then
  for bits in 8 32; do
    [[ -f build/dinov2-$bits.onnx ]] || jobs/get-network.sh -o "build/dinov2-$bits.onnx" --precision "$bits"
  done
fi
if wants 'dinov2|attentive|network_speed|lung'; then
  pip_install "onnxruntime==$engine_version" scikit-learn opencv-python-headless jax
  export PROBE_PYTHON=$scratch/bin/python
fi
if wants gpu_speed; then
  [[ -f build/dinov2-16.onnx ]] || jobs/get-network.sh -o build/dinov2-16.onnx --precision 16
  pip_install torch transformers
  export PROBE_PYTHON=$scratch/bin/python
fi
if wants 'picks|audits|views'; then
  [[ -f build/dinov2-112.onnx ]] || jobs/get-network.sh -o build/dinov2-112.onnx --size 112
fi
if wants 'owners|simulated_labelling'; then
  install_packages libsimgrid-dev
  build_imk build-simgrid -DIMK_SIMGRID=ON >/dev/null
fi
if wants 'release|solvers'; then build_release a87548b; fi
if wants network_speed; then build_release 8236bf3; fi
if wants 'commands|light_accuracy|light_plan|light_fashion'; then build_release f26ee82; fi
/usr/bin/python3 tests/benchmarks/run.py "$@"
