"""These tests run on the installed package, and compare it with the program that came with it."""

import os
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

signal.signal(signal.SIGINT, signal.default_int_handler)  # which a job in the background starts without
os.environ["IMK"] = str(Path(sys.executable).parent / "imk")
sys.path.insert(0, str(Path(__file__).parents[1] / "end_to_end"))

from archives import images, project, trained  # noqa: E402, F401
from fixtures import corpus, reference, run  # noqa: E402, F401
from tools import images_of  # noqa: E402


@pytest.fixture(scope="session")
def paths(corpus):  # noqa: F811
    return images_of(corpus)


@pytest.fixture(scope="session")
def pixels(paths):
    return np.array([np.asarray(Image.open(path)) for path in paths])


@pytest.fixture(scope="session")
def labels(paths):
    return np.array([path.parent.name for path in paths])
