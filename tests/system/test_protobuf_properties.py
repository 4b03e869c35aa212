"""Random schemas, evolutions and values agree with Python's protobuf."""

import os
import random

import pytest
from protobuf_reference import (
    FIRST_MESSAGE,
    SYNTAXES,
    RandomSchema,
    check_row,
    compile_proto,
    fill,
    register_proto,
    rows_as_json,
    send,
)
from schemas import consume, query, unframe, unique_name

SEEDS = range(int(os.environ.get("WEIR_TEST_SEEDS", 4)))
UNKNOWN_FIELDS = b"\xf8\xf0\x04\x01" + b"\xfb\xf0\x04\x0a\x01x\xfc\xf0\x04"


def random_payloads(chance, kind):
    """Usual encodings, and pairs of them that merge, with a number and a group that are unknown."""
    usual = [fill(chance, kind(), chance.randrange(3)).SerializeToString() for _ in range(12)]
    return usual + [chance.choice(usual) + UNKNOWN_FIELDS + chance.choice(usual) for _ in range(8)]


def check_stream(server, stream, kind, payloads):
    for row, payload in zip(rows_as_json(server, stream), payloads, strict=True):
        message = kind.FromString(payload)
        message.DiscardUnknownFields()
        check_row(row, message)


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("seed", SEEDS)
def test_records_of_every_version_read_as_python_reads_them(shared_weir, syntax, seed):
    chance = random.Random(f"read {syntax} {seed}")
    schema, stream, payloads = RandomSchema(chance, syntax), unique_name("read"), []
    for _ in range(3):
        kind = compile_proto(schema.text())["M0"]
        batch = random_payloads(chance, kind)
        send(shared_weir, stream, register_proto(shared_weir, stream, schema.text()), batch)
        payloads += batch
        check_stream(shared_weir, stream, kind, payloads)
        schema.evolve()


@pytest.mark.parametrize("syntax", SYNTAXES)
@pytest.mark.parametrize("seed", SEEDS)
def test_python_reads_inserted_rows_as_they_were(shared_weir, syntax, seed):
    chance = random.Random(f"write {syntax} {seed}")
    text, stream = RandomSchema(chance, syntax).text(), unique_name("write")
    kind = compile_proto(text)["M0"]
    schema_id = register_proto(shared_weir, stream, text)
    payloads = random_payloads(chance, kind)
    send(shared_weir, stream, schema_id, payloads)
    rows = rows_as_json(shared_weir, stream)

    query(shared_weir, f"INSERT INTO {stream} SELECT * FROM {stream} ORDER BY _offset")
    inserted = consume(shared_weir, stream)[len(payloads) :]
    for row, record in zip(rows, inserted, strict=True):
        written_id, payload = unframe(record.value())
        assert (written_id, payload[:1]) == (schema_id, FIRST_MESSAGE)
        check_row(row, kind.FromString(payload[1:]))
