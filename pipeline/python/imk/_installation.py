"""The installed program, and the `imk` command that starts it."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent
PROGRAM = PACKAGE / "bin/imk"


def missing_libraries() -> str:
    """What to do about them, or nothing if all are there."""
    listing = subprocess.run(["ldd", PROGRAM], capture_output=True, text=True, errors="replace").stdout
    missing = sorted(set(re.findall(r"(\S+) => not found", listing)))
    if not missing:
        return ""
    packages = (PACKAGE / "share/imk/jobs/debian-packages.txt").read_text().split()
    return (
        f"imk needs system libraries that are missing: {', '.join(missing)}. On the system that it was built for, run\n"
        f"  sudo apt-get install {' '.join(packages)}\n"
        "Elsewhere, install imk from its source, with conda if you have no root."
    )


def main() -> None:
    if advice := missing_libraries():
        sys.exit(advice)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])
