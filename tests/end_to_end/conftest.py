import pytest
from archives import images, project, trained  # noqa: F401
from fixtures import corpus, noisy_sets, own_corpus, reference, run  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="a skipped test fails the run")


def pytest_configure(config):
    config.addinivalue_line("markers", "testbed: a slow check of installation or of a testbed, for tests/run.sh --all")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        print(f"\n--no-skips: {len(skipped)} skipped, so the run fails")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
