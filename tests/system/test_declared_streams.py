"""CREATE STREAM and ALTER STREAM, and what a declaration means for the registry and producers."""

import datetime
import json
import random

import psycopg
import pytest
from confluent_kafka import KafkaError
from helpers import create_stream, delete_stream, list_streams
from http_client import call
from kafka_protocol import Client, batch
from psycopg import errors
from schemas import frame, produce, register, try_produce, unique_name
from stored import Writer, consumed, sql

FORMATS = ["json", "json_schema", "avro", "protobuf"]


def declare(server, columns, options="format = 'json'"):
    name = unique_name("s")
    assert sql(server, f"CREATE STREAM {name} ({columns}) WITH ({options})") == "CREATE STREAM"
    return name


def versions(server, subject):
    status, answer = call(server, "GET", f"/subjects/{subject}/versions")
    return answer if status == 200 else []


def configs(server, name):
    return sql(server, "SELECT configs FROM weir_streams WHERE name = %s", [name])[0][0]


@pytest.mark.parametrize("kind", FORMATS)
def test_records_of_every_version_read_as_the_latest_columns(shared_weir, kind):
    name = declare(shared_weir, "id INT NOT NULL, note TEXT, gone TEXT", f"format = '{kind}'")
    steps = [
        "INSERT INTO {} VALUES (1, 'one', 'x')",
        "ALTER STREAM {} ADD COLUMN country TEXT NOT NULL DEFAULT 'NL', ADD size INT",
        "INSERT INTO {} (id, size) VALUES (2, 20)",
        "ALTER STREAM {} ALTER id TYPE BIGINT, RENAME note TO remark, DROP COLUMN gone",
        "ALTER STREAM {} ALTER country SET DEFAULT 'BE'",
        "INSERT INTO {} (id, remark) VALUES (5000000000, 'big')",
        "ALTER STREAM {} ALTER country DROP NOT NULL, ALTER country DROP DEFAULT",
        "INSERT INTO {} (id) VALUES (4)",
    ]
    for step in steps:
        sql(shared_weir, step.format(name))
    assert sql(shared_weir, f"SELECT *, _error FROM {name}") == [
        (1, "one", "NL", None, None),
        (2, None, "NL", 20, None),
        (5_000_000_000, "big", "BE", None, None),
        (4, None, None, None, None),
    ]
    assert len(versions(shared_weir, f"{name}-value")) == 4


def test_a_declaration_and_its_schema_survive_a_crash_a_drop_and_a_namesake(weir):
    sql(weir, "CREATE STREAM shop.orders (id BIGINT NOT NULL) WITH (format = avro, key = id)")
    sql(weir, "INSERT INTO shop.orders VALUES (7)")
    sql(weir, "DROP STREAM shop.orders")
    assert versions(weir, "shop.orders-value") == []
    sql(weir, "CREATE STREAM shop.orders (id TEXT NOT NULL, other DATE NOT NULL)")
    sql(weir, "DROP STREAM shop.orders PURGE")
    weir.kill()
    weir.start()
    sql(weir, "UNDROP STREAM shop.orders")
    sql(weir, "INSERT INTO shop.orders VALUES (8)")
    assert sql(weir, "SELECT id, _key FROM shop.orders") == [(7, b"7"), (8, b"8")]
    assert len(versions(weir, "shop.orders-value")) == 1
    [refusal] = try_produce(weir, "shop.orders", [b'{"id": 9}'])
    assert refusal.code() == KafkaError.INVALID_RECORD


def test_a_namesake_takes_nothing_from_a_declared_stream_that_kafka_deleted(shared_weir):
    name = declare(shared_weir, "id INT NOT NULL")
    delete_stream(shared_weir, name)
    Writer(shared_weir).send(name, {"other": "text"})
    assert sql(shared_weir, f"FROM {name}") == [("text",)]


@pytest.mark.parametrize("codec", [0, 1], ids=["plain", "gzip"])
def test_a_producer_is_refused_what_does_not_fit_and_nothing_of_its_batch_is_stored(weir, codec):
    name = declare(weir, "id BIGINT NOT NULL, tags TEXT[], at TIMESTAMPTZ")
    good = b'{"id": 1, "at": 1700000000000}'
    for value, field in [
        (b'{"id": "seven"}', "id"),
        (b'{"tags": []}', "id"),
        (b'{"id": 1, "tags": [2]}', "tags"),
        (b'{"id": 1, "at": "soon"}', "at"),
        (b'{"id": 1, "idd": 2}', "idd"),
        (None, "id"),
    ]:
        with Client(weir) as client:
            answer = client.produce(name, batch(good, value, good, attributes=codec))
        assert answer["error_code"] == KafkaError.INVALID_RECORD
        [blamed] = answer["record_errors"]
        assert blamed["batch_index"] == 1
        assert field in blamed["batch_index_error_message"]
        assert blamed["batch_index_error_message"] in answer["error_message"]
    produce(weir, name, [good])
    moment = datetime.datetime.fromtimestamp(1_700_000_000, datetime.UTC)
    assert sql(weir, f"SELECT *, _offset FROM {name}") == [(1, None, moment, 0)]


def test_a_producer_may_use_any_registered_schema_that_resolves_to_the_declared_one(shared_weir):
    name = declare(shared_weir, "id BIGINT NOT NULL", "format = 'avro'")

    def schema_id(kind):
        fields = [{"name": "id", "type": kind}]
        return register(
            shared_weir, unique_name("t"), dict(type="record", name=name, fields=fields)
        )

    produce(shared_weir, name, [frame(schema_id("int"), b"\x0e")])
    for value in frame(schema_id("string"), b"\x02a"), frame(10**9, b"\x0e"), b"\x0e":
        [refusal] = try_produce(shared_weir, name, [value])
        assert refusal.code() == KafkaError.INVALID_RECORD
    assert sql(shared_weir, f"FROM {name}") == [(7,)]


def test_a_clock_that_writes_nanoseconds_is_read_to_the_microsecond(shared_weir):
    name = declare(shared_weir, "moment TIMESTAMP", "timestamp_unit = 'ns'")
    moments = ['"2026-05-01T10:00:00.123456789Z"', '"1969-12-31T23:59:59.999999999"', "1999"]
    produce(shared_weir, name, [f'{{"moment": {moment}}}' for moment in moments])
    assert sql(shared_weir, f"SELECT moment::text FROM {name}") == [
        ("2026-05-01 10:00:00.123456",),
        ("1969-12-31 23:59:59.999999",),
        ("1970-01-01 00:00:00.000001",),
    ]


def test_stored_records_take_a_new_column_s_default_if_it_is_constant(shared_weir):
    name = declare(shared_weir, "id INT")
    sql(shared_weir, f"INSERT INTO {name} VALUES (1)")
    added = "ADD place STRUCT(x INT) DEFAULT row(5), ADD token UUID DEFAULT gen_random_uuid()"
    sql(shared_weir, f"ALTER STREAM {name} {added}")
    sql(shared_weir, f"INSERT INTO {name} (id) VALUES (2)")
    rows = sql(shared_weir, f"SELECT place.x, token IS NULL FROM {name}")
    assert rows == [(5, True), (5, False)]


def test_a_key_goes_to_the_partition_where_a_kafka_client_puts_it(shared_weir):
    name = declare(shared_weir, "word TEXT", "key = 'word', partitions = 7")
    draw = random.Random(1)
    words = ["".join(draw.choices("abcé漢", k=size % 13 + 1)) for size in range(200)]
    sql(shared_weir, f"INSERT INTO {name} SELECT unnest(%s::json::text[])", [json.dumps(words)])
    reference = unique_name("reference")
    create_stream(shared_weir, reference, 7)
    sent = Writer(shared_weir, partitioner="murmur2").write(reference, *((w, "") for w in words))
    placed = [(record.partition, record.key) for record in consumed(shared_weir, name)]
    assert placed == [(record.partition, record.key) for record in sent]


def test_options_become_topic_configs(shared_weir):
    options = """partitions = 3, retention = '30 days', compact = true, dedupe = 'ID',
        dedupe_window = '90 seconds', "max.message.bytes" = 4096, min_compaction_lag_ms = 5"""
    name = declare(shared_weir, "id INT", options)
    assert configs(shared_weir, name) == {
        "cleanup.policy": "compact,delete",
        "max.message.bytes": "4096",
        "min.compaction.lag.ms": "5",
        "retention.ms": str(30 * 86_400_000),
        "weir.dedupe": "id",
        "weir.dedupe.window.ms": "90000",
    }
    change = "SET (partitions = 5, retention = 'forever', compact = false), RESET (dedupe)"
    sql(shared_weir, f"ALTER STREAM {name} {change}")
    assert list_streams(shared_weir)[name] == 5
    assert not {"cleanup.policy", "retention.ms", "weir.dedupe"} & set(configs(shared_weir, name))


@pytest.mark.parametrize(
    ("rest", "error", "says"),
    [
        ("(a INT, A TEXT)", errors.DuplicateColumn, '"A"'),
        ("(_offset INT)", errors.DuplicateColumn, "system column"),
        ("(a WIDGET)", errors.UndefinedObject, 'column "a"'),
        ("(a INT PRIMARY KEY)", errors.FeatureNotSupported, "compact = true"),
        ("(a INT DEFAULT 'x')", errors.InvalidTextRepresentation, "x"),
        ("(a INT DEFAULT (SELECT 1))", errors.FeatureNotSupported, "subquery"),
        ("(a INT) WITH (key = 'b')", errors.UndefinedColumn, '"b"'),
        ("(a INT) WITH (dedupe = 'b')", errors.UndefinedColumn, '"b"'),
        ("(a INT) WITH (retention = 30)", errors.InvalidParameterValue, "30 days"),
        ("(a INT) WITH (retention = '-1 day')", errors.InvalidParameterValue, "30 days"),
        ("(a INT) WITH (retention = '6M')", errors.InvalidParameterValue, "months"),
        ("(a NUMERIC DEFAULT 0.1234567890123456789)", errors.NumericValueOutOfRange, "18"),
        ("(a INT DEFAULT 4) WITH (envelope = debezium)", errors.FeatureNotSupported, "feed"),
        ("(a INT) WITH (format = 'xml')", errors.InvalidParameterValue, "protobuf"),
        ("(a INT) WITH (colour = 'red')", errors.InvalidParameterValue, "colour"),
        ("(a INT) WITH (partitions = 0)", errors.InvalidParameterValue, "partitions"),
        ("(a INT) WITH (key_format = avro)", errors.InvalidParameterValue, "needs key"),
        ("WITH (format = 'avro')", errors.InvalidTableDefinition, "columns"),
        ("(a INT", errors.SyntaxError, "end of input"),
        ("(a INT) AS SELECT 1", errors.SyntaxError, "from the query"),
    ],
)
def test_a_refused_creation_leaves_nothing(shared_weir, rest, error, says):
    with pytest.raises(error, match=says):
        sql(shared_weir, f"CREATE STREAM refused {rest}")
    assert sql(shared_weir, "FROM weir_streams WHERE name = 'refused'") == []
    assert versions(shared_weir, "refused-value") == []


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ("ALTER big TYPE INT", errors.DatatypeMismatch),
        ("ALTER big TYPE DOUBLE PRECISION", errors.DatatypeMismatch),
        ("ALTER price TYPE NUMERIC(10, 1)", errors.DatatypeMismatch),
        ("ALTER price TYPE NUMERIC(10, 3)", errors.DatatypeMismatch),
        ("ADD fine INT, ADD more INT NOT NULL", errors.NotNullViolation),
        ("ADD more TIMESTAMPTZ NOT NULL DEFAULT now()", errors.NotNullViolation),
        ("DROP big, ADD big TEXT", errors.DuplicateColumn),
        ("ADD dropped TEXT", errors.DuplicateColumn),
        ("DROP id", errors.DependentObjectsStillExist),
        ("ALTER id TYPE NUMERIC(20, 2)", errors.DependentObjectsStillExist),
        ("ALTER big SET NOT NULL", errors.FeatureNotSupported),
        ("SET (format = 'avro')", errors.FeatureNotSupported),
        ("ADD fine INT, SET (partitions = 1)", errors.InvalidParameterValue),
    ],
)
def test_a_change_that_would_misread_stored_records_changes_nothing(shared_weir, change, error):
    columns = "id INT, big BIGINT, price NUMERIC(10, 2), dropped INT"
    name = declare(shared_weir, columns, "key = 'id', partitions = 2")
    sql(shared_weir, f"ALTER STREAM {name} DROP dropped")
    before = sql(shared_weir, f"DESCRIBE {name}")
    with pytest.raises(error):
        sql(shared_weir, f"ALTER STREAM {name} {change}")
    assert sql(shared_weir, f"DESCRIBE {name}") == before
    assert len(versions(shared_weir, f"{name}-value")) == 2


def test_a_declared_change_feed_reads_as_its_table(shared_weir):
    name = declare(shared_weir, "id INT, name TEXT", "envelope = 'debezium'")
    writer = Writer(shared_weir)
    for key, op, after in [(1, "c", "a"), (2, "c", "b"), (1, "u", "z"), (2, "d", None)]:
        row = after and {"id": key, "name": after}
        writer.write(name, (str(key), {"op": op, "after": row, "source": {"db": "shop"}}))
    sql(shared_weir, f"ALTER STREAM {name} ADD size INT")
    assert sql(shared_weir, f"FROM {name}") == [(1, "z", None)]


def test_a_rollback_takes_a_new_stream_back_unless_somebody_else_has_written(shared_weir):
    mine, shared = unique_name("mine"), unique_name("shared")
    with psycopg.connect(shared_weir.dsn) as session:
        for name in mine, shared:
            session.execute(f"CREATE STREAM {name} (id INT)")
            session.execute(f"INSERT INTO {name} VALUES (1)")
        produce(shared_weir, shared, [b'{"id": 2}'])
        session.rollback()
    assert mine not in list_streams(shared_weir)
    assert sql(shared_weir, f"FROM {shared}") == [(2,)]


def test_a_rolled_back_namesake_does_not_stand_in_the_way_of_a_restore(shared_weir):
    name = declare(shared_weir, "id INT, secret TEXT")
    sql(shared_weir, f"INSERT INTO {name} VALUES (1, 'old')")
    sql(shared_weir, f"ALTER STREAM {name} DROP secret")
    sql(shared_weir, f"DROP STREAM {name}")
    with psycopg.connect(shared_weir.dsn) as session:
        session.execute(f"CREATE STREAM {name} (other TEXT)")
        session.rollback()
    sql(shared_weir, f"UNDROP STREAM {name}")
    assert sql(shared_weir, f"FROM {name}") == [(1,)]
    with pytest.raises(errors.DuplicateColumn, match="once had"):
        sql(shared_weir, f"ALTER STREAM {name} ADD secret TEXT")


def test_a_row_of_a_compacted_stream_cannot_get_a_second_key_or_place(shared_weir):
    name = declare(shared_weir, "id INT", "key = id, compact = true")
    sql(shared_weir, f"ALTER STREAM {name} SET (partitions = 2)")
    sql(shared_weir, f"INSERT INTO {name} VALUES (1)")
    with pytest.raises(errors.ObjectNotInPrerequisiteState):
        sql(shared_weir, f"ALTER STREAM {name} SET (partitions = 3)")
    with pytest.raises(psycopg.Error, match="give _key"):
        sql(shared_weir, f"""INSERT INTO {name} (_value) VALUES ('{{"id": 1}}')""")


def test_a_constant_default_is_the_same_instant_in_every_time_zone(shared_weir):
    name = declare(shared_weir, "id INT, since TIMESTAMPTZ DEFAULT '2020-01-01 00:00'")
    sql(shared_weir, f"SET TIME ZONE 'Asia/Tokyo'; INSERT INTO {name} (id) VALUES (1)")
    assert sql(shared_weir, f"SELECT since::text FROM {name}") == [("2020-01-01 00:00:00+00",)]


def test_a_compacted_stream_takes_keys_of_its_own_schema_alone(shared_weir):
    name = declare(shared_weir, "id INT NOT NULL", "key = id, key_format = avro, compact = true")
    sql(shared_weir, f"INSERT INTO {name} VALUES (1)")
    [(key,)] = sql(shared_weir, f"SELECT _key FROM {name}")
    alike = {"type": "record", "name": f"{name}_key", "fields": [{"name": "id", "type": "int"}]}
    other = frame(register(shared_weir, unique_name("t"), {**alike, "doc": "mine"}), key[5:])
    [refusal] = try_produce(shared_weir, name, [{"key": other, "value": b'{"id": 1}'}])
    assert refusal.code() == KafkaError.INVALID_RECORD
    produce(shared_weir, name, [{"key": key, "value": b'{"id": 1}'}])
    assert sql(shared_weir, f"FROM {name}") == [(1,)]


@pytest.mark.parametrize("encoding", ["json", "json_schema", "avro", "protobuf"])
def test_a_column_keeps_its_values_through_several_renames(shared_weir, encoding):
    name = declare(shared_weir, "a INT DEFAULT 0", f"format = '{encoding}'")
    for value, (old, new) in enumerate(["ab", "bc", "cd"], 5):
        sql(shared_weir, f"INSERT INTO {name} VALUES ({value})")
        sql(shared_weir, f"ALTER STREAM {name} RENAME COLUMN {old} TO {new}")
    assert sql(shared_weir, f"SELECT d FROM {name}") == [(5,), (6,), (7,)]
