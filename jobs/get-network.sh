#!/usr/bin/env bash
# Usage: get-network.sh [NAME] -o FILE.onnx [OPTION...]
#
# Gets a network from huggingface.co as one file for 'imk run --network'. Run it where the internet can be reached, such
# as on a login node. NAME is a vision model of transformers or timm, or a folder that holds one; the default is
# facebook/dinov2-small.
#
#   -o, --output FILE      the file to write
#   --precision 8|16|32    8 bits, the default, are for CPUs; 16 are for GPUs; 32 are for both, and for other engines
#   --size PIXELS          the side of its input; by default what its makers' processor gives
#   --batch IMAGES         how many a GPU takes at a time (32)
#
# A model that comes with onnx/model.onnx starts from that. Any other is exported with PyTorch, which takes about 7 GB
# below $TMPDIR until the script ends.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

needs_pytorch=3 # as in get_network/main.py

names=() output='' precision=8 size=() batch=()
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    --*=*) set -- "$1" "${1%%=*}" "${1#*=}" "${@:2}" ;;
    -o | --output) output=${2:-} && shift ;;
    --precision) precision=${2:-} && shift ;;
    --size) need_count "$1" "${2:-}" 16 && size=("--size=$2") && shift ;;
    --batch) need_count "$1" "${2:-}" && batch=("--batch=$2") && shift ;;
    -*) die "unknown option $1; see --help" ;;
    *) names+=("$1") ;;
  esac
  shift || true
done
((${#names[@]} <= 1)) || die "give one model, not ${names[*]}"
name=${names[0]:-facebook/dinov2-small}
[[ -n $output && ! -d $output ]] || die "name the file to write, as in -o dinov2.onnx"
[[ -w $(dirname -- "$output") ]] || die "cannot write $output; make its folder first, or choose another"
[[ $precision =~ ^(8|16|32)$ ]] || die "--precision is 8, 16 or 32, not '$precision'"
[[ $precision != 8 || -z ${batch[*]} ]] || die "--batch is for GPUs; add --precision 16"

get_network() {
  HF_HUB_DISABLE_TELEMETRY=1 ORT_DISABLE_TELEMETRY=1 TRANSFORMERS_VERBOSITY=error \
    "$scratch/bin/python" -B "$jobs/get_network/main.py" \
    --name="$name" --output="$output" --precision="$precision" "${size[@]}" "${batch[@]}"
}

# The file is checked by the engine that will run it, or by the last one before it that this Python can have.
if imk=$(find_imk 2>/dev/null && echo "$imk") && [[ $("$imk" --version) =~ ONNX\ Runtime\ ([0-9.]+) ]]; then
  engine_version=${BASH_REMATCH[1]}
fi
make_python_environment
pip_install --no-compile huggingface_hub onnx pillow transformers "onnxruntime<=$engine_version"
pip_install --no-compile --no-deps scikit-image # for its photographs
status=0
get_network || status=$?
((status == needs_pytorch)) || exit "$status"

echo "$name needs PyTorch; installing it" >&2
pip_install --no-compile --no-warn-conflicts 'torch>=2.6' torchvision timm onnxscript
get_network
