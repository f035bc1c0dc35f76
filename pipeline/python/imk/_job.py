"""Starting the program, passing its log on, and stopping it resumably."""

import numbers
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence

from . import _core
from ._installation import PROGRAM
from ._options import in_keywords, settings_of

BAD_INPUT = 2
LOG_LINES_IN_AN_ERROR = 20

# Ranks share this machine's cores as threads, and a notebook in a container is often root. The caller's own values win.
LAUNCHER_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}

# What a launcher tells each of its processes. With it, the program would take this process's place in the job.
LAUNCHED = ("OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "SLURM_STEP_ID")
LAUNCHERS_OWN = re.compile(
    r"OMPI_(?!MCA_|ALLOW_RUN_AS_ROOT)|OMPI_MCA_(ess|orte_|pmix|plm|ras|initial_wdir|num_procs)"
    r"|PMIX_|PMI_|PRTE_|HYDRA_|HYDI_|MPI_LOCAL|SLURM_(?!MEM_PER_|CPUS_ON_NODE)"
)


def environment() -> dict[str, str]:
    own = dict(os.environ)
    if any(name in own for name in LAUNCHED):
        own = {name: value for name, value in own.items() if not LAUNCHERS_OWN.match(name)}
    return {**LAUNCHER_SETTINGS, **own}


def as_arguments(options: Mapping[str, object], ranks: int) -> list[str]:
    settings = settings_of(options)
    # joblib and threadpoolctl limit a worker through OpenMP.
    if _core.usual_threads() < len(os.sched_getaffinity(0)):
        settings.setdefault("threads", str(max(1, _core.usual_threads() // ranks)))
    arguments = []
    for name, value in settings.items():
        arguments += [f"--{name}={value}"] if value else [f"--{name}", ""]
    return arguments


def launcher(ranks: object) -> list[str]:
    if isinstance(ranks, bool) or not isinstance(ranks, numbers.Integral):
        raise TypeError(f"ranks must be a whole number, not {ranks!r}")
    if int(ranks) < 1:
        raise ValueError(f"ranks must be at least 1, not {ranks}")
    if ranks == 1:
        return []
    # The build's own, since one of another MPI would start each rank alone.
    program = shutil.which(_core.MPIEXEC) or shutil.which("mpiexec")
    if not program:
        raise RuntimeError("ranks above 1 need mpiexec; get it with 'sudo apt-get install openmpi-bin'")
    return [program, "-n", str(ranks)]


def stop(job: "subprocess.Popen[str]") -> None:
    """mpiexec passes SIGUSR1 on, and the ranks store their work. A second Ctrl-C does not wait for that."""
    try:
        job.send_signal(signal.SIGUSR1)
        job.communicate()
    except KeyboardInterrupt:
        job.terminate()
        job.wait()


def shown_unless(quiet: bool) -> Callable[[str], None]:
    def show(line: str) -> None:
        if not quiet:
            print(line, end="", file=sys.stderr, flush=True)

    return show


def run_program(
    arguments: Sequence[object],
    options: Mapping[str, object],
    ranks: int,
    on_line: Callable[[str], object],
    with_summary: bool = False,
) -> None:
    """Passes on the log, and the summary if asked. Raises ValueError for a refusal, and RuntimeError for a failure."""
    command = [*launcher(ranks), str(PROGRAM), *map(str, arguments), *as_arguments(options, ranks)]
    log = []
    # In a session of its own, where the terminal's Ctrl-C does not make mpiexec kill the ranks.
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if with_summary else subprocess.DEVNULL,
        stderr=subprocess.STDOUT if with_summary else subprocess.PIPE,
        env=environment(),
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as job:
        try:
            for line in job.stdout or job.stderr or ():
                log.append(line)
                on_line(line)
            job.wait()
        except BaseException:
            stop(job)
            raise
    if job.returncode == 0:
        return
    errors = [line.removeprefix("imk: ").removeprefix("error: ").strip() for line in log if line.startswith("imk: ")]
    message = in_keywords(errors[0]) if errors else "".join(log[-LOG_LINES_IN_AN_ERROR:])
    if job.returncode == BAD_INPUT:
        raise ValueError(message)
    raise RuntimeError(f"imk ended with status {job.returncode}: {message}")
