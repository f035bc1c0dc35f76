# shellcheck shell=bash disable=SC2154
# For submit.sh: whether a job's memory and time can work. It reads $resources, and asks Slurm what the nodes have.

# The value of the last such option among the resources, as in `resource --mem`.
resource() {
  local option value=''
  for option in "${resources[@]}"; do
    [[ $option != "$1="* ]] || value=${option#*=}
  done
  printf '%s' "$value"
}

# The seconds of a time as Slurm writes it, or 0 for no limit.
seconds_in() {
  local days=0 clock=$1 first second third
  [[ ! ${1,,} =~ ^(infinite|unlimited|n/a)$ ]] || clock=0
  [[ $clock =~ ^([0-9]+-)?[0-9]+(:[0-9]+){0,2}$ ]] || die "--time '$1': write it as 90 (minutes), 04:00:00 or 2-00:00"
  [[ $clock != *-* ]] || days=${clock%-*}
  IFS=: read -r first second third <<<"${clock#*-}"
  if [[ $clock == *-* || -n $third ]]; then
    echo $((10#$days * 86400 + 10#$first * 3600 + 10#${second:-0} * 60 + 10#${third:-0}))
  else
    echo $((10#$first * 60 + 10#${second:-0}))
  fi
}

# The megabytes of a size as Slurm writes it, or 0 for all of a node's.
megabytes_in() {
  [[ ${1^^} =~ ^([0-9]+)([KMGT]?)B?$ ]] || die "--mem '$1': write it as 800M or 64G"
  local number=$((10#${BASH_REMATCH[1]}))
  case ${BASH_REMATCH[2]} in
    K) echo $(((number + 1023) / 1024)) ;;
    G) echo $((number * 1024)) ;;
    T) echo $((number * 1024 * 1024)) ;;
    *) echo "$number" ;;
  esac
}

ask_sinfo() { timeout 20 sinfo --noheader "$@" 2>/dev/null | sort -u || true; }

# Sets $partition to the one that the job will get, which sinfo marks with a star unless one is named.
find_partition() {
  local option
  partition=${SBATCH_PARTITION:-}
  for option in "${resources[@]}"; do
    [[ ! $option =~ ^(--partition=|-p)(.+)$ ]] || partition=${BASH_REMATCH[2]}
  done
  [[ -n $partition ]] || partition=$(ask_sinfo --format=%P | sed -n 's/\*$//p')
}

# That partition's nodes, in this format of sinfo's. Nothing where Slurm does not answer.
nodes_as() { ask_sinfo --Node ${partition:+"--partition=$partition"} "--format=$1"; }

# Refuses more nodes than a job of that partition may have.
check_node_count() {
  local most
  [[ -z $(resource --qos) ]] || return 0
  most=$(nodes_as %s | sed 's/.*-//; s/infinite/999999/' | sort -n | tail -n 1)
  [[ ! $most =~ ^[0-9]+$ ]] || (($1 <= most)) ||
    die "$1 nodes are past the limit of $most${partition:+ in $partition}, so the job would never start; ask for fewer, or give another --partition"
}

# Sets $job_seconds, and refuses a time that leaves no work done or that the partition does not allow.
check_time_limit() {
  local warning=$1 limit longest=0 seconds
  job_seconds=$(seconds_in "$(resource --time)")
  ((job_seconds > 0)) || return 0
  ((job_seconds > warning)) ||
    die "--time $(resource --time) is no longer than the --warn of $warning s, so each job would stop as it starts; give more time, or a shorter --warn"
  # A quality of service may lift a partition's limit.
  [[ -z $(resource --qos) ]] || return 0
  for limit in $(nodes_as %l); do
    seconds=$(seconds_in "$limit")
    ((seconds > 0 && seconds < job_seconds)) || return 0
    ((seconds < longest)) || longest=$seconds
  done
  ((longest == 0)) ||
    die "--time $(resource --time) is past the limit of $((longest / 60)) minutes${partition:+ in $partition}, so the job would never start; give another --partition, or --time $((longest / 60)), and it is requeued until it is done"
}

# Sets $node_cores to the most that a node has, and $node_megabytes to what the job would get. Either may be empty.
find_node_size() {
  local most asked
  # shellcheck disable=SC2034
  node_cores=$(nodes_as %c | sort -n | tail -n 1)
  most=$(nodes_as %m | sort -n | tail -n 1)
  ((${most:-0} > 1)) || most='' # Slurm says 1 where it keeps no count
  asked=$(resource --mem)
  node_megabytes=$(megabytes_in "${asked:-0}")
  ((node_megabytes <= ${most:-$node_megabytes})) ||
    die "--mem $asked is more than the ${most}M of the largest node; ask for less, and for more --nodes"
  ((node_megabytes > 0)) || node_megabytes=$most
}

# check_run_time PLAN JOBS WARNING: refuses a run that imk's plan, in JSON, puts far beyond so many jobs.
check_run_time() {
  local expected working=$(($2 * (job_seconds - $3)))
  expected=$(sed -n 's/^  "seconds": \([0-9]*\)\(\.[0-9]*\)\{0,1\},$/\1/p' <<<"$1")
  ((job_seconds > 0 && ${expected:-0} > 2 * working)) || return 0
  die "the run needs about $((expected / 60)) minutes, and its jobs have $((working / 60)) in all; raise --time, --nodes or --max-requeues"
}
