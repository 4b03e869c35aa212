"""How Parquet files store each type, and follow a stream's changes of schema."""

import datetime
import decimal
import json
import math
import uuid

import duckdb
import parquet_files
import pyarrow
import pyarrow.parquet
import pytest
from http_client import ok
from parquet_files import id_of
from protobuf_reference import FIRST_MESSAGE, compile_proto
from schemas import frame, set_level
from tables import Tables

lake = parquet_files.lake
stream = parquet_files.stream


UTC = datetime.UTC
STORED = [
    ("BOOLEAN", "true", "bool", True),
    ("TINYINT", "-128", "int32", -128),
    ("USMALLINT", "65535", "int32", 65535),
    ("UINTEGER", "4294967295", "int64", 2**32 - 1),
    ("UBIGINT", "18446744073709551615", "decimal128(20, 0)", 2**64 - 1),
    ("HUGEINT", f"'{2**127 - 1}'", "string", str(2**127 - 1)),
    ("DECIMAL(4,2)", "-12.34", "decimal128(4, 2)", decimal.Decimal("-12.34")),
    ("REAL", "0.5", "float", 0.5),
    ("DATE", "'2026-03-01'", "date32[day]", datetime.date(2026, 3, 1)),
    ("TIME", "'23:59:59.000001'", "string", "23:59:59.000001"),
    ("TIMETZ", "'12:30:00+01:30'", "string", "12:30:00+01:30"),
    ("TIMESTAMP_NS", "'1970-01-01 00:00:01.000000001'", "int64", 10**9 + 1),
    (
        "TIMESTAMPTZ",
        "'2026-03-01Z'",
        "timestamp[us, tz=UTC]",
        datetime.datetime(2026, 3, 1, tzinfo=UTC),
    ),
    ("JSON", """'{"a":1}'""", "string", '{"a":1}'),
    ("BYTEA", "'\\x00ff'", "binary", b"\0\xff"),
    ("UUID", f"'{uuid.UUID(int=7)}'", "string", str(uuid.UUID(int=7))),
    (
        "INTERVAL",
        "'-1 month 2 days 3 microseconds'",
        "struct<months: int32, days: int32, microseconds: int64>",
        {"months": -1, "days": 2, "microseconds": 3},
    ),
    ("SMALLINT[]", "[1, NULL]", "list<element: int32>", [1, None]),
    (
        "STRUCT(a TINYINT, b TIME[])",
        "{a: 1, b: ['01:00']}",
        "struct<a: int32, b: list<element: string>>",
        {"a": 1, "b": ["01:00:00"]},
    ),
]


def test_each_type_is_stored_exactly_in_one_that_iceberg_has(lake, stream):
    columns = ", ".join(f"c{place} {kind[0]}" for place, kind in enumerate(STORED))
    lake.do(f"CREATE STREAM {stream} ({columns}, m MAP(TEXT, UTINYINT))")
    lake.do(
        f"INSERT INTO {stream} VALUES ({', '.join(kind[1] for kind in STORED)}, MAP {{'k': 1}})"
    )
    lake.do(f"INSERT INTO {stream} (m) VALUES (NULL)")
    [path] = lake.built(stream)
    table = pyarrow.parquet.read_table(path)
    for place, (_, _, stored_type, value) in enumerate(STORED):
        assert (str(table[place].type), table[place].to_pylist()) == (stored_type, [value, None])
    assert table["m"].to_pylist() == [[("k", 1)], None]
    # All but the root, and the groups that Parquet puts inside lists and maps.
    ids = duckdb.sql(
        f"SELECT field_id FROM parquet_schema('{path}') "
        "WHERE name NOT IN ('duckdb_schema', 'list', 'key_value')"
    ).fetchall()
    assert (None,) not in ids
    assert len(set(ids)) == len(ids)


def test_zeros_keep_their_signs(lake, stream):
    lake.send(stream, *['{"x": 0.0, "_time": 1}', '{"x": -0.0, "_time": 2}'] * 50)
    lake.do(f"ALTER STREAM {stream} SET (dedupe = 'x')")
    lake.built(stream)
    assert [math.copysign(1, x) for x in lake.values(stream, "x")] == [1, -1] * 50
    lake.check(stream)


@pytest.mark.parametrize("format_name", ["json", "avro", "protobuf"])
@pytest.mark.parametrize(
    ("change", "keeps"),
    [
        ("ADD COLUMN added TEXT", True),
        ("RENAME COLUMN a TO renamed", True),
        ("DROP COLUMN b", True),
        ("ALTER COLUMN a TYPE BIGINT", True),
        ("ALTER COLUMN c TYPE DECIMAL(20,2)", True),
        ("ADD COLUMN added INT DEFAULT 7", False),
    ],
)
def test_altering_keeps_files_whose_values_stay(lake, stream, format_name, change, keeps):
    lake.do(
        f"CREATE STREAM {stream} (a INT, b TEXT, c DECIMAL(4,2)) WITH (format = '{format_name}')"
    )
    lake.do(f"INSERT INTO {stream} VALUES (1, 'one', 1.25)")
    before = lake.built(stream)
    lake.do(f"ALTER STREAM {stream} {change}")
    lake.do(f"INSERT INTO {stream} (c) VALUES (2.5)")
    assert (before <= lake.built(stream)) == keeps
    lake.check(stream)


def test_a_real_that_becomes_a_double_is_read_again_from_its_text(lake, stream):
    lake.do(f"CREATE STREAM {stream} (r REAL); INSERT INTO {stream} VALUES (0.1)")
    before = lake.built(stream)
    lake.do(f"ALTER STREAM {stream} ALTER COLUMN r TYPE DOUBLE PRECISION")
    assert not before & lake.built(stream)
    lake.check(stream)


@pytest.mark.parametrize(
    ("first", "second", "keeps"),
    [
        ({"a": 1}, {"a": 2, "b": "new"}, True),
        ({"a": 1, "b": None}, {"b": {"c": 1}}, True),
        ({"a": 1}, {"a": 2.5}, False),
        ({"a": "2026-03-01"}, {"a": "text"}, False),
        ({"a": [None]}, {"a": [1]}, False),
    ],
)
def test_inferred_columns_widen(lake, stream, first, second, keeps):
    lake.send(stream, first)
    [before] = lake.built(stream)
    old_id = id_of(pyarrow.parquet.read_schema(before).field("a"))
    lake.send(stream, second)
    after = lake.built(stream)
    assert (before in after) == keeps
    assert {id_of(pyarrow.parquet.read_schema(path).field("a")) == old_id for path in after} == {
        keeps
    }
    lake.check(stream)


def avro(*fields):
    return {"type": "record", "name": "R", "fields": list(fields)}


NUMBER = {"name": "n", "type": "long"}
OPTIONAL = {"name": "added", "type": ["null", "string"], "default": None}


def symbols(*names):
    return {"name": "e", "type": {"type": "enum", "name": "E", "symbols": names, "default": "A"}}


@pytest.mark.parametrize(
    ("fields", "keeps"),
    [
        ([NUMBER, symbols("A", "B"), OPTIONAL], True),
        ([NUMBER, symbols("A", "B"), {"name": "added", "type": "string", "default": "x"}], False),
        ([NUMBER, symbols("A")], False),
    ],
)
def test_a_new_avro_version_keeps_files_only_if_it_just_adds_nulls(lake, stream, fields, keeps):
    encode = lake.register_avro(f"{stream}-value", avro(NUMBER, symbols("A", "B")))
    lake.send(stream, encode({"n": 1, "e": "B"}))
    before = lake.built(stream)
    encode = lake.register_avro(f"{stream}-value", avro(*fields))
    lake.send(stream, encode({"n": 2, "e": "A", "added": "new"}))
    assert (before <= lake.built(stream)) == keeps
    lake.check(stream)


def test_a_field_that_old_records_did_carry_is_found(lake, stream):
    lake.register_avro(f"{stream}-value", avro(NUMBER))
    wider = lake.register_avro(f"{stream}-elsewhere", avro(NUMBER, OPTIONAL))
    lake.send(stream, wider({"n": 1, "added": "early"}))
    lake.built(stream)
    lake.register_avro(f"{stream}-value", avro(NUMBER, OPTIONAL))
    lake.built(stream)
    assert lake.values(stream, "added") == ["early"]


def test_a_json_property_that_old_records_did_carry_is_found(lake, stream):
    set_level(lake.server, f"{stream}-value", "NONE")
    properties = {"n": {"type": "integer"}}
    lake.register(f"{stream}-value", {"type": "object", "properties": properties}, "JSON")
    lake.send(stream, {"n": 1, "added": "early"})
    lake.built(stream)
    properties["added"] = {"type": "string"}
    lake.register(f"{stream}-value", {"type": "object", "properties": properties}, "JSON")
    lake.built(stream)
    assert lake.values(stream, "added") == ["early"]


@pytest.mark.parametrize(
    ("fields", "names", "keeps"),
    [
        ("optional string added = 3;", "", True),
        ("string added = 3;", "", False),
        ("optional string added = 3;", "ONE = 1;", False),
    ],
)
def test_a_new_protobuf_version_keeps_files_only_if_it_just_adds_nulls(
    lake, stream, fields, names, keeps
):
    text = 'syntax = "proto3"; message M {{ int64 n = 1; E e = 2; {} }} enum E {{ ZERO = 0; {} }}'
    for version in (text.format("", ""), text.format(fields, names)):
        before = lake.paths(stream)
        start = lake.register(f"{stream}-value", version, "PROTOBUF")
        lake.send(
            stream,
            start + FIRST_MESSAGE + compile_proto(version)["M"](n=1, e=1).SerializeToString(),
        )
        after = lake.built(stream)
    assert (before <= after) == keeps
    lake.check(stream)


PROTO2 = 'syntax = "proto2"; message M {{ optional int64 n = 1; {} }}'


@pytest.mark.parametrize(
    ("kind", "first", "payload", "second"),
    [
        ("AVRO", avro(NUMBER), b"\x02", avro(NUMBER, {"name": "added", "type": ["null", "int"]})),
        (
            "PROTOBUF",
            PROTO2.format(""),
            FIRST_MESSAGE + b"\x08\x01",
            PROTO2.format("required int32 added = 2;"),
        ),
        (
            "JSON",
            {"type": "object", "properties": {"n": {"type": "integer"}}},
            b'{"n": 1}',
            {
                "type": "object",
                "properties": {"n": {"type": "integer"}, "added": {"type": "integer"}},
                "required": ["added"],
            },
        ),
    ],
    ids=["avro", "protobuf", "json"],
)
def test_a_new_field_that_old_records_must_have_fails_them_in_files_too(
    lake, stream, kind, first, payload, second
):
    set_level(lake.server, f"{stream}-value", "NONE")
    lake.send(stream, lake.register(f"{stream}-value", first, kind) + payload)
    before = lake.built(stream)
    assert lake.values(stream, "n") == [1]
    lake.register(f"{stream}-value", second, kind)
    with Tables(lake.server) as usual:
        [(number, error)] = usual.rows(f"SELECT n, _error FROM {stream}")
    assert number is None
    assert "added" in error
    assert not before & lake.built(stream)
    lake.check(stream)


def test_a_record_decodes_once_its_schema_is_registered(lake, stream):
    lake.register_avro(f"{stream}-value", avro(NUMBER))
    lake.send(stream, frame(900_000, b"\x0e"))
    lake.built(stream)
    assert lake.values(stream, "n") == [None]
    ok(lake.server, "PUT", f"/mode/{stream}-late", {"mode": "IMPORT"})
    late = {"schema": json.dumps(avro(NUMBER) | {"doc": "late"}), "id": 900_000, "version": 1}
    ok(lake.server, "POST", f"/subjects/{stream}-late/versions", late)
    lake.built(stream)
    assert lake.values(stream, "n") == [7]
