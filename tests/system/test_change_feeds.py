"""Debezium's change events, read as the table that they describe."""

import json
import random

import psycopg
import pytest
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource
from google.protobuf import descriptor_pb2, json_format, message_factory
from tables import Tables

FEED = {"weir.envelope": "debezium"}
FORMATS = ["json", "wrapped", "avro", "json_schema", "protobuf"]

AVRO_ROW = [
    {"name": "id", "type": "long"},
    {"name": "name", "type": ["null", "string"]},
    {"name": "tags", "type": {"type": "array", "items": "long"}},
]
AVRO = {
    "type": "record",
    "name": "Envelope",
    "fields": [
        {"name": "before", "type": ["null", {"type": "record", "name": "Row", "fields": AVRO_ROW}]},
        {"name": "after", "type": ["null", "Row"]},
        {"name": "op", "type": "string"},
    ],
}
JSON_ROW = {
    "id": {"type": "integer"},
    "name": {"type": "string"},
    "tags": {"type": "array", "items": {"type": "integer"}},
}
JSON_IMAGE = {"oneOf": [{"type": "null"}, {"type": "object", "properties": JSON_ROW}]}
JSON_SCHEMA = {
    "type": "object",
    "properties": {"before": JSON_IMAGE, "after": JSON_IMAGE, "op": {"type": "string"}},
}
PROTOBUF = """syntax = "proto3";
message Envelope {
  Row before = 1;
  Row after = 2;
  string op = 3;
  message Row { int64 id = 1; string name = 2; repeated int64 tags = 3; }
}"""


@pytest.fixture(scope="module")
def db(shared_weir):
    with Tables(shared_weir) as tables:
        yield tables


def protobuf_envelope():
    file = descriptor_pb2.FileDescriptorProto(name="feed.proto", syntax="proto3")
    envelope = file.message_type.add(name="Envelope")
    envelope.field.add(name="before", number=1, type="TYPE_MESSAGE", type_name="Row")
    envelope.field.add(name="after", number=2, type="TYPE_MESSAGE", type_name="Row")
    envelope.field.add(name="op", number=3, type="TYPE_STRING")
    row = envelope.nested_type.add(name="Row")
    row.field.add(name="id", number=1, type="TYPE_INT64")
    row.field.add(name="name", number=2, type="TYPE_STRING")
    row.field.add(name="tags", number=3, type="TYPE_INT64", label="LABEL_REPEATED")
    return message_factory.GetMessages([file])["Envelope"]


def make_feed(db, name, kind, partitions=1, config=None):
    """Returns a function that makes the record of a change."""
    db.create(name, partitions, {**FEED, **(config or {})})
    subject = f"{name}-value"
    if kind == "avro":
        encode = db.register_avro(subject, AVRO)
    elif kind == "json_schema":
        frame = db.register(subject, JSON_SCHEMA, "JSON")

        def encode(event):
            return frame + json.dumps(event).encode()
    elif kind == "protobuf":
        frame, envelope = db.register(subject, PROTOBUF, "PROTOBUF"), protobuf_envelope()

        def encode(event):
            return frame + b"\0" + json_format.ParseDict(event, envelope()).SerializeToString()
    else:

        def encode(event):
            event = {**event, "source": {"table": name, "op": "x"}, "ts_ms": 1}
            wrapper = {"schema": {"fields": [{"field": "after"}]}, "payload": event}
            return json.dumps(wrapper, indent=1) if kind == "wrapped" else json.dumps(event)

    def change(op, before, after, **fields):
        return {"value": encode({"before": before, "after": after, "op": op}), **fields}

    return change


def row(id_, name):
    return {"id": id_, "name": name, "tags": list(range(id_ % 3 + 1))}


def tuples(rows):
    return sorted(tuple(one.values()) for one in rows)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_feed_reads_as_its_table(db, kind):
    name = f"feed_{kind}"
    change = make_feed(db, name, kind, partitions=3)
    chance, table, records = random.Random(kind), {}, []
    for step in range(1, 6000):
        id_ = chance.randrange(900)
        place = {"key": json.dumps({"id": id_}), "partition": id_ % 3, "timestamp": step}
        if step == 2000:
            table.clear()
            records.append(change("t", None, None, partition=1, timestamp=step))
        elif id_ in table and chance.random() < 0.3:
            records.append(change("d", table.pop(id_), None, **place))
            records += [{"value": None, **place}] * chance.randrange(2)
        else:
            op = "u" if id_ in table else chance.choice("cr")
            before, table[id_] = table.get(id_), row(id_, f"the name from step {step}")
            records.append(change(op, chance.choice([before, None]), table[id_], **place))
    db.send_records(name, records)
    assert db.rows(f"SELECT * FROM {name} ORDER BY id") == tuples(table.values())
    assert db.notices == []
    assert db.column(f"SELECT count(*) FROM {name}") == [len(table)]
    assert db.column(f"SELECT id FROM {name} WHERE _partition = 2 ORDER BY id") == sorted(
        id_ for id_ in table if id_ % 3 == 2
    )


@pytest.mark.parametrize("kind", FORMATS)
def test_history_has_each_change_with_its_operation(db, kind):
    name = f"changes_{kind}"
    change = make_feed(db, name, kind, config={"cleanup.policy": "compact"})
    old, new = row(1, "old"), row(1, "a name that is too long to be inlined")
    changes = [("c", None, old), ("u", old, new), ("d", new, None)]
    records = [change(*one, key="1") for one in changes] + [{"key": "1", "value": None}]
    db.send_records(name, [*records, change("m", None, old, key="2")])
    assert db.rows(f"SELECT * FROM history({name})") == [
        (*old.values(), "c"),
        (*new.values(), "u"),
        (*new.values(), "d"),
        (None,) * 4,
        (None,) * 4,
    ]
    [(id_, error)] = db.rows(f"SELECT id, _error FROM {name}")
    assert id_ is None and "not a change event" in error and len(db.notices) == 1


@pytest.mark.parametrize("kind", ["json", "avro"])
def test_a_table_without_a_key_is_a_bag(db, kind):
    name = f"bag_{kind}"
    change = make_feed(db, name, kind, partitions=2)
    chance, bag, records = random.Random(kind), [], []
    for _ in range(2000):
        after = row(chance.randrange(8), chance.choice("ab"))
        op = chance.choice("ccud") if bag else "c"
        before = None if op == "c" else bag.pop(chance.randrange(len(bag)))
        bag += [after] * (op != "d")
        records.append(change(op, before, after if op != "d" else None))
    db.send_records(name, records)
    assert sorted(db.rows(f"SELECT * FROM {name}")) == tuples(bag) and db.notices == []
    db.send_records(name, [change("d", None, None)])
    assert db.column(f"SELECT count(*) FROM {name}") == [len(bag)]
    assert "matches no row (1)" in db.notices[0]


def test_values_that_are_not_change_events_say_why(db):
    db.create("odd_feed", 1, FEED)
    values = ['{"op": "c", "after": {"id": 1}', "[]", "{}", '{"op": "c", "after": "text"}']
    values += ['{"schema": null, "payload": null}', "null", '{"op": "c", "after": {"_op": 1}}']
    db.send_records("odd_feed", [{"key": value, "value": value} for value in values])
    rows = db.rows("SELECT _offset, _error IS NOT NULL, _op, _op_1 FROM odd_feed")
    assert rows == [(n, True, None, None) for n in range(4)] + [(6, False, "c", 1)]


def test_the_envelope_can_be_set_on_a_stream_that_has_been_read(db):
    db.send("becomes_feed", {"op": "c", "after": {"id": 1}}, key="1")
    assert [name for name, _ in db.types("becomes_feed")] == ["op", "after"]
    entry = ConfigEntry("weir.envelope", "debezium", incremental_operation=AlterConfigOpType.SET)
    admin = AdminClient({"bootstrap.servers": db.server.kafka})
    resource = ConfigResource("topic", "becomes_feed", incremental_configs=[entry])
    admin.incremental_alter_configs([resource])[resource].result()
    assert db.rows("SELECT * FROM becomes_feed") == [(1,)]


def test_a_schema_that_is_no_envelope_is_an_error(db):
    db.create("no_feed", 1, FEED)
    db.register_avro("no_feed-value", {"type": "record", "name": "Row", "fields": AVRO_ROW})
    with pytest.raises(psycopg.Error, match="not a Debezium change feed"):
        db.rows("SELECT * FROM no_feed")


def key_record(**fields):
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    return {"type": "record", "name": "Key", "fields": fields}


def key_encoder(db, name, kind, is_wide):
    """Registers a version of the key's schema, and returns what makes the key of an id."""
    subject, integer = f"{name}-key", "int64" if is_wide else "int32"
    if kind == "avro":
        encode = db.register_avro(subject, key_record(id=["null", "long"] if is_wide else "int"))
        return lambda id_: encode({"id": id_})
    if kind == "protobuf":
        text = f'syntax = "proto3"; message Key {{ {integer} id = 1; }}'
        frame = db.register(subject, text, "PROTOBUF")
        return lambda id_: frame + bytes([0, 8, id_])
    if kind == "json_schema":
        schema = {"type": "object", "title": integer, "properties": {"id": {"type": "integer"}}}
        frame = db.register(subject, schema, "JSON")
        return lambda id_: frame + json.dumps({"id": id_}).encode()
    if kind == "wrapped":
        return lambda id_: json.dumps({"schema": {"type": integer}, "payload": {"id": id_}})
    if is_wide:
        return lambda id_: json.dumps({"shop": "a", "id": id_}, indent=1)
    return lambda id_: json.dumps({"schema": {}, "payload": {"id": id_, "shop": "a"}})


@pytest.mark.parametrize("kind", FORMATS)
def test_a_row_keeps_its_identity_when_the_schema_of_its_key_changes(db, kind):
    name = f"rekeyed_{kind}"
    change = make_feed(db, name, kind)
    key = key_encoder(db, name, kind, is_wide=False)
    records = [change("r", None, row(id_, "old"), key=key(id_)) for id_ in (1, 2, 3, 4)]
    key = key_encoder(db, name, kind, is_wide=True)
    records += [
        change("u", None, row(1, "new"), key=key(1)),
        change("d", row(2, "old"), None, key=key(2)),
        {"key": key(3), "value": None},
        change("c", None, row(5, "odd"), key=b"{no key"),
    ]
    db.send_records(name, records)
    assert db.rows(f"SELECT name FROM {name} WHERE id = 1") == [("new",)]
    assert db.column(f"SELECT id FROM {name} ORDER BY id") == [1, 4, 5]
    assert db.column(f"SELECT _key FROM {name} WHERE id = 5") == [b"{no key"]


def test_keys_that_differ_in_a_field_that_was_dropped_stay_apart(db):
    change = make_feed(db, "narrowed", "avro")
    key = db.register_avro("narrowed-key", key_record(shop="int", id="int"))
    keys = {id_: key({"shop": 1, "id": id_}) for id_ in (1, 2)}
    db.send_records("narrowed", [change("r", None, row(n, "a"), key=keys[n]) for n in keys])
    db.register_avro("narrowed-key", key_record(shop="int"))
    assert db.column("SELECT id FROM narrowed") == [1, 2]


@pytest.mark.parametrize("kind", ["json", "avro"])
def test_a_removal_without_a_key_takes_only_an_earlier_row(db, kind):
    name = f"ordered_bag_{kind}"
    change = make_feed(db, name, kind, partitions=2)
    # Each has an operation, an id, a partition and a timestamp.
    events = [("d", 1, 0, 5), ("c", 1, 0, 5), ("u", 2, 0, 5), ("d", 3, 0, 5), ("c", 3, 1, 6)]
    events += [("d", 4, 0, 7), ("c", 4, 1, 6), ("d", 5, 0, 8), ("c", 5, 1, 8)]
    events += [("c", 6, 0, 9), ("d", 6, 0, 1)]
    records = []
    for op, id_, partition, timestamp in events:
        before, after = (None if op == absent else row(id_, "a") for absent in "cd")
        records.append(change(op, before, after, partition=partition, timestamp=timestamp))
    db.send_records(name, records)
    assert db.column(f"SELECT id FROM {name} ORDER BY id") == [1, 2, 3]
    assert "matches no row (3)" in db.notices[0]


def test_the_placeholders_of_a_deletion_widen_no_column(db):
    change = make_feed(db, "placeholders", "json")
    full = {"t": "2024-05-06T07:08:09Z", "day": "2024-05-06", "note": "a", "n": 3, "tags": [1]}
    db.send_records(
        "placeholders", [change("c", None, {"id": n, **full}, key=str(n)) for n in (0, 1)]
    )
    types = db.types("placeholders")
    before = {"id": 0, "t": "", "day": 0, "note": "", "n": "", "tags": []}
    db.send_records("placeholders", [change("d", before, None, key="0")])
    assert db.types("placeholders") == types and "TIME" in dict(types)["t"].upper()
    assert db.column("SELECT id FROM placeholders") == [1]
    deletions = db.rows("SELECT * FROM history(placeholders) WHERE _op = 'd'")
    assert deletions == [(0, None, None, "", None, [], "d")]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_change_that_leaves_no_row_is_a_fault(db, kind):
    name = f"no_after_{kind}"
    change = make_feed(db, name, kind)
    records = [change(op, row(1, "a"), None, key=op) for op in "cru"]
    db.send_records(name, [*records, change("c", None, row(2, "b"), key="2")])
    assert db.column(f"SELECT _error LIKE '%after is%' FROM {name}") == [True] * 3 + [None]
    rows = db.rows(f"SELECT name, _error IS NULL FROM {name}")
    assert rows == [(None, False)] * 3 + [("b", True)] and len(db.notices) == 1
