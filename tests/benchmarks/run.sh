#!/usr/bin/env bash
# Usage: tests/benchmarks/run.sh [GROUP...]
#
# Builds, and measures each target beside its peer. Run it on an idle machine.
# Groups: whole, kernels and scaling (the default); accuracy, balance, fashion and million.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=jobs/common.sh
source jobs/common.sh

install_packages libgtest-dev libbenchmark-dev librapidcheck-dev python3-opencv python3-sklearn libopenblas0-pthread
build_imk build -DIMK_TESTS=ON >/dev/null
permit_local_mpirun
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE # the peers get their fastest kernels
/usr/bin/python3 tests/benchmarks/run.py "$@"
