"""A real PostgreSQL on loopback, as the reference for what clients should see."""

import contextlib

import psycopg

from tools.peers import PostgreSql


@contextlib.contextmanager
def running_postgres():
    """Yields a connection string."""
    with PostgreSql({"TimeZone": "UTC", "fsync": "off"}) as server:
        yield server.dsn


@contextlib.contextmanager
def own_database(dsn, name):
    """Yields the connection string of an empty database, for tests that list all that is there."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield psycopg.conninfo.make_conninfo(dsn, dbname=name)
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
