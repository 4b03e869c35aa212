"""What inference has found outlives a restart, and is never trusted beyond its records."""

import shutil
from unittest.mock import ANY

import psycopg
import pytest
from confluent_kafka import TopicPartition
from helpers import admin_client, wait_until
from stored import Writer, sql
from tables import Tables

# Enough for a summary to be stored.
BULK = [{"text": "x" * 100_000}] * 50


def summaries(server):
    return list(server.data_dir.rglob("inference/*[0-9]"))


def columns(server):
    return [name for name, *_ in sql(server, "DESCRIBE events")]


def trim(server, offset):
    admin = admin_client(server)
    [done] = admin.delete_records([TopicPartition("events", 0, offset)]).values()
    done.result(30)


def store_summary(server, *values):
    """Only a stored summary can tell of the key `early`, as its record is trimmed."""
    Writer(server).send("events", {"early": 1}, *values, *BULK)
    assert "early" in columns(server)
    wait_until(lambda: summaries(server))
    trim(server, 1)


def test_a_summary_outlives_a_crash_and_is_extended(weir):
    store_summary(weir, "not JSON", {"n": 1, "s": {"when": ["2026-01-01"]}})
    described = sql(weir, "DESCRIBE events")
    weir.kill()
    weir.start()
    assert sql(weir, "DESCRIBE events") == described
    assert sql(weir, "SELECT _offset FROM events WHERE _error IS NOT NULL") == [(1,)]
    Writer(weir).send("events", {"n": 0.5, "late": True})
    assert columns(weir) == ["early", "n", "s", "text", "late"]
    assert sql(weir, "SELECT sum(n) FROM events") == [(1.5,)]


def varints(encoded):
    numbers, number, shift = [], 0, 0
    for byte in encoded:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            numbers.append(number)
            number = shift = 0
    return numbers


def test_the_stored_layout(weir):
    sql(weir, "CREATE STREAM events")
    sql(weir, "INSERT INTO events (k) VALUES (repeat('x', 5000000))")
    assert columns(weir) == ["k"]
    [path] = wait_until(lambda: summaries(weir))
    stored = path.read_bytes()
    assert stored[:5] == b"WINF\x01"
    made_under = [1, int(path.name.removeprefix("0-")), 0, 1000, 128]
    witness = [0, 0, ANY, ANY]
    no_numbers = [0] * 5
    field = [1, ord("k"), ANY, 0, 0, ANY, 128, 0, *no_numbers, 0, 0]
    root = [ANY, 0, *no_numbers, 1, *field, 0]
    # Offsets are signed, and so are stored doubled.
    partitions = [1, 0, 1, 0, 2, 0, 0]
    assert varints(stored[5:-4]) == [*made_under, *witness, 0, 0, 0, *root, *partitions]


def test_a_transaction_that_was_open_is_inferred_from_later(weir):
    writer = Writer(weir, "open")
    Writer(weir).send("events", {"early": 1})
    writer.send("events", {"pending": 1})
    store_summary(weir)
    weir.restart()
    assert columns(weir) == ["early", "text"]
    writer.commit()
    assert columns(weir) == ["early", "pending", "text"]


def test_damage_costs_only_another_inference(weir):
    store_summary(weir)
    weir.stop()
    [path] = summaries(weir)
    path.write_bytes(path.read_bytes().replace(b"early", b"eerly"))
    weir.start()
    assert columns(weir) == ["text"]


def test_a_summary_of_records_that_were_taken_back_is_not_used(weir, tmp_path):
    Writer(weir).send("events", {"first": 1})
    weir.stop()
    shutil.copytree(weir.data_dir, tmp_path / "earlier")
    weir.start()
    store_summary(weir)
    weir.stop()
    [path] = summaries(weir)
    stale = path.read_bytes()

    shutil.rmtree(weir.data_dir)
    shutil.copytree(tmp_path / "earlier", weir.data_dir)
    weir.start()
    Writer(weir).send("events", {"other": 2}, *BULK)
    weir.stop()
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(stale)
    weir.start()
    assert columns(weir) == ["first", "other", "text"]


def test_vacuum_full_and_dropping_discard_a_summary(weir):
    store_summary(weir)
    sql(weir, "VACUUM FULL events")
    assert columns(weir) == ["text"]
    [path] = wait_until(lambda: summaries(weir))
    assert b"early" not in path.read_bytes()
    sql(weir, "DROP STREAM events PURGE")
    weir.restart()
    wait_until(lambda: not summaries(weir))


def test_a_damaged_batch_fails_only_the_queries_that_need_it(weir):
    writer = Writer(weir)
    for value in ({"n": 1}, {"n": 2, "text": "to be damaged"}, {"n": 3}):
        writer.send("events", value)
    weir.stop()
    for path in (weir.data_dir / "tier2").rglob("*"):
        if path.is_file() and b"to be damaged" in (contents := path.read_bytes()):
            path.write_bytes(contents.replace(b"to be damaged", b"is now broken"))
    weir.start()
    with Tables(weir) as db:
        assert db.column("SELECT n FROM events WHERE _offset > 1") == [3]
        assert "may lack columns" in db.notices[0]
        assert db.column("SELECT n FROM events WHERE _offset < 1") == [1]
        with pytest.raises(psycopg.Error, match="damaged"):
            db.column("SELECT n FROM events")
