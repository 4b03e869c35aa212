"""Avro streams through Confluent's serializers, SQL, and payloads written by hand."""

import datetime as dt
import json
import struct
import uuid
from decimal import Decimal

import psycopg
import pytest
from avro_models import decode, encode, logical, record
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from schemas import (
    consume,
    frame,
    objections,
    post_schema,
    produce,
    query,
    register,
    schema_text,
    set_level,
    try_produce,
    unframe,
    unique_name,
)

NODE = record("Node", label="string", next=["null", "Node"])


def array(items):
    return {"type": "array", "items": items}


def number(*values):
    return b"".join(encode("long", value) for value in values)


def decimal(precision, scale):
    return logical("decimal", "bytes", precision=precision, scale=scale)


def store(server, writer, payloads, reader=None):
    """A new stream of those payloads, whose subject then takes `reader`, compatible or not."""
    stream = unique_name("avro")
    schema_id = register(server, f"{stream}-value", writer)
    produce(server, stream, [frame(schema_id, payload) for payload in payloads])
    if reader is not None:
        set_level(server, f"{stream}-value", "NONE")
        register(server, f"{stream}-value", reader)
    return stream


def read_fields(server, cases):
    """Reads each case's payload as a field `x`. Gives its text, or the record's error."""
    results = []
    for writer, payload, reader in cases:
        stream = store(server, record(x=writer), [payload], reader and record(x=reader))
        ((error, text),) = query(server, f"SELECT _error, x::VARCHAR FROM {stream}")
        assert query(server, f"SELECT _error FROM {stream}") == [(error,)]
        assert error is None or (text is None and 'field "x' in error), error
        results.append(error or text)
    return results


def deserialize(server, stream):
    with SchemaRegistryClient({"url": server.http}) as registry:
        deserializer = AvroDeserializer(registry)
        return [
            deserializer(it.value(), SerializationContext(stream, MessageField.VALUE, it.headers()))
            for it in consume(server, stream)
        ]


@pytest.mark.parametrize("in_header", [False, True])
def test_confluent_serializers_with_keys_and_references(shared_weir, in_header):
    stream = unique_name("orders")
    address = record("shop.Address", city="string")
    order = record("shop.Order", total=decimal(9, 2), to="Address")
    settings = {"schema.id.serializer": header_schema_id_serializer} if in_header else {}
    value = {"total": Decimal("12.50"), "to": {"city": "Zürich"}}
    with SchemaRegistryClient({"url": shared_weir.http}) as registry:
        registry.register_schema(f"{stream}-address", Schema(json.dumps(address), "AVRO"))
        reference = SchemaReference("shop.Address", f"{stream}-address", 1)
        schemas = {"key": json.dumps(record("Key", id="long"))}
        schemas["value"] = Schema(json.dumps(order), "AVRO", [reference])
        message = {"headers": []}
        for part, given in ("key", {"id": 7}), ("value", value):
            context = SerializationContext(stream, part, message["headers"])
            message[part] = AvroSerializer(registry, schemas[part], conf=settings)(given, context)
        schema_id = registry.get_latest_version(f"{stream}-value").schema_id
    assert bool(message["headers"]) == in_header
    produce(shared_weir, stream, [message])

    rows = query(shared_weir, f'SELECT id, total, "to".city FROM {stream}')
    assert rows == [(7, Decimal("12.50"), "Zürich")]
    query(
        shared_weir, f"""INSERT INTO {stream} (id, total, "to") VALUES (8, 1, {{'city': 'Oslo'}})"""
    )
    assert deserialize(shared_weir, stream) == [value, {"total": 1, "to": {"city": "Oslo"}}]
    assert decode(record(id="long"), unframe(consume(shared_weir, stream)[1].key())[1]) == {"id": 8}
    assert "city" not in schema_text(shared_weir, schema_id)
    assert decode(json.loads(schema_text(shared_weir, schema_id, format="resolved")), b"\2\1\0")


@pytest.mark.parametrize(
    ("schema", "value"), [("string", "é"), ("bytes", b"\x80" * 70), ("long", 5)]
)
def test_a_schema_that_is_no_record_has_one_column(shared_weir, schema, value):
    stream = unique_name("scalar")
    with SchemaRegistryClient({"url": shared_weir.http}) as registry:
        serializer = AvroSerializer(registry, json.dumps(schema))
        produce(shared_weir, stream, [serializer(value, SerializationContext(stream, "value"))])
    query(shared_weir, f"INSERT INTO {stream} SELECT value FROM {stream}")
    assert query(shared_weir, f"SELECT * FROM {stream}") == [(value,)] * 2
    assert deserialize(shared_weir, stream) == [value] * 2


def test_annotated_types_read_and_write_back(shared_weir):
    def connect(kind, name):
        return {"type": kind, "connect.name": name}

    def fixed(name, size, **more):
        return logical(name, "fixed", name=f"F{size}", size=size, **more)

    identifier = uuid.UUID("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")
    moment = "1970-01-01 00:00:01"
    cases = [
        (
            logical("timestamp-nanos", "long"),
            number(10**9 + 1),
            "TIMESTAMP_NS",
            moment + ".000000001",
        ),
        (logical("local-timestamp-nanos", "long"), number(10**9), "TIMESTAMP_NS", moment),
        (
            fixed("duration", 12),
            struct.pack("<3I", 1, 2, 3),
            "INTERVAL",
            "1 month 2 days 00:00:00.003",
        ),
        (fixed("uuid", 16), identifier.bytes, "UUID", str(identifier)),
        (logical("big-decimal", "bytes"), b"\x06\x02\x85\x04", "VARCHAR", "-1.23"),
        (logical("date", "long"), number(3), "BIGINT", "3"),
        (fixed("decimal", 1, precision=3), b"a", "BLOB", "a"),
        ({"type": "int", "connect.type": "int16"}, number(-300), "SMALLINT", "-300"),
        (connect("int", "org.apache.kafka.connect.data.Date"), number(1), "DATE", "1970-01-02"),
        (connect("int", "io.debezium.time.Date"), number(-1), "DATE", "1969-12-31"),
        (connect("int", "io.debezium.time.Time"), number(1500), "TIME", "00:00:01.5"),
        (connect("long", "io.debezium.time.MicroTime"), number(1), "TIME", "00:00:00.000001"),
        (connect("long", "io.debezium.time.NanoTime"), number(100), "TIME_NS", "00:00:00.0000001"),
        (connect("long", "io.debezium.time.Timestamp"), number(1000), "TIMESTAMP", moment),
        (connect("long", "io.debezium.time.MicroTimestamp"), number(10**6), "TIMESTAMP", moment),
        (connect("long", "io.debezium.time.NanoTimestamp"), number(10**9), "TIMESTAMP_NS", moment),
        (
            connect("string", "io.debezium.time.ZonedTimestamp"),
            encode("string", "1970-01-01T00:00:01Z"),
            "TIMESTAMP WITH TIME ZONE",
            moment + "+00",
        ),
        (
            connect("string", "io.debezium.time.ZonedTime"),
            encode("string", "10:15:30+01:30"),
            "TIME WITH TIME ZONE",
            "10:15:30+01:30",
        ),
        (
            connect("string", "io.debezium.data.Json"),
            encode("string", '{"a": 1}'),
            "JSON",
            '{"a": 1}',
        ),
        (record("Empty"), b"", "JSON", "{}"),
        (
            ["null", "long", "int"],
            number(2, 5),
            'STRUCT(long BIGINT, "int" INTEGER)',
            "{'long': NULL, 'int': 5}",
        ),
    ]
    schema = record(**{f"c{index}": case[0] for index, case in enumerate(cases)})
    stream = store(shared_weir, schema, [b"".join(case[1] for case in cases)])
    shown = ", ".join(f"typeof(c{index}), c{index}::VARCHAR" for index in range(len(cases)))
    (row,) = query(shared_weir, f"SELECT {shown} FROM {stream}")
    assert list(zip(row[::2], row[1::2], strict=True)) == [case[2:] for case in cases]
    query(shared_weir, f"INSERT INTO {stream} SELECT * FROM {stream}")
    produced, inserted = consume(shared_weir, stream)
    assert inserted.value() == produced.value()


def test_a_changed_logical_type_is_converted_exactly_or_is_a_fault(shared_weir):
    millis, micros = logical("timestamp-millis"), logical("timestamp-micros")
    nanos = logical("timestamp-nanos", "long")
    price = encode(decimal(6, 2), Decimal("-1234.50"))
    cases = {
        "1970-01-01 00:00:01.5+00": (millis, number(1500), micros),
        "1970-01-01 00:00:00.0015+00": (micros, number(1500), millis),
        "1970-01-01 00:00:00.000002+00": (nanos, number(2000), micros),
        "00:00:01.5": (logical("time-millis"), number(1500), logical("time-micros")),
        "1970-01-03 00:00:00": (logical("date"), number(2), logical("local-timestamp-micros")),
        "1970-01-01 00:00:02+00": ("long", number(2000), millis),
        "-1234.5000": (decimal(6, 2), price, decimal(20, 4)),
        "-1234.5": (decimal(6, 2), price, decimal(5, 1)),
        "-1234.500": (decimal(6, 2), price, decimal(50, 3)),
    }
    assert read_fields(shared_weir, cases.values()) == list(cases)
    faults = [
        ("rounded", (nanos, number(2001), micros)),
        ("rounded", (decimal(6, 2), price, decimal(6, 0))),
        ("out of range", (decimal(6, 2), price, decimal(6, 3))),
        ("out of range", (millis, number(10**14), nanos)),
        ("cannot be read", (millis, number(1), logical("time-micros"))),
        ("cannot be read", (millis, number(1), logical("local-timestamp-millis"))),
        ("cannot be read", (decimal(6, 2), price, "string")),
    ]
    errors = read_fields(shared_weir, [case for _, case in faults])
    for (reason, (writer, _, reader)), error in zip(faults, errors, strict=True):
        assert reason in error
        if writer != millis or reader != nanos:
            subject = unique_name("subject")
            register(shared_weir, subject, record(x=writer))
            assert 'field "x"' in objections(shared_weir, subject, record(x=reader))[0]


def test_blocks_and_repeated_keys(shared_weir):
    def entries(*pairs):
        pieces = [encode("string", key) + encode(array("int"), items) for key, items in pairs]
        return number(len(pairs)) + b"".join(pieces) + number(0)

    lists = {"type": "map", "values": array("int")}
    many = [(f"k{index % 2}", [index]) for index in range(40)]
    keyed = logical("map", "array", items=record("Entry", key="int", value=["null", "int"]))
    cases = {
        "[1, 2, 3, 4]": (array("int"), number(-2, 2, 1, 2, 1, 3, -1, 1, 4, 0), None),
        "{a=[3], b=[2]}": (lists, entries(("a", [1, 1]), ("b", [2]), ("a", [3])), None),
        "{k0=[38], k1=[39]}": (lists, entries(*many), None),
        "{1=7, 2=NULL}": (keyed, number(3, 1, 0, 2, 0, 1, 1, 7, 0), None),
        "[NULL, NULL]": (array("null"), number(2, 0), None),
        "2": (["null", "int"], number(1, 2), "long"),
    }
    assert read_fields(shared_weir, cases.values()) == list(cases)


def test_bad_payloads_are_faults_that_name_the_field(shared_weir):
    fields = {
        "id": "int",
        "flag": "boolean",
        "text": "string",
        "kind": {"type": "enum", "name": "Kind", "symbols": ["A"]},
        "maybe": ["null", logical("uuid")],
        "day": logical("date"),
        "items": array(record("Item", size="double")),
        "nulls": array("null"),
        "empties": array(array(record("Empty"))),
        "price": decimal(4, 0),
        "chain": NODE,
    }
    good = dict.fromkeys(fields, b"\0") | {"chain": b"\0\0"}
    cases = [
        ("id", number(1 << 31), "out of range"),
        ("id", b"\xff" * 11, "64 bits"),
        ("flag", b"\2", "0 or 1"),
        ("text", number(1 << 60), "length"),
        ("text", number(-1), "length"),
        ("text", encode("bytes", b"a" * 20 + b"\xc3"), "UTF-8"),
        ("kind", number(1), "no symbol"),
        ("maybe", number(-1), "no branch"),
        ("maybe", number(1) + encode("string", "f81d"), "UUID"),
        ("day", number((1 << 31) - 1), "out of range"),
        ("items", number(1 << 62), "count"),
        ("items", number(-(1 << 63), 0), "count"),
        ("items", number(1), '"items[0].size": the payload ends'),
        ("items", number(-1, 7) + bytes(9), "size that it declares"),
        ("nulls", number(1 << 62, 0), "too many values"),
        ("empties", number(9) + number(1 << 19, 0) * 9 + number(0), "too many values"),
        ("price", encode("bytes", b"\x7f\xff"), "out of range"),
        ("price", encode("bytes", b"\x01" * 100_000), "no decimal"),
        ("chain", b"\0\2" * 100_000 + b"\0\0", "max_nesting"),
        ("chain", b"\0", "ends"),
    ]
    whole = b"".join(good.values())
    payloads = [b"".join((good | {field: bad}).values()) for field, bad, _ in cases]
    stream = store(shared_weir, record(**fields), [*payloads, whole + b"\0\0", whole])
    rows = query(shared_weir, f"SELECT _error, id, len(items) FROM {stream} ORDER BY _offset")
    for (field, _, reason), (error, *values) in zip(cases, rows, strict=False):
        assert f'field "{field}' in error and reason in error and values == [None, None]
    assert "2 bytes follow" in rows[-2][0] and rows[-1] == (None, 0, 0)
    everything = query(shared_weir, f"SELECT _error, * FROM {stream} ORDER BY _offset")
    assert [row[0] for row in everything] == [row[0] for row in rows]


def test_a_recursive_type_is_json_from_where_it_recurs(shared_weir):
    fields = {"at": logical("timestamp-millis"), "cost": decimal(5, 2), "raw": "bytes"}
    fields |= {"either": ["int", "string"], "kids": {"type": "map", "values": "Tree"}}
    writer = record("Tree", gone="long", **fields)
    reader = record("Tree", **fields, added=(logical("date"), {"default": 1}))
    at = dt.datetime(2024, 5, 6, 7, 8, 9, 10_000, dt.UTC)
    leaf = {
        "gone": 1,
        "at": at,
        "cost": Decimal("-0.05"),
        "raw": b"\xff",
        "either": "é",
        "kids": {},
    }
    tree = leaf | {"kids": {"a": leaf | {"either": 3, "kids": {"b": leaf, "c": leaf}}}}
    payload = encode(writer, tree).replace(b"\2c", b"\2b")
    stream = store(shared_weir, writer, [payload], reader)

    shown = {"at": "2024-05-06T07:08:09.01Z", "cost": -0.05, "raw": "/w==", "either": "é"}
    shown |= {"kids": {}, "added": "1970-01-02"}
    ((kind, text),) = query(shared_weir, f"SELECT typeof(kids), kids['a']::VARCHAR FROM {stream}")
    assert (kind, text.count('"b"')) == ("MAP(VARCHAR, JSON)", 1)
    assert json.loads(text) == shown | {"either": 3, "kids": {"b": shown}}

    query(shared_weir, f"INSERT INTO {stream} SELECT * FROM {stream}")
    inserted = decode(reader, unframe(consume(shared_weir, stream)[1].value())[1])
    del leaf["gone"]
    assert inserted["kids"]["a"]["kids"] == {"b": leaf | {"added": dt.date(1970, 1, 2)}}


def test_defaults_of_every_kind(shared_weir):
    inner = record("Inner", a="int", b=("string", {"default": "b"}))
    added = {
        "raw": ("bytes", "\xff\x00", r"\xFF\x00"),
        "price": (decimal(4, 2), "\x01\x00", "2.56"),
        "day": (logical("date"), 1, "1970-01-02"),
        "real": ("float", "NaN", "nan"),
        "kind": ({"type": "enum", "name": "Kind", "symbols": ["A", "B"]}, "B", "B"),
        "later": (["null", "int"], 3, "3"),
        "nested": (array(inner), [{"a": 1}], "[{'a': 1, 'b': b}]"),
    }
    fields = {name: (kind, {"default": value}) for name, (kind, value, _) in added.items()}
    stream = store(shared_weir, record(x="int"), [number(1)], record(x="int", **fields))
    query(shared_weir, f"INSERT INTO {stream} (x) VALUES (2)")
    rows = query(shared_weir, f"SELECT {', '.join(f'{it}::VARCHAR' for it in added)} FROM {stream}")
    assert rows == [tuple(text for *_, text in added.values())] * 2


def test_objections_give_the_path_and_the_reason(shared_weir):
    def order(symbols, amount, **more):
        state = {"type": "enum", "name": "State", "symbols": symbols}
        return record(lines=array(record("Line", amount=amount, **more)), state=["null", state])

    subject = unique_name("subject")
    register(shared_weir, subject, order(["NEW", "PAID"], "long"))
    reasons = "\n".join(objections(shared_weir, subject, order(["NEW"], "int", sku="string")))
    assert 'field "lines.amount": the writer\'s long cannot be read as int' in reasons
    assert 'field "lines.sku": the writer lacks it, and the reader gives it no default' in reasons
    assert "field \"state\": the reader's enum State lacks the writer's symbol PAID" in reasons


def test_schemas_that_would_cost_too_much_are_refused(shared_weir):
    doubling = record("R0", a="int")
    for level in range(1, 40):
        doubling = record(f"R{level}", a=doubling, b=f"R{level - 1}")
    chain = {f"f{it}": record(f"R{it}", a=f"R{it - 1}" if it else "int") for it in range(200)}
    endless = record(a=("Row", {"default": {}}), b=("Row", {"default": {}}))
    cases = [
        (doubling, "5000 fields"),
        (record(**chain), "5000 fields"),
        ('{"type":"array","items":' * 200 + '"int"' + "}" * 200, "max_nesting"),
        ("[" * 100_000, "max_nesting"),
        (endless, "max_nesting"),
    ]
    for schema, reason in cases:
        status, answer = post_schema(shared_weir, "/subjects/costly/versions", schema)
        assert status == 422 and reason in answer["message"]


def test_normalizing_ignores_the_order_of_properties_and_aliases(shared_weir):
    one = record(x=("int", {"a": {"p": 1, "q": 2}, "b": 2, "aliases": ["y", "z"]}))
    other = record(x=("int", {"b": 2, "a": {"q": 2, "p": 1}, "aliases": ["z", "y"]}))

    def ids(suffix):
        path = f"/subjects/{unique_name('subject')}/versions{suffix}"
        return {post_schema(shared_weir, path, it)[1]["id"] for it in (one, other)}

    assert (len(ids("")), len(ids("?normalize=true"))) == (2, 1)


def test_values_that_the_schema_cannot_hold_are_refused(shared_weir):
    kinds = {
        "kind": ({"type": "enum", "name": "Kind", "symbols": ["A"]}, "'B'"),
        "pair": ({"type": "fixed", "name": "Pair", "size": 2}, "'abc'"),
        "moment": (logical("timestamp-millis"), "'2024-01-01 00:00:00.0001Z'"),
        "day": (logical("date"), "'infinity'"),
        "span": (logical("duration", "fixed", name="Span", size=12), "INTERVAL '-1 day'"),
        "wide": (decimal(50, 1), "'1.25'"),
        "items": (array("int"), "[1, NULL]"),
        "either": (array(["int", "string"]), "[{'int': 1, 'string': 'a'}]"),
        "chain": (NODE, """{'label': 'a', 'next': '{"label": 1, "next": null}'}"""),
    }
    schema = record(**{key: (["null", it], {"default": None}) for key, (it, _) in kinds.items()})
    stream = store(shared_weir, schema, [bytes(len(kinds))])
    for column, (_, value) in kinds.items():
        with pytest.raises(psycopg.Error, match=f'field "{column}'):
            query(shared_weir, f"INSERT INTO {stream} ({column}) VALUES ({value})")
    assert query(shared_weir, f"SELECT count(*) FROM {stream}") == [(1,)]


# Each type, a literal, and what a stock deserializer gives for it.
DECLARED = [
    ("BOOLEAN", "true", True),
    ("TINYINT", "-128", -128),
    ("SMALLINT", "-32768", -32768),
    ("INTEGER", "-2147483648", -(1 << 31)),
    ("BIGINT", "9223372036854775807", (1 << 63) - 1),
    ("UTINYINT", "255", 255),
    ("USMALLINT", "65535", 65535),
    ("UINTEGER", "4294967295", (1 << 32) - 1),
    ("UBIGINT", "18446744073709551615", (1 << 64) - 1),
    ("HUGEINT", f"'{1 - (1 << 127)}'", 1 - (1 << 127)),
    ("REAL", "0.5", 0.5),
    ("DOUBLE", "0.1", 0.1),
    ("DECIMAL(4,2)", "-1.28", Decimal("-1.28")),
    ("DECIMAL(38,10)", f"'{'9' * 28}.5'", Decimal("9" * 28 + ".5")),
    ("VARCHAR", "'é'", "é"),
    ("BLOB", "unhex('00ff')", b"\0\xff"),
    ("DATE", "'1969-12-31'", dt.date(1969, 12, 31)),
    ("TIME", "'01:02:03.000004'", dt.time(1, 2, 3, 4)),
    ("TIMETZ", "'01:02:03-04:30'", "01:02:03-04:30"),
    ("TIMESTAMP", "'2024-01-02 03:04:05.000006'", dt.datetime(2024, 1, 2, 3, 4, 5, 6)),
    ("TIMESTAMP_NS", "'1970-01-01 00:00:00.000000007'", 7),
    ("TIMESTAMPTZ", "'2024-01-02 03:04:05+01'", dt.datetime(2024, 1, 2, 2, 4, 5, 0, dt.UTC)),
    ("INTERVAL", "'1 month 2 days 3 seconds'", dt.timedelta(days=32, seconds=3)),
    ("UUID", f"'{uuid.UUID(int=1 << 127)}'", uuid.UUID(int=1 << 127)),
    ("JSON", """'{"a": [1]}'""", '{"a": [1]}'),
    ("INTEGER[][]", "[[1, NULL], NULL, []]", [[1, None], None, []]),
    ('STRUCT("a b" INTEGER, c VARCHAR)', "{'a b': 1, 'c': NULL}", {"a_x20b": 1, "c": None}),
    ("MAP(VARCHAR, DOUBLE)", "MAP {'a': 1, 'b': NULL}", {"a": 1, "b": None}),
    ("MAP(INTEGER, VARCHAR)", "MAP {1: 'a'}", [{"key": 1, "value": "a"}]),
]


def test_a_declared_stream_holds_every_type(shared_weir):
    stream = unique_name("declared")
    names = [f'"{index} é_x20"' for index in range(len(DECLARED))]
    columns = ", ".join(f"{name} {it[0]}" for name, it in zip(names, DECLARED, strict=True))
    values = [f"CAST({literal} AS {kind})" for kind, literal, _ in DECLARED]
    query(shared_weir, f"CREATE STREAM {stream} ({columns}) WITH (format = 'avro')")
    nulls = ", ".join(["NULL"] * len(values))
    query(shared_weir, f"INSERT INTO {stream} VALUES ({', '.join(values)}), ({nulls})")

    def shown(expressions):
        return ", ".join(f"typeof({it}), {it}::VARCHAR" for it in expressions)

    full, empty = query(shared_weir, f"SELECT {shown(names)} FROM {stream} ORDER BY _offset")
    assert [full] == query(shared_weir, f"SELECT {shown(values)}")
    assert set(empty[1::2]) == {None}
    assert list(deserialize(shared_weir, stream)[0].values()) == [it[2] for it in DECLARED]


def test_a_declared_stream_evolves_and_refuses_what_does_not_fit(shared_weir):
    stream = unique_name("declared")
    columns = 'id INTEGER NOT NULL, "the price" DECIMAL(5,2), place STRUCT(x INTEGER), gone TEXT'
    statements = [
        f"CREATE STREAM {stream} ({columns}) WITH (format = 'avro')",
        f"INSERT INTO {stream} VALUES (1, 2.5, {{'x': 3}}, 'a')",
        f"ALTER STREAM {stream} ALTER COLUMN id TYPE BIGINT",
        f'ALTER STREAM {stream} ALTER COLUMN "the price" TYPE DECIMAL(20,4)',
        f"ALTER STREAM {stream} RENAME COLUMN place TO spot",
        f'ALTER STREAM {stream} RENAME COLUMN "the price" TO "a cost"',
        f"ALTER STREAM {stream} DROP COLUMN gone",
        f"ALTER STREAM {stream} ADD COLUMN rate DECIMAL(4,2) DEFAULT -1.5",
        f"ALTER STREAM {stream} ADD COLUMN tags TEXT[] NOT NULL DEFAULT ['a', NULL]",
    ]
    for statement in statements:
        query(shared_weir, statement)
    rows = query(shared_weir, f'SELECT id, "a cost"::TEXT, spot.x, rate, tags::TEXT FROM {stream}')
    assert rows == [(1, "2.5000", 3, Decimal("-1.5"), "[a, NULL]")]
    with pytest.raises(psycopg.Error, match='"id"'):
        query(shared_weir, f"ALTER STREAM {stream} ALTER COLUMN id TYPE DECIMAL(30,2)")

    first = consume(shared_weir, stream)[0].value()
    assert try_produce(shared_weir, stream, [first]) == [None]
    for unfit in first[:-1], b'{"id": 1}':
        assert try_produce(shared_weir, stream, [unfit])[0].name() == "INVALID_RECORD"
