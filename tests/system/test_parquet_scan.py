"""Queries that read Parquet, against the same queries on raw batches."""

import json
import os
import random
import struct

import psycopg
import pytest
from avro_models import Generator, encode
from confluent_kafka import TopicPartition
from helpers import admin_client
from schemas import frame, produce, register, unique_name
from stored import Writer
from tables import Tables
from test_change_feeds import FORMATS, make_feed, row

from tools import tpch

SEEDS = int(os.environ.get("WEIR_TEST_SEEDS", 6))
PLACE = "_partition, _offset, _timestamp"


class Both(Tables):
    def run(self, statement):
        self.session.execute(statement)

    def texts(self, query):
        """The rows as the server spells them, and the notices."""
        self.notices.clear()
        result = self.session.execute(query, prepare=False).pgresult
        columns = range(result.nfields)
        rows = [[result.get_value(at, it) for it in columns] for at in range(result.ntuples)]
        return rows, list(self.notices)

    def same(self, *queries):
        """Returns the answers, once they are found not to depend on Parquet."""
        self.run("SET weir.parquet = off")
        expected = [self.texts(query) for query in queries]
        self.run("RESET weir.parquet")
        for query, answer in zip(queries, expected, strict=True):
            assert self.texts(query) == answer, query
        return expected

    def parquet_rows(self, query):
        return sum(scan.get("Parquet Rows", [0])[0] for scan in self.scans(query))

    def checkpoint(self, stream, *queries):
        """Moves all of a stream to Parquet, which must change no answer."""
        before = self.same(*queries)
        self.run("CHECKPOINT")
        assert self.same(*queries) == before
        [count] = self.column(f"SELECT count(_value IS NULL) FROM history('{stream}')")
        everything = f"SELECT *, {PLACE} FROM history('{stream}') ORDER BY _error"
        assert self.parquet_rows(everything) == count > 0

    def trim(self, stream, partition, offset):
        admin = admin_client(self.server)
        [done] = admin.delete_records([TopicPartition(stream, partition, offset)]).values()
        done.result(30)


@pytest.fixture(scope="module")
def db(shared_weir):
    # Compaction must not come between two readings of a history.
    shared_weir.restart("--rewrite-interval", "1h")
    with Both(shared_weir) as tables:
        yield tables


def usual_queries(stream):
    return [
        f"SELECT *, {PLACE}, _error FROM {stream}",
        f"SELECT *, _offset FROM history({stream})",
        f"SELECT count(*) FROM {stream}",
        f"SELECT _key, _value, _headers FROM {stream} WHERE _offset % 7 = 0",
        f"SELECT *, {PLACE} FROM {stream} WHERE _offset BETWEEN 5 AND 150 AND _partition < 2",
        f"SELECT _partition, count(*), max(_offset) FROM {stream} GROUP BY 1 ORDER BY 1",
        f"SELECT {PLACE} FROM {stream} ORDER BY _timestamp DESC, 1, 2 LIMIT 5",
    ]


# For each type, what row `i` holds. Every seventh is NULL.
TYPES = {
    "BOOLEAN": "i % 3 = 0",
    "TINYINT": "i % 100",
    "SMALLINT": "-i",
    "INTEGER": "i * 1000",
    "BIGINT": "i * 1000000000000",
    "REAL": "['0', '-0.0', 'NaN', '1.5', '-Infinity'][1 + i % 5]::REAL",
    "DOUBLE PRECISION": "['-0.0', '0.1', 'NaN', '1e300'][1 + i % 4]::DOUBLE",
    "NUMERIC(9, 2)": "i * 0.25",
    "NUMERIC": "i * 1.000000000000000001",
    "TEXT": "repeat('é', i % 30) || i % 11",
    "BYTEA": "encode(repeat('x', i % 20))",
    "DATE": "DATE '1969-12-01' + i::INT",
    "TIME": "TIME '23:00:00.000001' + to_seconds(i)",
    "TIMESTAMP": "TIMESTAMP '1969-12-31 23:59:00.123456' + to_seconds(i)",
    "TIMESTAMPTZ": "TIMESTAMPTZ '2026-01-01 00:00:00+00' + to_hours(i)",
    "INTERVAL": "to_months(i::INT) + to_milliseconds(i)",
    "UUID": "md5(i::TEXT)::UUID",
    "JSON": "to_json({'a': i})",
    "INT[]": "range(i % 4)",
    "STRUCT(a INT, b STRUCT(c TEXT, d BIGINT[]))": "{'a': nullif(i, 1), 'b': {'c': 'x', 'd': [i]}}",
    "STRUCT(a SMALLINT, b TIME)": "{'a': i, 'b': TIME '01:02:03'}",
    "MAP(TEXT, INT)": "map(['k' || i], [i])",
}


@pytest.mark.parametrize("format_name", ["json", "json_schema", "avro", "protobuf"])
def test_every_type_reads_and_filters_the_same(db, format_name):
    name = f"types_{format_name}"
    columns = ", ".join(f"c{place} {kind}" for place, kind in enumerate(TYPES))
    db.run(f"CREATE STREAM {name} ({columns}) WITH (format = '{format_name}', partitions = 3)")
    kinds = dict(db.types(name))
    values = ", ".join(f"CASE WHEN i % 7 > 0 THEN {value} END" for value in TYPES.values())

    def insert(first, end):
        db.run(
            f"INSERT INTO {name} ({', '.join(kinds)}, _partition)"
            f" SELECT {values}, i % 3 FROM range({first}, {end}) AS numbers(i)"
        )

    insert(0, 300)
    queries = usual_queries(name)
    for column, kind in kinds.items():
        tests = [f"{column} IS NULL"]
        if kind != "JSON" and not kind.endswith(("]", "))")) and not kind.startswith(("S", "M")):
            for [text] in db.rows(f"SELECT {column}::TEXT FROM {name} WHERE _offset = 1 LIMIT 2"):
                tests += [f"{column} {how} '{text}'::{kind}" for how in ("=", ">")]
        queries += [f"SELECT _offset, c3 FROM {name} WHERE {test}" for test in tests]
    queries += [
        f"SELECT c19.b.d, c20.b FROM {name} WHERE c19.a > 100 AND c20.a < 200",
        f"SELECT c19.a FROM {name} WHERE c19.b IS NULL OR c19.a IS NULL",
        f"SELECT _offset FROM {name} WHERE c6 = 0 AND c5 IN (0, 'NaN') AND c9 LIKE '%é1%'",
    ]
    db.checkpoint(name, *queries)
    insert(300, 330)
    db.trim(name, 1, 37)
    db.same(*queries)
    assert db.parquet_rows(f"SELECT c3 FROM {name}") >= 300


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_avro_schemas_read_the_same_as_they_evolve(db, seed):
    generator = Generator(random.Random(seed))
    schema, name = generator.record(), unique_name("evolving")
    queries = usual_queries(name)
    for step in range(3):
        schema = generator.evolve(schema) if step else schema
        schema_id = register(db.server, f"{name}-value", schema)
        values = [frame(schema_id, encode(schema, generator.value(schema))) for _ in range(40)]
        produce(db.server, name, [*values, frame(schema_id, b"\xff"), None])
        db.checkpoint(name, *queries)


def test_inferred_columns_widen_over_older_files(db):
    steps = [
        {"n": 1, "when": "2026-01-01", "s": {"a": 1}, "nothing": None, "list": []},
        {"n": 2**70, "when": "2026-01-01T10:00:00", "s": {"b": [{"c": 1}]}, "list": [1]},
        {"n": 0.5, "when": "soon", "s": {"a": 1.5, "A": "x"}, "nothing": {"x": 1}, "N": 3},
        {"n": "text", "s": {f"key{number}": number for number in range(201)}, "list": [[2]]},
    ]
    for step in steps:
        db.send("widening", step, {}, step)
        db.checkpoint("widening", *usual_queries("widening"), "SELECT s FROM widening")


def test_a_declared_stream_is_altered_over_older_files(db):
    db.run("CREATE STREAM altered (id INT, gone TEXT, s STRUCT(a INT), r REAL)")
    db.run("INSERT INTO altered SELECT i, 'x', {'a': i}, i * 0.1 FROM range(50) AS numbers(i)")
    queries = [*usual_queries("altered"), "SELECT * FROM altered WHERE COLUMNS(*) IS NOT NULL"]
    db.checkpoint("altered", *queries)
    for change in [
        "ADD COLUMN plain TEXT",
        "ADD COLUMN seven INT DEFAULT 7",
        "ALTER COLUMN id TYPE BIGINT, ALTER COLUMN r TYPE DOUBLE PRECISION",
        "ALTER COLUMN s TYPE STRUCT(a BIGINT, b TEXT)",
        "RENAME COLUMN id TO number",
        "DROP COLUMN gone",
    ]:
        db.run(f"ALTER STREAM altered {change}")
        db.run("INSERT INTO altered (r, plain) VALUES (0.5, 'new')")
        db.checkpoint("altered", *queries)


def test_notices_count_what_does_not_decode(db):
    key = db.register_avro("faulty-key", {"type": "long"})
    records = [
        {
            "value": "[oops" if number % 10 == 0 else {"n": number},
            "key": b"?" if number % 15 == 0 else key(number),
            "timestamp": 1000 * (1 + number),
        }
        for number in range(300)
    ]
    db.send_records("faulty", records)
    db.send_records("faulty_values", records)
    for name, last in [("faulty", "key"), ("faulty_values", "n")]:
        queries = [
            *usual_queries(name),
            f"SELECT n FROM {name} WHERE n = 7",
            f"SELECT count(*) FROM {name} WHERE n > 1000",
            f"SELECT sum({last}) FROM {name} WHERE _timestamp < '1970-01-01 00:02:00+00'",
        ]
        db.checkpoint(name, *queries)
        assert db.column(f"SELECT count(*) FROM {name} WHERE n = 7") == [1]
        assert db.notices[0].startswith("30 records")


@pytest.mark.parametrize(
    "options", ["compact = true", "dedupe = 'event'", "compact = true, dedupe = 'event'"]
)
def test_keyed_streams_show_the_same_rows(db, options):
    name, chance = unique_name("keyed"), random.Random(options)
    db.run(f"CREATE STREAM {name} WITH (partitions = 3, {options})")
    writer = Writer(db.server, name)

    def write():
        for _ in range(4):
            events = [{"event": chance.randrange(300), "text": "5"} for _ in range(60)] + [None] * 5
            writer.write(name, *((str(chance.randrange(150)), event) for event in events))
            chance.choice([writer.commit, writer.commit, writer.abort])()
        db.send(name, {"event": 1000, "text": "no number"}, key="odd", partition=0)
        db.send(name, {"event": 1001, "text": "7"}, key="odd", partition=0)

    queries = [*usual_queries(name), f"SELECT event FROM {name} WHERE event < 100"]
    if "compact" in options:
        queries.append(f"SELECT event FROM {name} WHERE text::INT = 7")
    write()
    db.checkpoint(name, *queries)
    write()
    assert db.parquet_rows(f"SELECT sum(event) FROM {name}") > 0
    writer.write(name, ("open", {"event": 1}))
    db.send(name, {"event": 2000, "text": "8"}, key="behind", partition=1)
    before = db.same(*queries)
    db.run(f"VACUUM {name}; CHECKPOINT")
    assert db.same(*queries)[0] == before[0]
    writer.commit()
    db.same(*queries)


@pytest.mark.parametrize("kind", FORMATS)
def test_change_feeds_show_the_same_rows(db, kind):
    name, chance = f"feed_{kind}", random.Random(kind)
    change = make_feed(db, name, kind, partitions=2)
    queries = [*usual_queries(name), f"SELECT name, _op FROM {name} WHERE id > 20"]
    for start in (1, 301):
        records = []
        for step in range(start, start + 300):
            id_ = chance.randrange(60)
            key = json.dumps({"id": id_}) if id_ > 5 else None
            place = {"key": key, "partition": id_ % 2, "timestamp": step}
            op = "t" if step == 100 else chance.choice("cuud")
            after = None if op in "td" else row(id_, f"name {step % 2}")
            records.append(change(op, row(id_, "name 0") if op in "ud" else None, after, **place))
        db.send_records(name, [*records, {"value": "junk", "key": "junk"}])
        db.checkpoint(name, *queries)


def test_erased_and_staged_rows_are_right_at_once(db):
    db.run("CREATE STREAM edited (id BIGINT) WITH (partitions = 2)")
    db.run("INSERT INTO edited (id, _partition) SELECT i, i % 2 FROM range(100) AS numbers(i)")
    db.checkpoint("edited", "SELECT id FROM edited")
    db.run("DELETE FROM edited WHERE id = 7")
    with db.session.transaction():
        db.run("INSERT INTO edited VALUES (500), (3)")
        expected = [*range(8, 100, 2), *range(9, 100, 2), 500]
        assert db.column("SELECT id FROM edited WHERE id > 6") == expected
        assert db.parquet_rows("SELECT id FROM edited") >= 50


ROWS = 600_000


@pytest.fixture(scope="module")
def long(db):
    """Several row groups in each of two partitions, and a tail."""
    db.run("CREATE STREAM long (id BIGINT, kind TEXT) WITH (partitions = 2, format = 'avro')")
    insert = (
        "INSERT INTO long (id, kind, _partition, _timestamp) SELECT i, 'kind ' || i % 5, i % 2,"
        " to_timestamp(i) FROM range({}, {}) AS numbers(i)"
    )
    db.run(insert.format(0, ROWS))
    db.run("CHECKPOINT")
    db.run(insert.format(ROWS, ROWS + 100))


def test_statistics_skip_row_groups(db, long):
    db.run("CREATE STREAM few (id BIGINT); INSERT INTO few VALUES (12), (14)")
    for query in [
        "SELECT kind FROM long WHERE id = 12",
        "SELECT kind FROM long WHERE id IN (12, 14)",
        "SELECT kind FROM long JOIN few USING (id) ORDER BY 1",
        "SELECT kind FROM long ORDER BY id LIMIT 3",
    ]:
        db.same(query)
        [read, skipped, unreadable] = next(
            scan["Row Groups"] for scan in db.scans(query) if "Row Groups" in scan
        )
        assert (read > 0, skipped > 0, unreadable) == (True, True, 0), query
    early = "SELECT sum(id) FROM long WHERE _timestamp < to_timestamp(1000)"
    assert db.column(early) == [sum(range(1000))]
    assert 0 < db.parquet_rows(early) < ROWS / 2
    assert db.column("SELECT count(*) FROM long") == [ROWS + 100]
    assert db.parquet_rows("SELECT count(*) FROM long") >= ROWS


def test_a_few_records_come_from_their_batches(db, long):
    for query in [
        "SELECT * FROM long WHERE _offset = 1234",
        "SELECT * FROM long ORDER BY _timestamp DESC LIMIT 200",
    ]:
        db.same(query)
        assert db.parquet_rows(query) == 0


@pytest.mark.parametrize("order", ["_timestamp DESC", "_timestamp", "_offset DESC, id"])
def test_a_long_search_goes_on_in_parquet(db, long, order):
    query = f"SELECT id FROM long WHERE id % 9973 = 0 ORDER BY {order} LIMIT 100"
    [(rows, _)] = db.same(query)
    assert len(rows) == ROWS // 9973 + 1
    assert db.parquet_rows(query) > 0


def test_rows_keep_their_order_across_groups_and_tail(db, long):
    expected = [id_ for odd in (0, 1) for id_ in range(odd, ROWS + 100, 2) if id_ % 49 == 0]
    assert db.column("SELECT id FROM long WHERE id % 49 = 0") == expected
    assert db.column(f"SELECT id FROM long LIMIT 3 OFFSET {ROWS // 2 + 49}") == [ROWS + 98, 1, 3]


def test_a_filter_spares_the_partitions_of_a_row_group_that_it_leaves_empty(db):
    db.run("CREATE STREAM spread (id BIGINT, text TEXT) WITH (partitions = 100)")
    for first in (0, 2000):
        db.run(
            "INSERT INTO spread (id, text, _partition) SELECT i, 'n' || i, i % 100"
            f" FROM range({first}, {first + 2000}) AS numbers(i)"
        )
        db.run("CHECKPOINT")
    rare = "SELECT id FROM spread WHERE text LIKE '%123%'"
    db.same(rare, "SELECT * FROM spread WHERE id > 1990", "SELECT * FROM spread")
    [scan] = db.scans(rare)
    assert scan["Partitions"][0] < 20
    assert db.parquet_rows("SELECT sum(id) FROM spread") == 4000


def flip_all_data(path):
    contents = bytearray(path.read_bytes())
    [footer_bytes] = struct.unpack("<I", contents[-8:-4])
    for place in range(4, (len(contents) - footer_bytes) * 9 // 10, 1000):
        contents[place] ^= 1
    with path.open("r+b") as file:
        file.write(contents)


def flip_footer(path):
    with path.open("r+b") as file:
        file.seek(-20, os.SEEK_END)
        file.write(b"\xff")


@pytest.mark.parametrize("harm", [flip_all_data, flip_footer, lambda path: os.truncate(path, 99)])
def test_a_damaged_file_changes_no_answer_and_is_built_again(db, harm):
    name = unique_name("harmed")
    older = set(db.server.data_dir.rglob("*.parquet"))
    db.run(f"CREATE STREAM {name} (id BIGINT, text TEXT) WITH (partitions = 3)")
    db.run(
        f"INSERT INTO {name} (id, text, _partition)"
        " SELECT i, md5(i::TEXT), i % 3 FROM range(5000) AS numbers(i)"
    )
    queries = [f"SELECT id, text FROM {name} WHERE id > 4000", *usual_queries(name)[2:]]
    db.checkpoint(name, *queries)
    expected = db.same(*queries)
    for path in set(db.server.data_dir.rglob("*.parquet")) - older:
        harm(path)
    warnings = db.server.log.count("built again")
    assert [db.texts(query) for query in queries] == expected
    assert db.server.log.count("built again") > warnings
    db.checkpoint(name, *queries)


def test_files_on_s3_are_read_and_may_vanish(start_on_s3, start_weir):
    for server in (start_on_s3(), start_weir()):
        with Both(server) as db:
            db.send("events", *({"n": number} for number in range(1000)))
            db.checkpoint("events", *usual_queries("events"))
        server.stop()
        for path in server.data_dir.rglob("*.parquet"):
            path.unlink()
        server.start()
        with Both(server) as db:
            assert db.column("SELECT n FROM events") == list(range(1000))
            db.checkpoint("events", "SELECT n FROM events")


def test_sql_cannot_reach_the_files(db):
    for query in [
        "SELECT * FROM read_parquet('weir-lake:')",
        "SELECT * FROM read_blob('weir-lake:')",
        "SELECT * FROM weir_runs()",
    ]:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            db.rows(query)


def test_tpch_has_duckdbs_answers(start_weir, tmp_path):
    reference = tpch.generate(tmp_path, scale=0.01)
    with Both(start_weir()) as db:
        tpch.load(db.session, reference, tmp_path, "avro")
        db.run("CHECKPOINT")
        for name, text in tpch.queries().items():
            assert tpch.agree(db.rows(text), reference.execute(text).fetchall()), name
        assert db.parquet_rows(tpch.queries()["q01"]) > 0
