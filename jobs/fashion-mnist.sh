#!/usr/bin/env bash
# Usage: fashion-mnist.sh DIR [IMK OPTION...]
#
# Turns Debian's dataset-fashion-mnist (Zalando Research, MIT licence) into tar shards in DIR/shards, with its official
# split of 60,000 and 10,000 images, and runs it into DIR/run on $RANKS ranks (default: 2).
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

if [[ ${1:--h} == -* ]]; then usage && exit; fi
folder=$1
shift
find_imk
permit_local_mpirun
if [[ ! -d $folder/shards ]]; then
  install_packages dataset-fashion-mnist python3
  python3 "$jobs/fashion_mnist.py" /usr/share/datasets/fashion-mnist "$folder/shards"
fi
mpirun -n "${RANKS:-2}" "$imk" run "$folder/shards" -o "$folder/run" --config "$jobs/tiny-images.toml" "$@"
