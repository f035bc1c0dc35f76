# shellcheck shell=bash
# What the job scripts share. Source it; it sets $jobs to their folder.

jobs=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck disable=SC2034
engine_version=1.32.0 # of ONNX Runtime

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 2
}

# The comment at the top of the calling script.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

need_count() { [[ $2 =~ ^(0|[1-9][0-9]*)$ && $2 -ge ${3:-1} ]] || die "$1 needs a whole number from ${3:-1}, not '$2'"; }

# read_arguments ARGUMENT..., for the scripts that submit jobs. Sets $paths; $imk_options, which follow --; $resources,
# for sbatch; and $site. It gives any other option to the script's own `take_flag NAME` or `take_option NAME VALUE`.
# shellcheck disable=SC2034
read_arguments() {
  paths=() resources=() site=${IMK_SITE:-}
  while (($#)) && [[ $1 != -- ]]; do
    case $1 in
      -h | --help) usage && exit ;;
      --*=*) set -- "$1" "${1%%=*}" "${1#*=}" "${@:2}" ;;
      -*)
        if take_flag "$1"; then shift && continue; fi
        (($# > 1)) || die "$1 needs a value, or is unknown; see --help"
        case $1 in
          --time | --account | --partition | --mem | --qos | --constraint) resources+=("$1=$2") ;;
          --sbatch)
            [[ $2 == -?* ]] || die "--sbatch needs one of sbatch's options, as in --sbatch --mail-type=END"
            resources+=("$2")
            ;;
          --site) site=$2 ;;
          *) take_option "$1" "$2" || die "unknown option $1; imk's own options go after --" ;;
        esac
        shift
        ;;
      *) paths+=("$1") ;;
    esac
    shift
  done
  imk_options=("${@:2}")
  [[ -n $site || ! -f ~/.config/imk/site.sh ]] || site=~/.config/imk/site.sh
  [[ -z $site ]] || site=$(realpath -ms -- "$site")
}

# Sets $imk: $IMK, or the binary installed with these scripts, or the checkout's build, or the one on the PATH.
find_imk() {
  local candidate
  if [[ -n ${IMK:-} ]]; then
    imk=$(command -v -- "$IMK") || die "\$IMK is '$IMK', which is not a program"
    imk=$(realpath -s -- "$imk")
    return
  fi
  for candidate in "$jobs/../../../bin/imk" "$jobs/../build/imk" "$(command -v imk)"; do
    [[ $candidate == "$jobs/../../../bin/imk" && $jobs != */share/imk/jobs ]] && continue
    if [[ -f $candidate && -x $candidate ]]; then
      imk=$(realpath -- "$candidate")
      return
    fi
  done
  die "cannot find imk; build it, or set \$IMK to the binary"
}

# Prints a command so that a shell would run it as it is.
show_command() { printf '%q ' "$@" && echo; }

# check_with_imk COMMAND ARGUMENT...: runs imk here and now, with the site's modules, and prints its output. Its notes
# are shown only if it fails.
check_with_imk() {
  local log
  if ! { log=$(bash -c '[[ -z $1 ]] || source "$1" >&2; exec "${@:2}"' check "$site" "$imk" "$@" 2>&1 >&3); } 3>&1; then
    printf '%s\n' "$log" >&2
    [[ $log != *"Give it --memory"* ]] || echo "For ${0##*/}, that is --mem." >&2
    die "nothing was submitted"
  fi
}

# Inside a job, as in an interactive shell, sbatch would hand that job's cores, memory and ranks on to the new one.
leave_enclosing_job() {
  local name
  [[ -n ${SLURM_JOB_ID:-} ]] || return 0
  for name in "${!SLURM_@}" "${!SRUN_@}" "${!PMI@}" "${!OMPI_COMM_@}"; do
    [[ $name =~ ^(SLURM_(CONF|CONF_SERVER|CLUSTERS|JWT|MPI_TYPE)|PMIX_MCA_.*)$ ]] || unset "$name"
  done
}

# Lets Open MPI start as root, as in a container, and with more ranks than cores.
permit_local_mpirun() {
  if ((EUID == 0)); then export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1; fi
  export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian or Ubuntu, so these packages are taken to be present: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Sets $python to python3, or where that is too old for the packages that the scripts install, to a later one beside it.
find_python() {
  for python in python3 python3.{14..10}; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then return; fi
  done
  die "this needs Python 3.10 or later on the PATH; load its module, install it (dnf install python3.12), or use environment.yml"
}

# Makes a virtual environment in a temporary folder, $scratch, which goes when the script ends.
make_python_environment() {
  command -v python3 >/dev/null || install_packages python3
  find_python
  "$python" -c 'import ensurepip' 2>/dev/null || install_packages python3-venv ca-certificates
  scratch=$(mktemp -d)
  trap 'rm -rf -- "$scratch"' EXIT
  "$python" -m venv "$scratch"
}

pip_install() { "$scratch/bin/pip" install --quiet --disable-pip-version-check "$@"; }

# Lets the builds of a checkout share their object files. It needs ccache.
use_compiler_cache() {
  export CXX=${CXX:-g++} CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=${CCACHE_DIR:-$jobs/../build-cache}
  # A folder's files are compiled through one file in the build folder, so build folders must lie side by side.
  CCACHE_BASEDIR=$(realpath "$jobs/..")
  export CCACHE_BASEDIR
}

# build_imk FOLDER [CMAKE OPTION...], in a checkout.
build_imk() {
  local folder=$1 packages
  shift
  if [[ -z ${CONDA_PREFIX:-} || ! -f $CONDA_PREFIX/include/hwy/highway.h ]]; then
    mapfile -t packages <"$jobs/debian-packages.txt"
    install_packages "${packages[@]}"
    "$jobs/get-engine.sh" "$jobs/../build-engine" || echo "ONNX Runtime could not be had; building without networks" >&2
  fi
  cmake -S "$jobs/.." -B "$folder" --log-level=WARNING "$@"
  cmake --build "$folder" --parallel "$(nproc)"
}
