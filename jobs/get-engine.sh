#!/usr/bin/env bash
# Usage: get-engine.sh DIR
#
# Puts ONNX Runtime, which runs imk's networks, into DIR/include and DIR/lib, for a system that has no package of it.
# quickstart.sh does this by itself; CMake finds it in the checkout's build-engine/, or by -DIMK_ENGINE_DIR=DIR.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

if [[ ${1:--h} == -* ]]; then usage && exit; fi
folder=$1
[[ ! -e $folder/lib/libonnxruntime.so ]] || exit 0
echo "Getting ONNX Runtime $engine_version" >&2
make_python_environment

# The library is its makers' own build, which needs no newer libstdc++ than the system's. That comes without headers,
# so those are conda-forge's.
pip_install 'py-rattler>=0.30,<0.31'
# The library is the same in the wheel for any Python, and there is none for 3.10.
pip_install --no-deps --only-binary :all: --python-version 3.12 --target "$scratch/wheel" "onnxruntime==$engine_version"
"$scratch/bin/python" "$jobs/unpack_conda_package.py" onnxruntime-cpp "$engine_version *cpu*" "$scratch/conda"

mkdir -p "$folder/include" "$folder/lib" "$folder/licenses"
cp "$scratch"/conda/include/onnxruntime/core/session/*.h "$folder/include"
cp "$scratch"/wheel/onnxruntime/{LICENSE,ThirdPartyNotices.txt} "$folder/licenses"
cp "$scratch/wheel/onnxruntime/capi/libonnxruntime.so.$engine_version" "$folder/lib/libonnxruntime.so.1"
ln -s libonnxruntime.so.1 "$folder/lib/libonnxruntime.so"
