#!/usr/bin/env bash
# Usage: quickstart.sh [DIR]
#
# Installs missing packages, builds imk, draws a synthetic corpus in DIR (default: quickstart) and runs it on 2 ranks.
# With $IMK set, or from an installation, it builds nothing.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

if [[ ${1:-} == -h || ${1:-} == --help ]]; then usage && exit; fi
folder=${1:-quickstart}
if [[ -z ${IMK:-} && -f $jobs/../CMakeLists.txt ]]; then build_imk "$jobs/../build"; fi
find_imk
permit_local_mpirun

[[ -d $folder/corpus ]] || "$imk" synth -o "$folder/corpus" --classes 6 --per-class 40
mpirun -n 2 "$imk" run "$folder/corpus" -o "$folder/run"
printf '\nOpen %s in a browser.\n' "$folder/run/report.html"
