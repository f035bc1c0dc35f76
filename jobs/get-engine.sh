#!/usr/bin/env bash
# Usage: get-engine.sh DIR [--gpu cuda|webgpu]
#
# Puts ONNX Runtime, which runs imk's networks, into DIR/include and DIR/lib, for a system that has no package of it.
# quickstart.sh does this by itself; CMake finds it in the checkout's build-engine/, or by -DIMK_ENGINE_DIR=DIR.
#
#   --gpu cuda     also gets the provider for NVIDIA's GPUs (280 MB), which needs CUDA 13 and cuDNN 9
#   --gpu webgpu   also gets the provider for any GPU with a Vulkan driver (16 MB)
#
# A provider needs no new build. For an installed imk, DIR is its prefix, or the folder that holds its engine.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

headers_version=1.24.2 # they suit any later engine
webgpu_version=0.5.0

gpu=''
take_flag() { false; }
take_option() { [[ $1 == --gpu ]] && gpu=$2; }
(($#)) || { usage && exit; }
read_arguments "$@"
((${#paths[@]} == 1)) || die "name one folder; see --help"
[[ $gpu =~ ^(cuda|webgpu|)$ ]] || die "--gpu is cuda or webgpu, not '$gpu'"
folder=${paths[0]} libraries=${paths[0]}/lib is_installed=false
for place in "$folder" "$folder/lib/imk"; do
  if [[ -f $place/libonnxruntime.so.1 ]]; then libraries=$place is_installed=true; fi
done

has_engine() { grep -qsaF "VERS_$engine_version" "$libraries/libonnxruntime.so.1"; }
has_headers() { $is_installed || [[ -e $libraries/libonnxruntime.so ]]; }
# A program runs only with the version that it was linked to. So an installed engine stays, and so does a package's own,
# which is a link.
if ! has_engine && { $is_installed || [[ -L $libraries/libonnxruntime.so.1 ]]; }; then
  [[ $gpu == webgpu ]] || die "$libraries has another ONNX Runtime than $engine_version; give a new folder, and build imk with -DIMK_ENGINE_DIR"
  has_engine() { true; }
fi
if has_engine && has_headers && [[ -z $gpu || -f $libraries/libonnxruntime_providers_$gpu.so ]]; then exit; fi
mkdir -p -- "$libraries"
[[ -w $libraries ]] || die "cannot write to $libraries; name a folder of your own, and put its lib/ on LD_LIBRARY_PATH"
echo "Getting ONNX Runtime $engine_version${gpu:+ with its provider for $gpu}" >&2
make_python_environment

# The libraries are their makers' own builds, which need no newer libstdc++ than the system's. They are the same in the
# wheel for any Python, and there is none for 3.10.
unpack_wheel() { pip_install --no-deps --only-binary :all: --python-version 3.12 --target "$scratch/wheel" "$1"; }

# put_library FILE [NAME]: by a new file, since a running job may have the old one mapped.
put_library() {
  cp -- "$1" "$libraries/.new"
  mv -- "$libraries/.new" "$libraries/${2:-${1##*/}}"
}

# The CUDA provider works only with the engine of its own package, which runs on CPUs as well.
core=$scratch/wheel/onnxruntime
if [[ $gpu == cuda ]] || { [[ -f $libraries/libonnxruntime_providers_cuda.so ]] && ! has_engine; }; then
  unpack_wheel "onnxruntime-gpu==$engine_version"
  put_library "$core/capi/libonnxruntime.so.$engine_version" libonnxruntime.so.1
  for part in shared cuda; do put_library "$core/capi/libonnxruntime_providers_$part.so"; done
elif ! has_engine; then
  unpack_wheel "onnxruntime==$engine_version"
  put_library "$core/capi/libonnxruntime.so.$engine_version" libonnxruntime.so.1
fi
if [[ $gpu == webgpu ]]; then
  unpack_wheel "onnxruntime-ep-webgpu==$webgpu_version"
  put_library "$scratch/wheel/onnxruntime_ep_webgpu/libonnxruntime_providers_webgpu.so"
fi
if [[ -d $core ]] && ! $is_installed; then
  mkdir -p "$folder/licenses"
  cp "$core"/{LICENSE,ThirdPartyNotices.txt} "$folder/licenses"
fi

# The wheels come without headers, so those are conda-forge's.
if has_headers; then exit; fi
pip_install 'py-rattler>=0.30,<0.31'
"$scratch/bin/python" "$jobs/unpack_conda_package.py" onnxruntime-cpp "$headers_version *cpu*" "$scratch/conda"
mkdir -p "$folder/include"
cp "$scratch"/conda/include/onnxruntime/core/session/*.h "$folder/include"
ln -s libonnxruntime.so.1 "$libraries/libonnxruntime.so"
