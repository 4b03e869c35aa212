"""The flat Events as a CSV file, and as a table in Weir or PostgreSQL."""

from pathlib import Path
from typing import Any

import psycopg

from bench.query import SHAPES, open_duckdb

FLAT = SHAPES[0]
TYPES = {
    "event_id": "BIGINT",
    "user_id": "BIGINT",
    "country": "TEXT",
    "kind": "TEXT",
    "url": "TEXT",
    "price": "FLOAT8",
    "paid": "BOOLEAN",
    "ts": "TIMESTAMPTZ",
}


def write_csv(lines: Path, table: Path) -> str:
    """Copies JSON lines with their fields in order, and returns the columns' declarations."""
    with open_duckdb() as database:
        database.execute("SET TimeZone = 'UTC'")
        names = database.read_json(str(lines)).columns
        typed = database.read_json(str(lines), columns={name: TYPES[name] for name in names})
        typed.write_csv(str(table), header=True)
    return ", ".join(f"{name} {TYPES[name]} NOT NULL" for name in names)


def copy_into_events(session: psycopg.Connection[Any], table: Path, count: int) -> None:
    with session.cursor() as cursor, table.open("rb") as file:
        with cursor.copy("COPY events FROM STDIN (FORMAT csv, HEADER)") as copy:
            while block := file.read(1 << 20):
                copy.write(block)
        if cursor.rowcount != count:
            raise RuntimeError(f"{cursor.rowcount} of {count} rows were loaded")
