#!/usr/bin/env bash
# Usage: tests/run.sh [--sanitize] [PYTEST OPTION...]
#
# Installs missing packages, builds, and runs every test. --sanitize runs the program's under AddressSanitizer and UBSan.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=jobs/common.sh
source jobs/common.sh

build=build options=()
if [[ ${1:-} == --sanitize ]]; then
  shift
  build=build-sanitize options=(-DIMK_SANITIZE=ON)
  export ASAN_OPTIONS=detect_leaks=0 # Open MPI's plugins leak, and are unloaded before they can be named
fi
install_packages libgtest-dev libbenchmark-dev librapidcheck-dev libsvm-tools python3-pytest python3-h5py \
  python3-opencv python3-sklearn python3-pil python3-onnx python3-tifffile git file dpkg-dev procps \
  python3-pytest-xdist python3-torch qemu-user python3-dev ccache
# The cluster testbeds need root, and are skipped without it.
if ((EUID == 0)); then install_packages iproute2 munge slurmctld slurmd slurm-client; fi
# With one cache, pip's build below compiles little but the Python module.
use_compiler_cache
build_imk "$build" -DIMK_TESTS=ON -DIMK_WARNINGS_AS_ERRORS=ON "${options[@]}"
permit_local_mpirun
ctest --test-dir "$build" --output-on-failure
IMK=$PWD/$build/imk /usr/bin/python3 -m pytest -q -rs -p no:cacheprovider -n 2 --dist loadfile \
  tests/end_to_end "$@"
[[ $build != build ]] || tests/python/run.sh
