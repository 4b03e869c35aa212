"""A real PostgreSQL on loopback, as the reference for what clients should see."""

import contextlib

from tools.peers import PostgreSql


@contextlib.contextmanager
def running_postgres():
    """Yields a connection string."""
    with PostgreSql({"TimeZone": "UTC", "fsync": "off"}) as server:
        yield server.dsn
