#!/usr/bin/env bash
# Usage: scaling.sh CORPUS DIR [OPTION...] [-- IMK OPTION...]
#
# Runs CORPUS from scratch for each number of ranks and threads, then writes tables and plots into DIR.
#
#   --ranks LIST          (1,2)
#   --threads LIST        (1)
#   --repeats N           (3)
#   --weak STAGE          grow the corpus with the cores: in proportion for 'extract', as their root for 'gram'
#   --images N            images of the smallest weak run
#   --solver NAME         as imk's; a weak study pins it, so that every run does the same work (gathered)
#   --slurm               submit the runs one after another, instead of running them here
#   --ranks-per-node R    with --slurm, at most (all on one node)
#   --time T, --account A, --partition P, --mem SIZE, --qos Q, --constraint FEATURES, --sbatch OPTION, --site FILE
#                         with --slurm, as for submit.sh. The runs ask for exclusive nodes.
#   --dry-run             print the commands instead
#
# Local runs start with "$IMK_MPIRUN -n RANKS" (mpirun).
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

rank_list=1,2 thread_list=1 repeats=3 weak='' images='' solver='' slurm=false dry_run=false per_node=1000000
take_flag() {
  case $1 in
    --slurm) slurm=true ;;
    --dry-run) dry_run=true ;;
    *) false ;;
  esac
}
take_option() {
  case $1 in
    --ranks) rank_list=$2 ;;
    --threads) thread_list=$2 ;;
    --repeats) need_count "$@" && repeats=$2 ;;
    --weak) weak=$2 ;;
    --images) need_count "$@" && images=$2 ;;
    --solver) solver=$2 ;;
    --ranks-per-node) need_count "$@" && per_node=$2 ;;
    *) false ;;
  esac
}
read_arguments "$@"
((${#paths[@]} == 2)) || die "give a corpus and a folder for the study; see --help"
corpus=${paths[0]} study=$(realpath -ms -- "${paths[1]}")
[[ -z $weak || ($weak =~ ^(extract|gram)$ && -n $images) ]] || die "--weak needs 'extract' or 'gram', and --images N"
[[ -z $weak || -n $solver ]] || solver=gathered
[[ ! -e $study/runs ]] || die "$study/runs exists, and a study never reuses stored work; choose a new folder"
mapfile -t all_ranks < <(tr , '\n' <<<"$rank_list" | sort -nu)
mapfile -t all_threads < <(tr , '\n' <<<"$thread_list" | sort -nu)
for count in "${all_ranks[@]}" "${all_threads[@]}"; do need_count "--ranks or --threads" "$count"; done
for ranks in "${all_ranks[@]}"; do
  ((ranks <= per_node || ranks % per_node == 0)) || die "$ranks ranks do not fill whole nodes of $per_node"
done
((all_ranks[0] * all_threads[0] < all_ranks[-1] * all_threads[-1])) ||
  die "a study needs two sizes or more, as in --ranks 1,2,4"
find_imk
export IMK=$imk
for_submit=(--max-requeues 0 --sbatch --exclusive ${site:+--site "$site"})
for resource in "${resources[@]}"; do for_submit+=(--sbatch "$resource"); done
launch=()
if $dry_run; then launch=(show_command) && for_submit+=(--dry-run); fi
if $slurm; then leave_enclosing_job; else permit_local_mpirun; fi

runs=() last_job=''
for ((repeat = 1; repeat <= repeats; repeat++)); do
  for ranks in "${all_ranks[@]}"; do
    for threads in "${all_threads[@]}"; do
      run=$study/runs/ranks$ranks-threads$threads-repeat$repeat
      runs+=("$run")
      options=(--no-model --no-report "${imk_options[@]}" ${solver:+--solver "$solver"} --threads "$threads")
      if [[ -n $weak ]]; then
        options+=(--limit "$(awk -v n="$images" -v cores=$((ranks * threads)) -v stage="$weak" \
          -v least=$((all_ranks[0] * all_threads[0])) 'BEGIN { printf "%.0f", n * (cores / least) ^ (stage == "gram" ? 0.5 : 1) }')")
      fi
      if $slurm; then
        last_job=$("$jobs/submit.sh" "$corpus" "$run" --nodes $(((ranks + per_node - 1) / per_node)) \
          --ranks-per-node $((ranks < per_node ? ranks : per_node)) --threads "$threads" \
          ${last_job:+--after "$last_job" --no-check} "${for_submit[@]}" -- "${options[@]}")
        if $dry_run; then echo "$last_job" && last_job=JOB_${#runs[@]}; fi
        continue
      fi
      binding=()
      ((threads == 1)) || binding=(--bind-to none)
      command=("${IMK_MPIRUN:-mpirun}" -n "$ranks" "${binding[@]}" "$imk" run "$corpus" -o "$run" "${options[@]}")
      if $dry_run; then show_command "${command[@]}" && continue; fi
      echo "Ranks $ranks, threads $threads, repeat $repeat of $repeats" >&2
      mkdir -p -- "$study/runs"
      "${command[@]}" >"$run.log" 2>&1 || { tail "$run.log" >&2 && exit 1; }
      rm -rf -- "$run/features" "$run/fits"
    done
  done
done

analysis=("$imk" scaling "${runs[@]}" -o "$study" ${weak:+--weak})
if $slurm; then
  "${launch[@]}" sbatch --parsable --job-name=imk-scaling --ntasks=1 "--dependency=afterok:$last_job" --kill-on-invalid-dep=yes \
    "--output=${study//%/%%}/scaling-%j.log" "${resources[@]}" "$jobs/slurm-job.sh" "$site" 0 "${analysis[@]}"
else
  "${launch[@]}" "${IMK_MPIRUN:-mpirun}" -n 1 "${analysis[@]}"
fi
