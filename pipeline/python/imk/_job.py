"""Starting the program, passing its log on, and stopping it resumably."""

import numbers
import os
import shutil
import signal
import subprocess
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


def run_program(
    arguments: Sequence[object], options: Mapping[str, object], ranks: object, on_line: Callable[[str], object]
) -> None:
    """Raises ValueError for what the program refuses, and RuntimeError if it fails."""
    flags = [f"--{name}={value}" for name, value in settings_of(options).items() if value]
    log = []
    # In a session of its own, where the terminal's Ctrl-C does not make mpiexec kill the ranks.
    with subprocess.Popen(
        [*launcher(ranks), PROGRAM, *map(str, arguments), *flags],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env={**LAUNCHER_SETTINGS, **os.environ},
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as job:
        try:
            for line in job.stderr or ():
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
