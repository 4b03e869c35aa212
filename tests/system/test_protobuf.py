"""Protobuf schemas in the registry, and their records in SQL."""

import base64
import datetime
import decimal
import time

import psycopg
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, message_factory
from protobuf_reference import (
    FIRST_MESSAGE,
    classes_of,
    compile_proto,
    register_proto,
    rows_as_json,
    send,
)
from schemas import (
    consume,
    frame,
    objections,
    post_schema,
    produce,
    query,
    schema_text,
    set_level,
    try_produce,
    unframe,
    unique_name,
)

ADDRESS = 'syntax = "proto3"; package geo; message Address { string city = 1; }'
SHOP = """
    syntax = "proto3";
    package shop;
    import "address.proto";
    import "google/protobuf/timestamp.proto";
    import "google/type/money.proto";
    message Key { int64 id = 1; }
    message Order {
      map<string, int32> counts = 1;
      message Line { string item = 1; google.type.Money price = 2; }
      repeated Line lines = 2;
      geo.Address address = 3;
      google.protobuf.Timestamp placed = 4;
    }
"""
IMPORTS = """
    import "google/protobuf/duration.proto"; import "google/protobuf/timestamp.proto";
    import "google/protobuf/struct.proto"; import "google/type/date.proto";
"""


def proto(body, syntax="proto3", imports=""):
    return f'syntax = "{syntax}"; {imports} message M {{ {body} }}'


def sized(number, payload):
    size, length = len(payload), b""
    while size >= 128:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + payload


def stored_class(server, record):
    """The class of the first message in the schema that a record names, and the record as one."""
    schema_id, payload = unframe(record.value())
    serialized = base64.b64decode(schema_text(server, schema_id, format="serialized"))
    file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
    kind = classes_of(file)[file.message_type[0].name]
    return kind, kind.FromString(payload[1:])


class Client:
    """Confluent's serializers, with no setting changed."""

    def __init__(self, server, stream):
        self.server, self.stream = server, stream
        self.registry = SchemaRegistryClient({"url": server.http})

    def encode(self, message, field=MessageField.VALUE):
        serializer = ProtobufSerializer(type(message), self.registry)
        return serializer(message, SerializationContext(self.stream, field))

    def decode(self, kind, data, field=MessageField.VALUE):
        # A client of its own has to fetch the schema and its references.
        registry = SchemaRegistryClient({"url": self.server.http})
        deserializer = ProtobufDeserializer(kind, schema_registry_client=registry)
        return deserializer(data, SerializationContext(self.stream, field))


@pytest.fixture
def stream():
    return unique_name("proto")


@pytest.fixture
def client(shared_weir, stream):
    return Client(shared_weir, stream)


@pytest.fixture(scope="module")
def shop():
    return compile_proto(SHOP, {"address.proto": ADDRESS})


def test_confluents_serializers_work_with_keys_imports_and_a_later_message(
    shared_weir, stream, client, shop
):
    placed = datetime.datetime(2026, 1, 2, 3, 4, 5, 6, datetime.UTC)
    lines = [{"item": "tea", "price": {"currency_code": "EUR", "units": 3}}]
    order = shop["shop.Order"](
        counts={"a": 1}, lines=lines, address={"city": "Köln"}, placed=placed
    )
    key = shop["shop.Key"](id=7)
    record = {"key": client.encode(key, MessageField.KEY), "value": client.encode(order)}
    produce(shared_weir, stream, [record])

    columns = "counts['a'], lines[1].price.units, address.city, placed"
    assert query(shared_weir, f"SELECT {columns} FROM {stream}") == [(1, 3, "Köln", placed)]
    [stored] = consume(shared_weir, stream)
    assert client.decode(type(key), stored.key(), MessageField.KEY) == key
    assert client.decode(type(order), stored.value()) == order


def test_a_nested_message_after_a_map_is_a_record(shared_weir, stream, client, shop):
    descriptor = shop["shop.Order"].DESCRIPTOR.nested_types_by_name["Line"]
    line = message_factory.GetMessageClass(descriptor)
    produce(shared_weir, stream, [client.encode(line(item="tea"))])
    query(shared_weir, f"INSERT INTO {stream} (item) VALUES ('jam')")

    assert query(shared_weir, f"SELECT * FROM {stream}") == [("tea", None), ("jam", None)]
    assert consume(shared_weir, stream)[1].value() == client.encode(line(item="jam"))


def test_a_record_of_another_message_is_a_fault(shared_weir, stream, client):
    kinds = compile_proto(proto("int32 a = 1;") + "message Other { int32 b = 1; }")
    produce(
        shared_weir, stream, [client.encode(kinds["M"](a=2)), client.encode(kinds["Other"](b=1))]
    )
    [first, (second, fault)] = query(shared_weir, f"SELECT a, _error FROM {stream}")
    assert first == (2, None)
    assert second is None and "is a Other" in fault


@pytest.mark.parametrize(
    "text",
    [
        proto("optional int32 a_b = 1; oneof o { string c = 2; } reserved 5 to 9;"),
        proto("map<string, M> early = 1; message Inner {} map<int32, bool> late = 2;"),
        proto("optional group G = 1 { optional int32 a = 2 [default = 3]; }", "proto2"),
        proto("optional group G = 1 { optional int32 a = 2; } message After {}", "proto2"),
        'edition = "2023"; message M { map<int32, int32> m = 1; enum E { A = 0; } message I {} }',
    ],
)
def test_text_and_descriptor_share_an_id_and_keep_their_message_indexes(shared_weir, stream, text):
    compiled = compile_proto(text)["M"].DESCRIPTOR
    schema_id = register_proto(shared_weir, stream, text)
    spellings = [
        base64.b64encode(compiled.file.serialized_pb).decode(),
        "// A comment.\n" + text.replace(";", ";\n\t"),
        schema_text(shared_weir, schema_id),
    ]
    assert {register_proto(shared_weir, stream, each) for each in spellings} == {schema_id}
    served = base64.b64decode(schema_text(shared_weir, schema_id, format="serialized"))
    [message] = descriptor_pb2.FileDescriptorProto.FromString(served).message_type
    assert [each.name for each in message.nested_type] == list(compiled.nested_types_by_name)


def test_javas_spelling_of_a_map_is_the_same_schema(shared_weir, stream):
    entry = "message TagsEntry { option map_entry = true; string key = 1; int32 value = 2; }"
    spellings = (
        proto(f"repeated .M.TagsEntry tags = 1; {entry}"),
        proto("map<string, int32> tags = 1;"),
    )
    assert len({register_proto(shared_weir, stream, text) for text in spellings}) == 1


def test_normalizing_ignores_the_order_of_fields_and_imports(shared_weir, stream):
    imports = ['import "google/type/date.proto";', 'import "google/protobuf/any.proto";']
    fields = ["google.type.Date a = 1;", "oneof o { bool c = 3; bool b = 2; }", "bytes d = 4;"]
    path = f"/subjects/{stream}/versions?normalize=true"
    texts = [proto(" ".join(fields[::step]), imports=" ".join(imports[::step])) for step in (1, -1)]
    first, second = (post_schema(shared_weir, path, text, "PROTOBUF")[1] for text in texts)
    assert first["id"] == second["id"]


def test_a_clients_mistakes_stay_out_of_the_log(shared_weir, stream):
    option = r'[(confluent.field_meta).params = { key: "\xff" value: "" }]'
    text = f'import "confluent/meta.proto"; message M {{ optional int32 a = 1 {option}; }}'
    post_schema(shared_weir, f"/subjects/{stream}/versions", text, "PROTOBUF")
    assert [line for line in shared_weir.log.splitlines() if "msg=" not in line] == []


def doubling(levels):
    return "".join(f"message D{n} {{ D{n + 1} a = 1; D{n + 1} b = 2; }}" for n in range(levels))


@pytest.mark.parametrize(
    "text, reason",
    [
        (proto("int32 a = 1\nint32 b = 2;"), "line 2"),
        (proto("Missing a = 1;"), "M.a"),
        (proto("int32 a = 1; int32 b = 1;"), "M.b"),
        (proto("", imports='import "other.proto";'), "other.proto"),
        ("no schema!", "line 1"),
        ("message M {" + "optional group G = 1 {" * 20_000, "nests deeper"),
        (f'syntax = "proto3"; {doubling(40)} message D40 {{}}', "5000 fields"),
    ],
    ids=range(7),
)
def test_a_bad_schema_is_refused_with_the_reason(shared_weir, stream, text, reason):
    status, answer = post_schema(shared_weir, f"/subjects/{stream}/versions", text, "PROTOBUF")
    assert status == 422 and reason in answer["message"], answer


@pytest.mark.parametrize(
    "before, after, reason",
    [
        ("optional int32 a = 1;", "optional uint64 b = 1; optional bool c = 2;", None),
        ("optional string a = 1;", "repeated bytes a = 1;", None),
        ("optional int32 a = 1;", "enum E { A = 0; } oneof o { E a = 1; bool b = 2; }", None),
        ("optional int32 a = 1;", "optional sint32 a = 1;", "M.a = 1 is sint32 for the reader"),
        ("optional float a = 1;", "optional double a = 1;", "FIELD_SCALAR_KIND_CHANGED"),
        ("optional bytes a = 1;", "optional M a = 1;", "FIELD_KIND_CHANGED"),
        ("optional M a = 1;", "message N {} optional N a = 1;", "FIELD_NAMED_TYPE_CHANGED"),
        ("optional int32 a = 1;", "repeated int32 a = 1;", "FIELD_NUMERIC_LABEL_CHANGED"),
        ("map<int32, bool> a = 1;", "map<string, bool> a = 1;", "the key of field M.a"),
        ("", "required int32 a = 1;", "REQUIRED_FIELD_ADDED"),
        ("required int32 a = 1;", "", "REQUIRED_FIELD_REMOVED"),
        ("message N {}", "", "M.N is missing"),
        ("message N { optional bool a = 1; }", "message N { optional bytes a = 1; }", "M.N.a"),
        ("oneof o { bool a = 1; bool b = 2; }", "oneof o { bool a = 1; }", "ONEOF_FIELD_REMOVED"),
        (
            "optional bool a = 1; optional bool b = 2;",
            "oneof o { bool a = 1; bool b = 2; }",
            "MULTIPLE_FIELDS_MOVED_TO_ONEOF",
        ),
        (
            "optional bool a = 1; oneof o { bool b = 2; }",
            "oneof o { bool a = 1; bool b = 2; }",
            "FIELD_MOVED_TO_EXISTING_ONEOF",
        ),
    ],
)
def test_compatibility_follows_confluents_rules(shared_weir, stream, before, after, reason):
    register_proto(shared_weir, stream, proto(before, "proto2"))
    found = objections(shared_weir, f"{stream}-value", proto(after, "proto2"), "PROTOBUF")
    assert reason in "\n".join(found) if reason else found == []


@pytest.mark.parametrize(
    "before, written, after, read",
    [
        ("int64", 2**31 - 1, "int32", 2**31 - 1),
        ("int64", 2**31, "int32", None),
        ("int32", -1, "uint64", None),
        ("int32", 2, "bool", None),
        ("sint32", -3, "int64", -3),
        ("int64", 2**53, "double", 2.0**53),
        ("int64", 2**53 + 1, "double", None),
        ("float", 0.5, "double", 0.5),
        ("double", 0.1, "float", None),
        ("fixed32", 7, "float", 7.0),
        ("bytes", b"\xff", "string", None),
        ("string", "12", "int32", None),
        ("int32", 5, "repeated int32", [5]),
        ("repeated int32", [5], "int32", 5),
        ("repeated int32", [5, 6], "int32", None),
        ("google.protobuf.Duration", {"seconds": 5}, "google.protobuf.Timestamp", None),
    ],
)
def test_a_changed_type_is_converted_exactly_or_is_a_fault(
    shared_weir, stream, before, written, after, read
):
    set_level(shared_weir, f"{stream}-value", "NONE")
    text = proto(f"{before} a = 1;", imports=IMPORTS)
    payload = compile_proto(text)["M"](a=written).SerializeToString()
    send(shared_weir, stream, register_proto(shared_weir, stream, text), [payload])
    register_proto(shared_weir, stream, proto(f"{after} a = 1;", imports=IMPORTS))
    [(value, fault)] = query(shared_weir, f"SELECT a, _error FROM {stream}")
    assert value == read
    assert 'field "a"' in fault if read is None else fault is None
    assert query(shared_weir, f"SELECT _error FROM {stream}") == [(fault,)]


def test_malformed_records_are_quick_faults_that_name_the_field(shared_weir, stream):
    body = """int32 n = 1; string s = 2; M next = 3;
              message In { repeated fixed32 f = 1; } In in = 4;
              google.type.Date d = 5; google.protobuf.Timestamp t = 6;"""
    schema_id = register_proto(shared_weir, stream, proto(body, imports=IMPORTS))
    deep = b""
    for _ in range(5_000):
        deep = sized(3, deep)
    cases = {
        b"\x08\xff\xff\xff\xff\x1f": '"n" has a number that does not fit',
        b"\x08" + b"\xff" * 11: '"n" is cut short',
        b"\x0d\0\0\0\0": '"n" has a wire type',
        b"\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f": '"s" is cut short',
        sized(2, b"a" * 70 + b"\xc3"): '"s" is not valid UTF-8',
        sized(3, sized(2, b"\xff")): '"next.s" is not valid UTF-8',
        deep: "nested more deeply",
        b"\x7b" * 100_000: "nested more deeply",
        sized(4, sized(1, b"12345")): '"in.f" is cut short',
        sized(5, b"\x10\x02\x18\x01"): '"d" is not a whole date',
        sized(6, b"\x08\x80\x80\x80\x80\x80\x20"): '"t" is outside the years',
        b"\0": "the message is cut short",
    }
    send(shared_weir, stream, schema_id, cases)
    produce(shared_weir, stream, [frame(schema_id, b"\x02\x08"), frame(schema_id, FIRST_MESSAGE)])
    start = time.monotonic()
    rows = query(shared_weir, f"SELECT n, s, _error FROM {stream} ORDER BY _offset")
    assert time.monotonic() - start < 10
    assert rows.pop() == (0, "", None)
    for (n, s, fault), reason in zip(rows, [*cases.values(), "name no message"], strict=True):
        assert (n, s) == (None, None) and reason in fault


def test_durations_decimals_and_values_read_and_write_exactly(shared_weir, stream):
    imports = IMPORTS + 'import "confluent/meta.proto"; import "confluent/type/decimal.proto";'
    body = """
        google.protobuf.Duration wait = 1;
        confluent.type.Decimal price = 2 [(confluent.field_meta) = {
          params: [{ key: "precision", value: "6" }, { key: "scale", value: "2" }] }];
        confluent.type.Decimal free = 3;
        google.protobuf.Value extra = 4;
        oneof o { int32 a = 5; string b = 6; }
        enum E { ZERO = 0; } E e = 7;
    """
    schema_id = register_proto(shared_weir, stream, proto(body, imports=imports))
    huge = -(10**50) - 1
    free = sized(1, huge.to_bytes(22, signed=True)) + b"\x18\x02"
    send(shared_weir, stream, schema_id, [sized(2, b"\x0a\x01\xf1\x18\x01") + sized(3, free)])
    digits = "-1" + "0" * 48 + ".01"
    assert query(shared_weir, f"SELECT price, free FROM {stream}") == [
        (decimal.Decimal("-1.5"), digits)
    ]

    insert = f"INSERT INTO {stream} (wait, price, free, extra) VALUES "
    query(shared_weir, insert + f"""('-1 day -0.5 seconds', 12.3, '{digits}', '[1.5, null]')""")
    _, message = stored_class(shared_weir, consume(shared_weir, stream)[1])
    wait = -datetime.timedelta(1, 0.5)
    assert message.wait.ToTimedelta() == wait
    assert (int.from_bytes(message.price.value), message.price.scale) == (1230, 2)
    assert (int.from_bytes(message.free.value, signed=True), message.free.scale) == (huge, 2)
    assert list(message.extra.list_value) == [1.5, None]
    rows = query(shared_weir, f"SELECT wait, extra FROM {stream} WHERE _offset = 1")
    assert rows == [(wait, [1.5, None])]

    for columns, values, reason in [
        ("wait", "'1 month'", '"wait" has months'),
        ("free", "'1,5'", '"free" is not a decimal'),
        ("extra", "'9007199254740993'", '"extra" has an integer'),
        ("a, b", "1, 'x'", '"b" is set together'),
        ("e", "'ONE'", '"e" is not one of'),
    ]:
        with pytest.raises(psycopg.Error, match=reason):
            query(shared_weir, f"INSERT INTO {stream} ({columns}) VALUES ({values})")


DECLARED = {
    "BOOLEAN": "true",
    "TINYINT": "-128",
    "SMALLINT": "32767",
    "INTEGER": "-1",
    "BIGINT": "0",
    "UTINYINT": "255",
    "USMALLINT": "65535",
    "UINTEGER": "4294967295",
    "UBIGINT": "18446744073709551615",
    "HUGEINT": "-170141183460469231731687303715884105727",
    "REAL": "0.1",
    "DOUBLE": "'nan'",
    "DECIMAL(4,1)": "-999.9",
    "DECIMAL(38,10)": "'1234567890123456789012345678.0123456789'",
    "VARCHAR": "''",
    "BLOB": "from_hex('00ff')",
    "DATE": "'0001-01-01'",
    "TIME": "'24:00:00'",
    "TIMETZ": "'01:02:03.5+05:30'",
    "TIMESTAMP": "'1969-12-31 23:59:59.5'",
    "TIMESTAMP_NS": "'2026-01-02 03:04:05.123456789'",
    "TIMESTAMPTZ": "'9999-12-31 23:59:59.999999Z'",
    "INTERVAL": "'1 month -2 days 3 seconds'",
    "UUID": "'f81d4fae-7dec-11d0-a765-00a0c91e6bf6'",
    "JSON": """'{"a": [12345678901234567890123]}'""",
}


@pytest.mark.parametrize(
    "kind, value",
    [
        ("{}", "{}"),
        ("{}[]", "[{}, NULL]"),
        ("{}[][]", "[[NULL, {}], NULL, []]"),
        ('STRUCT("a b" {}, c INT[])', "{{'a b': {}, 'c': NULL}}"),
        ("MAP(VARCHAR, {})", "MAP {{'b': NULL, '': {}}}"),
        ("MAP({}, INT[])", "MAP {{{}: NULL}}"),
    ],
)
def test_a_declared_stream_holds_every_type(shared_weir, stream, kind, value):
    types = [kind.format(each) for each in DECLARED]
    values = [f"({value.format(f'({text})::{each}')})" for each, text in DECLARED.items()]
    values = [f"{text}::{each}" for text, each in zip(values, types, strict=True)]
    names = [f'"{each}"' for each in DECLARED]
    columns = ", ".join(map(" ".join, zip(names, types, strict=True)))
    query(shared_weir, f"CREATE STREAM {stream} ({columns}) WITH (format = 'protobuf')")
    nulls = ", ".join(["NULL"] * len(values))
    query(shared_weir, f"INSERT INTO {stream} VALUES ({', '.join(values)}), ({nulls})")

    # What Python makes of the records must read the same: it puts their fields in another order.
    for record in consume(shared_weir, stream):
        _, message = stored_class(shared_weir, record)
        send(shared_weir, stream, unframe(record.value())[0], [message.SerializeToString()])

    def shown(cells):
        order = "list_sort(map_entries({})::TEXT[])" if kind.startswith("MAP(VARCHAR") else "{}"
        return ", ".join(f"typeof({cell}), {order.format(cell)}::TEXT" for cell in cells)

    [expected] = query(shared_weir, f"SELECT {shown(values)}")
    empty = tuple(None if place % 2 else cell for place, cell in enumerate(expected))
    rows = query(shared_weir, f"SELECT {shown(names)} FROM {stream} ORDER BY _offset")
    assert rows == [expected, empty] * 2


def test_a_declared_stream_is_natural_to_clients_and_refuses_what_does_not_fit(
    shared_weir, stream, client
):
    columns = "id BIGINT NOT NULL, level TINYINT, tags TEXT[], ts TIMESTAMPTZ NOT NULL"
    query(shared_weir, f"CREATE STREAM {stream} ({columns}) WITH (format = 'protobuf')")
    query(shared_weir, f"INSERT INTO {stream} VALUES (1, NULL, ['a'], '1970-01-01 00:00:05Z')")
    kind, message = stored_class(shared_weir, consume(shared_weir, stream)[0])
    assert message == kind(id=1, tags=["a"], ts={"seconds": 5})

    produce(shared_weir, stream, [client.encode(kind(level=-3, ts={}))])
    assert rows_as_json(shared_weir, stream)[1] | {"ts": 0} == {
        "id": 0,
        "level": -3,
        "tags": [],
        "ts": 0,
    }
    for unfit in (kind(level=128, ts={}), kind(id=1)):
        [error] = try_produce(shared_weir, stream, [client.encode(unfit)])
        assert error is not None
    assert query(shared_weir, f"SELECT count(*) FROM {stream}") == [(2,)]


def test_altering_keeps_field_numbers_and_never_reuses_them(shared_weir, stream):
    columns = "a INT, b STRUCT(x INT), c TEXT"
    query(shared_weir, f"CREATE STREAM {stream} ({columns}) WITH (format = 'protobuf')")
    query(shared_weir, f"INSERT INTO {stream} VALUES (1, {{x: 2}}, 'old')")
    for change in (
        "DROP COLUMN c",
        "DROP COLUMN b",
        "RENAME COLUMN a TO z",
        "ALTER COLUMN z TYPE BIGINT",
        "ADD COLUMN e TEXT",
        "ADD COLUMN d INT[] DEFAULT [5]",
    ):
        query(shared_weir, f"ALTER STREAM {stream} {change}")
    query(shared_weir, f"INSERT INTO {stream} VALUES (5000000000, 'new', NULL)")

    rows = query(shared_weir, f"SELECT * FROM {stream} ORDER BY _offset")
    assert rows == [(1, None, [5]), (5000000000, "new", None)]
    record = consume(shared_weir, stream)[1]
    kind, _ = stored_class(shared_weir, record)
    assert [kind.DESCRIPTOR.fields_by_name[name].number for name in "zed"] == [1, 4, 5]
    assert "reserved 2 to 3;" in schema_text(shared_weir, unframe(record.value())[0])


def test_an_annotation_shows_the_nanoseconds_of_stored_timestamps(shared_weir, stream):
    text = proto("reserved 1; google.protobuf.Timestamp at = 2; int32 n = 3;", imports=IMPORTS)
    payload = compile_proto(text)["M"](at={"seconds": -1, "nanos": 123456789}, n=4)
    send(
        shared_weir,
        stream,
        register_proto(shared_weir, stream, text),
        [payload.SerializeToString()],
    )
    select = f'SELECT epoch_ns("at"), n FROM {stream}'
    assert query(shared_weir, select) == [(-876544000, 4)]
    option = '[(confluent.field_meta).params = { key: "weir.type" value: "TIMESTAMP_NS" }]'
    annotated = text.replace("at = 2", f"at = 2 {option}") + 'import "confluent/meta.proto";'
    register_proto(shared_weir, stream, annotated)
    assert query(shared_weir, select) == [(-876543211, 4)]


def test_null_marks_keep_their_bytes_and_meaning_after_a_restart(weir):
    columns = "a INT[], b INT[], c MAP(TEXT, INT), d INTERVAL"
    query(weir, f"CREATE STREAM marked ({columns}) WITH (format = 'protobuf')")
    query(
        weir, "INSERT INTO marked VALUES (NULL, [7, NULL], MAP {'k': NULL}, '1 month 2 days 3 us')"
    )
    rows = rows_as_json(weir, "marked")
    weir.restart()

    marks = "baa309020801 baa3090408021001 baa3090508031a016b"
    fields = "12020700 1a030a016b 2206080110021803"
    assert consume(weir, "marked")[0].value() == frame(1, bytes.fromhex(f"00 {marks} {fields}"))
    assert rows_as_json(weir, "marked") == rows
    assert [rows[0][name] for name in "abc"] == [None, [7, None], {"k": None}]
