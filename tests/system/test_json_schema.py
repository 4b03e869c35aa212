"""Topics whose subject is a JSON schema, written by Confluent's serializer or by hand."""

import datetime as dt
import json
import uuid
from decimal import Decimal

import jsonschema
import psycopg
import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from helpers import create_stream
from schemas import consume, frame, post_schema, produce, query, register, unframe, unique_name

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def typed_stream(server, schema, *values):
    name = unique_name("typed")
    create_stream(server, name)
    schema_id = register(server, f"{name}-value", schema, "JSON")
    produce(server, name, [frame(schema_id, json.dumps(value).encode()) for value in values])
    return name


def rows(server, name):
    return query(server, f"SELECT * FROM {name}")


def refusal(server, schema):
    status, answer = post_schema(server, f"/subjects/{unique_name('bad')}/versions", schema, "JSON")
    assert status == 422, answer
    return answer["message"]


@pytest.mark.parametrize("settings", [{}, {"schema.id.serializer": header_schema_id_serializer}])
def test_confluent_serializers_write_and_read_keys_values_and_references(shared_weir, settings):
    name = unique_name("orders")
    create_stream(shared_weir, name)
    client = SchemaRegistryClient({"url": shared_weir.http})
    customer = {"$id": "http://example.com/customer.json", **record(["name"], name=STRING)}
    client.register_schema(f"{name}-customer", Schema(json.dumps(customer), "JSON"))
    order = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "$id": "http://example.com/order.json",
        "title": "Order",
        **record(["id"], id=INTEGER, customer={"$ref": customer["$id"]}),
    }
    reference = SchemaReference(customer["$id"], f"{name}-customer", 1)
    values = JSONSerializer(Schema(json.dumps(order), "JSON", [reference]), client, conf=settings)
    keys = JSONSerializer(json.dumps({"title": "Key", **record(id=INTEGER)}), client, conf=settings)
    headers = []
    first = {"id": 2**63 - 1, "customer": {"name": "Zoë"}}
    value = values(first, SerializationContext(name, MessageField.VALUE, headers))
    key = keys({"id": 1}, SerializationContext(name, MessageField.KEY, headers))
    produce(shared_weir, name, [{"key": key, "value": value, "headers": headers}])
    query(shared_weir, f"INSERT INTO {name} (id, customer) VALUES (2, {{name: 'Bo'}}), (3, NULL)")

    found = query(shared_weir, f"SELECT id, customer.name, _error FROM {name}")
    assert found == [(2**63 - 1, "Zoë", None), (2, "Bo", None), (3, None, None)]
    read = JSONDeserializer(None, schema_registry_client=client)
    decoded = [
        read(message.value(), SerializationContext(name, MessageField.VALUE, message.headers()))
        for message in consume(shared_weir, name)
    ]
    assert decoded == [first, {"id": 2, "customer": {"name": "Bo"}}, {"id": 3}]


def connect(name, kind, **parameters):
    title = f"org.apache.kafka.connect.data.{name}"
    return {"type": kind, "title": title, "connect.parameters": parameters}


NOON = dt.datetime(2024, 3, 1, 12, tzinfo=dt.UTC)
MAPPINGS = [
    ({"type": ["boolean", "null"]}, True, "BOOLEAN", True),
    (INTEGER, 1.0, "BIGINT", 1),
    ({"type": "integer", "maximum": 2**63 - 1, "minimum": -(2**63)}, 1, "BIGINT", 1),
    ({"type": "integer", "maximum": 2**63}, 2**63, "HUGEINT", 2**63),
    ({"anyOf": [INTEGER, {"type": "number"}]}, 0.5, "DOUBLE", 0.5),
    ({"oneOf": [{"type": "null"}, STRING]}, "a", "VARCHAR", "a"),
    ({"enum": ["a", "b", None]}, "b", "VARCHAR", "b"),
    ({"oneOf": [{"const": "a"}, {"const": "b"}]}, "b", "VARCHAR", "b"),
    ({**STRING, "format": "date"}, "2024-03-01", "DATE", NOON.date()),
    ({**STRING, "format": "time"}, "12:00:00Z", "TIME WITH TIME ZONE", NOON.timetz()),
    (
        {**STRING, "format": "date-time"},
        "2024-03-01t13:00:00+01:00",
        "TIMESTAMP WITH TIME ZONE",
        NOON,
    ),
    ({**STRING, "format": "uuid"}, str(uuid.UUID(int=5)), "UUID", uuid.UUID(int=5)),
    ({**STRING, "format": "email"}, "a@b", "VARCHAR", "a@b"),
    ({"type": "array", "items": INTEGER}, [1, 2], "BIGINT[]", [1, 2]),
    ({"type": "array", "prefixItems": [INTEGER, STRING]}, [1, "a"], "JSON", [1, "a"]),
    (
        {"type": "object", "additionalProperties": INTEGER},
        {"a": 1},
        "MAP(VARCHAR, BIGINT)",
        {"a": 1},
    ),
    (
        {"allOf": [record(a=INTEGER), record(b=STRING)]},
        {"a": 1, "b": "x", "c": 0},
        "STRUCT(a BIGINT, b VARCHAR)",
        {"a": 1, "b": "x"},
    ),
    (
        record(a=INTEGER, A=INTEGER),
        {"a": 1, "A": 2},
        "STRUCT(a BIGINT, A_1 BIGINT)",
        {"a": 1, "A_1": 2},
    ),
    ({"type": ["integer", "string"]}, "a", "JSON", "a"),
    ({"type": "object"}, {"a": [1]}, "JSON", {"a": [1]}),
    (True, 1, "JSON", 1),
    ({"$ref": "#"}, {"x": None}, "JSON", {"x": None}),
    ({**INTEGER, "connect.type": "int16"}, 7, "SMALLINT", 7),
    ({**STRING, "connect.type": "bytes"}, "AP8=", "BLOB", b"\0\xff"),
    (connect("Date", "integer"), 19783, "DATE", NOON.date()),
    (connect("Time", "integer"), 43_200_000, "TIME", NOON.time()),
    (connect("Timestamp", "integer"), 1_709_294_400_000, "TIMESTAMP WITH TIME ZONE", NOON),
    (connect("Decimal", "number", scale="2"), 19.99, "DECIMAL(38,2)", Decimal("19.99")),
    (
        {"type": "array", "connect.type": "map", "items": record(key=INTEGER, value=STRING)},
        [{"key": 1, "value": "a"}],
        "MAP(BIGINT, VARCHAR)",
        {"1": "a"},
    ),
]


def test_schemas_map_to_columns_and_what_is_inserted_validates(shared_weir):
    names = [f"c{index}" for index in range(len(MAPPINGS))]
    schemas, values, types, expected = zip(*MAPPINGS, strict=True)
    schema = record(**dict(zip(names, schemas, strict=True)))
    name = typed_stream(shared_weir, schema, dict(zip(names, values, strict=True)), {})
    typeofs = ", ".join(f"typeof({column})" for column in names)
    assert query(shared_weir, f"SELECT {typeofs} FROM {name} LIMIT 1") == [types]

    query(shared_weir, f"INSERT INTO {name} SELECT * FROM {name}")
    assert rows(shared_weir, name) == [expected, (None,) * len(names)] * 2
    for message in consume(shared_weir, name)[2:]:
        jsonschema.validate(json.loads(unframe(message.value())[1]), schema)


@pytest.mark.parametrize(
    ("place", "definitions"),
    [
        ("#/definitions/a~1b%20c", {"definitions": {"a/b c": INTEGER}}),
        ("#/$defs/n/anyOf/0", {"$defs": {"n": {"anyOf": [INTEGER, STRING]}}}),
        ("#count", {"$defs": {"n": {"$anchor": "count", **INTEGER}}}),
        ("#count", {"definitions": {"n": {"id": "#count", **INTEGER}}}),
        ("../n", {"$id": "http://example.com/a/b", "$defs": {"n": {"$id": "/n", **INTEGER}}}),
        ("#/components/m", {"components": {"m": {"$ref": "#/components/n"}, "n": INTEGER}}),
    ],
)
def test_references_within_a_schema_resolve(shared_weir, place, definitions):
    name = typed_stream(shared_weir, {**record(n={"$ref": place}), **definitions}, {"n": 1})
    assert query(shared_weir, f"SELECT typeof(n), n FROM {name}") == [("BIGINT", 1)]


def test_a_schema_that_is_no_object_is_one_column(shared_weir):
    name = typed_stream(shared_weir, INTEGER, 12, 3456)
    query(shared_weir, f"INSERT INTO {name} VALUES (7)")
    assert query(shared_weir, f"SELECT value FROM {name}") == [(12,), (3456,), (7,)]


def test_older_records_get_defaults_and_misfits_are_rows_with_errors(shared_weir):
    first = {**record(["id"], id=INTEGER), "additionalProperties": False}
    name = typed_stream(shared_weir, first, {"id": 1}, {"id": "x"}, {})
    added = {
        "city": {**STRING, "default": "a name of more than twelve bytes"},
        "tags": {"type": "array", "items": STRING, "default": ["new"]},
        "odd": {**INTEGER, "default": "no integer"},
    }
    register(shared_weir, f"{name}-value", {**first, **record(["id"], id=INTEGER, **added)}, "JSON")
    produce(shared_weir, name, [b'{"id": 2}', b'{"id": 3, "tags": [], "city": "Oslo", "more": 1}'])
    nulls = (None,) * 4
    assert query(shared_weir, f"SELECT *, _error FROM {name}") == [
        (1, added["city"]["default"], ["new"], None, None),
        (*nulls, 'field "id" must be a BIGINT, not "x"'),
        (*nulls, 'field "id" is required, but is missing'),
        (2, added["city"]["default"], ["new"], None, None),
        (3, "Oslo", [], None, None),
    ]


CONSTRAINTS = [
    ({"enum": ["a", 1.0, [1]]}, ["a", "b", 1, [1.0], [2], True]),
    ({"minimum": 1, "exclusiveMaximum": 3, "multipleOf": 0.5}, [0.5, 1, 1.25, 2.5, 3, "x"]),
    ({"minLength": 2, "maxLength": 3, "pattern": "^\\u00e9"}, ["é", "éé", "éééé", "ab", 1]),
    (
        {"prefixItems": [STRING], "items": INTEGER, "uniqueItems": True, "maxItems": 3},
        [["a", 1], [1], ["a", "b"], ["a", 1, 1.0], ["a", 1, 2, 3]],
    ),
    ({"contains": STRING, "maxContains": 1}, [[1], [1, "a"], ["a", "b"]]),
    (
        {"patternProperties": {"^x": INTEGER}, "additionalProperties": False},
        [{"x1": 1}, {"x1": "a"}, {"y": 1}],
    ),
    (
        {"dependentRequired": {"a": ["b"]}, "propertyNames": {"maxLength": 1}, "minProperties": 1},
        [{}, {"a": 1}, {"a": 1, "b": 1}, {"cc": 1}],
    ),
    ({"oneOf": [{"minimum": 2}, {"maximum": 3}], "not": {"const": 9}}, [1, 2, 4, 9]),
    ({"if": INTEGER, "then": {"minimum": 0}, "else": STRING}, [1, -1, "a", 0.5]),
]


@pytest.mark.parametrize(("schema", "values"), CONSTRAINTS)
def test_insert_refuses_what_the_jsonschema_package_refuses(shared_weir, schema, values):
    # As a branch of a union it is a JSON column, which takes any value.
    name = typed_stream(
        shared_weir, record(v={"anyOf": [schema, {"const": "other"}, {"const": 99}]})
    )
    with psycopg.connect(shared_weir.dsn, autocommit=True) as session:
        for value in values:
            insert = f"INSERT INTO {name} VALUES ('{json.dumps(value)}')"
            if jsonschema.Draft202012Validator(schema).is_valid(value):
                session.execute(insert)
            else:
                with pytest.raises(psycopg.Error, match='field "v'):
                    session.execute(insert)


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ('{"type": "object"', "not valid JSON"),
        ([], "must be a schema"),
        (record(a={"type": "text"}), "#/properties/a/type"),
        (record(a={"maxLength": -1}), "#/properties/a/maxLength"),
        ({"anyOf": [5]}, "#/anyOf/0"),
        ({"required": "a"}, "#/required"),
        ({"$ref": "#/definitions/missing"}, "#/definitions/missing"),
        ({"$ref": "elsewhere.json"}, "nothing is fetched"),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#"}}}, "back to itself"),
        pytest.param("[" * 100_000, "max_nesting", id="deep text"),
    ],
)
def test_what_is_not_a_schema_is_refused_with_the_place(shared_weir, schema, reason):
    assert reason in refusal(shared_weir, schema)


def chain(length, link):
    steps = {str(step): link({"$ref": f"#/$defs/{step + 1}"}) for step in range(length)}
    return {"$ref": "#/$defs/0", "$defs": {**steps, str(length): INTEGER}}


def test_schemas_that_expand_too_far_are_refused(shared_weir):
    assert "5000 fields" in refusal(shared_weir, chain(60, lambda next: record(a=next, b=next)))
    assert "max_nesting" in refusal(shared_weir, chain(200, lambda next: record(a=next)))


def test_a_value_is_checked_in_bounded_time(shared_weir):
    schema = chain(60, lambda next: {"anyOf": [next, next]})
    schema["$defs"]["60"] = {**INTEGER, "minimum": 0}
    name = typed_stream(shared_weir, schema)
    with pytest.raises(psycopg.Error, match="too complex"):
        query(shared_weir, f"INSERT INTO {name} VALUES (-1)")
