"""Which records are rows: compacted streams, `history`, and `dedupe`."""

import random
import time

import psycopg
import pytest
from helpers import wait_until
from tables import Tables

COMPACT = {"cleanup.policy": "compact"}


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir) as tables:
        yield tables


def random_versions(seed, count, keys, partitions):
    chance = random.Random(seed)
    return [
        {
            "key": f"k{chance.randrange(keys)}",
            "value": {"n": n, "group": chance.randrange(5)} if chance.random() < 0.8 else None,
            "partition": chance.randrange(partitions),
            "timestamp": chance.randrange(1, 10_000),
        }
        for n in range(count)
    ]


def latest_of(records):
    """Rows of partition, offset, milliseconds, n and group."""
    ends, latest = {}, {}
    for record in records:
        partition, value = record["partition"], record["value"]
        offset = ends[partition] = ends.get(partition, -1) + 1
        row = value and (partition, offset, record["timestamp"], value["n"], value["group"])
        latest[partition, record["key"]] = row
    return sorted(row for row in latest.values() if row)


@pytest.mark.parametrize("seed", range(3))
def test_a_compacted_stream_has_the_latest_values_before_and_after_compaction(db, seed):
    name = f"latest_{seed}"
    db.create(name, 3, COMPACT)
    records = random_versions(seed, 9000, [20, 400, 5000][seed], 3)
    for first in range(0, len(records), 1500):
        db.send_records(name, records[first : first + 1500])
    rows = latest_of(records)
    select = f'SELECT _partition, _offset, epoch_ms(_timestamp), n, "group" FROM {name}'
    cases = {
        "": rows,
        'WHERE "group" = 2': [row for row in rows if row[4] == 2],
        "WHERE _offset < 2950": [row for row in rows if row[1] < 2950],
        "WHERE _offset >= 2900 AND _partition = 1": [
            row for row in rows if row[1] >= 2900 and row[0] == 1
        ],
        "WHERE _timestamp < to_timestamp(5)": [row for row in rows if row[2] < 5000],
        "LIMIT 7": rows[:7],
        "ORDER BY _offset, _partition LIMIT 7": sorted(rows, key=lambda row: row[1])[:7],
        "ORDER BY _timestamp DESC, n LIMIT 7": sorted(rows, key=lambda row: (-row[2], row[3]))[:7],
    }
    assert db.column(f"SELECT count(*) FROM history({name})") == [len(records)]
    for _ in ("stored", "compacted"):
        for clause, expected in cases.items():
            assert db.rows(f"{select} {clause}") == expected, clause
        assert db.column(f"SELECT count(*) FROM {name}") == [len(rows)]
        db.session.execute(f"VACUUM {name}")
    assert db.column(f"SELECT count(*) FROM history({name})")[0] < len(records)


def test_aborted_and_open_transactions_replace_nothing(db):
    db.create("undecided", 1, COMPACT)
    db.send("undecided", {"n": 1}, key="k")
    with Tables(db.server, **{"transactional.id": "undecided"}) as writer:
        writer.producer.init_transactions()
        for end, expected in [("abort_transaction", 1), ("commit_transaction", 2)]:
            writer.producer.begin_transaction()
            writer.send("undecided", {"n": 2}, key="k")
            assert db.column("SELECT n FROM undecided") == [1]
            getattr(writer.producer, end)()
            assert db.column("SELECT n FROM undecided") == [expected]


def test_a_value_that_does_not_decode_is_a_version(db):
    db.create("spoilt", 1, COMPACT)
    db.send("spoilt", "old junk", {"n": 1}, key="a")
    db.send("spoilt", {"n": 2}, "new junk", key="b")
    assert db.rows("SELECT n, _error IS NULL FROM spoilt") == [(1, True), (None, False)]
    assert [notice.split()[0] for notice in db.notices] == ["1"]


def test_records_without_keys_from_before_compaction_was_set_all_stay(db):
    db.send("turned", {"n": 1}, {"n": 2})
    db.send("turned", {"n": 3}, {"n": 4}, key="")
    db.session.execute("ALTER STREAM turned SET (compact = true)")
    assert db.column("SELECT n FROM turned") == [1, 2, 4]


def test_history_takes_any_spelling_of_a_name(db):
    db.create("crm.eu.People", 1, COMPACT)
    db.send("crm.eu.People", {"id": 1, "ID": 2}, {"id": 3, "ID": 4}, None, key="k")
    for name in [
        'crm."eu.People"',
        'weir.crm."eu.people"',
        '"crm.eu.People"',
        "'crm.eu.People'",
        """'crm."eu.People"'""",
    ]:
        rows = db.rows(f'SELECT h._offset, "ID", _value IS NULL FROM history({name}) h')
        assert rows == [(0, 2, False), (1, 4, False), (2, None, True)], name
    assert db.rows("SELECT * FROM history(%s) WHERE _offset = 1", ["crm.eu.People"]) == [(3, 4)]
    assert db.rows('SELECT * FROM crm."eu.People"') == []
    db.session.execute('CREATE VIEW every_person AS SELECT id FROM history(crm."eu.People")')
    assert db.column("SELECT * FROM every_person") == [1, 3, None]
    for name in ["absent", "NULL", "''", "every_person"]:
        with pytest.raises(psycopg.errors.UndefinedTable):
            db.rows(f"SELECT * FROM history({name})")


def test_the_first_of_resent_events_stays_across_partitions(db):
    db.create("resent", 4, {"weir.dedupe": "id"})
    assert db.rows("SELECT * FROM resent") == []
    chance, first, unnamed = random.Random(1), {}, []
    for round_ in range(30):
        events = [
            {"id": chance.choice([None, *range(300)]), "n": round_ * 20 + n} for n in range(20)
        ]
        db.send("resent", *events, partition=chance.randrange(4), timestamp=1000 - round_)
        for event in events:
            first.setdefault(event["id"], event["n"])
        unnamed += [event["n"] for event in events if event["id"] is None]
    expected = sorted({*first.values(), *unnamed})
    assert db.column("SELECT n FROM resent ORDER BY n") == expected
    assert db.column("SELECT n FROM resent WHERE _timestamp <= to_timestamp(0.99) ORDER BY n") == [
        n for n in expected if n >= 200
    ]
    by_partition = [db.column(f"SELECT n FROM resent WHERE _partition = {n}") for n in range(4)]
    assert sorted(sum(by_partition, [])) == expected
    assert db.column("SELECT count(*) FROM history(resent)") == [600]


def test_the_window_goes_by_arrival(db):
    db.create("windowed", 2, {"weir.dedupe": "id", "weir.dedupe.window.ms": "300"})
    # The records of one batch arrive together.
    with Tables(db.server, **{"linger.ms": 10_000}) as writer:
        events = [{"value": {"id": "a", "n": n}, "timestamp": 1 + n * 10**9} for n in range(2)]
        writer.send_records("windowed", [{**event, "partition": 1} for event in events])
    arrived = time.time()
    wait_until(lambda: time.time() > arrived + 0.31)
    db.send("windowed", {"id": "a", "n": 2}, partition=0, timestamp=1)
    assert db.column("SELECT n FROM windowed ORDER BY n") == [0, 2]


def test_a_late_commit_does_not_hide_a_row_that_was_shown(db):
    db.create("overtaken", 2, {"weir.dedupe": "id"})
    with Tables(db.server, **{"transactional.id": "overtaken"}) as writer:
        writer.producer.init_transactions()
        writer.producer.begin_transaction()
        writer.send("overtaken", {"id": 1, "n": "slow"}, {"id": 2, "n": "first"}, partition=1)
        writer.send("overtaken", {"id": 2, "n": "second"}, partition=0)
        db.send("overtaken", {"id": 1, "n": "shown"}, partition=1)
        assert db.column("SELECT n FROM overtaken") == ["shown"]
        writer.producer.commit_transaction()
    db.send("overtaken", {"id": 2, "n": "third"}, partition=0)
    assert db.column("SELECT n FROM overtaken ORDER BY id") == ["shown", "first"]


def test_dedupe_takes_any_type_and_the_key(db):
    for name, column, values in [
        ("mixed_ids", "id", [1, "1", 1, {"a": 1}, "1"]),
        ("nested_ids", "ID", [{"a": [1]}, {"a": [2]}, {"a": [1]}, {"a": None}, {"a": [2]}]),
        ("flag_ids", "id", [True, False, True, None, False]),
        ("key_ids", "_key", ["a", "b", "a", "c", "b"]),
    ]:
        db.create(name, 1, {"weir.dedupe": column})
        records = [{"value": {"id": id_, "n": n}, "key": str(id_)} for n, id_ in enumerate(values)]
        db.send_records(name, records)
        assert db.column(f"SELECT n FROM {name}") == [0, 1, 3]


def test_a_missing_dedupe_column_is_an_error_that_spares_listings(db):
    db.create("misnamed", 1, {"weir.dedupe": "evnet"})
    db.send("misnamed", {"event": 1})
    with pytest.raises(psycopg.Error, match='"misnamed" has no column "evnet" to dedupe by'):
        db.rows("SELECT * FROM misnamed")
    assert db.rows("SELECT * FROM history(misnamed)") == [(1,)]
    listing = "SELECT column_name FROM information_schema.columns WHERE table_name = 'misnamed'"
    assert db.column(listing) == ["event"]


def test_dedupe_on_a_compacted_stream_does_not_depend_on_compaction(db):
    db.create("both", 1, {**COMPACT, "weir.dedupe": "id"})
    for key, id_ in ["a1", "a2", "b2", "a1", "c1"]:
        db.send("both", {"id": id_}, key=key)
    for _ in ("stored", "compacted"):
        assert db.rows('SELECT decode(_key), id FROM "both"') == [("b", "2"), ("a", "1")]
        db.session.execute('VACUUM "both"')


def test_more_keys_than_fit_in_memory(start_weir):
    count = 90_000
    with Tables(start_weir("--memory", "192MiB")) as small:
        for name, options in [("keyed", "key = 'id', compact = true"), ("once", "dedupe = 'id'")]:
            small.session.execute(f"CREATE STREAM {name} (id TEXT, n BIGINT) WITH ({options})")
            small.session.execute(
                f"INSERT INTO {name} SELECT repeat('x', 1000) || n % {count}, n"
                f" FROM range({count + 1000}) AS numbers(n)"
            )
        totals = "SELECT count(*), min(n), max(n) FROM"
        assert small.rows(f"{totals} keyed") == [(count, 1000, count + 999)]
        assert small.rows(f"{totals} once") == [(count, 0, count - 1)]

        # Each stops the search for versions at another stage.
        for milliseconds in 3, 6, 10, 20, 3, 6, 10, 20:
            with pytest.raises(psycopg.errors.QueryCanceled):
                small.session.execute(
                    f"SET LOCAL statement_timeout = {milliseconds}; {totals} keyed"
                )
        assert small.column("SELECT n FROM keyed ORDER BY _offset DESC LIMIT 1") == [count + 999]
