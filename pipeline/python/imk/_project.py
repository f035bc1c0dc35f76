"""A run folder that holds a whole archive: its labels, picks, counts and vectors."""

import csv
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._inputs import AnyPath, as_path, as_paths, one_or_each_of
from ._job import run_program, shown_unless

# The columns of the program's tables that hold text, and those that hold whole numbers. All others hold floats.
TEXT_COLUMN = re.compile(r"path|label|proposed|status|reason|sample|class|explanation|(predicted|nearest)(_\d+)?")
WHOLE_COLUMNS = ("images", "counted")
# The program writes an apostrophe before a text that a spreadsheet would run as a formula.
FORMULA_GUARD = re.compile(r"^'(?='*[=+\-@\t\r])")


def column_of(name: str, cells: Iterable[str]) -> NDArray[Any]:
    if TEXT_COLUMN.fullmatch(name):
        return np.array([FORMULA_GUARD.sub("", cell) for cell in cells], object)
    return np.array([float(cell or "nan") for cell in cells], np.int64 if name in WHOLE_COLUMNS else np.float64)


def read_table(path: Path) -> NDArray[Any]:
    with path.open(newline="", encoding="utf-8") as text:
        names, *rows = csv.reader(text)
    columns = [column_of(name, (row[place] for row in rows)) for place, name in enumerate(names)]
    fields = np.dtype([(name, column.dtype) for name, column in zip(names, columns)])
    return np.asarray(np.rec.fromarrays(columns, dtype=fields))


def words_of(arguments: Mapping[str, object]) -> list[str]:
    """None and False leave an argument out."""
    given = {name.replace("_", "-"): value for name, value in arguments.items() if value is not None}
    return [f"--{name}" + ("" if value is True else f"={value}") for name, value in given.items() if value is not False]


class Project:
    """Each method runs the command of its name, and takes that command's arguments.

    Tables are NumPy structured arrays with the columns of the CSV. They are also written to `output`, if it is given.
    """

    def __init__(self, folder: Path, ranks: int, quiet: bool, options: Mapping[str, object]) -> None:
        if not (folder / "imk-run.txt").is_file():
            raise ValueError(f"{folder} is not an imk run folder; start one with imk.extract or imk.run")
        self.folder = folder
        self._ranks, self._quiet, self._options = ranks, quiet, options

    def __repr__(self) -> str:
        return f"<imk project: {self.folder}>"

    def _result(
        self, command: str, words: list[str], output: AnyPath | None, read: Callable[[Path], NDArray[Any]] = read_table
    ) -> NDArray[Any]:
        with tempfile.TemporaryDirectory(prefix="imk-") as scratch:
            path = Path(scratch, "result.csv") if output is None else as_path(output, "output")
            arguments = [command, self.folder, "-o", path, *words]
            run_program(arguments, self._options, self._ranks, shown_unless(self._quiet), with_summary=True)
            return read(path)

    def predict(
        self,
        output: AnyPath | None = None,
        *,
        top: int = 1,
        probabilities: bool = False,
        reject: float = 0,
        nearest: int = 0,
        explain: AnyPath | None = None,
    ) -> NDArray[Any]:
        """A row for every image of the folder, labelled from its shard."""
        arguments = dict(top=top, probabilities=probabilities, reject=reject, nearest=nearest, explain=explain)
        return self._result("predict", words_of(arguments), output)

    def pick(
        self,
        n: int = 200,
        output: AnyPath | None = None,
        *,
        class_: object = None,
        like: AnyPath | Iterable[AnyPath] = (),
        random: bool = False,
        seed: int = 0,
    ) -> NDArray[Any]:
        """The images to label next. The page to label them on is written beside `output`."""
        words = words_of(
            {"number": n, "class": None if class_ is None else str(class_), "random": random, "seed": seed}
        )
        words += [f"--like={os.fspath(path)}" for _, path in one_or_each_of(like, "like")]
        return self._result("pick", words, output)

    def count(
        self, output: AnyPath | None = None, *, report_by: str | None = None, audit: AnyPath | None = None
    ) -> NDArray[Any]:
        """A row for each sample and class. Their figure is written beside `output`."""
        return self._result("count", words_of({"report_by": report_by, "audit": audit}), output)

    def vectors(self, output: AnyPath | None = None) -> NDArray[np.float32]:
        """Each image's pooled vector, in the order of `predict`. A .npy `output` is mapped, so it may exceed memory."""

        def read(path: Path) -> NDArray[Any]:
            vectors: NDArray[Any] = np.load(path, mmap_mode=None if output is None else "r")
            return vectors

        return self._result("export", ["--format=vectors"], output, read)


def open(
    folder: AnyPath, *, ranks: int = 1, quiet: bool = False, threads: int | None = None, memory: str | None = None
) -> Project:
    """A run folder, whose commands then run on that many ranks."""
    return Project(as_path(folder, "folder"), ranks, quiet, {"threads": threads, "memory": memory})


def extract(
    corpus: AnyPath | Iterable[AnyPath], output: AnyPath, *, ranks: int = 1, quiet: bool = False, **options: object
) -> Project:
    """`imk extract CORPUS -o OUTPUT`, with options as for `run`. It returns the opened folder."""
    folder = as_path(output, "output")
    run_program(["extract", *as_paths(corpus, "corpus"), "-o", folder], options, ranks, shown_unless(quiet))
    return Project(folder, ranks, quiet, {})
