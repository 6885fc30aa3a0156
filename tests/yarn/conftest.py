import signal

import pytest

import cluster


def pytest_addoption(parser):
    parser.addoption("--hadoop", default=cluster.VERSION, help="the version to test against")


def pytest_configure():
    # So that being told to stop still stops the JVMs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.fixture(scope="session")
def version(request):
    return request.config.getoption("--hadoop")
