"""`weir consume` over records that name a schema, and with `--to`."""

import datetime as dt
import io
import json
import struct
import time
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from helpers import create_stream, read_until, run_weir, spawn_weir
from schemas import frame, produce, query, register, unique_name


def lines(server, *arguments):
    printed = run_weir(server, "consume", *arguments).stdout.splitlines()
    return [json.loads(line, parse_float=Decimal) for line in printed]


def stream_of(server, records):
    name = unique_name("shown")
    create_stream(server, name)
    produce(server, name, records)
    return name


def avro_record(name, **types):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": t} for k, t in types.items()],
    }


def avro(schema, value):
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, schema, value)
    return payload.getvalue()


@pytest.mark.parametrize("encoding", ["json_schema", "avro", "protobuf"])
def test_keys_and_values_are_shown_with_the_schemas_that_wrote_them(shared_weir, encoding):
    name = unique_name("declared")
    columns = "id BIGINT NOT NULL, price DECIMAL(20,2), tags TEXT[]"
    options = f"format = '{encoding}', key = 'id', key_format = '{encoding}'"
    query(shared_weir, f"CREATE STREAM {name} ({columns}) WITH ({options})")
    row = "n, 123456789012345678.91, CASE WHEN n % 7 > 0 THEN [repeat('é', n), NULL] END"
    query(shared_weir, f"INSERT INTO {name} SELECT {row} FROM range(300) AS numbers(n)")
    query(shared_weir, f"ALTER STREAM {name} ADD COLUMN seen DATE")
    query(shared_weir, f"INSERT INTO {name} (id, seen) VALUES (300, '2024-03-01')")

    price = Decimal("123456789012345678.91")
    expected = [
        {"id": n, "price": price, "tags": ["é" * n, None] if n % 7 else None} for n in range(300)
    ]
    expected.append({"id": 300, "price": None, "tags": None, "seen": "2024-03-01"})
    assert lines(shared_weir, name) == expected
    shown = [(line["key"], line["value"]) for line in lines(shared_weir, name, "--json")]
    assert shown == [({"id": value["id"]}, value) for value in expected]


def test_references_are_fetched_and_raw_prints_the_bytes(shared_weir):
    point = avro_record("Point", x="int", X="int")
    subject = unique_name("points/all")
    register(shared_weir, subject.replace("/", "%2F"), point)
    reference = {"name": "Point", "subject": subject, "version": 1}
    trip = register(
        shared_weir, unique_name("trip"), avro_record("Trip", to="Point"), "AVRO", [reference]
    )
    word = register(shared_weir, unique_name("word"), '"string"')
    values = [frame(trip, avro(point, {"x": 1, "X": 2})), frame(word, avro("string", "a\nb"))]
    name = stream_of(shared_weir, values)
    assert lines(shared_weir, name) == [{"to": {"x": 1, "X": 2}}, "a\nb"]
    assert run_weir(shared_weir, "consume", name, "--raw").stdout == b"\n".join(values) + b"\n"


def test_a_schema_may_be_named_in_a_header(shared_weir):
    client = SchemaRegistryClient({"url": shared_weir.http})
    settings = {"schema.id.serializer": header_schema_id_serializer}
    serialize = AvroSerializer(client, json.dumps(avro_record("Tick", n="long")), conf=settings)
    headers = []
    value = serialize({"n": 5}, SerializationContext("ticks", MessageField.VALUE, headers))
    name = stream_of(shared_weir, [{"value": value, "headers": headers}])
    assert lines(shared_weir, name) == [{"n": 5}]


def test_each_protobuf_record_is_shown_as_its_own_message(shared_weir):
    text = 'syntax = "proto3"; message A { int32 a = 1; } message B { string b = 1; }'
    file = register(shared_weir, unique_name("file"), text, "PROTOBUF")
    name = stream_of(shared_weir, [frame(file, b"\0\x08\x07"), frame(file, b"\x02\x02\x0a\x01x")])
    assert lines(shared_weir, name) == [{"a": 7}, {"b": "x"}]


def test_what_does_not_decode_is_printed_as_it_is_with_one_warning(shared_weir):
    schema = register(shared_weir, unique_name("text"), avro_record("Note", text="string"))
    broken = frame(schema, b"\x10ab")
    # Such numbers start as a frame does, each with another id.
    numbers = [struct.pack(">q", (10**6 + n) << 24) for n in range(500)]
    values = [broken, broken, *numbers]
    name = stream_of(shared_weir, values)
    done = run_weir(shared_weir, "consume", name)
    assert done.stdout == b"\n".join(values) + b"\n"
    assert done.stderr.count(b"does not decode") == 1
    assert "text" in lines(shared_weir, name, "--json", "--max", 1)[0]["error"]


@pytest.mark.parametrize("follow", [(), ("--follow",)])
@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("3", [1, 2]),
        ("-1", [1, 2, 3]),
        ("1970-01-01T00:00:03Z", [1]),
        ("end", [1, 2, 3, 4]),
        ("0", []),
    ],
)
def test_to_leaves_out_its_own_place_and_the_rest(shared_weir, place, expected, follow):
    name = stream_of(
        shared_weir, [{"value": str(n), "timestamp": 1000 * (n + 1)} for n in range(5)]
    )
    assert lines(shared_weir, name, "--from", 1, "--to", place, *follow) == expected


def test_a_group_resumes_where_to_stopped_it(shared_weir):
    name = stream_of(shared_weir, [str(n) for n in range(5)])
    assert lines(shared_weir, name, "--group", name, "--to", 2) == [0, 1]
    assert lines(shared_weir, name, "--group", name) == [2, 3, 4]


def test_following_ends_at_an_offset_that_is_still_to_come(shared_weir):
    name = stream_of(shared_weir, [b"first"])
    with spawn_weir(shared_weir, "consume", name, "--follow", "--to", 2) as process:
        read_until(process.stdout, b"first\n")
        produce(shared_weir, name, [b"second", b"third"])
        assert process.communicate(timeout=30)[0] == b"second\n"
        assert process.returncode == 0


def test_following_ends_when_its_time_has_come(shared_weir):
    name = stream_of(shared_weir, [b"1"])
    end = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=1)
    assert lines(shared_weir, name, "--follow", "--to", end.isoformat()) == [1]
    assert time.time() >= end.timestamp() - 0.001
