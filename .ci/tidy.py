"""Usage: tidy.py BUILD [PATTERN]

Runs clang-tidy on each unit that the build compiles, or on those whose path has the pattern. A unit is usually a whole
folder, so the headers that its files share are checked once.
"""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = [
    "clang-tidy",
    "--quiet",
    f"--config-file={Path(__file__).parents[1] / '.clang-tidy'}",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-fno-caret-diagnostics",
]


def passes(build: str, unit: str) -> bool:
    done = subprocess.run([*TIDY, "-p", build, unit], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    build, pattern = [*sys.argv[1:], ""][:2]
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    units = sorted({command["file"] for command in commands if pattern in command["file"]})
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda unit: passes(build, unit), units))
    sys.exit(0 if verdicts and all(verdicts) else 1)


if __name__ == "__main__":
    main()
