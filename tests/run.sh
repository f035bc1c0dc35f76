#!/usr/bin/env bash
# Usage: tests/run.sh [--all | --sanitize] [PYTEST OPTION...]
#
# Installs missing packages, builds, and runs the tests. --sanitize runs the program's under AddressSanitizer and UBSan.
# --all adds the slow checks of installation and testbeds: conda, the Debian package, SimGrid, emulated CPUs, Slurm and
# NFS. Those need root and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=jobs/common.sh
source jobs/common.sh

build=build options=() chosen='not testbed'
if [[ ${1:-} == --all ]]; then
  shift
  chosen=''
  install_packages qemu-user libsimgrid-dev munge slurmctld slurmd slurm-client
elif [[ ${1:-} == --sanitize ]]; then
  shift
  build=build-sanitize options=(-DIMK_SANITIZE=ON)
  export ASAN_OPTIONS=detect_leaks=0 # Open MPI's plugins leak, and are unloaded before they can be named
fi
install_packages libgtest-dev libbenchmark-dev librapidcheck-dev libsvm-tools python3-pytest python3-h5py \
  python3-opencv python3-sklearn python3-pil python3-onnx python3-tifffile git file dpkg-dev procps \
  python3-pytest-xdist python3-torch python3-dev ccache chromium chromium-driver python3-selenium strace libvulkan1
# The test on two hosts needs root, and is skipped without it.
if ((EUID == 0)); then install_packages iproute2; fi
# With one cache, pip's build below compiles little but the Python module.
use_compiler_cache
build_imk "$build" -DIMK_TESTS=ON -DIMK_WARNINGS_AS_ERRORS=ON "${options[@]}"
jobs/get-engine.sh build-engine --gpu webgpu
permit_local_mpirun
ctest --test-dir "$build" --output-on-failure
IMK=$PWD/$build/imk /usr/bin/python3 -m pytest -q -rs -p no:cacheprovider -n 2 --dist loadfile \
  -m "$chosen" tests/end_to_end "$@"
[[ $build != build ]] || tests/python/run.sh
