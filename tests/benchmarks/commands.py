"""The time of every command, beside the release f26ee82, on a small and a large corpus with and without a network."""

import tempfile
from pathlib import Path

from harness import IMK, LAST_RELEASE, MOBILENET, SHARED, imk, row, timed
from in_use import read_table

CORPORA = {"small": SHARED / "corpora/four-objects.csv", "large": SHARED / "corpora/scenes.csv"}
WITHOUT_RANKS = {"plan", "status", "compare"}


def seconds_of_commands(scratch, program, corpus, options):
    run, image = scratch / "run", corpus.parent / read_table(corpus)[0]["path"]
    commands = {
        "plan": ["plan", corpus, *options],
        "extract": ["extract", corpus, "-o", run, *options],
        **{stage: [stage, run] for stage in ("cluster", "gram", "evaluate", "train", "report")},
        "run, with nothing left to do": ["run", corpus, "-o", run],
        "status": ["status", run],
        "compare": ["compare", run, run],
        "predict, one image": ["predict", run, image, "-o", scratch / "one.csv"],
        "predict": ["predict", run, corpus, "-o", scratch / "all.csv"],
        "predict --nearest 3": ["predict", run, corpus, "-o", scratch / "near.csv", "--nearest", 3],
        "predict --explain": ["predict", run, corpus, "-o", scratch / "why.csv", "--explain", scratch / "why"],
        "train --from": ["train", run, "--from", run / "model.h5"],
        "synth": ["synth", "-o", scratch / "synthetic"],
    }
    if "--network" not in options:
        commands["export"] = ["export", run, "-o", scratch / "fold.h5"]
    return {
        name: (timed(program, *words) if name in WITHOUT_RANKS else imk(*words, program=program))[0]
        for name, words in commands.items()
    }


def commands(scratch):
    for size, corpus in CORPORA.items():
        for features, options in (("without a network", []), ("with MobileNetV2", MOBILENET)):
            options = [*options, *(["--multi-label"] if corpus.stem == "scenes" else [])]
            theirs, ours = (
                seconds_of_commands(Path(tempfile.mkdtemp(dir=scratch)), program, corpus, options)
                for program in (LAST_RELEASE, IMK)
            )
            print(f"{size} corpus, {features}: speed-up over the release")
            for name, seconds in ours.items():
                row(f"  {name}", theirs[name] / seconds, ">= 0.9", f"{seconds:.2f} s")
