"""What SQL and `weir consume` show of transactions."""

import json
import random
import threading

import psycopg
import pytest
from helpers import read_until, run_weir, spawn_weir
from stored import Writer, create, held, selected, sql


def columns(server, stream):
    return [(name, kind) for name, kind, *_ in sql(server, f"DESCRIBE {stream}")]


def test_sql_sees_records_behind_an_open_transaction_and_none_of_it(shared_weir):
    create(shared_weir, "behind")
    plain, slow, quick = Writer(shared_weir), Writer(shared_weir, "a"), Writer(shared_weir, "b")
    pending = slow.send("behind", {"n": 1}, {"n": 2})
    visible = plain.send("behind", {"n": 3}) + quick.send("behind", {"n": 4})
    quick.commit()
    quick.send("behind", {"n": 5})
    quick.abort()
    assert selected(shared_weir, "behind") == visible
    assert sql(shared_weir, "SELECT count(*), sum(n) FROM behind") == [(2, 7)]
    [(stable, end)] = sql(
        shared_weir, "SELECT stable_offset, end_offset FROM weir_partitions WHERE stream = 'behind'"
    )
    assert stable == 0 and end > visible[-1].offset
    slow.commit()
    assert selected(shared_weir, "behind") == pending + visible


def test_columns_come_from_committed_records_only_however_late_they_commit(weir):
    create(weir, "late")
    plain, kept, dropped = Writer(weir), Writer(weir, "kept"), Writer(weir, "dropped")
    kept.send("late", {"n": 0.5, "extra": True}, "not JSON")
    dropped.send("late", {"n": "text", "never": 1})
    plain.send("late", {"n": 1})
    assert columns(weir, "late") == [("n", "BIGINT")]
    dropped.abort()
    assert columns(weir, "late") == [("n", "BIGINT")]
    kept.commit()
    for _ in range(2):
        assert columns(weir, "late") == [("n", "DOUBLE"), ("extra", "BOOLEAN")]
        assert sql(weir, "SELECT sum(n), count(_error), count(*) FROM late") == [(1.5, 1, 3)]
        weir.restart()


def test_a_stream_of_nothing_but_aborted_records_is_empty(shared_weir):
    create(shared_weir, "void")
    writer = Writer(shared_weir, "void")
    # More than one read's worth, so that a read comes back with no batch.
    writer.send("void", *({"pad": "x" * 100_000} for _ in range(100)))
    writer.abort()
    assert sql(shared_weir, "SELECT count(*) FROM void") == [(0,)]
    last = writer.send("void", {"n": 1})
    writer.commit()
    assert selected(shared_weir, "void") == last


def test_random_interleavings_match_a_model_after_every_step(shared_weir):
    create(shared_weir, "mixed", 2)
    generator = random.Random(1)
    writers = {Writer(shared_weir, f"mixed{n}"): [] for n in range(3)}
    plain, committed = Writer(shared_weir), []
    for step in range(90):
        writer = generator.choice([plain, *writers])
        if writer is not plain and writers[writer] and generator.random() < 0.5:
            if generator.random() < 0.6:
                writer.commit()
                committed += writers[writer]
            else:
                writer.abort()
            writers[writer] = []
        else:
            sent = writer.send("mixed", {f"k{step}": step}, partition=generator.randrange(2))
            writers.get(writer, committed).extend(sent)
        assert selected(shared_weir, "mixed") == sorted(committed)
        keys = {key for record in committed for key in json.loads(record.value)}
        assert {name for name, _ in columns(shared_weir, "mixed") if name[0] == "k"} == keys


def test_a_total_over_balanced_transfers_is_always_zero(start_weir):
    weir = start_weir("--shards", 3)
    for stream in ("debits", "credits"):
        create(weir, stream, 3)
        Writer(weir).send(stream, {"amount": 0})
    done = threading.Event()

    def transfer(name):
        writer, generator = Writer(weir, name, **{"linger.ms": 0}), random.Random(name)
        while not done.is_set():
            amount = generator.randrange(1, 1000)
            writer.send("debits", {"amount": -amount}, partition=generator.randrange(3))
            if generator.random() < 0.2:
                writer.abort()
                continue
            writer.send("credits", {"amount": amount}, partition=generator.randrange(3))
            writer.commit()

    threads = [threading.Thread(target=transfer, args=[name]) for name in "ab"]
    for thread in threads:
        thread.start()
    try:
        counts = set()
        with psycopg.connect(weir.dsn, autocommit=True) as session:
            while len(counts) < 150:
                assert all(thread.is_alive() for thread in threads)
                both = "SELECT sum(amount), count(*) FROM (FROM debits UNION ALL FROM credits)"
                total, count = session.execute(both).fetchone()
                assert total == 0
                counts.add(count)
    finally:
        done.set()
        for thread in threads:
            thread.join()


@pytest.fixture(scope="module")
def letters(shared_weir):
    """Committed: a, b, c, d. The last offsets are an aborted record and markers."""
    create(shared_weir, "letters")
    writer = Writer(shared_weir, "letters")
    for values in ["ab", "X", "c", "Y" * 40, "d", "Z"]:
        writer.send("letters", *values)
        writer.commit() if values.islower() else writer.abort()
    return shared_weir


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", "abcd"),
        ("--from -0", ""),
        ("--from -1", "d"),
        ("--from -3", "bcd"),
        ("--from -5", "abcd"),
        ("--from 3", "cd"),
        ("--uncommitted", "abXc" + "Y" * 40 + "dZ"),
        ("--uncommitted --from -2", "dZ"),
    ],
)
def test_consume_prints_committed_records_and_counts_records_not_offsets(letters, flags, expected):
    output = run_weir(letters, "consume", "letters", *flags.split()).stdout.decode()
    assert output.replace("\n", "") == expected


def test_a_group_that_has_read_everything_has_no_lag(letters):
    assert len(held(letters, "letters")) == 4
    assert run_weir(letters, "consume", "letters", "--group", "all").stdout == b"a\nb\nc\nd\n"
    assert sql(letters, "SELECT lag FROM weir_groups WHERE group_id = 'all'") == [(0,)]


def test_consume_stops_at_an_open_transaction_and_follows_once_it_ends(shared_weir):
    create(shared_weir, "stalled")
    plain, slow = Writer(shared_weir), Writer(shared_weir, "stalled")
    plain.send("stalled", "first")
    slow.send("stalled", "second")
    plain.send("stalled", "third")
    assert run_weir(shared_weir, "consume", "stalled").stdout == b"first\n"
    with spawn_weir(shared_weir, "consume", "stalled", "--follow") as process:
        assert read_until(process.stdout, b"\n") == b"first\n"
        slow.commit()
        assert read_until(process.stdout, b"third\n") == b"second\nthird\n"
