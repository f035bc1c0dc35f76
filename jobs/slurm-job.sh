#!/usr/bin/env bash
# Usage: slurm-job.sh SITE_FILE MAX_REQUEUES IMK ARGUMENT...
#
# The batch script behind submit.sh. It passes Slurm's warning on to imk, and requeues the job if imk stops early.
# Slurm runs a copy of this file, so it cannot source its neighbors.
site=$1 max_requeues=$2
shift 2

warned=false
trap 'warned=true; [[ -z ${launched:-} ]] || kill -USR1 "$launched"' USR1
cancelled=false
trap 'cancelled=true' TERM

launcher=(srun --mpi=pmix)
if [[ -n $site ]]; then
  # shellcheck source=jobs/site.example.sh
  source "$site" || exit 2
fi
# Without cores for each task, the job has whole nodes and one rank on each.
case ${launcher[0]##*/} in
  srun)
    # It does not take the first from the job.
    if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; else launcher+=(--cpu-bind=none); fi
    ;;
  mpirun | mpiexec)
    # Left to itself, it pins a rank to one core or one socket, whatever its threads need.
    if [[ ${SLURM_CPUS_PER_TASK:-} != 1 && ! ${launcher[*]} =~ -(bind-to|map-by) ]]; then launcher+=(--bind-to none); fi
    ;;
esac

status=75
if ! $warned; then
  "${launcher[@]}" "$@" &
  launched=$!
  while kill -0 "$launched" 2>/dev/null; do wait "$launched"; done # a trap ends each wait early
  wait "$launched"
  status=$?
fi

# A warning that arrives while the ranks are still starting kills them, with another status.
if ! $cancelled && { ((status == 75)) || { $warned && ((status > 2)); }; }; then
  if ((${SLURM_RESTART_COUNT:-0} < max_requeues)); then
    echo "Stopped at a checkpoint; requeue $((${SLURM_RESTART_COUNT:-0} + 1)) of at most $max_requeues" >&2
    scontrol requeue "$SLURM_JOB_ID"
  else
    echo "Still unfinished after $max_requeues requeues; submit the same command again, with more --time" >&2
  fi
fi
exit "$status"
