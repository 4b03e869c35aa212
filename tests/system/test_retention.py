"""Retention, trimming and deletion, and the disk space that they give back."""

import contextlib
import random
import time

import psycopg
import pytest
from confluent_kafka import ShareConsumer, TopicPartition
from helpers import admin_client, run_weir, wait_until
from kafka_protocol import Client, batch
from stored import (
    EAGER_REWRITER,
    ONLY_VACUUM,
    Writer,
    commit_offsets,
    create,
    held,
    noise,
    on_disk,
    selected,
    sql,
    vacuuming_until_killed,
)


@pytest.fixture
def weir(start_weir):
    """Streams share files only with others on their shard."""
    return start_weir(*ONLY_VACUUM, "--shards", 1)


def configure(server, stream, *settings):
    run_weir(server, "stream", "config", "set", stream, *settings)


def trim(server, stream, partition, offset):
    admin = admin_client(server)
    [deleted] = admin.delete_records([TopicPartition(stream, partition, offset)]).values()
    return deleted.result(30).low_watermark


def interleave(server, *streams, rounds=20, partition=0):
    """Writes the streams in turns, so that they share every file. Each batch has five records."""
    writer = Writer(server)
    written = [[] for _ in streams]
    for _ in range(rounds):
        for stream, records in zip(streams, written, strict=True):
            records += writer.send(stream, *(noise(8000) for _ in range(5)), partition=partition)
    return written


def test_nothing_expires_by_default_and_old_events_are_kept_by_their_arrival(weir):
    create(weir, "forever")
    create(weir, "hourly", retention_ms=3_600_000)
    written = {name: Writer(weir).send(name, "1970", timestamp=1) for name in ("forever", "hourly")}
    assert sql(weir, "VACUUM") == "VACUUM"
    assert {name: held(weir, name) for name in written} == written


def test_records_expire_by_arrival_whatever_their_timestamps(weir):
    create(weir, "brief", retention_ms=1000)
    writer, arrivals = Writer(weir), {}
    began = time.time()
    while time.time() < began + 2.5:
        sent = time.time()
        [record] = writer.send("brief", noise(), timestamp=int((sent + 86_400) * 1000))
        arrivals[record] = (sent, time.time())
    started = time.time()
    sql(weir, "VACUUM brief")
    ended = time.time()
    left = held(weir, "brief")
    assert left == list(arrivals)[len(arrivals) - len(left) :]
    assert set(left) >= {record for record, (sent, _) in arrivals.items() if sent + 1 > ended}
    assert not [record for record in left if arrivals[record][1] + 1.01 < started]


def test_offsets_go_on_after_everything_has_expired(weir):
    create(weir, "emptied", retention_ms=1)
    expired = Writer(weir).send("emptied", noise(), noise())
    wait_until(lambda: sql(weir, "VACUUM emptied") and not selected(weir, "emptied"))
    assert on_disk(weir, expired) == []
    configure(weir, "emptied", "retention.ms=-1")
    weir.kill()
    weir.start()
    assert held(weir, "emptied") == []
    fresh = Writer(weir).send("emptied", "next")
    assert fresh[0].offset == 2 and held(weir, "emptied") == fresh


def test_each_partition_keeps_its_newest_bytes(weir):
    limit = 200_000
    create(weir, "capped", 2, retention_bytes=limit)
    [long] = interleave(weir, "capped")
    [short] = interleave(weir, "capped", rounds=2, partition=1)
    sql(weir, "VACUUM capped")
    left = held(weir, "capped")
    kept = len(left) - len(short)
    assert left == long[-kept:] + short
    assert limit - 2000 <= kept * 8000 <= limit + 41_000
    assert on_disk(weir, long + short) == left


def test_records_go_once_every_group_has_consumed_them(weir):
    create(weir, "inbox", weir_retention_consumed="true")
    [records] = interleave(weir, "inbox", rounds=4)

    def after_vacuum():
        sql(weir, "VACUUM inbox")
        return held(weir, "inbox")

    assert after_vacuum() == records
    commit_offsets(weir, "fast", "inbox", {0: 17})
    commit_offsets(weir, "slow", "inbox", {0: 3})
    assert after_vacuum() == records[3:]
    weir.restart()
    assert after_vacuum() == records[3:]
    run_weir(weir, "group", "delete", "slow")
    assert after_vacuum() == records[17:]
    assert on_disk(weir, records[:15]) == []


def test_a_share_group_holds_records_until_it_has_accepted_them(weir):
    create(weir, "jobs", weir_retention_consumed="true")
    records = Writer(weir).send("jobs", "a", "b", "c")
    run_weir(weir, "group", "config", "set", "pool", "share.auto.offset.reset=earliest")
    commit_offsets(weir, "reader", "jobs", {0: 3})
    settings = {"bootstrap.servers": weir.kafka, "group.id": "pool", "log_level": 0}
    with contextlib.closing(ShareConsumer(settings)) as consumer:
        consumer.subscribe(["jobs"])
        wait_until(lambda: consumer.poll(0.1))
        sql(weir, "VACUUM jobs")
        assert held(weir, "jobs") == records
        consumer.commit_sync()
        sql(weir, "VACUUM jobs")
        left = held(weir, "jobs")
    assert len(left) < 3 and left == records[3 - len(left) :]


def test_a_trim_inside_a_batch_hides_its_first_records_and_survives_a_crash(weir):
    [records] = interleave(weir, "trimmed", rounds=3)
    assert trim(weir, "trimmed", 0, 7) == 7
    assert trim(weir, "trimmed", 0, 2) == 7
    weir.kill()
    weir.start()
    assert held(weir, "trimmed") == records[7:]
    assert sql(weir, "SELECT start_offset, end_offset FROM weir_partitions") == [(7, 15)]


def stored_bytes(server):
    return sum(path.stat().st_blocks * 512 for path in (server.data_dir / "tier2").rglob("*"))


def test_vacuum_frees_the_bytes_of_one_stream_among_others_in_the_same_files(weir):
    trimmed, kept = interleave(weir, "trimmed", "kept", rounds=50)
    weir.restart()
    before = stored_bytes(weir)
    assert on_disk(weir, trimmed) == trimmed
    trim(weir, "trimmed", 0, 200)
    sql(weir, "VACUUM trimmed")
    # The file in which the trim ends may be too little dead to be rewritten.
    assert on_disk(weir, trimmed[:180] + trimmed[200:]) == trimmed[200:]
    assert before - stored_bytes(weir) > 180 * 8000
    for _ in range(2):
        assert (held(weir, "trimmed"), held(weir, "kept")) == (trimmed[200:], kept)
        weir.restart()


def test_a_dropped_stream_keeps_its_bytes_until_it_is_purged(weir):
    doomed, kept = interleave(weir, "doomed", "kept")
    sql(weir, "DROP STREAM doomed; VACUUM")
    weir.restart()
    sql(weir, "VACUUM; UNDROP STREAM doomed")
    assert held(weir, "doomed") == doomed
    sql(weir, "DROP STREAM doomed; DROP STREAM doomed PURGE; VACUUM")
    assert on_disk(weir, doomed + kept) == sorted(kept)
    assert held(weir, "kept") == kept


def test_space_comes_back_in_the_background(start_weir):
    weir = start_weir(*EAGER_REWRITER, "--shards", 1)
    create(weir, "brief", retention_ms=1)
    kept, *dead = interleave(weir, "kept", "brief", "purged", "brief", "purged", rounds=10)
    sql(weir, "DROP STREAM purged PURGE")
    # No file stays over half dead.
    wait_until(lambda: len(on_disk(weir, sum(dead, []))) <= len(kept))
    assert (held(weir, "brief"), held(weir, "kept")) == ([], kept)


@pytest.mark.parametrize("remedy", ["purge", "trim"])
def test_a_disk_that_two_streams_filled_takes_writes_again(start_on_small_disk, remedy):
    weir = start_on_small_disk()
    with Client(weir) as client:
        for name in ("large", "kept"):
            client.create(name)
        large, small = batch(noise(100_000)), batch(noise(10_000))
        rounds = 0
        while not client.produce("large", large)["error_code"]:
            rounds += not client.produce("kept", small)["error_code"]
        assert rounds > 100
        if remedy == "purge":
            sql(weir, "DROP STREAM large PURGE")
        else:
            trim(weir, "large", 0, rounds)
        sql(weir, "VACUUM")
        wait_until(lambda: not client.produce("kept", large)["error_code"])
        assert not any(client.produce("kept", large)["error_code"] for _ in range(100))
    assert len(held(weir, "kept")) == rounds + 101


def test_a_query_outlives_the_retention_of_what_it_is_reading(weir):
    writer = Writer(weir)
    for _ in range(30):
        writer.send("read", *(noise(10_000) for _ in range(100)))
    with psycopg.connect(weir.dsn, autocommit=True) as session:
        rows = session.cursor().stream("SELECT _offset, _value FROM read")
        first, _ = next(rows)
        trim(weir, "read", 0, 2900)
        sql(weir, "VACUUM read")
        offsets = [first, *(offset for offset, _ in rows)]
    assert offsets == sorted(set(offsets)) and offsets[-100:] == list(range(2900, 3000))


def test_kill_9_during_trims_purges_and_vacuums_loses_nothing_else(start_weir):
    weir, generator = start_weir(*EAGER_REWRITER), random.Random(1)
    kept, trimmed, gone = [], [], []

    for _ in range(4):
        written = interleave(weir, "kept", "trimmed", "purged", "dropped", rounds=8)
        kept += written[0]
        trimmed += written[1]
        count = 5 * generator.randrange(1, len(trimmed) // 5)
        trim(weir, "trimmed", 0, trimmed[count].offset)
        gone += trimmed[:count] + written[2] + written[3]
        del trimmed[:count]
        with vacuuming_until_killed(weir, after=generator.uniform(0, 0.05)):
            sql(weir, "DROP STREAM purged PURGE; DROP STREAM dropped")
        weir.start()
        sql(weir, "UNDROP STREAM dropped")
        assert [held(weir, name) for name in ("kept", "trimmed", "dropped")] == [
            kept,
            trimmed,
            written[3],
        ]
        sql(weir, "DROP STREAM dropped PURGE")
    sql(weir, "VACUUM")
    # No file stays over an eighth dead.
    assert len(on_disk(weir, gone)) <= len(kept + trimmed) / 7
