"""A real PostgreSQL on loopback, as the reference for what clients should see."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile

import psycopg
from helpers import run, wait_until

from tools.peers import free_port


@contextlib.contextmanager
def running_postgres():
    """Yields a connection string. PostgreSQL refuses to run as root."""
    as_user = {"user": "nobody", "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if as_user:
            shutil.chown(folder, "nobody")
        options = {"cwd": folder, **as_user}
        run("initdb", "-D", "data", "-U", "weir", "-E", "UTF8", "--no-locale", "-N", **options)
        port = free_port()
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "TimeZone=UTC"]
        command = ["postgres", "-D", "data", "-p", str(port), *(f"--{s}" for s in settings)]
        dsn = f"postgresql://weir@127.0.0.1:{port}/postgres"

        def is_ready():
            assert server.poll() is None, "PostgreSQL did not start"
            with contextlib.suppress(psycopg.OperationalError), psycopg.connect(dsn):
                return True

        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **options) as server:
            try:
                wait_until(is_ready)
                yield dsn
            finally:
                server.send_signal(signal.SIGINT)
