#!/usr/bin/env bash
# Installs the Python package into a new virtual environment, and type-checks and tests it there.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=jobs/common.sh
source "$root/jobs/common.sh"

make_python_environment
pip_install --upgrade pip
rm -rf -- "$root/build-python"
pip_install "${root}[test]" -Ccmake.define.IMK_WARNINGS_AS_ERRORS=ON -Cbuild-dir="$root/build-python"
cd "$scratch"
permit_local_mpirun
bin/mypy --strict --ignore-missing-imports --cache-dir=/dev/null "$root/pipeline/python/imk"
bin/python -m pytest -q -p no:cacheprovider "$root/tests/python"
