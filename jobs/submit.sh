#!/usr/bin/env bash
# Usage: submit.sh CORPUS... RUN [OPTION...] [-- IMK OPTION...]
#        submit.sh [IMAGES...] LABELS.csv --predict MODEL [OPTION...] [-- IMK OPTION...]
#
# Submits a run or a prediction to Slurm, and prints the job numbers. Logs go to RUN.logs/. First, imk checks
# the options, lists the inputs, and refuses memory or time that cannot work. Without IMAGES, MODEL is a run folder,
# whose own images are labelled.
#
#   --nodes N             whole ones, with one rank each, unless one of the next two is given (1)
#   --ranks-per-node R    (1)
#   --threads T           cores for each rank (1)
#   --gpus-per-node N     run the network on that many GPUs of each node, with a rank for each
#   --gpu-partition P     for the jobs with GPUs, if it is not that of the others
#   --time T              of each job, as Slurm writes it (04:00:00)
#   --account A, --partition P, --mem SIZE, --qos Q, --constraint FEATURES
#   --sbatch OPTION       any other option of sbatch, as in --sbatch --mail-type=END; may be repeated
#   --extract             only extract; this is the default for an archive that has no classes yet
#   --staged              a chain of jobs, one for each stage
#   --stage-nodes S=N     nodes for stage S of the chain; may be repeated
#   --warn SECONDS        stop at a checkpoint this long before the time limit, and requeue (180)
#   --max-requeues N      (10)
#   --after JOB           wait for that job to succeed
#   --site FILE           modules and the launcher; see site.example.sh ($IMK_SITE, or ~/.config/imk/site.sh)
#   --no-check            leave the check to the job, where imk cannot run on the login node
#   --dry-run             print the sbatch commands instead
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=jobs/limits.sh
source "$jobs/limits.sh"

nodes=1 gpus='' gpu_partition='' ranks='' threads='' warn=180 requeues=10 after='' model='' staged=false extract=false dry_run=false check=true
declare -A stage_nodes=()
take_flag() {
  case $1 in
    --staged) staged=true ;;
    --extract) extract=true ;;
    --dry-run) dry_run=true ;;
    --no-check) check=false ;;
    *) false ;;
  esac
}
take_option() {
  case $1 in
    --nodes) need_count "$@" && nodes=$2 ;;
    --ranks-per-node) need_count "$@" && ranks=$2 ;;
    --gpus-per-node) need_count "$@" && gpus=$2 ;;
    --gpu-partition) gpu_partition=$2 ;;
    --threads) need_count "$@" && threads=$2 ;;
    --warn) need_count "$@" && warn=$2 ;;
    --max-requeues) need_count "$@" 0 && requeues=$2 ;;
    --stage-nodes)
      [[ $2 =~ ^(extract|cluster|gram|evaluate|train|report)=([1-9][0-9]*)$ ]] || die "$1 needs STAGE=N, as in cluster=2"
      stage_nodes[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
      ;;
    --after) after=$2 ;;
    --predict) model=$2 ;;
    *) false ;;
  esac
}
read_arguments "$@"
set -- "${imk_options[@]}"
leave_enclosing_job
[[ " ${resources[*]}" == *" --time="* ]] || resources+=(--time=04:00:00)
if [[ -n $ranks$threads ]]; then
  threads=${threads:-1}
  cores=("--cpus-per-task=$threads")
  # Slurm counts each hyperthread as a CPU.
  [[ " ${resources[*]}" =~ \ --(hint|threads-per-core)= || -n ${SBATCH_HINT:-} ]] || cores+=(--threads-per-core=1)
else
  cores=(--exclusive)
  [[ " ${resources[*]}" == *" --mem"[-=]* ]] || resources+=(--mem=0)
fi
gpu_ranks=${ranks:-${gpus:-1}} ranks=${ranks:-1}
[[ -z $gpu_partition || -n $gpus ]] || die "--gpu-partition needs --gpus-per-node"
((gpu_ranks >= ${gpus:-1})) || die "$gpu_ranks ranks would leave some of $gpus GPUs idle; drop --ranks-per-node"
[[ -z $gpus ]] || set -- "$@" --device gpu
[[ -n $gpus || ! " $* " =~ \ --device[\ =]gpu\  || " ${resources[*]}" =~ \ (--gres|--gpus|-G) ]] ||
  die "--device gpu needs GPUs; ask for them with --gpus-per-node"
# Unless the job is a chain, all of it runs where the GPUs are.
$staged || [[ -z $gpu_partition ]] || resources+=("--partition=$gpu_partition")
((${#paths[@]} >= 2)) || [[ -n $model && -n ${paths[*]} ]] || die "give a corpus and a run folder; see --help"
[[ -z $model ]] || ! { $staged || $extract; } || die "a prediction is one job; drop --staged and --extract"
for path in "${paths[@]:0:${#paths[@]}-1}" ${model:+"$model"} ${site:+"$site"}; do
  if [[ -e $path || $path == *'{'*'}'* ]]; then continue; fi # imk expands braces itself
  $dry_run || die "$path: no such file or folder"
  echo "${0##*/}: $path does not exist here, so nothing is checked" >&2
  check=false
done
$dry_run || command -v sbatch >/dev/null || die "sbatch is not on the PATH; submit from a login node"
find_imk
corpus=()
((${#paths[@]} == 1)) || mapfile -d '' corpus < <(realpath -msz -- "${paths[@]:0:${#paths[@]}-1}")
run=$(realpath -ms -- "${paths[-1]}") logs=$run.logs
[[ -z $model ]] || model=$(realpath -ms -- "$model")
find_partition
check_time_limit "$warn"
for count in "$nodes" "${stage_nodes[@]}"; do check_node_count "$count"; done
find_node_size
if $check && [[ -n $model ]]; then
  check_with_imk predict "$model" "${corpus[@]}" -o "$run" "$@" --check >/dev/null
elif $check; then
  # Where nothing is known of the nodes, no run is too large for them.
  [[ -z $node_cores ]] || rank_cores=$((node_cores > gpu_ranks ? node_cores / gpu_ranks : 1))
  job=(--nodes "$nodes" --ranks-per-node "$gpu_ranks" --threads "${threads:-${rank_cores:-auto}}")
  # A login node has no GPU to time.
  [[ -z $gpus ]] || check_with_imk extract "${corpus[@]}" -o "$run" "$@" --check
  plan=$(check_with_imk plan "${corpus[@]}" -o "$run" "${job[@]}" --memory "${node_megabytes:-1000000000}M" "$@" --device cpu --json)
  planned_megabytes=$(($(sed -n 's/^  "memory_limit_bytes": \([0-9]*\),$/\1/p' <<<"$plan") / 1024 / 1024))
  ((planned_megabytes <= ${node_megabytes:-$planned_megabytes})) ||
    die "imk's --memory is more than the ${node_megabytes}M that the job gets, so Slurm would kill it; drop --memory, or raise --mem"
  if grep -q '^  "labelled": 0,$' <<<"$plan"; then extract=true; fi
  # A run that was begun may have little left to do, and each stage of a chain has jobs of its own.
  [[ -e $run || " $* " =~ --device[\ =]gpu ]] || $staged || check_run_time "$plan" $((requeues + 1)) "$warn"
fi
submitted=()

# submit NODES RANKS COMMAND [ARGUMENT...], after the job before it. The arguments reach imk as they are, never
# through a shell.
submit() {
  local command=(sbatch --parsable "--job-name=imk-$3" "--nodes=$1" "--ntasks-per-node=$2" "${cores[@]}"
    "--signal=B:USR1@$warn" --requeue --open-mode=append "--output=${logs//%/%%}/%x-%j.log"
    "${resources[@]}")
  if [[ -n $gpus && $3 =~ ^(run|extract|predict)$ ]]; then
    command+=("--gpus-per-node=$gpus" ${gpu_partition:+"--partition=$gpu_partition"})
  fi
  [[ -z $after ]] || command+=("--dependency=afterok:$after" --kill-on-invalid-dep=yes)
  command+=("$jobs/slurm-job.sh" "$site" "$requeues" "$imk" "${@:3}")
  [[ -z $threads || " ${imk_options[*]}" == *" --threads"* ]] || command+=(--threads "$threads")
  if $dry_run; then
    show_command "${command[@]}"
    after=JOB_OF_${3^^}
    return
  fi
  mkdir -p -- "$logs"
  if ! after=$("${command[@]}"); then
    ((${#submitted[@]} == 0)) || scancel "${submitted[@]}"
    die "Slurm refused the $3 job, so nothing is left in the queue"
  fi
  after=${after%%;*}
  submitted+=("$after")
  echo "$after"
  echo "Submitted $3 as job $after; its log is $logs/imk-$3-$after.log" >&2
}

if [[ -n $model ]]; then
  submit "$nodes" "$gpu_ranks" predict "$model" "${corpus[@]}" -o "$run" "$@"
elif $extract; then
  submit "${stage_nodes[extract]:-$nodes}" "$gpu_ranks" extract "${corpus[@]}" -o "$run" "$@"
elif $staged; then
  submit "${stage_nodes[extract]:-$nodes}" "$gpu_ranks" extract "${corpus[@]}" -o "$run" "$@"
  # Clustering works on a sample and the report on one core, so they take less.
  submit "${stage_nodes[cluster]:-$(((nodes + 3) / 4))}" "$ranks" cluster "$run"
  for stage in gram evaluate; do submit "${stage_nodes[$stage]:-$nodes}" "$ranks" "$stage" "$run"; done
  [[ " $* " == *" --no-model "* ]] || submit "${stage_nodes[train]:-$nodes}" "$ranks" train "$run"
  [[ " $* " == *" --no-report "* ]] || submit "${stage_nodes[report]:-1}" 1 report "$run"
else
  submit "$nodes" "$gpu_ranks" run "${corpus[@]}" -o "$run" "$@"
fi
