"""Usage: tidy.py BUILD FILE...

Runs clang-tidy on the files. Nearly all of its time goes into the headers that they share, so the files of a folder are
checked together, as far as their private names allow.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

TIDY = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-fno-caret-diagnostics"]
# What an unindented line declares: a type, or a function, a constant or an alias that belongs to no class.
DECLARED = re.compile(r"(?:struct|class|enum) (\w+) [{:]|[ *&](\w+)(?:\(| =|\{)")


@dataclass
class Batch:
    folder: Path
    names: set[str]
    files: list[str] = field(default_factory=list)


def names_in(text: str) -> set[str]:
    lines = [line for line in text.splitlines() if line[:1].isalpha()]
    names = {kind or other for line in lines for kind, other in DECLARED.findall(line)}
    # A file must come alone if Highway has it include itself, or if it has a compiler definition of its own.
    return names | ({"alone"} if re.search("foreach_target|IMK_VERSION|IMK_ONNX_RUNTIME", text) else set())


def batches_of(files: list[str]) -> list[Batch]:
    batches: list[Batch] = []
    for file in files:
        folder, names = Path(file).parent, names_in(Path(file).read_text())
        fitting = [
            batch
            for batch in batches
            if batch.folder == folder and not batch.names & names and "alone" not in batch.names | names
        ]
        if not fitting:
            batches.append(Batch(folder, set()))
        batch = fitting[0] if fitting else batches[-1]
        batch.names |= names
        batch.files.append(file)
    return batches


def passes(build: str, files: list[str]) -> bool:
    included = [f"--extra-arg=-include{Path(file).resolve()}" for file in files[1:]]
    if included:  # one file's private names may shadow another's; the build reports true cases
        included += ["--checks=-bugprone-suspicious-include", "--extra-arg=-Wno-shadow"]
    done = subprocess.run([*TIDY, "-p", build, *included, files[0]], capture_output=True, text=True)
    if done.returncode != 0 and len(files) > 1 and "[clang-diagnostic-error]" in done.stdout:
        print(f"Not compiled together, so checked in halves: {done.stdout.splitlines()[0]}", flush=True)
        return all([passes(build, files[::2]), passes(build, files[1::2])])
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    build, *files = sys.argv[1:]
    batches = sorted((batch.files for batch in batches_of(files)), key=len, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        verdicts = list(pool.map(lambda batch: passes(build, batch), batches))
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
