"""Fixtures that run the real server. See tools/server.py for what a server offers."""

import contextlib
import shutil
import signal
import sqlite3  # noqa: F401 - loads the toolchain's libstdc++ before a wheel loads the system's
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest
from postgres_reference import running_postgres
from side_by_side import Pair
from workflow_kit import Site

from tools.minio import Minio, Prefix
from tools.peers import ApacheKafka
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


@pytest.fixture
def site(weir):
    """A session and producers on a fresh server, for tests of triggers."""
    with Site(weir) as one:
        yield one


@pytest.fixture(scope="module")
def shared_weir(tmp_path_factory):
    """One server for all the tests of a file."""
    with servers(tmp_path_factory) as start:
        yield start()


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("minio")
    with Minio(folder) as server:
        yield server
    shutil.rmtree(folder)


@pytest.fixture
def minio(minio_server):
    """An empty prefix in a bucket of its own. See tools/minio.py for what it offers."""
    minio_server.resume()
    return Prefix(minio_server)


@pytest.fixture
def start_on_s3(minio, start_weir):
    """As `start_weir`, with tier 2 in `minio`."""

    def start(*flags, environment=None, **options):
        environment = {**minio.environment, "WEIR_TIER2": minio.url, **(environment or {})}
        return start_weir(*flags, environment=environment, **options)

    yield start
    # A server stops cleanly only if its tier 2 is there.
    minio.server.resume()


@pytest.fixture(scope="session")
def postgres():
    """The connection string of one PostgreSQL for every test that compares Weir with it."""
    with running_postgres() as dsn:
        yield dsn


@pytest.fixture
def pair(shared_weir, postgres):
    with contextlib.ExitStack() as stack:
        connections = [psycopg.connect(dsn, autocommit=True) for dsn in (shared_weir.dsn, postgres)]
        yield Pair(*(stack.enter_context(contextlib.closing(one)) for one in connections))


@pytest.fixture(scope="session")
def apache_kafka():
    """One Apache Kafka broker for every test that compares Weir with it."""
    with ApacheKafka(
        {
            "offsets.topic.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "transaction.state.log.num.partitions": 1,
            "transaction.abort.timed.out.transaction.cleanup.interval.ms": 100,
        }
    ) as broker:
        yield broker


class SmallDisk:
    """A small tmpfs that only processes started under `wrapper` see, which needs no privilege."""

    def __init__(self, folder, holder):
        self.folder = folder
        self.wrapper = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        self._filler = Path(f"/proc/{holder.pid}/root{folder}/filler")

    def fill(self):
        with pytest.raises(OSError, match="No space left"), self._filler.open("ab", 0) as filler:
            while True:
                filler.write(bytes(1 << 20))

    def free(self):
        self._filler.unlink()


@pytest.fixture
def small_disk(tmp_path):
    script = 'mount -t tmpfs -o size=32m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield SmallDisk(tmp_path, holder)


@pytest.fixture
def start_on_small_disk(small_disk, start_weir):
    def start(shards=2):
        flags = ("--shards", shards, "--journal-file-bytes", "1MiB", "--disk-reserve-bytes", "4MiB")
        return start_weir(*flags, data_dir=small_disk.folder / "data", wrapper=small_disk.wrapper)

    return start
