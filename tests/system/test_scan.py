"""Streams as tables: their names, system columns, order, skipping and freshness."""

import datetime
import json
import random
import shutil
import threading
from pathlib import Path

import psycopg
import pytest
from helpers import wait_until
from tables import Tables

SYSTEM_COLUMNS = ["_partition", "_offset", "_timestamp", "_key", "_value", "_headers", "_error"]


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir) as tables:
        yield tables


def test_an_acknowledged_record_is_in_the_next_select(db):
    db.create("fresh", partitions=4)
    with Tables(db.server, **{"linger.ms": 0}) as writer:
        for n in range(1000):
            writer.send("fresh", {"n": n}, partition=n % 4)
            assert db.rows("SELECT count(*), max(n) FROM fresh") == [(n + 1, n)]


def test_a_statement_reads_at_one_cut(db):
    db.create("ping")
    db.create("pong")
    done = threading.Event()

    def write():
        with Tables(db.server, **{"linger.ms": 0}) as writer:
            while not done.is_set():
                writer.send("ping", {"n": 1})
                writer.send("pong", {"n": 1})

    thread = threading.Thread(target=write)
    thread.start()
    try:
        seen = set()
        while len(seen) < 100:
            assert thread.is_alive()
            counts = ", ".join(f"(SELECT count(*) FROM {name})" for name in ["ping", "pong"] * 2)
            [(ping, pong, *again)] = db.rows(f"SELECT {counts}")
            assert ping - pong in (0, 1) and again == [ping, pong]
            seen.add(ping)
    finally:
        done.set()
        thread.join()


def test_system_columns(db):
    db.create("system_columns", partitions=2)
    headers = [("h", b"1"), ("h", None)]
    db.send("system_columns", '{"a": 1}', key=b"\0k", partition=1, timestamp=1500, headers=headers)
    db.send("system_columns", None, partition=1, timestamp=1)
    assert db.rows("SELECT * FROM system_columns") == [(1,), (None,)]
    first, second = db.rows(f"SELECT {', '.join(SYSTEM_COLUMNS)} FROM system_columns")
    at = datetime.datetime.fromtimestamp(1.5, datetime.UTC)
    assert first[:5] == (1, 0, at, b"\0k", b'{"a": 1}')
    assert [(header["key"], header["value"] is None) for header in first[5]] == [
        ("h", False),
        ("h", True),
    ]
    assert second[3:] == (None, None, [], None)
    assert db.column("SELECT _headers[1].value FROM system_columns") == [b"1", None]


def test_a_stream_without_columns_shows_its_system_columns(db):
    db.create("plain")
    assert [name for name, _ in db.types("plain")] == SYSTEM_COLUMNS
    assert db.rows("SELECT * FROM plain") == []
    db.send("plain", "one", "two")
    assert [row[4] for row in db.rows("SELECT * FROM plain WHERE _offset > 0")] == [b"two"]


def test_every_legal_name_is_reachable(weir):
    names = {
        "x": "x",
        "public.x": "x$1",
        "public.only": '"only"',
        "X": '"X"',
        "shop.orders": "shop.orders",
        "Shop.orders": '"Shop".orders',
        "db1.inventory.items": 'db1."inventory.items"',
        "MixedCase": "mixedcase",
        "a-b": '"a-b"',
        ".lead": '".lead"',
        "trail.": '"trail."',
        "information_schema.tables": '"information_schema.tables"',
        **{f"{name}.x": f"{name}.x" for name in ["weir", "system", "temp", "main", "memory"]},
    }
    with Tables(weir) as db:
        for stream in names:
            db.send(stream, {"name": stream})
        for stream, table in names.items():
            assert db.column(f"SELECT name FROM {table}") == [stream]
        assert db.column('SELECT name FROM "shop.orders"') == ["shop.orders"]
        listed = db.rows(
            "SELECT table_schema, table_name FROM information_schema.columns"
            " WHERE table_catalog = 'weir' AND column_name = 'name'"
        )
        found = [db.column('SELECT name FROM weir."{}"."{}"'.format(*name)) for name in listed]
        assert sorted(found) == sorted([stream] for stream in names)
        assert {"x", "x$1", "X", "a-b"} <= set(db.column("SHOW TABLES"))


def test_a_missing_stream_gets_a_suggestion(db):
    db.send("customers", {"n": 1})
    with pytest.raises(psycopg.errors.UndefinedTable) as failure:
        db.rows("SELECT * FROM custmers")
    assert "customers" in str(failure.value)


def test_a_recreated_stream_forgets_its_columns(db):
    db.send("reborn", {"old": 1})
    assert db.types("reborn") == [("old", "BIGINT")]
    db.delete("reborn")
    with Tables(db.server) as writer:
        writer.send("reborn", {"new": 1})
    assert db.types("reborn") == [("new", "BIGINT")]


def test_streams_with_the_same_columns_are_not_confused(db):
    db.send("twin_a", {"n": 1})
    db.send("twin_b", {"n": 2})
    total = "(SELECT sum(n) FROM twin_{} GROUP BY n)"
    assert db.rows(f"SELECT {total.format('a')}, {total.format('b')}") == [(1, 2)]
    shared = "WITH t AS (SELECT n FROM twin_b) SELECT a.n + b.n FROM t a, t b LIMIT 1"
    assert db.column(shared) == [4]


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_rows_come_in_order_of_partition_and_offset(db, codec):
    stream = f"ordered_{codec}"
    chance = random.Random(1)
    db.create(stream, partitions=2)
    with Tables(db.server, **{"compression.type": codec}) as writer:
        for partition in (1, 0):
            numbers = range(partition * 12_000, (partition + 1) * 12_000)
            values = ({"n": n, "pad": chance.randbytes(250).hex()} for n in numbers)
            writer.send(stream, *values, partition=partition)
    assert db.column(f"SELECT n FROM {stream}") == list(range(24_000))
    assert db.column(f"SELECT n FROM {stream} LIMIT 2 OFFSET 17000") == [17_000, 17_001]


def test_skipping_keeps_exactly_the_rows_that_pass(db):
    chance = random.Random(2)
    db.create("skips", partitions=3)
    for _ in range(60):
        start, partition = chance.randrange(1, 5000), chance.randrange(3)
        times = [start + chance.randrange(300) for _ in range(20)]
        db.send_records("skips", [dict(value={}, timestamp=t, partition=partition) for t in times])
    extremes = [-(2**63) + 1, -(2**62), -2, 2**62, 2**63 - 1]
    for timestamp in extremes:
        db.send("skips", {}, timestamp=timestamp, partition=0)

    def constant(column):
        if column != "_timestamp":
            return chance.randrange(-1, 4 if column == "_partition" else 450)
        if chance.random() < 0.2:
            return chance.choice(["'infinity'", "'-infinity'"])
        microseconds = chance.randrange(-5, 5300) * 1000 + chance.choice([0, 0, 1, 999])
        return f"make_timestamptz({microseconds}::BIGINT)"

    def condition(depth):
        if depth and chance.random() < 0.6:
            return f"({condition(depth - 1)} {chance.choice(['AND', 'OR'])} {condition(depth - 1)})"
        column = chance.choice(["_partition", "_offset", "_timestamp", "_timestamp"])
        one, other = constant(column), constant(column)
        operator = chance.choice(["<", "<=", "=", ">=", ">", "<>"])
        return chance.choice(
            [f"{column} {operator} {one}", f"{one} {operator} {column}"]
            + [f"{column} BETWEEN {one} AND {other}", f"{column} IN ({one}, {other})"]
        )

    assert db.column("SELECT count(*) FROM skips WHERE isinf(_timestamp)") == [4]
    for where in (condition(2) for _ in range(300)):
        ids = "list(_offset * 3 + _partition ORDER BY _offset, _partition)"
        skipped = db.rows(f"SELECT {ids} FROM skips WHERE {where}")
        assert skipped == db.rows(f"SELECT {ids} FILTER ({where}) FROM skips"), where


def test_skipped_records_are_not_read(db):
    """A record that does not decode draws a notice only if the scan reads it."""
    db.create("unread", partitions=2)
    db.send("unread", "bad", partition=0, timestamp=1000)
    db.send("unread", {"n": 1}, partition=0)
    db.send("unread", {"n": 2}, partition=1)
    for where, total, read in [
        ("n > 0", 3, True),
        ("_offset >= 1", 1, False),
        ("_partition = 1", 2, False),
        ("_timestamp > now() - INTERVAL '1 hour'", 3, False),
        ("_timestamp >= '2020-01-01'", 3, False),
    ]:
        assert db.column(f"SELECT sum(n) FROM unread WHERE {where}") == [total]
        assert bool(db.notices) == read, where
    assert db.column("SELECT sum(n) FROM unread WHERE _offset > %s", [0]) == [1]
    assert db.notices == []


def test_history_larger_than_memory_is_scanned_after_a_restart(start_weir):
    weir = start_weir("--memory", "128MiB")
    with Tables(weir) as db:
        for first in range(0, 1600, 200):
            pad = "x" * 100_000
            db.send("large", *(json.dumps({"n": n, "pad": pad}) for n in range(first, first + 200)))
    weir.restart()
    with Tables(weir) as db:
        answer = db.rows("SELECT sum(n), sum(length(pad)) FROM large")
    assert answer == [(sum(range(1600)), 1600 * 100_000)]


def bytes_read(server):
    return int(Path(f"/proc/{server.process.pid}/io").read_text().split()[1])


def restart_without_summaries(server):
    server.stop()
    shutil.rmtree(server.data_dir / "tier2" / "inference", ignore_errors=True)
    server.start()


def test_history_is_read_for_inference_once_and_only_when_columns_are_needed(weir):
    size = 20_000_000
    with Tables(weir) as db:
        db.send("history", *({"n": n, "pad": "x" * (size // 200)} for n in range(200)))
    restart_without_summaries(weir)
    with Tables(weir) as db:

        def cost(query):
            before = bytes_read(weir)
            assert db.rows(query)
            return round((bytes_read(weir) - before) / size)

        assert cost("SHOW TABLES") == cost("SELECT table_name FROM information_schema.tables") == 0
        assert cost("DESCRIBE history") == 1
        assert db.column("SELECT column_count FROM duckdb_tables()") == [2]
        db.send("history", {"later": 1})
        assert cost("SELECT later FROM history WHERE _offset = 200") == 0


def test_inference_runs_in_the_background(weir):
    size = 20_000_000
    with Tables(weir) as db:
        db.send("waiting", *({"n": n, "pad": "x" * (size // 200)} for n in range(200)))
    restart_without_summaries(weir)
    before = bytes_read(weir)
    with Tables(weir) as db:
        db.send("waiting", {"later": 1})
        wait_until(lambda: bytes_read(weir) - before > size)
        assert [name for name, _ in db.types("waiting")] == ["n", "pad", "later"]
    assert bytes_read(weir) - before < 1.5 * size
