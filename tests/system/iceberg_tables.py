"""Reads streams through the Iceberg catalog, and compares them with SQL."""

import datetime
import uuid
from decimal import Decimal

import psycopg
from psycopg.rows import dict_row
from pyiceberg.catalog.rest import RestCatalog
from stored import sql

EVERY_TYPE = """
    id INT, flag BOOLEAN, small SMALLINT, big BIGINT, single REAL, wide DOUBLE PRECISION,
    cents NUMERIC(9, 2), sum NUMERIC(18, 4), huge NUMERIC(38, 10), words TEXT, raw BYTEA, day DATE,
    clock TIME, local TIMESTAMP, instant TIMESTAMPTZ, span INTERVAL, tag UUID, document JSON,
    numbers INT[], place STRUCT(city TEXT, spot STRUCT(x INT, y INT)), counts MAP(TEXT, BIGINT),
    lines STRUCT(sku TEXT, sizes INT[])[]
"""
# Each is less than the next in every column that has an order.
ROWS_OF_EVERY_TYPE = (
    r"""(1, false, -32768, -9223372036854775808, -1.5, -1e300, -9999999.99, -1.28,
        -1234567890123456789012345678.0123456789, '', '\x00', '1901-02-03', '00:00:00',
        '1950-01-01 00:00:00.000001', '1950-01-01 00:00:00+02', '-1 day',
        '00000000-0000-4000-8000-000000000001', '[]', [], '{"city": null, "spot": null}', '{}', [])
    """,
    r"""(2, false, 0, 0, 0, 0.25, 1.28, 0, 0.0000000128, 'plain', '\x7f00', '2026-03-01',
        '12:00:00', '2026-03-01 12:00:00', '2026-03-01 12:00:00Z', '0 seconds',
        '70000000-0000-4000-8000-000000000002', '"text"', [1, NULL, 3],
        '{"city": "Oslo", "spot": {"x": 1, "y": null}}', '{"a": 1, "b": null}',
        '[{"sku": "a", "sizes": [1, 2]}, null]')
    """,
    r"""(3, true, 32767, 9223372036854775807, 2.5, 1e300, 9999999.99, 99999999999999.9999,
        9999999999999999999999999999.9999999999, repeat('żółć 🦆', 100), '\xffff', '9999-12-31',
        '23:59:59.999999', '2200-01-01 00:00:00', '2200-01-01 00:00:00.5Z',
        '3 days 00:00:00.000007',
        'f0000000-0000-4000-8000-000000000003', '{"a": [1.5]}', [2147483647],
        '{"city": "Łódź", "spot": {"x": -1, "y": 2}}', '{"": 0}', '[{"sku": null, "sizes": []}]')
    """,
    # PyIceberg reads a NULL list of structs as an empty one, so only Spark's test has that.
    "(4" + ", NULL" * 20 + ", [])",
)
# The columns that have bounds, and a literal for each that only the third row reaches.
HIGH_VALUES = {
    "id": 3,
    "small": 1,
    "big": 1,
    "single": 1.0,
    "wide": 1.0,
    "cents": Decimal("1.29"),
    "sum": Decimal("0.0001"),
    "huge": Decimal("0.0000000129"),
    "words": "q",
    "day": "2026-03-02",
    "local": "2026-03-01T12:00:00.000001",
    "instant": "2026-03-01T12:00:00.000001+00:00",
}


def catalog_of(server, **properties):
    return RestCatalog("weir", uri=f"{server.http}/iceberg", **properties)


def fill_with_every_type(server, stream):
    """Each row gets a file of its own."""
    sql(server, f"CREATE STREAM {stream} ({EVERY_TYPE})")
    for row in ROWS_OF_EVERY_TYPE:
        sql(server, f"INSERT INTO {stream} VALUES {row}")
        catalog_of(server).load_table(f"public.{stream}")


def comparable(value):
    """One form for a value, whichever client has read it."""
    match value:
        case dict():
            return {key: comparable(item) for key, item in value.items()}
        case list():
            return [comparable(item) for item in value]
        case datetime.timedelta():
            days, rest = divmod(value // datetime.timedelta(microseconds=1), 86_400_000_000)
            return {"months": 0, "days": days, "microseconds": rest}
        case datetime.datetime() if value.tzinfo:
            return value.astimezone(datetime.UTC).replace(tzinfo=None)
        case datetime.time() | uuid.UUID():
            return str(value)
        case bytearray():
            return bytes(value)
    return value


def in_order(rows):
    return sorted(map(comparable, rows), key=lambda row: repr(list(row.values())))


def selected(server, stream, where="true"):
    """The rows of `SELECT *`, with JSON columns as text."""
    with psycopg.connect(server.dsn, autocommit=True, row_factory=dict_row) as session:
        columns = [
            f'"{name}"::TEXT AS "{name}"' if kind == "JSON" else f'"{name}"'
            for name, kind, *_ in map(dict.values, session.execute(f"DESCRIBE {stream}"))
        ]
        query = f"SELECT {', '.join(columns)} FROM {stream} WHERE {where}"
        return in_order(session.execute(query))


def scanned(table, **scan):
    return in_order(table.scan(**scan).to_arrow().to_pylist(maps_as_pydicts="strict"))


def check_table(server, stream, rows, **properties):
    """Loads the table, which must equal SQL and have this many rows."""
    table = catalog_of(server, **properties).load_table(f"public.{stream}")
    found = scanned(table)
    assert found == selected(server, stream)
    assert len(found) == rows
    return table
