"""Fixtures that run the real server. See tools/server.py for what a server offers."""

import contextlib
import shutil
import signal
import sys

import pytest

from tools.server import Weir


def finish(server):
    """Fails the test if the server crashed by itself or cannot stop cleanly."""
    status = server.process.poll()
    try:
        if status is None:
            server.stop()
        else:
            assert status >= 0 or status == -signal.SIGKILL, f"the server died of signal {-status}"
    finally:
        print(server.log[-8000:], file=sys.stderr)


@contextlib.contextmanager
def servers(tmp_path_factory):
    with contextlib.ExitStack() as started:

        def start(*flags, **options):
            folder = tmp_path_factory.mktemp("weir")
            started.callback(shutil.rmtree, folder)
            server = Weir(folder, *flags, **options)
            started.callback(finish, server)
            server.start()
            return server

        yield start


@pytest.fixture
def start_weir(tmp_path_factory):
    """Starts servers that end with the test: `start_weir("--shards", 4)`."""
    with servers(tmp_path_factory) as start:
        yield start


@pytest.fixture
def weir(start_weir):
    """A fresh server with default settings."""
    return start_weir()


@pytest.fixture(scope="module")
def shared_weir(tmp_path_factory):
    """One server for all the tests of a file."""
    with servers(tmp_path_factory) as start:
        yield start()
