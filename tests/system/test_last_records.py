"""Scans that read little: the first rows by offset or time, and what EXPLAIN ANALYZE says."""

import random

import pytest
from tables import Tables

COUNT = 60_000
CLOCKS = {
    "rising": lambda n, chance: 1 + n,
    "jittery": lambda n, chance: 1 + n + chance.randrange(3000),
    "shuffled": lambda n, chance: chance.randrange(1, 10**6),
    "falling": lambda n, chance: COUNT - n,
    "stopped": lambda n, chance: 5,
}


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir, **{"batch.num.messages": 100}) as tables:
        for name, clock in CLOCKS.items():
            chance = random.Random(name)
            tables.create(name, partitions=3)
            records = [
                {
                    "value": f'{{"n": {n}, "text": "{"x" * 100}"}}',
                    "timestamp": clock(n, chance),
                    "partition": chance.choice([0, 0, 0, 2]),
                }
                for n in range(COUNT)
            ]
            tables.send_records(name, records)
        yield tables


def check_against_sorting(db, name, filters):
    for where in filters:
        select = f"SELECT _offset, epoch_ms(_timestamp), n FROM {name} WHERE {where}"
        rows = db.rows(select)
        for place, column in enumerate(["_offset", "_timestamp"]):
            for direction, sign in [("DESC", -1), ("ASC", 1)]:
                ranked = sorted(rows, key=lambda row: (sign * row[place], row[2]))  # noqa: B023
                order = f"{select} ORDER BY {column} {direction}"
                assert db.rows(f"{order}, n LIMIT 50 OFFSET 3") == ranked[3:53], order
                values = [row[place] for row in db.rows(f"{order} LIMIT 10")]
                assert values == [row[place] for row in ranked[:10]], order
        offsets = [row[0] for row in rows]
        for extreme in (min, max):
            query = f"SELECT {extreme.__name__}(_offset) FROM {name} WHERE {where}"
            assert db.column(query) == [extreme(offsets, default=None)]


@pytest.mark.parametrize("name", CLOCKS)
def test_the_first_rows_are_those_of_a_full_sort(db, name):
    filters = ["true", "n % 5000 = 1", "n < 0", "_partition = 2 AND _offset < 9000"]
    check_against_sorting(db, name, [*filters, "_timestamp < to_timestamp(20)"])


def test_aborted_open_and_compacted_records_are_passed_over(db):
    db.create("holes", 2, {"cleanup.policy": "compact"})
    with Tables(db.server, **{"transactional.id": "holes", "batch.num.messages": 50}) as writer:
        writer.producer.init_transactions()
        for step, end in enumerate(["commit", "commit", "abort", None]):
            writer.producer.begin_transaction()
            numbers = range(step * 4000, step * 4000 + 4000)
            records = [
                {"value": {"n": n}, "key": str(n % 3000), "timestamp": n + 1} for n in numbers
            ]
            writer.send_records("holes", records)
            if end:
                getattr(writer.producer, f"{end}_transaction")()
        for _ in ("stored", "compacted"):
            assert db.column("SELECT n FROM holes ORDER BY _timestamp DESC LIMIT 1") == [7999]
            check_against_sorting(db, "history(holes)", ["true"])
            db.session.execute("VACUUM holes")
        writer.producer.abort_transaction()


@pytest.mark.parametrize("name", ["rising", "jittery", "falling", "stopped"])
def test_the_last_records_are_found_without_reading_the_rest(db, name):
    for query in [
        f"SELECT * FROM {name} ORDER BY _offset DESC LIMIT 10",
        f"SELECT * FROM {name} WHERE n % 2 = 0 ORDER BY _timestamp DESC LIMIT 10",
        f"SELECT max(_offset) FROM {name}",
    ]:
        [scan] = db.scans(query)
        read, skipped = scan["Records"]
        assert 0 < read < COUNT / 4 and read + skipped == COUNT, query


def test_explain_analyze_says_what_was_read_and_skipped(db):
    [whole] = db.scans("SELECT sum(n) FROM rising")
    assert whole["Columns"] == [1, 1] and whole["Partitions"] == [2, 1]
    assert whole["Records"] == [COUNT, 0] and whole["Batches"][0] >= COUNT / 100
    assert whole["Bytes"][0] > COUNT * 100 and whole["Bytes"][1] == 0

    [part] = db.scans("SELECT * FROM rising WHERE _partition = 2 AND _offset < 1000")
    assert part["Columns"] == [2, 0] and part["Partitions"] == [1, 2]
    assert 1000 <= part["Records"][0] < 1100 and sum(part["Bytes"]) == whole["Bytes"][0]

    [limited] = db.scans("SELECT * FROM rising LIMIT 1")
    assert limited["Records"][0] > 0
    assert len(db.scans("SELECT count(*) FROM rising JOIN falling USING (n)")) == 2
    lines = db.rows("EXPLAIN ANALYZE SELECT n FROM rising WHERE _partition = 1")
    assert any(f"{COUNT} skipped" in line[-1] for line in lines)
