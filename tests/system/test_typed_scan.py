"""Columns that come from a declaration or a subject, and a transaction's own records."""

import psycopg
import pytest
from tables import Tables


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir) as tables:
        yield tables


def record_of(name="Row", **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": fields}


def test_a_subject_takes_the_place_of_inference(db):
    db.send("becomes_typed", {"inferred": 1})
    assert db.types("becomes_typed") == [("inferred", "BIGINT")]
    place = record_of("Place", city="string", floor="int")
    encode = db.register_avro("becomes_typed-value", record_of(id="long", place=place))
    values = [encode({"id": n, "place": {"city": f"c{n}", "floor": n}}) for n in range(5000)]
    db.send("becomes_typed", *values, None, values[0][:-1], b"\0\0\0\x7f\0")
    assert [name for name, _ in db.types("becomes_typed")] == ["id", "place"]
    totals = "SELECT count(*), count(id), sum(place.floor) FROM becomes_typed"
    assert db.rows(totals) == [(5004, 5000, sum(range(5000)))]
    assert db.notices[0].startswith("3 records")
    assert db.column("SELECT count(*) FROM becomes_typed") == [5004] and len(db.notices) == 1
    assert db.column("SELECT _offset FROM becomes_typed WHERE _error IS NOT NULL") == [
        0,
        5002,
        5003,
    ]
    # The column is NOT NULL, and these rows have no value for it.
    assert db.column("SELECT _offset FROM becomes_typed WHERE id IS NULL") == [0, 5001, 5002, 5003]


def test_a_key_schema_gives_the_columns_that_the_value_lacks(db):
    key = db.register_avro("keyed-key", record_of("Key", region="string", id="int", ID="int"))
    value = db.register_avro("keyed-value", record_of(id="long", _offset="long"))
    db.send(
        "keyed", value({"id": 1, "_offset": 2}), None, key=key({"region": "eu", "id": 3, "ID": 4})
    )
    db.send("keyed", value({"id": 5, "_offset": 6}), key="bare")
    assert [name for name, _ in db.types("keyed")] == ["id", "_offset_1", "region", "ID_1"]
    rows = [(1, 2, "eu", 4), (None, None, "eu", 4), (5, 6, None, None)]
    assert db.rows("SELECT * FROM keyed") == rows and len(db.notices) == 1
    assert db.column('SELECT "ID" FROM keyed') == [4, 4, None]
    assert db.column("SELECT _error FROM keyed")[2].startswith("the key: ")


def test_a_key_that_is_no_record_is_the_column_key(db):
    key = db.register_avro("numbered-key", {"type": "long"})
    db.send("numbered", {"value": "a"}, key=key(7))
    assert db.rows("SELECT key, value FROM numbered") == [(7, "a")]


def test_constraints_and_defaults_are_listed(db):
    db.session.execute("CREATE STREAM listed (id BIGINT NOT NULL, n INTEGER DEFAULT 7, s TEXT)")
    assert db.rows(
        "SELECT column_name, is_nullable, column_default FROM information_schema.columns"
        " WHERE table_name = 'listed' ORDER BY ordinal_position"
    ) == [("id", "NO", None), ("n", "YES", "7"), ("s", "YES", None)]


@pytest.mark.parametrize("kind", ["json", "avro"])
def test_a_transaction_reads_its_own_records_after_the_stored_ones(db, kind):
    name = f"own_{kind}"
    db.session.execute(f"CREATE STREAM {name} (n BIGINT) WITH (format = '{kind}')")
    db.session.execute(f"INSERT INTO {name} VALUES (0)")
    with Tables(db.server) as other, db.session.transaction():
        db.session.execute(f"INSERT INTO {name} VALUES (1)")
        db.session.execute(f"INSERT INTO {name} SELECT n + 2 FROM {name}")
        rows = [(0, 0), (1, None), (2, None), (3, None)]
        assert db.rows(f"SELECT n, _offset FROM {name}") == rows
        assert db.column(f"SELECT n FROM {name} WHERE _offset >= 0") == [0]
        assert db.column(f"SELECT max(_offset) FROM {name}") == [0]
        last = f"SELECT n FROM {name} ORDER BY _offset DESC NULLS FIRST, n DESC LIMIT 2"
        assert db.column(last) == [3, 2]
        assert other.column(f"SELECT n FROM {name}") == [0]
    assert db.rows(f"SELECT n, _offset FROM {name}") == [(n, n) for n in range(4)]


def test_records_that_are_rolled_back_leave_no_inferred_column(db):
    db.send("widened", {"n": 1})
    with db.session.transaction():
        db.session.execute("INSERT INTO widened (_value) VALUES (%s)", [b'{"n": 1.5, "new": true}'])
        assert db.rows("SELECT * FROM widened") == [(1.0, None), (1.5, True)]
        with Tables(db.server) as other:
            assert other.types("widened") == [("n", "BIGINT")]
        raise psycopg.Rollback
    assert db.types("widened") == [("n", "BIGINT")]


def test_own_records_replace_and_repeat_stored_ones(db):
    for name, options, expected in [
        ("own_latest", "key = 'id', compact = true", [(1, "own"), (2, "own again")]),
        ("own_once", "dedupe = 'id'", [(1, "stored"), (2, "own")]),
    ]:
        run = db.session.execute
        run(f"CREATE STREAM {name} (id INTEGER, s TEXT) WITH (partitions = 3, {options})")
        run(f"INSERT INTO {name} VALUES (1, 'stored')")
        with db.session.transaction():
            run(f"INSERT INTO {name} VALUES (1, 'own'), (2, 'own')")
            run(f"INSERT INTO {name} VALUES (2, 'own again')")
            assert db.rows(f"SELECT * FROM {name} ORDER BY id") == expected
        assert db.rows(f"SELECT * FROM {name} ORDER BY id") == expected
