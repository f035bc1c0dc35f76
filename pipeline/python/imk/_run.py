"""A whole run, and its results."""

import json
from collections.abc import Iterable, Iterator, Mapping
from html import escape
from pathlib import Path
from typing import Any

from ._inputs import AnyPath, as_path, as_paths
from ._job import run_program, shown_unless

LISTED_CLASSES = 30
CLASS_COLUMNS = {"support": "d", "precision": ".3f", "recall": ".3f", "average_precision": ".3f"}


class Results(Mapping[str, Any]):
    """The fields of results.json, as keys and as attributes, and the run's `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._fields: dict[str, Any] = json.loads((folder / "results.json").read_bytes())

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"the results have no field '{name}'")
        return self[name]

    def _headline(self) -> str:
        low, high = self["accuracy_interval"]
        several = f"mean average precision {self['mean_average_precision']:.4f}, " if self["multi_label"] else ""
        sizes = f"{self['images']} images in {len(self['classes'])} classes"
        accuracy = f"accuracy {self['accuracy']:.4f} (95%: {low:.4f} to {high:.4f})"
        return f"{several}{accuracy}, baseline {self['baseline']['accuracy']:.4f}; {sizes}"

    def __repr__(self) -> str:
        return f"<imk results: {self._headline()}; {self.folder}>"

    def _repr_html_(self) -> str:
        classes, caption = self["classes"], ""
        if len(classes) > LISTED_CLASSES:
            classes = sorted(classes, key=lambda item: item["recall"])[:LISTED_CLASSES]
            caption = f"<caption>The {LISTED_CLASSES} classes with the least recall</caption>"
        rows = ["".join(f"<th>{name.replace('_', ' ')}</th>" for name in ("class", *CLASS_COLUMNS))]
        for item in classes:
            cells = [escape(item["name"]), *(format(item[name], form) for name, form in CLASS_COLUMNS.items())]
            rows.append("".join(f"<td>{cell}</td>" for cell in cells))
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        # The classes keep a notebook from reading names such as $5 as formulas.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{self._headline().capitalize()}</b></p>'
            f"<table>{caption}{body}</table><p>The run is in <code>{escape(str(self.folder))}</code>.</p></div>"
        )


def run(
    corpus: AnyPath | Iterable[AnyPath], output: AnyPath, *, ranks: int = 1, quiet: bool = False, **options: object
) -> Results:
    """`imk run CORPUS -o OUTPUT` on that many ranks. Options are the program's, as `max_points=500`.

    Ctrl-C stops it, and the same call resumes it.
    """
    folder = as_path(output, "output")
    run_program(["run", *as_paths(corpus, "corpus"), "-o", folder], options, ranks, shown_unless(quiet))
    return Results(folder)
