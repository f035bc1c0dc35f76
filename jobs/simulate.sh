#!/usr/bin/env bash
# Usage: simulate.sh CORPUS DIR [SCALING OPTION...] [-- IMK OPTION...]
#
# A SIMULATED scaling study: the real program, built for SimGrid's SMPI, on the cluster in cluster.xml. It takes the
# options of scaling.sh, such as --ranks 1,16,256. Computation is really done and timed, one rank at a time, so this
# machine needs the memory of all the simulated nodes. $IMK, if set, must have been built with -DIMK_SIMGRID=ON.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

if [[ ${1:-} == -n ]]; then # scaling.sh calls this script again as its launcher
  hosts=$(mktemp)
  trap 'rm -f -- "$hosts"' EXIT
  printf 'n%d:64\n' {0..15} >"$hosts"
  # Open MPI's collectives, but for those whose messages grow as the square of the ranks and are slow to simulate.
  smpirun -platform "$jobs/cluster.xml" -hostfile "$hosts" --cfg=smpi/host-speed:10Gf --cfg=smpi/coll-selector:ompi \
    --cfg=smpi/allgatherv:ompi_bruck --cfg=smpi/allgather:bruck --cfg=smpi/allreduce:smp_rdb \
    --cfg=contexts/stack-size:1024 --log=root.thres:warning -np "${@:2}"
  exit
fi

if [[ ${1:--h} == -* ]]; then usage && exit; fi
if [[ -z ${IMK:-} ]]; then
  [[ -f $jobs/../CMakeLists.txt ]] || die "run this from a checkout, or set \$IMK to a build with -DIMK_SIMGRID=ON"
  install_packages libsimgrid-dev
  build_imk "$jobs/../build-simgrid" -DIMK_SIMGRID=ON
  IMK=$jobs/../build-simgrid/imk
fi
[[ " $* " == *" -- "* ]] || set -- "$@" --
# Checkpoints follow the real clock, which runs on while the other ranks have their turns.
IMK=$IMK IMK_MPIRUN=$jobs/simulate.sh "$jobs/scaling.sh" --repeats 1 "$@" --checkpoint-seconds 1e9
