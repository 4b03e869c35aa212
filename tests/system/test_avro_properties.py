"""Random Avro schemas, evolutions and values, against fastavro and Apache Avro's Java library."""

import json
import os
import random
from pathlib import Path

import fastavro
import pytest
from avro_models import (
    Generator,
    decode,
    encode,
    from_text,
    logical,
    record,
    select_as_text,
    settle,
)
from helpers import run
from schemas import (
    consume,
    frame,
    objections,
    post_schema,
    produce,
    query,
    register,
    schema_text,
    unframe,
    unique_name,
)

from tools.peers import JAVA_LOGGER, maven_classpath

SEEDS = int(os.environ.get("WEIR_TEST_SEEDS", 25))


def ask_java(pairs):
    """For each writer and reader, the verdict and the writer's text."""
    classpath = maven_classpath("avro-1.12.0", ["org.apache.avro:avro:1.12.0", JAVA_LOGGER])
    lines = "".join(f"{json.dumps(writer)}\t{json.dumps(reader)}\n" for writer, reader in pairs)
    source = Path(__file__).with_name("AvroVerdicts.java")
    done = run("java", "-XX:TieredStopAtLevel=1", "-cp", classpath, source, input=lines.encode())
    return [line.split("\t") for line in done.stdout.decode().splitlines()]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_evolving_records_read_and_write_as_fastavro_does(shared_weir, seed):
    generator = Generator(random.Random(seed))
    versions = [generator.record()]
    versions.append(generator.evolve(versions[-1]))
    reader = versions[-1]
    source, copy = unique_name("source"), unique_name("copy")
    ids = [register(shared_weir, f"{source}-value", schema) for schema in versions]

    values, expected = [], []
    parsed = [fastavro.parse_schema(schema) for schema in versions]
    for _ in range(40):
        version = generator.random.randrange(len(versions))
        payload = encode(parsed[version], generator.value(versions[version]))
        values.append(frame(ids[version], payload))
        expected.append(settle(reader, decode(parsed[version], payload, parsed[-1])))
    produce(shared_weir, source, values)

    def read(schema):
        rows = query(shared_weir, select_as_text(source, schema))
        assert [error for error, _ in rows if error] == []
        return [from_text(schema, json.loads(row)) for _, row in rows]

    assert read(reader) == expected
    field = generator.random.choice(reader["fields"])
    alone = [{field["name"]: row[field["name"]]} for row in expected]
    assert read({**reader, "fields": [field]}) == alone

    register(shared_weir, f"{copy}-value", reader)
    produce(shared_weir, copy, values[:1])
    query(shared_weir, f"INSERT INTO {copy} SELECT * FROM {source} ORDER BY _offset")
    written = [unframe(message.value()) for message in consume(shared_weir, copy)[1:]]
    assert {schema_id for schema_id, _ in written} == {ids[-1]}
    assert [decode(parsed[-1], payload) for _, payload in written] == expected


def without_logical_types(schema):
    """Java's verdicts take no account of them."""
    if isinstance(schema, list):
        return [without_logical_types(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {key: without_logical_types(it) for key, it in schema.items() if key != "logicalType"}


def test_verdicts_and_texts_are_those_of_apache_avro(shared_weir):
    pairs = []
    for seed in range(6 * SEEDS):
        generator = Generator(random.Random(seed))
        first = generator.record(2)
        pair = without_logical_types([first, generator.evolve(first, risk=0.03)])
        pairs.append(pair if seed % 4 else pair[::-1])
    verdicts = ask_java(pairs)
    for (writer, reader), (verdict, text) in zip(pairs, verdicts, strict=True):
        subject = unique_name("subject")
        assert schema_text(shared_weir, register(shared_weir, subject, json.dumps(writer))) == text
        reasons = objections(shared_weir, subject, json.dumps(reader))
        assert verdict == ("INCOMPATIBLE" if reasons else "COMPATIBLE"), (writer, reader, reasons)
    assert 0.25 < sum(verdict == "COMPATIBLE" for verdict, _ in verdicts) / len(pairs) < 0.75


def test_unusual_schemas_are_valid_and_spelled_as_in_apache_avro(shared_weir):
    enum = {"type": "enum", "name": "E", "symbols": ["A", "B"]}
    fixed = {"type": "fixed", "name": "F", "size": 2}
    valid = [
        {"type": "string"},
        ["null", {"items": {"type": "int"}, "z": {"b": [1.5, None], "a": True}, "type": "array"}],
        logical("decimal", "bytes", precision=2, scale=5),
        {**record(next=["null", "Row"]), "doc": 'a "b"\n\x01é', "namespace": "a.b", "own": 1},
        {**record("a.Outer", x={**enum, "namespace": ""}, y=fixed, z="a.F"), "namespace": "no"},
        record("a.Outer", x=record("b.Inner", y=fixed), z="b.F"),
        {**record("a.Row", x="int"), "aliases": ["Old", "b.Older"], "type": "error"},
        {**enum, "default": "B", "doc": "d", "aliases": ["D"], "own": "x"},
        record(x=("int", {"own": 1, "aliases": ["y"], "order": "descending", "default": 3})),
        record(x=("int", {"order": "ascending", "doc": "d"}), é="long"),
        record(x=(fixed, {"default": "\xff\x00"}), y=(["null", "int"], {"default": 1})),
        record(x=(record("In", a=("int", {"default": 1})), {"default": {}})),
        record(),
    ]
    invalid = [
        "Row",
        {"type": "array"},
        {"type": {"type": "int"}},
        ["int", "int"],
        ["null", ["int"]],
        [{"type": "map", "values": "int"}, {"type": "map", "values": "long"}],
        record("1st", x="int"),
        record("int", x="int"),
        record(**{"a-b": "int"}),
        record(x=enum, y={**enum, "symbols": ["C"]}),
        {**record(), "fields": [{"name": "x", "type": "int"}] * 2},
        {**enum, "symbols": ["A", "A"]},
        {**enum, "default": "C"},
        {**fixed, "size": -1},
        {**fixed, "aliases": "G"},
        record(x=("int", {"order": "sideways"})),
        *(record(x=("int", {"default": it})) for it in (None, "1", 1.5, 1 << 31)),
        record(x=({"type": "array", "items": "int"}, {"default": ["a"]})),
        record(x=(record("In", a="int"), {"default": {}})),
        record(x=(["null", "int"], {"default": "a"})),
    ]
    answers = ask_java([(schema, schema) for schema in valid + invalid])
    for schema, (verdict, text) in zip(valid + invalid, answers, strict=True):
        path = f"/subjects/{unique_name('subject')}/versions"
        _, answer = post_schema(shared_weir, path, json.dumps(schema, indent=1))
        if schema in valid:
            assert "id" in answer and schema_text(shared_weir, answer["id"]) == text
        else:
            assert (verdict, answer.get("error_code")) == ("INVALID", 42201), schema
