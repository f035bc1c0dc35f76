#!/usr/bin/env bash
# Usage: get-network.sh [NAME] -o FILE.onnx
#
# Gets a network from huggingface.co as one file for 'imk run --network'. Run it where the internet can be reached, such
# as on a login node. NAME is a vision model of transformers or timm, or a folder that holds one; the default is
# facebook/dinov2-small.
#
#   -o, --output FILE   the file to write
#
# A model that comes with onnx/model.onnx is taken as it is. Any other is exported with PyTorch, which takes about 7 GB
# below $TMPDIR until the script ends.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

no_ready_file=3 # as in get_network.py

names=() output=
while (($#)); do
  case $1 in
    -h | --help) usage && exit ;;
    -o | --output) output=${2:-} && shift ;;
    --output=*) output=${1#*=} ;;
    -*) die "unknown option $1; see --help" ;;
    *) names+=("$1") ;;
  esac
  shift || true
done
((${#names[@]} <= 1)) || die "give one model, not ${names[*]}"
name=${names[0]:-facebook/dinov2-small}
[[ -n $output && ! -d $output ]] || die "name the file to write, as in -o dinov2.onnx"
[[ -w $(dirname -- "$output") ]] || die "cannot write $output; make its folder first, or choose another"

make_python_environment
pip_install huggingface_hub onnx onnxruntime
status=0
"$scratch/bin/python" -B "$jobs/get_network.py" ready "$name" "$output" || status=$?
((status == no_ready_file)) || exit "$status"

echo "$name has no ready ONNX file; installing PyTorch to export it" >&2
pip_install 'torch>=2.6' torchvision transformers timm onnxscript
"$scratch/bin/python" -B "$jobs/get_network.py" export "$name" "$output"
