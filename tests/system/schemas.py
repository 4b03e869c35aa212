"""Registers schemas, frames payloads with their ids, and moves raw records in and out."""

import json
import struct
import uuid
from urllib.parse import urlencode

import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from http_client import call, ok


def unique_name(stem):
    """A name for a stream that no other test on a shared server has."""
    return f"{stem}_{uuid.uuid4().hex[:8]}"


def post_schema(server, path, schema, kind="AVRO", references=()):
    """Returns the status and the answer. A schema that is not text is sent as JSON."""
    text = schema if isinstance(schema, str) else json.dumps(schema)
    body = {"schema": text, "schemaType": kind, "references": list(references)}
    return call(server, "POST", path, body)


def register(server, subject, schema, kind="AVRO", references=()):
    """Returns the schema's id."""
    status, answer = post_schema(server, f"/subjects/{subject}/versions", schema, kind, references)
    assert status == 200, answer
    return answer["id"]


def objections(server, subject, schema, kind="AVRO"):
    """Why the subject would refuse the schema as its next version. Empty if it would not."""
    path = f"/compatibility/subjects/{subject}/versions/latest?verbose=true"
    status, verdict = post_schema(server, path, schema, kind)
    assert status == 200, verdict
    assert verdict["is_compatible"] or verdict["messages"]
    return [] if verdict["is_compatible"] else verdict["messages"]


def set_level(server, subject, level):
    ok(server, "PUT", f"/config/{subject}", {"compatibility": level})


def schema_text(server, schema_id, **parameters):
    return ok(server, "GET", f"/schemas/ids/{schema_id}?{urlencode(parameters)}")["schema"]


def frame(schema_id, payload):
    return struct.pack(">bi", 0, schema_id) + payload


def unframe(value):
    """The schema's id and the payload."""
    assert value[0] == 0
    return struct.unpack_from(">i", value, 1)[0], value[5:]


def try_produce(server, stream, records):
    """Sends values, or dicts of `Producer.produce`'s arguments, to the first partition.

    Returns each one's error or None. A record that is refused fails its whole batch.
    """
    producer = Producer({"bootstrap.servers": server.kafka, "log_level": 0, "linger.ms": 0})
    # Otherwise the producer may wait for its next scan, a second away, to look the stream up.
    producer.list_topics(stream, timeout=30)
    errors = []
    for record in records:
        arguments = record if isinstance(record, dict) else {"value": record}
        producer.produce(
            stream, partition=0, on_delivery=lambda error, _: errors.append(error), **arguments
        )
    assert producer.flush(60) == 0
    return errors


def produce(server, stream, records):
    errors = try_produce(server, stream, records)
    assert not any(errors), next(filter(None, errors))


def consume(server, stream):
    """Every message in the first partition."""
    settings = {"group.id": "unused", "enable.auto.commit": False, "enable.partition.eof": True}
    consumer = Consumer({"bootstrap.servers": server.kafka, "fetch.wait.max.ms": 1, **settings})
    try:
        consumer.assign([TopicPartition(stream, 0, OFFSET_BEGINNING)])
        messages = []
        while (message := consumer.poll(60)).error() is None:
            messages.append(message)
        assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
        return messages
    finally:
        consumer.close()


def query(server, text, parameters=None):
    """Runs one statement in a session of its own, and returns its rows if it has any."""
    with psycopg.connect(server.dsn, autocommit=True) as session:
        cursor = session.execute(text, parameters)
        return cursor.fetchall() if cursor.description else None
