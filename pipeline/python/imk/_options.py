"""Keyword arguments as options of the program, whose table is the only one."""

import difflib
import numbers
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from . import _core

_KINDS = {name.replace("-", "_"): kind for name, kind in _core.option_kinds().items()}
ALL = [*_KINDS, "config"]
FLAGS = [name for name, (is_flag, _, _) in _KINDS.items() if is_flag]
REPEATED = [name for name, (_, repeats, _) in _KINDS.items() if repeats]
ABOUT_THE_CORPUS = [name for name, (_, _, about_the_corpus) in _KINDS.items() if about_the_corpus]


def require_known(options: Mapping[str, object], known: Collection[str]) -> None:
    for name in options.keys() - known:
        hints = "".join(f"; did you mean '{close}'?" for close in difflib.get_close_matches(name, known, n=1))
        raise TypeError(f"unknown option '{name}'{hints}")


def text_of(name: str, value: object) -> str:
    if isinstance(value, (bool, np.bool_)):
        return "true" if value else "false"
    if name in FLAGS:
        raise TypeError(f"{name} must be True or False, not {value!r}")
    if isinstance(value, (list, tuple, np.ndarray)):
        return ("\n" if name in REPEATED else ",").join(text_of(name, item) for item in value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, (str, numbers.Real)):
        return str(value)
    raise TypeError(f"{name} must be a number, a string, a path or a list of those, not {type(value).__name__}")


def settings_of(options: Mapping[str, object]) -> dict[str, str]:
    """None leaves an option at its default, or as a run folder keeps it."""
    require_known(options, ALL)
    return {name.replace("_", "-"): text_of(name, value) for name, value in options.items() if value is not None}


def in_keywords(message: str) -> str:
    """With `--max-points` as `max_points`."""

    def keyword(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_")
        return name if name in ALL else flag[0]

    return re.sub(r"(?<![\w/-])--([a-z][a-z-]*)", keyword, message)


@contextmanager
def naming_keywords() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(in_keywords(str(error))) from None
