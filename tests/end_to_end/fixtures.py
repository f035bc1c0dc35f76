import shutil

import pytest
from tools import SMALL, blob_sets, imk, write_sets


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """4 classes of 24 images. Read only."""
    folder = tmp_path_factory.mktemp("corpus")
    imk("synth", "-o", folder, "--classes", 4, "--per-class", 24, "--size", "80x64")
    return folder


@pytest.fixture(scope="session")
def reference(corpus, tmp_path_factory):
    """A finished run of it on one rank and one thread. Read only."""
    run = tmp_path_factory.mktemp("reference")
    imk("run", corpus, "-o", run, *SMALL, "--threads", 1)
    return run


@pytest.fixture(scope="session")
def noisy_sets(tmp_path_factory):
    """Descriptor sets whose classes overlap, so that most are support vectors. Read only."""
    return write_sets(tmp_path_factory.mktemp("noisy") / "sets.h5", *blob_sets(3000, spread=3))


@pytest.fixture
def own_corpus(corpus, tmp_path):
    return shutil.copytree(corpus, tmp_path / "corpus")


@pytest.fixture
def run(tmp_path):
    return tmp_path / "run"
