"""Key compaction, against a model that keeps each key's last committed record."""

import contextlib
import json
import os
import random
import threading

import psycopg
import pytest
from helpers import run_weir, wait_until
from stored import (
    EAGER_REWRITER,
    ONLY_VACUUM,
    Writer,
    consumed,
    create,
    held,
    noise,
    on_disk,
    selected,
    sql,
    vacuuming_until_killed,
)

EAGER = {"cleanup_policy": "compact", "min_cleanable_dirty_ratio": 0}


@pytest.fixture
def weir(start_weir):
    return start_weir(*ONLY_VACUUM)


def latest(records):
    return sorted({(record.partition, record.key): record for record in sorted(records)}.values())


def table(records):
    return [record for record in latest(records) if record.value is not None]


def updates(generator, count, keys=30):
    """A fifth are tombstones."""
    return [
        (
            f"k{generator.randrange(keys)}",
            {"n": generator.random()} if generator.randrange(5) else None,
        )
        for _ in range(count)
    ]


def test_each_key_keeps_its_last_record_and_its_offset_in_every_codec(weir):
    generator, written = random.Random(1), {}
    codecs = ["none", "gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        create(weir, codec, 2, cleanup_policy="compact")
    for _ in range(2):
        for codec in codecs:
            writer = Writer(weir, **{"compression.type": codec})
            for _ in range(5):
                written.setdefault(codec, []).extend(
                    writer.write(codec, *updates(generator, 80, 300))
                )
        sql(weir, "VACUUM")
        assert {codec: held(weir, codec) for codec in codecs} == {
            codec: latest(records) for codec, records in written.items()
        }
        weir.restart()
    [(count, total)] = sql(weir, "SELECT count(*), sum(n) FROM history(zstd)")
    values = [json.loads(record.value)["n"] for record in table(written["zstd"])]
    assert (count, total) == (len(latest(written["zstd"])), pytest.approx(sum(values)))


def test_the_table_is_the_same_before_and_after(weir):
    query = "SELECT * FROM users"
    create(weir, "users", 2, cleanup_policy="compact")
    records = Writer(weir).write("users", *updates(random.Random(3), 200))
    expected = sorted((json.loads(record.value)["n"],) for record in table(records))
    assert sorted(sql(weir, query)) == expected
    sql(weir, "VACUUM users")
    assert sorted(sql(weir, query)) == expected


def test_survivors_keep_their_timestamps_and_headers(weir):
    create(weir, "rich", cleanup_policy="compact")
    writer = Writer(weir, **{"linger.ms": 1000, "compression.type": "lz4"})
    for n, key in enumerate("abacb"):
        writer.producer.produce("rich", "x" * 100, key, timestamp=9000 - n, headers={"n": str(n)})
    assert writer.producer.flush(30) == 0
    query = "SELECT _offset, _timestamp, _headers FROM history(rich)"
    before = sql(weir, query)
    sql(weir, "VACUUM rich")
    assert sql(weir, query) == before[2:]


def test_a_tombstone_stays_for_its_retention_and_then_leaves_nothing(weir):
    create(weir, "users", cleanup_policy="compact")
    secret = Writer(weir).write("users", ("gone", noise()))
    rest = Writer(weir).write("users", ("stays", "here"), ("gone", None))
    sql(weir, "VACUUM users; VACUUM users")
    assert held(weir, "users") == rest and on_disk(weir, secret) == []
    run_weir(weir, "stream", "config", "set", "users", "delete.retention.ms=0")
    wait_until(lambda: sql(weir, "VACUUM users") and selected(weir, "users") == rest[:1])
    weir.restart()
    assert held(weir, "users") == rest[:1]
    assert run_weir(weir, "consume", "users", "--from", -1).stdout == b"here\n"
    assert Writer(weir).write("users", ("new", "x"))[0].offset == 3


def test_records_younger_than_the_least_lag_stay(weir):
    create(weir, "young", cleanup_policy="compact", min_compaction_lag_ms=3_600_000)
    records = Writer(weir).write("young", ("key", "old"), ("key", "new"), timestamp=1)
    sql(weir, "VACUUM young")
    assert held(weir, "young") == records


def test_neither_an_aborted_nor_an_open_transaction_replaces_a_value(weir):
    create(weir, "state", cleanup_policy="compact")
    writer, slow = Writer(weir, "writer"), Writer(weir, "slow")
    writer.write("state", ("a", "replaced"))
    first = writer.write("state", ("a", "1"), ("b", "1"))
    writer.commit()
    aborted = writer.write("state", ("a", noise()), ("b", None))
    writer.abort()
    pending = slow.write("state", ("b", "2"))
    sql(weir, "VACUUM state")
    assert held(weir, "state") == first and on_disk(weir, aborted[:1]) == []
    weir.restart()
    assert held(weir, "state") == first
    slow.commit()
    sql(weir, "VACUUM state")
    assert held(weir, "state") == first[:1] + pending
    assert consumed(weir, "state", "read_uncommitted") == first[:1] + pending


def test_an_idle_session_does_not_hold_compaction_back(weir):
    create(weir, "watched", cleanup_policy="compact")
    writer = Writer(weir)
    writer.write("watched", ("key", {"n": 1}))
    with contextlib.ExitStack() as stack:
        ran, described, failed = (stack.enter_context(psycopg.connect(weir.dsn)) for _ in range(3))
        ran.execute("FROM watched").fetchall()
        described.pgconn.prepare(b"kept", b"FROM watched WHERE n = $1")
        with pytest.raises(psycopg.errors.UndefinedColumn):
            failed.execute("SELECT absent FROM watched")
        last = writer.write("watched", ("key", {"n": 2}))
        sql(weir, "VACUUM watched")
        assert held(weir, "watched") == last


def test_a_running_query_keeps_the_versions_of_its_cut(weir):
    create(weir, "wide", cleanup_policy="compact")
    writer = Writer(weir)
    keys = [f"k{n}" for n in range(3000)]
    writer.write("wide", *((key, b"1" * 10_000) for key in keys))
    with psycopg.connect(weir.dsn, autocommit=True) as session:
        rows = session.cursor().stream("SELECT decode(_key), _value FROM wide")
        first = next(rows)
        last = writer.write("wide", *((key, "2") for key in keys))
        sql(weir, "VACUUM wide")
        assert [first, *rows] == [(key, b"1" * 10_000) for key in keys]
    sql(weir, "VACUUM wide")
    assert held(weir, "wide") == last


def test_a_cancelled_vacuum_leaves_the_stream_whole_and_the_session_usable(weir):
    create(weir, "slow", cleanup_policy="compact")
    writer, generator, records = Writer(weir, **{"compression.type": "gzip"}), random.Random(4), []

    def is_cancelled():
        records.extend(writer.write("slow", *updates(generator, 30_000, 30_000)))
        timer = threading.Timer(0.005, session.cancel_safe)
        timer.start()
        try:
            session.execute("VACUUM slow")
        except psycopg.errors.QueryCanceled:
            return True
        finally:
            timer.join()

    with psycopg.connect(weir.dsn, autocommit=True) as session:
        wait_until(is_cancelled)
        assert latest(selected(weir, "slow")) == latest(records)
        session.execute("VACUUM slow")
    assert held(weir, "slow") == latest(records)


def test_compaction_runs_in_the_background_and_frees_the_disk(start_weir):
    weir = start_weir(*EAGER_REWRITER)
    create(weir, "busy", **EAGER)
    writer, records = Writer(weir), []
    for _ in range(20):
        records += writer.write("busy", *((f"k{n}", noise(8000)) for n in range(10)))
    wait_until(lambda: selected(weir, "busy") == latest(records))
    wait_until(lambda: len(on_disk(weir, records)) <= 2 * len(latest(records)))
    assert held(weir, "busy") == latest(records)


def test_kill_9_during_compaction_of_transactions_changes_no_key(start_weir):
    weir, generator, committed = start_weir(*EAGER_REWRITER), random.Random(2), []
    create(weir, "churn", 2, **EAGER, delete_retention_ms=0)

    for codec in ["none", "gzip", "snappy", "lz4", "zstd"]:
        with vacuuming_until_killed(weir, after=generator.uniform(0, 0.03)):
            writers = [Writer(weir, name, **{"compression.type": codec}) for name in "ab"]
            for _ in range(8):
                pending = [writer.write("churn", *updates(generator, 10)) for writer in writers]
                for writer, records in generator.sample(
                    list(zip(writers, pending, strict=True)), 2
                ):
                    if generator.random() < 0.7:
                        writer.commit()
                        committed += records
                    else:
                        writer.abort()
                    assert table(selected(weir, "churn")) == table(committed)
            # The next round's writer aborts this by taking over its name.
            writers[0].write("churn", *updates(generator, 10))
        weir.start()
        for read in (consumed, selected):
            records = read(weir, "churn")
            assert table(records) == table(committed) and set(records) <= set(committed)
    Writer(weir, "a")
    wait_until(lambda: sql(weir, "VACUUM") and selected(weir, "churn") == table(committed))
    assert consumed(weir, "churn", "read_uncommitted") == table(committed)


def test_many_small_batches_survive_compaction_trims_and_changes_of_shards(start_weir):
    """Indexes this long have pages, which each rewrite has to rebuild."""
    seed = int(os.environ.get("WEIR_TEST_FIRST_SEED", 5))
    weir, generator, written = start_weir(*EAGER_REWRITER), random.Random(seed), []
    create(weir, "paged", 2, **EAGER | {"cleanup_policy": "compact,delete"})
    plain = []
    for shards in (3, 1, 2):
        with vacuuming_until_killed(weir, after=generator.uniform(0, 0.05)):
            writer = Writer(weir, **{"batch.num.messages": generator.choice([1, 2, 3])})
            for _ in range(2):
                written += writer.write("paged", *updates(generator, 1200, keys=2000))
                plain += writer.write("plain", *updates(generator, 200))
                assert table(selected(weir, "paged")) == table(written)
            partition, start = generator.choice(written)[:2]
            trim = ("stream", "trim", "paged", "--partition", partition, "--before", start)
            run_weir(weir, *trim)
            written = [r for r in written if r.partition != partition or r.offset >= start]
        weir.start(*EAGER_REWRITER, "--shards", shards)
        assert table(consumed(weir, "paged")) == table(written)
    wait_until(lambda: sql(weir, "VACUUM") and selected(weir, "paged") == latest(written))
    assert (held(weir, "paged"), held(weir, "plain")) == (latest(written), plain)
